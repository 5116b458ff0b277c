"""The stored records that a run's drift probes compare it with."""

from evidence_ledger.base.handle import Handle
from ledger.state.baselines import baseline_of, with_baselines
from ledger.state.run import PlannedCandidate
from projections.judge import verdicts
from projections.judge.drift import recordings


def references(ledger: Handle, entry: PlannedCandidate) -> dict[str, bytes | None]:
    """By probe. A candidate without a baseline is compared with its own first start, which has None."""
    if not entry.plan.drift_probes:
        return {}
    with ledger.index() as index:
        history = index.history(with_baselines(index.history(), [entry.candidate.id]))
    source = baseline_of(history, entry) if entry.candidate.baseline else entry
    views = verdicts.assess(history, source, ledger.folder.unreadable(history.objects())).views if source else []
    views = [view for view in views if verdicts.run_status(view) == "completed"]  # the others will be retracted
    found: dict[str, bytes | None] = {}
    for role in entry.plan.drift_probes:
        if view := next(recordings(entry, role, views), None):
            with ledger.folder.open_object(view.run.evidence[role].body.file.object) as stream:
                found[role] = stream.read()
        elif not entry.candidate.baseline:
            found[role] = None
    return found
