import io
import subprocess

import pytest

from collectors.deep_check import reviews
from ledger.events.bodies.base import File
from ledger.events.bodies.pins import ModelFile, SourcePinned
from ledger.verify.verification import verified_history
from tests.support.reviews import BLOCKER, packets, review, review_file
from tests.support.workspace import files_under

COMMIT = "0123456789abcdef" * 2 + "01234567"
BLOB = f"https://github.com/org/engine/blob/{COMMIT}/src/cache.py"
CONTENT = b"one\ntwo\nthree\n"
PAGE = "https://docs.example.invalid/guide"


@pytest.fixture
def planned(workspace):
    workspace.plan()
    return workspace


def citing(*references):
    return {**BLOCKER, "references": list(references)}


def pin(workspace, content=CONTENT, **keys):
    """As `evidence pin` records one, without the site. Returns the stored object."""
    body = {"source": "git", "name": "github.com/org/engine", "path": "src/cache.py", "revision": COMMIT} | keys
    with workspace.writer().commit() as commit:
        file = File(name="cache.py", object=commit.store(io.BytesIO(content)))
        is_model = body["source"] in ("hub", "folder")
        body |= {"files": [ModelFile(path="config.json", size=1, file=file)]} if is_model else {"file": file}
        fixed = {"locator": BLOB, "retrieved_at": "2026-01-01T00:00:00Z", "mutability": "immutable", "assertor": "org"}
        commit.add(SourcePinned(**body, **fixed))
    return str(file.object)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (f"{BLOB}#L10-L20", f"{BLOB}#L10-L20"),
        (f"{BLOB}?plain=1#L10C3-L20C9", f"{BLOB}#L10-L20"),
        (BLOB.replace("://", "://someone:hunter2@www."), BLOB),
        (f"https://raw.githubusercontent.com/org/engine/{COMMIT}/src/cache.py?token=hunter2", BLOB),
        (f"https://gitlab.com/a/b/c/-/blob/{COMMIT}/x.py#L3-9", f"https://gitlab.com/a/b/c/-/blob/{COMMIT}/x.py#L3-L9"),
        *(
            (same, same)
            for same in (
                f"https://codeberg.org/org/engine/src/commit/{COMMIT}/x.py#L3",
                f"https://codeberg.org/org/engine/raw/commit/{COMMIT}/x.py",
                f"https://github.com/org/engine/blame/{COMMIT}/x.py#L3",
                f"https://github.com/org/engine/commit/{COMMIT}",
                f"https://huggingface.co/org/model/blob/{COMMIT}/config.json",
                f"https://huggingface.co/org/model/tree/{COMMIT}",
            )
        ),
    ],
)
def test_a_link_to_a_commit_is_kept_and_called_unchecked(planned, written, kept):
    told = review(planned, citing(written))
    assert (told["references"], told["unchecked_links"]) == ([], [kept])
    artifacts = packets(planned)[0]["artifacts"]
    [finding], [quoted] = artifacts["findings_summary"], artifacts["reviews"]
    assert finding["references"] == finding["resolved_references"] == [kept]
    assert quoted["unchecked_links"] == artifacts["primary_sources"] == [kept]
    assert b"hunter2" not in b"".join(files_under(planned.ledger).values())


@pytest.mark.parametrize(
    ("link", "message"),
    [
        (BLOB.replace(COMMIT, "main") + "#L1", "'main' is a branch or a tag, which can move"),
        (BLOB.replace(COMMIT, f"v1.0/tests/blob/{COMMIT}"), "'v1.0' is a branch or a tag"),
        (BLOB.replace(COMMIT, COMMIT[:9]), "only the start of a commit"),
        ("https://huggingface.co/org/model", "'main' is a branch"),
        (f"https://gitlab.com/org/engine/-/blob/main/commit/{COMMIT}/x.py", "names no commit"),
        (f"{BLOB}#L0", "names no lines"),
        (f"{BLOB}#lines-3:9", "names no lines"),
        ("ftp://example.invalid/a", "starts with https://"),
        ("docker://org/image:1", "starts with https://"),
    ],
)
def test_a_link_that_can_move_or_is_misspelt_records_nothing(planned, link, message):
    said = planned.refused("review", review_file(planned, citing(link)))
    assert ("findings.0.references.0" in said, message in said) == (True, True), said


def test_a_pinned_branch_is_refused_with_its_commit(planned):
    pin(planned, asked="main")
    assert f"the pinned {COMMIT}" in planned.refused(
        "review", review_file(planned, citing(BLOB.replace(COMMIT, "main") + "#L2"))
    )


def test_a_pin_resolves_the_lines_and_they_are_checked(planned):
    stored = pin(planned)
    planned.write("a\n", "notes.txt")
    assert "has no line 4: its last is 3" in planned.refused("review", review_file(planned, citing(f"{BLOB}#L2-L4")))
    assert review(planned, citing("notes.txt", f"{BLOB}#L2-L3", "notes.txt:1"))["unchecked_links"] == []
    [finding] = packets(planned)[0]["artifacts"]["findings_summary"]
    assert finding["references"] == ["notes.txt", f"{BLOB}#L2-L3", "notes.txt:1"]
    assert finding["resolved_references"][1] == f"{stored}:2-3"
    pointer = "/artifacts/findings_summary/0/references/1"
    assert "> 3 | three" in planned.run("explain", "review/trial/packet.json", pointer).out
    planned.run("bundle", "a", "--out", "a.zip")
    planned.run("verify", "a.zip", "--trust", planned.owner, "--deep")


def test_a_deep_check_finds_a_linked_line_that_the_bytes_lack(planned):
    pin(planned)
    review(planned, primary_sources=[f"{BLOB}#L3"])
    writer = planned.writer()
    [honest] = verified_history(writer.folder).of(reviews.ReviewRecorded)
    with writer.commit() as commit:
        commit.add(honest.body.changed(primary_sources=[honest.body.primary_sources[0].changed(line=4)]))
    [problem], _ = reviews.rederive(writer.folder, verified_history(writer.folder))
    assert "no line 4" in problem


@pytest.mark.parametrize("keys", [{"revision": "f" * 40}, {"path": "src/other.py"}])
def test_a_pin_of_another_commit_or_file_resolves_nothing(planned, keys):
    pin(planned, **keys)
    assert review(planned, citing(f"{BLOB}#L9"))["unchecked_links"] == [f"{BLOB}#L9"]


def test_nor_does_one_whose_bytes_were_erased(planned):
    planned.run("redact", pin(planned), "--reason", "a leak", "--yes")
    assert review(planned, citing(BLOB))["unchecked_links"] == [BLOB]


@pytest.mark.parametrize(("source", "resolved"), [("hub", 1), ("folder", 0)])
def test_a_models_config_is_resolved_from_the_hubs_pin(planned, source, resolved):
    pin(planned, source=source, name="org/model", path=None)
    told = review(planned, citing(f"https://huggingface.co/org/model/blob/{COMMIT}/config.json#L2"))
    assert len(told["references"]) == resolved


def test_a_pin_from_a_local_clone_resolves_a_link_to_its_commit(planned):
    git = ["git", "-C", planned.folder / "clone", "-c", "user.name=n", "-c", "user.email=n@example.invalid"]
    (planned.folder / "clone").mkdir()
    planned.write(CONTENT, "clone/cache.py")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run([*git, *command], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    planned.run("pin", planned.folder / "clone/cache.py")
    [cited] = review(planned, citing(f"https://github.com/org/engine/blob/{commit}/cache.py#L2"))["references"]
    assert (cited["line"], planned.run("cat", cited["object"]).raw) == (2, CONTENT)


def test_a_page_needs_one_pinned_content(planned):
    page = {"source": "web", "name": PAGE, "path": None, "revision": None}
    assert "`evidence pin` it first" in planned.refused("review", review_file(planned, citing(PAGE)))
    stored = pin(planned, **page)
    assert [each["object"] for each in review(planned, citing(PAGE))["references"]] == [stored]
    pin(planned, b"edited\n", **page)
    assert "its pins differ" in planned.refused("review", review_file(planned, citing(PAGE)))


@pytest.mark.parametrize(
    ("written", "ending"),
    [
        (f"{BLOB}:10-20", "write #L10 or #L10-L20"),
        (BLOB.replace("/src/", "/../main/src/"), "write the file's own path"),
        (BLOB.removeprefix("https://"), "or a link with its https://"),
        ("https://huggingface.co/org/model", "link to a commit"),
    ],
)
def test_a_misspelt_link_is_told_how_to_write_it(planned, written, ending):
    assert planned.refused("review", review_file(planned, citing(written))).rstrip().endswith(ending)
