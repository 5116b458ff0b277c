"""Events that a copy is known to lack. An old copy verifies like any other, but this machine may know better.

What is found here is no part of the ledger, so it may withhold a verdict and never goes into a document.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

from ledger.disk import git
from ledger.disk.conflicts import pulling_from
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.disk.job_logs import opened_here
from ledger.disk.last_signed import keys_used_in, last_signed, way_back
from ledger.errors import InputError
from ledger.events.bodies.trust import OwnerRecovered
from ledger.state.ledger_state import Gap, LedgerState
from ledger.state.trust import ListedLog
from ledger.tlog.note import Checkpoint, VerifierKey
from ledger.verify.unsigned_ends import unsigned_ends
from ledger.wording import short

Place = TypeVar("Place")


class Lack(NamedTuple):
    signed: Checkpoint
    """It covers the events that are lacking."""
    gap: Gap
    advice: str
    """It names paths of this machine, which the gap does not."""

    def __str__(self) -> str:
        return f"{self.gap.problem}. {self.advice}"


class Known(NamedTuple):
    """What this machine knows of a copy, from the gravest down."""

    lacks: list[Lack]
    """Events that were dropped. Nobody qualifies."""
    aside: list[Lack]
    """Events in the upstream or a stash. An earlier commit is still judged as it was, but no verdict is signed."""
    remarks: list[str]

    @property
    def warnings(self) -> list[str]:
        return [*map(str, _one_a_log([*self.aside, *self.lacks])), *self.remarks]


def _one_a_log(lacks: Iterable[Lack]) -> list[Lack]:
    """The last of each log's is the one to mend first."""
    return list({lack.signed.origin: lack for lack in lacks}.values())


def known_of(folder: LedgerFolder, state: LedgerState, home: Home) -> Known:
    """A bundle lacks nothing: it says itself as of when it was made."""
    lacks: list[Lack] = []
    aside: list[Lack] = []
    remarks = list(unsigned_ends(folder, state))
    if state.bundle:
        return Known(lacks, aside, remarks)
    try:
        lacks += behind_history(folder, state)
        aside += _behind_aside(folder, state)
    except git.NoAnswerError as why:
        remarks.append(f"a failure lost in a git revert, merge, reset or stash may go unnoticed here: {why}")
    for lack in _behind_own_keys(folder, state, home):
        if _is_given_up(state, lack.signed.origin):
            remarks.append(f"{lack.gap.problem}. The owner closed it without them, so a failure there would not show")
        else:
            lacks.append(lack)
    remarks += _behind_own_jobs(folder, state, home, {lack.signed.origin for lack in (*lacks, *aside)})
    return Known(_one_a_log(lacks), _one_a_log(aside), remarks)


def _is_given_up(state: LedgerState, origin: str) -> bool:
    """Whether the log is closed, and this copy has all that the owner saw of it."""
    listed = state.trust.logs.get(origin)
    closing = listed.closed_by if listed and not _was_ousted(listed) else None
    return closing is not None and all(gap.event.id != closing.id for gap in state.gaps)


def _behind_own_keys(folder: LedgerFolder, state: LedgerState, home: Home) -> Iterator[Lack]:
    listed = state.trust.logs
    writers = [each.key for each in listed.values() if not each.parent]
    for key in dict.fromkeys([*writers, *keys_used_in(home, folder.id)]):
        origin, last = key.name, last_signed(home, key)
        listing = listed.get(origin)
        is_settled = listing and listing.closed_by and origin in state.forked and not _was_ousted(listing)
        if not last or last.checkpoint.size == 1 or is_settled:
            continue  # a log's first event only opens it, and of two histories the owner has chosen one
        if how := _shortfall(folder, state, last.checkpoint):
            copy = "this copy" if _is_given_up(state, origin) else "this is an old copy, which"
            problem = f"logs/{origin}: {copy} lacks events that your key signed: {how}"
            yield Lack(last.checkpoint, _gap(state, origin, problem), way_back(folder.root, home, last.checkpoint))


def _behind_own_jobs(folder: LedgerFolder, state: LedgerState, home: Home, told: Collection[str]) -> Iterator[str]:
    """Under a delegating key, each branch has its own logs. So this copy is not old for lacking another's."""
    behind = []
    for origin in opened_here(folder) if state.trust.delegators else ():
        for key in _keys_for(state, origin) if origin not in told else ():
            with suppress(InputError):  # the record is another key's
                last = last_signed(home, key)
                if last and last.checkpoint.size > 1 and _shortfall(folder, state, last.checkpoint):
                    behind.append(origin[:12])
    if behind:
        yield (
            f"this copy lacks events that were written here under your delegating key ({', '.join(behind)}). They "
            "count once their branch is merged. If they were discarded, collect them again"
        )


def _keys_for(state: LedgerState, origin: str) -> list[VerifierKey]:
    """No owner lists a log under a delegating key, so one that has gone may have been under any."""
    listed, possible = state.trust.logs.get(origin), [VerifierKey(origin, each) for each in state.trust.delegators]
    return list(dict.fromkeys([listed.key, *possible])) if listed else possible


def behind_history(folder: LedgerFolder, state: LedgerState) -> Iterator[Lack]:
    """A merge that took one side of a log, or a revert, leaves the other side's checkpoint in the history.

    Closing the log keeps that checkpoint as a rival. A closing without one was no decision about these events.
    """
    for signed, how, commit in _unmet(folder, state, git.committed_checkpoints(folder.root, _notes(state))):
        origin = signed.origin
        problem = f"logs/{origin}: this copy lacks events that git commit {short(commit)} has: {how}"
        closing = "owner rotate" if origin == state.trust.owner.name else f"writer revoke {origin} --reason TEXT"
        advice = (
            f"To take them in, at the top of the repository run {pulling_from(folder.root, commit)}. Only if they "
            f"cannot be taken in, the owner can give them up, with any failure among them: `evidence {closing}`"
        )
        yield Lack(signed, _gap(state, origin, problem), advice)


def _behind_aside(folder: LedgerFolder, state: LedgerState) -> Iterator[Lack]:
    for signed, how, place in _unmet(folder, state, git.checkpoints_aside(folder.root, _notes(state))):
        problem = f"logs/{signed.origin}: this copy lacks events that {place.name} has: {how}"
        advice = f"They may hold a failure. To take them in, run `{place.command}`"
        yield Lack(signed, _gap(state, signed.origin, problem), advice)


def _gap(state: LedgerState, origin: str, problem: str) -> Gap:
    listed = state.trust.logs
    return Gap((listed.get(origin) or listed[state.trust.owners[0].name]).listed_by, problem)


def _notes(state: LedgerState) -> list[bytes]:
    return [scan.checkpoint.note for scan in state.scans.values()]


def _is_watched(state: LedgerState, key: VerifierKey) -> bool:
    """Whether events could go from this log without the ledger's showing it, or the owner's deciding so."""
    origin, listed = key.name, state.trust.logs.get(key.name)
    is_decided = state.trust.revocation_of(origin) is not None
    if not listed or listed.key != key:
        return not is_decided
    if origin in state.scans:
        return origin not in state.forked or bool(listed.parent and listed.closed_by and not is_decided)
    return bool(listed.parent or _was_ousted(listed)) and not is_decided


def _was_ousted(listed: ListedLog) -> bool:
    """The events that a copy then lacks may be the ones that revoke the recovery key."""
    return listed.closed_by is not None and isinstance(listed.closed_by.body, OwnerRecovered)


def _unmet(
    folder: LedgerFolder, state: LedgerState, notes: Mapping[tuple[str, bytes], Place]
) -> Iterator[tuple[Checkpoint, str, Place]]:
    """The signed checkpoints that this copy does not extend, the largest last."""
    opened = []
    for (origin, note), place in notes.items():
        for key in (key for key in _keys_for(state, origin) if _is_watched(state, key)):
            with suppress(ValueError):  # it is not that log's, and proves nothing
                opened.append((Checkpoint.open(note, key), place))
    for signed, place in sorted(opened, key=lambda each: each[0].size):
        if how := _shortfall(folder, state, signed):
            yield signed, how, place


def _shortfall(folder: LedgerFolder, state: LedgerState, signed: Checkpoint) -> str | None:
    origin = signed.origin
    if origin not in state.trust.logs:
        return "it does not even have that log" if state.trust.delegators else "it does not even list that log"
    if (scan := state.scans.get(origin)) and scan.checkpoint.size < signed.size:
        present = folder.log(origin).checkpoint(state.trust.logs[origin].key)
        if present.size >= signed.size:
            return None  # a writer has committed since the log was read
    wrong = state.disagreement(origin, signed.size, signed.root)
    return wrong and f"the log {wrong}"
