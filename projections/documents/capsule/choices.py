"""Where each field of a profile's `resolved` may come from: a fact, a logged argument, or the plan."""

from typing import Any

from ledger.plan.command_line import typed
from ledger.schemas.kingdom.words import is_unresolved
from projections.documents.capsule.field_resolver import SourcedValue
from projections.documents.capsule.setup import Reading, Setup
from projections.documents.capsule.wording import line

# For each field, the arguments that set it, by their usual names. ledger/plan/engines.py has their other names.
ARGUMENTS = {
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
    **{name: f"engine.{name}" for name in ("dtype", "kv_cache_dtype", "load_format", "attention_backend")},
    **{name: f"engine.{name}_parallel" for name in ("tensor", "pipeline", "data", "expert")},
    "weight_quantization": "engine.quantization",
    "context_tokens": "engine.max_model_len",
}


def choices(setup: Setup, name: str, declared: Any, read: Reading) -> list[SourcedValue | None]:
    """From the best to the worst. `declared` is the `capsule` table's value."""
    return [
        setup.observed(_FACTS[name], read),
        setup.requested(ARGUMENTS[name], read),
        setup.declared(declared, read),
        setup.expected(_FACTS[name], read),
        setup.argued(ARGUMENTS[name], read),
    ]


def word(value: Any) -> str | None:
    return line(value) if isinstance(value, str) and not is_unresolved(value) else None


def count(value: Any) -> int | None:
    number = typed(value) if isinstance(value, str) else value
    return number if type(number) is int and 0 < number < 2**53 else None


def is_set(value: Any) -> str | None:
    return "set by an argument" if value else None
