"""The ledger's own business: whose it is, who may write, what was erased, and what a bundle holds."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, NonNegativeInt, StringConstraints

from ledger.events.bodies.base import EVERYONE, Body, File, Head, ObjectRef
from ledger.model import Digest, Model
from ledger.plan.plan import Text
from ledger.tlog.note import VerifierKey
from ledger.wording import first_few, short

ORIGIN_PATTERN = "log-[0-9a-f]{32}"

Origin = Annotated[str, StringConstraints(pattern=f"^{ORIGIN_PATTERN}$")]
Key = Annotated[
    str, StringConstraints(pattern=rf"^{ORIGIN_PATTERN}\+"), AfterValidator(lambda text: str(VerifierKey.parse(text)))
]


class AdminEvent(Body):
    erasable = False

    def topics(self) -> Sequence[str]:
        return (EVERYONE,)


class LedgerCreated(AdminEvent):
    kind = "ledger.created"
    needs = "owner"

    id: str
    format: int
    owner: Key

    def summary(self) -> str:
        return f"owner {self.owner}"


class LogOpened(AdminEvent):
    """The first event of every log but the founder's."""

    kind = "log.opened"

    ledger: str
    founder: Key
    """An id can be copied into a forgery. This ties the log to the one ledger that its writer meant."""
    key: Key

    @property
    def opening(self) -> tuple[str, str, str]:
        return self.ledger, self.founder, self.key

    def topics(self) -> Sequence[str]:
        """It bears on no verdict, and a fleet has thousands."""
        return ()

    def summary(self) -> str:
        return self.key


class WriterAdded(AdminEvent):
    kind = "writer.added"
    needs = "owner"

    key: Key
    role: Literal["operator", "approver"]
    name: Text | None = None

    def summary(self) -> str:
        return " ".join(filter(None, [self.role, self.name, self.key]))


class WriterDelegating(AdminEvent):
    """Whoever holds this writer's secret may open further logs with it, each of the writer's role."""

    kind = "writer.delegating"
    needs = "owner"

    log: Origin

    def summary(self) -> str:
        return f"jobs may open logs under {self.log}"


class Job(Model):
    key: Key
    candidate: Digest


class JobsSubmitted(AdminEvent):
    """Lists a log for each job, in which it may record one run of its candidate."""

    kind = "jobs.submitted"

    jobs: list[Job]

    def summary(self) -> str:
        return f"jobs: {len(self.jobs)}"


class RecoveryAdded(AdminEvent):
    kind = "recovery.added"
    needs = "owner"

    key: Key

    def summary(self) -> str:
        return self.key


class LogClosed(AdminEvent):
    kind = "log.closed"
    needs = "owner"

    log: Origin
    size: NonNegativeInt
    """How many of its events count."""
    head: Head | None = None
    """All that the owner saw of it, so that a failure past the closing cannot be dropped either."""
    reason: Text

    def heads(self) -> Mapping[str, Head]:
        return {self.log: self.head} if self.head else {}

    def summary(self) -> str:
        return f"{self.log} at {self.size}: {self.reason}"


class OwnerRotated(AdminEvent):
    """The last event of its log that counts."""

    kind = "owner.rotated"
    needs = "owner"

    key: Key

    def summary(self) -> str:
        return f"to {self.key}"


class SignsHeads(AdminEvent):
    logs: dict[Origin, Head]

    def heads(self) -> Mapping[str, Head]:
        return self.logs


class OwnerAccepted(SignsHeads):
    """A new owner vouches for what came before. Without it, anyone could hand a forgery to a trusted key."""

    kind = "owner.accepted"
    needs = "owner"

    def summary(self) -> str:
        return f"{len(self.logs)} logs"


class OwnerRecovered(SignsHeads):
    """A recovery key takes the ledger over from the owner of `log`, of which `size` events count."""

    kind = "owner.recovered"
    needs = "owner"

    log: Origin
    size: NonNegativeInt

    def summary(self) -> str:
        return f"from {self.log} at {self.size}"


class LogsSeen(SignsHeads):
    """No owner lists a job's log, so only this shows that it was there. An owner's also says how much of it counts."""

    kind = "logs.seen"

    def summary(self) -> str:
        return f"logs: {len(self.logs)}"


class BundleMade(SignsHeads):
    kind = "bundle.made"

    candidates: list[Digest]

    def summary(self) -> str:
        return first_few([*map(short, self.candidates)], 8)


class Redacted(AdminEvent):
    """A tombstone: for objects, or for one event's body."""

    kind = "bytes.redacted"
    needs = "approver"

    erased: list[ObjectRef] = []
    event: Digest | None = None
    run: Digest | None = None
    """The run that the erased event was about. Retracting it lets its candidate qualify again."""
    replacement: File | None = None
    """Other events refer to its bytes, so that they do not travel in every bundle as this event does."""
    reason: Text

    def summary(self) -> str:
        what = f"event {short(self.event)}" if self.event else ", ".join(str(ref)[:19] for ref in self.erased[:1])
        return f"{what}: {self.reason}"
