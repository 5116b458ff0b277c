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

DIGEST = "sha256:" + "d" * 64


def history_of(desk):
    writer = desk.writer()
    with open_index(writer.folder, writer.home) as index:
        return index.history([PINS, *(entry.candidate.id for entry in index.history().entries().values())])


def pins_of(desk):
    history = history_of(desk)
    return pins_for(history, history.entry("a"))


def bodies(desk):
    return [pin.body for pin in history_of(desk).of(SourcePinned)]


def add(desk, body, **changes):
    with desk.writer().commit() as commit:
        commit.add(body.model_copy(update=changes))


def for_run(desk, digest=None, **keys):
    return pin_for_run(desk.writer(), Candidate(**{"model": MODEL, **keys}), desk.folder, digest)


@pytest.fixture
def tuned(desk):
    (desk.folder / "tuned").mkdir()
    (weights := desk.folder / "tuned/weights.bin").write_bytes(b"one")
    return weights


def test_with_no_locator_the_plans_are_pinned_and_a_dead_entry_stops_no_other(desk, site, tuned):
    assert "no plan" in desk.refused("pin")
    site.pages["/card"] = b"a card"
    listed = [f"{site.url}/gone", f"{site.url}/card", "./tuned/"]
    early = pinned(desk, tuned.parent)["event"]
    desk.plan(candidate=f'model = "{MODEL}"\npins = {listed}')
    assert len(pins_of(desk).unpinned) == 3
    outcomes = desk.run("pin", "--json", code=3).json["pins"]
    assert [each["state"] for each in outcomes] == ["pinned", "unreachable", "pinned", "unchanged"]
    pins = pins_of(desk)
    assert (pins.model.id, list(pins.listed), pins.listed["./tuned/"].id) == (outcomes[0]["event"], listed[1:], early)
    assert len(pins.unpinned) == 1 and "entry 1" in pins.unpinned[0]
    assert desk.run("pin", "--json", code=3).json["changed"] is False
    desk.run("pin", "--check")


@pytest.mark.parametrize(
    ("revision", "expected"), [(FIRST, FIRST), (FIRST[:8], FIRST), ("main", SECOND), ("3c" * 20, None), ("v2", None)]
)
def test_a_candidate_gets_the_pin_of_its_own_revision_or_none(desk, hub, revision, expected):
    desk.run("pin", MODEL)
    publish(hub, SECOND)
    desk.run("pin", MODEL)
    desk.plan(candidate=f'model = "{MODEL.upper()}"\nrevision = "{revision}"')
    model = pins_of(desk).model
    assert (model and model.body.revision) == expected


@pytest.mark.parametrize("option", [["--revision", "v2"], ["--revision=v2"]])
def test_a_revision_that_only_the_command_names_is_the_one_pinned(desk, hub, option):
    publish(hub, SECOND, branch="v2")
    desk.run("pin", MODEL)
    desk.plan(candidate=f'model = "{MODEL}"\ncommand = {["serve", "--port", "{port}", *option]}')
    assert pins_of(desk).model is None
    desk.run("pin")
    assert pins_of(desk).model.body.revision == SECOND


def test_the_commit_that_a_run_served_outweighs_where_the_branch_is_now(desk):
    desk.run("pin", MODEL)
    desk.plan()
    [template] = bodies(desk)
    add(desk, template, name=recorded.MODEL)
    assert pins_of(desk).model.body.revision == FIRST
    desk.collect(log=recorded.good_log())
    assert pins_of(desk).model is None
    add(desk, template, name=recorded.MODEL, revision=recorded.REVISION, asked=None)
    assert pins_of(desk).model.body.revision == recorded.REVISION


def test_a_folder_that_changed_is_not_guessed_for_runs_that_were_brought(desk, tuned):
    desk.plan(candidate='model = "./tuned"')
    desk.run("pin")
    tuned.write_bytes(b"two")
    desk.run("pin")
    assert pins_of(desk).model.body.files[0].sha256 == sha256(b"two")
    desk.collect(log=recorded.good_log())
    assert pins_of(desk).model is None


def test_a_snapshot_may_gain_files_after_a_run_but_not_change_them(desk, tmp_path):
    desk.run("pin", cache_snapshot(tmp_path / "cache", FIRST))
    desk.plan()
    desk.collect(log=recorded.good_log())
    whole = bodies(desk)[0].model_copy(update={"name": recorded.MODEL, "revision": recorded.REVISION})
    add(desk, whole, files=whole.files[:1], sha256="a" * 64)
    add(desk, whole)
    assert pins_of(desk).model.body == whole
    add(desk, whole, files=[file.model_copy(update={"sha256": "b" * 64}) for file in whole.files])
    assert pins_of(desk).model is None


def test_a_run_asks_nothing_about_a_pinned_commit_and_one_thing_about_a_branch(desk, hub):
    assert for_run(desk) == []
    hub.asked.clear()
    assert (for_run(desk, revision=FIRST), hub.asked) == ([], [])
    assert (for_run(desk), len(hub.asked), len(bodies(desk))) == ([], 1, 1)


def test_an_offline_run_pins_its_containers_snapshot_and_asks_no_server(desk, hub, site):
    cache_snapshot(desk.folder / "hf/hub", FIRST)
    keys = {"image": f"{site.host}/i:1", "volumes": ["./hf:/root/.cache/huggingface"], "env": {"HF_HUB_OFFLINE": "1"}}
    [note] = for_run(desk, DIGEST, pins=[site.url], **keys)
    assert "is not pinned: HF_HUB_OFFLINE" in note
    assert [(body.source, body.revision) for body in bodies(desk)] == [("folder", FIRST), ("image", DIGEST)]
    assert hub.asked == site.asked == []
    for tag, expected in (("1", DIGEST), ("2", None)):
        desk.plan(candidate=f'model = "{MODEL}"\nimage = "{site.host}/i:{tag}"\ncommand = ["--port", "8000"]')
        image = pins_of(desk).image
        assert (image and image.body.revision) == expected


def test_a_run_goes_on_when_the_hub_is_down(desk, hub, tmp_path):
    hub.pages.clear()
    hub.otherwise = (503, {}, b"")
    assert "is not pinned: cannot reach" in for_run(desk)[0]
    assert "neither a hub model nor a folder" in for_run(desk, model="/no/such/model")[0]
    cache_snapshot(tmp_path / "cache", FIRST)
    assert "only its snapshot is pinned" in for_run(desk)[0]
    assert (len(hub.asked), [file.path for file in bodies(desk)[0].files]) == (2, list(FILES))


def test_a_run_hashes_a_folder_again_only_if_it_was_written_to(desk, tuned, monkeypatch):
    for_run(desk, model="tuned")
    with monkeypatch.context() as patch:
        patch.setattr(folders, "THREADS", 0)  # hashing would now raise
        assert for_run(desk, model="tuned") == []
    before = tuned.stat()
    tuned.write_bytes(b"two")
    os.utime(tuned, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "has changed since it was pinned" in for_run(desk, model="tuned")[0]
    assert [body.files[0].sha256 for body in bodies(desk)] == [sha256(b"one"), sha256(b"two")]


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
def test_a_pin_that_its_bytes_contradict_is_not_supported(desk, tmp_path, changes, problem):
    desk.run("pin", MODEL, cache_snapshot(tmp_path / "cache", FIRST, {**FILES, "extra.py": b""}), code=1)
    problems, unsettled = rederive(desk.writer().folder, history_of(desk))
    assert (problems, len(unsettled)) == ([], 2)
    add(desk, bodies(desk)[-1], **changes)
    assert any(problem in line for line in rederive(desk.writer().folder, history_of(desk))[0])
