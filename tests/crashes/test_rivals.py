"""Eight processes append to one log beside a reader, and are killed at random."""

import itertools
import os
import re
import signal
import time
from functools import partial
from random import Random

from evidence_ledger import Ledger
from ledger import limits
from ledger.disk.home import Home
from ledger.verify.verification import verify
from tests.crashes import system

WRITERS, ROUNDS = 8, 60


def append(workspace, name, turns):
    ledger, random = Ledger(workspace.ledger), Random(name)
    with (workspace.folder / f"{name}.receipts").open("w", buffering=1) as receipts:
        for turn, _ in enumerate(turns):
            size = random.randint(1, 4)
            ids = ledger.extend(("x.part", {"of": f"{name}.{turn}", "n": n, "size": size}) for n in range(size))
            print(*ids, file=receipts)


def append_until_doomed(workspace, name, call):
    """A kill from outside mostly finds a writer waiting for the lock. This one mostly finds it at work."""
    with system.intercepted(partial(system.kill, call)):
        append(workspace, name, itertools.count())


def whole_commits(ledger):
    """The ids in the log, having checked that each commit lies there once, whole and in one piece."""
    events, seen = list(ledger.events("x.part")), set()
    for name, parts in itertools.groupby(events, lambda event: event.body["of"]):
        bodies = [part.body for part in parts]
        assert [body["n"] for body in bodies] == list(range(bodies[0]["size"]))
        assert name not in seen
        seen.add(name)
    return [event.id for event in events]


def read_until(stop, workspace):
    ledger, earlier, growths = Ledger(workspace.ledger), [], 0
    while not stop.exists():
        checked = verify(workspace.ledger, Home())
        assert checked.result == "yes", checked
        now = whole_commits(ledger)
        assert now[: len(earlier)] == earlier
        earlier, growths = now, growths + (now != earlier)
    assert growths > 1


def test_killed_writers_lose_and_double_nothing_and_the_reader_sees_only_whole_commits(
    workspace, tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "EVENTS_PER_SEGMENT", 128)
    random, names, stop = Random(0), itertools.count(), tmp_path / "stop"
    reader = system.forked(partial(read_until, stop, workspace))
    tickets, issued = os.pipe()  # one for each commit, so that the log is no longer on a quick machine than on a slow
    writers, codes = [], set()

    def start():
        writers.append(system.forked(partial(append, workspace, next(names), iter(partial(os.read, tickets, 1), b""))))

    def kill(writer):
        os.kill(writer, signal.SIGKILL)
        codes.add(system.exit_code(writer))

    try:
        for _ in range(WRITERS):
            start()
        for _ in range(ROUNDS):
            os.write(issued, bytes(WRITERS))
            time.sleep(random.uniform(0, 0.01))
            kill(writers.pop(random.randrange(WRITERS)))
            start()
            doomed = system.forked(partial(append_until_doomed, workspace, next(names), random.randrange(30)))
            codes.add(system.exit_code(doomed))
    finally:
        for writer in writers:
            kill(writer)
        os.close(tickets)
        os.close(issued)
        stop.touch()
        reading = system.exit_code(reader)

    assert (codes, reading) == ({-signal.SIGKILL}, 0)
    acknowledged = re.findall(r"\w{64}", " ".join(path.read_text() for path in workspace.folder.glob("*.receipts")))
    assert len(acknowledged) > limits.EVENTS_PER_SEGMENT
    ledger = Ledger(workspace.ledger)
    ledger.append("x.note", {})
    assert set(acknowledged) <= set(whole_commits(ledger))
    assert list(workspace.ledger.glob("tmp/uncommitted-*")), "no kill fell within a commit"
    assert workspace.run("verify", "--json").json["notes"] == []
