"""`evidence review`."""

from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say, table, warn
from collectors.reviews import recording
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.wording import count, short
from ledger.write.writer import Writer


@click.command()
@click.argument("file", type=PATH)
@ledger_option
@json_option
def review(file: Path, ledger: Path | None, as_json: bool) -> None:
    """Record a reviewer's findings and breakage probes, from a TOML or JSON file.

    Each file that a FILE:LINE reference cites is stored, so the reference outlives any edit. A review changes no gate.
    A confirmed blocking finding keeps the workflow packet from recommending promotion.

    \b
    Example:
      evidence review review.toml
    """
    done = recording.record(Writer(LedgerFolder.find(ledger), Home()), file)
    body, names = done.body, [entry.name for entry in done.entries]
    if as_json:
        print_json(
            {
                "event": done.event,
                "changed": done.changed,
                "plan": done.entries[0].plan.name,
                "candidates": names,
                "independent": body.independent,
                "blocking": [finding.id for finding in body.findings if finding.blocks],
                "references": [
                    {"name": each.file.name, "object": str(each.file.object), **each.citation.stored()}
                    for each in body.references
                ],
            }
        )
        return
    contents = f"{count(len(body.findings), 'finding')} and {count(len(body.breakage_probes), 'breakage probe')}"
    start = "Recorded" if done.changed else "Nothing changed: the ledger already has"
    say(f"{start} review {short(done.event)} of {', '.join(names)}, with {contents}.")
    table([(each.id, each.severity, each.classification, each.finding) for each in body.findings], indent=2)
    if not body.independent:
        warn("the reviewer is the implementer, so the packet will say that this review is not independent", "note")
