"""`evidence fit`."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click
from pydantic import JsonValue

from cli import fit_ledger
from cli.options import Exit, json_option, ledger_option
from cli.views import fit_view
from cli.views.terminal import print_json, say
from ledger.disk.folder import LedgerFolder, named_ledger
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.events.bodies.forecasts import Feasibility
from ledger.plan.command_line import size
from ledger.write.writer import Writer
from projections.fit.arguments import Arguments, Given
from projections.fit.capacity import what_if
from projections.fit.feasibility import fits
from projections.fit.intervals import GIB, Interval

_ARGUMENTS = {
    "context": "max_model_len",
    "speculative": "speculative_config.num_speculative_tokens",
    "dtype": "dtype",
    "kv_dtype": "kv_cache_dtype",
    "state_dtype": "mamba_ssm_cache_dtype",
    "block_size": "block_size",
    "tensor_parallel": "tensor_parallel_size",
}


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
@click.option("--kv-dtype", metavar="TYPE", help="float32, bfloat16, float16 or fp8. Default: the model's.")
@click.option("--state-dtype", metavar="TYPE", help="Of a GDN layer's recurrent state. Default: the config's.")
@click.option("--block-size", type=click.IntRange(1, 2**20), metavar="N", help="Default: 16. On a CPU, vLLM takes 128.")
@click.option("--tensor-parallel", "--tp", type=click.IntRange(1, 4096), metavar="N", help="GPUs. Default: 1.")
@click.option(
    "--prefix-caching/--no-prefix-caching", default=None, help="Default: off, though vLLM's own default is on."
)
@ledger_option
@json_option
def fit(
    candidates: tuple[str, ...],
    config: str | None,
    source: str | None,
    prune: bool,
    ledger: Path | None,
    as_json: bool,
    **recipe: Any,
) -> Exit:
    """Work out whether a context fits vLLM's KV cache, before anything is launched.

    With --context it answers for that recipe, and needs no ledger. Otherwise it forecasts the plan's candidates, and
    records the results as modeled facts, which pass no gate. Exits 0 if all fit, 1 if one does not, and 3 otherwise.

    \b
    Examples:
      evidence fit --config Qwen/Qwen3-8B --context 32K --kv-gib 5.61
      evidence fit --prune
      evidence fit fp8-128k --from fp8-32k
    """
    given = {name: value for name, value in recipe.items() if value is not None}
    if given:
        if candidates or source or prune:
            option = "--" + next(iter(given)).replace("_", "-")
            raise click.UsageError(
                f"{option} does not go with a candidate, --from or --prune: the plan has the recipe."
            )
        return _fit_recipe(config, given, ledger, as_json)
    if config and not candidates and not _nearest(ledger):
        raise click.UsageError("Without a ledger, give --context and one of --kv-gib and --kv-bytes.")
    fitted = fit_ledger.fit_candidates(Writer(LedgerFolder.find(ledger), Home()), candidates, source, config, prune)
    if as_json:
        print_json({"candidates": {name: fit_view.candidate_document(each) for name, each in fitted.items()}})
    else:
        for at, (name, each) in enumerate(fitted.items()):
            if at:
                say()
            fit_view.show_candidate(name, each)
    return _exit([each.recorded.feasibility for each in fitted.values()])


def _fit_recipe(config: str | None, given: dict[str, Any], ledger: Path | None, as_json: bool) -> Exit:
    if not config or "context" not in given or ("kv_gib" in given) == ("kv_bytes" in given):
        raise click.UsageError("A recipe takes --config, --context, and one of --kv-gib and --kv-bytes.")
    if "kv_bytes" in given:
        cache = Interval.exactly(given["kv_bytes"])
    elif math.isfinite(given["kv_gib"]) and 0.01 <= given["kv_gib"] <= 2**20:
        cache = Interval.logged(given["kv_gib"]).scaled(GIB).at_best("confirmed")
    else:
        raise click.UsageError("--kv-gib is from 0.01 to 1,048,576; for bytes, use --kv-bytes.")
    values: dict[str, JsonValue] = {name: given[option] for option, name in _ARGUMENTS.items() if given.get(option)}
    values["enable_prefix_caching"] = given.get("prefix_caching", False)
    if given.get("speculative"):
        values["speculative_config.method"] = "mtp"
    arguments = Arguments({name: Given(value, "confirmed", "as given") for name, value in values.items()})
    folder = None if Path(config).exists() else _nearest(ledger)
    forecast = what_if(fit_ledger.named_config(config, folder).values, arguments, cache)
    if as_json:
        print_json(fit_view.document(forecast, forecast.feasibility))
    else:
        fit_view.show(forecast, forecast.feasibility)
    return _exit([forecast.feasibility])


def _nearest(ledger: Path | None) -> LedgerFolder | None:
    """Only a ledger that was asked for by name has to exist."""
    try:
        return LedgerFolder.find(ledger)
    except InputError:
        if named_ledger(ledger):
            raise
        return None


def _exit(classes: Collection[Feasibility]) -> Exit:
    answers = set(map(fits, classes))
    return Exit.FAILED if False in answers else Exit.INCONCLUSIVE if None in answers else Exit.HOLDS
