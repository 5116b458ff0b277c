"""`evidence gates`."""

from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, labels_of, ledger_option, plan_option
from cli.views import activity, judged_view
from cli.views.terminal import warn_of
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge import gates as operation

_PUBLISHED = ("markdown", "junit")


@click.command()
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@click.option(
    "--format",
    type=click.Choice(["table", "json", *_PUBLISHED], case_sensitive=False),
    help="Default: table. markdown is for pull requests and junit for CI; both withhold private text.",
)
@click.option("--base", type=PATH, metavar="LEDGER", help="With markdown: only what changed since this copy or bundle.")
@plan_option
@ledger_option
@json_option
def gates(
    candidates: tuple[str, ...], format: str | None, base: Path | None, plan: Path | None, ledger: Handle, as_json: bool
) -> Exit:
    """Show each candidate's gates and verdict.

    Exits 0 if all are qualified, 1 if any is rejected, and 3 otherwise.

    \b
    Examples:
      evidence gates fp8-128k
      evidence gates 'tuning/grid-*'
      evidence gates upgraded --plan plan.toml
      evidence gates --format markdown --base ../main/evidence
      evidence gates --format junit > gates.xml
    """
    if as_json and format not in (None, "json"):
        raise click.UsageError(f"--json and --format {format} ask for different things: give one of them.")
    if base and format != "markdown":
        raise click.UsageError("--base shows what changed as Markdown: add --format markdown.")
    candidates = labels_of(ledger, plan, candidates)
    judged = operation.gates(ledger, candidates, published=format in _PUBLISHED)
    if base:
        from cli.views import gate_changes
        from evidence_ledger.judge.base_ledger import base_of

        text = gate_changes.markdown(judged.output, base_of(ledger, base, candidates, judged.output))
        activity.clear()
        click.echo(text.encode(errors="replace"))
        warn_of(judged.notes)
    else:
        judged_view.show(judged, "json" if as_json else format or "table")
    return Exit.of(judged.outcome)
