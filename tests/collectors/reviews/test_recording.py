import json

import pytest

from collectors.deep_check import reviews
from ledger.events.bodies.reviews import ReviewRecorded
from ledger.verify.verification import verified_history
from tests.support.reviews import BLOCKER, review, review_file
from tests.support.workspace import CANDIDATE, files_under, good_log

TOML = """
implementer = "model one"
reviewer = "modèle deux"

[[findings]]
severity = "high"
classification = "plausible"
finding = "The floor is low."
references = ["notes.txt:2", "notes.txt:1-3"]

[[breakage_probes]]
axis = "drift"
concrete_input_or_state = "a restart"
classification = "refuted"
"""


@pytest.fixture
def planned(workspace):
    workspace.plan(candidate=f'{CANDIDATE}[candidates.b]\nmodel = "org/other"\n')
    workspace.write("one\r\ntwo\r\nthree", "notes.txt")
    return workspace


def citing(*references):
    return {**BLOCKER, "references": list(references)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_reference_keeps_the_bytes_that_the_reviewer_saw(planned, encoding):
    told = planned.run("review", planned.write(TOML.replace("\n", "\r\n").encode(encoding)), "--json").json
    planned.write("edited", "notes.txt")
    first, second = told["references"]
    assert (first["line"], second["line"], second["last_line"], told["independent"]) == (2, 1, 3, True)
    assert planned.run("cat", first["object"]).raw == b"one\r\ntwo\r\nthree"
    [event] = planned.events("review.*")
    assert event["body"]["reviewer"] == "modèle deux"
    assert event["subjects"] == sorted(planned.candidate(name)["id"] for name in "ab")
    planned.run("verify")


def test_the_same_review_again_changes_nothing_until_a_cited_file_does(planned):
    first = review(planned, citing("notes.txt:1"), candidates=["trial/b"])
    assert planned.events("review.*")[0]["subjects"] == [planned.candidate("b")["id"]]
    assert review(planned, citing("notes.txt:1"), candidates=["b"]) == {**first, "changed": False}
    planned.write("edited", "notes.txt")
    assert review(planned, citing("notes.txt:1"), candidates=["b"])["changed"]


def test_an_object_is_cited_by_its_digest_or_a_prefix(planned):
    planned.collect(log=good_log())
    digest = planned.candidate()["runs"][0]["sources"]["log"]["object"]
    told = review(planned, citing(f"{digest}:50", f"{digest[7:19]}:51"))
    assert [(each["object"], each["line"]) for each in told["references"]] == [(digest, 50), (digest, 51)]
    assert "has no line 9999" in planned.refused("review", review_file(planned, citing(f"{digest}:9999")))


def test_paths_start_from_the_review_and_none_that_leaves_its_folder_is_kept(planned, monkeypatch):
    (planned.folder / "reviews/logs").mkdir(parents=True)
    planned.write("line\n", "reviews/logs/a.log")
    monkeypatch.setenv("HOME", str(planned.folder))
    cited = ["logs/a.log:1", "logs\\a.log:1", "../notes.txt:1", f"{planned.folder}/notes.txt:1", "~/notes.txt:1"]
    told = review(planned, citing(*cited), name="reviews/r.json")
    assert [each["name"] for each in told["references"]] == [*["logs/a.log"] * 2, *["notes.txt"] * 3]
    assert str(planned.folder).encode() not in b"".join(files_under(planned.ledger).values())


def test_credentials_are_masked_in_the_text_and_in_cited_files(planned):
    token = "hf_" + "aB3d" * 9
    planned.write(f"export HF_TOKEN={token}\n", "env.sh")
    review(planned, {**citing("env.sh:1"), "finding": f"{token} is in the script"})
    assert token.encode() not in b"".join(files_under(planned.ledger).values())


@pytest.mark.parametrize(("reviewer", "independent"), [("Model-One", False), ("model one", False), ("model 1", True)])
def test_who_differs_from_whom(planned, reviewer, independent):
    assert review(planned, reviewer=reviewer)["independent"] is independent


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("notes.txt:4", "has no line 4: its last is 3"),
        ("notes.txt:2-4", "has no line 4"),
        ("notes.txt:0", "count from 1"),
        ("notes.txt:3-2", "first line first"),
        ("notes.txt#L2", "FILE:LINE"),
        ("absent.txt:1", "no such file"),
        ("evidence:1", "no such file"),
        ("a\0b:1", "no such file"),
        ("x" * 5000 + ":1", "no such file"),
        ("blake3:abcdef12:1", "no object"),
        ("https://example.invalid/a.py#L3", "evidence pin"),
        ("../home/signing-key.pem:1", "signing key"),
    ],
    ids=lambda text: text[:20].replace("\0", ""),
)
def test_a_reference_that_leads_nowhere_records_nothing(planned, reference, message):
    said = planned.refused("review", review_file(planned, citing("notes.txt:1", reference)))
    assert "findings.0.references.1" in said
    assert message in said


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reveiwer": "x"}, "reveiwer: unknown key; the nearest is 'reviewer'"),
        ({"reviewer": " "}, "reviewer: it must not be blank"),
        ({"findings": [{**BLOCKER, "refs": []}]}, "findings.0.refs: unknown key; the nearest is 'references'"),
        ({"findings": [{**BLOCKER, "severity": "blocker"}]}, "the nearest is 'blocking'"),
        ({"findings": [{**BLOCKER, "id": "F2"}, BLOCKER]}, "2 have the id F2"),
        ({"findings": ["text"]}, "findings.0: it must be a table"),
        ({"breakage_probes": [{"axis": "drift"}]}, "breakage_probes.0.concrete_input_or_state: this key is required"),
        ({"candidates": ["aa"]}, "unknown candidate 'aa'; the nearest is 'a'"),
        ({"plan": "trail"}, "the nearest is 'trial'"),
        ({"supersedes": "abcdef12"}, "supersedes: no event"),
        ({"scope": "\ud800"}, "scope: "),
    ],
)
def test_an_error_names_the_key(planned, keys, message):
    assert message in planned.refused("review", review_file(planned, **keys))


@pytest.mark.parametrize(
    ("content", "message"),
    [("reviewer = ", "not valid TOML"), ('{"reviewer": "a",}', "comma"), ("", "required"), ("#" * 600_000, "limit")],
    ids=range(4),
)
def test_a_file_that_is_no_review(planned, content, message):
    assert message in planned.refused("review", planned.write(content))


def test_a_review_is_about_one_plan(workspace):
    assert "no plan" in workspace.refused("review", review_file(workspace))
    workspace.plan()
    workspace.plan(name="second")
    assert "which of second, trial" in workspace.refused("review", review_file(workspace, candidates=["a"]))
    other = review(workspace, plan="second")
    assert other["plan"] == "second"
    assert "no review of this plan" in workspace.refused(
        "review", review_file(workspace, plan="trial", supersedes=other["event"])
    )


def test_the_implementer_cannot_supersede_an_independent_review(planned):
    earlier = review(planned, BLOCKER)["event"]
    assert "independent" in planned.refused("review", review_file(planned, reviewer="model one", supersedes=earlier))


def test_a_deep_check_finds_a_line_that_the_bytes_lack(planned):
    review(planned, citing("notes.txt:3"))
    writer = planned.writer()
    assert reviews.rederive(writer.folder, verified_history(writer.folder)) == ([], [])
    stored = json.dumps(planned.events("review.*")[0]["body"])
    with writer.commit() as commit:
        commit.add(ReviewRecorded.model_validate_json(stored.replace('"line": 3', '"line": 4')))
    [problem], _ = reviews.rederive(writer.folder, verified_history(writer.folder))
    assert "no line 4" in problem
