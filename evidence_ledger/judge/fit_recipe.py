"""Whether one recipe's context fits a cache of a given size. It needs no ledger."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from evidence_ledger.base.handle import Handle
from evidence_ledger.judge.fit_configs import named_config
from evidence_ledger.judge.fit_output import FitRecipeOutput
from projections.fit.arguments import Arguments, Given
from projections.fit.capacity import what_if
from projections.fit.intervals import GIB, Interval


@dataclass(frozen=True)
class Recipe:
    """One GPU's cache is `kv_bytes` exactly, or else `kv_gib` as a log rounds it."""

    context: int
    kv_bytes: int | None = None
    kv_gib: float = 0
    speculative: int | None = None
    dtype: str | None = None
    kv_dtype: str | None = None
    state_dtype: str | None = None
    block_size: int | None = None
    tensor_parallel: int | None = None
    prefix_caching: bool = False
    max_num_batched_tokens: int | None = None
    async_scheduling: bool | None = None
    attention_backend: str | None = None


def fit_recipe(ledger: Handle, config: str, recipe: Recipe) -> FitRecipeOutput:
    """`config` is a file, a model's name on the hub, or a pin in the ledger."""
    cache, folder = _cache(recipe), None if Path(config).exists() else ledger.folder_if_any()
    found = named_config(ledger, config, folder)
    forecast = what_if(found.values, _arguments(recipe), cache, found.quant_values)
    return FitRecipeOutput.of(forecast, forecast.feasibility)


def _cache(recipe: Recipe) -> Interval:
    if recipe.kv_bytes:
        return Interval.exactly(recipe.kv_bytes)
    return Interval.logged(recipe.kv_gib).scaled(GIB).at_best("confirmed")


def _arguments(recipe: Recipe) -> Arguments:
    optional: dict[str, JsonValue] = {
        "max_model_len": recipe.context,
        "speculative_config.num_speculative_tokens": recipe.speculative,
        "speculative_config.method": "mtp" if recipe.speculative else None,
        "dtype": recipe.dtype,
        "kv_cache_dtype": recipe.kv_dtype,
        "mamba_ssm_cache_dtype": recipe.state_dtype,
        "block_size": recipe.block_size,
        "tensor_parallel_size": recipe.tensor_parallel,
        "max_num_batched_tokens": recipe.max_num_batched_tokens,
        "attention_backend": recipe.attention_backend,
    }
    values = {name: value for name, value in optional.items() if value}
    values["enable_prefix_caching"] = recipe.prefix_caching
    if recipe.async_scheduling is not None:
        values["async_scheduling"] = recipe.async_scheduling
    return Arguments({name: Given(value, "confirmed", "as given") for name, value in values.items()})
