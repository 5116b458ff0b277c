"""What a forecast needs of this machine and of stored logs."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from collectors import text
from ledger.disk.folder import LedgerFolder
from ledger.events.facts import Citation, Fact
from ledger.state.run import Observed, Run

_DEVICE = re.compile(r"Free memory on device (?:\S{1,20} )?\((\d{1,6}\.\d{1,6})/(\d{1,6}\.\d{1,6}) GiB\) on startup")

_DEVICE_FILES = ("nvidia[0-9]*", "kfd", "dxg", "dri/render*", "accel*", "vfio/[0-9]*", "neuron*")


def has_accelerator() -> bool:
    """Whether this machine has a device file of anything that vLLM runs on, other than a CPU."""
    return any(any(Path("/dev").glob(pattern)) for pattern in _DEVICE_FILES)


def device_memory(folder: LedgerFolder, run: Run) -> list[Observed]:
    """A GPU's free and total memory as vLLM found them: of the ranks, the one with the least free.

    Only the lines up to the start's outcome are read, because later ones may quote a client.
    """
    log, outcome = run.evidence.get("log"), run.observed("log", "engine.outcome")
    if not log or not outcome or folder.object_problem(log.body.file.object):
        return []
    last = max(citation.line or 0 for citation in outcome.fact.citations)
    with folder.open_object(log.body.file.object) as stream:
        lines = islice(text.lines(stream), log.body.first_line - 1, last)
        seen = [(float(found[1]), float(found[2]), number) for number, line in lines if (found := _DEVICE.search(line))]
    if not seen:
        return []
    free, total, number = min(seen)
    facts = {"device.free_gib": free, "device.total_gib": total}
    return [Observed(Fact(name=n, value=value, citations=[Citation(line=number)]), log) for n, value in facts.items()]


def evidence_of(runs: Sequence[Run]) -> dict[str, list[str]]:
    return {run.id: sorted(evidence.id for evidence in run.evidence.values()) for run in runs}
