"""What is still there of a launch, found again from its trace and its log, perhaps by another `evidence`."""

import shlex
from contextlib import closing, suppress
from pathlib import Path

import psutil

from collectors.live.servers.process_tree import ProcessTree
from ledger.errors import LedgerError

ASK_TIMEOUT_S = 5


def note_leader(log: Path, pid: int) -> None:
    """For a server that sheds both its environment and its output. Any other is found without this."""
    with suppress(psutil.Error, OSError):
        log.with_suffix(".pid").write_text(f"{pid} {psutil.Process(pid).create_time()!r}")


def programs_mark(log: Path) -> Path:
    """What sets the programs of a run's probes apart from its server, whose mark is the log."""
    return log.resolve().with_suffix(".probes")


def remains(trace: dict[str, str], log: Path) -> list[str]:
    """For each thing that was left, the end of a sentence that says what it is and how to be rid of it."""
    left = _running("a probe's program", ProcessTree(mark=programs_mark(log)))
    if trace["kind"] == "process":
        return _processes(log.resolve()) + left
    if trace["kind"] == "container":
        return _containers(trace, log.parent) + left
    return left


def _processes(log: Path) -> list[str]:
    known = []
    with suppress(psutil.Error, OSError, ValueError):
        pid, started = log.with_suffix(".pid").read_text().split()
        leader = psutil.Process(int(pid))
        if leader.create_time() == float(started):
            known.append(leader)
    return _running("its server", ProcessTree(mark=log, known=known))


def _running(what: str, tree: ProcessTree) -> list[str]:
    pids = [str(process.pid) for process in tree.members()]
    return [f"left {what} running as process {pids[0]}; stop it with: kill {' '.join(pids)}"] if pids else []


def _containers(trace: dict[str, str], folder: Path) -> list[str]:
    from collectors.live.servers.docker.client import connect, engine_errors, launched_as

    try:
        with engine_errors("Docker cannot be asked"), closing(connect(trace, ASK_TIMEOUT_S)) as client:
            ids = " ".join(container[:12] for container in launched_as(client, trace["launch"]))
    except LedgerError:
        forget = f"rm -r {shlex.quote(str(folder))}"
        return [f"may have left a container, but Docker does not answer; start Docker, or forget it with: {forget}"]
    host = f" -H {shlex.quote(trace['DOCKER_HOST'])}" if trace.get("DOCKER_HOST") else ""
    return [f"left its server in container {ids}; remove it with: docker{host} rm -f {ids}"] if ids else []
