"""Work in forked processes gives what it gives in one, and leaves none behind."""

import errno
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from store import cores, progress
from tests.support.shared_data import REPOSITORY

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only there is work forked")

ENDLESS = """
import os, time
from store import cores

def work(_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(60)

os.sched_getaffinity = lambda _: {0, 1}
try:
    list(cores.in_processes(work, range(16)))
except KeyboardInterrupt:
    raise SystemExit(130)
"""


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
    others = threading.active_count() - 1  # which earlier tests may have left
    real = threading.active_count
    monkeypatch.setattr(threading, "active_count", lambda: max(1, real() - others) + (os.getpid() != own))
    own, before = os.getpid(), psutil.Process().children()
    yield
    assert set(psutil.Process().children()) <= set(before)


def pids(**options):
    return set(cores.in_processes(lambda _: os.getpid(), range(16), **options))


def test_results_come_in_order_though_the_first_is_the_last_to_be_done(tmp_path):
    def work(number):
        (tmp_path / str(number)).touch()
        for _ in range(6000 if number == 0 else 0):
            if (tmp_path / "19").exists():
                break
            time.sleep(0.01)
        return None if number % 2 else (number, (tmp_path / "19").exists())

    found = list(cores.in_processes(work, range(20)))
    assert found[0] == (0, True)
    assert [each and each[0] for each in found] == [None if number % 2 else number for number in range(20)]


def test_every_core_is_used_unless_the_work_is_small_or_limited():
    assert len(pids() - {os.getpid()}) == 3
    assert len(pids(most=2) - {os.getpid()}) == 2
    assert pids(least=17) == pids(most=1) == {os.getpid()}


def test_a_program_with_threads_does_the_work_itself():
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        assert pids() == {os.getpid()}
    finally:
        done.set()
        thread.join()


def test_so_does_one_that_may_not_fork(monkeypatch):
    def refuse():
        raise OSError(errno.EAGAIN, "too many processes")

    monkeypatch.setattr(os, "fork", refuse)
    assert pids() == {os.getpid()}


def test_an_error_is_raised_in_its_place_after_the_results_before_it():
    found = []
    with pytest.raises(ZeroDivisionError):
        for each in cores.in_processes(lambda number: 6 // (3 - number), range(16)):
            found.append(each)
    assert found == [2, 3, 6]


@pytest.mark.parametrize("end", [lambda: os._exit(0), sys.exit, lambda: os.kill(os.getpid(), signal.SIGKILL)])
def test_a_lost_worker_is_an_error_and_never_a_shorter_list(end):
    own = os.getpid()
    with pytest.raises(ChildProcessError, match="a worker process ended"):
        list(cores.in_processes(lambda number: number == 15 and os.getpid() != own and end(), range(16)))


def test_results_do_not_pile_up_before_a_reader_that_has_stopped(tmp_path):
    results = cores.in_processes(lambda number: (tmp_path / str(number)).touch(), range(100_000))
    next(results)
    before = len(list(tmp_path.iterdir()))
    time.sleep(0.1)
    assert len(list(tmp_path.iterdir())) <= before + 3
    results.close()


def test_progress_is_shown_by_the_parent_alone(monkeypatch, tmp_path):
    with (tmp_path / "shown").open("a", buffering=1) as shown:
        monkeypatch.setattr(progress, "listeners", [lambda *done: print(os.getpid(), *done, file=shown)])
        list(cores.in_processes(lambda _: [progress.advance("bytes", 5) for _ in range(2)], range(16)))
    assert (tmp_path / "shown").read_text() == f"{os.getpid()} bytes 10\n" * 16


@pytest.mark.parametrize(
    ("stop", "code"),
    [(lambda pid: os.killpg(pid, signal.SIGINT), 130), (lambda pid: os.kill(pid, signal.SIGKILL), -signal.SIGKILL)],
    ids=["Ctrl-C", "killed"],
)
def test_busy_workers_end_silently_with_their_parent(stop, code):
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{ENDLESS}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", script], cwd=REPOSITORY, start_new_session=True, **pipes) as parent:
        assert len({parent.pid, int(parent.stdout.readline()), int(parent.stdout.readline())}) == 3
        stop(parent.pid)
        assert parent.communicate(timeout=30) == ("", "")  # which waits until the workers have closed these too
    assert parent.returncode == code
