"""The recordings that a drift probe may be compared with."""

from collections.abc import Iterator, Sequence

from ledger.plan.figures import REFERENCE
from ledger.state.run import PlannedCandidate
from projections.judge.identity.gate import identify
from projections.judge.run_view import RunView


def recordings(entry: PlannedCandidate, role: str, views: Sequence[RunView]) -> Iterator[RunView]:
    """Those of these runs whose record of the probe is whole, and asked what `entry` asks. The oldest come first, and
    those that wrote their own text before those that scored another's."""
    for view in sorted(views, key=lambda view: view.fact(f"{role}.{REFERENCE}") is not None):
        record, fact = view.run.evidence.get(role), f"{role}.failed"
        if not record or view.run.retracted or record.body.definition != entry.definition(role, view.run.mode):
            continue
        is_stored = record.body.file.object not in (*view.run.erased, *view.unreadable)
        if is_stored and view.value(fact) == 0 and not view.flaw([fact]) and identify(view).passed:
            yield view
