"""What the ledger knows of one candidate's setup: from its runs, its plan and its pins."""

from collections.abc import Callable, Sequence
from typing import Any

from ledger.events.unread_arguments import unread_arguments
from ledger.plan.comparison import same
from ledger.plan.engines import engine_named
from ledger.plan.plan import IDENTITY
from ledger.state.history import History
from ledger.state.run import Observed, PlannedCandidate
from projections import privacy
from projections.documents.capsule.arguments import DeclaredArguments
from projections.documents.capsule.field_resolver import Basis, SourcedValue
from projections.judge import verdicts
from projections.judge.run_view import RunView
from projections.pins import Pin, pins_for

Reading = Callable[[Any], Any]
"""From a raw value to what a record says of it, or to None where it says nothing."""


def as_given(value: Any) -> Any:
    return value


class Setup:
    def __init__(self, history: History, entry: PlannedCandidate) -> None:
        self.history, self.entry = history, entry
        self.plan, self.candidate, self.table = entry.revision.event, entry.candidate, entry.candidate.capsule
        self.assessment = verdicts.assess(history, entry)
        self.pins = pins_for(history, entry)
        self.arguments = DeclaredArguments(entry.candidate)
        self.engine = engine_named(entry.candidate.engine)
        self.witnesses = [
            judgement.view for judgement in self.assessment.gates[IDENTITY].judgements if judgement.counts
        ]
        """The runs that may speak for the candidate: not retracted, and with an identity that passed."""

    def facts(self, name: str) -> list[Observed]:
        return [seen for view in self.witnesses if (seen := view.fact(name)) and not view.flaw([name])]

    def logged_names(self, prefix: str) -> list[str]:
        logs = (log.body for view in self.witnesses if (log := view.run.evidence.get("log")))
        return sorted({name for log in logs for name in log.by_name if name.startswith(prefix)})

    @property
    def declared_devices(self) -> int | None:
        listed = 0 if self.candidate.gpus == "all" else len(self.candidate.gpus)
        return self.table.accelerator_count or self.candidate.hardware.gpu_count or listed or None

    def observed(self, name: str, read: Reading = as_given) -> SourcedValue | None:
        return agreed(self.facts(name), lambda seen: read(privacy.published(seen)))

    def declared(self, value: Any, read: Reading = as_given) -> SourcedValue | None:
        said = None if value is None else read(value)
        return None if said is None else SourcedValue(said, [self.plan])

    def expected(self, fact: str, read: Reading = as_given) -> SourcedValue | None:
        return self.declared(self.candidate.expect.get(fact), read)

    def argued(self, names: Sequence[str], read: Reading) -> SourcedValue | None:
        """The first of these arguments that the plan has."""
        return next(filter(None, (self.declared(self.arguments.get(name), read) for name in names)), None)

    def requested(self, names: Sequence[str], read: Reading) -> SourcedValue | None:
        """An argument in the logs. `read` must take no text out of a list or an object."""
        names = self._spellings(names)

        def shown(seen: Observed) -> Any:
            declared = self.arguments.get(seen.fact.name.removeprefix("requested."))
            said = read(seen.value)
            return read(privacy.published(seen, declared)) if said and isinstance(seen.value, str) else said

        def given(view: RunView) -> Observed | None:
            stated = (view.fact(f"requested.{name}") for name in names)
            return next((seen for seen in stated if seen and seen.value is not None and shown(seen) is not None), None)

        asked = [(view, given(view)) for view in self.witnesses]
        found = [seen for _, seen in asked if seen]
        without = [listed for view, seen in asked if not seen and (listed := view.listing(names))]
        if found and without:
            return SourcedValue(None, facts=[*found, *without], basis="disputed")
        return agreed(found, shown, "requested")

    def listings(self, names: Sequence[str]) -> list[Observed]:
        """The places where logs list the engine's arguments, and would show these if they had been given."""
        return [listed for view in self.witnesses if (listed := view.listing(self._spellings(names)))]

    def mentions(self, names: Sequence[str]) -> bool:
        """Whether the plan or a log has one of these arguments, whatever its value."""
        if any(map(self.arguments.may_have, names)):
            return True
        names = self._spellings(names)
        in_logs = (seen.value for name in names for seen in self.facts(f"requested.{name}"))
        return any(value is not None for value in in_logs) or any(
            not _unread(view).isdisjoint(names) for view in self.witnesses
        )

    def _spellings(self, names: Sequence[str]) -> list[str]:
        return [spelling for name in names for spelling in self.arguments.spellings(name)]


def pinned(pin: Pin | None, value: Any) -> SourcedValue | None:
    return SourcedValue(value, [pin.event], basis="pinned") if pin and value else None


def agreed(
    facts: Sequence[Observed], read: Callable[[Observed], Any], basis: Basis = "observed"
) -> SourcedValue | None:
    values = [read(seen) for seen in facts]
    if not all(same(value, values[0]) for value in values if value is not values[0]):
        return SourcedValue(None, facts=facts, basis="disputed")
    return SourcedValue(values[0], facts=facts, basis=basis) if values and values[0] is not None else None


def _unread(view: RunView) -> frozenset[str]:
    log = view.run.evidence.get("log")
    return (unread_arguments(log.body) if log else None) or frozenset()
