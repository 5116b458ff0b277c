"""What a forecast needs of the world, recording one, and `verify --deep` for those recorded."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from pydantic import JsonValue

from collectors import text
from collectors.model_config import ModelConfig, is_stored_as
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.decisions import CandidatePruned
from ledger.events.bodies.forecasts import FactsModeled, Forecast
from ledger.events.facts import Citation, Fact
from ledger.state.history import History
from ledger.state.run import Entry, Observed, Run
from ledger.write.commit import Commit

Derive = Callable[[Entry, Mapping[str, JsonValue] | None, Sequence[Run], FactsModeled], Forecast]
"""The arithmetic, given a recorded forecast's inputs."""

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


def record(
    commit: Commit, history: History, entry: Entry, body: FactsModeled, config: ModelConfig | None
) -> tuple[str, bool]:
    """The id of the event that holds this forecast, and whether it is new."""
    for latest in history.decisions(FactsModeled, entry)[-1:]:
        if latest.body.forecast.stored() == body.forecast.stored() and is_stored_as(config, latest.body.config):
            return latest.id, False
    return commit.add(body.model_copy(update={"config": config.keep(commit) if config else None})), True


def prune(commit: Commit, entry: Entry, event: str, forecast: Forecast) -> str:
    failed = "; ".join(condition.says for condition in forecast.conditions if condition.holds is False)
    reason = f"forecast as {forecast.feasibility}; not met: {failed}"
    return commit.add(
        CandidatePruned(candidate=entry.candidate.id, plan=entry.revision.id, reason=reason, forecast=event)
    )


def check_support(folder: LedgerFolder, history: History, method: int, derive: Derive) -> tuple[list[str], list[str]]:
    """The forecasts that their inputs do not give, and those whose inputs are no longer all here."""
    wrong, unsettled = [], []
    for modeled in history.of(FactsModeled):
        place, body = modeled.event.place, modeled.body
        revision = history.revisions.get(body.plan)
        entry = Entry.of(revision, body.candidate) if revision else None
        runs = [history.runs[run] for run in body.starts if run in history.runs]
        logs = [log.body.file.object for run in runs if (log := run.evidence.get("log"))]
        if entry is None:
            wrong.append(f"{place}: its plan does not have its candidate")
        elif body.method != method:
            unsettled.append(f"{place}: not settled: forecast by method {body.method}, which this release lacks")
        elif evidence_of(runs) != body.starts or folder.unreadable([*body.objects(), *logs]):
            unsettled.append(f"{place}: not settled: the evidence behind the forecast is absent, or has been added to")
        else:
            try:
                config = ModelConfig.stored(folder, body.config).values if body.config else None
            except InputError as error:
                wrong.append(f"{place}: {error}")
                continue
            if derive(entry, config, runs, body).stored() != body.forecast.stored():
                wrong.append(f"{place}: the forecast is not what its config, plan and starts give")
    forecasts = {modeled.id: modeled.body for modeled in history.of(FactsModeled)}
    for pruned in history.of(CandidatePruned):
        if (event := pruned.body.forecast) and (basis := forecasts.get(event)):
            if basis.candidate != pruned.body.candidate or basis.forecast.value("fits") is not False:
                wrong.append(f"{pruned.event.place}: the forecast that it names does not rule its candidate out")
        elif event:
            unsettled.append(f"{pruned.event.place}: not settled: the forecast that it names is absent")
    return wrong, unsettled
