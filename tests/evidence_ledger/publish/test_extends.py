"""`verify --extends`, pin files, and what `verify`, `bundle` and `project --check` say beside their answers."""

import json
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.errors import InputError
from ledger.tlog import checkpoint_file
from ledger.tlog.note import Checkpoint, VerifierKey
from tests.support.handover import TWO, audit, copied, holding, listed_secret, qualify
from tests.support.services.time_authority import Authority
from tests.support.team import git, save
from tests.support.workspace import Workspace, failed_log, files_under


@pytest.fixture
def qualified(workspace):
    workspace.plan(candidate=TWO)
    qualify(workspace)
    return workspace


def test_a_later_copy_extends_a_folder_a_checkout_a_bundle_and_a_pin_and_writes_none(qualified, tmp_path):
    (tmp_path / "kept").mkdir()
    qualified.run("bundle", "a", "--out", tmp_path / "kept/a.zip")
    qualified.run("verify", "--pin", tmp_path / "kept/seen.pin")
    copied(qualified, "kept/checkout/evidence")
    kept = files_under(tmp_path / "kept")
    run = qualified.collect(log=failed_log(1))
    qualified.retract(run)
    qualified.run("redact", qualified.candidate()["runs"][0]["sources"]["log"]["object"], "--reason", "r", "--yes")
    qualified.run("redact", qualified.events("facts.observed")[1]["id"], "--reason", "r", "--yes")
    qualified.run("bundle", "b", "--out", "b.zip")
    for other in ("checkout/evidence", "checkout", "a.zip", "seen.pin"):
        for later in ("evidence", "b.zip"):
            found, details = audit(qualified, later, "--extends", tmp_path / "kept" / other)
            assert found["consistent"] == "yes" and "events since: 7" in details
    assert files_under(tmp_path / "kept") == kept


@pytest.mark.parametrize("by_a_job", [False, True])
def test_a_reverted_failure_is_caught_in_a_shallow_clone(qualified, tmp_path, by_a_job):
    secret = listed_secret(qualified, "ci", *(["--delegating"] if by_a_job else []))
    save(qualified)
    with holding(qualified, secret):
        qualified.collect(log=failed_log(1))
    save(qualified)
    qualified.run("verify", "--pin", tmp_path / "seen.pin")
    base = copied(qualified, "base")
    git(qualified, "revert", "--no-edit", "HEAD")
    runner = Workspace(tmp_path / "runner")
    git(runner, "clone", "--depth=1", qualified.folder.as_uri(), ".")
    assert (runner.verdict(), audit(runner, "--deep")[0]["complete"]) == ("qualified", "yes")
    assert len([*(runner.ledger / "logs").iterdir()]) == 2
    for other in (base, tmp_path / "seen.pin"):
        found, details = audit(runner, "--extends", other, code=1)
        assert found["consistent"] == "no"
        assert by_a_job or " is ci)" in details
    assert not by_a_job or "the log of a job of ci is absent" in audit(runner, "--extends", base, code=1)[1]


def test_a_rewritten_log_and_a_removed_rival_checkpoint_are_caught(qualified, tmp_path):
    secret = listed_secret(qualified, "bench")
    twin = Workspace(tmp_path / "twin")
    shutil.copytree(qualified.ledger, twin.ledger)
    with holding(twin, secret):
        twin.collect(log=failed_log(1))
    with holding(qualified, secret):
        qualify(qualified, 2)
    assert "has other events than it once had" in audit(qualified, "--extends", twin.ledger, code=1)[1]
    qualified.run("pull", twin.ledger, code=1)
    base = copied(qualified, "base")
    shutil.rmtree(qualified.ledger / "forks")
    audit(qualified)
    assert "showed a fork, and has been removed" in audit(qualified, "--extends", base, code=1)[1]


def test_a_ledger_cannot_shed_bodies_by_becoming_a_bundle(qualified):
    qualified.collect(candidate="b", log=failed_log(1))
    base = copied(qualified, "base")
    qualified.run("bundle", "a", "--out", "a.zip")
    shutil.rmtree(qualified.ledger)
    shutil.unpack_archive(qualified.folder / "a.zip", qualified.ledger)
    audit(qualified)
    assert "marked as a bundle" in audit(qualified, "--extends", base, code=1)[1]


def test_an_object_past_a_closing_must_stay(qualified):
    with holding(qualified, listed_secret(qualified, "bench")):
        qualified.collect(log=failed_log(1))
    log = qualified.candidate()["runs"][1]["sources"]["log"]["object"]
    qualified.run("writer", "revoke", "bench", "--at", 1, "--reason", "stolen")
    base = copied(qualified, "base")
    qualified.object_path(log).unlink()
    assert "the file is absent" in audit(qualified, "--extends", base, code=1)[1]


def test_an_absent_damaged_or_foreign_other_is_bad_input(qualified, tmp_path):
    other = Workspace(tmp_path / "other")
    other.run("init")
    other.run("verify", "--pin", tmp_path / "foreign.pin")
    changed, hollow = copied(qualified, "changed"), copied(qualified, "hollow")
    segment = changed / qualified.segment.relative_to(qualified.ledger)
    segment.write_bytes(segment.read_bytes().replace(b"asserted", b"launched"))
    shutil.rmtree(hollow / "objects")
    (tmp_path / "empty").mkdir()
    qualified.run("verify", "--pin", "seen.pin")
    for path, cause in {
        "seen.pim": "does not exist",
        qualified.write(""): "is empty, damaged or no checkpoint file",
        qualified.write((qualified.folder / "seen.pin").read_bytes()[:-9]): "is empty, damaged or no checkpoint file",
        tmp_path / "foreign.pin": "another ledger's",
        other.ledger: "is another ledger",
        tmp_path / "empty": "there is no ledger",
        changed: "cannot be judged",
        hollow: "cannot be judged",
        ".": "the very ledger",
    }.items():
        assert cause in qualified.refused("verify", "--extends", "seen.pin", "--extends", path, "--pin", "new.pin")
    assert not (qualified.folder / "new.pin").exists()


def test_pin_says_when_it_made_its_file_and_does_not_advance_past_a_loss(qualified):
    assert (
        "seen.pin did not exist, so nothing was compared with it; it has been made"
        in qualified.run("verify", "--pin", "seen.pin").out
    )
    assert "did not exist" not in qualified.run("verify", "--pin", "seen.pin").out
    old = copied(qualified, "old")
    qualify(qualified, 1)
    assert "made only when" in audit(qualified, old, "--extends", "evidence", "--pin", "new.pin", code=1)[1]
    assert not (qualified.folder / "new.pin").exists()


def test_a_pin_file_holds_ten_thousand_logs_and_refuses_what_is_past_its_limit(tmp_path, monkeypatch):
    private, path = Ed25519PrivateKey.generate(), tmp_path / "seen.pin"
    signed = [Checkpoint.sign(VerifierKey.of(f"log-{at:032x}", private), 5, bytes(32), private) for at in range(10_000)]
    checkpoint_file.write_pins(path, signed)
    assert checkpoint_file.read_pins(path) == {each.origin: each.note for each in signed}
    monkeypatch.setattr(checkpoint_file, "MOST_CHARACTERS", 5000 * len(signed[0].note.decode()))
    with pytest.raises(InputError, match="larger than the limit"):
        checkpoint_file.read_pins(path)


def test_a_bundle_says_that_it_has_siblings_and_who_signed_it(qualified):
    with holding(qualified, listed_secret(qualified, "ci", "--delegating")):
        qualified.collect(candidate="b", log=failed_log(1))
        qualified.collect(candidate="b", log=failed_log(2))
        made = qualified.run("bundle", "a", "--out", "a.zip")
    told = "leaves out 1 other candidate, with 2 runs: trial/b (2 runs)"
    assert told in made.err and "signed by a job of ci" in made.out
    details = audit(qualified, "a.zip", "--deep")[1]
    assert told in details and "is a job of ci)" in details
    siblings = [{"plan": "trial", "name": "b", "runs": 2}]
    assert qualified.run("bundle", "a", "--dry-run", "--json").json["siblings"] == siblings
    verified = qualified.run("verify", "a.zip", "--json").json
    assert (verified["siblings"], sorted(verified["writers"].values())) == (
        siblings,
        ["a job of ci", "ci", "the owner"],
    )
    assert "leaves out" not in qualified.run("bundle", "trial", "--out", "all.zip").err + audit(qualified, "all.zip")[1]


def test_a_bundle_cannot_leave_out_a_jobs_log(qualified):
    secret, before = listed_secret(qualified, "ci", "--delegating"), {*(qualified.ledger / "logs").iterdir()}
    with holding(qualified, secret):
        qualified.collect(log=failed_log(1))
    [job] = {*(qualified.ledger / "logs").iterdir()} - before
    qualified.run("bundle", "a", "--out", "a.zip")
    shutil.unpack_archive(qualified.folder / "a.zip", qualified.folder / "unpacked")
    audit(qualified, "unpacked", "--deep")
    shutil.rmtree(qualified.folder / "unpacked/logs" / job.name)
    assert audit(qualified, "unpacked", code=1)[0]["complete"] == "no"


def test_stamps_are_checked_only_against_a_given_root_and_a_stamped_report_checks(qualified, tmp_path):
    ours, other = Authority(tmp_path / "ours"), Authority(tmp_path / "other", "Other")
    found, details = audit(qualified)
    assert found["stamped"] == "not_asked" and "unchecked" not in details
    assert audit(qualified, "--tsa-root", ours.root, code=3)[0]["stamped"] == "inconclusive"
    with ours.serving():
        qualified.run("stamp", "--tsa", ours.url)
    qualified.run("report", "a", "--out", "report.html")
    qualified.run("bundle", "a", "--out", "a.zip")
    assert "unchecked stamps: 1" in audit(qualified)[1]
    assert audit(qualified, "report.html", "--ledger", "a.zip", "--tsa-root", ours.root)[0]["stamped"] == "yes"
    assert audit(qualified, "--tsa-root", other.root, "--pin", "new.pin", code=1)[0]["stamped"] == "no"
    assert not (qualified.folder / "new.pin").exists()


def test_project_check_names_what_it_did_not_check(qualified):
    qualified.run("project", "--out", "results")
    assert qualified.run("project", "--out", "results", "--check", "--json").json["unchecked"] == []
    qualified.run("report", "--out", "results/report.html")
    (qualified.folder / "results/old/trial/a").mkdir(parents=True)
    qualified.write(json.dumps({"verdict": "qualified"}), "results/old/trial/a/qualification.json")
    qualified.write("{}", "results/trial/gates (copy).json")
    shutil.copytree(qualified.ledger, qualified.folder / "results/evidence")
    others = ["evidence/", "old/trial/a/qualification.json", "report.html", "trial/gates (copy).json"]
    assert qualified.run("project", "--out", "results", "--check", "--json").json["unchecked"] == others
    assert f"does not write them: {', '.join(others)}" in qualified.run("project", "--out", "results", "--check").out


@pytest.mark.parametrize("linked", ["logs", "logs/*", "logs/*/checkpoint"])
def test_a_link_into_the_earlier_copy_holds_nothing(qualified, linked):
    base = copied(qualified, "base")
    [path] = qualified.ledger.glob(linked)
    path.rename(qualified.folder / "moved")
    path.symlink_to(base / path.relative_to(qualified.ledger))
    assert "it is a link" in audit(qualified, "--extends", base, code=1)[1]


def test_an_unpacked_bundle_does_not_pass_for_the_ledger_that_was_pinned(qualified):
    qualified.run("verify", "--pin", "seen.pin")
    qualified.run("bundle", "a", "--out", "a.zip")
    shutil.unpack_archive(qualified.folder / "a.zip", qualified.folder / "unpacked")
    audit(qualified, "a.zip", "--extends", "seen.pin")
    assert "marked as a bundle" in audit(qualified, "unpacked", "--extends", "seen.pin", code=1)[1]


def test_a_ledger_inside_the_earlier_copy_does_not_stand_for_it(qualified):
    base = copied(qualified, "base")
    shutil.copytree(qualified.ledger, base / "evidence")
    assert "with another in it" in qualified.refused("verify", "--extends", base)


def test_a_pin_is_read_as_an_editor_or_a_ci_variable_leaves_it(qualified):
    qualified.run("verify", "--pin", "seen.pin")
    text = (qualified.folder / "seen.pin").read_text()
    for saved in (text.rstrip(), f"{text}\n \n", text.replace("\n", " \n")):
        assert audit(qualified, "--extends", qualified.write(saved))[0]["consistent"] == "yes"
