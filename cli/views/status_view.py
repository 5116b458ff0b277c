"""What `status` prints."""

from cli.views.terminal import say, table
from evidence_ledger.judge.since import Since
from evidence_ledger.judge.status import PlanStatus, Standing, StatusOutput
from ledger.wording import count, rounded
from projections.documents.signers import signer_in_words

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
    if output.since:
        _show_since(output.since)


def _show_since(since: Since) -> None:
    say()
    if since.lost:
        say("THIS LEDGER DOES NOT EXTEND THE PIN: events were lost or rewritten, and may hold a failure.", bold=True)
        for problem in since.lost:
            say(f"  {problem}")
    say(f"Since the pin: {count(since.events, 'event')}", bold=True)
    table([(f"{v.plan}/{v.name}", v.before, "->", v.after, v.remark or "") for v in since.verdicts], indent=2)
    if not since.verdicts:
        say("  Which verdicts have changed cannot be told." if since.lost else "  No verdict has changed.")
    if since.changes:
        say()
        rows = [
            (each.time[:16].replace("T", " "), each.what, signer_in_words(each.writer, each.role, each.log), each.text)
            for each in since.changes
        ]
        table(rows, indent=2)


def _runs(candidate: Standing) -> str:
    apart = {"running": candidate.running, "retracted": candidate.retracted}
    return ", ".join([count(candidate.runs, "run"), *(f"{number} {word}" for word, number in apart.items() if number)])


def _remarks(plan: PlanStatus, candidate: Standing) -> str:
    place = "best" if candidate.name == plan.best else _GAPS.get(candidate.gap or "")
    return "; ".join(filter(None, [place, "PROMOTED" if candidate.promoted else "", *candidate.remarks]))
