"""`evidence review`."""

from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say, table, warn
from evidence_ledger.base.handle import Handle
from evidence_ledger.decide import review as operation
from ledger.wording import count, first_few, short


@click.command()
@click.argument("file", type=PATH)
@ledger_option
@json_option
def review(file: Path, ledger: Handle, as_json: bool) -> None:
    """Record a reviewer's findings and breakage probes, from a TOML or JSON file.

    The file may also have the shape of a published operator-workflow/v1 review. Each file that it cites is stored, so
    the reference outlives any edit, and a link must name a commit or be pinned. A review changes no gate. A confirmed
    blocking finding keeps the workflow packet from recommending promotion.

    \b
    Example:
      evidence review review.toml
    """
    done = operation.review(ledger, file)
    output, body = done.output, done.body
    if as_json:
        print_json(output)
        return
    counts = [count(len(body.findings), "finding"), count(len(body.breakage_probes), "breakage probe")]
    if body.advisory_priors:
        counts.append(count(len(body.advisory_priors), "advisory prior"))
    start = "Recorded" if output.changed else "Nothing changed: the ledger already has"
    contents = f"{', '.join(counts[:-1])} and {counts[-1]}"
    say(f"{start} review {short(output.event)} of {first_few(output.candidates, 8)}, with {contents}.")
    table([(each.id, each.severity, each.classification, each.finding) for each in body.findings], indent=2)
    if not output.independent:
        warn("the reviewer is the implementer, so the packet will say that this review is not independent", "note")
    if links := output.unchecked_links:
        warn(
            f"{count(len(links), 'link')} could not be checked, as no upstream pin covers it: {first_few(links, 1)}",
            "note",
        )
    if not output.blocking and not {"recommendation", "gate_state"}.isdisjoint(body.notes):
        warn("its own recommendation and gate states are only quoted: it has no confirmed blocking finding", "note")
