"""Finding and ending everything that a command started, and nothing else."""

import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

MARK = "EVIDENCE_PROCESS_TREE"
"""Set in a command's environment to a path that is its alone, so that its descendants can be told after it is gone."""

POLL_S = 0.02
KILL_WAIT_S = 30
"""A killed process can take this long to give back a GPU's memory."""


class ProcessTree:
    """No one sign holds for every descendant, so any of these will do.

    A process belongs if it was seen to before, is in the leader's session, carries the mark in its environment (which
    setproctitle overwrites), has the marked file as its output, or is the child of one that belongs. psutil compares
    start times, so a process id that has been given out again is neither counted nor signalled.
    """

    def __init__(
        self,
        leader: subprocess.Popen[bytes] | None = None,
        mark: Path | None = None,
        known: Iterable[psutil.Process] = (),
    ) -> None:
        self._leader = leader
        self._mark = mark
        self._known = set(known)

    def members(self) -> list[psutil.Process]:
        """Those that still run, the oldest first."""
        session = self._session()
        children: dict[int, list[psutil.Process]] = defaultdict(list)
        started: dict[psutil.Process, float] = {}
        found = []
        for pid in set(psutil.pids()) - {os.getpid()}:
            with suppress(psutil.Error, OSError):
                its_session = os.getsid(pid)
                if not its_session and (self._leader or self._mark):
                    continue  # what we launch has a session, and the kernel's many threads have none
                process = psutil.Process(pid)
                started[process] = process.create_time()
                children[process.ppid()].append(process)
                if process in self._known or its_session == session or self._marked(process):
                    found.append(process)
        for process in found:
            found.extend(children.pop(process.pid, ()))
        self._known = set(filter(_runs, found))
        return sorted(self._known, key=lambda process: (started[process], process.pid))

    def end(self, grace_s: float) -> None:
        """Ask the leader alone first, so that it can shut its workers down in order. Kill what outlasts the grace."""
        deadline = time.monotonic() + grace_s
        try:
            self.members()  # while children can still be traced to their parents
            if leader := self._leader:
                leader.terminate()
                leader.wait(grace_s)
            _signal(self.members(), psutil.Process.terminate)
            while any(map(_runs, self._known)) and time.monotonic() < deadline:
                time.sleep(POLL_S)
        except (subprocess.TimeoutExpired, PermissionError):
            pass
        finally:
            self._kill()

    def _kill(self) -> None:
        """Again and again, since a process can fork between being found and being killed."""
        deadline = time.monotonic() + KILL_WAIT_S
        while _signal(self.members(), psutil.Process.kill) and time.monotonic() < deadline:
            time.sleep(POLL_S)
        if self._leader:
            self._leader.poll()

    def _session(self) -> int | None:
        """A session's id is not given out while it has members, so a new owner of that id means that it has none."""
        if self._leader is None or (self._leader.returncode is not None and psutil.pid_exists(self._leader.pid)):
            return None
        return self._leader.pid

    def _marked(self, process: psutil.Process) -> bool:
        if self._mark is None:
            return False
        for descriptor in (1, 2):
            with suppress(OSError):
                if os.readlink(f"/proc/{process.pid}/fd/{descriptor}") == str(self._mark):  # noqa: PTH115
                    return True
        return process.environ().get(MARK) == str(self._mark)


def end_tree(process: subprocess.Popen[bytes], grace_s: float, mark: Path | None = None) -> None:
    """End a process that was started with `start_new_session=True`, and its descendants, even after its own exit.

    One that had left the session and lost its parent before this call is found only by `mark`, the value of MARK in
    the process's environment.
    """
    ProcessTree(process, mark).end(grace_s)


def _runs(process: psutil.Process) -> bool:
    """A process shows as a zombie once its first thread has gone, while the others may still hold a port or a GPU."""
    try:
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False


def _signal(processes: Iterable[psutil.Process], send: Callable[[psutil.Process], None]) -> bool:
    """Whether any could be reached."""
    reached = False
    for process in processes:
        with suppress(psutil.Error):
            send(process)
            reached = True
    return reached
