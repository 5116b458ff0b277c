"""Who may write what: worked out from the owners' logs and the jobs under the keys that they list. No clock, no I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from ledger.events.bodies import KINDS
from ledger.events.bodies.base import ROLES, Head, Role
from ledger.events.bodies.runs import RunStarted
from ledger.events.bodies.trust import (
    JobsSubmitted,
    LogClosed,
    LogOpened,
    LogsSeen,
    OwnerAccepted,
    OwnerRecovered,
    OwnerRotated,
    RecoveryAdded,
    WriterAdded,
    WriterDelegating,
)
from ledger.events.event import Event, Signed
from ledger.tlog.note import VerifierKey

ONE_RUN_ONLY = "a submitted job may record only its own run"

_OF_A_JOBS_RUN = ("run.piece", "facts.observed", "run.finished")
_BESIDE_A_JOBS_RUN = ("log.opened", "source.pinned")


def job_origin(submitter: str, candidate: str, public: bytes) -> str:
    """A submitted job's log is so named that only its submitter can list it, and only with that key and candidate."""
    return f"log-{sha256(f'{submitter}/{candidate}/{public.hex()}'.encode()).hexdigest()[:32]}"


@dataclass
class ListedLog:
    """A log whose events count. No order across logs tells when a role would change, so it keeps its own."""

    key: VerifierKey
    listed_as: Role
    listed_by: Event
    name: str | None = None
    closed_by: Event | None = None
    counted: int | None = None
    """How many of its events count, once it is closed."""
    is_heir: bool = False
    owner_from: int | None = None
    """Of an heir, the index of the event that accepts the ledger. Only from there has it the owner's role."""
    is_recovery: bool = False
    is_void: bool = False
    """It was listed only by events that a recovery cut off. The new owner may list it afresh."""
    delegating: Event | None = None
    """The event that lets holders of its secret open logs of their own."""
    parent: "ListedLog | None" = None
    """Of a job's log, the delegating key that it was opened under, or the log that submitted the job."""
    only_for: str | None = None
    """Of a submitted job's log, the one candidate that it may speak of."""
    jobs_counted: Mapping[str, int] | None = field(default=None, repr=False)
    """Once it is revoked, how much counts of each log under it. Of one that is not named, nothing does."""

    @property
    def role(self) -> Role:
        """That of its next event."""
        return "owner" if self.is_heir else self.listed_as

    @property
    def must_accept(self) -> bool:
        return self.is_heir and self.owner_from is None

    @property
    def is_reserve(self) -> bool:
        """Whether it is a recovery key that has not been used."""
        return self.is_recovery and not self.is_heir

    def lies_under(self, other: "ListedLog") -> bool:
        return self.parent is not None and (self.parent is other or self.parent.lies_under(other))

    @property
    def label(self) -> str:
        """The writer as people know it. Documents have it, so it does not change when the owner does."""
        if self.parent:
            return f"a job of {self.parent.label}"
        if self.listed_as == "owner" or isinstance(self.listed_by.body, OwnerRotated):
            return "the owner"
        return self.name or ("the recovery key" if self.is_recovery else self.key.name[:12])


class Closing(NamedTuple):
    event: Event
    counted: int
    jobs_counted: Mapping[str, int]


class Trust:
    def __init__(self, founder: VerifierKey, first: Event) -> None:
        self.owners = [founder]
        self.logs = {founder.name: ListedLog(founder, "owner", first)}
        self.delegators: dict[bytes, ListedLog] = {}
        """By public key."""
        self.seen_by_owners: dict[str, int] = {}
        """By the origin of a job's log, the largest size that an owner has signed for it."""
        self.job_closings: dict[str, Closing] = {}
        """By origin. The owners' logs are read before any job's is known."""

    @property
    def owner(self) -> VerifierKey:
        return self.owners[-1]

    def label(self, origin: str) -> str:
        return self.logs[origin].label if origin in self.logs else origin[:12]

    def apply(self, event: Event) -> None:
        """Take the next event of an owner's log, or a recovery. What an earlier one has settled stays settled."""
        if isinstance(event.body, OwnerRecovered):
            self._recover(event, event.body)
        if event.log != self.owner.name:
            return
        own = self.logs[event.log]
        if own.must_accept:
            if isinstance(event.body, OwnerAccepted) and self._covers(event.body.logs):
                own.owner_from = event.number
            return
        match event.body if self.may(event, "owner") else None:
            case WriterAdded(key=text, role=role, name=name):
                key = VerifierKey.parse(text)
                self.logs.setdefault(key.name, ListedLog(key, role, event, name))
            case RecoveryAdded(key=text):
                key = VerifierKey.parse(text)
                self.logs.setdefault(key.name, ListedLog(key, "operator", event, is_recovery=True))
            case WriterDelegating(log=origin):
                listing = self.logs.get(origin)
                is_open_writer = listing and listing.role != "owner" and not (listing.closed_by or listing.is_recovery)
                if listing and is_open_writer and listing.key.public not in self.delegators:
                    listing.delegating, self.delegators[listing.key.public] = event, listing
            case LogsSeen(logs=heads):
                seen = self.seen_by_owners
                self.seen_by_owners = seen | {log: max(head.size, seen.get(log, 0)) for log, head in heads.items()}
            case LogClosed(log=origin, size=size, head=head):
                closing = Closing(event, min(size, head.size if head else 0), self.seen_by_owners)
                if (listing := self.logs.get(origin)) is None:
                    self.job_closings.setdefault(origin, closing)
                elif listing is not own and not listing.closed_by:
                    listing.closed_by, listing.counted, listing.jobs_counted = closing
            case OwnerRotated(key=text):
                key = VerifierKey.parse(text)
                heir = self.logs.setdefault(key.name, ListedLog(key, "operator", event))
                if heir.key == key and heir is not own and not heir.closed_by:
                    self._hand_over(event, event.number + 1, heir)

    def _recover(self, event: Event, body: OwnerRecovered) -> None:
        heir = self.logs.get(event.log)
        if not heir or not heir.is_reserve or heir.closed_by or body.log != self.owner.name:
            return
        keeps_its_listing = heir.listed_by.log != body.log or heir.listed_by.number < body.size
        held = body.logs[body.log].size if body.log in body.logs else 0
        if keeps_its_listing and body.size <= held and self._covers(body.logs):
            self._hand_over(event, body.size, heir)
            heir.owner_from = event.number

    def _hand_over(self, event: Event, counted: int, heir: ListedLog) -> None:
        former = self.logs[self.owner.name]
        former.closed_by, former.counted, heir.is_heir = event, counted, True
        self.owners.append(heir.key)

    def _covers(self, heads: Mapping[str, Head]) -> bool:
        """Whether they take in all that counts of the earlier owners' logs."""
        sizes = {origin: head.size for origin, head in heads.items()}
        return all(sizes.get(key.name, 0) >= (self.logs[key.name].counted or 0) for key in self.owners[:-1])

    def admit_delegated(self, key: VerifierKey) -> ListedLog | None:
        """Take in a log that bears a delegating key under a name of its own. Call it after the owners' events."""
        parent = self.delegators.get(key.public)
        if parent and parent.delegating and key.name not in self.logs:
            return self._admit(ListedLog(key, parent.listed_as, parent.delegating, parent=parent), parent.counted == 0)
        return None

    def admit_submitted(self, event: Event) -> list[ListedLog]:
        """Take in the logs that an event lists for jobs. Call it after the owners' events."""
        if not isinstance(event.body, JobsSubmitted) or self.is_off_its_run(event) or self.oversteps(event):
            return []
        keys = ((VerifierKey.parse(job.key), job.candidate) for job in event.body.jobs)
        parent, is_void = self.logs[event.log], self.is_late(event)
        return [
            self._admit(ListedLog(key, "operator", event, parent=parent, only_for=candidate), is_void)
            for key, candidate in keys
            if key.name == job_origin(event.log, candidate, key.public) and key.name not in self.logs
        ]

    def _admit(self, job: ListedLog, is_void: bool) -> ListedLog:
        """Of its own closing and its parent's, the one that counts less holds."""
        origin, parent = job.key.name, job.parent
        closings = [self.job_closings[origin]] if origin in self.job_closings else []
        if parent and parent.closed_by and (is_void or parent.jobs_counted is not None):
            counted = {} if is_void else parent.jobs_counted or {}
            closings.append(Closing(parent.closed_by, counted.get(origin, 0), counted))
        if closings:
            job.closed_by, job.counted, _ = min(closings, key=lambda closing: closing.counted)
            first, last = closings[0].jobs_counted, closings[-1].jobs_counted
            job.jobs_counted = (
                first if first is last else {log: min(first[log], last[log]) for log in {*first} & {*last}}
            )
        self.logs[origin] = job
        return job

    def revocation_of(self, origin: str) -> Event | None:
        """The `log.closed` that names this very log."""
        listing = self.logs.get(origin)
        if listing and not listing.parent:
            return listing.closed_by if listing.closed_by and isinstance(listing.closed_by.body, LogClosed) else None
        return self.job_closings[origin].event if origin in self.job_closings else None

    def was_given_up(self, origin: str) -> bool:
        """Whether the owner closed this job's log without having it."""
        closing = self.job_closings.get(origin)
        return closing is not None and isinstance(closing.event.body, LogClosed) and not closing.event.body.head

    def conductor_of(self, started: Signed[RunStarted]) -> str | None:
        """The one log that may continue a run: that of its job if it has one, else the one that began it."""
        if not (key := started.body.job):
            return started.event.log
        job = self.logs.get(key.partition("+")[0])
        return job.key.name if job and str(job.key) == key and job.listed_by.log == started.event.log else None

    def vouching(self) -> list[VerifierKey]:
        """The keys of which an auditor may have been given any one."""
        return [key for key in self.owners if not self.logs[key.name].must_accept]

    def role_of(self, event: Event) -> Role:
        listing = self.logs[event.log]
        return "owner" if listing.owner_from is not None and event.number >= listing.owner_from else listing.listed_as

    def may(self, event: Event, role: Role) -> bool:
        return ROLES.index(self.role_of(event)) >= ROLES.index(role)

    def is_late(self, event: Event) -> bool:
        counted = self.logs[event.log].counted
        return counted is not None and event.number >= counted

    def is_off_its_run(self, event: Event) -> bool:
        """Whether a submitted job's log may not hold it. The header alone tells."""
        if not (candidate := self.logs[event.log].only_for):
            return False
        if not event.subjects:
            return event.kind not in _BESIDE_A_JOBS_RUN
        return [*event.subjects] != [candidate] or (event.kind in KINDS and event.kind not in _OF_A_JOBS_RUN)

    def is_idle(self, event: Event) -> bool:
        """Whether it is a closed job's and not about its run, so that its body could bear on nothing."""
        is_of_a_closed_job = self.logs[event.log].only_for is not None and self.is_late(event)
        return is_of_a_closed_job and (not event.subjects or self.is_off_its_run(event))

    def oversteps(self, event: Event) -> bool:
        needs = KINDS[event.kind].needs if event.kind in KINDS else "operator"
        if self.logs[event.log].is_recovery and event.kind != LogOpened.kind:
            needs = "owner"
        return (self.is_off_its_run(event) or not self.may(event, needs)) and not self.is_late(event)

    def objection(self, event: Event) -> str | None:
        """Why an event of a listed log counts for nothing."""
        if self.is_late(event):
            return "it was written after its writer's log was closed"
        if not self.oversteps(event):
            return None
        if self.logs[event.log].only_for:
            return ONE_RUN_ONLY
        if self.logs[event.log].is_recovery:
            return "a recovery key may only take the ledger over, once, from its owner"
        return f"it takes the role {KINDS[event.kind].needs}, and its log has the role {self.role_of(event)}"
