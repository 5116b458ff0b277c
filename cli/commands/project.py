"""`evidence project`."""

from collections import Counter
from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.publish import project as operation
from ledger.wording import count, first_few

_UNCHECKED_SHOWN = 20


@click.command()
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder of documents.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 with a diff where the folder has drifted.")
@click.option("--strict", is_flag=True, help="Write workflow packets in the strict dialect.")
@click.option("--verbose", is_flag=True, help="Name each file, and all that is left out of it.")
@ledger_option
@json_option
def project(out: Path, check: bool, strict: bool, verbose: bool, ledger: Handle, as_json: bool) -> Exit:
    """Write each plan's documents, with a trace beside each, from verified events.

    The same events give the same bytes on every machine.

    \b
    Examples:
      evidence project --out results
      evidence project --out results --check
    """
    if check:
        checked = operation.check(ledger, out, strict)
        if as_json:
            print_json(checked)
        else:
            _show_drift(checked)
        return Exit.of(checked.outcome)
    written = operation.project(ledger, out, strict)
    if as_json:
        print_json(written)
    else:
        _show_written(out, written, verbose)
    return Exit.HOLDS


def _show_drift(checked: operation.ProjectCheckOutput) -> None:
    for line in "".join(checked.drift.values()).split("\n")[:-1]:
        say(line)
    if checked.outdated:
        standing = "Besides the drift above," if checked.drift else "Their verdicts and observed values hold;"
        say(f"An earlier release wrote these. {standing} `project` would now change:")
        changed = {name: places for name, places in checked.outdated.items() if not name.endswith(".trace.json")}
        for name, places in changed.items():
            say(f"  {name}: {first_few(places, 3) or 'its layout'}")
        if traces := len(checked.outdated) - len(changed):
            say(f"  {count(traces, 'trace')}")
    if checked.unchecked:
        say(f"Not checked, because `project` does not write them: {first_few(checked.unchecked, _UNCHECKED_SHOWN)}")
        if checked.unchecked[_UNCHECKED_SHOWN:]:
            say("--json lists them all.")
        if any(name.endswith((".html", ".intoto.json")) for name in checked.unchecked):
            say("`evidence verify FILE` checks a report or an attestation.")
    if checked.drift:
        say(f"Drift in {count(len(checked.drift), 'file')}.")
    elif checked.lacking:
        say("Inconclusive: the documents are those of a copy that lacks events.")
    else:
        say(f"No drift in {count(len(checked.files), 'file')}.")


def _show_written(out: Path, written: operation.ProjectOutput, verbose: bool) -> None:
    documents = [name for name in written.files if not name.endswith(".trace.json")]
    if verbose:
        for name in written.files:
            say(f"wrote {out / name}")
    elif documents:
        kinds = Counter(name.rpartition("/")[2] for name in documents)
        listed = ", ".join(kind if number == 1 else f"{kind} ({number:,})" for kind, number in kinds.items())
        say(f"Wrote {count(len(documents), 'document')} with their traces to {out}: {listed}")
    for name in written.removed:
        say(f"removed {out / name}")
    if verbose:
        for name, reasons in written.left_out.items():
            for reason in reasons:
                say(f"{'in' if name in written.files else 'left out'} {name}: {reason}")
    else:
        _sum_up_notes(written)
    if not written.files:
        say("Nothing to write: the ledger has no plan.")


def _sum_up_notes(written: operation.ProjectOutput) -> None:
    """One line for the documents that were left out, a candidate's before the plan's, and one for the gaps."""
    gaps = [name for name in written.left_out if name in written.files]
    absent = sorted((name for name in written.left_out if name not in gaps), key=lambda name: -name.count("/"))
    if absent:
        others = f"; also {first_few(absent[1:], 1)}" if absent[1:] else ""
        say(f"Left out {absent[0]}: {written.left_out[absent[0]][0]}{others}.")
    if gaps:
        say(f"Some values are unknown in {count(len(gaps), 'document')}. --verbose says how to supply them.")
    elif absent[1:]:
        say("--verbose gives each reason.")
