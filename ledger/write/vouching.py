"""Signing for the logs as they stand, so that a copy which lacks any of that is known to be incomplete."""

from ledger.events.bodies.base import Head
from ledger.events.bodies.trust import LogsSeen
from ledger.state.ledger_state import LedgerState
from ledger.write.commit import Commit

_HEADS_PER_EVENT = 4096
"""About half of what a body can hold."""


def listed_heads(state: LedgerState) -> dict[str, Head]:
    """Those of the logs that every release finds. One that is asked for another would call the ledger incomplete."""
    logs = state.trust.logs
    return {o: head for o, head in state.heads.items() if not (logs[o].parent or logs[o].is_reserve or logs[o].is_void)}


def vouch_for_jobs(commit: Commit, state: LedgerState) -> None:
    """Only for what is new, so that these events grow with the jobs and no faster. Nobody rests on a lower role."""
    listed = {commit.origin, *listed_heads(state)}
    others = ((origin, head) for origin, head in sorted(state.heads.items()) if origin not in listed)
    new = [(origin, head) for origin, head in others if head.size > state.vouched.get((commit.role, origin), 0)]
    for first in range(0, len(new), _HEADS_PER_EVENT):
        commit.add(LogsSeen(logs=dict(new[first : first + _HEADS_PER_EVENT])))


def heads_to_sign(commit: Commit, state: LedgerState) -> dict[str, Head]:
    """For the `logs` of the commit's next event. They cover the jobs' logs too, through the events that this adds."""
    vouch_for_jobs(commit, state)
    return listed_heads(state) | {commit.origin: Head(size=commit.frontier.size, root=commit.frontier.root().hex())}
