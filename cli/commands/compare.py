"""`evidence compare`."""

import difflib
import shlex

import click
from pydantic import JsonValue

from cli.options import Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, table
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge import compare as operation
from ledger.wording import count, rounded, spell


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
    table([*rows, *((name, *_differing(each.baseline, each.candidate)) for name, each in differences)])
    if output.facts:
        say()
        header = ("", "baseline", "candidate", "ratio", "bounds", f"within {rounded(100 * output.within)}%", "")
        table([header, *(_row(name, fact) for name, fact in output.facts.items())])
        say("Figures are medians over runs, and a ratio is the median over all pairs of runs.")
    undecided: dict[str, list[str]] = {}
    for name, fact in output.facts.items():
        undecided.setdefault((fact.reason or "").removeprefix("undecided: "), []).append(name)
    for reason, names in undecided.items():
        if reason:
            say(f"note: {'every figure' if names[1:] and len(undecided) == 1 else ', '.join(names)}: {reason}")
    for note in output.notes:
        say(f"note: {note}")


def _row(name: str, fact: operation.ComparedFact) -> tuple[str, ...]:
    figures = ("-" if value is None else rounded(value) for value in (fact.baseline, fact.candidate, fact.ratio))
    bounds = " to ".join(map(rounded, fact.bounds)) if fact.bounds else "-"
    return (
        name,
        *figures,
        bounds,
        fact.outcome,
        f"{fact.better} is better" if fact.better else "a change either way counts",
    )


def _differing(one: JsonValue, other: JsonValue) -> tuple[str, ...]:
    """Of two commands, only the words that differ, each with the option before it."""
    if not isinstance(one, list) or not isinstance(other, list):
        return tuple("-" if each is None else each if isinstance(each, str) else spell(each) for each in (one, other))
    first, second = [*map(str, one)], [*map(str, other)]
    spans = [
        each[1:] for each in difflib.SequenceMatcher(None, first, second, False).get_opcodes() if each[0] != "equal"
    ]

    def shown(words: list[str], start: int, end: int) -> str:
        is_value = 0 < start < end and words[start - 1].startswith("-") and not words[start].startswith("-")
        return shlex.join(words[start - is_value : end])

    parts = ([shown(first, *span[:2]) for span in spans], [shown(second, *span[2:]) for span in spans])
    return tuple(" ".join(filter(None, each)) or "-" for each in parts)
