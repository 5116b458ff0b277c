"""`evidence run`."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import click
from pydantic import JsonValue

from cli.options import Exit, json_option, ledger_option
from cli.views import judged_view, status_view
from cli.views.progress import Progress
from cli.views.terminal import print_json, say, table, warn, warn_of
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge.status import status
from evidence_ledger.record import run as operation
from evidence_ledger.record.live.starts import MOST_STARTS, Request
from ledger.plan.shell import SCRIPT_ENDINGS
from ledger.wording import count, spell

_AFTER_DASHES = "evidence.run.command"


class _Run(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click drops the `--`, which tells a server's command from a plan."""
        ctx.meta[_AFTER_DASHES] = tuple(args[args.index("--") + 1 :]) if "--" in args else ()
        try:
            return super().parse_args(ctx, list(args))
        except click.NoSuchOption:
            _refuse_a_bare_command(args)
            raise


@click.command(cls=_Run)
@click.argument("words", metavar="PLAN [CANDIDATE]... | -- COMMAND...", nargs=-1, required=True)
@click.option("--name", help="With a COMMAND: the plan is NAME.toml. Default: after the model.")
@click.option("--repeat", type=int, metavar="N", help=f"Start each N times, in rounds. At most {MOST_STARTS}.")
@click.option("--resume", is_flag=True, help="Make only the starts that the gates still need; with --repeat, up to N.")
@click.option("--dry-run", is_flag=True, help="Print what would be started, in what order, and write nothing.")
@click.option("--pruned", "pruned_too", is_flag=True, help="Run candidates that were pruned too.")
@click.option("--on", metavar="slurm", help="Make each start a job. [slurm] in the plan holds sbatch's options.")
@click.option("--via", metavar="URL", help="The folder or S3 prefix that jobs write to. Default: the ledger's folder.")
@ledger_option
@json_option
def run(
    words: tuple[str, ...],
    name: str | None,
    repeat: int | None,
    resume: bool,
    dry_run: bool,
    pruned_too: bool,
    on: str | None,
    via: str | None,
    ledger: Handle,
    as_json: bool,
) -> Exit:
    """Freeze a plan, then launch, sample, probe and stop each candidate in turn.

    Given a server's COMMAND, it makes a ledger if there is none, and writes the plan as `evidence new` would.
    A CANDIDATE may be a pattern, or the plan's name. Baselines go first.
    It ends by printing the gates, and exits as `gates` does.

    \b
    Examples:
      evidence run -- vllm serve Qwen/Qwen3-8B --max-model-len 32K
      evidence run plan.toml --dry-run
      evidence run plan.toml fp8-128k
      evidence run plan.toml 'grid-*' --repeat 3
      evidence run plan.toml --resume
      evidence run plan.toml --on slurm
    """
    placed = None
    if words == click.get_current_context().meta[_AFTER_DASHES] and not _is_a_plan(words[0]):
        if on is not None:
            raise click.UsageError("--on takes a plan with the job's options; `evidence new -- COMMAND` writes one.")
        from evidence_ledger.record import run_command

        placed = run_command.planned(ledger, words, name)
    elif name is not None:
        raise click.UsageError("--name goes with a command after --, and a plan has its own name.")
    else:
        _refuse_a_bare_command(words)
    plan = placed.loaded if placed else Path(words[0])
    request = Request(placed.candidates if placed else words[1:], repeat, resume, pruned_too, on, via)
    if dry_run:
        warn_of(placed.notes if placed else ())
        _show_launches(operation.dry_run(ledger, plan, request), as_json)
        return Exit.HOLDS
    if placed:
        run_command.prepare(ledger, placed, request)
    ran = operation.run(ledger, plan, request, lambda *start: Progress(*start).shown())
    judged_view.show(ran.judged, "json" if as_json else "table")
    if ran.plan.objective and not as_json:
        say()
        status_view.show(status(ledger, [f"{ran.plan.name}/*"]))
    if placed and not as_json and (steps := list(run_command.next_steps(ledger, placed, ran))):
        say()
        say("Next:", bold=True)
        table(steps, indent=2)
    return Exit.of(ran.judged.outcome)


def _is_a_plan(word: str) -> bool:
    """`evidence run -- plan.toml` is how a script gives a name that may start with a dash."""
    is_file = os.path.exists(word) and not os.path.isdir(word)  # noqa: PTH110, PTH112 (Path's raise for a long name)
    return word.endswith(".toml") or (is_file and not shutil.which(word) and not word.endswith(SCRIPT_ENDINGS))


def _refuse_a_bare_command(words: Sequence[str]) -> None:
    if words[1:] and words[1] in ("serve", "run", "-m") and not _is_a_plan(words[0]):
        raise click.UsageError("Put -- before a server's command, as in `evidence run -- vllm serve MODEL`.")


def _show_launches(output: operation.DryRunOutput, as_json: bool) -> None:
    for warning in output.warnings:
        warn(warning)
    if as_json:
        print_json(output)
        return
    for name, launch in output.candidates.items():
        say(name, bold=True)
        shown = launch.as_json() | {"job": shlex.join(output.job_options.get(name, ()))}
        table([(key, _in_words(value)) for key, value in shown.items() if value], indent=2)
    if output.starts:
        table([(f"{count(len(output.starts), 'start')}: {', '.join(output.starts)}",)])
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
