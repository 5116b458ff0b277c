"""Load curves for a person."""

from collections.abc import Iterable

from cli.views.terminal import say, table
from ledger.wording import short
from projections.documents.models.gates import LoadCurve
from projections.report import load_table


def show(curves: Iterable[tuple[str, str, LoadCurve]], indent: int = 0) -> None:
    for run, probe, curve in curves:
        if curve.levels:
            say("  --" if indent else "")
            say(f"{' ' * indent}{probe}, run {short(run)}: {load_table.summary(curve)}")
            table(load_table.rows(curve.axis, curve.levels), indent + 2)
