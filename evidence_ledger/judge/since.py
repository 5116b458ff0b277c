"""What has changed since an auditor's pin: the verdicts, and the events that someone should look at."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.keys import with_names
from evidence_ledger.judge.since_output import Change, Since, VerdictChange
from ledger.errors import prefixed
from ledger.events.bodies import KINDS
from ledger.events.bodies.plans import PlanFrozen
from ledger.events.bodies.runs import FactsObserved, RunStarted
from ledger.events.bodies.trust import AdminEvent, LogClosed, OwnerRotated, WriterAdded
from ledger.events.event import Event
from ledger.plan.labels import is_among
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.tlog.checkpoint_file import read_kept_pins
from ledger.verify.as_of import as_of, is_within
from ledger.verify.full_scan import full_scan
from ledger.verify.verification import pinned_heads
from ledger.wording import count, first_few, mode_in_words, short
from projections.documents import change_words
from projections.documents.amendments import amendments
from projections.judge.verdicts import Verdict, assess, ids_needed

_WORDS = {
    "plan.frozen": "plan",
    "run.started": "new run",
    "facts.observed": "earlier run changed",
    "run.retracted": "retraction",
    "bytes.redacted": "redaction",
    "candidate.pruned": "pruning",
    "pruning.retracted": "pruning retracted",
    "candidate.promoted": "promotion",
    "review.recorded": "review",
    "writer.added": "writer added",
    "writer.delegating": "key may delegate",
    "log.closed": "writer revoked",
    "recovery.added": "recovery key added",
    "owner.rotated": "new owner",
    "owner.recovered": "new owner",
    "logs.stamped": "timestamp",
}
_ROUTINE = ("log.opened", "logs.seen", "jobs.submitted", "bundle.made", "owner.accepted", "plan.newer")


def since(ledger: Handle, pin: Path, labels: Sequence[str], reached: Mapping[tuple[str, str], Verdict]) -> Since:
    """`reached` has the present verdicts of the candidates that `labels` name, by plan and name."""
    with prefixed("--since: "):
        pins = read_kept_pins(pin, ledger.folder.founder.name)
    scanned = full_scan(ledger.folder)
    state, now = scanned.state, scanned.history
    heads, lost = pinned_heads(state, pins)
    if lost:
        ledger.notify(f"this ledger does not extend {pin}: events were lost or rewritten, and may hold a failure")
    # Of a log that was rewritten, any event may be new.
    heads = {o: head for o, head in heads.items() if not state.disagreement(o, head.size, bytes.fromhex(head.root))}
    new = {event.id: state.honoured(event) for event in scanned.events if not is_within(event, heads)}
    asked = [
        entry
        for plan in now.plans
        for entry in now.latest_entries(plan)
        if not labels or (plan, entry.name) in reached or any(is_among(each, plan, entry.name) for each in labels)
    ]
    ids = ids_needed(now, asked) if labels else None
    about = (event for event in new.values() if ids is None or not event.subjects or ids.intersection(event.subjects))
    names = _names(now)
    return Since(
        lost=[with_names(problem, state.trust) for problem in lost],
        events=sum(head.size for head in state.heads.values()) - sum(head.size for head in heads.values()),
        verdicts=[] if lost else [*_verdicts(as_of(ledger.folder, scanned, heads).history, now, asked, reached)],
        changes=[
            _change(now, event, names)
            for event in sorted(about, key=lambda event: (event.time, event.log, event.number))
            if _is_notable(event, new)
        ],
    )


def _verdicts(
    then: History, now: History, asked: Sequence[PlannedCandidate], reached: Mapping[tuple[str, str], Verdict]
) -> Iterator[VerdictChange]:
    earlier, present = ({(e.plan.name, e.name): e for e in each.entries().values()} for each in (then, now))
    erased = [doubt.event for doubt in then.doubts() if doubt.event.id in now.state.erased_events]
    unknown = {subject for event in erased if event.id not in then.state.erased_events for subject in event.subjects}
    for place in dict.fromkeys((entry.plan.name, entry.name) for entry in asked if now.holds(entry.candidate.id)):
        old, new = earlier.get(place), present.get(place)
        if not new and place[1] in now.plans[place[0]][-1].body.plan.candidates:
            continue
        if not (entry := old or new):
            yield from _come_and_gone(then, now, [each for each in asked if (each.plan.name, each.name) == place][-1])
            continue
        is_unknown = not unknown.isdisjoint(ids_needed(then, [old]) if old else [entry.candidate.id])
        before = "unknown" if is_unknown else assess(then, old).verdict if old else "absent"
        after = reached.get(place) or (assess(now, new).verdict if new else "absent")
        remark = "with another recipe" if old and new and old.candidate.id != new.candidate.id else None
        if before != after or remark:
            yield VerdictChange(plan=place[0], name=place[1], before=before, after=after, remark=remark)
    for candidate in sorted(now.lost_candidates() & unknown):
        gone = "its plan was redacted"
        yield VerdictChange(plan="?", name=short(candidate), before="unknown", after="absent", remark=gone)


def _come_and_gone(then: History, now: History, entry: PlannedCandidate) -> Iterator[VerdictChange]:
    if any(run.id not in then.runs for run in now.runs_of(entry)):
        remark = f"it was run, and taken out of its plan as {assess(now, entry).verdict}"
        yield VerdictChange(plan=entry.plan.name, name=entry.name, before="absent", after="absent", remark=remark)


def _is_notable(event: Event, new: Mapping[str, Event]) -> bool:
    """A new run stands for all of its events. The ledger's own business is told unless it is known to be routine."""
    if event.kind == FactsObserved.kind:
        return isinstance(event.body, FactsObserved) and event.body.run not in new
    is_business = event.kind in KINDS and issubclass(KINDS[event.kind], AdminEvent)
    return event.kind in _WORDS or event.is_newer or (is_business and event.kind not in _ROUTINE)


def _names(history: History) -> dict[str, str]:
    """By a candidate's id."""
    return {entry.candidate.id: entry.label for plan in history.plans for entry in history.latest_entries(plan)}


def _change(history: History, event: Event, names: Mapping[str, str]) -> Change:
    trust = history.state.trust
    what, text = _WORDS.get(event.kind, event.kind), event.body.summary() if event.body else "its body is not here"
    match event.body:
        case PlanFrozen(plan=plan):
            found = amendments(history, plan.name) if plan.name in history.plans else []
            changes = change_words.lines(c for each in found if each.revision.id == event.id for c in each.changes)
            what = "amendment" if changes else what
            text = f"{plan.name}: {'; '.join(changes) or count(len(plan.candidates), 'candidate')}"
        case RunStarted(mode=mode):
            text = f"run {short(event.id)}, {mode_in_words(mode)}"
        case WriterAdded(key=key, role=role):
            text = f"{trust.label(key.partition('+')[0])}, as {role}"
        case LogClosed(log=origin, size=size, reason=reason):
            text = f"{trust.label(origin)}, after {count(size, 'event')}: {reason}"
        case OwnerRotated(key=key):
            text = f"{trust.label(key.partition('+')[0])}, with the key {key}"
        case AdminEvent():
            text = with_names(text, trust)
    if event.subjects and not isinstance(event.body, PlanFrozen):
        text = f"{first_few([names.get(each, short(each)) for each in event.subjects], 3)}: {text}"
    if objection := trust.objection(event):
        text += f"; it is ignored: {objection}"
    return Change(
        event=event.id,
        kind=event.kind,
        time=event.time,
        log=event.log,
        writer=trust.label(event.log),
        role=trust.role_of(event),
        what=what,
        text=text,
    )
