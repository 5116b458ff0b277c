"""What an auditor asks of a ledger. Nothing here writes, and nothing is taken from an index.

1. authentic: the owner's log hashes to its signed checkpoint, and each body to its header.
2. objects: each object that an event refers to is there, with both digests and its size.
3. trusted: the owner's key is one that the auditor got from elsewhere.
4. consistent: the log extends the checkpoint that the auditor pinned.
5. complete: no body is absent.
6. supported: the facts are what their bytes give. The parsers are passed in.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ledger.bodies.base import ObjectRef
from ledger.bodies.files import ObjectStored
from ledger.errors import DamageError
from ledger.event import Event
from ledger.folder import LedgerFolder
from ledger.history import History
from ledger.home import Home
from ledger.merkle import Frontier
from ledger.note import Checkpoint, VerifierKey

QUESTIONS = ("authentic", "objects", "trusted", "consistent", "complete", "supported")


@dataclass(frozen=True)
class Answer:
    word: Literal["yes", "no", "inconclusive", "not_asked"]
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

    @property
    def result(self) -> Literal["yes", "no", "inconclusive"]:
        words = {answer.word for answer in self.answers.values()}
        return "no" if "no" in words else "inconclusive" if "inconclusive" in words else "yes"


@dataclass
class _Walk:
    """What one pass over the owner's log leaves to be looked at."""

    checkpoint: Checkpoint
    end: int = 0
    roots: dict[int, bytes] = field(default_factory=dict)
    objects: dict[ObjectRef, None] = field(default_factory=dict)
    bodiless: list[str] = field(default_factory=list)
    unknown_kinds: set[str] = field(default_factory=set)
    events: list[Event] = field(default_factory=list)


def _walk(folder: LedgerFolder, root_at: int | None, keep_events: bool) -> _Walk:
    log, frontier = folder.log, Frontier()
    walk = _Walk(log.checkpoint(folder.owner))
    for event, _, end in log.read(walk.checkpoint, frontier):
        walk.end = end
        if frontier.size == root_at:
            walk.roots[frontier.size] = frontier.root()
        if event.body is not None:
            walk.objects.update(dict.fromkeys(event.body.objects()))
        elif event.content is None:
            walk.bodiless.append(f"{event.place}: the body is absent, and no tombstone accounts for it")
        elif not event.is_users:
            walk.unknown_kinds.add(event.kind)
        if keep_events and not event.is_users and not isinstance(event.body, ObjectStored):
            walk.events.append(event)
    return walk


def _object_problems(folder: LedgerFolder, walk: _Walk) -> list[str]:
    return [problem for ref in walk.objects if (problem := folder.object_problem(ref))]


def verified_history(folder: LedgerFolder) -> History:
    """For whatever publishes: the events of a ledger that is authentic and complete, and has all its objects."""
    walk = _walk(folder, None, keep_events=True)
    if problems := walk.bodiless or _object_problems(folder, walk):
        raise DamageError(problems[0])
    return History(walk.events, [walk.checkpoint])


def verify(
    path: Path,
    home: Home,
    trust: Sequence[VerifierKey] = (),
    pins: Mapping[str, bytes] | None = None,
    deep: DeepCheck | None = None,
) -> Verification:
    answers = dict.fromkeys(QUESTIONS, Answer("inconclusive", ["not checked, because the log is not authentic"]))
    if pins is None:
        answers["consistent"] = Answer("not_asked", ["--pin FILE detects a ledger that was rolled back or rewritten"])
    if deep is None:
        answers["supported"] = Answer("not_asked", ["--deep derives every fact again from its bytes"])
    try:
        folder = LedgerFolder(path)
        answers["trusted"] = _trusted(folder.owner, trust, home)
        pinned, strangers = _open_pins(folder.owner, pins or {})
        walk = _walk(folder, pinned.size if pinned else None, keep_events=deep is not None)
    except DamageError as damage:
        return Verification(answers | {"authentic": Answer("no", [str(damage)])})

    size = walk.checkpoint.size
    answers["authentic"] = Answer("yes", [f"events under the owner's signature: {size:,}"])
    answers["objects"] = Answer.unless(_object_problems(folder, walk), f"matching both digests: {len(walk.objects):,}")
    answers["complete"] = Answer.unless(walk.bodiless, "every event has its body")
    if pins is not None:
        answers["consistent"] = Answer("no", strangers) if strangers else _consistent(pinned, walk)
    if deep is not None and answers["objects"].word == "yes":
        answers["supported"] = deep(folder, History(walk.events))
    elif deep is not None:
        answers["supported"] = Answer("inconclusive", ["not checked, because objects are absent or changed"])
    return Verification(answers, folder.owner, [walk.checkpoint], _notes(folder, walk))


def _trusted(owner: VerifierKey, trust: Sequence[VerifierKey], home: Home) -> Answer:
    if trust:
        wrong = [] if owner in trust else [f"the owner's key is {owner}, not the one given"]
        return Answer.unless(wrong, "the owner's key is the one given")
    if home.key() is None:
        return Answer("inconclusive", ["no key to compare with: get the owner's key from them, and give --trust KEY"])
    wrong = (
        [] if home.holds(owner) else [f"the owner's key is not the one in {home.path}; for another's, give --trust KEY"]
    )
    return Answer.unless(wrong, "the owner's key is your own")


def _open_pins(owner: VerifierKey, pins: Mapping[str, bytes]) -> tuple[Checkpoint | None, list[str]]:
    """The pin on the owner's log, and what is wrong with any other."""
    pinned, problems = None, []
    for origin, note in pins.items():
        if origin != owner.name:
            problems.append(f"logs/{origin}: it was pinned, and is not a log of this ledger")
            continue
        try:
            pinned = Checkpoint.open(note, owner)
        except ValueError as error:
            problems.append(f"logs/{origin}: the pinned checkpoint is not this log's key's: {error}")
    return pinned, problems


def _consistent(pinned: Checkpoint | None, walk: _Walk) -> Answer:
    now = walk.checkpoint
    if pinned is None:
        return Answer("not_asked", [f"nothing was pinned yet; events past the pin: {now.size:,}"])
    if now.size < pinned.size:
        return Answer("no", [f"logs/{now.origin}: rolled back to {now.size:,} events from the pinned {pinned.size:,}"])
    if walk.roots.get(pinned.size) != pinned.root:
        return Answer("no", [f"logs/{now.origin}: its first {pinned.size:,} events are not the pinned ones"])
    return Answer("yes", [f"the log extends the pinned checkpoint; events past the pin: {now.size - pinned.size:,}"])


def _notes(folder: LedgerFolder, walk: _Walk) -> list[str]:
    log = folder.log
    return [
        *(
            f"{log.name_of(path)}: the bytes from offset {start:,} lie past the checkpoint; "
            "they were never committed, and are ignored"
            for path, start in log.uncommitted(walk.checkpoint.size, walk.end)
        ),
        *(
            f"logs/{other.origin}: the owner has not listed this log, so its events count for nothing"
            for other in folder.logs()
            if other.origin != log.origin
        ),
        *(
            f"this release cannot read some {kind} events, so whoever they concern cannot be qualified: upgrade"
            for kind in sorted(walk.unknown_kinds)
        ),
    ]
