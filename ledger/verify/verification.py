"""What an auditor asks of a ledger. Nothing here writes, and nothing is taken from an index.

1. authentic: each listed log hashes to its checkpoint and each body to its header, and no event exceeds its role.
2. objects: each object that an event refers to is there, with both digests and its size, or has a tombstone.
3. trusted: an owner's key is one that the auditor got from elsewhere.
4. consistent: each log extends the checkpoint that the auditor pinned, and none has forked.
5. complete: no listed log is absent or shorter than was signed, and no body in scope is absent without a tombstone.
6. supported: the facts are what their bytes give. The parsers are passed in.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.errors import UPGRADE, DamageError
from ledger.events.bodies.base import Head, ObjectRef
from ledger.events.bodies.trust import Redacted
from ledger.state.bundle_scope import BundleScope
from ledger.state.history import History
from ledger.state.ledger_state import LedgerState
from ledger.state.run import Run
from ledger.tlog.note import Checkpoint, VerifierKey
from ledger.verify import stray_objects
from ledger.verify.full_scan import FullScan, full_scan
from ledger.wording import first_few, short

QUESTIONS = ("authentic", "objects", "trusted", "consistent", "complete", "supported")


@dataclass(frozen=True)
class Answer:
    word: Literal["yes", "no", "inconclusive", "not_asked", "excerpt"]
    details: Sequence[str]

    @classmethod
    def unless(cls, problems: Sequence[str], *otherwise: str) -> "Answer":
        return cls("no", problems) if problems else cls("yes", otherwise)


DeepCheck = Callable[[LedgerFolder, History], Answer]


@dataclass(frozen=True)
class Verification:
    answers: dict[str, Answer]
    owner: VerifierKey | None = None
    checkpoints: Sequence[Checkpoint] = ()
    notes: Sequence[str] = ()
    read: tuple[LedgerFolder, FullScan] | None = None
    """For further questions. None for a proof, and where a log is not authentic."""

    @property
    def result(self) -> Literal["yes", "no", "inconclusive"]:
        words = {answer.word for answer in self.answers.values()}
        return "no" if "no" in words else "inconclusive" if "inconclusive" in words else "yes"


def verified_scan(folder: LedgerFolder, folded: bool = False) -> FullScan:
    """For whatever signs or publishes: a ledger whose logs are authentic and complete, and that has all its objects."""
    scanned = full_scan(folder, folded)
    if problems := _lacking(scanned) or _object_problems(folder, scanned.objects()):
        raise DamageError(problems[0])
    return scanned


def verified_history(folder: LedgerFolder) -> History:
    return verified_scan(folder).history


def verify(
    path: Path,
    home: Home,
    trust: Sequence[VerifierKey] = (),
    pins: Mapping[str, bytes] | None = None,
    deep: DeepCheck | None = None,
    opened: Callable[[Path], LedgerFolder] = LedgerFolder,
) -> Verification:
    """`opened` is passed in, as it starts git."""
    answers = dict.fromkeys(QUESTIONS, Answer("inconclusive", ["not checked, because a log is not authentic"]))
    if deep is None:
        answers["supported"] = Answer("not_asked", ["--deep derives every fact again from its bytes"])
    try:
        folder = opened(path)
        scanned = full_scan(folder, folded=True)
    except DamageError as damage:
        return Verification(answers | {"authentic": Answer("no", [str(damage)])})

    found, checkpoints = scanned.state, [log.checkpoint for log in scanned.logs.values()]
    overstepping = [f"{e.place}: {found.trust.objection(e)}" for e in scanned.events if found.trust.oversteps(e)]
    events = sum(checkpoint.size for checkpoint in checkpoints)
    answers["authentic"] = Answer.unless(overstepping, f"signed events: {events:,}; logs: {len(checkpoints)}")
    redacted = f"; redacted: {len(found.erased_objects):,}" if found.erased_objects else ""
    objects = scanned.objects()
    intact = f"matching both digests: {len(objects):,}{redacted}"
    answers["objects"] = Answer.unless(_object_problems(folder, objects), intact)
    answers["trusted"] = trusted(found.trust.vouching(), trust, home, [each.key for each in found.trust.logs.values()])
    answers["consistent"] = _consistent(found, pins)
    answers["complete"] = Answer.unless(_lacking(scanned), _extent(scanned))
    if deep is not None and answers["objects"].word == "yes":
        answers["supported"] = deep(folder, scanned.history)
    elif deep is not None:
        answers["supported"] = Answer("inconclusive", ["not checked, because objects are absent or changed"])
    notes = [*found.notes, *_notes(folder, scanned)]
    return Verification(answers, found.trust.owner, checkpoints, notes, (folder, scanned))


def trusted(
    owners: Sequence[VerifierKey], given: Sequence[VerifierKey], home: Home, writers: Sequence[VerifierKey] = ()
) -> Answer:
    """A writer's own key shows nothing, for anyone can list it; but neither does it show a forgery."""
    if given:
        wrong = [] if set(owners) & set(given) else [f"the owner's key is {owners[-1]}, not the one given"]
        whose = "the owner's or a former owner's" if len(owners) > 1 else "the owner's"
        return Answer.unless(wrong, f"the key given is {whose}")
    if any(map(home.private_key, owners)):
        return Answer("yes", ["the owner's key is your own"])
    if not home.keys() or any(map(home.private_key, writers)):
        return Answer("inconclusive", ["no key to compare with: get the owner's key from them, and give --trust KEY"])
    return Answer("no", [f"the owner's key is not one in {home.path}; for another's ledger, give --trust KEY"])


def _object_problems(folder: LedgerFolder, objects: Sequence[ObjectRef]) -> list[str]:
    return list(folder.object_problems(objects).values())


def _lacking(scanned: FullScan) -> list[str]:
    found = scanned.state
    scope = BundleScope.of(scanned.history, found.bundle.body.candidates) if found.bundle else None
    bodiless = (event for event in scanned.events if event.content is None and (scope is None or scope.needs(event)))
    return [
        *(gap.problem for gap in found.gaps),
        *(
            f"{event.place}: the body is absent, and no redaction accounts for it"
            for event in bodiless
            if not (event.id in found.erased_events and event.is_erasable) and not found.trust.is_idle(event)
        ),
    ]


def _extent(scanned: FullScan) -> str:
    if not (bundle := scanned.state.bundle):
        return "every listed log is there, and every event has its body or a redaction on record"
    names = first_few(scanned.history.names_of(scanned.history.entries().values()), 8)
    return f"for {names} only, as of the logs that {bundle.event.log} signed for at {bundle.event.time}"


def pinned_heads(found: LedgerState, pins: Mapping[str, bytes]) -> tuple[dict[str, Head], list[str]]:
    """The heads that the pinned checkpoints sign, and how the ledger fails to extend them."""
    heads, problems = {}, []
    for origin, note in pins.items():
        if origin not in found.trust.logs:
            problems.append(
                f"logs/{origin}: the checkpoint file has it, and it has been removed or is not a log of this ledger"
            )
            continue
        try:
            pinned = Checkpoint.open(note, found.trust.logs[origin].key)
            heads[origin] = Head(size=pinned.size, root=pinned.root.hex())
        except ValueError as error:
            problems.append(f"logs/{origin}: the saved checkpoint is not signed by this log's key: {error}")
            continue
        if wrong := found.disagreement(origin, pinned.size, pinned.root):
            problems.append(f"logs/{origin}: rolled back or rewritten since the saved checkpoint: it {wrong}")
    return heads, problems


def _consistent(found: LedgerState, pins: Mapping[str, bytes] | None) -> Answer:
    heads, problems = pinned_heads(found, pins or {})
    problems[:0] = [gap.problem for gap in found.forks]
    past = sum(scan.checkpoint.size for scan in found.scans.values()) - sum(head.size for head in heads.values())
    if pins is None and not problems:
        return Answer("not_asked", ["--extends or --pin detects a ledger that was rolled back or rewritten"])
    if not pins and not problems:
        return Answer("not_asked", [f"there was no checkpoint file yet; events: {past:,}"])
    return Answer.unless(problems, f"each event log extends its saved checkpoint; events since: {past:,}")


def _notes(folder: LedgerFolder, scanned: FullScan) -> Iterator[str]:
    found = scanned.state
    for origin, each in scanned.logs.items():
        if (counted := found.trust.logs[origin].counted) is not None and counted < each.checkpoint.size:
            yield f"logs/{origin}: events that came after it was closed are ignored: {each.checkpoint.size - counted:,}"
    for event, reason in scanned.history.disregarded():
        if not found.trust.objection(event):
            yield f"{event.place}: it is ignored: {reason}"
    yield from _claimed_twice(scanned.history)
    yield from stray_objects.remarks(folder, scanned)
    for kind in sorted({event.kind for event in scanned.events if event.is_newer}):
        yield f"this release cannot read some {kind} events, so whoever they concern cannot be qualified: {UPGRADE}"
    for event in scanned.events:
        if isinstance(event.body, Redacted) and found.trust.objection(event):
            yield f"{event.place}: this redaction is ignored: restore what it erased, or redact that again"
    for ref in sorted(found.erased_objects, key=str):
        if folder.objects.path(ref.blake3).exists():
            yield f"{ref} was redacted and is still on disk; `evidence redact` erases it again"


def _claimed_twice(history: History) -> Iterator[str]:
    """`collect` refuses or marks another candidate's result, but cannot know of one that was collected offline."""
    first: dict[str, Run] = {}
    for run in (run for run in history.runs.values() if run.mode == "asserted" and not (run.retracted or run.late)):
        for role, evidence in run.evidence.items():
            if role not in ("log", "gpu") and not evidence.body.shared:
                other = first.setdefault(evidence.body.fingerprint, run)
                if other.started.body.candidate != run.started.body.candidate:
                    yield (
                        f"the {role} of {run.entry.label} (run {short(run.id)}) is also evidence for "
                        f"{other.entry.label} (run {short(other.id)}), and is not marked as shared"
                    )
