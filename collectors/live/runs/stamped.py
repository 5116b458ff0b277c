"""Tying a launched run's random prompts to a stamp of its plan."""

import logging

from ledger.events.bodies.runs import RunStarted
from ledger.events.bodies.stamps import LogsStamped
from ledger.index.index import open_index
from ledger.plan.draws import Draws
from ledger.plan.plan import Mode
from ledger.state import stamps
from ledger.state.run import PlannedCandidate
from ledger.write.writer import Writer


def stamp_for(writer: Writer, entry: PlannedCandidate, mode: Mode) -> str | None:
    """For `RunStarted.stamp`: the latest that covers the revision, where the run will have prompts to depend on it."""
    if mode != "launched" or not stamps.random_probes(entry.plan):
        return None
    with open_index(writer.folder, writer.home) as index:
        standing = stamps.standing(index.history())
    latest = next((stamp.id for stamp in reversed(standing.values()) if stamp.covers(entry.revision.event)), None)
    if standing and not latest:
        logging.getLogger("evidence_ledger").warning(
            "warning: no stamp covers the plan %s as it now stands, so nothing will show that it came before this run "
            "of %s; `evidence stamp` after `evidence plan` does that",
            entry.plan.name,
            entry.name,
        )
    return latest


def draws_for(writer: Writer, run: str) -> Draws:
    """For `Target.draws`, once the run's start is in the ledger."""
    with open_index(writer.folder, writer.home) as index:
        started = index.event(run).body
        named = index.events_starting_with(started.stamp) if isinstance(started, RunStarted) and started.stamp else []
    replies = [event.body.reply for event in named if isinstance(event.body, LogsStamped)]
    return Draws.of(replies[0].sha256, run) if replies else Draws.unstamped()
