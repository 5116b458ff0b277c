"""Who holds a lock, and what does not hold one."""

import fcntl
import getpass
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import click
import pytest

from evidence_ledger import Ledger
from ledger.errors import InputError
from ledger.events.bodies.base import File
from ledger.events.bodies.files import ObjectStored
from ledger.index.index import open_index
from store import lock_holders, locks
from tests.support.documents import QUALIFICATION
from tests.support.shared_data import REPOSITORY
from tests.support.workspace import good_log, plan_text

SECRET = "the-words-of-a-customer"
NOTE = '{"kind": "x.note", "body": {}}\n'
REVIEW = {"implementer": "one team", "reviewer": "another team", "scope": "all of it"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists its locks")


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def held(workspace):
    every = [workspace.ledger / "tmp" / "lock", *workspace.home.glob("locks/*")]
    return [path for path in every if locks.is_locked(path)]


def in_tmp(workspace):
    return sorted(path.name for path in (workspace.ledger / "tmp").iterdir())


@contextmanager
def without_a_note(path):
    """As the first release takes it."""
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@pytest.fixture
def told_while(caplog, monkeypatch):
    """What `work` says, while it waits for the end of `holding`."""
    monkeypatch.setattr(lock_holders, "_QUIET_S", 0.02)

    def told(holding, work):
        with ThreadPoolExecutor(1) as pool:
            with holding:
                waiting = pool.submit(work)
                until(lambda: caplog.messages)
                assert not waiting.done()
            waiting.result()
        return caplog.messages[0]

    return told


@pytest.mark.parametrize("which", ["the ledger's", "the key's", "the index's", "a transfer's", "the remote's"])
def test_a_command_that_waits_names_the_holder(workspace, tmp_path, told_while, which):
    writer, remote = workspace.writer(), tmp_path / "remote"
    workspace.plan()
    holding, command = {
        "the ledger's": (writer.locked(), ["append", workspace.write(NOTE)]),
        "the key's": (locks.Lock(writer.home.lock_path(workspace.log_folder.name)), ["put", "plan.toml"]),
        "the index's": (open_index(writer.folder, writer.home), ["log"]),
        "a transfer's": (locks.Lock(workspace.ledger / "tmp" / "sync.lock"), ["push", remote]),
        "the remote's": (locks.Lock(remote / "tmp" / "lock"), ["push", remote]),
    }[which]
    said = told_while(holding, lambda: workspace.run(*command))
    who = f"{getpass.getuser()}'s `evidence plan` (process {os.getpid()} on {os.uname().nodename})"
    assert re.fullmatch(rf"note: waiting for \S+, which {re.escape(who)} has held since [-\d]+ [:\d]+ UTC", said)
    assert not list(tmp_path.rglob("*.holder"))


@on_linux
def test_a_killed_holder_is_not_named_for_the_next_one(workspace, told_while):
    lock = workspace.ledger / "tmp" / "lock"
    script = "import os, pathlib, sys, store.locks as l; l.Lock(pathlib.Path(sys.argv[1])).__enter__(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, lock, f"--token={SECRET}"], cwd=REPOSITORY, check=True)
    left = Path(f"{lock}.holder").read_text()
    assert "(process " in left and SECRET not in left
    said = told_while(without_a_note(lock), lambda: workspace.run("append", stdin=NOTE))
    assert said.endswith(f"(process {os.getpid()} on {os.uname().nodename}) holds")
    assert in_tmp(workspace) == ["lock"]


def test_the_first_releases_lock_is_ours(workspace):
    with workspace.writer().commit(), (workspace.ledger / "tmp" / "lock").open() as file:  # noqa: SIM117
        with pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_note_is_neither_written_through_a_link_nor_needed(workspace, tmp_path):
    note, other = workspace.ledger / "tmp" / "lock.holder", tmp_path / "other"
    other.write_text("kept")
    note.symlink_to(other)
    workspace.run("append", stdin=NOTE)
    assert other.read_text() == "kept"
    note.mkdir()
    workspace.run("append", stdin=NOTE)


def test_a_search_for_this_machines_name_does_not_find_its_own_note(workspace):
    text = workspace.write(f"(process {os.getpid()} on {os.uname().nodename})")
    workspace.run("put", text)
    assert not workspace.run("redact", "--containing", text, "--reason", "private", "--yes", "--json").json["remaining"]


@pytest.mark.parametrize(
    ("command", "content"),
    [
        ("append pipe", NOTE),
        ("put pipe", "bytes"),
        ("collect a log=pipe", good_log()),
        ("collect a pipe", good_log()),
        ("plan pipe", plan_text(name="another")),
        ("import pipe", json.dumps(QUALIFICATION)),
        ("review pipe", json.dumps(REVIEW)),
    ],
    ids=lambda value: value if "pipe" in value[:20] else "",
)
def test_no_lock_is_held_while_a_pipe_is_read(workspace, command, content):
    workspace.plan()
    os.mkfifo(pipe := workspace.folder / "pipe")
    before, seen = len(workspace.events()), []

    def feed():
        with pipe.open("w") as stream:  # which waits for the reader
            seen.append(held(workspace))
            stream.write(content)

    threading.Thread(target=feed, daemon=True).start()
    workspace.run(*command.split())
    assert (seen, in_tmp(workspace)) == ([[]], ["lock"])
    assert len(workspace.events()) > before


def test_no_lock_is_held_while_a_program_makes_or_takes_events(workspace, monkeypatch):
    monkeypatch.setenv("EVIDENCE_HOME", str(workspace.home))
    ledger = Ledger(workspace.ledger)
    ledger.extend(("x.note", {"held": len(held(workspace))}) for _ in range(2))
    assert [(event.body["held"], held(workspace)) for event in ledger.events("x.note")] == [(0, [])] * 2


def test_no_lock_is_held_while_output_is_printed(workspace, monkeypatch):
    workspace.plan()
    seen = []
    monkeypatch.setattr(click, "echo", lambda *text, **options: seen.append(held(workspace)))
    workspace.run("collect", "a", workspace.write(good_log()), f"score={workspace.write({'value': 11})}")
    for command in ("log", "gates", "status", "explain a good", "promote a", "attest a", "put plan.toml"):
        before = len(seen)
        workspace.run(*command.split())
        assert len(seen) > before
    assert not any(seen)


def test_what_is_being_taken_in_outlasts_other_commits_and_a_redaction(workspace):
    writer = workspace.writer()
    [digest] = workspace.run("put", workspace.write(SECRET), "--json").json["objects"]
    with writer.incoming() as incoming:
        kept, erased = incoming.store([b"kept"]), incoming.store([SECRET.encode()])
        workspace.run("put", workspace.write("another"))
        workspace.run("redact", digest, "--reason", "private", "--yes")
        searched = workspace.run("redact", "--containing", workspace.write(SECRET), "--reason", "r", "--yes", code=1)
        assert "a running command is taking it in" in searched.out
        with pytest.raises(InputError, match="was redacted"), writer.commit(incoming) as commit:
            commit.add(_stored(erased))
        with writer.commit(incoming) as commit:
            commit.add(_stored(kept))
    assert (workspace.run("cat", kept).out, in_tmp(workspace)) == ("kept", ["lock"])


def test_the_next_writer_clears_what_a_killed_command_was_taking_in(workspace):
    with workspace.start("put", workspace.write(SECRET), "/dev/stdin", stdin=subprocess.PIPE) as process:
        until(lambda: len(list(workspace.ledger.glob("tmp/*/.staged-*"))) == 2)
        process.kill()
    workspace.run("append", stdin=NOTE)
    assert in_tmp(workspace) == ["lock"]


def test_a_command_whose_files_the_first_release_has_cleared_away_records_nothing(workspace):
    writer = workspace.writer()
    with writer.incoming() as incoming:
        ref = incoming.store([b"lost"])
        shutil.rmtree(incoming.staged[ref].parent)
        with pytest.raises(FileNotFoundError), writer.commit(incoming) as commit:
            commit.add(_stored(ref))
    assert not workspace.events("object.*")
    workspace.run("verify")


def _stored(ref):
    return ObjectStored(file=File(name="file", object=ref))
