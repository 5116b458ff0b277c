"""The CPU time of this machine that went neither to the server nor to us."""

from contextlib import suppress
from functools import cached_property

import psutil

from collectors.live.samplers.processes import ServerProcesses
from collectors.live.servers.server import Server

# The kernel's work on the load's own packets, time with nothing to do, and what `user` already holds.
_NOBODYS = ("idle", "iowait", "irq", "softirq", "guest", "guest_nice")


class OtherCpu:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._used: dict[psutil.Process, float] = {}

    @cached_property
    def _processes(self) -> ServerProcesses:
        """Found at the first sample, which only a load probe takes."""
        return ServerProcesses(self._server.root_pid())

    def counters(self) -> dict[str, float]:
        """In seconds. Only their growth means something."""
        machine, us = psutil.cpu_times()._asdict(), psutil.Process()
        for process in {us, *us.children(), *self._processes.members()}:
            with suppress(psutil.Error):
                times = process.cpu_times()
                self._used[process] = times.user + times.system
        busy = sum(seconds for name, seconds in machine.items() if name not in _NOBODYS)
        whole = sum(seconds for name, seconds in machine.items() if not name.startswith("guest"))
        return {"host_cpu_s": round(whole, 2), "other_cpu_s": round(busy - sum(self._used.values()), 2)}
