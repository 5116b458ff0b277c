"""Which of this machine's processes listen at an address."""

from collections.abc import Iterable
from contextlib import suppress

import psutil

from collectors.live.servers.address import Address
from ledger.model import digest_of

WILDCARDS = {"0.0.0.0", "::"}


def listening_pids(address: Address) -> set[int | None] | None:
    """A process for each socket, with None for another user's. None itself where the system tells only root."""
    hosts = address.resolved() | WILDCARDS
    try:
        return {
            connection.pid
            for connection in psutil.net_connections("tcp")
            if connection.status == psutil.CONN_LISTEN
            and connection.laddr
            and connection.laddr.port == address.port
            and connection.laddr.ip in hosts
        }
    except psutil.AccessDenied:
        return None


def first_listener(processes: Iterable[psutil.Process], port: int) -> psutil.Process | None:
    for process in processes:
        with suppress(psutil.Error):
            if any(c.status == psutil.CONN_LISTEN and c.laddr.port == port for c in process.net_connections("tcp")):
                return process
    return None


def listen_alone(processes: list[psutil.Process], address: Address) -> bool | None:
    """vLLM sets SO_REUSEPORT, so a second server can share its port and take some of the requests."""
    pids = listening_pids(address)
    if pids is None or (pids == {None} and not all(map(_can_be_examined, processes))):
        return True if first_listener(processes, address.port) else None
    return bool(pids) and pids <= {process.pid for process in processes}


def _can_be_examined(process: psutil.Process) -> bool:
    try:
        process.net_connections("tcp")
    except psutil.Error as error:
        return not isinstance(error, psutil.AccessDenied)
    return True


class Instances:
    """A name for each process that it keeps, although its start time moves whenever the system's clock is set."""

    def __init__(self) -> None:
        self._names: dict[psutil.Process, str] = {}

    def of(self, process: psutil.Process) -> str | None:
        try:
            return self._names.setdefault(process, "process:" + digest_of([process.pid, process.create_time()])[:16])
        except psutil.Error:
            return None
