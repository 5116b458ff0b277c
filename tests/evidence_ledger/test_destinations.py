"""Every command that writes where the user says refuses the same places, and leaves everything as it was."""

import os
import shutil

import pytest

from evidence_ledger.base import destinations
from evidence_ledger.base.destinations import KEPT_IN_HOME
from tests.support.live import live_plan
from tests.support.workspace import CANDIDATE, files_under, good_log

FILE_WRITERS = ["attest", "proof", "report", "bundle", "verify"]


@pytest.fixture
def judged(workspace):
    workspace.plan()
    workspace.event = workspace.collect(log=good_log(), score={"value": 11})
    return workspace


def writing(workspace, command, place):
    subject = {"attest": ["a"], "bundle": ["a"], "proof": [workspace.event]}.get(command, [])
    return command, *subject, "--pin" if command == "verify" else "--out", place


def refusal(workspace, *arguments):
    def everything():
        paths = sorted(workspace.folder.parent.rglob("*"))
        return paths, files_under(workspace.folder), (workspace.home / "signing-key.pem").read_bytes()

    before = everything()
    line = workspace.refused(*arguments)
    assert everything() == before
    return line


@pytest.mark.parametrize("command", [*FILE_WRITERS, "project"])
def test_no_way_into_the_ledger_is_taken(judged, command):
    (judged.folder / "sub").mkdir()
    (judged.folder / "to-logs").symlink_to(judged.ledger / "logs")
    (judged.folder / "to-marker").symlink_to("evidence/ledger.json")
    (judged.folder / "to-nothing-yet").symlink_to("evidence/new")
    (judged.ledger / "way-out").symlink_to("../elsewhere")
    shutil.copytree(judged.ledger, judged.folder / "another", symlinks=True)
    for place in (
        "evidence",
        "evidence/ledger.json",
        judged.segment,
        "evidence/new/file",
        "sub/../evidence/ledger.json",
        "absent/../evidence/ledger.json",
        "evidence/logs/absent/../../../file",
        "to-logs/file",
        "to-logs/../ledger.json",
        "to-marker",
        "to-nothing-yet",
        "evidence/way-out",
        "another/ledger.json",
    ):
        assert "overwrite the ledger" in refusal(judged, *writing(judged, command, place)), place


def test_objects_that_lie_on_another_disk_are_the_ledgers_too(judged):
    (judged.ledger / "objects").rename(judged.folder / "disk")
    (judged.ledger / "objects").symlink_to("../disk")
    stored = next(judged.folder.glob("disk/*/*"))
    for place in (stored, judged.ledger / "objects" / stored.parent.name / stored.name):
        assert "overwrite the ledger" in refusal(judged, "attest", "a", "--out", place)


@pytest.mark.parametrize("command", [*FILE_WRITERS, "project"])
def test_what_we_keep_in_the_home_is_refused(judged, command):
    (judged.folder / "key").symlink_to(judged.home / "signing-key.pem")
    signed = next(judged.home.glob("signed/*"))
    for place in (judged.home / "signing-key.pem", "../home/signing-key.pem", "key", signed, "../home/keys/new.pem"):
        assert "$EVIDENCE_HOME" in refusal(judged, *writing(judged, command, place)), place


def test_the_list_of_what_we_keep_in_the_home_is_whole(workspace):
    workspace.run("run", live_plan(workspace))
    workspace.run("owner", "rotate")
    assert {path.name for path in workspace.home.iterdir()} == set(KEPT_IN_HOME)


@pytest.mark.parametrize("command", FILE_WRITERS)
def test_a_file_is_written_only_where_a_file_can_be(judged, command):
    (judged.folder / "sub").mkdir()
    os.mkfifo(judged.folder / "pipe")
    for place, cause in (("sub", "is a folder"), ("pipe", "pipe,"), ("plan.toml/file", "plan.toml is not a folder")):
        assert cause in refusal(judged, *writing(judged, command, place))


@pytest.mark.parametrize("command", ["proof", "report", "project", "verify"])
def test_the_bundle_that_is_read_is_not_overwritten(judged, command):
    judged.run("bundle", "a", "--out", "a.zip")
    assert "overwrite" in refusal(judged, *writing(judged, command, "./a.zip"), "--ledger", "a.zip")
    assert "overwrite" in refusal(judged, *writing(judged, command, "evidence/ledger.json"), "--ledger", "a.zip")


def test_the_proof_that_is_read_is_not_overwritten(judged):
    judged.run("proof", judged.event, "--out", "proof")
    assert "overwrite" in refusal(judged, "verify", "proof", "--pin", "proof")


def test_each_of_a_projections_files_is_checked_before_the_first_is_written(judged):
    assert "is a file" in refusal(judged, "project", "--out", "plan.toml")
    (judged.folder / "out/trial/packet.json").mkdir(parents=True)
    assert "packet.json is a folder" in refusal(judged, "project", "--out", "out")
    judged.plan(name="evidence")
    assert "evidence/gates.json would overwrite the ledger" in refusal(judged, "project", "--out", ".")
    judged.run("project", "--out", "results")


def test_a_bundle_with_nowhere_to_go_commits_nothing(judged):
    assert "folder that exists" in refusal(judged, "bundle", "a", "--out", "absent/a.zip")


@pytest.mark.parametrize("command", FILE_WRITERS)
def test_harmless_places_are_written_and_written_again(judged, command):
    places = ["file", "evidence-2", "evidence/../beside", "../home/mine"]
    if command != "bundle":
        places.append("not/there/yet")
    for place in places * 2:
        judged.run(*writing(judged, command, place))
        assert (judged.folder / place).stat().st_size
    judged.run("verify", "--deep")


def test_documents_may_lie_beside_the_ledger(judged):
    judged.run("project", "--out", ".")
    assert "No drift" in judged.run("project", "--out", ".", "--check").out


def test_a_link_among_the_devices_is_not_replaced(judged, monkeypatch):
    devices = judged.folder.resolve() / "dev"
    devices.mkdir()
    (devices / "stdout").symlink_to(judged.folder / judged.write("redirected"))
    monkeypatch.setattr(destinations, "_DEVICES", devices)
    assert "is a device or a pipe" in refusal(judged, *writing(judged, "report", "dev/stdout"))


@pytest.mark.parametrize("command", FILE_WRITERS)
def test_a_plan_a_key_or_collected_evidence_is_not_overwritten(judged, command):
    log = judged.write(good_log(1) + "HF_TOKEN=hf_abcdefghijklmnopqrstuvwxyzABCDEFGH\n", "vllm.log")
    judged.run("collect", "a", f"log={log}", f"score={judged.write({'value': 12}, 'score.json')}")
    judged.run("plan", judged.write((judged.folder / "plan.toml").read_text() + '[candidates.b]\nmodel = "b"', "next"))
    for name in (log, "plan.toml", "next"):
        with (judged.folder / name).open("a") as file:
            file.write("\n# written since\n")
    shutil.copy(judged.folder / "score.json", judged.folder / "renamed")
    shutil.copy(judged.home / "signing-key.pem", judged.folder / "backup")
    for place, what in {
        "plan.toml": "a plan",
        judged.write('name = "not-frozen-yet"', "draft.toml"): "a plan",
        "next": "a plan",
        log: "evidence",
        "score.json": "evidence",
        "renamed": "evidence",
        "backup": "a private key",
    }.items():
        told = refusal(judged, *writing(judged, command, place))
        assert ("not a checkpoint file" if command == "verify" else what) in told, place


def test_a_document_does_not_replace_evidence_and_may_share_its_name(judged):
    (judged.folder / "trial").mkdir()
    judged.run("collect", "a", f"score={judged.write({'value': 12}, 'trial/packet.json')}")
    assert "a run's evidence" in refusal(judged, "project", "--out", ".")
    for _ in range(2):
        judged.run("project", "--out", "results")
        judged.run("put", "results/trial/gates.json")


def test_a_config_file_that_a_plan_names_is_not_overwritten(judged):
    config = judged.write("max-model-len: 512\n", "vllm.yaml")
    judged.plan(candidate=CANDIDATE + f'command = ["vllm", "serve", "{{model}}", "--config", "{config}"]')
    assert "a file that a plan names" in refusal(judged, "report", "--out", config)


def test_any_other_file_is_replaced(judged):
    for content in ("", "an earlier note"):
        judged.run("attest", "a", "--out", judged.write(content))
