"""`evidence compare`."""

from collections.abc import Iterator
from fractions import Fraction

import click
from pydantic import JsonValue

from cli.options import Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, table
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge import compare as operation
from ledger.plan.comparison import is_number
from ledger.plan.differences import ROOM, edits
from ledger.rounding import among, figure, rounded
from ledger.wording import count, first_few, spell


@click.command()
@click.argument("baseline")
@click.argument("candidate")
@click.option(
    "--within", metavar="N%", help="Exit 1 if a figure is worse by more than this, and 3 if one is undecided."
)
@click.option("--fact", "facts", metavar="NAME", multiple=True, help="Compare only this fact. May be repeated.")
@ledger_option
@json_option
def compare(
    baseline: str, candidate: str, within: str | None, facts: tuple[str, ...], ledger: Handle, as_json: bool
) -> Exit:
    """Show two candidates' recipes and figures side by side, with exact bounds on each ratio.

    A bound takes three runs of each.

    \b
    Examples:
      evidence compare current upgraded
      evidence compare current upgraded --within 5% --fact load.c4.output_tokens_per_s
    """
    compared = operation.compare(ledger, baseline, candidate, within, facts)
    if as_json:
        print_json(compared.output)
    else:
        _show(compared.output)
    return Exit.of(compared.outcome)


def _show(output: operation.CompareOutput) -> None:
    sides = output.baseline, output.candidate
    runs = (count(each.runs, "run") + (f", {each.retracted} retracted" if each.retracted else "") for each in sides)
    rows = [("", "baseline", "candidate"), ("", *(each.name for each in sides))]
    rows += [("verdict", *(each.verdict for each in sides)), ("evidence", *runs)]
    differences = (*output.recipe.items(), *output.observed.items())
    table([*rows, *(row for name, each in differences for row in _differing(name, each.baseline, each.candidate))])
    if output.facts:
        say()
        within = Fraction(repr(output.within))
        header = ("", "baseline", "candidate", "ratio", "bounds", f"within {spell(float(100 * within))}%", "")
        table([header, *(_row(name, fact, within) for name, fact in output.facts.items())])
        say("Figures are medians over runs, and a ratio is the median over all pairs of runs.")
    undecided: dict[str, list[str]] = {}
    for name, fact in output.facts.items():
        undecided.setdefault((fact.reason or "").removeprefix("undecided: "), []).append(name)
    for reason, names in undecided.items():
        if reason:
            say(f"note: {'every figure' if names[1:] and len(undecided) == 1 else first_few(names, 6)}: {reason}")
    for note in output.notes:
        say(f"note: {note}")


def _row(name: str, fact: operation.ComparedFact, within: Fraction) -> tuple[str, ...]:
    limits = (1 - within, 1 + within)
    return (
        name,
        *among([fact.baseline, fact.candidate], name),
        "-" if fact.ratio is None else rounded(fact.ratio, against=limits),
        " to ".join(rounded(bound, against=limits) for bound in fact.bounds or ()) or "-",
        fact.outcome,
        f"{fact.better} is better" if fact.better else "a change either way counts",
    )


def _differing(name: str, one: JsonValue, other: JsonValue) -> Iterator[tuple[str, ...]]:
    """Of two commands, a row for each option that differs."""

    def whole(value: JsonValue) -> str:
        if is_number(value):
            return figure(value, name, [value])
        return "-" if value is None else value if isinstance(value, str) else spell(value)

    if isinstance(one, list) or isinstance(other, list) or max(len(whole(one)), len(whole(other))) > ROOM:
        for at, (before, after) in enumerate(edits(one, other)):
            yield "" if at else name, before or "-", after or "-"
    else:
        yield name, whole(one), whole(other)
