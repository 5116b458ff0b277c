"""Verified events put in their places: the revisions of each plan, and the runs of each candidate."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from ledger.errors import InputError, UpgradeError, nearest
from ledger.events.bodies.base import Body, Head, ObjectRef
from ledger.events.bodies.decisions import Decision
from ledger.events.bodies.pins import SourcePinned
from ledger.events.bodies.plans import PlanFrozen
from ledger.events.bodies.reviews import ReviewRecorded
from ledger.events.bodies.runs import AboutRun, RunStarted
from ledger.events.bodies.trust import Redacted
from ledger.events.event import Event, Signed
from ledger.plan.labels import is_among, is_pattern
from ledger.state.blockers import Blocked, VerdictBlocker
from ledger.state.ledger_state import LedgerState
from ledger.state.revisions import Lineage, NewerPlan, Revision, lineage
from ledger.state.run import PlannedCandidate, Run
from ledger.wording import first_few

B = TypeVar("B", bound=Body)
D = TypeVar("D", bound=Decision)

# Past a closing these count for nothing, and are still read for a failure.
_READ_WHEN_LATE = ("plan.frozen", "run.started", "run.piece", "facts.observed", "run.finished")
_NAME_FILES = ("plan.frozen", "run.piece", "facts.observed", "facts.replaced")

NO_PLAN = "the ledger has no plan yet"
NO_READABLE_PLAN = "the ledger has no plan that can be read"


class History:
    def __init__(self, events: Iterable[Event], state: LedgerState) -> None:
        """Takes the events for everyone, and those about the candidates that will be asked for, in any order."""
        self.state = state
        self.plans: dict[str, list[Revision]] = {}
        """By name, the revisions that count, with the present one last."""
        self.rivals: dict[str, list[Revision]] = {}
        self.revisions: dict[str, Revision] = {}
        self.runs: dict[str, Run] = {}
        self.erased_kinds: set[str] = set()
        """Those of which some event has no body."""
        self.erased_plans: list[Event] = []
        """Revisions that were redacted, so that nothing tells of which plan they were."""
        self.newer_plans: dict[str, NewerPlan] = {}
        """By id, the revisions that only a newer release can read."""
        self.void_revisions: dict[str, list[Revision]] = {}
        """By a plan's name, the amendments that count for nothing. They may have runs all the same."""
        self._erased_reviews: list[Event] = []
        self._lineages: dict[str, Lineage] = {}
        self._used: set[str] = set()
        self._runs_of: dict[tuple[str, str], list[Run]] = defaultdict(list)
        self._events = _in_order(map(state.honoured, events))
        self._others: dict[type[Body], list[Signed[Any]]] = defaultdict(list)
        self._about_runs: list[Signed[AboutRun]] = []
        self._disregarded: dict[str | None, list[tuple[Event, str]]] = defaultdict(list)
        self._doubts: dict[str | None, list[VerdictBlocker]] = defaultdict(list)
        self._doubts[None] += [
            VerdictBlocker(gap.event, Blocked.GAP_OR_FORK, detail=gap.problem) for gap in (*state.gaps, *state.forks)
        ]
        self._disregarded[None] += state.unseen

        for event in self._events:
            self._sort(event)
        self._place_runs()
        self._place_plans()

    @property
    def heads(self) -> dict[str, Head]:
        return self.state.heads

    def signer(self, event: Event) -> str:
        return str(self.state.trust.logs[event.log].key)

    def _sort(self, event: Event) -> None:
        trust = self.state.trust
        if event.content is None:
            self.erased_kinds.add(event.kind)
        if objection := trust.objection(event):
            only_for = trust.logs[event.log].only_for
            for subject in [only_for] if only_for and event.subjects else event.subjects:
                self._disregarded[subject].append((event, objection))
            # Without its body, nothing tells whether a late event revokes a recovery key or lists a job that failed.
            may_hide = event.content is None and not event.is_erasable and not only_for
            is_read = event.kind in _READ_WHEN_LATE or may_hide
            if trust.oversteps(event) or trust.is_off_its_run(event) or not is_read:
                return
        tombstone = self.state.erased_events.get(event.id)
        if isinstance(event.body, AboutRun):
            self._about_runs.append(Signed(event, event.body))
        elif event.body is not None:
            self._others[type(event.body)].append(Signed(event, event.body))
        elif event.is_opaque and tombstone:
            if event.kind == PlanFrozen.kind:
                self.erased_plans.append(event)
            elif event.kind == ReviewRecorded.kind:
                self._erased_reviews.append(event)
            self._block(VerdictBlocker(event, Blocked.BODY_REDACTED, tombstone.body.run))
        elif event.is_opaque:
            if event.is_newer and event.kind == PlanFrozen.kind and not objection:
                self.newer_plans[event.id] = NewerPlan.of(event)
            self._block(VerdictBlocker(event, Blocked.BODY_ABSENT if event.content is None else Blocked.NEWER_RELEASE))

    def _block(self, blocker: VerdictBlocker) -> None:
        for subject in blocker.event.subjects or (self.state.trust.logs[blocker.event.log].only_for,):
            self._doubts[subject].append(blocker)

    def _place_runs(self) -> None:
        trust = self.state.trust
        self.revisions = {revision.id: revision for revision in self.of(PlanFrozen)}
        for started in self.of(RunStarted):
            late = trust.is_late(started.event)
            if entry := self.entry_in(started.body.plan, started.body.candidate):
                self.runs[started.id] = Run(started, entry, self.state.erased_objects, late)
                self._runs_of[entry.plan.name, entry.candidate.id].append(self.runs[started.id])
                self._used.update([] if late else [started.body.plan])
            elif not late:
                code = Blocked.NEWER_PLAN if started.body.plan in self.newer_plans else Blocked.PLAN_ABSENT
                self._block(VerdictBlocker(started.event, code))
        about: dict[str, list[Event]] = {run: [] for run in self.runs}
        unreadable = {(run.id, run.body.candidate) for run in self.of(RunStarted) if run.body.plan in self.newer_plans}
        for each in self._about_runs:
            run = self.runs.get(each.body.run)
            if run and run.started.body.candidate == each.body.candidate:
                about[run.id].append(each.event)
            elif not trust.is_late(each.event) and (each.body.run, each.body.candidate) not in unreadable:
                self._block(VerdictBlocker(each.event, Blocked.RUN_ABSENT))
        for run_id, events in about.items():
            for blocker in self.runs[run_id].fill(events, trust):
                self._block(blocker)

    def _place_plans(self) -> None:
        trust, by_name = self.state.trust, defaultdict(list)
        kept = self._built_upon()
        late = [revision for revision in self.revisions.values() if revision.id not in kept]
        for revision in kept.values():
            by_name[revision.body.plan.name].append(revision)
        for name, revisions in by_name.items():
            found = lineage(revisions, self._used, lambda e: trust.may(e, "approver") and not trust.is_late(e))
            self._lineages[name], self.plans[name], self.rivals[name] = found, found.revisions, found.rivals
            self.void_revisions[name] = found.overreaching + [each for each in late if each.body.plan.name == name]
            for candidate, revision in found.disputed.items():
                self._doubts[candidate].append(VerdictBlocker(revision.event, Blocked.RIVAL_REVISIONS, detail=name))
            for newer in (each for each in self.newer_plans.values() if each.name == name):  # it may be a rival
                for candidate in {each for r in revisions for each in r.event.subjects} - {*newer.event.subjects}:
                    self._doubts[candidate].append(VerdictBlocker(newer.event, Blocked.NEWER_RELEASE))
            for revision in found.orphans:
                self._block(VerdictBlocker(revision.event, Blocked.AMENDED_REVISION_ABSENT, detail=name))
            for revision in found.overreaching:
                for subject in revision.event.subjects:
                    self._disregarded[subject].append(
                        (revision.event, "only an approver may amend a plan that has evidence")
                    )

    def _built_upon(self) -> dict[str, Revision]:
        """The revisions before their logs' closings, and any later one that those amend."""
        kept = {each.id: each for each in self.revisions.values() if not self.state.trust.is_late(each.event)}
        waiting = list(kept.values())
        for revision in waiting:
            for named in (revision.body.amends, *revision.body.settles):
                if named in self.revisions and named not in kept:
                    waiting.append(kept.setdefault(named, self.revisions[named]))
        return kept

    def lost_candidates(self) -> set[str]:
        """The ids of those that only a redacted plan had. Their runs can no longer be judged."""
        known = {candidate for each in self.revisions.values() for candidate in each.body.plan.candidate_ids}
        return set(filter(self.holds, {subject for event in self.erased_plans for subject in event.subjects} - known))

    def erased_revisions(self, plan: str) -> list[Event]:
        """The redacted revisions that may have been this plan's, since they share a candidate with it."""
        if not self.erased_plans:
            return []
        had = {each for r in self.revisions.values() if r.body.plan.name == plan for each in r.event.subjects}
        return [event for event in self.erased_plans if not had.isdisjoint(event.subjects)]

    def erased_reviews(self, plan: str) -> list[Event]:
        """The redacted reviews that may have been of the whole plan, and so bear on candidates that came later.

        Only the header is left. Such a review's lists every candidate of a revision that was there before it.
        """
        return [review for review in self._erased_reviews if self._may_cover(review, plan)]

    def _may_cover(self, review: Event, plan: str) -> bool:
        named = frozenset(review.subjects)
        whole = [
            r.event for r in self.revisions.values() if (r.body.plan.name, r.body.plan.candidate_ids) == (plan, named)
        ]
        whole += [event for event in self.erased_revisions(plan) if named.issubset(event.subjects)]
        return any(event.log != review.log or event.number < review.number for event in whole)

    def has_runs(self, revision: Revision) -> bool:
        return not self._used.isdisjoint(self._lineages[revision.body.plan.name].copies[revision.id])

    def of(self, kind: type[B]) -> list[Signed[B]]:
        """The events of a kind that is not about a run, oldest first."""
        return self._others.get(kind, [])

    def pins(self, candidate: str | None = None) -> list[Signed[SourcePinned]]:
        """What a submitted job has pinned speaks only for its own candidate."""
        logs = self.state.trust.logs
        return [pin for pin in self.of(SourcePinned) if logs[pin.event.log].only_for in (None, candidate)]

    def decisions(self, kind: type[D], entry: PlannedCandidate) -> list[Signed[D]]:
        """Those about a candidate under any revision of its plan."""
        about = (each for each in self.of(kind) if each.body.candidate == entry.candidate.id)
        return [
            each for each in about if (r := self.revisions.get(each.body.plan)) and r.body.plan.name == entry.plan.name
        ]

    def runs_of(self, entry: PlannedCandidate) -> list[Run]:
        """Oldest first, retracted ones included."""
        return [run for run in self._runs_of.get((entry.plan.name, entry.candidate.id), []) if not run.late]

    def late_runs_of(self, entry: PlannedCandidate) -> list[Run]:
        """The runs with anything past a log's closing."""
        return [
            run for run in self._runs_of.get((entry.plan.name, entry.candidate.id), []) if run.late or run.late_evidence
        ]

    def doubts(self) -> list[VerdictBlocker]:
        """All that leaves it open what the events say. A job that has not ended leaves no such thing open."""
        found = (each for subject in self._doubts for each in self._standing(subject))
        distinct = {(each.event.id, each.code, each.detail): each for each in found}
        return [each for each in distinct.values() if each.code is not Blocked.JOB_UNFINISHED]

    def doubts_about(self, candidate: str) -> list[VerdictBlocker]:
        return [*self._standing(candidate), *self._standing(None)]

    def lacks_bodies_about(self, candidate: str) -> bool:
        return any(doubt.event.is_opaque for doubt in self._doubts.get(candidate, ()))

    def _standing(self, subject: str | None) -> list[VerdictBlocker]:
        runs = ((doubt, self.runs.get(doubt.run or "")) for doubt in self._doubts.get(subject, ()))
        return [doubt for doubt, run in runs if not (run and run.retracted and run.started.body.candidate == subject)]

    def disregarded(self) -> list[tuple[Event, str]]:
        return list({event.id: (event, why) for each in self._disregarded.values() for event, why in each}.values())

    def disregarded_about(self, candidate: str) -> list[tuple[Event, str]]:
        """The events that count for nothing, with the reason. A late run stands for all of its events."""
        listed = [*self._disregarded.get(candidate, []), *self._disregarded.get(None, [])]
        late = {event.id for event, _ in listed}
        return [(event, why) for event, why in listed if getattr(event.body, "run", None) not in late]

    def redactions_about(self, entry: PlannedCandidate) -> list[Signed[Redacted]]:
        """With those of its plan's earlier files, and of the candidates that stay in sight beside it.

        Nothing tells which file an erased body named, so its candidate gets the redaction of every file.
        """
        if not self.state.tombstones:
            return []
        plan, tombstones = entry.plan, self.of(Redacted)
        entries = [
            each
            for each in self.latest_entries(plan.name)
            if each.name == entry.name or not (each.name in plan.candidates or each.candidate.id in plan.candidate_ids)
        ]
        doubted = [doubt.event for each in entries for doubt in self._doubts.get(each.candidate.id, ())]
        doubted += self.erased_reviews(plan.name)
        objects = {ref for revision in self.plans[plan.name] for ref in revision.body.objects()}
        objects.update(ref for each in entries for run in self.runs_of(each) for ref in run.objects())
        if any(event.kind in _NAME_FILES and event.id in self.state.erased_events for event in doubted):
            objects |= self.state.erased_objects
        replaced = [(each.body.erased, each.body.replacement.object) for each in tombstones if each.body.replacement]
        while copies := {copy for erased, copy in replaced if objects.intersection(erased)} - objects:
            objects |= copies
        bodies = {event.id for event in (*doubted, *self.erased_plans)}  # any plan may have had an earlier recipe
        return [each for each in tombstones if each.body.event in bodies or objects.intersection(each.body.erased)]

    def other_redactions(self, entries: Iterable[PlannedCandidate]) -> list[Signed[Redacted]]:
        """All that stand beside none of these, so that no output leaves a redaction out."""
        shown = {each.id for entry in entries for each in self.redactions_about(entry)}
        return [each for each in self.of(Redacted) if each.id not in shown]

    @property
    def no_plan(self) -> str:
        """What to say where there is none."""
        return NO_READABLE_PLAN if self.erased_plans else NO_PLAN

    def objects(self) -> Iterator[ObjectRef]:
        """Those that the facts still standing were read from."""
        for run in self.runs.values():
            for evidence in (*run.evidence.values(), *run.replacements.values()):
                yield from evidence.body.objects()

    def holds(self, candidate: str) -> bool:
        """A bundle holds only the candidates that it was made for."""
        return self.state.bundle is None or candidate in self.state.bundle.body.candidates

    def entries(self) -> dict[str, PlannedCandidate]:
        """The candidates of each plan as it now stands: by NAME, or by PLAN/NAME where plans share a name."""
        by_name: dict[str, list[PlannedCandidate]] = defaultdict(list)
        for _, revisions in sorted(self.plans.items()):
            for name, candidate in revisions[-1].body.plan.candidates.items():
                if self.holds(candidate.id):
                    by_name[name].append(PlannedCandidate(revisions[-1], name))
        return {
            name if len(entries) == 1 else entry.label: entry for name, entries in by_name.items() for entry in entries
        }

    def names_of(self, entries: Iterable[PlannedCandidate]) -> list[str]:
        """With their plans' names where the ledger has several. Of another plan, a bundle has only the header."""
        has_several = len(self.plans) > 1 or PlanFrozen.kind in self.erased_kinds
        return [entry.label if has_several else entry.name for entry in entries]

    def select(self, labels: Collection[str]) -> dict[str, PlannedCandidate]:
        """The entries that a user named, or all of them if none was named."""
        entries = self.entries()
        if not labels:
            self.require_readable()
        return {key: entry for label in labels for key, entry in self._several(label, entries).items()} or entries

    def _several(self, label: str, entries: dict[str, PlannedCandidate]) -> dict[str, PlannedCandidate]:
        """A candidate's name, even one that is gone, comes before a plan's, and both before the start of an id."""
        found = {key: entry for key, entry in entries.items() if is_among(label, entry.plan.name, entry.name)}
        if not found or self.has_named(label):
            return dict([self._resolve(label, entries)])
        plan = label.partition("/")[0]
        self.require_readable(plan if plan in self.plans else None)
        return found

    def has_named(self, name: str) -> bool:
        """Whether any revision of any plan has a candidate of this name."""
        return any(name in revision.body.plan.candidates for revision in self.revisions.values())

    def entry(self, label: str) -> PlannedCandidate:
        """For what takes a single candidate."""
        found = self._several(label, self.entries())
        if len(found) > 1:
            names = ", ".join(list(found)[:4]) + (", ..." if len(found) > 4 else "")
            raise InputError(f"'{label}' matches {len(found)} candidates ({names}), and this takes one: name it")
        return found.popitem()[1]

    def _resolve(self, label: str, entries: dict[str, PlannedCandidate]) -> tuple[str, PlannedCandidate]:
        found = {key: entry for key, entry in entries.items() if label in (entry.name, entry.label)}
        if not found and len(label) >= 4:
            found = {key: entry for key, entry in entries.items() if entry.candidate.id.startswith(label)}
        if len(found) > 1:
            raise InputError(f"'{label}' could be {' or '.join(found)}: name one of them")
        if found:
            return found.popitem()
        self.require_readable()
        if not entries:
            raise InputError(f"unknown candidate '{label}': {self.no_plan}; run `evidence plan FILE`")
        if label in self.plans and self.has_named(label):
            raise InputError(f"unknown candidate '{label}'; for the plan of that name, write {label}/")
        if self.state.bundle:
            scope = f"this bundle was made for {first_few([entry.label for entry in entries.values()], 8)} only"
            if any(
                is_among(label, plan, name) for plan, r in self.plans.items() for name in r[-1].body.plan.candidates
            ):
                raise InputError(f"{scope}, and leaves out '{label}': ask for a bundle of that, or for the ledger")
            raise InputError(f"unknown candidate '{label}': {scope}")
        if is_pattern(label):
            raise InputError(f"no candidate matches '{label}'; {nearest(label, entries)}")
        if any(name.startswith(f"{label.rpartition('/')[2]}-") for name in entries):
            raise InputError(f"unknown candidate '{label}'; {nearest(label, entries)}, and '{label}-*' names all such")
        raise InputError(f"unknown candidate '{label}'; {nearest(label, [*entries, *self.plans])}")

    def require_readable(self, plan: str | None = None) -> None:
        """Refuse to go on where a newer release wrote a revision of this plan, or without a name, of any."""
        for newer in self.newer_plans.values():
            if plan is None or plan.lower() == newer.name.lower():
                raise UpgradeError(newer.advice)

    def entry_in(self, revision: str, candidate: str) -> PlannedCandidate | None:
        """By their ids. None where the revision cannot be read, or lacks the candidate."""
        return PlannedCandidate.of(self.revisions[revision], candidate) if revision in self.revisions else None

    def latest_entries(self, plan: str) -> list[PlannedCandidate]:
        """Each pairing of a name and a recipe that the plan ever had, in the last revision that had it."""
        latest = {
            (name, candidate.id): PlannedCandidate(revision, name)
            for revision in (*self.void_revisions[plan], *self.plans[plan])
            for name, candidate in revision.body.plan.candidates.items()
        }
        return list(latest.values())

    def recipes_named(self, plan: str, name: str) -> Sequence[PlannedCandidate]:
        """Those of `latest_entries` that have this name."""
        return self._by_name.get((plan, name), ())

    def plans_with(self, candidate: str) -> Mapping[str, PlannedCandidate]:
        """By the name of each plan that has had a recipe, in order, its entry in the last revision that had it."""
        return self._by_recipe.get(candidate, {})

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[PlannedCandidate]]:
        found = defaultdict(list)
        for plan in self.plans:
            for entry in self.latest_entries(plan):
                found[plan, entry.name].append(entry)
        return found

    @cached_property
    def _by_recipe(self) -> dict[str, dict[str, PlannedCandidate]]:
        found: dict[str, dict[str, PlannedCandidate]] = defaultdict(dict)
        for plan, revisions in sorted(self.plans.items()):
            for revision in revisions:
                for candidate, name in revision.body.plan.name_by_id.items():
                    found[candidate][plan] = PlannedCandidate(revision, name)
        return found

    def with_events(self, events: Iterable[Event], state: LedgerState | None = None) -> "History":
        """As it would be if it had these too, each in the place of any that has its id, and this state."""
        return History([*self._events, *events], state or self.state)


def _in_order(events: Iterable[Event]) -> list[Event]:
    """Each log in its own order, and the logs interleaved by their clocks. That orders what is shown, and no more."""
    logs: dict[str, list[Event]] = defaultdict(list)
    for event in sorted({event.id: event for event in events}.values(), key=lambda event: (event.log, event.number)):
        logs[event.log].append(event)
    return list(heapq.merge(*logs.values(), key=lambda event: event.time))
