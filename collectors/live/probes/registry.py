"""The kinds of probe. A new one is one module in kinds/, and one line here.

It also needs its model in ledger/plan/probes.py and its facts in collectors/parsers/records/probe_figures.py,
because `verify --deep` reads plans and records without loading any probe.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from collectors.live.probes import programs
from collectors.live.probes.attempt import Record
from collectors.live.probes.cases import Read
from collectors.live.probes.kinds import boundary, chat, drift, harness, load, needle, task
from collectors.live.probes.kinds.harness import harness_records, output_of, why_no_output
from collectors.live.probes.target import Target
from collectors.parsers.records import drift_record, load_record, probe_figures
from ledger.errors import InputError
from ledger.plan.probes import Drift, Load, Probe, Task

__all__ = [
    "KINDS",
    "cold_records",
    "facts_of",
    "harness_records",
    "inputs",
    "output_of",
    "records",
    "require_programs",
    "why_no_output",
]

LONGEST_TIMEOUT_S = 7 * 24 * 3600


@dataclass(frozen=True)
class Kind:
    inputs: Callable[[Any, Read], None]
    records: Callable[[Any, Target], Iterator[Record]]


KINDS = {
    "chat": Kind(chat.inputs, chat.records),
    "needle": Kind(needle.inputs, needle.records),
    "boundary": Kind(boundary.inputs, boundary.records),
    "task": Kind(task.inputs, task.records),
    "command": Kind(harness.inputs, harness.records),
    "load": Kind(load.inputs, load.records),
    "drift": Kind(drift.inputs, drift.records),
}


def inputs(probe: Probe, read: Read) -> None:
    """Checks a probe, and calls `read` once with each file that it needs. Raises InputError, starting with the key."""
    if probe.timeout_s > LONGEST_TIMEOUT_S:
        raise InputError(f"timeout_s: the limit is {LONGEST_TIMEOUT_S:,} seconds, which is a week")
    KINDS[probe.kind].inputs(probe, read)


def require_programs(name: str, probe: Probe, here: bool = True) -> None:
    """Before a launch, so that our own want of a program is not recorded as the candidate's failure.

    For a launch that will not be `here`, one that is named by its path is left for that machine to find.
    """
    for key in ("command", "oracle"):
        if (command := getattr(probe, key, None)) and (here or "/" not in command[0]):
            programs.require_installed(f"probes.{name}.{key}", command)


def records(probe: Probe, target: Target) -> Iterator[Record]:
    """The head, before any work, and then each attempt as it ends. What the server does wrong is a failed attempt."""
    return KINDS[probe.kind].records(probe, target)


def cold_records(probe: Probe, target: Target) -> int:
    """How many records, the head included, must be taken before another probe warms the server."""
    return 2 if isinstance(probe, Task) and task.has_cold(probe, target) else 0


def facts_of(probe: Probe) -> Sequence[str]:
    if isinstance(probe, Load):
        return load_record.fact_names(probe)
    if isinstance(probe, Drift):
        return drift_record.FACTS
    never = {"cold_ms": not probe.cold, "warm_ms": not probe.warm} if isinstance(probe, Task) else {}
    return [name for name in probe_figures.BY_KIND[probe.kind] if not never.get(name)]
