"""`evidence run`."""

import shlex
from collections.abc import Mapping
from pathlib import Path

import click
from pydantic import JsonValue

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views import judged_view, status_view
from cli.views.progress import Progress
from cli.views.terminal import print_json, say, table, warn
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge.status import status
from evidence_ledger.record import run as operation
from evidence_ledger.record.live.starts import MOST_STARTS, Request
from ledger.wording import count, spell


@click.command()
@click.argument("plan", type=PATH)
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@click.option("--repeat", type=int, metavar="N", help=f"Start each N times, in rounds. At most {MOST_STARTS}.")
@click.option("--resume", is_flag=True, help="Make only the starts that the gates still need; with --repeat, up to N.")
@click.option("--dry-run", is_flag=True, help="Print what would be started, in what order, and write nothing.")
@click.option("--pruned", "pruned_too", is_flag=True, help="Run candidates that were pruned too.")
@ledger_option
@json_option
def run(
    plan: Path,
    candidates: tuple[str, ...],
    repeat: int | None,
    resume: bool,
    dry_run: bool,
    pruned_too: bool,
    ledger: Handle,
    as_json: bool,
) -> Exit:
    """Freeze a plan, then launch, sample, probe and stop each candidate in turn.

    A CANDIDATE may be a pattern, or the plan's name. Baselines go first.
    It ends by printing the gates, and exits as `gates` does.

    \b
    Examples:
      evidence run plan.toml --dry-run
      evidence run plan.toml fp8-128k
      evidence run plan.toml 'grid-*' --repeat 3
      evidence run plan.toml --resume
    """
    request = Request(candidates, repeat, resume, pruned_too)
    if dry_run:
        _show_launches(operation.dry_run(ledger, plan, request), as_json)
        return Exit.HOLDS
    ran = operation.run(ledger, plan, request, lambda *start: Progress(*start).shown())
    judged_view.show(ran.judged, "json" if as_json else "table")
    if ran.plan.objective and not as_json:
        say()
        status_view.show(status(ledger, [f"{ran.plan.name}/*"]))
    return Exit.of(ran.judged.outcome)


def _show_launches(output: operation.DryRunOutput, as_json: bool) -> None:
    for warning in output.warnings:
        warn(warning)
    if as_json:
        print_json(output)
        return
    for name, launch in output.candidates.items():
        say(name, bold=True)
        table([(key, _in_words(value)) for key, value in launch.as_json().items() if value], indent=2)
    if output.starts:
        say(f"{count(len(output.starts), 'start')}: {', '.join(output.starts)}")
    else:
        say("Nothing would be started.")
    for name, most in output.load.items():
        say(
            f"The probe {name} sends each candidate at most {most.max_requests:,} requests in "
            f"{count(most.max_levels, 'level')}, {most.max_in_flight:,} at a time, "
            f"and ends within {spell(most.max_duration_s)} s."
        )


def _in_words(value: JsonValue) -> str:
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    return shlex.join(map(str, value)) if isinstance(value, list) else str(value)
