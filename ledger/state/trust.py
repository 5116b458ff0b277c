"""Who may write what: worked out from the owners' logs alone, with no clock and no I/O."""

from dataclasses import dataclass

from ledger.events.bodies import KINDS
from ledger.events.bodies.base import ROLES, Role
from ledger.events.bodies.trust import LogClosed, OwnerAccepted, OwnerRotated, WriterAdded
from ledger.events.event import Event
from ledger.tlog.note import VerifierKey


@dataclass
class ListedLog:
    """A log that an owner has listed. No order across logs tells when a role would change, so it keeps its own."""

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

    @property
    def role(self) -> Role:
        """That of its next event."""
        return "owner" if self.is_heir else self.listed_as

    @property
    def must_accept(self) -> bool:
        return self.is_heir and self.owner_from is None


class Trust:
    def __init__(self, founder: VerifierKey, first: Event) -> None:
        self.owners = [founder]
        self.logs = {founder.name: ListedLog(founder, "owner", first)}

    @property
    def owner(self) -> VerifierKey:
        return self.owners[-1]

    def apply(self, event: Event) -> None:
        """Take the next event of an owner's log. What an earlier one has settled stays settled."""
        if event.log != self.owner.name:
            return
        own = self.logs[event.log]
        if own.must_accept:
            if isinstance(event.body, OwnerAccepted) and self._covers_earlier_owners(event.body):
                own.owner_from = event.number
            return
        match event.body:
            case WriterAdded(key=text, role=role, name=name):
                key = VerifierKey.parse(text)
                self.logs.setdefault(key.name, ListedLog(key, role, event, name))
            case LogClosed(log=origin, size=size, head=head):
                if (listing := self.logs.get(origin)) and listing is not own and not listing.closed_by:
                    listing.closed_by, listing.counted = event, min(size, head.size if head else 0)
            case OwnerRotated(key=text):
                key = VerifierKey.parse(text)
                heir = self.logs.setdefault(key.name, ListedLog(key, "operator", event))
                if heir.key == key and heir is not own and not heir.closed_by:
                    own.closed_by, own.counted, heir.is_heir = event, event.number + 1, True
                    self.owners.append(key)

    def _covers_earlier_owners(self, accepted: OwnerAccepted) -> bool:
        earlier = [self.logs[key.name] for key in self.owners[:-1]]
        return all((head := accepted.logs.get(each.key.name)) and head.size >= (each.counted or 0) for each in earlier)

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

    def oversteps(self, event: Event) -> bool:
        return event.kind in KINDS and not self.may(event, KINDS[event.kind].needs) and not self.is_late(event)

    def objection(self, event: Event) -> str | None:
        """Why an event of a listed log counts for nothing."""
        if self.is_late(event):
            return "it lies past its log's closing"
        if self.oversteps(event):
            return f"it takes the role {KINDS[event.kind].needs}, and its log has the role {self.role_of(event)}"
        return None
