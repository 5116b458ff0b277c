"""What the owner decides about keys: who may write, whose log is closed, and who owns the ledger next."""

import re
from contextlib import suppress
from typing import Literal, NamedTuple

from ledger.disk import git
from ledger.disk.folder import LedgerFolder, rival_name
from ledger.disk.home import Home
from ledger.errors import InputError, nearest
from ledger.events.bodies.trust import (
    ORIGIN_PATTERN,
    LogClosed,
    OwnerRecovered,
    OwnerRotated,
    RecoveryAdded,
    WriterAdded,
    WriterDelegating,
)
from ledger.index.index import open_index
from ledger.state.ledger_state import LedgerState
from ledger.state.trust import ListedLog, Trust
from ledger.tlog.note import VerifierKey
from ledger.verify.full_scan import full_scan
from ledger.verify.old_copy import Lack, behind_history, known_of
from ledger.verify.verification import verified_scan
from ledger.write import creation
from ledger.write.vouching import listed_heads, vouch_for_jobs
from ledger.write.writer import Writer
from store import durable


def find(trust: Trust, text: str) -> ListedLog:
    """A writer by its name, its key, or the start of its log's origin."""
    listings = list(trust.logs.values())
    prefix = f"log-{text.removeprefix('log-')}"
    found = [each for each in listings if each.name == text] or [
        each for each in listings if str(each.key).startswith(prefix)
    ]
    found = [each for each in found if not each.closed_by] or found
    if len(found) != 1:
        known = [name for each in listings if not each.parent for name in (each.name, each.key.name) if name]
        raise InputError(
            f"'{text}' could be several writers" if found else f"unknown writer '{text}'; {nearest(text, known)}"
        )
    return found[0]


def add(
    writer: Writer, key: VerifierKey, role: Literal["operator", "approver"], name: str | None, delegating: bool = False
) -> bool:
    """Returns whether anything changed. A key that is listed already can be made a delegating one."""
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        commit.require("owner", "add a writer")
        trust = index.state().trust
        listed = _listing(writer, trust, key, is_shared=delegating)
        if listed and (listed.key, listed.role, listed.closed_by, listed.is_recovery) != (key, role, None, False):
            raise _taken(listed)
        if not listed:
            commit.add(WriterAdded(key=str(key), role=role, name=name))
        if newly_delegating := delegating and not (listed and listed.delegating):
            commit.add(WriterDelegating(log=key.name))
    return not listed or newly_delegating


def add_recovery(writer: Writer, key: VerifierKey) -> bool:
    """Returns whether anything changed."""
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        commit.require("owner", "add a recovery key")
        if listed := _listing(writer, index.state().trust, key, is_shared=True):
            if listed.key == key and listed.is_reserve and not listed.closed_by:
                return False
            raise _taken(listed)
        if (log := writer.folder.log(key.name)).is_there() and log.checkpoint(key).size > 1:
            raise InputError(f"{key.name} has been written to: `evidence writer new` makes a key that has not")
        commit.add(RecoveryAdded(key=str(key)))
    return True


def _listing(writer: Writer, trust: Trust, key: VerifierKey, is_shared: bool) -> ListedLog | None:
    """Refuses a key that cannot be listed. A secret that jobs hold, or that lies in a safe, must serve nothing else."""
    if not re.fullmatch(ORIGIN_PATTERN, key.name):
        raise InputError(f"the key is named {key.name}, which is no log's name")
    for other in trust.logs.values():
        is_twin = other.key.public == key.public and other.key.name != key.name and not other.parent
        if is_twin and (is_shared or other.delegating or other.is_recovery) and not other.is_void:
            raise InputError(f"{key.name} has the same secret as {other.label}: `evidence writer new` makes another")
    listed = trust.logs.get(key.name)
    if listed and not listed.is_void:
        return listed
    if (log := writer.folder.log(key.name)).is_there() and getattr(log.read_at(0, 0).body, "key", None) != str(key):
        raise InputError(f"the log {key.name} in this ledger was opened with another key")
    return None


def _taken(listed: ListedLog) -> InputError:
    what = listed.label if listed.parent or listed.is_reserve else f"listed as {listed.role}"
    state = "closed" if listed.closed_by else what
    return InputError(f"{listed.key.name} is {state}, and that is for good: `evidence writer new` makes another log")


class Revoked(NamedTuple):
    origin: str
    changed: bool
    jobs: int = 0
    """How many logs under it were closed with it."""


def revoke(writer: Writer, text: str, reason: str, size: int | None) -> Revoked:
    """Close a log as it stands here, or at an earlier size, and the logs under it as they stand here."""
    with writer.commit() as commit:
        commit.require("owner", "revoke a writer")
        found = full_scan(writer.folder).state
        trust = found.trust
        if text not in trust.logs and (text in trust.job_closings or _is_a_lost_job(writer, found, text)):
            if changed := text not in trust.job_closings:
                commit.add(LogClosed(log=text, size=0, reason=reason), at_least=2)
            return Revoked(text, changed)
        listing = find(trust, text)
        origin, head = listing.key.name, found.heads.get(listing.key.name)
        # A job's log that was closed with its key can still be cut shorter, given up, or have its fork settled.
        is_shorter = size is not None and size < (listing.counted or 0)
        is_narrowed = listing.parent and (is_shorter or not head or origin in found.forked)
        if listing.closed_by and (origin in trust.job_closings or not is_narrowed):
            return Revoked(origin, changed=False)
        if listing.key == trust.owner:
            raise InputError("that is the owner's own log: `evidence owner rotate` closes it")
        held = head.size if head else 0
        if (size := held if size is None else size) > held:
            raise InputError(f"--at {size}: this copy of the log has only {held} events")
        jobs = sum(each.lies_under(listing) and not each.closed_by for each in trust.logs.values())
        vouch_for_jobs(commit, found)  # for those under it, and for any that only its word has covered
        is_known_to_all = not (listing.parent or listing.is_recovery)
        commit.add(LogClosed(log=origin, size=size, head=head, reason=reason), at_least=1 if is_known_to_all else 2)
    return Revoked(origin, True, jobs)


def _is_a_lost_job(writer: Writer, state: LedgerState, origin: str) -> bool:
    """No owner lists a log under a delegating key. Once it is absent, only an event or git's history tells of it."""
    with suppress(git.NoAnswerError):
        return ("operator", origin) in state.vouched or any(
            lack.signed.origin == origin for lack in behind_history(writer.folder, state)
        )
    return False


def rotate(writer: Writer, heir: str | None) -> VerifierKey:
    """Hand the ledger to a listed writer, or to a key made here and now. The present owner's log ends with that."""
    with writer.commit() as commit:
        commit.require("owner", "hand the ledger on")
        trust = verified_scan(writer.folder).state.trust
        listing = find(trust, heir) if heir else None
        if listing and (listing.closed_by or listing.key == trust.owner):
            raise InputError(f"{listing.key.name} is {'closed' if listing.closed_by else 'the owner already'}")
        if listing and (listing.parent or listing.delegating):
            raise InputError(f"jobs hold the secret of {listing.key.name}, so it cannot own the ledger")
        if listing and listing.is_recovery:
            raise InputError(f"{listing.key.name} is a recovery key, whose holder runs `evidence owner recover`")
        key = listing.key if listing else creation.open_log(writer.folder, writer.home)
        commit.add(OwnerRotated(key=str(key)))
    if not listing:
        with Writer(writer.folder, writer.home).commit():  # a new owner's first commit accepts the ledger
            pass
    return key


def recover(folder: LedgerFolder, home: Home, size: int | None, log: str | None) -> tuple[OwnerRecovered, VerifierKey]:
    """Take the ledger over with a recovery key, from its owner or, with `log`, from an earlier one."""
    with Writer(folder, home, recovering=True).commit() as commit:
        found = full_scan(folder).state
        trust, own = found.trust, found.trust.logs[commit.origin]
        if commit.frontier.size > 1:
            raise InputError(f"{own.key.name} has tried to take the ledger over before, and a key can do that once")
        former = (find(trust, log).key if log else trust.owner).name
        owners = [key.name for key in trust.owners]
        possible = owners[owners.index(own.listed_by.log) :]
        if size is not None and not log and len(possible) > 1:
            raise InputError(f"--at {size}: the ledger has changed hands, so give --log {' or '.join(possible)}")
        if former not in possible:
            raise InputError(f"--log {log}: give the log of the owner who added this recovery key, or of a later one")
        known = known_of(folder, found, home)
        doubts = [lack.gap.problem for lack in (*known.lacks, *known.aside) if lack.signed.origin == former]
        doubts += [] if former in found.scans else [f"logs/{former}: the owner's log is absent"]
        if size is None and doubts:
            raise InputError(f"cannot recover {folder.path}: {doubts[0]}. Take its events in, or give --at SIZE")
        held, counted = found.heads[former].size if former in found.scans else 0, trust.logs[former].counted
        most = held if counted is None else min(held, counted - 1)  # short of what handed the ledger on
        least = own.listed_by.number + 1 if own.listed_by.log == former else 0
        if not least <= (most if size is None else size) <= most:
            raise InputError(f"--at {size}: give a size from {least}, which keeps this recovery key listed, to {most}")
        claim = OwnerRecovered(log=former, size=most if size is None else size, logs=listed_heads(found))
        commit.add(claim)
        vouch_for_jobs(commit, found)
    return claim, own.key


def give_up(writer: Writer, origin: str) -> Lack | None:
    """Of a closed log, keep the proof of events that git dropped. As a rival it blocks nobody, and is always noted."""
    with writer.locked(), suppress(git.NoAnswerError):  # then nothing is known, here, of such events
        found = behind_history(writer.folder, full_scan(writer.folder).state)
        if lacks := [lack for lack in found if lack.signed.origin == origin]:
            largest = lacks[-1].signed
            durable.install(durable.stage(writer.folder.tmp, [largest.note]), writer.folder.root / rival_name(largest))
            return lacks[-1]
    return None
