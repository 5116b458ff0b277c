"""examples/verify.py must give the answer that `evidence verify` gives, except where it says that it is stricter."""

import ast
import json
import runpy
import shutil
import subprocess
import sys
import zipfile
from random import Random
from unittest import mock

import pytest

from ledger.events.bodies import KINDS
from ledger.events.bodies.runs import RunRetracted, RunStarted
from ledger.events.bodies.trust import Redacted, WriterAdded
from tests.support.reviews import review
from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.stamping import stamp
from tests.support.team import Job, clone, delegate, join, key_elsewhere, merge, submit, unscrupulous
from tests.support.workspace import CANDIDATE, Workspace, failed_log, files_under, good_log

SCRIPT = REPOSITORY / "examples/verify.py"
LEDGERS = sorted(marker.parent for marker in FIXTURES.glob("**/ledger.json"))
NOTE = '{"kind": "x.note", "body": {}}\n'


def fault_in(path, key):
    with mock.patch.object(sys, "argv", ["verify.py", str(path), key]):
        try:
            runpy.run_path(str(SCRIPT))
        except SystemExit as exiting:
            return exiting.code
    return None


def agreed(workspace, path=None, key=None):
    """The fault that it finds, where `evidence verify` finds one too."""
    path, key = workspace.folder / (path or "evidence"), key or workspace.owner
    fault, theirs = fault_in(path, key), workspace.run("verify", path, "--trust", key, code=None)
    assert theirs.code == (1 if fault else 0), (fault, theirs)
    return fault


def key_of(ledger):
    return ledger.with_suffix(".key").read_text().strip()


@pytest.fixture
def owner(workspace):
    workspace.plan(candidate=f'{CANDIDATE}[candidates.b]\n{CANDIDATE}env = {{ X = "2" }}\n')
    for at, name in enumerate("ab"):
        workspace.collect(candidate=name, log=good_log(at), score={"value": 12 + at})
    return workspace


def test_it_is_short_and_imports_nothing_of_ours():
    nodes = list(ast.walk(ast.parse(text := SCRIPT.read_text(encoding="utf-8"))))
    names = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"blake3", "cryptography"}
    assert len(text.splitlines()) < 200


def test_its_lists_of_kinds_are_the_formats(owner):
    with mock.patch.object(sys, "argv", ["verify.py", str(owner.ledger), owner.owner]):
        script = runpy.run_path(str(SCRIPT))
    for kind, body in KINDS.items():
        listed = [kind.startswith(script[name]) for name in ("OF_OWNERS", "OF_APPROVERS", "BUSINESS")]
        assert listed == [body.needs == "owner", body.needs == "approver", not body.erasable and body is not RunStarted]


@pytest.mark.parametrize("ledger", LEDGERS, ids=lambda path: path.name)
def test_a_recorded_ledger_is_intact_under_its_owners_key_and_no_other(workspace, ledger):
    command = [sys.executable, "-I", SCRIPT, ledger]
    assert subprocess.check_output([*command, key_of(ledger)], text=True).startswith("intact: ")
    refused = subprocess.run([*command, workspace.owner], capture_output=True, text=True)
    assert (refused.returncode, refused.stderr) == (1, f"{workspace.owner}: it is no owner's key\n")
    for writer in workspace.run("writer", "list", "--ledger", ledger, "--json").json["writers"]:
        agreed(workspace, ledger, writer["key"])


def harms(files):
    """A file's name, and what becomes of it. None removes it."""
    random, kinds = Random(0), set()
    for name, data in files.items():
        yield name, None
        if data and (not name.startswith("objects/") or random.random() < 0.2):
            at = random.randrange(len(data) - 4)  # the last bits of a signature's base64 stand for nothing
            yield name, data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
            yield name, data[:-1]
            yield name, data.replace(b"\n", b"\r\n") + b"\r"
        if name.endswith(".events"):
            lines = data.splitlines(keepends=True)
            yield name, data + lines[-1] + b"a torn write"
            yield name, b"".join(lines[:-1])
            yield name, b"".join([*lines[1:], lines[0]])
            yield name, b"".join([*lines[:-1], lines[-1].replace(b'"time":"2', b'"time":"1', 1)])
            for at, line in enumerate(lines):
                header, tab, _ = line.partition(b"\t")
                if tab and (kind := json.loads(header)["kind"]) not in kinds:
                    kinds.add(kind)
                    yield name, b"".join([*lines[:at], header + b"\n", *lines[at + 1 :]])


# This checks the whole ledger again for each of its files, and `tuning` has over a thousand.
@pytest.mark.parametrize("ledger", [each for each in LEDGERS if each.name != "tuning"], ids=lambda path: path.name)
def test_damage_to_a_recorded_ledger_gets_the_same_answer_and_its_place(tmp_path, ledger):
    auditor, key, faults = Workspace(tmp_path), key_of(ledger), []
    files = {name: data for name, data in files_under(ledger).items() if name.startswith(("logs/", "objects/"))}
    shutil.copytree(ledger, auditor.ledger)
    for name, damaged in harms(files):
        path = auditor.ledger / name
        path.unlink()
        if damaged is not None:
            path.write_bytes(damaged)
        if fault := agreed(auditor, key=key):
            faults.append(fault)
            assert name.split("/")[-1 if name.startswith("objects/") else 1] in fault or "founder's log" in fault
        path.write_bytes(files[name])
    assert len(faults) > len(files)
    for log in list(auditor.ledger.glob("logs/*")):
        log.rename(tmp_path / "aside")
        agreed(auditor, key=key)
        (tmp_path / "aside").rename(log)


@pytest.mark.parametrize("marker", ['{"format": 1, "id": "another"}', "{", "[]", '{"format": 1}'])
def test_a_changed_marker_is_named(workspace, marker):
    key = workspace.owner
    (workspace.ledger / "ledger.json").write_text(marker)
    assert "ledger.json" in agreed(workspace, key=key)


def test_a_log_of_several_files_is_read_whole(workspace):
    workspace.run("append", stdin=NOTE * 4100)
    assert agreed(workspace) is None
    whole = workspace.segment.read_bytes()
    workspace.segment.write_bytes(whole + b"more")
    assert "000000000000.events: it does not have 4,096 lines" in agreed(workspace)
    workspace.segment.write_bytes(whole)
    (workspace.log_folder / "000000004096.events").unlink()
    assert "000000004096.events line 1" in agreed(workspace)


def test_a_redacted_ledger_and_its_bundles_are_intact(owner):
    owner.collect(candidate="b", log=f"a-private-word\n{good_log(3)}", score={"value": 1, "model": "a-private-word"})
    owner.run("redact", "--containing", "-", "--mask", "--reason", "private", "--yes", stdin="a-private-word")
    assert agreed(owner) is None
    for name in "ab":
        owner.run("bundle", name, "--out", f"{name}.zip")
        assert agreed(owner, f"{name}.zip") is None


def test_a_stamps_files_must_be_there(owner, authority):
    stamp(owner, authority)
    assert agreed(owner) is None
    reply = owner.events("logs.stamped")[0]["body"]["reply"]["blake3"]
    owner.object_path(reply).unlink()
    assert reply[2:] in agreed(owner)


def test_a_bundle_may_lack_only_what_is_not_about_its_candidates(owner):
    review(owner)
    [reviewed] = owner.events("review.recorded")
    owner.run("bundle", "a", "--out", "a.zip")
    with zipfile.ZipFile(owner.folder / "a.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    marker, [segment] = json.loads(members["ledger.json"]), [name for name in members if name.endswith(".events")]
    lines = members[segment].splitlines(keepends=True)
    at = next(at for at, line in enumerate(lines) if b'"facts.observed"' in line and b"\t" in line)
    for changes in (
        {segment: b"".join([*lines[:at], lines[at].partition(b"\t")[0] + b"\n", *lines[at + 1 :]])},
        {next(name for name in members if name.startswith("objects/")): b"other bytes"},
        {"ledger.json": json.dumps({**marker, "bundle": reviewed["id"]})},
        {"ledger.json": json.dumps({"format": 1, "id": marker["id"]})},
    ):
        with zipfile.ZipFile(owner.folder / "changed.zip", "w") as archive:
            for name, data in (members | changes).items():
                archive.writestr(name, data)
        assert agreed(owner, "changed.zip")


def test_a_log_that_was_rolled_back_is_caught_by_a_head(owner):
    bench = join(owner, "bench")
    earlier = (bench.ledger / "logs" / bench.origin / "checkpoint").read_bytes()
    bench.run("append", stdin=NOTE)
    merge(owner, bench)
    owner.run("promote", "a")
    (owner.ledger / "logs" / bench.origin / "checkpoint").write_bytes(earlier)
    assert agreed(owner).startswith(f"logs/{bench.origin}: it lacks what")


def test_a_log_of_another_ledger_does_not_count_as_one_of_this(owner, tmp_path):
    other = Workspace(tmp_path / "other")
    other.run("init")
    made = other.run("writer", "new", "--json").json
    shutil.copytree(other.ledger / "logs" / made["log"], owner.ledger / "logs" / made["log"])
    assert agreed(owner) is None
    with owner.writer().commit() as commit:
        commit.add(WriterAdded(key=made["key"], role="operator"))
    assert "opens no log of this ledger" in agreed(owner)


@pytest.mark.parametrize("who", ["a writer", "a job under a delegating key", "a submitted job"])
def test_an_event_beyond_a_role_is_a_fault(owner, who):
    run, candidate = owner.collect(log=failed_log()), owner.candidate()["id"]
    if who == "a writer":
        other = join(owner, "bench")
    else:
        other = Job(owner, "job", submit(owner, "a")[0][1] if who == "a submitted job" else delegate(owner))
    started = RunStarted(candidate=candidate, plan=owner.events("plan.frozen")[0]["id"], mode="launched")
    with unscrupulous(), other.writer().commit() as commit:
        commit.add(started if who == "a submitted job" else RunRetracted(candidate=candidate, run=run, reason="mine"))
    assert "its log's role does not allow it" in agreed(other)
    if who == "a writer":
        merge(owner, other)
        owner.run("writer", "revoke", "bench", "--at", 1, "--reason", "stolen")
        assert agreed(owner) is None


@pytest.mark.parametrize("delegating", [False, True])
def test_a_revoked_approvers_tombstone_excuses_nothing(owner, delegating):
    thief = Job(owner, "job", delegate(owner, "lead", "approver")) if delegating else join(owner, "lead", "approver")
    thief.run("redact", owner.candidate()["runs"][0]["sources"]["log"]["object"], "--reason", "mine", "--yes")
    assert agreed(thief) is None
    owner.run("writer", "revoke", "lead", "--reason", "stolen")
    merge(owner, thief)
    assert agreed(owner).startswith("objects/")


def test_a_tombstone_does_not_excuse_the_start_of_a_run(owner):
    started = owner.events("run.started")[0]
    with owner.writer().commit() as commit:
        commit.add(Redacted(event=started["id"], reason="mine"))
    lines = owner.segment.read_bytes().splitlines(keepends=True)
    lines[started["index"]] = lines[started["index"]].partition(b"\t")[0] + b"\n"
    owner.segment.write_bytes(b"".join(lines))
    assert "the body is absent" in agreed(owner)


def test_an_heir_is_trusted_once_it_has_accepted(owner):
    heir = join(owner, "heir")
    owner.run("owner", "rotate", "heir")
    assert (agreed(owner), bool(agreed(owner, key=heir.key))) == (None, True)
    merge(heir, owner)
    heir.run("promote", "a")
    assert (agreed(heir), agreed(heir, key=heir.key)) == (None, None)


@pytest.mark.parametrize("thief", ["lists a writer", "revokes the key", "rotates, and revokes the key"])
def test_a_recovery_holds_against_the_lost_key_unless_that_revokes_it(owner, thief):
    key, secret = key_elsewhere(owner, "safe")
    owner.run("owner", "add-recovery", key)
    assert agreed(owner, key=key)
    heir = Job(owner, "heir", secret)
    heir.run("owner", "recover")
    assert (agreed(heir), agreed(heir, key=key)) == (None, None)
    if "rotates" in thief:
        owner.run("owner", "rotate")
    if "revokes" in thief:
        owner.run("writer", "revoke", key, "--reason", "mine")
    else:
        join(owner, "accomplice")
    merge(heir, owner)
    if "revokes" in thief:
        assert "has revoked this recovery key" in agreed(heir)
    else:
        heir.run("promote", "b")
        assert agreed(heir) is None


def test_a_recovery_may_cut_off_all_of_a_later_owners_log(owner):
    key, secret = key_elsewhere(owner, "safe")
    owner.run("owner", "add-recovery", key)
    owner.run("owner", "rotate")
    heir = Job(owner, "heir", secret)
    heir.run("owner", "recover", "--at", 0, "--log", heir.run("writer", "list", "--json").json["owner"])
    assert (agreed(heir), agreed(heir, key=key)) == (None, None)


def test_a_fork_is_a_fault_and_here_stays_one(owner):
    twin = clone(owner, "twin")
    shutil.copytree(owner.home, twin.home)
    for each in (owner, twin):
        each.run("append", stdin=NOTE)
    owner.run("pull", twin.ledger, code=1)
    assert agreed(owner).startswith("forks/")
    owner.run("owner", "rotate")
    owner.run("verify")
    assert fault_in(owner.ledger, owner.owner).startswith("forks/")
