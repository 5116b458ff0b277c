"""Reading the owners' logs in turn, with a recovery key's claim in its place among their events. No I/O."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from ledger.events.bodies.trust import LogClosed, OwnerRecovered, RecoveryAdded
from ledger.events.event import Event, Signed
from ledger.state.trust import ListedLog, Trust

EventsOf = Callable[[ListedLog], Sequence[Event]]
"""A log's events for everyone, once they are verified under that key. Empty for a log that is absent."""


def follow_owners(trust: Trust, events_of: EventsOf, passed_over: Collection[str] = ()) -> None:
    """`passed_over` are the logs of recovery keys that are not to be read."""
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
                reserves = [each for o, each in trust.logs.items() if each.is_reserve and o not in passed_over]
                claims = sorted(_claims(reserves, events_of), key=lambda claim: (claim.body.size, claim.id))


def _claims(reserves: Sequence[ListedLog], events_of: EventsOf) -> Iterator[Signed[OwnerRecovered]]:
    for reserve in reserves:
        yield from [Signed(e, e.body) for e in events_of(reserve) if isinstance(e.body, OwnerRecovered)][:1]


def weigh_recoveries(trust: Trust, events_of: EventsOf) -> Iterator[tuple[ListedLog, Event, Event]]:
    """Read the ledger as it would be without each recovery. Yields a log, a closing that was cut off, the recovery.

    Where that is the recovery key's own log, nothing tells whether a thief revoked the key, or a revoked key claims to
    have come first. Whatever counts only in such a reading is taken in as closed, so that a failure in it still shows.
    """
    for at, (former, heir) in enumerate(pairwise(trust.owners), 1):
        recovery = trust.logs[former.name].closed_by
        if not recovery or not isinstance(recovery.body, OwnerRecovered):
            continue
        passed_over = [heir.name]
        for _ in passed_over:  # it grows, since another recovery key's claim could hide the revocation of both
            without = _read_without(trust, events_of, recovery, passed_over)
            for origin, listing in without.logs.items():
                kept, closing = trust.logs[origin], listing.closed_by
                if closing and isinstance(closing.body, LogClosed) and (origin == heir.name or not kept.closed_by):
                    yield kept, closing, recovery
            for origin in sorted((without.job_closings.keys() & trust.logs.keys()) - trust.job_closings.keys()):
                yield trust.logs[origin], without.job_closings[origin].event, recovery
            for rival in [key.name for key in without.owners[at:] if without.logs[key.name].is_recovery][:1]:
                passed_over.append(rival)
                if (loser := trust.logs[rival]).is_reserve:
                    loser.closed_by, loser.counted = loser.closed_by or recovery, 0


def _read_without(trust: Trust, events_of: EventsOf, recovery: Event, passed_over: Collection[str]) -> Trust:
    def void(listing: ListedLog) -> ListedLog:
        return replace(listing, closed_by=recovery, counted=0, is_heir=False, owner_from=None, is_void=True)

    def under_the_same_key(listing: ListedLog) -> Sequence[Event]:
        return events_of(listing) if trust.logs.setdefault(listing.key.name, void(listing)).key == listing.key else ()

    founder = trust.logs[trust.owners[0].name]
    without = Trust(founder.key, founder.listed_by)
    follow_owners(without, under_the_same_key, passed_over)
    for origin, listing in without.logs.items():
        trust.logs.setdefault(origin, void(listing))
    for public, listing in without.delegators.items():
        trust.delegators.setdefault(public, void(listing))
    return without
