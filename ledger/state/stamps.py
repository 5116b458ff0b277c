"""What the stamps say of themselves. None of it is proved until `verify` has checked them against a root."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import rfc8785

from ledger.events.bodies.base import Head
from ledger.events.bodies.stamps import LogsStamped
from ledger.events.bodies.trust import LogsSeen
from ledger.events.event import Event, Signed
from ledger.plan.plan import Plan
from ledger.plan.probes import Boundary, Load, Needle
from ledger.state.history import History
from ledger.state.run import Run
from ledger.state.trust import Trust

NO_RANDOM_PROMPTS = "it has no needle, boundary or load probe, whose prompts are random"


def merged(heads: Mapping[str, Head], seen: Iterable[LogsSeen]) -> dict[str, Head]:
    return {origin: head for each in seen for origin, head in each.logs.items()} | dict(heads)


def stamped_bytes(trust: Trust, heads: Mapping[str, Head]) -> bytes:
    """The founder's key binds them to one ledger."""
    logs = {origin: head.stored() for origin, head in heads.items()}
    return rfc8785.dumps({"founder": str(trust.owners[0]), "logs": logs})


@dataclass(frozen=True)
class Stamp(Signed[LogsStamped]):
    history: History

    @property
    def seen(self) -> list[Signed[LogsSeen]]:
        return [each for each in self.history.of(LogsSeen) if each.id in self.body.seen]

    @property
    def heads(self) -> dict[str, Head]:
        """All that were stamped."""
        return merged(self.body.logs, (each.body for each in self.seen))

    @cached_property
    def sizes(self) -> dict[str, int]:
        """How many events of each log it covers: by its heads, or by a `logs.seen` that it covers.

        A head shows nothing of a log that has, or may have, other events than were signed for.
        """
        state, sizes = self.history.state, dict[str, int]()
        belied = {gap.event.id for gap in state.gaps}
        waiting = [each for each in self.history.of(LogsSeen) if each.id not in belied]
        reached = [self.heads] if belied.isdisjoint([self.id, *self.body.seen]) else []
        while reached:
            for origin, head in (pair for heads in reached for pair in heads.items()):
                if origin in state.scans and origin not in state.settled_forks:
                    sizes[origin] = max(head.size, sizes.get(origin, 0))
            reached = [each.body.logs for each in waiting if is_within(sizes, each.event)]
            waiting = [each for each in waiting if not is_within(sizes, each.event)]
        return sizes

    def covers(self, event: Event) -> bool:
        return is_within(self.sizes, event)


def standing(history: History) -> dict[str, Stamp]:
    """By id, from the earliest. Redacting its reply withdraws a stamp."""
    kept = [each for each in history.of(LogsStamped) if each.body.reply not in history.state.erased_objects]
    kept.sort(key=lambda each: (each.body.at, each.event.log, each.event.number))
    return {each.id: Stamp(each.event, each.body, history) for each in kept}


def before(run: Run, stamps: Mapping[str, Stamp]) -> Stamp | None:
    """The stamp that a launched run names, if that covers the revision under which the run began."""
    stamp = stamps.get(run.started.body.stamp or "")
    return stamp if stamp and run.mode == "launched" and stamp.covers(run.entry.revision.event) else None


def is_amended_since(run: Run, history: History) -> bool:
    """Whether the run is judged by other terms than it began under, of which its stamp says nothing."""
    began = run.entry.revision.body
    return began.terms() != history.plans.get(began.plan.name, [run.entry.revision])[-1].body.terms()


def random_probes(plan: Plan) -> list[str]:
    return [name for name, probe in plan.probes.items() if isinstance(probe, Needle | Boundary | Load)]


def is_within(sizes: Mapping[str, int], event: Event) -> bool:
    return event.number < sizes.get(event.log, 0)
