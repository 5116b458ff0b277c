"""What plans and runs pin, which of the pins are a candidate's, and what `verify --deep` makes of them."""

import os

import pytest

from collectors.deep_check.pins import rederive
from collectors.pins.origins import folders
from collectors.pins.planned import pin_for_run
from ledger.events.bodies.pins import PINS, ModelClaims, SourcePinned
from ledger.index.index import open_index
from ledger.plan.plan import Candidate
from projections.pins import pins_for
from tests.collectors.pins.sites import FILES, FIRST, MODEL, SECOND, cache_snapshot, pinned, publish, sha256
from tests.support import workspace as recorded
from tests.support.pages import on_path

DIGEST = "sha256:" + "d" * 64


def history_of(workspace):
    writer = workspace.writer()
    with open_index(writer.folder, writer.home) as index:
        return index.history([PINS, *(entry.candidate.id for entry in index.history().entries().values())])


def pins_of(workspace):
    history = history_of(workspace)
    return pins_for(history, history.entry("a"))


def bodies(workspace):
    return [pin.body for pin in history_of(workspace).of(SourcePinned)]


def add(workspace, body, **changes):
    with workspace.writer().commit() as commit:
        commit.add(body.model_copy(update=changes))


def for_run(workspace, digest=None, **keys):
    return pin_for_run(workspace.writer(), Candidate(**{"model": MODEL, **keys}), workspace.folder, digest)


@pytest.fixture
def tuned(workspace):
    (workspace.folder / "tuned").mkdir()
    (weights := workspace.folder / "tuned/weights.bin").write_bytes(b"one")
    return weights


def test_with_no_locator_the_plans_are_pinned_and_a_dead_entry_stops_no_other(workspace, site, tuned):
    assert "no plan" in workspace.refused("pin")
    site.pages["/card"] = b"a card"
    listed = [f"{site.url}/gone", f"{site.url}/card", "./tuned/"]
    early = pinned(workspace, tuned.parent)["event"]
    workspace.plan(candidate=f'model = "{MODEL}"\npins = {listed}')
    assert len(pins_of(workspace).unpinned) == 3
    outcomes = workspace.run("pin", "--json", code=3).json["pins"]
    assert [each["state"] for each in outcomes] == ["pinned", "unreachable", "pinned", "unchanged"]
    pins = pins_of(workspace)
    assert (pins.model.id, list(pins.listed), pins.listed["./tuned/"].id) == (outcomes[0]["event"], listed[1:], early)
    assert len(pins.unpinned) == 1 and "entry 1" in pins.unpinned[0]
    assert workspace.run("pin", "--json", code=3).json["changed"] is False
    workspace.run("pin", "--check")


@pytest.mark.parametrize(
    ("revision", "expected"), [(FIRST, FIRST), (FIRST[:8], FIRST), ("main", SECOND), ("3c" * 20, None), ("v2", None)]
)
def test_a_candidate_gets_the_pin_of_its_own_revision_or_none(workspace, hub, revision, expected):
    workspace.run("pin", MODEL)
    publish(hub, SECOND)
    workspace.run("pin", MODEL)
    workspace.plan(candidate=f'model = "{MODEL.upper()}"\nrevision = "{revision}"')
    model = pins_of(workspace).model
    assert (model and model.body.revision) == expected


@pytest.mark.parametrize("option", [["--revision", "v2"], ["--revision=v2"]])
def test_a_revision_that_only_the_command_names_is_the_one_pinned(workspace, hub, option):
    publish(hub, SECOND, branch="v2")
    workspace.run("pin", MODEL)
    workspace.plan(candidate=f'model = "{MODEL}"\ncommand = {["serve", "--port", "{port}", *option]}')
    assert pins_of(workspace).model is None
    workspace.run("pin")
    assert pins_of(workspace).model.body.revision == SECOND


def test_the_commit_that_a_run_served_outweighs_where_the_branch_is_now(workspace):
    workspace.run("pin", MODEL)
    workspace.plan()
    [template] = bodies(workspace)
    add(workspace, template, name=recorded.MODEL)
    assert pins_of(workspace).model.body.revision == FIRST
    workspace.collect(log=recorded.good_log())
    assert pins_of(workspace).model is None
    add(workspace, template, name=recorded.MODEL, revision=recorded.REVISION, asked=None)
    assert pins_of(workspace).model.body.revision == recorded.REVISION


def test_a_folder_that_changed_is_not_guessed_for_runs_that_were_brought(workspace, tuned):
    workspace.plan(candidate='model = "./tuned"')
    workspace.run("pin")
    tuned.write_bytes(b"two")
    workspace.run("pin")
    assert pins_of(workspace).model.body.files[0].sha256 == sha256(b"two")
    workspace.collect(log=recorded.good_log())
    assert pins_of(workspace).model is None


def test_a_snapshot_may_gain_files_after_a_run_but_not_change_them(workspace, tmp_path):
    workspace.run("pin", cache_snapshot(tmp_path / "cache", FIRST))
    workspace.plan()
    workspace.collect(log=recorded.good_log())
    whole = bodies(workspace)[0].model_copy(update={"name": recorded.MODEL, "revision": recorded.REVISION})
    add(workspace, whole, files=whole.files[:1], sha256="a" * 64)
    add(workspace, whole)
    assert pins_of(workspace).model.body == whole
    add(workspace, whole, files=[file.model_copy(update={"sha256": "b" * 64}) for file in whole.files])
    assert pins_of(workspace).model is None


def test_a_run_asks_nothing_about_a_pinned_commit_and_one_thing_about_a_branch(workspace, hub):
    assert for_run(workspace) == []
    hub.asked.clear()
    assert (for_run(workspace, revision=FIRST), hub.asked) == ([], [])
    assert (for_run(workspace), len(hub.asked), len(bodies(workspace))) == ([], 1, 1)


@pytest.mark.parametrize(
    ("key", "option", "offline", "is_warned_of"),
    [
        ("", "", "1", True),
        (f'revision = "{FIRST}"', "", "1", True),
        ("", f"--revision {SECOND}", "1", True),
        (f'revision = "{FIRST}"', "--revision {revision}", "1", False),
        ("", "", "0", False),
    ],
)
def test_an_offline_start_is_told_which_commit_is_cached(workspace, monkeypatch, key, option, offline, is_warned_of):
    snapshot = cache_snapshot(workspace.folder / "hub", FIRST)
    (snapshot.parent.parent / "refs/main").unlink()
    monkeypatch.setenv("HF_HUB_CACHE", str(workspace.folder / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", offline)
    on_path(workspace.folder, monkeypatch, "vllm", "exit 1")
    candidate = f'model = "{MODEL}"\ncommand = "vllm serve {{model}} --port {{port}} {option}"\n{key}\n'
    file = workspace.write(f'name = "trial"\n[candidates.a]\n{candidate}{recorded.STARTED}', "plan.toml")
    cached = f"HF_HUB_OFFLINE is set, and the cache has {MODEL} only at {FIRST}"
    assert (f"a may fail to start: {cached}" in workspace.run("run", file, "--dry-run").err) == is_warned_of
    if is_warned_of and not key:
        said = workspace.run("run", file, code=None).err
        assert said.index(f"a may fail to start: {cached}") < said.index("starting")
        assert f"is not pinned: {cached}" in said


def test_an_offline_run_pins_its_containers_snapshot_and_asks_no_server(workspace, hub, site):
    cache_snapshot(workspace.folder / "hf/hub", FIRST)
    keys = {"image": f"{site.host}/i:1", "volumes": ["./hf:/root/.cache/huggingface"], "env": {"HF_HUB_OFFLINE": "1"}}
    [note] = for_run(workspace, DIGEST, pins=[site.url], **keys)
    assert "is not pinned: HF_HUB_OFFLINE" in note
    assert [(body.source, body.revision) for body in bodies(workspace)] == [("folder", FIRST), ("image", DIGEST)]
    assert hub.asked == site.asked == []
    for tag, expected in (("1", DIGEST), ("2", None)):
        workspace.plan(candidate=f'model = "{MODEL}"\nimage = "{site.host}/i:{tag}"\ncommand = ["--port", "8000"]')
        image = pins_of(workspace).image
        assert (image and image.body.revision) == expected


def test_a_run_goes_on_when_the_hub_is_down(workspace, hub, tmp_path):
    hub.pages.clear()
    hub.otherwise = (503, {}, b"")
    assert "is not pinned: 127.0.0.1 reports a fault" in for_run(workspace)[0]
    assert "neither a hub model nor a folder" in for_run(workspace, model="/no/such/model")[0]
    cache_snapshot(tmp_path / "cache", FIRST)
    assert "only its snapshot is pinned" in for_run(workspace)[0]
    assert (len(hub.asked), [file.path for file in bodies(workspace)[0].files]) == (2, list(FILES))


def test_a_run_hashes_a_folder_again_only_if_it_was_written_to(workspace, tuned, monkeypatch):
    for_run(workspace, model="tuned")
    with monkeypatch.context() as patch:
        patch.setattr(folders, "THREADS", 0)  # hashing would now raise
        assert for_run(workspace, model="tuned") == []
    before = tuned.stat()
    tuned.write_bytes(b"two")
    os.utime(tuned, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "has changed since it was pinned" in for_run(workspace, model="tuned")[0]
    assert [body.files[0].sha256 for body in bodies(workspace)] == [sha256(b"one"), sha256(b"two")]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"size": 1}, "not those of its kept bytes"),
        ({"files": []}, "not that of the files it lists"),
        ({"claims": ModelClaims(architecture="Other")}, "its architecture is not what"),
        ({"discrepancies": []}, "its discrepancies are not"),
        ({"claimed_sha256": "e" * 64, "discrepancies": []}, "records no discrepancy"),
        ({"source": "image"}, "kept bytes are not those of what it pins"),
    ],
)
def test_a_pin_that_its_bytes_contradict_is_not_supported(workspace, tmp_path, changes, problem):
    workspace.run("pin", MODEL, cache_snapshot(tmp_path / "cache", FIRST, {**FILES, "extra.py": b""}), code=1)
    problems, unsettled = rederive(workspace.writer().folder, history_of(workspace))
    assert (problems, len(unsettled)) == ([], 2)
    add(workspace, bodies(workspace)[-1], **changes)
    assert any(problem in line for line in rederive(workspace.writer().folder, history_of(workspace))[0])


def test_pinning_a_folder_loads_no_client_and_no_parser(workspace):
    (workspace.folder / "model").mkdir()
    workspace.write("{}", "model/config.json")
    process = workspace.start("pin", "model", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert process.returncode == 0 and "collectors.pins.origins.folders" in loaded
    assert not loaded & {"httpx", "huggingface_hub", "docker", "collectors.parsers.formats"}
