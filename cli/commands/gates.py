"""`evidence gates`."""

from collections.abc import Sequence
from pathlib import Path

import click

from cli.options import Exit, json_option, ledger_option
from cli.views import activity, gate_formats, gate_table
from cli.views.terminal import print_json, warn
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.index.index import open_index
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.verify.verification import behind_own_key
from ledger.wording import count
from projections import privacy
from projections.documents.gate_document import GateDocument
from projections.judge import trace, verdicts


def look_up(folder: LedgerFolder, labels: Sequence[str]) -> tuple[History, dict[str, PlannedCandidate]]:
    """The named candidates, or all, with the events that it takes to show them."""
    with open_index(folder, Home()) as index:
        plans = index.history()
        entries = plans.select(labels)
        return index.history(verdicts.ids_needed(plans, list(entries.values()))), entries


def show_gates(folder: LedgerFolder, labels: Sequence[str], as_json: bool, format: str | None = None) -> Exit:
    history, entries = look_up(folder, labels)
    publish = gate_formats.FORMATS.get(format or "")
    disclose = privacy.published if publish else privacy.in_full
    document, _ = trace.unfold(GateDocument(history, disclose, folder.unreadable(history.objects())).of(entries))
    if publish:
        activity.clear()
        click.echo(publish(document).encode(errors="replace"))
    elif as_json or format == "json":
        print_json(document)
    else:
        gate_table.show(document)
    for note in (*history.state.notes, *behind_own_key(history.state, Home())):
        warn(note)
    if not entries:
        warn("the ledger has no plan yet: `evidence plan FILE` freezes one", label="note")
    reached = {candidate["verdict"] for candidate in document["candidates"].values()}
    if not labels and (lost := history.lost_candidates()):
        warn(f"a redacted plan had {count(len(lost), 'candidate')} that can no longer be judged")
        reached.add("incomplete")
    return Exit.FAILED if "rejected" in reached else Exit.HOLDS if reached == {"qualified"} else Exit.INCONCLUSIVE


@click.command()
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@click.option(
    "--format",
    type=click.Choice(["table", "json", *gate_formats.FORMATS], case_sensitive=False),
    help="Default: table. markdown is for pull requests and junit for CI; both withhold private text.",
)
@ledger_option
@json_option
def gates(candidates: tuple[str, ...], format: str | None, ledger: Path | None, as_json: bool) -> Exit:
    """Show each candidate's gates and verdict.

    Exits 0 if all are qualified, 1 if any is rejected, and 3 otherwise.

    \b
    Examples:
      evidence gates fp8-128k
      evidence gates --format junit > gates.xml
    """
    if as_json and format not in (None, "json"):
        raise click.UsageError(f"--json and --format {format} ask for different things: give one of them.")
    return show_gates(LedgerFolder.find(ledger), candidates, as_json, format)
