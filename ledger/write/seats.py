"""Which log this machine writes, given the keys that it holds."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.disk.job_logs import note_opened, opened_here
from ledger.disk.last_signed import last_signed
from ledger.disk.log import Log
from ledger.errors import InputError
from ledger.events.bodies.base import ROLES, Role
from ledger.state.ledger_state import LedgerState
from ledger.state.trust import ListedLog
from ledger.tlog.note import VerifierKey
from ledger.write.creation import NewLog, new_origin


@dataclass(frozen=True)
class Seat:
    """A log, and what may be written there."""

    log: Log
    key: VerifierKey
    private: Ed25519PrivateKey
    role: Role
    lock: Path
    """For copies of one ledger, which share the key's record and nothing else."""
    listed_key: VerifierKey
    """The log's own, or the delegating key that it was opened under."""
    unopened: NewLog | None = None
    is_for_one_run: bool = False


class Seats:
    def __init__(self, folder: LedgerFolder, home: Home, recovering: bool) -> None:
        self._folder, self._home, self._recovering = folder, home, recovering
        self._keys = home.by_public_key()
        self._lone: Seat | None = None
        self._opened: list[str] = []
        self._has_warned = False

    def is_lone(self) -> bool:
        """Whether the only log is the founder's, and ours."""
        return not self._recovering and self._folder.founder.public in self._keys and self._folder.has_one_log()

    def choose(self, found: LedgerState | None) -> Seat:
        """Of the open logs whose keys are here, the one with the highest role, and of those the latest.

        `found` may be None for a lone writer.
        """
        if found is None:
            self._lone = self._lone or self._seat(self._folder.founder, "owner")
            return self._lone
        listed = (each for each in found.trust.logs.values() if each.only_for or not each.parent)
        held = [each for each in listed if each.key.public in self._keys]
        for listing in sorted(held, key=lambda each: (ROLES.index(each.role), not each.only_for))[::-1]:
            is_shut = listing.closed_by or (found.is_forked(listing.key.name) and listing.role != "owner")
            if is_shut or listing.is_reserve != self._recovering:
                continue
            if listing.delegating and not listing.is_heir:
                return self._under(found, listing)
            if listing.only_for:
                new = None if listing.key.name in found.scans else self._first_of_a_job(listing)
                return replace(self._at(listing.key, listing.role, listing.key, new), is_for_one_run=True)
            return self._seat(listing.key, "owner" if self._recovering else listing.role)
        raise self._refusal(held)

    def remember(self, seat: Seat) -> None:
        if seat.key != seat.listed_key:
            self._opened.insert(0, seat.key.name)
            note_opened(self._folder, seat.key.name)

    def _under(self, found: LedgerState, parent: ListedLog) -> Seat:
        """A log is continued only where it stands as this machine left it. Anywhere else that could fork it."""
        private = self._keys[parent.key.public]
        for origin in (*self._opened, *opened_here(self._folder)):
            job, scan = found.trust.logs.get(origin), found.scans.get(origin)
            if job and scan and job.parent is parent and not (job.closed_by or job.only_for or origin in found.forked):
                last = last_signed(self._home, job.key)
                if last and last.checkpoint == scan.checkpoint:
                    return self._at(job.key, job.role, parent.key)
        new = NewLog.opening(self._folder, new_origin(), private)
        return self._at(new.key, parent.role, parent.key, new)

    def _first_of_a_job(self, job: ListedLog) -> NewLog:
        """One that has written elsewhere finds its log absent here, and is refused for that."""
        last = last_signed(self._home, job.key)
        if last and last.checkpoint.size > 1:
            raise InputError(f"this job has written logs/{job.key.name} in another copy of the ledger: pull from there")
        return NewLog.opening(self._folder, job.key.name, self._keys[job.key.public])

    def _seat(self, key: VerifierKey, role: Role) -> Seat:
        is_new_here = not self._home.last_signed_path(key.name).exists()
        if is_new_here and not (self._has_warned or self._recovering) and self._home.is_given(key):
            self._has_warned = True
            way = "`evidence writer new`, and " if role == "owner" else ""
            logging.getLogger("evidence_ledger").warning(
                "warning: EVIDENCE_KEY is not a delegating key, so two jobs that use it on different branches fork its "
                "log. To give each job a log of its own: %s`evidence writer add %s --delegating` by the owner",
                way,
                "KEY" if way else key,
            )
        return self._at(key, role, key)

    def _at(self, key: VerifierKey, role: Role, listed: VerifierKey, new: NewLog | None = None) -> Seat:
        lock = self._home.lock_path(listed.name)
        return Seat(self._folder.log(key.name), key, self._keys[key.public], role, lock, listed, new)

    def _refusal(self, held: list[ListedLog]) -> InputError:
        if self._recovering and any(each.role == "owner" and not each.closed_by for each in held):
            why = "your key is the owner's already"
        elif self._recovering and any(each.is_reserve for each in held):
            why = "the owner has revoked this recovery key"
        elif self._recovering:
            why = f"none of its recovery keys is in {self._home.path} or EVIDENCE_KEY; put the key file's text in that"
        elif any(each.is_reserve and not each.closed_by for each in held):
            why = "your key is its recovery key, which can only take the ledger over with `evidence owner recover`"
        elif held:
            why = "your log has been closed or has forked; `evidence writer new` makes another"
        else:
            why = (
                f"no key in {self._home.path} is listed in it; `evidence writer new` makes one for the owner to add. "
                "An operator's key only records: it takes an approver to retract, amend, redact or decide"
            )
        return InputError(f"cannot {'recover' if self._recovering else 'write to'} {self._folder.path}: {why}")
