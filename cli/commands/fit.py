"""`evidence fit`."""

from typing import Any

import click

from cli.options import Exit, json_option, ledger_option
from cli.views import fit_view
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge.fit import fit_candidates
from evidence_ledger.judge.fit_recipe import Recipe, fit_recipe
from ledger.plan.command_line import size


class _Size(click.IntRange):
    """A whole number, or one with a suffix of vLLM's."""

    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number: Any = size(str(value)) or str(value).replace(",", "")
        return super().convert(number, param, ctx)

    def _describe_range(self) -> str:
        return "1 or more; 32k is 32,000 and 32K is 32,768"


@click.command()
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@click.option("--config", metavar="FILE|NAME[@REV]|PIN", help="The model's config.json, its name on the hub, or a pin.")
@click.option("--from", "source", metavar="CANDIDATE", help="Calibrate from this candidate's start.")
@click.option("--prune", is_flag=True, help="Rule out the candidates that are infeasible, so that `run` skips them.")
@click.option("--context", type=_Size(1, 2**31), metavar="TOKENS", help="The longest request: vLLM's --max-model-len.")
@click.option("--kv-gib", type=float, metavar="GIB", help="One GPU's cache, as a log gives it: to two decimals.")
@click.option("--kv-bytes", type=_Size(1, 2**50), metavar="BYTES", help="One GPU's cache, exactly.")
@click.option("--speculative", type=click.IntRange(0, 4096), metavar="N", help="Tokens that the MTP layers draft.")
@click.option("--dtype", metavar="TYPE", help="The model's type. Default: 16 bits, as in vLLM.")
@click.option("--kv-dtype", metavar="TYPE", help="Such as bfloat16, fp8 or fp8_ds_mla. Default: the model's.")
@click.option("--state-dtype", metavar="TYPE", help="Of a GDN or Mamba layer's state. Default: the config's.")
@click.option(
    "--block-size",
    type=click.IntRange(1, 2**20),
    metavar="N",
    help="Default: 16, or 64 for sparse MLA. A CPU's is 128.",
)
@click.option("--tensor-parallel", "--tp", type=click.IntRange(1, 4096), metavar="N", help="GPUs. Default: 1.")
@click.option(
    "--prefix-caching/--no-prefix-caching", default=None, help="Default: off, though vLLM's own default is on."
)
@click.option(
    "--max-num-batched-tokens",
    type=_Size(1, 2**31),
    metavar="TOKENS",
    help="Sliding-window and chunked layers hold this many more. Default: any GPU's, from 2,048 to 16,384.",
)
@click.option(
    "--async-scheduling/--no-async-scheduling",
    default=None,
    help="It puts two batches in flight. Default: on, as on a GPU. On a CPU it is always off.",
)
@click.option("--attention-backend", metavar="NAME", help="It decides a sparse MLA cache's format. Default: any.")
@ledger_option
@json_option
def fit(
    candidates: tuple[str, ...],
    config: str | None,
    source: str | None,
    prune: bool,
    ledger: Handle,
    as_json: bool,
    **recipe: Any,
) -> Exit:
    """Work out whether a context fits vLLM's KV cache, before anything is launched.

    With --context it answers for that recipe, and needs no ledger. Otherwise it forecasts the plan's candidates, and
    records the results as modeled facts, which pass no gate. Exits 0 if all fit, 1 if one does not, and 3 otherwise.

    \b
    Examples:
      evidence fit --config Qwen/Qwen3-8B --context 32K --kv-gib 5.61
      evidence fit --config openai/gpt-oss-20b --context 128K --kv-gib 4 --max-num-batched-tokens 8192
      evidence fit --prune
      evidence fit 'tuning/grid-*' --prune
      evidence fit fp8-128k --from fp8-32k
    """
    given = {name: value for name, value in recipe.items() if value is not None}
    if given:
        if candidates or source or prune:
            option = "--" + next(iter(given)).replace("_", "-")
            raise click.UsageError(
                f"{option} does not go with a candidate, --from or --prune: the plan has the recipe."
            )
        return _fit_recipe(ledger, config, given, as_json)
    if config and not candidates and not ledger.folder_if_any():
        raise click.UsageError("Without a ledger, give --context and one of --kv-gib and --kv-bytes.")
    done = fit_candidates(ledger, candidates, source, config, prune)
    if as_json:
        print_json(done.output)
    elif len(done.candidates) > 1 and any(each.is_a_cell for each in done.candidates.values()):
        fit_view.show_matrix(done.candidates)
    else:
        for at, (name, each) in enumerate(done.candidates.items()):
            if at:
                say()
            fit_view.show_candidate(name, each)
    return Exit.of(done.output.outcome)


def _fit_recipe(ledger: Handle, config: str | None, given: dict[str, Any], as_json: bool) -> Exit:
    if not config or "context" not in given or ("kv_gib" in given) == ("kv_bytes" in given):
        raise click.UsageError("A recipe takes --config, --context, and one of --kv-gib and --kv-bytes.")
    if "kv_gib" in given and not 0.01 <= given["kv_gib"] <= 2**20:
        raise click.UsageError("--kv-gib is from 0.01 to 1,048,576; for bytes, use --kv-bytes.")
    output = fit_recipe(ledger, config, Recipe(**given))
    if as_json:
        print_json(output)
    else:
        fit_view.show(output, output.feasibility)
    return Exit.of(output.outcome)
