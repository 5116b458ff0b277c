"""The order in which to advance logs, so that the receiving copy is complete after each step. No I/O.

An event may rest on another log: it lists that log, or signs its head, or its body or object has a tombstone there.
Only a log's latest checkpoint is at hand, so two listed logs that each rest on the other's new events have no such
order. They go one after the other, and in between the copy is authentic and says that it is not complete.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ledger.events.event import Event
from ledger.state.ledger_state import LedgerState
from ledger.state.trust import Trust
from ledger.sync.copies import Copy, Erased


class Need(NamedTuple):
    """Event `number` of `log` rests on the first `size` events of `other`."""

    log: str
    number: int
    other: str
    size: int


class Order(NamedTuple):
    logs: list[str]
    held_back: dict[str, str]
    """For each log that must stay behind, the log that it rests on and that cannot follow."""


def order(joined: Copy, sizes: Mapping[str, int], moving: Mapping[str, int], unannounced: Erased) -> Order:
    """From `sizes` to those in `moving`. `unannounced` is what has no tombstone in the receiving copy yet."""
    trust, sizes, moving, held_back = joined.state.trust, dict(sizes), dict(moving), {}
    needs = [need for need in _needs(joined, sizes | moving, unannounced) if need.size > sizes.get(need.other, 0)]

    def lost(need: Need) -> bool:
        is_sent = need.log in moving and need.number >= sizes.get(need.log, 0)
        return is_sent and need.size > moving.get(need.other, sizes.get(need.other, 0))

    while stranded := next(filter(lost, needs), None):
        held_back[stranded.log] = stranded.other
        del moving[stranded.log]

    # With a thousand logs to move, weighing each against all would take minutes. Most jobs' logs rest on nothing.
    jobs = {origin for origin, listing in trust.logs.items() if listing.parent}
    steps = sorted(jobs.intersection(moving) - {need.log for need in needs})
    sizes |= {origin: moving.pop(origin) for origin in steps}
    needs = [need for need in needs if need.size > sizes.get(need.other, 0)]

    def cost(origin: str) -> tuple[int, bool, str]:
        """A log that is not listed yet goes first, since nothing in it counts."""
        after = sizes | {origin: moving[origin]}
        unmet = sum(
            need.number < after.get(need.log, 0) and need.size > after.get(need.other, 0)
            for need in needs
            if _counts(trust, need.log, after)
        )
        return unmet, _counts(trust, origin, after), origin

    while moving:
        steps.append(step := min(moving, key=cost))
        sizes[step] = moving.pop(step)
    return Order(steps, held_back)


def _counts(trust: Trust, origin: str, sizes: Mapping[str, int]) -> bool:
    if origin not in trust.logs:
        return False
    by = trust.logs[origin].listed_by
    return by.number < sizes.get(by.log, 0) and (by.log == origin or _counts(trust, by.log, sizes))


def _needs(joined: Copy, final: Mapping[str, int], unannounced: Erased) -> Iterator[Need]:
    trust = joined.state.trust
    for origin, listing in trust.logs.items():
        if not listing.parent and (not listing.closed_by or origin in final):
            yield Need(listing.listed_by.log, listing.listed_by.number, origin, 1)
    for origin, log in joined.logs.items():
        for event in log.events:
            yield from _for_heads(joined.state, event, final)
        erased = [(first, unannounced.objects[ref]) for ref, first in log.objects.items() if ref in unannounced.objects]
        for number, tombstone in (*erased, *unannounced.bodies_in(log).items()):
            yield Need(origin, number, tombstone.log, tombstone.number + 1)
            if signer := trust.logs.get(tombstone.log):
                yield Need(origin, number, signer.listed_by.log, signer.listed_by.number + 1)


def _for_heads(found: LedgerState, event: Event, final: Mapping[str, int]) -> Iterator[Need]:
    if event.body is None or (event.log in found.trust.logs and found.trust.objection(event)):
        return
    for origin, head in event.body.heads().items():
        closing = found.trust.logs[origin].closed_by if origin in found.settled_forks else None
        is_lost = head.size > final.get(origin, 0) or found.disagreement(origin, head.size, bytes.fromhex(head.root))
        if origin not in final and found.trust.was_given_up(origin):
            closing = found.trust.job_closings[origin].event
        if closing and closing != event and is_lost:  # the closing of a forked log overrules what others saw
            yield Need(event.log, event.number, closing.log, closing.number + 1)
        else:
            yield Need(event.log, event.number, origin, head.size)
