"""`evidence explain`."""

from pathlib import Path

import click

from cli.options import Exit, json_option, ledger_option
from cli.views import fact_view, load_view
from cli.views.terminal import coloured, folded, print_json, say, table
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge import explain as operation
from ledger.wording import short, spell


@click.command()
@click.argument("subject", metavar="CANDIDATE|FILE")
@click.argument("claim", metavar="FACT|GATE|PROBE|POINTER")
@ledger_option
@json_option
def explain(subject: str, claim: str, ledger: Handle, as_json: bool) -> Exit:
    """Show the signed events and the cited bytes behind a fact, a gate, or a value in a projected document.

    For a probe, or a fact or gate that reads it, it also shows why attempts failed, and any load curve.
    Exits 3 where there is no evidence to show, and 1 where a document says something else than the ledger.

    \b
    Examples:
      evidence explain fp8-128k engine.kv_cache_tokens
      evidence explain fp8-128k context
      evidence explain out/campaign/gates.json /candidates/fp8-128k/verdict
    """
    if claim.startswith("/"):
        return _explain_value(ledger, Path(subject), claim, as_json)
    found = operation.explain_claim(ledger, subject, claim)
    label, gate = found.output.candidate, found.output.gate
    if as_json:
        print_json(found.output)
    else:
        if gate:
            reason = "\n  ".join(folded(gate.reason, margin=2))
            click.echo(f"{label}, gate {claim}: {coloured(gate.state)}: {reason}\n")
        elif not found.facts and claim not in (each.probe for each in found.output.load):
            say(f"No run of {label} gives {claim}.")
        if found.median:
            fact_view.show_median(claim, found.median)
        failures = [each.failure for each in found.output.facts]
        fact_view.show(ledger.folder, found.history, found.facts, found.problems, found.workings, failures)
        load_view.show((each.run, each.probe, each.curve) for each in found.output.load)
        fact_view.show_failures(found.output.failures)
        for note in found.output.notes:
            say(f"note: {note}")
    return Exit.of(found.outcome)


def _explain_value(ledger: Handle, document: Path, pointer: str, as_json: bool) -> Exit:
    found = operation.explain_value(ledger, document, pointer)
    if as_json:
        print_json(found.output)
    else:
        say(f"{pointer} = {spell(found.output.value)}", bold=True)
        if not found.output.agrees:
            say(f"That is what the ledger gives. {document} says something else: it was edited, or is out of date.")
        events = [
            (short(event.id), event.kind, fact_view.signature(found.history, event)) for event in found.leaf.events
        ]
        table(events or [("a fixed word of the format",)], indent=2)
        say()
        fact_view.show(ledger.folder, found.history, found.leaf.facts, found.problems, found.workings)
    return Exit.of(found.outcome)
