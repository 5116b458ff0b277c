"""Reading the owners' logs in turn, with a recovery key's claim in its place among their events. No I/O."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ledger.events.bodies.trust import OwnerRecovered, RecoveryAdded
from ledger.events.event import Event, Signed
from ledger.state.trust import ListedLog, Trust

EventsOf = Callable[[ListedLog], Sequence[Event]]
"""A log's events for everyone, once they are verified under that key. Empty for a log that is absent."""


def follow_owners(trust: Trust, events_of: EventsOf, passed_over: str | None = None) -> None:
    """`passed_over` is a recovery key's log that is not to be read."""
    claims: list[Signed[OwnerRecovered]] = []
    for owner in trust.owners:  # the list grows as the logs hand ownership on
        for event in (*events_of(trust.logs[owner.name]), None):
            for claim in claims:
                if claim.body.log == owner.name and (event is None or claim.body.size <= event.number):
                    trust.apply(claim.event)
            if event is None or trust.owner != owner:
                break
            trust.apply(event)
            if isinstance(event.body, RecoveryAdded):
                reserves = [each for o, each in trust.logs.items() if each.is_reserve and o != passed_over]
                claims = sorted(_claims(reserves, events_of), key=lambda claim: (claim.body.size, claim.id))


def _claims(reserves: Sequence[ListedLog], events_of: EventsOf) -> Iterator[Signed[OwnerRecovered]]:
    for reserve in reserves:
        yield from [Signed(e, e.body) for e in events_of(reserve) if isinstance(e.body, OwnerRecovered)][:1]


def weigh_recoveries(trust: Trust, events_of: EventsOf) -> Iterator[tuple[Event, Event]]:
    """Read the ledger as it would be without each recovery, and yield any revocation of that key there with it.

    Nothing tells whether a thief revoked the recovery key or a revoked key claims to have come first. A log that is
    listed only past a recovery is taken in as closed, so that a failure in it still shows.
    """
    founder = trust.logs[trust.owners[0].name]
    for former, heir in zip(trust.owners, trust.owners[1:], strict=False):
        recovery = trust.logs[former.name].closed_by
        if not recovery or not isinstance(recovery.body, OwnerRecovered):
            continue

        def taken_in(listing: ListedLog, recovery: Event = recovery) -> ListedLog:
            void = replace(listing, closed_by=recovery, counted=0, is_heir=False, owner_from=None, is_void=True)
            return trust.logs.setdefault(listing.key.name, void)

        without = Trust(founder.key, founder.listed_by)
        follow_owners(without, lambda each: events_of(each) if taken_in(each).key == each.key else (), heir.name)
        for listing in without.logs.values():
            if (kept := taken_in(listing)).is_void and listing.delegating:
                kept.delegating = listing.delegating
                trust.delegators.setdefault(kept.key.public, kept)
        if (listed := without.logs.get(heir.name)) and listed.closed_by:
            yield listed.closed_by, recovery
