"""Who may write what: worked out from the owners' logs alone, with no clock and no I/O."""

from dataclasses import dataclass

from ledger.bodies import KINDS
from ledger.bodies.base import ROLES, Role
from ledger.bodies.trust import LogClosed, OwnerAccepted, OwnerRotated, WriterAdded
from ledger.event import Event
from ledger.note import VerifierKey


@dataclass
class Listing:
    """A log that an owner has listed. It keeps one role, since no order tells when in it another would begin."""

    key: VerifierKey
    role: Role
    listed_by: Event
    name: str | None = None
    closed_by: Event | None = None
    counted: int | None = None
    """How many of its events count, once it is closed."""
    accepted: bool = False
    """Of a later owner, whether they have vouched for the owners before them."""


class Trust:
    def __init__(self, founder: VerifierKey, first: Event) -> None:
        self.owners = [founder]
        self.logs = {founder.name: Listing(founder, "owner", first, accepted=True)}

    @property
    def owner(self) -> VerifierKey:
        return self.owners[-1]

    def apply(self, event: Event) -> None:
        """Take the next event of an owner's log. What an earlier one has settled stays settled."""
        if event.log != self.owner.name:
            return
        own = self.logs[event.log]
        match event.body:
            case WriterAdded(key=text, role=role, name=name):
                key = VerifierKey.parse(text)
                self.logs.setdefault(key.name, Listing(key, role, event, name))
            case LogClosed(log=origin, head=head):
                if (listing := self.logs.get(origin)) and listing is not own and not listing.closed_by:
                    listing.closed_by, listing.counted = event, head.size if head else 0
            case OwnerRotated(key=text):
                key = VerifierKey.parse(text)
                heir = self.logs.setdefault(key.name, Listing(key, "owner", event))
                if heir.key == key and heir is not own and not heir.closed_by:
                    own.closed_by, own.counted, heir.role = event, event.number + 1, "owner"
                    self.owners.append(key)
            case OwnerAccepted(logs=heads):
                earlier = [self.logs[key.name] for key in self.owners[:-1]]
                own.accepted |= all(e.key.name in heads and heads[e.key.name].size >= (e.counted or 0) for e in earlier)

    def vouching(self) -> list[VerifierKey]:
        """The keys of which an auditor may have been given any one."""
        return [key for key in self.owners if self.logs[key.name].accepted]

    def may(self, origin: str, role: Role) -> bool:
        return ROLES.index(self.logs[origin].role) >= ROLES.index(role)

    def is_late(self, event: Event) -> bool:
        counted = self.logs[event.log].counted
        return counted is not None and event.number >= counted

    def oversteps(self, event: Event) -> bool:
        return event.kind in KINDS and not self.may(event.log, KINDS[event.kind].needs) and not self.is_late(event)

    def objection(self, event: Event) -> str | None:
        """Why an event of a listed log counts for nothing."""
        if self.is_late(event):
            return "it lies past its log's closing"
        if self.oversteps(event):
            return f"it takes the role {KINDS[event.kind].needs}, and its log has the role {self.logs[event.log].role}"
        return None
