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
            table([(f"{probe}, run {short(run)}:", load_table.summary(curve))], indent)
            table(load_table.rows(curve.axis, curve.levels), indent + 2)
            table(load_table.notes(curve.levels), indent + 2)
