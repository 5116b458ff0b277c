"""What lies past a log's closing passes nothing, and must not hide a failure either."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ledger.state.run import PlannedCandidate, Run
from projections.judge.gates import judge
from projections.judge.identity.gate import identify
from projections.judge.run_view import RunView
from projections.judge.versus import Baseline


def breaks_a_binding_gate(view: RunView, baseline: Baseline | None) -> bool:
    gates = judge(view.entry, [view], baseline)
    return any(gate.judgements[0].broke for gate in gates.values() if not gate.advisory)


def against_a_pass(
    entry: PlannedCandidate, views: Sequence[RunView], own: Sequence[Run], baseline: Baseline, theirs: Sequence[Run]
) -> list[Run]:
    """The late runs of both sides, if a gate against the baseline passes only for leaving them out."""
    late = [run for run in (*own, *theirs) if (run.late_evidence or run.evidence) and not run.retracted]
    if not late:
        return []
    before = judge(entry, [view for view in views if not view.run.retracted], baseline)
    passed = [name for name, gate in before.items() if gate.versus and gate.state == "passed" and not gate.advisory]
    accounts = {run.id: _whole_accounts(run) for run in late}
    latest, earliest = ({run: each[at] for run, each in accounts.items()} for at in (-1, 0))
    others = [latest | {run: one} for run, each in accounts.items() for one in each[:-1]]
    for taken in (latest, *others, *([earliest] if others else [])):
        identities = map(identify, _with(baseline.entry, baseline.views, theirs, taken))
        after = judge(entry, _with(entry, views, own, taken), replace(baseline, identities=[*identities]))
        if any(after[name].state != "passed" for name in passed):
            return late
    return []


def _whole_accounts(run: Run) -> list[Run]:
    """Each once, and with every role: a run that is half written passes no gate, and that is no failure."""
    accounts = run.as_if_counted()
    filled = (replace(each, evidence=accounts[-1].evidence | each.evidence) for each in accounts)
    distinct = {frozenset(event.id for event in each.evidence.values()): each for each in filled}
    last = distinct.pop(frozenset(event.id for event in accounts[-1].evidence.values()))
    return [*distinct.values(), last]


def _with(
    entry: PlannedCandidate, views: Sequence[RunView], late: Sequence[Run], taken: Mapping[str, Run]
) -> list[RunView]:
    counted = {run.id: RunView(taken[run.id], entry, frozenset()) for run in late if run.id in taken}
    return [view for view in ({view.run.id: view for view in views} | counted).values() if not view.run.retracted]
