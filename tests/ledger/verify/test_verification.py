import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.events.bodies.trust import LedgerCreated
from tests.support.team import answers
from tests.support.workspace import Workspace, failed_log, files_under, good_log


def campaign(workspace):
    workspace.plan()
    workspace.retract(workspace.collect(log=failed_log()))
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.run("put", workspace.write("one\ntwo\nthree\n"))
    workspace.run("append", stdin='{"kind": "x.note", "body": {}}')


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("recorded"))
    workspace.run("init")
    campaign(workspace)
    return workspace


def test_each_question_has_its_own_answer(recorded, tmp_path):
    before, pin = files_under(recorded.ledger), tmp_path / "pin"
    asked = ("verify", recorded.ledger, "--trust", recorded.owner, "--pin", pin, "--deep")
    assert answers(recorded.run(*asked, "--json", home=tmp_path / "none"))["consistent"] == "not_asked"
    lines = recorded.run(*asked, home=tmp_path / "none").out.splitlines()
    questions = ("authentic", "objects", "trusted", "consistent", "complete", "supported")
    assert [line.split()[:2] for line in lines] == [*([each, "yes"] for each in questions), ["stamped", "not"]]
    assert files_under(recorded.ledger) == before
    assert not (tmp_path / "none").exists()


@settings(max_examples=600)
@given(st.data())
def test_any_damage_is_found_and_its_place_named(recorded, data):
    original = {name: content for name, content in files_under(recorded.ledger).items() if "/" in name}
    group = data.draw(st.sampled_from([".events", "checkpoint", "objects/"]))
    name = data.draw(st.sampled_from([name for name in original if group in name]))
    content, lines = original[name], [line + b"\n" for line in original[name].removesuffix(b"\n").split(b"\n")]
    harm = data.draw(st.sampled_from(["byte", "byte", "drop", "repeat", "swap", "remove"]))
    at = data.draw(st.integers(0, len(lines) - 1))
    if harm == "byte":
        place = min(len(b"".join(lines[:at])) + data.draw(st.integers(0, len(lines[at]) - 1)), len(content) - 1)
        damaged = content[:place] + bytes([content[place] ^ data.draw(st.integers(1, 255))]) + content[place + 1 :]
    elif harm == "swap":
        other = data.draw(st.integers(0, len(lines) - 1))
        lines[at], lines[other] = lines[other], lines[at]
        damaged = b"".join(lines)
    else:
        damaged = b"".join([*lines[:at], *[lines[at]] * (2 if harm == "repeat" else 0), *lines[at + 1 :]])
    if damaged == content:
        return

    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(recorded.ledger, Path(scratch) / "copy")
        (copy / name).unlink()
        if harm != "remove":
            (copy / name).write_bytes(damaged)
        result = recorded.run("verify", copy, "--trust", recorded.owner, code=None)
    if harm == "repeat" and group == ".events" and at == len(lines) - 1:
        # Every committed byte is still in place: the copy of the last line lies past the checkpoint.
        assert f"{name}: the bytes from offset {len(content):,} lie past the checkpoint" in result.out
    else:
        assert result.code == 1
        assert name in result.out


def test_every_byte_of_the_first_event_is_guarded(workspace):
    first = workspace.segment.read_bytes()
    segment, owner = workspace.segment, workspace.owner
    for at in range(len(first)):
        segment.write_bytes(first[:at] + bytes([first[at] ^ 1]) + first[at + 1 :])
        assert segment.name in workspace.run("verify", "--trust", owner, code=1).out


def test_damage_is_found_in_a_segment_that_is_full(workspace):
    workspace.run("append", stdin='{"kind": "x.note", "body": {}}\n' * 4100)
    whole = workspace.segment.read_bytes()
    workspace.segment.write_bytes(whole + whole[whole.rindex(b"\n", 0, -1) + 1 :])
    assert "000000000000.events: it holds more than 4096 events" in workspace.run("verify", code=1).out
    workspace.segment.write_bytes(whole)
    (workspace.log_folder / "000000004096.events").unlink()
    assert "000000004096.events: the file is absent" in workspace.run("verify", code=1).out


@pytest.mark.parametrize("marker", ['{"format": 1, "id": "another"}', "{", '{"format": true}', "[]"])
def test_a_changed_marker_is_named(workspace, marker):
    (workspace.ledger / "ledger.json").write_text(marker)
    assert "ledger.json" in workspace.run("verify", code=1).out


def test_a_marker_that_is_absent_is_damage(workspace):
    (workspace.ledger / "ledger.json").unlink()
    assert "ledger.json: the file is absent" in workspace.run("verify", "evidence", code=1).out


def test_a_newer_format_is_refused_clearly(workspace):
    (workspace.ledger / "ledger.json").write_text('{"format": 2, "id": "x"}')
    for command in ("verify", "gates", "log"):
        assert "format 2, and this release reads format 1" in workspace.refused(command)


def test_without_a_key_to_trust_the_answer_is_inconclusive(recorded, tmp_path):
    found = answers(recorded.run("verify", "--json", home=tmp_path, code=3))
    assert (found["authentic"], found["trusted"]) == ("yes", "inconclusive")
    assert "no verifier key" in recorded.refused("verify", "--trust", "not-a-key")


def test_a_ledger_signed_afresh_by_another_key_is_not_trusted(recorded, tmp_path):
    forger = Workspace(tmp_path)
    forger.run("init")
    campaign(forger)
    for how in (["--trust", recorded.owner], []):
        found = answers(recorded.run("verify", forger.ledger, *how, "--deep", "--json", code=1))
        assert (found["authentic"], found["supported"], found["trusted"]) == ("yes", "yes", "no")


def test_a_ledger_rolled_back_fails_under_a_pin_which_then_stays(workspace):
    workspace.plan()
    shutil.copytree(workspace.ledger, workspace.folder / "earlier")
    workspace.collect(log=failed_log())
    workspace.run("verify", "--pin", "pin")
    pinned = (workspace.folder / "pin").read_bytes()
    assert pinned == (workspace.log_folder / "checkpoint").read_bytes()
    assert "this is an old copy" in workspace.run("verify", "earlier").out
    assert "this is an old copy" in workspace.run("gates", "--ledger", "earlier", code=3).err
    assert "it has 2 events, and once had 5" in workspace.run("verify", "earlier", "--pin", "pin", code=1).out
    assert (workspace.folder / "pin").read_bytes() == pinned


def test_a_history_rewritten_by_its_owner_fails_under_a_pin(workspace):
    workspace.plan()
    shutil.copytree(workspace.ledger, workspace.folder / "earlier")
    workspace.collect(log=failed_log())
    workspace.run("verify", "--pin", "pin")
    shutil.rmtree(workspace.ledger)
    shutil.rmtree(workspace.home / "signed")
    (workspace.folder / "earlier").rename(workspace.ledger)
    workspace.collect(log=good_log(), score={"value": 12})
    assert "other events than it once had among its first 5" in workspace.run("verify", "--pin", "pin", code=1).out


def test_a_pin_advances_only_on_success_and_counts_the_events_past_it(workspace, tmp_path):
    workspace.run("verify", "--pin", "pin", home=tmp_path / "none", code=3)
    assert not (workspace.folder / "pin").exists()
    workspace.run("verify", "--pin", "pin")
    workspace.write((workspace.folder / "pin").read_bytes().replace(b"\n", b"\r\n"), "pin")
    campaign(workspace)
    assert "events since: 11" in workspace.run("verify", "--pin", "pin").out
    assert "events since: 0" in workspace.run("verify", "--pin", "pin").out


def test_a_pin_of_another_ledger_fails_and_another_file_is_not_overwritten(workspace):
    workspace.run("init", "--ledger", "second")
    workspace.run("verify", "second", "--pin", "pin")
    assert "is not a log of this ledger" in workspace.run("verify", "--pin", "pin", code=1).out
    for content in ("my notes\n", ""):
        assert "not a checkpoint file" in workspace.refused("verify", "--pin", workspace.write(content))


def test_a_body_taken_out_is_incomplete_and_hides_no_failure(workspace):
    workspace.plan()
    workspace.collect(log=failed_log())
    workspace.collect(log=good_log(), score={"value": 12})
    lines = workspace.segment.read_bytes().split(b"\n")
    lines[2:5] = [line.partition(b"\t")[0] for line in lines[2:5]]
    workspace.segment.write_bytes(b"\n".join(lines))
    result = workspace.run("verify", "--json", code=1)
    assert (answers(result)["authentic"], answers(result)["complete"]) == ("yes", "no")
    assert "line 3" in result.json["complete"]["details"][0]
    assert workspace.verdict() == "incomplete"
    assert "body is absent" in workspace.run("project", "--out", "out", code=1).err


def test_an_unlisted_log_counts_for_nothing_and_is_reported(workspace, recorded):
    shutil.copytree(recorded.log_folder, workspace.ledger / "logs" / recorded.log_folder.name)
    assert f"logs/{recorded.log_folder.name}: the owner has not listed" in workspace.run("verify").out
    assert workspace.run("gates", "--json", code=3).json["candidates"] == {}


def test_two_logs_that_claim_the_ledger_are_not_authentic(workspace, tmp_path, monkeypatch):
    ledger_id = json.loads((workspace.ledger / "ledger.json").read_bytes())["id"]
    usurper = Workspace(tmp_path / "usurper")
    with monkeypatch.context() as patch:
        patch.setattr("ledger.write.creation.LedgerCreated", lambda **keys: LedgerCreated(**{**keys, "id": ledger_id}))
        usurper.run("init")
    shutil.copytree(usurper.ledger / "logs", workspace.ledger / "logs", dirs_exist_ok=True)
    assert "both claim" in workspace.run("verify", code=1).out
    assert "both claim" in workspace.run("gates", code=1).err


def test_a_long_log_is_checked_on_several_cores_with_the_same_care(workspace):
    workspace.run("append", stdin='{"kind": "x.note", "body": {"n": 0}}\n' * 70_000)

    def verified():
        with workspace.start("verify") as process:
            return process.communicate()[0], process.returncode

    assert "signed events: 70,001" in verified()[0]
    segment = workspace.log_folder / "000000040960.events"
    whole = segment.read_bytes()
    for old, new, place in (
        (b'"n":0', b'"n":1', f"{segment.name} line 1"),
        (b'"time":"2', b'"time":"1', "do not hash"),
    ):
        segment.write_bytes(whole.replace(old, new, 1))
        out, code = verified()
        assert (code, place in out) == (1, True)
