import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.collectors.live.samplers.recording import Recording, Watched, until

# On the first line of input, a grandchild takes 128 MiB. Everything ends when the input does.
SERVER = """
import os, sys
orphan, own_session = map(int, sys.argv[1:])
os.write(1, b"up\\n")
os.read(0, 1)
if child := os.fork():
    os.waitpid(child, 0)
    os.write(1, b"orphaned\\n")
elif os.fork():
    if orphan:
        os._exit(0)
else:
    if own_session:
        os.setsid()
    held = b"x" * 2**27
    os.write(1, b"held\\n")
os.read(0, 1)
os._exit(0)
"""


@contextmanager
def server(*, orphan=False, own_session=False):
    command = [sys.executable, "-I", "-S", "-c", SERVER, str(int(orphan)), str(int(own_session))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        yield process


def grow(process, lines=1):
    os.write(process.stdin.fileno(), b"\n")
    for _ in range(lines):
        process.stdout.readline()


@pytest.mark.parametrize(("orphan", "own_session"), [(False, False), (False, True), (True, False)])
def test_a_later_descendant_counts_and_a_neighbour_does_not(orphan, own_session):
    with (
        server(orphan=orphan, own_session=own_session) as ours,
        server() as neighbour,
        Recording(Watched(ours.pid)) as run,
    ):
        grow(neighbour)
        assert 0 < run.now().ram_gib < 0.06
        grow(ours, lines=1 + orphan)
        peak = run.now().ram_gib
    assert 0.125 < peak < 0.25
    facts = run.facts("host")
    assert (facts["host.samples"], facts["host.peak_ram_gib"]) == (3, peak)
    assert 0 < facts["host.available_gib.min"] < run.machine()["ram_gib"]


def test_a_worker_that_outlives_the_server_still_counts():
    with server(own_session=True) as ours, Recording(Watched(ours.pid)) as run:
        grow(ours)
        run.now()
        os.killpg(ours.pid, signal.SIGKILL)
        ours.wait()
        assert run.now().ram_gib > 0.125


def test_a_dead_tree_gives_no_row_whether_or_not_it_was_waited_for():
    with server() as ours, Recording(Watched(ours.pid)) as run:
        ours.kill()
        until(lambda: psutil.Process(ours.pid).status() == psutil.STATUS_ZOMBIE)
        assert run.now().ram_gib is None
        ours.wait()
        assert run.now().ram_gib is None
    assert run.facts("host")["host.samples"] == len(run.rows("host")) == 1


def test_a_server_that_ended_at_once_has_a_machine_and_no_series():
    with Recording(Watched(pid=None)) as run:
        assert run.now().ram_gib is None
    assert "host" not in run.series
    assert run.machine()["os"] == sys.platform


def test_a_process_that_may_not_be_read_is_a_hole_and_not_a_smaller_sum(monkeypatch):
    readable = psutil.Process.memory_info

    with server() as ours, Recording(Watched(ours.pid)) as run:

        def only_the_root(process):
            if process.pid != ours.pid:
                raise psutil.AccessDenied(process.pid)
            return readable(process)

        monkeypatch.setattr(psutil.Process, "memory_info", only_the_root)
        grow(ours)
        assert run.now().ram_gib is None
    assert "host.peak_ram_gib" not in run.facts("host")
