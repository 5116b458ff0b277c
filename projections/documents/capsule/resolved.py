"""A profile's `resolved`: each setting as it was observed, else as it was requested, else as the plan declares it."""

import json
from collections.abc import Sequence
from typing import Any

from ledger.events.bodies.pins import ModelClaims
from ledger.plan.command_line import typed
from ledger.schemas.kingdom.words import is_unresolved
from projections.documents.capsule.field_resolver import FieldResolver, SourcedValue
from projections.documents.capsule.hardware import declared_count
from projections.documents.capsule.setup import Reading, Setup, pinned
from projections.documents.capsule.wording import line
from projections.judge.trace import events_behind

# The format refuses the bare words `auto` and `unknown` for a local backend.
_ENGINES_CHOICE = "left to the engine; not observed"

# For each field, the arguments that set it, by their usual names. ledger/plan/engines.py has their other names.
_ARGUMENTS = {
    "dtype": ("dtype",),
    "weight_quantization": ("quantization",),
    "kv_cache_dtype": ("kv_cache_dtype",),
    "load_format": ("load_format",),
    "attention_backend": ("attention_backend",),
    "context_tokens": ("max_model_len",),
    "tensor": ("tensor_parallel_size",),
    "pipeline": ("pipeline_parallel_size",),
    "data": ("data_parallel_size",),
    "expert": ("expert_parallel_size",),
    "speculative_decoding": (
        "speculative_config",
        "speculative_model",
        "speculative_algorithm",
        "spec_type",
        "model_draft",
    ),
    "rope_overrides": ("rope_scaling", "rope_theta", "rope_scale", "rope_freq_base", "rope_freq_scale"),
}
_FACTS = {
    "dtype": "engine.dtype",
    "weight_quantization": "engine.quantization",
    "kv_cache_dtype": "engine.kv_cache_dtype",
    "attention_backend": "engine.attention_backend",
    "context_tokens": "engine.max_model_len",
    "tensor": "engine.tensor_parallel",
}
_CONFIG_OVERRIDES = ("hf_overrides",)
_EXPERT_SWITCH = ("enable_expert_parallel",)


def resolved(setup: Setup, sheet: FieldResolver) -> dict[str, Any]:
    pin = setup.pins.model
    claims = pin.body.claims if pin else ModelClaims()

    def text(name: str, *lesser: SourcedValue | None, otherwise: str = _ENGINES_CHOICE) -> SourcedValue:
        choices = _choices(setup, name, getattr(setup.table, name), _word)
        return sheet.fill(name, f"capsule.{name}", *choices, *lesser, otherwise=otherwise)

    dtype = text("dtype")
    unquantized = _unquantized(setup)
    in_config = pinned(pin, claims.quantization and _word(claims.quantization))
    quantization = sheet.fill(
        "weight_quantization",
        "capsule.weight_quantization",
        unquantized,
        *_choices(setup, "weight_quantization", setup.table.weight_quantization, _word),
        in_config,
        otherwise="as the checkpoint has it; not observed",
    )
    return {
        "dtype": dtype,
        "weight_quantization": quantization,
        "kv_cache_dtype": text("kv_cache_dtype", _automatic_cache(setup, dtype) if unquantized else None),
        "load_format": text("load_format"),
        "context_tokens": _context(setup, sheet, claims),
        "parallelism": _parallelism(setup, sheet),
        "attention_backend": text(
            "attention_backend", setup.declared(setup.candidate.env.get("VLLM_ATTENTION_BACKEND"), _word)
        ),
        "speculative_decoding": _option(setup, sheet, "speculative_decoding", _speculation),
        "rope_overrides": _option(setup, sheet, "rope_overrides", _set, _CONFIG_OVERRIDES),
    }


def _choices(setup: Setup, name: str, declared: Any, read: Reading) -> list[SourcedValue | None]:
    fact = _FACTS.get(name)
    return [
        setup.observed(fact, read) if fact else None,
        setup.requested(_ARGUMENTS[name], read),
        setup.declared(declared, read),
        setup.expected(fact, read) if fact else None,
        setup.argued(_ARGUMENTS[name], read),
    ]


def _word(value: Any) -> str | None:
    return line(value) if isinstance(value, str) and not is_unresolved(value) else None


def _count(value: Any) -> int | None:
    number = typed(value) if isinstance(value, str) else value
    return number if type(number) is int and 0 < number < 2**53 else None


def _set(value: Any) -> str | None:
    return "set by an argument" if value else None


def _speculation(value: Any) -> str | None:
    """The draft model may be a private path, so only a number is taken."""
    tokens = _count(value.get("num_speculative_tokens")) if isinstance(value, dict) else None
    return f"enabled; num_speculative_tokens {tokens}" if tokens else "enabled" if value else None


def _rope_in_config(value: Any) -> str | None:
    """Any override that cannot be looked into might be one of these."""
    harmless = isinstance(value, dict) and "rope" not in json.dumps(value)
    return None if harmless or value == "{}" else "may be set by an override of the model's configuration"


def _option(
    setup: Setup, sheet: FieldResolver, name: str, read: Reading, overrides: Sequence[str] = ()
) -> SourcedValue:
    """Something that is off unless an argument turns it on."""
    names = (*_ARGUMENTS[name], *overrides)
    listings = setup.listings(names)
    return sheet.fill(
        name,
        f"capsule.{name}",
        setup.requested(_ARGUMENTS[name], read),
        setup.requested(overrides, _rope_in_config),
        setup.declared(getattr(setup.table, name), _word),
        setup.argued(_ARGUMENTS[name], read),
        setup.argued(overrides, _rope_in_config),
        SourcedValue("none requested", facts=listings, basis="requested") if listings else None,
        otherwise="none declared; not observed",
    )


def _unquantized(setup: Setup) -> SourcedValue | None:
    """vLLM prints the quantization just before the cache's type, and `None` there gives no fact."""
    if not setup.engine.has_vllm_internals:
        return None
    plain = [
        seen
        for view in setup.witnesses
        if (seen := view.fact("engine.kv_cache_dtype")) and not view.fact("engine.quantization")
    ]
    if plain and (quantized := setup.facts("engine.quantization")):
        return SourcedValue(None, facts=[*plain, *quantized], basis="disputed")
    return SourcedValue("none", facts=plain, basis="observed") if plain else None


def _automatic_cache(setup: Setup, dtype: SourcedValue) -> SourcedValue | None:
    """`auto` is the model's own type, unless a quantized checkpoint brings a scheme for the cache."""
    automatic = setup.observed("engine.kv_cache_dtype")
    if automatic and automatic.value == "auto" and dtype.basis == "observed" and not setup.facts("engine.quantization"):
        return SourcedValue(f"auto ({dtype.value})", facts=[*automatic.facts, *dtype.facts], basis="observed")
    return None


def _context(setup: Setup, sheet: FieldResolver, claims: ModelClaims) -> SourcedValue:
    changed = setup.mentions(
        [*_ARGUMENTS["context_tokens"], *_ARGUMENTS["rope_overrides"], *_CONFIG_OVERRIDES, "config"]
    )
    models_own = claims.context_tokens if setup.engine.defaults_to_model_context and not changed else None
    choices = _choices(setup, "context_tokens", setup.table.context_tokens, _count)
    return sheet.fill("context_tokens", "capsule.context_tokens", *choices, pinned(setup.pins.model, models_own))


def _parallelism(setup: Setup, sheet: FieldResolver) -> dict[str, SourcedValue]:
    def degree(name: str, *lesser: SourcedValue | None) -> SourcedValue:
        choices = _choices(setup, name, getattr(setup.table.parallelism, name), _count)
        return sheet.fill(f"parallelism.{name}", f"capsule.parallelism.{name}", *choices, *lesser, _one(setup, name))

    degrees = {name: degree(name) for name in ("tensor", "pipeline", "data")}
    switch = setup.requested(_EXPERT_SWITCH, _set) or setup.argued(_EXPERT_SWITCH, _set)
    tensor, data = degrees["tensor"], degrees["data"]
    if switch and switch.value and tensor.value and data.value:  # vLLM spreads the experts over both groups
        events = [event for known in (switch, tensor, data) for event in events_behind(known)]
        switch = SourcedValue(tensor.value * data.value, events, switch.facts, switch.basis)
    return {**degrees, "expert": degree("expert", switch)}


def _one(setup: Setup, name: str) -> SourcedValue | None:
    """The default, unless another degree may hide in a value that is no number, a file, or an unseen command."""
    if setup.mentions(_ARGUMENTS[name]):
        return None
    if listings := setup.listings(_ARGUMENTS[name]):
        return SourcedValue(1, facts=listings, basis="default")
    counts = [seen.value for seen in setup.facts("gpu.count")]
    several = any(count not in (None, 1) for count in (*counts, declared_count(setup)))
    has_degrees = setup.mentions([each for kind in ("tensor", "pipeline", "data") for each in _ARGUMENTS[kind]])
    unexplained = several and not has_degrees and not setup.table.parallelism.stored()
    return None if unexplained or setup.arguments.may_have("config") else SourcedValue(1, [setup.plan], basis="default")
