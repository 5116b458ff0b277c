"""Real starts of a model, as a forecast can draw on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ledger.errors import InputError
from ledger.plan.comparison import is_number
from ledger.plan.hub_names import hub_identity
from ledger.plan.plan import Candidate
from ledger.state.history import History
from ledger.state.run import Observed, PlannedCandidate, Run
from ledger.wording import short
from projections.fit.arguments import Arguments, as_started, declared
from projections.fit.intervals import GIB, Interval, sources_of
from projections.fit.recorded import outcome_of
from projections.judge.identity.gate import identify
from projections.judge.run_view import RunView

_NVML_SURPLUS = 0.03
"""NVML counts memory that the driver keeps, so CUDA's total is lower by up to about this share."""


@dataclass(frozen=True)
class MeasuredStart:
    run: Run
    device: Sequence[Observed]
    """`device.free_gib` and `device.total_gib`, where its log has them."""

    @cached_property
    def view(self) -> RunView:
        return RunView(self.run, self.run.entry, frozenset())

    @property
    def candidate(self) -> Candidate:
        return self.run.entry.candidate

    @property
    def label(self) -> str:
        return f"run {short(self.run.id)} of {self.run.entry.name}"

    @property
    def is_ready(self) -> bool:
        return outcome_of(self.view) == "ready"

    @cached_property
    def arguments(self) -> Arguments:
        log = self.run.evidence.get("log")
        requested = [Observed(f, log) for f in log.body.facts if f.name.startswith("requested.")] if log else []
        return as_started(declared(self.candidate), requested, self.run.id)

    def measured(self, name: str) -> Interval | None:
        observed = next((each for each in self.device if each.fact.name == name), None) or self.view.fact(name)
        if observed is None or not is_number(observed.value) or abs(observed.value) > 2**40:
            return None
        if name.endswith("_gib"):
            return Interval.logged(observed.value, sources_of(observed))
        return Interval.exactly(observed.value, "measured", sources_of(observed))

    def said(self, name: str) -> str | None:
        observed = self.view.fact(name)
        return observed.value if observed and isinstance(observed.value, str) else None

    @property
    def total(self) -> Interval | None:
        """The device's memory in GiB, as the engine sees it."""
        if logged := self.measured("device.total_gib"):
            return logged
        sampled = self.measured("gpu.total_mib.min")
        return sampled.scaled(1 / 1024) * Interval(1 - _NVML_SURPLUS, 1, "estimated") if sampled else None

    @property
    def cache(self) -> Interval | None:
        """In GiB."""
        given = self.arguments.count("kv_cache_memory_bytes", least=0)
        return given.scaled(1 / GIB) if given and given.low else self.measured("engine.kv_cache_gib")


def comparable_runs(history: History, entry: PlannedCandidate) -> list[Run]:
    """Starts of the same model by the same engine on the same kind of machine, oldest first."""
    runs = (run for run in history.runs.values() if _setup(run.entry.candidate) == _setup(entry.candidate))
    views = (RunView(run, run.entry, frozenset()) for run in runs)
    counted = [view.run for view in views if outcome_of(view) and identify(view).recognised]
    return sorted(counted, key=lambda run: run.started.event.time)


def check_chosen(history: History, source: PlannedCandidate, entries: Iterable[PlannedCandidate]) -> None:
    """Refuses a candidate to calibrate from that has nothing to say about these."""
    runs = (run for run in comparable_runs(history, source) if run.entry.candidate.id == source.candidate.id)
    if not any(MeasuredStart(run, ()).is_ready for run in runs):
        raise InputError(f"cannot calibrate from {source.name}: it has no start that came up and shows its model")
    for entry in entries:
        if _setup(entry.candidate) != _setup(source.candidate):
            raise InputError(
                f"cannot calibrate {entry.name} from {source.name}: their model, revision, engine, image or hardware "
                "differs, or their engine_version; name the candidates to forecast"
            )


def model_of(candidate: Candidate) -> tuple[str, str | None]:
    name, cached = hub_identity(candidate.model)
    return name.casefold() if name else candidate.model, cached or candidate.revision


def _setup(candidate: Candidate) -> tuple[object, ...]:
    engine = candidate.engine, candidate.engine_version, candidate.image
    return *model_of(candidate), *engine, candidate.hardware, candidate.machine_class
