"""The revisions of one plan, in order. Several logs may hold them, so the order comes from what each one amends."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple

from ledger.errors import UPGRADE
from ledger.events.bodies.plans import PlanFrozen
from ledger.events.event import Event, Signed
from ledger.model import NAME_PATTERN, digest_of
from ledger.wording import short

Revision = Signed[PlanFrozen]


class NewerPlan(NamedTuple):
    """A revision that only a newer release can read. Every version keeps the plan's name in the same place."""

    event: Event
    name: str

    @classmethod
    def of(cls, event: Event) -> "NewerPlan":
        plan = (event.content or {}).get("plan")
        name = plan.get("name") if isinstance(plan, dict) else None
        return cls(event, name if isinstance(name, str) and re.fullmatch(NAME_PATTERN, name) else short(event.id))

    @property
    def advice(self) -> str:
        return f"the plan {self.name} was written by a newer release, and this one cannot judge it: {UPGRADE}"


@dataclass(eq=False)
class _Step:
    """The same change to the same plan, however many writers made it."""

    copies: list[Revision]
    ancestors: set["_Step"] = field(default_factory=set)


@dataclass(frozen=True)
class Lineage:
    revisions: list[Revision]
    """Those that count, with the present one last."""
    copies: dict[str, list[str]]
    """By the id of each of them, its own id and those of the same change in other logs."""
    rivals: list[Revision]
    """Where the plan ends in several revisions, all of them."""
    disputed: dict[str, Revision]
    """By the id of each candidate in one of those lines of revisions, the end of another."""
    orphans: list[Revision]
    """They amend a revision that is not to be had."""
    overreaching: list[Revision]
    """An operator's amendments to a plan that has evidence."""


def lineage(revisions: Sequence[Revision], used: Collection[str], approves: Callable[[Event], bool]) -> Lineage:
    """`used` are the ids of the revisions that have runs."""
    steps, orphans = _steps(sorted(revisions, key=lambda revision: revision.id))  # no clock breaks a tie

    def is_approved(step: _Step) -> bool:
        return any(approves(copy.event) for copy in step.copies)

    def overreaches(step: _Step) -> bool:
        has_evidence = any(copy.id in used for ancestor in step.ancestors for copy in ancestor.copies)
        built_upon = any(is_approved(later) for later in steps if later is step or step in later.ancestors)
        return has_evidence and not built_upon

    counted = [step for step in steps if not overreaches(step)]
    tips = [step for step in counted if not any(step in later.ancestors for later in counted)]
    present = max(tips, key=is_approved, default=None)
    ordered = sorted(counted, key=lambda step: (step is present, len(step.ancestors)))
    return Lineage(
        revisions=[step.copies[0] for step in ordered],
        copies={step.copies[0].id: [copy.id for copy in step.copies] for step in ordered},
        rivals=[step.copies[0] for step in tips] if tips[1:] else [],
        disputed=_disputed(tips),
        orphans=orphans,
        overreaching=[copy for step in steps if step not in counted for copy in step.copies],
    )


def _disputed(tips: Sequence[_Step]) -> dict[str, Revision]:
    """A rival may have other gates for a recipe that it has never seen, so no candidate of any line is safe."""
    return {
        subject: other.copies[0]
        for tip, other in permutations(tips, 2)
        for step in (tip, *tip.ancestors)
        for subject in step.copies[0].event.subjects
    }


def _steps(revisions: Sequence[Revision]) -> tuple[list[_Step], list[Revision]]:
    """Each step comes after its parents."""
    known, by_id = {revision.id for revision in revisions}, dict[str, _Step]()
    by_change: dict[tuple[frozenset[_Step], str], _Step] = {}
    orphans, waiting = [], list(revisions)
    while waiting:  # an id is a hash, so no revision can come round to amend itself
        revision = waiting.pop(0)
        named = [each for each in (revision.body.amends, *revision.body.settles) if each]
        if any(each in known and each not in by_id for each in named):
            waiting.append(revision)
            continue
        if not known.issuperset(named):
            orphans.append(revision)
        parents = [by_id[each] for each in named if each in known]
        change = frozenset(parents), digest_of(revision.body.terms()) if len(revisions) > 1 else ""
        ancestors = set(parents).union(*(parent.ancestors for parent in parents))
        by_id[revision.id] = by_change.setdefault(change, _Step([], ancestors))
        by_id[revision.id].copies.append(revision)
    return list(by_change.values()), orphans
