"""The task probe: a real piece of work, and an oracle that says whether it was done."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from collectors.live.probes import programs
from collectors.live.probes.attempt import Record, head
from collectors.live.probes.cases import Read
from collectors.live.probes.target import Target
from ledger.errors import InputError
from ledger.plan.probes import Task

MOST_WARM = 100  # every repetition goes into one fact, and that into one event


def inputs(probe: Task, read: Read) -> None:
    programs.check_command("command", probe.command)
    programs.check_command("oracle", probe.oracle)
    if not probe.cold and not probe.warm:
        raise InputError("warm: with cold = 0 and warm = 0 the task never runs; raise one of them")
    if probe.warm > MOST_WARM:
        raise InputError(f"warm: the limit is {MOST_WARM} repetitions")


def has_cold(probe: Task, target: Target) -> bool:
    return bool(probe.cold) and target.launched_at is not None


def records(probe: Task, target: Target) -> Iterator[Record]:
    cold = has_cold(probe, target)
    yield head(probe, cold + probe.warm)
    if cold:
        yield {"kind": "cold", "attempt": 1, **_repetition(probe, target, target.launched_at)}
    for attempt in range(1, probe.warm + 1):
        yield {"kind": "warm", "attempt": attempt, **_repetition(probe, target, None)}


def _repetition(probe: Task, target: Target, since: float | None) -> Record:
    with TemporaryDirectory(prefix="evidence-task-", ignore_cleanup_errors=True) as name, TemporaryFile() as stderr:
        start = time.monotonic() if since is None else since
        end = programs.run(probe.command, Path(name), target, probe.timeout_s, stderr)
        peaks = target.peaks_since(start)
        in_time = end.code is not None
        # Of a command that failed, the last word is its own, and not the oracle's complaint that followed from it.
        own_tail = programs.tail_of(stderr, target, probe.command, probe.oracle) if end.code else ""
        oracle = in_time and programs.run(probe.oracle, Path(name), target, probe.timeout_s, stderr).code == 0
        return {
            "ms": math.ceil((end.at - start) * 1000),
            "exit_code": end.code,
            "ok": end.code == 0,
            "oracle": oracle,
            "passed": end.code == 0 and oracle,
            "peak_ram_gib": peaks.ram_gib,
            "peak_vram_gib": peaks.vram_gib,
            "samples": peaks.samples,
            "stderr_tail": own_tail or programs.tail_of(stderr, target, probe.command, probe.oracle),
        }
