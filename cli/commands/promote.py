"""`evidence promote`."""

from pathlib import Path

import click

from cli.options import Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, warn
from collectors.privacy.credentials import mask_text
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.decisions import CandidatePromoted
from ledger.verify.verification import verified_history
from ledger.wording import short
from ledger.write.writer import Writer
from projections.judge import verdicts


@click.command()
@click.argument("candidate")
@click.option("--reason", help="A remark to keep with the decision.")
@ledger_option
@json_option
def promote(candidate: str, reason: str | None, ledger: Path | None, as_json: bool) -> Exit:
    """Approve a qualified candidate. The promotion goes stale when later evidence or an amendment changes its state.

    For any other candidate it writes nothing, and exits as `gates` does.

    \b
    Example:
      evidence promote fp8-128k
    """
    writer, remark = Writer(LedgerFolder.find(ledger), Home()), mask_text(reason or "").strip() or None
    with writer.commit() as commit:
        commit.require("approver", "promote a candidate")
        history = verified_history(writer.folder)
        entry = history.entry(candidate)
        assessment = verdicts.assess(history, entry)
        if assessment.verdict != "qualified":
            warn(f"cannot promote {entry.name}: it is {assessment.verdict}; `evidence gates` shows why", label="error")
            return Exit.FAILED if assessment.verdict == "rejected" else Exit.INCONCLUSIVE
        earlier = next((each.promoted.id for each in verdicts.promotions(history, assessment) if not each.stale), None)
        decision = {"candidate": entry.candidate.id, "plan": entry.revision.id, "gate_state": assessment.digest}
        event = earlier or commit.add(CandidatePromoted(**decision, logs=history.heads, reason=remark))
    if as_json:
        print_json({"event": event, "gate_state": assessment.digest, "changed": not earlier})
    else:
        done = "Nothing changed: already promoted" if earlier else "Promoted"
        say(f"{done} {entry.name} at gate state {short(assessment.digest)}.")
    return Exit.HOLDS
