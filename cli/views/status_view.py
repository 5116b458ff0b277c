"""What `status` prints."""

from cli.views.terminal import say, table
from evidence_ledger.judge.status import PlanStatus, Standing, StatusOutput
from ledger.wording import count, rounded

_GAPS = {"within_noise": "within noise of the best", "noise_unknown": "noise unknown"}


def show(output: StatusOutput) -> None:
    for at, (name, plan) in enumerate(output.plans.items()):
        if at:
            say()
        goal = f": {plan.goal} {plan.figure}" if plan.figure else ""
        say(name + goal + (" (amended after evidence arrived)" if plan.amended else ""), bold=True)
        figures = ["-" if each.objective is None else rounded(each.objective) for each in plan.candidates]
        width = max(map(len, figures))
        rows = [
            (
                each.name,
                each.verdict,
                *([figure.rjust(width)] if plan.figure else []),
                _runs(each),
                _remarks(plan, each),
            )
            for each, figure in zip(plan.candidates, figures, strict=True)
        ]
        table(rows, indent=2)
        if plan.reason:
            say(f"{'Recommended' if plan.best else 'Nothing to recommend'}: {plan.reason}.")


def _runs(candidate: Standing) -> str:
    apart = {"running": candidate.running, "retracted": candidate.retracted}
    return ", ".join([count(candidate.runs, "run"), *(f"{number} {word}" for word, number in apart.items() if number)])


def _remarks(plan: PlanStatus, candidate: Standing) -> str:
    place = "best" if candidate.name == plan.best else _GAPS.get(candidate.gap or "")
    return "; ".join(filter(None, [place, "PROMOTED" if candidate.promoted else "", *candidate.remarks]))
