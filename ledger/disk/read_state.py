"""Reading a ledger's state from its folder.

A full scan and the index each read a log in their own way, and share all that follows from it.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ledger import limits
from ledger.disk.folder import MARKER, LedgerFolder
from ledger.disk.log import Log
from ledger.errors import DamageError
from ledger.events.bodies.base import ROLES
from ledger.events.bodies.trust import BundleMade, LedgerCreated, LogClosed, LogsSeen, OwnerRecovered, Redacted
from ledger.events.event import Event, Signed
from ledger.state.ledger_state import Gap, LedgerState, Scan
from ledger.state.succession import EventsOf, follow_owners, weigh_recoveries
from ledger.state.trust import ListedLog, Trust
from ledger.tlog.note import Checkpoint, VerifierKey

_CONTESTED = (
    "{}: this revokes a recovery key, and {} says that the key took the ledger over first. One of the two keys is in "
    "the wrong hands: put that key's log back as it was before"
)


def read_state(folder: LedgerFolder, scan: Callable[[Log, VerifierKey], Scan]) -> LedgerState:
    """Raises DamageError for a listed log that is there and is not authentic."""
    founder = folder.founder
    scans = {founder.name: scan(folder.log(founder.name), founder)}
    first = scans[founder.name].for_everyone()[0]
    if not isinstance(first.body, LedgerCreated):
        raise DamageError(f"{first.place}: it does not name the ledger's owner")
    found = LedgerState(Trust(founder, first), scans)
    events_of = partial(_events_of, folder, found, scan)
    follow_owners(found.trust, events_of)
    _admit_jobs(folder, found, events_of)
    for listing, closing, recovery in weigh_recoveries(found.trust, events_of):
        if listing.key.name == recovery.log:
            found.forks.append(Gap(closing, _CONTESTED.format(closing.place, recovery.place)))
            found.contests.append((found.forks[-1], recovery))
        else:
            found.notes.append(f"{closing.place}: it revokes {listing.label}, and a recovery has cut that off")
    if any(each.is_recovery and each.is_heir for each in found.trust.logs.values()):
        _admit_jobs(folder, found, events_of)
    with_rivals = folder.with_rivals()
    for origin, listing in found.trust.logs.items():
        if origin not in scans:
            _note_absence(found, listing)
        elif origin in with_rivals:
            _note_forks(folder, found, listing)
    for origin, (closing, _, _) in found.trust.job_closings.items():
        if origin not in scans:
            _note_if_unseen(found, origin, closing, closing)
    for event in [event for each in scans.values() for event in each.for_everyone()]:
        if event.body and not found.trust.objection(event):
            _take(folder, found, event)
    if folder.bundle and not found.bundle:
        found.gaps.append(Gap(first, f"{MARKER}: the event that signs this bundle is not in it"))
    found.notes += _unread(folder, found)
    return found


def _events_of(
    folder: LedgerFolder, found: LedgerState, scan: Callable[[Log, VerifierKey], Scan], listing: ListedLog
) -> Sequence[Event]:
    """A job's log counts from the moment that it has a checkpoint, so a push may stop halfway through one."""
    origin = listing.key.name
    if origin not in found.scans:
        log = folder.log(origin)
        if not (log.has_checkpoint() if listing.parent else log.is_there()):
            return ()
        scanned = found.scans[origin] = scan(log, listing.key)
        if scanned.opening != (folder.id, str(folder.founder), str(listing.key)):
            raise DamageError(f"{log.place(0)}: it does not open a log of this ledger")
    return found.scans[origin].for_everyone()


def _admit_jobs(folder: LedgerFolder, found: LedgerState, events_of: EventsOf) -> None:
    """First the logs under delegating keys, then those that any log so far lists for jobs that it submitted."""
    trust = found.trust
    for origin in folder.origins() if trust.delegators else ():
        if origin not in trust.logs and (key := folder.opened_with(origin)):
            trust.admit_delegated(key)
    for listing in sorted(trust.logs.values(), key=lambda each: (each.parent is not None, each.is_void)):
        for event in events_of(listing):
            for job in trust.admit_submitted(event):
                events_of(job)


def _note_absence(found: LedgerState, listing: ListedLog) -> None:
    """Of a closed log, its closing says what must be there. A job's absence holds back only the run that it was for."""
    origin = listing.key.name
    if listing.parent:
        return
    if listing.closed_by:
        _note_if_unseen(found, origin, listing.closed_by, listing.listed_by)
    else:
        found.gaps.append(Gap(listing.listed_by, f"logs/{origin}: the owner listed this log, and it is absent"))


def _note_if_unseen(found: LedgerState, origin: str, closing: Event, shown: Event) -> None:
    if isinstance(closing.body, LogClosed) and not closing.body.head:
        told = (
            f"{origin[:12]} was closed with no copy at hand, so a failure in it would not show: {closing.body.reason}"
        )
        found.unseen.append(Gap(shown, told))
    if isinstance(closing.body, OwnerRecovered) and closing.body.log == origin and origin not in closing.body.logs:
        told = f"{origin[:12]} was an owner's, and a recovery closed it with no copy at hand, so no failure would show"
        found.unseen.append(Gap(shown, told))


def _take(folder: LedgerFolder, found: LedgerState, event: Event) -> None:
    for origin, head in event.body.heads().items() if event.body else ():
        # In closing a log that had forked, the owner chose one history, even against what others had seen.
        if origin in found.settled_forks and event.id not in (found.settled_forks[origin], folder.bundle):
            continue
        if isinstance(event.body, LogsSeen):
            for role in (role for role in ROLES if found.trust.may(event, role)):
                found.vouched[role, origin] = max(head.size, found.vouched.get((role, origin), 0))
        if origin not in found.scans and found.trust.was_given_up(origin):
            continue
        if wrong := found.disagreement(origin, head.size, bytes.fromhex(head.root)):
            found.gaps.append(Gap(event, f"logs/{origin}: it {wrong}, as {event.place} shows"))
    if isinstance(event.body, Redacted):
        found.tombstones.append(Signed(event, event.body))
    if isinstance(event.body, BundleMade) and event.id == folder.bundle:
        found.bundle = Signed(event, event.body)


def _note_forks(folder: LedgerFolder, found: LedgerState, listing: ListedLog) -> None:
    origin = listing.key.name
    for path in folder.rival_checkpoints(origin):
        place = f"forks/{origin}/{path.name}"
        try:
            with path.open("rb") as stream:
                rival = Checkpoint.open(stream.read(limits.CHECKPOINT_BYTES), listing.key)
        except ValueError as error:
            found.notes.append(f"{place}: it proves nothing, and is ignored: {error}")
            continue
        if not rival.size or not found.disagreement(origin, rival.size, rival.root):
            continue
        found.forked.add(origin)
        fork = f"{place}: this log's key has also signed another history, of {rival.size:,} events"
        if listing.closed_by:
            if closing := found.trust.revocation_of(origin):  # no other closing has a head of this log
                found.settled_forks[origin] = closing.id
            found.notes.append(f"{fork}; the owner has closed the log on this one, so runs in the other do not count")
        else:
            found.forks.append(Gap(listing.listed_by, fork))


def _unread(folder: LedgerFolder, found: LedgerState) -> Iterator[str]:
    for origin in folder.origins():
        if origin in found.scans or not (log := folder.log(origin)).is_there():
            continue
        if log.has_checkpoint() or not (found.trust.delegators or origin in found.trust.logs):
            yield f"logs/{origin}: the owner has not listed this log, so its events are ignored"
        else:
            yield f"logs/{origin}: it has no checkpoint, so its events are ignored: get that from its writer"
