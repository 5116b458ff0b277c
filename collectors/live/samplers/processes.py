"""A server's processes, followed without reading every process of the machine at each sample."""

import os
from contextlib import suppress

import psutil

# An outsider's id may pass to a new member between two looks, so outsiders are forgotten now and then.
_LOOKS_BETWEEN_SWEEPS = 120


class ServerProcesses:
    """A process, its descendants and the session that it leads. A member stays one after its parent has ended."""

    def __init__(self, root: int | None) -> None:
        self._members: dict[int, psutil.Process] = {}
        self._examined: set[int] = set()
        self._looks = 0
        if root is not None:
            with suppress(psutil.NoSuchProcess):
                self._members[root] = psutil.Process(root)
        self._root = root

    def members(self, *, sweep: bool = False) -> list[psutil.Process]:
        """Only a sweep reads the processes that were already there at the last look."""
        self._members = {pid: process for pid, process in self._members.items() if process.is_running()}
        if self._members:
            self._looks += 1
            present = set(psutil.pids())
            self._adopt(present if sweep or self._looks % _LOOKS_BETWEEN_SWEEPS == 0 else present - self._examined)
            self._examined = present
        return list(self._members.values())

    def resident_bytes(self) -> int | None:
        """The sum of the members' RSS, or None once all have ended.

        RSS counts a shared page once for each process, so it errs high. PSS would not, but reading it walks the
        server's page tables under its memory lock, at a cost that grows with the model.
        """
        total = 0
        for process in self.members():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total or None

    def _adopt(self, pids: set[int]) -> None:
        strangers: list[tuple[psutil.Process, int, int]] = []
        for pid in pids - self._members.keys():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                strangers.append((process, process.ppid(), os.getsid(pid)))
        while kin := {
            process.pid: process
            for process, parent, session in strangers
            if process.pid not in self._members and (parent in self._members or session == self._root)
        }:
            self._members |= kin
