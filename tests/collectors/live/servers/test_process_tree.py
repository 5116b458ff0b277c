import signal
import subprocess
import sys

import pytest

from collectors.live.servers.process_tree import end_tree
from tests.collectors.live.servers.waiting import runs

WITH_WORKER = """
import signal, subprocess, sys
deaf = lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN)
worker = subprocess.Popen(["sleep", "600"], env={}, start_new_session=True, stdout=subprocess.DEVNULL, preexec_fn=%s)
signal.signal(signal.SIGTERM, %s)
print(worker.pid, flush=True)
signal.pause()
"""


def started(script):
    process = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, start_new_session=True)
    with process.stdout:
        return process, int(process.stdout.readline())


def test_the_top_is_asked_first_and_its_worker_after():
    leave = "lambda *_: __import__('time').sleep(0.2) or sys.exit(0 if worker.poll() is None else 1)"
    top, worker = started(WITH_WORKER % (None, leave))
    end_tree(top, grace_s=60)
    assert top.returncode == 0
    assert not runs(worker)


def test_what_outlasts_the_grace_is_killed():
    top, worker = started(WITH_WORKER % ("deaf", "signal.SIG_IGN"))
    end_tree(top, grace_s=0.1)
    assert top.returncode == -signal.SIGKILL
    assert not runs(worker)


def test_a_second_interrupt_skips_the_grace_but_leaves_nothing(monkeypatch):
    def interrupt(timeout):
        raise KeyboardInterrupt

    top, worker = started(WITH_WORKER % ("deaf", "signal.SIG_IGN"))
    monkeypatch.setattr(top, "wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        end_tree(top, grace_s=600)
    assert not runs(top.pid) and not runs(worker)


def test_a_process_that_was_given_the_same_id_is_left_alone():
    finished = subprocess.Popen(["true"], start_new_session=True)
    finished.wait()
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as stranger:
        finished.pid = stranger.pid
        end_tree(finished, grace_s=0)
        survived = stranger.poll() is None
        stranger.kill()
    assert survived
