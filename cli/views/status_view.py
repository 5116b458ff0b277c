"""What `status` prints."""

from collections.abc import Iterator, Sequence

from cli.views.terminal import say, table
from evidence_ledger.judge.since_output import Since, VerdictChange
from evidence_ledger.judge.status import PlanStatus, Standing, StatusOutput
from ledger.rounding import among
from ledger.wording import count, first_few
from projections.documents.signers import signer_in_words

_APART = 5
_GAPS = {"within_noise": "within noise of the best", "noise_unknown": "noise unknown"}


def show(output: StatusOutput) -> None:
    for at, (name, plan) in enumerate(output.plans.items()):
        if at:
            say()
        goal = f": {plan.goal} {plan.figure}" if plan.figure else ""
        say(name + goal + (" (amended after evidence arrived)" if plan.amended else ""), bold=True)
        figures = among([each.objective for each in plan.candidates], plan.figure or "", plan.limits)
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
        say(
            "THIS LEDGER DOES NOT EXTEND THE CHECKPOINT FILE: events were lost or rewritten, and may hold a failure.",
            bold=True,
        )
        for problem in since.lost:
            say(f"  {problem}")
    say(f"Since the checkpoint: {count(since.events, 'event')}", bold=True)
    table([*_verdict_changes(since.verdicts)], indent=2)
    if not since.verdicts:
        say("  There is no way to tell which verdicts have changed." if since.lost else "  No verdict has changed.")
    if since.changes:
        say()
        rows = [
            (each.time[:16].replace("T", " "), each.what, signer_in_words(each.writer, each.role, each.log), each.text)
            for each in since.changes
        ]
        table(rows, indent=2)


def _verdict_changes(changes: Sequence[VerdictChange]) -> Iterator[tuple[str, ...]]:
    """Many that had no verdict and still have none, as the cells of an amended matrix, share a row."""
    alike: dict[tuple[str, str, str, str], list[str]] = {}
    for each in changes:
        alike.setdefault((each.before, "->", each.after, each.remark or ""), []).append(f"{each.plan}/{each.name}")
    for change, names in alike.items():
        is_open = change[0] in ("absent", "incomplete") and change[2] == "incomplete"
        yield from ((name, *change) for name in ([first_few(names, 1)] if is_open and len(names) > _APART else names))


def _runs(candidate: Standing) -> str:
    apart = {"running": candidate.running, "retracted": candidate.retracted}
    return ", ".join([count(candidate.runs, "run"), *(f"{number} {word}" for word, number in apart.items() if number)])


def _remarks(plan: PlanStatus, candidate: Standing) -> str:
    place = "best" if candidate.name == plan.best else _GAPS.get(candidate.gap or "")
    return "; ".join(filter(None, [place, "PROMOTED" if candidate.promoted else "", *candidate.remarks]))
