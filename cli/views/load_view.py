"""Load curves for a person."""

from collections.abc import Iterable

from cli.views.terminal import say, table
from ledger.wording import short
from projections.documents.models.gates import Candidate, LoadCurve
from projections.report import load_table


def show(curves: Iterable[tuple[str, str, LoadCurve]], indent: int = 0) -> None:
    for run, probe, curve in curves:
        if curve.levels:
            say("  --" if indent else "")
            table([(f"{probe}, run {short(run)}:", load_table.summary(curve))], indent)
            table(load_table.rows(curve.axis, curve.levels, curve.slo), indent + 2)
            table(load_table.notes(curve.levels), indent + 2)


def show_latest(label: str, candidate: Candidate) -> None:
    for run, probe, curve, earlier in load_table.latest_curves(candidate):
        show([(run, probe, curve)], indent=2)
        if earlier:
            hint = f"`evidence explain {label} {probe}` shows each run's table"
            table([*(("not shown", text) for text in earlier), ("", hint)], indent=4)
