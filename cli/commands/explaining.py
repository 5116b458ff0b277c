"""explain."""

import json
import re
import shutil
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from cli.commands.judging import look_up
from cli.options import Exit, json_option, ledger_option
from cli.terminal import coloured, count, plain, print_json, say, table
from collectors.excerpts import Row, excerpt
from collectors.plans.checks import producible
from ledger.errors import InputError, nearest
from ledger.event import Event
from ledger.facts import Citation
from ledger.folder import LedgerFolder
from ledger.history import History, Observed
from ledger.verification import verified_history
from projections import explanation, privacy, reasons, trace, verdicts

_CITATIONS_SHOWN = 3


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
    standing = verdicts.standing(history, entry, folder.unreadable(history.objects()))
    names = [*explanation.names_in(standing), *producible(entry.plan, entry.candidate)]
    if not any(fnmatchcase(claim, name) for name in names):
        raise InputError(f"{label} has no gate or fact '{claim}'; {nearest(claim, names)}")
    found = explanation.explain(standing, claim)
    gate = (
        {"state": found.gate.state, "reason": reasons.reason(claim, found.gate, privacy.in_full)}
        if found.gate
        else None
    )
    notes = [
        f"{evidence.body.file.name} of run {view.run.id[:8]}: {note}"
        for view in standing.views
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
        _show_facts(folder, history, found.facts)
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
        events = [{"id": event.id, "kind": event.kind, "signer": str(folder.owner)} for event in leaf.events]
        facts = _facts(folder, history, leaf.facts)
        print_json({"pointer": pointer, "value": leaf.value, "agrees": agrees, "events": events, "facts": facts})
    else:
        say(f"{pointer} = {reasons.spell(leaf.value)}", bold=True)
        if not agrees:
            say(f"That is what the ledger gives. {path} says something else: it was edited, or is out of date.")
        table(
            [(event.id[:8], event.kind, _signature(event)) for event in leaf.events]
            or [("a fixed word of the format",)],
            2,
        )
        say()
        _show_facts(folder, history, leaf.facts)
    return Exit.HOLDS if agrees else Exit.FAILED


def _facts(folder: LedgerFolder, history: History, facts: Sequence[Observed]) -> list[dict[str, Any]]:
    return [
        {
            "name": seen.fact.name,
            "value": seen.value,
            "basis": "observed",
            "run": (run := history.runs[seen.evidence.body.run]).id,
            "mode": run.mode,
            "retracted": bool(run.retracted),
            "event": seen.evidence.id,
            "signer": str(folder.owner),
            "parser": seen.evidence.body.parser.stored(),
            "citations": trace.citations([seen]),
            "readable": not folder.unreadable(seen.evidence.body.objects()),
        }
        for seen in facts
    ]


def _signature(event: Event) -> str:
    return f"signed by {event.log} at {event.time}"


def _show_facts(folder: LedgerFolder, history: History, facts: Sequence[Observed]) -> None:
    """Neighbours that were read from the same place are shown together."""
    for (evidence, citations), group in groupby(facts, key=lambda seen: (seen.evidence, seen.fact.citations)):
        together, body, run = list(group), evidence.body, history.runs[evidence.body.run]
        for seen in together:
            say(f"{seen.fact.name} = {reasons.spell(seen.value)}", bold=True)
        retracted = f"; RETRACTED: {run.retracted.body.reason}" if run.retracted else ""
        places = ", ".join(map(_place, citations[:_CITATIONS_SHOWN]))
        more = f" and {count(len(citations) - _CITATIONS_SHOWN, 'more place')}" if citations[_CITATIONS_SHOWN:] else ""
        rows = [
            ("basis", f"observed, by the parser {body.parser.name} {body.parser.version}"),
            ("run", f"{run.id[:8]}, {run.mode}{retracted}"),
            ("event", f"{evidence.id[:8]}, {_signature(evidence.event)}"),
            ("cites", f"{body.file.name} ({str(body.file.object)[:19]}), {places}{more}"),
        ]
        table(rows, indent=2)
        say()
        with folder.open_object(body.file.object) as stream:
            for citation in citations[:_CITATIONS_SHOWN]:
                _show_rows(excerpt(stream, citation, context=2 if len(citations) == 1 else 0), together[0])
        say()


def _place(citation: Citation) -> str:
    lines = f"lines {citation.line} to {citation.last_line}" if citation.last_line else f"line {citation.line}"
    parts = [
        lines if citation.line else "",
        "" if citation.pointer is None else citation.pointer or "the whole document",
    ]
    return " at ".join(filter(None, parts))


def _show_rows(rows: Sequence[Row], seen: Observed) -> None:
    margin = max((len(row.place) for row in rows), default=0)
    room = max(shutil.get_terminal_size().columns - margin - 8, 40) if sys.stdout.isatty() else 160
    for row in rows:
        text = _around_value(row.text, seen, 3 * room) if row.cited else _clip(row.text, 0, room)
        say(f"  {'>' if row.cited else ' '} {row.place:>{margin}} | {text}", bold=row.cited)


def _around_value(text: str, seen: Observed, room: int) -> str:
    """A config line runs to thousands of characters, so show the part that names the fact, or else holds its value."""
    name, value = re.escape(seen.fact.name.rpartition(".")[2]), re.escape(str(seen.value))
    match = re.search(rf"\b{name}\b\W{{1,4}}[\w.]{{0,8}}?{value}", text) or re.search(rf"(?<!\w){value}(?!\w)", text)
    return _clip(text, max(0, min(match.start() - room // 3, len(text) - room)) if match else 0, room)


def _clip(text: str, start: int, room: int) -> str:
    return "..." * bool(start) + text[start : start + room] + "..." * (len(text) > start + room)
