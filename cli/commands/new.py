"""`evidence new`."""

from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say, warn_of
from evidence_ledger.base.handle import Handle
from evidence_ledger.record import new as operation
from ledger.wording import count, first_few


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@click.option(
    "--from", "source", type=PATH, help="A Compose file, a vLLM --config file, a script, a log, or a folder of results."
)
@click.option("--out", type=PATH, metavar="FILE", help="Default: NAME.toml, after the model or the folder.")
@ledger_option
@json_option
def new(command: tuple[str, ...], source: Path | None, out: Path | None, ledger: Handle, as_json: bool) -> None:
    """Write a first plan from what you have, and print the commands that lead to a verdict.

    It starts nothing and needs no ledger. A plan that you have edited is never written over, and no credential goes
    into one. What cannot be carried over is named.

    \b
    Examples:
      evidence new -- vllm serve Qwen/Qwen3-8B --max-model-len 32K
      evidence new -- docker run --gpus all vllm/vllm-openai Qwen/Qwen3-8B
      evidence new --from compose.yaml
      evidence new --from results/ --out plan.toml
    """
    done = operation.new(ledger, command, source, out)
    output = done.output
    warn_of(done.placed.notes)
    if as_json:
        print_json(output)
        return
    lead = f"{output.file} is up to date" if done.placed.text is None else f"Wrote {output.file}"
    say(f"{lead}, with {count(len(output.candidates), 'candidate')}: {first_few(output.candidates, 8)}. Next:")
    for line in output.next:
        say(f"  {line}")
