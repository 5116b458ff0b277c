"""`evidence explain`."""

import json
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import click

from cli.commands.gates import look_up
from cli.options import Exit, json_option, ledger_option
from cli.views import fact_view
from cli.views.terminal import coloured, plain, print_json, say, table
from collectors.plans.checks import producible
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError, nearest
from ledger.state.history import History
from ledger.state.run import Observed
from ledger.verify.verification import verified_history
from ledger.wording import short, spell
from projections import privacy, reasons
from projections.documents import explanation
from projections.fit import modeled_facts
from projections.judge import trace, verdicts


@click.command()
@click.argument("subject", metavar="CANDIDATE|FILE")
@click.argument("claim", metavar="FACT|GATE|POINTER")
@ledger_option
@json_option
def explain(subject: str, claim: str, ledger: Path | None, as_json: bool) -> Exit:
    """Show the signed events and the cited bytes behind a fact, a gate, or a value in a projected document.

    Exits 3 where there is no evidence to show, and 1 where a document says something else than the ledger.

    \b
    Examples:
      evidence explain fp8-128k engine.kv_cache_tokens
      evidence explain fp8-128k context
      evidence explain out/campaign/gates.json /candidates/fp8-128k/verdict
    """
    folder = LedgerFolder.find(ledger)
    if claim.startswith("/"):
        return _explain_document(folder, Path(subject), claim, as_json)
    history, entries = look_up(folder, [subject])
    [(label, entry)] = entries.items()
    assessment = verdicts.assess(history, entry, folder.unreadable(history.objects()))
    modeled = modeled_facts(history, entry)
    names = [
        *(each.fact.name for each in modeled),
        *explanation.names_in(assessment),
        *producible(entry.plan, entry.candidate),
    ]
    if not any(fnmatchcase(claim, name) for name in names):
        raise InputError(f"{label} has no gate or fact '{claim}'; {nearest(claim, names)}")
    found = explanation.explain(assessment, claim, modeled)
    gate = (
        {"state": found.gate.state, "reason": reasons.reason(claim, found.gate, privacy.in_full)}
        if found.gate
        else None
    )
    notes = [
        f"{evidence.body.file.name} of run {short(view.run.id)}: {note}"
        for view in assessment.views
        for role in view.brought(entry.plan.gates[claim].facts if claim in entry.plan.gates else [claim])
        for evidence in [view.run.evidence[role]]
        for note in evidence.body.notes
    ]
    if as_json:
        print_json({"candidate": label, "gate": gate, "facts": _facts(folder, history, found.facts), "notes": notes})
    else:
        if gate:
            click.echo(f"{label}, gate {claim}: {coloured(gate['state'])}: {plain(gate['reason'])}\n")
        elif not found.facts:
            say(f"No run of {label} gives {claim}.")
        fact_view.show(folder, history, found.facts)
        for note in notes:
            say(f"note: {note}")
    return Exit.HOLDS if found.facts else Exit.INCONCLUSIVE


def _explain_document(folder: LedgerFolder, path: Path, pointer: str, as_json: bool) -> Exit:
    try:
        stated = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    history = verified_history(folder)
    leaf, agrees = explanation.leaf_of(history, path.absolute().as_posix(), stated, pointer)
    if as_json:
        events = [{"id": event.id, "kind": event.kind, "signer": history.signer(event)} for event in leaf.events]
        facts = _facts(folder, history, leaf.facts)
        print_json({"pointer": pointer, "value": leaf.value, "agrees": agrees, "events": events, "facts": facts})
    else:
        say(f"{pointer} = {spell(leaf.value)}", bold=True)
        if not agrees:
            say(f"That is what the ledger gives. {path} says something else: it was edited, or is out of date.")
        table(
            [(short(event.id), event.kind, fact_view.signature(event)) for event in leaf.events]
            or [("a fixed word of the format",)],
            2,
        )
        say()
        fact_view.show(folder, history, leaf.facts)
    return Exit.HOLDS if agrees else Exit.FAILED


def _facts(folder: LedgerFolder, history: History, facts: Sequence[Observed | trace.Cited]) -> list[dict[str, Any]]:
    return [
        {
            "name": seen.fact.name,
            "value": seen.fact.value,
            "basis": seen.basis,
            "run": run.id if (run := fact_view.run_of(history, seen)) else None,
            "mode": run.mode if run else None,
            "retracted": bool(run and run.retracted),
            "event": seen.event.id,
            "signer": history.signer(seen.event),
            "parser": seen.evidence.body.parser.stored() if isinstance(seen, Observed) else None,
            "citations": trace.citations([seen]),
            "readable": not folder.unreadable([seen.file.object]),
        }
        for seen in facts
    ]
