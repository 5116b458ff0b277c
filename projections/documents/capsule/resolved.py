"""A profile's `resolved`: each setting as it was observed, else as it was requested, else as the plan declares it."""

import json
from collections.abc import Sequence
from typing import Any

from ledger.events.bodies.pins import ModelClaims
from projections.documents import model_files
from projections.documents.capsule.choices import ARGUMENTS, choices, count, is_set, word
from projections.documents.capsule.field_resolver import FieldResolver, SourcedValue, combined
from projections.documents.capsule.parallelism import parallelism
from projections.documents.capsule.setup import Reading, Setup, pinned

# The format refuses the bare words `auto` and `unknown` for a local backend.
_ENGINES_CHOICE = "left to the engine; not observed"
_CONFIG_OVERRIDES = ("hf_overrides",)


def resolved(setup: Setup, sheet: FieldResolver) -> dict[str, Any]:
    pin = setup.pins.model
    claims = pin.body.claims if pin else ModelClaims()

    def text(name: str, *lesser: SourcedValue | None) -> SourcedValue:
        known = choices(setup, name, getattr(setup.table, name), word)
        return sheet.fill(name, f"capsule.{name}", *known, *lesser, otherwise=_ENGINES_CHOICE)

    files = pin and model_files.Checkpoint(pin.body, setup.candidate)
    in_checkpoint = files and word(files.dtype)
    dtype = text("dtype", pinned(pin, in_checkpoint and f"left to the engine; the checkpoint has {in_checkpoint}"))
    unquantized = _unquantized(setup)
    quantization = sheet.fill(
        "weight_quantization",
        "capsule.weight_quantization",
        unquantized,
        *choices(setup, "weight_quantization", setup.table.weight_quantization, word),
        pinned(pin, files and word(files.quantization)),
        otherwise="as the checkpoint has it; not observed",
    )
    return {
        "dtype": dtype,
        "weight_quantization": quantization,
        "kv_cache_dtype": text("kv_cache_dtype", _automatic_cache(setup, dtype if unquantized else None)),
        "load_format": text(
            "load_format",
            setup.observed("engine.checkpoint_format", word),
            pinned(pin, files and files.format),
            setup.observed("engine.load_format", lambda _: "auto (the log names no file format)"),
        ),
        "context_tokens": _context(setup, sheet, claims),
        "parallelism": parallelism(setup, sheet),
        "attention_backend": text(
            "attention_backend", setup.declared(setup.candidate.env.get("VLLM_ATTENTION_BACKEND"), word)
        ),
        "speculative_decoding": _option(setup, sheet, "speculative_decoding", _speculation, _speculating(setup)),
        "rope_overrides": _option(setup, sheet, "rope_overrides", is_set, overrides=_CONFIG_OVERRIDES),
    }


def _speculation(value: Any) -> str | None:
    """The draft model may be a private path, so only a number is taken."""
    tokens = count(value.get("num_speculative_tokens")) if isinstance(value, dict) else None
    return f"enabled; num_speculative_tokens {tokens}" if tokens else "enabled" if value else None


def _speculating(setup: Setup) -> SourcedValue | None:
    method, tokens = setup.observed("engine.speculative_method"), setup.observed("engine.speculative_tokens")
    if not method or method.value == "none":
        return method and method.saying("disabled")
    said = _speculation({"num_speculative_tokens": tokens and tokens.value})
    return combined(said if method.value == "unnamed" else f"{said}; method {method.value}", method, tokens)


def _rope_in_config(value: Any) -> str | None:
    """Any override that cannot be looked into might be one of these."""
    harmless = isinstance(value, dict) and "rope" not in json.dumps(value)
    return None if harmless or value == "{}" else "may be set by an override of the model's configuration"


def _option(
    setup: Setup,
    sheet: FieldResolver,
    name: str,
    read: Reading,
    observed: SourcedValue | None = None,
    overrides: Sequence[str] = (),
) -> SourcedValue:
    """Something that is off unless an argument turns it on."""
    listings = setup.listings((*ARGUMENTS[name], *overrides))
    return sheet.fill(
        name,
        f"capsule.{name}",
        observed,
        setup.requested(ARGUMENTS[name], read),
        setup.requested(overrides, _rope_in_config),
        setup.declared(getattr(setup.table, name), word),
        setup.argued(ARGUMENTS[name], read),
        setup.argued(overrides, _rope_in_config),
        SourcedValue("none requested", facts=listings, basis="requested") if listings else None,
        otherwise="none declared; not observed",
    )


def _unquantized(setup: Setup) -> SourcedValue | None:
    plain = [seen for view in setup.witnesses if (seen := model_files.sign_of_no_quantization(view))]
    if plain and (quantized := setup.facts("engine.quantization")):
        return SourcedValue(None, facts=[*plain, *quantized], basis="disputed")
    return SourcedValue("none", facts=plain, basis="observed") if plain else None


def _automatic_cache(setup: Setup, dtype: SourcedValue | None) -> SourcedValue | None:
    """`dtype` is that of a model which is not quantized. One that is may bring a scheme for the cache."""
    if not (automatic := setup.observed("engine.kv_cache_dtype")) or automatic.value != "auto":
        return None
    if dtype and dtype.basis == "observed" and not setup.facts("engine.quantization"):
        return combined(f"auto ({dtype.value})", automatic, dtype)
    return automatic.saying("auto (the model's type, unless its checkpoint sets another)")


def _context(setup: Setup, sheet: FieldResolver, claims: ModelClaims) -> SourcedValue:
    changed = setup.mentions([*ARGUMENTS["context_tokens"], *ARGUMENTS["rope_overrides"], *_CONFIG_OVERRIDES, "config"])
    models_own = claims.context_tokens if setup.engine.defaults_to_model_context and not changed else None
    known = choices(setup, "context_tokens", setup.table.context_tokens, count)
    return sheet.fill("context_tokens", "capsule.context_tokens", *known, pinned(setup.pins.model, models_own))
