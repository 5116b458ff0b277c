"""Committing a review: whom it is about, what it cites, and which earlier one it supersedes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from collectors.privacy.credentials import mask_text
from collectors.reviews import notes, reading
from collectors.reviews.classifications import classified
from collectors.reviews.reading import ReviewFile, WrittenFinding, WrittenProbe, WrittenReview
from collectors.reviews.references import Resolver
from ledger.errors import InputError, nearest, prefixed
from ledger.events import versions
from ledger.events.bodies.pins import PINS
from ledger.events.bodies.plans import NewerPlanFrozen
from ledger.events.bodies.reviews import REVIEWS, BreakageProbe, Finding, Reference, ReviewRecorded, Source
from ledger.index.index import Index, open_index
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.wording import first_few
from ledger.write.commit import Commit
from ledger.write.writer import Writer


@dataclass(frozen=True)
class RecordedReview:
    event: str
    body: ReviewRecorded
    entries: Sequence[PlannedCandidate]
    changed: bool


def record(writer: Writer, path: Path) -> RecordedReview:
    """The same review of the same bytes changes nothing, as long as the earlier one stands."""
    with prefixed(f"{path}: "):
        file = reading.load(path)
        written = file.written
        if written.supersedes:
            writer.require("approver", "supersede a review")
        with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
            history = index.history([REVIEWS, PINS])
            entries, pins = _subjects(history, written), [pin.body for pin in history.pins()]
            body = _body(file, entries, Resolver(writer, commit, path.parent, pins))
            if written.supersedes:
                _check_targets(written, entries)
                body = _superseding(body, written.supersedes, history, index)
            reviews = history.of(ReviewRecorded)
            superseded = {review.body.supersedes for review in reviews}
            earlier = next((each.id for each in reviews if each.body == body and each.id not in superseded), None)
            return RecordedReview(earlier or _add(commit, body), body, entries, changed=not earlier)


def _add(commit: Commit, body: ReviewRecorded) -> str:
    """A release that cannot read a review holds back only the candidates in its header, and not those added later."""
    event = commit.add(body)
    if versions.to_write(body) > 1 and body.whole_plan and any(finding.blocks for finding in body.findings):
        commit.add(NewerPlanFrozen(plan=body.plan))
    return event


def _subjects(history: History, written: WrittenReview) -> list[PlannedCandidate]:
    if not history.plans:
        raise InputError("the ledger has no plan to review yet; run `evidence plan FILE`")
    if written.plan and written.plan not in history.plans:
        raise InputError(f"plan: unknown plan '{written.plan}'; {nearest(written.plan, history.plans)}")
    entries = [entry for entry in history.entries().values() if written.plan in (None, entry.plan.name)]
    names = {name for entry in entries for name in (entry.name, entry.label)}
    for name in written.candidates:
        if name not in names:
            raise InputError(f"candidates: unknown candidate '{name}'; {nearest(name, sorted(names))}")
    chosen = [e for e in entries if not written.candidates or {e.name, e.label}.intersection(written.candidates)]
    if len(plans := sorted({entry.plan.name for entry in chosen})) > 1:
        raise InputError(f"plan: a review is about one plan; say which of {', '.join(plans)}")
    return chosen


def _body(file: ReviewFile, entries: Sequence[PlannedCandidate], resolver: Resolver) -> ReviewRecorded:
    written = file.written

    def resolved(place: str, references: Sequence[str]) -> list[Source]:
        sources = []
        for at, reference in enumerate(references):
            with prefixed(f"{place}.{at}: '{mask_text(reference)[:200]}': "):
                sources.append(resolver.resolve(reference))
        return sources

    def keys(place: str, remark: WrittenFinding | WrittenProbe, could_block: bool = False) -> dict[str, object]:
        with prefixed(f"{place}.classification: "):
            classification = classified(remark.classification, could_block)
        return {**dict(remark), **classification, **_citing(resolved(f"{place}.references", remark.references))}

    findings = [
        Finding.model_validate(
            keys(file.place("findings", at), each, each.severity == "blocking") | {"id": each.id or f"F{at + 1}"}
        )
        for at, each in enumerate(written.findings)
    ]
    for name, uses in Counter(finding.id for finding in findings).items():
        if uses > 1:
            raise InputError(f"{file.place('findings')}: {uses} have the id {name}; give each its own")
    return ReviewRecorded(
        plan=entries[0].revision.id,
        candidates=sorted({entry.candidate.id for entry in entries}),
        whole_plan=not written.candidates,
        implementer=written.implementer,
        reviewer=written.reviewer,
        scope=written.scope,
        findings=findings,
        breakage_probes=[
            BreakageProbe.model_validate(keys(f"breakage_probes.{at}", each))
            for at, each in enumerate(written.breakage_probes)
        ],
        advisory_priors=written.advisory_priors,
        reviewed=resolved(file.place("reviewed"), written.reviewed),
        primary_sources=resolved(file.place("primary_sources"), written.primary_sources),
        notes=notes.to_store(written.notes),
    )


def _citing(sources: list[Source]) -> dict[str, object]:
    """In version 1's key where that can hold them all."""
    references = [
        Reference(file=each.file, line=each.line, last_line=each.last_line)
        for each in sources
        if each.file and each.line and not each.is_link
    ]
    return {"references": references} if len(references) == len(sources) else {"references": [], "sources": sources}


def _check_targets(written: WrittenReview, entries: Sequence[PlannedCandidate]) -> None:
    """Notes choose no subjects, so a review must not seem to lift a block for a few alone, and lift it for all."""
    for place, names in () if written.candidates else notes.seeming_subjects(written.notes):
        if others := [entry.name for entry in entries if entry.name not in names]:
            raise InputError(
                f"supersedes: that would also hold for {first_few(others, 5)}, which `{place}` lacks: "
                "list the subjects in `candidates`, at the top of the file"
            )


def _superseding(body: ReviewRecorded, given: str, history: History, index: Index) -> ReviewRecorded:
    try:
        earlier = index.event(given, of="a review")
        plans = {event: revision.body.plan.name for event, revision in history.revisions.items()}
        plans |= {event.id: plans[body.plan] for event in history.erased_revisions(plans[body.plan])}
        if not isinstance(earlier.body, ReviewRecorded) or plans.get(earlier.body.plan) != plans[body.plan]:
            raise InputError(f"{given} is no review of this plan; `evidence log --kind 'review.*'` lists them")
        if not body.may_supersede(earlier.body):
            raise InputError("an independent review can be superseded only by another independent one")
    except InputError as error:
        raise InputError(f"supersedes: {error}") from None
    return body.model_copy(update={"supersedes": earlier.id})
