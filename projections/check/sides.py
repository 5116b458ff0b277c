"""The two things that are compared, and what comparing one fact of them gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import JsonValue

from ledger.events.bodies.runs import FactsObserved, RunStarted
from ledger.events.event import Event, Signed
from ledger.events.unread_arguments import unread_arguments
from ledger.plan.engines import engine_named
from ledger.plan.plan import IDENTITY
from ledger.state.run import Observed, PlannedCandidate, Run
from projections.judge.identity.gate import identify
from projections.judge.run_view import RunView
from projections.judge.verdicts import Assessment

NO_ID = "0" * 64
"""Stands for the id of a run that is never recorded."""

State = Literal["same", "different", "not_seen"]
Agree = Callable[[JsonValue, JsonValue], bool | None]
Printed = Callable[[Run], Mapping[str, str]]
"""Gives the arguments in a run's log as they were printed."""
_STATES: dict[bool | None, State] = {True: "same", False: "different", None: "not_seen"}


class Row(NamedTuple):
    state: State
    qualified: JsonValue = None
    present: JsonValue = None
    note: str | None = None
    declared: bool = False
    """Whether it is something that the recipe asks for, and that was not seen."""


def compared(qualified: Sequence[JsonValue], present: Sequence[JsonValue], agree: Agree) -> Row | None:
    """Each present value must agree with one that qualified. None where neither side has a value."""
    if not (qualified and present):
        return unseen(qualified, present) if qualified or present else None
    order = ("different", "not_seen", "same")
    pairs = ([Row(_STATES[agree(then, now)], then, now) for then in qualified] for now in present)
    best = (max(rows, key=lambda row: order.index(row.state)) for rows in pairs)
    return min(best, key=lambda row: order.index(row.state))


def unseen(qualified: Sequence[JsonValue], present: Sequence[JsonValue]) -> Row:
    note = "no run that counts shows it" if present else None
    return Row("not_seen", next(iter(qualified), None), next(iter(present), None), note)


@dataclass(frozen=True)
class Start:
    """What one run, or the present server, shows in files that are intact and its own."""

    view: RunView

    def stated(self, name: str) -> list[Observed]:
        if self.view.flaw([name]) or self.view.entry.plan.role_of(name) in self._doubtful_roles:
            return []
        return self.view.stated(name)

    def values(self, *names: str) -> list[JsonValue]:
        return [observed.value for name in names for observed in self.stated(name)]

    def in_metrics(self, setting: str) -> list[JsonValue]:
        """As the live server told it, or a scrape that was brought."""
        sources = self.view.entry.plan.sources
        scrapes = (role for role, source in sources.items() if source.format == "prometheus")
        return self.values(*(f"{role}.{setting}" for role in ("server", *scrapes)))

    @cached_property
    def unread(self) -> frozenset[str] | None:
        """The arguments that its log lists with no plain value. None unless the whole list is there."""
        log = self.view.run.evidence.get("log")
        return unread_arguments(log.body) if log and not self.view.flaw(["requested.model"]) else None

    @cached_property
    def _doubtful_roles(self) -> set[str]:
        return set(identify(self.view).doubtful_roles)


@dataclass(frozen=True)
class Sides:
    entry: PlannedCandidate
    qualified: Sequence[Start]
    present: Start
    printed: Printed

    @property
    def is_vllm(self) -> bool:
        return engine_named(self.entry.candidate.engine).has_vllm_arguments

    @property
    def both_list_arguments(self) -> bool:
        return self.present.unread is not None and any(start.unread is not None for start in self.qualified)

    def read(self, values: Callable[[Start], Sequence[JsonValue]]) -> tuple[list[JsonValue], list[JsonValue]]:
        return [value for start in self.qualified for value in values(start)], [*values(self.present)]

    def values(self, *names: str) -> tuple[list[JsonValue], list[JsonValue]]:
        return self.read(lambda start: start.values(*names))


def sides_of(assessment: Assessment, readings: Sequence[FactsObserved], printed: Printed) -> Sides:
    """The present server is held as a run that was attached to, so that the rules of `identity` apply to it."""
    entry = assessment.entry
    event = Event(NO_ID, "", 0, RunStarted.kind, (), "", None, None)
    started = RunStarted(candidate=entry.candidate.id, plan=entry.revision.id, mode="attached")
    read = (each.model_copy(update={"definition": entry.definition(each.role, "attached")}) for each in readings)
    run = replace(Run(Signed(event, started), entry), evidence={each.role: Signed(event, each) for each in read})
    return Sides(entry, [*map(Start, _counting(assessment))], Start(RunView(run, entry, frozenset())), printed)


def _counting(assessment: Assessment) -> list[RunView]:
    """A run whose failure a gate allowed did not qualify. Where every run failed, they are all there is to show."""
    demanded = assessment.entry.plan.run_mode
    identified = [each.view for each in assessment.gates[IDENTITY].judgements if each.counts]
    views = [view for view in identified if demanded in (None, view.run.mode)]
    binding = (gate for gate in assessment.gates.values() if not gate.advisory)
    broken = {each.view.run.id for gate in binding for each in gate.judgements if each.broke}
    sound = [view for view in views if view.run.id not in broken and view.value("engine.outcome") != "failed"]
    return sound or views
