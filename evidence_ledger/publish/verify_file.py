"""What an auditor asks of a report or an attestation, once its ledger has been verified.

1. signed: an attestation bears the signature of a writer who might attest, and whose log was open.
2. follows: the file is what the ledger gives as of the heads that the file names.
3. current: no later event has changed a verdict that it shows, or which candidate is the best.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evidence_ledger.publish.received import EARLIER, Attestation, Report, Unreadable, normalised
from evidence_ledger.publish.report import page_of
from ledger.disk.folder import LedgerFolder
from ledger.errors import UPGRADE
from ledger.events.bodies.pins import SourcePinned
from ledger.events.event import Event
from ledger.plan.comparison import same
from ledger.schemas import dsse
from ledger.state.bundle_scope import BundleScope
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.state.siblings import in_words, siblings
from ledger.state.trust import ListedLog, Trust
from ledger.verify.as_of import as_of, is_within
from ledger.verify.full_scan import FullScan
from ledger.verify.old_copy import Lack
from ledger.verify.verification import Answer, Verification
from ledger.wording import count, first_few, short
from projections.documents import attestation, editions
from projections.documents.gate_document import gates_of
from projections.documents.models.gates import Gates
from projections.judge.ranking import ranking_of
from projections.judge.verdicts import Assessment, assess

_AROUND = 30
_LATER_KINDS = ("writer.delegating", "jobs.submitted", "recovery.added", "logs.stamped")


def answers(file: Report | Attestation | Unreadable, found: Verification, lacks: Sequence[Lack]) -> dict[str, Answer]:
    unchecked = Answer("inconclusive", ["not checked, because of an answer above"])
    said = {"follows": unchecked, "current": unchecked}
    if isinstance(file, Unreadable):
        return said | {"follows": Answer("no", [f"the {file.what} cannot be read: {file.cause}"])}
    if not found.read or any(found.answers[question].word == "no" for question in ("objects", "complete")):
        return said
    folder, scanned = found.read
    if isinstance(file, Attestation):
        said["signed"] = _signed(file, scanned.state.trust, is_bundle=bool(folder.bundle))
    if unplaced := _unplaced(file, folder, scanned):
        return said | {"follows": unplaced}
    check = _Check(file, folder, scanned)
    if unknown := check.unknown_candidates():
        return said | {"follows": unknown}
    said["follows"] = check.follows()
    return said if said["follows"].word == "no" else said | {"current": check.current(lacks)}


def _signed(file: Attestation, trust: Trust, is_bundle: bool) -> Answer:
    listed = {str(listing.key): listing for listing in trust.logs.values()}
    ours = [(each, listed[each.keyid]) for each in file.envelope.signatures if each.keyid in listed]
    if not ours:
        keys = first_few([each.keyid for each in file.envelope.signatures], 3)
        may_be_later = is_bundle and any(
            each.keyid.partition("+")[0] in file.heads for each in file.envelope.signatures
        )
        told = f"no key that this ledger lists has signed it; it names {keys or 'none'}"
        return Answer("inconclusive" if may_be_later and file.heads.keys() - trust.logs.keys() else "no", [told])
    valid = [listing for each, listing in ours if dsse.is_signed(file.envelope, each, listing.key.public)]
    if not valid:
        return Answer("no", [f"the signature of {ours[0][1].label} is wrong: the file was changed after it was signed"])
    return min(
        (_standing(file, each) for each in valid), key=lambda each: ("yes", "inconclusive", "no").index(each.word)
    )


def _standing(file: Attestation, signer: ListedLog) -> Answer:
    """A statement has no place in its signer's log, so only a closing within its heads is known to have come first."""
    by, closing = f"by {signer.label}", signer.closed_by
    if signer.only_for or signer.is_reserve:
        return Answer("no", [f"it is signed {by}, and that key may not attest"])
    if not (own := file.heads.get(signer.key.name)):
        return Answer("no", [f"it is signed {by}, whose log is not among those that it names"])
    if closing and (is_within(closing, file.heads) or own.size > (signer.counted or 0)):
        return Answer("no", [f"it is signed {by}, after that log was closed"])
    if closing and closing.log != signer.key.name:
        why = "whose key has been revoked. Nothing shows that it was signed before that: ask for a new attestation"
        return Answer("inconclusive", [f"it is signed {by}, {why}"])
    return Answer("yes", [f"{by}, as {signer.role}, with the key of {signer.key.name[:12]}"])


def _unplaced(file: Report | Attestation, folder: LedgerFolder, scanned: FullScan) -> Answer | None:
    """Unless the file's heads are an earlier state of this ledger. A bundle may simply be older than the file."""
    state = scanned.state
    if folder.founder.name not in file.heads:
        return Answer("no", ["it was made from another ledger"])
    wrong = {o: how for o, h in file.heads.items() if (how := state.disagreement(o, h.size, bytes.fromhex(h.root)))}
    if not wrong:
        return None
    details = [f"logs/{origin}: it {how}, if the file is to be believed" for origin, how in wrong.items()]
    is_ahead = all(o not in state.scans or state.scans[o].checkpoint.size < file.heads[o].size for o in wrong)
    if is_ahead and folder.bundle:
        told = "it names events that came after this bundle: ask for a newer one, made after the file"
        return Answer("inconclusive", [told, *details])
    cause = "this is an older copy, or was rolled back" if is_ahead else "a log was rewritten"
    return Answer("no", [f"it names events that this ledger lacks: {cause}, or the file was edited", *details])


@dataclass
class _Check:
    file: Report | Attestation
    folder: LedgerFolder
    now: FullScan

    @cached_property
    def then(self) -> FullScan:
        return as_of(
            self.folder, self.now, self.file.heads, self.file.bundle if isinstance(self.file, Report) else None
        )

    @cached_property
    def entries(self) -> dict[str, PlannedCandidate]:
        """Under the file's names for them. A report without any claims that there were none."""
        known = self.then.history.entries()
        found = {label: [e for e in known.values() if label in (e.name, e.label)] for label in self.file.verdicts}
        return {label: each[0] for label, each in found.items() if len(each) == 1} if found else known

    @cached_property
    def ids(self) -> set[str]:
        return {entry.candidate.id for entry in self.entries.values()}

    @cached_property
    def scope(self) -> BundleScope:
        return BundleScope.of(self.then.history, self.ids)

    @cached_property
    def document(self) -> Gates:
        return gates_of(self.then.history, self.entries)

    @cached_property
    def later(self) -> list[Event]:
        return [event for event in self.now.events if not is_within(event, self.file.heads)]

    @cached_property
    def erased_since(self) -> list[Event]:
        erased = self.now.state.erased_events.keys() - self.then.state.erased_events.keys()
        return [event for event in self.then.events if event.id in erased and event.content is None]

    def unknown_candidates(self) -> Answer | None:
        history, lacking = self.now.history, [label for label in self.file.verdicts if label not in self.entries]
        if bundle := history.state.bundle:
            held = BundleScope.of(history, bundle.body.candidates).candidates
            lacking += [label for label, entry in self.entries.items() if entry.candidate.id not in held]
        names = first_few(lacking, 5)
        if newer := next(iter(self.then.history.newer_plans.values()), None) if lacking else None:
            return Answer("inconclusive", [newer.advice])
        if lacking and bundle:
            return Answer("inconclusive", [f"this bundle does not hold {names}: ask for one that does, or the ledger"])
        if lacking and any(event.kind == "plan.frozen" for event in self.erased_since):
            return Answer("inconclusive", [f"a plan has been redacted since, and no other had {names}"])
        if lacking and self.file.made_by:  # it may be of a bundle that it does not name, where the name was unique
            return Answer(
                "inconclusive", [f"{self.file.made_by} made it, and nothing tells which candidate is {names}"]
            )
        return Answer("no", [f"the ledger had no candidate {names}"]) if lacking else None

    def follows(self) -> Answer:
        file = self.file
        events = count(sum(head.size for head in file.heads.values()), "event")
        differences = [] if file.made_by else self._differences()
        if not differences and not file.made_by:
            left_out = siblings(self.now.history, self.ids)
            shown = first_few([f"{label} ({verdict})" for label, verdict in file.verdicts.items()], 5)
            told = f"it is what the {events} that it names give for {shown or 'a ledger without candidates'}"
            return Answer("yes", [told, *([f"it leaves out {in_words(left_out)}"] if left_out else [])])
        if unsettled := list(self._why_verdicts_are_unknown()):
            return Answer("inconclusive", [*unsettled, *differences])
        if wrong := list(self._wrong_verdicts()):
            return Answer("no", wrong)
        if isinstance(file, Attestation) and (reworded := self._reworded(file)) is not None:
            [verdict] = file.verdicts.values()
            told = f"{EARLIER} worded it; its verdict, {verdict}, and observed values are what its {events} give"
            return Answer(
                "yes", [told, f"not checked, and now written otherwise: {first_few(reworded, 10) or 'nothing'}"]
            )
        if file.made_by:
            told = f"{file.made_by} made it, so only its verdicts could be checked: ask for a new one"
            return Answer("inconclusive", [told])
        if unsettled := list(self._why_pages_differ()) if isinstance(file, Report) else []:
            return Answer("inconclusive", [*unsettled, *differences])
        return Answer(
            "no", ["it is not what the ledger gives, so it was edited or made by another program", *differences]
        )

    def _statement(self) -> dict[str, Any]:
        return attestation.statement(self.then.history, *self.entries.values())

    def _differences(self) -> list[str]:
        if isinstance(self.file, Report):
            return [
                *_first_difference(self.file.text, normalised(page_of(self.folder, self.then, self.entries).decode()))
            ]
        if same(self.file.statement, given := self._statement()):
            return []
        found = editions.compare("", self.file.statement, given, [])
        return [f"its statement differs at {first_few([*found.rewritten, *found.contradicted], 5)}"]

    def _reworded(self, file: Attestation) -> list[str] | None:
        """Where it differs, if it holds by the rule for an earlier release's gates.json. In-toto's own keys must agree.

        A signer can claim any release, but the first attests to nothing in a ledger that it cannot read.
        """
        if file.made_by != EARLIER or any(each.version > 1 or each.kind in _LATER_KINDS for each in self.then.events):
            return None
        (old_keys, old), (new_keys, new) = (_parted(each) for each in (file.statement, self._statement()))
        found = editions.compare("gates.json", old, new, [])
        return [*found.rewritten] if same(old_keys, new_keys) and not found.contradicted else None

    def _wrong_verdicts(self) -> Iterator[str]:
        for label, shown in self.file.verdicts.items():
            candidate = self.document.candidates[label]
            by_earlier_rules = [each.verdict for each in candidate.earlier_rules] if self.file.made_by else []
            if shown not in (candidate.verdict, *by_earlier_rules):
                yield f"it shows {label} as {shown}, and the events that it names leave it {candidate.verdict}"
            if isinstance(self.file, Attestation):
                stated, has_failed = self.file.statement, self.file.statement["predicate"].get("result") == "FAILED"
                if not same(stated["subject"], self._statement()["subject"]) or has_failed == (shown == "qualified"):
                    yield f"its subject or its result is not that of {label}, which is {shown}"

    def _why_verdicts_are_unknown(self) -> Iterator[str]:
        if any(self.scope.needs(event) for event in self.erased_since):
            yield "an event that it rests on has been redacted since, so it cannot be built again: ask for a new one"
        if self.now.state.forked - self.then.state.forked:
            yield "a log has forked, and nothing tells whether that was known when the file was made"
        if any(event.is_newer and self.scope.needs(event) for event in self.then.events):
            yield f"it rests on events that a newer release wrote: {UPGRADE}"
        if self.file.made_by not in (None, EARLIER):
            yield f"{self.file.made_by} made it, whose rules may be others: check it with that release"

    def _why_pages_differ(self) -> Iterator[str]:
        """A page also quotes files and shows pins."""
        erased = self.now.state.erased_objects - self.then.state.erased_objects
        read = [event.body for event in self.then.events if event.body and self.ids.intersection(event.subjects)]
        quoted = {ref for body in read for ref in body.objects()}
        pins = [event for event in self.then.events if event.kind == SourcePinned.kind and event.content is None]
        if erased & quoted or any(pin in self.erased_since for pin in pins):
            yield "something that it quotes has been redacted since, so it cannot be built again: ask for a new one"
        elif self.folder.bundle and quoted.intersection(self.then.objects()) - {*self.now.objects()}:
            yield "this bundle lacks the files of a run whose writer was revoked since: check it against the ledger"
        elif self.folder.bundle and pins:
            moved = any(
                event.kind == SourcePinned.kind or self.ids.intersection(event.subjects) for event in self.later
            )
            if moved or not all(map(self.now.history.holds, self.ids)):
                yield "this bundle may lack a pin that it shows: check it against the whole ledger"

    def current(self, lacks: Sequence[Lack]) -> Answer:
        history, changed = self.now.history, list[str]()
        present = {label: _present(history, entry) for label, entry in self.entries.items()}
        for label, entry in present.items():
            if not entry or entry.candidate.id != self.entries[label].candidate.id:
                changed.append(f"{label} now has another recipe" if entry else f"{label} is no longer in its plan")
        if changed:
            return Answer("no", changed)
        entries = {label: entry for label, entry in present.items() if entry}
        document = gates_of(history, entries)
        shown, reached = _verdicts_in(self.document) | dict(self.file.verdicts), _verdicts_in(document)
        if any(self.scope.needs(event) for event in self.erased_since):
            shown = dict(self.file.verdicts)
        if isinstance(self.file, Attestation):
            shown["its result"] = str(self.file.statement["predicate"].get("result"))
            reached["its result"] = attestation.statement(history, *entries.values())["predicate"]["result"]
        changed = [
            f"{name} is now {reached[name]}, not {was}" for name, was in shown.items() if reached.get(name, was) != was
        ]
        added = self._added() if isinstance(self.file, Report) else []
        unseen: list[str] = []
        if isinstance(self.file, Report) and not self.file.made_by:
            rivals = [entry for entry in added if entry.plan.name in self._chosen_from_all]
            changed += self._other_choices([*entries.values(), *(e for e in rivals if history.holds(e.candidate.id))])
            unseen += _unseen_rivals(history, rivals)
        if changed:
            return Answer("no", changed)
        if lacks or unseen:
            return Answer("inconclusive", [*map(str, lacks), *unseen])
        about = sum(not self.ids.isdisjoint(event.subjects) for event in self.later)
        when = " as of this bundle" if self.folder.bundle else ""
        told = f"its verdicts stand{when}; later events about its candidates: {about:,}"
        since = [f"added since, and not in it: {first_few([each.label for each in added], 5)}"] if added else []
        return Answer("yes", [told, *since, *_lesser_changes(self.document, document)])

    @cached_property
    def _chosen_from_all(self) -> set[str]:
        """The plans of which it shows every candidate, and so recommends one or says that there is none to choose."""
        shown = {(entry.plan.name, entry.candidate.id) for entry in self.entries.values()}
        plans = {entry.plan.name: entry.plan for entry in self.entries.values() if entry.plan.objective}
        return {name for name, plan in plans.items() if all((name, each) in shown for each in plan.candidate_ids)}

    def _added(self) -> list[PlannedCandidate]:
        """The recipes that its plans have gained."""
        then = {entry.plan.name: entry.plan for entry in self.entries.values()}
        latest = (self.now.history.plans[plan][-1] for plan in then)
        now = (PlannedCandidate(revision, name) for revision in latest for name in revision.body.plan.candidates)
        return [entry for entry in now if entry.candidate.id not in then[entry.plan.name].candidate_ids]

    def _other_choices(self, entries: Iterable[PlannedCandidate]) -> Iterator[str]:
        """More runs, a blocking finding or a new candidate can change the best, and leave every verdict as it was."""
        now, own = _best_of(self.now.history, entries), {entry.label for entry in self.entries.values()}
        for plan, shown in _best_of(self.then.history, self.entries.values()).items():
            best = now.get(plan)
            if best and f"{plan}/{best}" not in own:
                yield f"{best} has been added to {plan} since, and is better than {shown or 'any that it shows'}"
            # Where what it rests on cannot be read as it was, it may have shown a best that is not found again.
            elif best != shown and (shown or not any(self._why_verdicts_are_unknown())):
                yield f"the best of its candidates of {plan} is now {best or 'none'}, not {shown or 'none'}"


def _present(history: History, entry: PlannedCandidate) -> PlannedCandidate | None:
    revisions = history.plans.get(entry.plan.name)
    return (
        PlannedCandidate(revisions[-1], entry.name)
        if revisions and entry.name in revisions[-1].body.plan.candidates
        else None
    )


def _verdicts_in(document: Gates) -> dict[str, str]:
    """Those of the candidates, and of the baselines and others that stand beside them."""
    beside = [other for plan in document.plans.values() for other in plan.withdrawn]
    for each in document.candidates.values():
        beside += [*each.earlier_recipes, *each.other_plans, *filter(None, [each.baseline])]
    own = {each.id: each.plan for each in document.candidates.values()}
    return {label: each.verdict for label, each in document.candidates.items()} | {
        f"{each.plan}/{each.name} ({short(each.id)})": each.verdict for each in beside if own.get(each.id) != each.plan
    }


def _best_of(history: History, entries: Iterable[PlannedCandidate]) -> dict[str, str | None]:
    """By each plan that has an objective, the one of these that a report puts first."""
    by_plan: dict[str, list[Assessment]] = {}
    for entry in entries:
        by_plan.setdefault(entry.plan.name, []).append(assess(history, entry))
    rankings = {plan: ranking_of(history, assessments) for plan, assessments in by_plan.items()}
    return {plan: ranking.best.name if ranking.best else None for plan, ranking in rankings.items() if ranking}


def _unseen_rivals(history: History, rivals: Sequence[PlannedCandidate]) -> Iterator[str]:
    """A bundle shows how often a candidate that it leaves out was run, and not how well."""
    labels = {entry.label for entry in rivals}
    if run := [each for each in siblings(history) if each.runs and f"{each.plan}/{each.name}" in labels]:
        yield f"one that was added since may now be the best, and this bundle leaves out {in_words(run)}"


def _lesser_changes(then: Gates, now: Gates) -> Iterator[str]:
    for label, old in then.candidates.items():
        new = now.candidates[label]
        for retraction in (each for each in new.retracted if each not in old.retracted):
            yield f"run {short(retraction.run)} of {label} has been retracted since: {retraction.reason}"
        if old.promoted != new.promoted:
            yield f"{label} {'has been promoted since' if new.promoted else 'is no longer promoted'}"
        if then.plans[old.plan].revision != now.plans[old.plan].revision:
            yield f"the plan of {label} has been revised since"
        for name, gate in old.gates.items():
            if name in new.gates and new.gates[name].state != gate.state:
                yield f"the gate {name} of {label} is now {new.gates[name].state}, not {gate.state}"


def _parted(statement: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """In-toto's keys, and ours in the shape of a gate document."""
    predicate = dict(statement["predicate"])
    ours = predicate.pop("evidenceLedger")
    return {**statement, "predicate": predicate}, {
        "plans": {"": ours.get("plan")},
        "candidates": {"": ours["candidate"]},
    }


def _first_difference(found: str, given: str) -> Iterator[str]:
    if found != given:
        unequal = (at for at, (one, other) in enumerate(zip(found, given, strict=False)) if one != other)
        at = next(unequal, min(len(found), len(given)))
        has, gives = (" ".join(text[max(at - _AROUND, 0) : at + _AROUND].split()) for text in (found, given))
        line = found.count("\n", 0, at) + 1
        yield f"line {line:,} has `{has}`, where the ledger gives `{gives}`"
