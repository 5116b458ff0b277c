"""`evidence promote`."""

import click

from cli.options import Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, warn
from evidence_ledger.base.handle import Handle
from evidence_ledger.decide import promote as operation
from ledger.wording import short


@click.command()
@click.argument("candidate")
@click.option("--reason", help="A remark to keep with the decision.")
@ledger_option
@json_option
def promote(candidate: str, reason: str | None, ledger: Handle, as_json: bool) -> Exit:
    """Approve a qualified candidate. The promotion goes stale when later evidence or an amendment changes its state.

    For any other candidate it writes nothing, and exits as `gates` does.

    \b
    Example:
      evidence promote fp8-128k
    """
    done = operation.promote(ledger, candidate, reason)
    if done.output is None:
        warn(f"cannot promote {done.name}: it is {done.verdict}; `evidence gates` shows why", label="error")
    elif as_json:
        print_json(done.output)
    else:
        start = "Promoted" if done.output.changed else "Nothing changed: already promoted"
        say(f"{start} {done.name} at gate state {short(done.output.gate_state)}.")
        say("That is the evidence as it is now: a new run, a retraction or an amendment makes the promotion stale.")
    return Exit.of(done.outcome)
