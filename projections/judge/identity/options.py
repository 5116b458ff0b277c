"""A candidate's settings and its command's options, against what the log and /metrics show."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from pydantic import JsonValue

from ledger.plan.comparison import is_number
from ledger.plan.engines import engine_named
from ledger.plan.values import are_plain, is_same, taken
from projections.judge.identity.declared import Argument, Option, arguments_in, declared_by
from projections.judge.identity.defaults import CHOSEN, DEFAULTS, is_default
from projections.judge.identity.findings import Findings
from projections.judge.identity.server import is_a_ranks_cache
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import Check, RunView

IN_EFFECT = {
    "max_model_len": "engine.max_model_len",
    "tensor_parallel_size": "engine.tensor_parallel",
    "pipeline_parallel_size": "engine.pipeline_parallel",
    "kv_cache_dtype": "engine.kv_cache_dtype",
    "gpu_memory_utilization": "server.gpu_memory_utilization",
    "dtype": "engine.dtype",
    "quantization": "engine.quantization",
    "attention_backend": "engine.attention_backend",
    **dict.fromkeys(("ctx_size", "c"), "engine.kv_cache_tokens"),
}
_CHOSEN_IN_LOG = {
    **{name: f"engine.{name}" for name in ("seed", "load_format", "trust_remote_code", "max_num_batched_tokens")},
    **{f"enable_{name}": f"engine.{name}" for name in ("prefix_caching", "chunked_prefill")},
    "enforce_eager": "engine.eager",
    "decode_context_parallel_size": "engine.decode_context_parallel",
}
"""These count only where the list of arguments leaves the question open."""
# Each with the end of the fact's name, which is the same for a live server and for a scrape that was brought.
_IN_METRICS = {
    "enable_prefix_caching": "prefix_caching",
    **{name: name for name in ("block_size", "kv_cache_dtype", "gpu_memory_utilization", "kv_cache_memory_bytes")},
    **{name: name for name in ("num_gpu_blocks_override", "kv_offloading_size")},
}
_OVERRULED = ("enable_prefix_caching", "block_size")
"""vLLM may change these from what it was given, to suit the model."""
# SGLang lists its arguments after it has adjusted many of them to the model and the GPU. These it leaves alone.
AS_GIVEN_IN_SGLANG: dict[str, JsonValue] = {
    **{f"{kind}_parallel_size": 1 for kind in ("tensor", "pipeline", "data")},
    "max_model_len": None,
    "cpu_offload_gb": 0,
}
_KEPT_BY_SGLANG = ("quantization", "kv_cache_dtype", "speculative_algorithm")
"""It may choose or rename these, but not drop them."""
_LARGEST_PLAIN_BLOCK = 128
# A kernel goes by several names, such as awq and awq_marlin. Two names differ only where each is of a known family.
# A GGUF type's family is its number of bits.
_FAMILIES = {
    "quantization": re.compile(r"awq|gptq|^fp8$|bitsandbytes|gguf|(?:(?<=^q)|(?<=^iq)|(?<=^float)|(?<=^bfloat))\d+"),
    "attention_backend": re.compile(r"flashinfer|^flash(?=_attn| attention)|triton|xformers|flex|sdpa"),
}


def against_the_log(view: RunView) -> Findings:
    found, arguments = Findings(), arguments_in(view)
    for option in options_of(view):
        check = option_check(view, option, arguments)
        if option.origin == "overridable" and check.holds is False:
            check = replace(check, holds=None)
            if check.subject not in view.entry.candidate.expect:
                found.doubt = Reason(Code.MAY_BE_ANOTHER_COMMAND, (check.subject,))
        found.checks.append(check)
    return found


def options_of(view: RunView) -> list[Option]:
    """A launch ran that very command."""
    options = declared_by(view.entry.candidate).options
    return [option for option in options if option.origin == "settings" or view.run.mode != "launched"]


def option_check(view: RunView, option: Option, arguments: Mapping[str, Argument]) -> Check:
    """Against what was requested. Failing that, against what took effect, or the default that then applied."""
    fact, heads = f"requested.{option.name}", {part.partition(".")[0] for part in option.parts}
    listed = {name: each for name, each in arguments.items() if name.partition(".")[0] in heads}
    if listed:
        results = [_as_requested(view, option, part, value, listed) for part, value in option.parts.items()]
        holds = False if False in results else None if None in results else True
        shown = next((listed[part] for part in option.parts if part in listed), next(iter(listed.values())))
        return Check(fact, "==", option.value, holds, shown.observed)
    name = min(heads)
    effective = _in_effect(view, name, option) if name in option.parts else None
    if effective and effective.holds is not None:
        return effective
    found = _by_default(view, name, option) or effective or _as_chosen(view, name, option)
    return found or Check(fact, "==", option.value, None, None)


def _as_requested(
    view: RunView, option: Option, name: str, value: JsonValue, listed: Mapping[str, Argument]
) -> bool | None:
    is_setting, is_vllm = option.origin == "settings", engine_named(view.entry.candidate.engine).has_vllm_arguments
    if name not in listed:  # a key that the JSON value lacks; a config object lists its own, which may be renamed
        is_object = any(each.value is None for key, each in listed.items() if "." in key)
        is_certain = is_setting or (is_vllm and not is_object and any("." in key for key in listed) and "." in name)
        return True if taken(name, value) is None and "." in name else False if is_certain else None
    seen = listed[name].value
    if is_same(name, seen, value) or (not is_setting and isinstance(seen, list) and is_same(name, seen[:1], value)):
        return True  # of an option's several values, the first is read from a command
    if is_setting:
        return False
    if not is_vllm:
        is_dropped = name in _KEPT_BY_SGLANG and taken(name, seen) in (None, "auto")
        return (
            False if name in AS_GIVEN_IN_SGLANG or (is_dropped and taken(name, value) not in (None, "auto")) else None
        )
    return False if are_plain(name, seen, value) or (seen is None and name in DEFAULTS) else None


def _in_effect(view: RunView, name: str, option: Option) -> Check | None:
    if name not in IN_EFFECT or taken(name, option.value) in ("auto", -1, 0, None):
        return None
    check = view.check(IN_EFFECT[name], option.value, _took_effect(name))
    if name in ("ctx_size", "c") and not check.left:  # one slot's context is at most the whole
        slot = view.check("engine.max_model_len", option.value, _took_effect(name))
        is_larger = is_number(wanted := taken(name, option.value)) and (view.number(slot.fact) or 0) > wanted
        check = slot if is_larger else check
    return replace(check, stands_for=f"requested.{option.name}") if check.left else None


def _as_chosen(view: RunView, name: str, option: Option) -> Check | None:
    is_the_engines = name in option.parts and option.origin in ("settings", "command")
    if name not in _CHOSEN_IN_LOG or not is_the_engines or taken(name, option.value) in ("auto", None):
        return None
    check = view.check(_CHOSEN_IN_LOG[name], option.value, _took_effect(name))
    return replace(check, stands_for=f"requested.{option.name}") if check.left else None


def _took_effect(name: str) -> Callable[[JsonValue, JsonValue], bool | None]:
    def agree(observed: JsonValue, declared: JsonValue) -> bool | None:
        seen, wanted = taken(name, observed), taken(name, declared)
        if is_same(name, seen, wanted):
            return True
        if name in _FAMILIES:
            if name == "quantization" and str(seen).startswith(f"{wanted}_"):
                return True
            return False if are_other_kernels(name, seen, wanted) else None
        if name == "kv_cache_dtype" and wanted == "fp8" and str(seen).startswith("fp8_") and seen != "fp8_e5m2":
            return True
        if is_number(seen) and is_number(wanted):
            is_padded = name in ("ctx_size", "c") and abs(seen - wanted) < max(256, wanted / 8)
            is_hybrid = name == "block_size" and seen > max(wanted, _LARGEST_PLAIN_BLOCK)  # raised to a Mamba state's
            if is_padded or is_hybrid:
                return None
        return False if seen is None or are_plain(name, seen, wanted) else None

    return agree


def are_other_kernels(name: str, one: JsonValue, other: JsonValue) -> bool:
    first, second = (_FAMILIES[name].search(str(taken(name, each)).lower()) for each in (one, other))
    is_one_kind = first and second and first[0].isdigit() == second[0].isdigit()
    return bool(first and second and is_one_kind and first[0] != second[0])


def _by_default(view: RunView, name: str, option: Option) -> Check | None:
    listing = view.listing([name]) if engine_named(view.entry.candidate.engine).has_vllm_arguments else None
    if name not in DEFAULTS or not listing:
        return None
    given = option.value if name in option.parts else dict(option.parts)
    if is_default(name, given):
        holds = len(DEFAULTS[name]) == 1 and (name != "quantization" or view.is_unquantised)
        return Check(f"requested.{option.name}", "==", option.value, True, None, listing=listing) if holds else None
    is_chosen = name in CHOSEN and not (name == "quantization" and view.is_unquantised)
    may_be_kept = option.origin == "wrapper" and name in ("data_parallel_size", "seed")  # for the wrapper's own use
    if (option.origin == "settings" and is_chosen) or may_be_kept:
        return None
    return Check(f"requested.{option.name}", "==", option.value, False, None, listing=listing)


def against_metrics(view: RunView) -> Findings:
    """A scrape that differs from the log's own word is another server's. One that differs from the plan shows that."""
    found, arguments = Findings(), arguments_in(view)
    scrapes = [role for role, source in view.entry.plan.sources.items() if source.format == "prometheus"]
    for role in scrapes:
        logged, told = view.run.observed("log", "engine.kv_cache_tokens"), view.fact(f"{role}.kv_cache_tokens")
        differing = [told.fact.name] if logged and told and is_a_ranks_cache(view, logged, told) is False else []
        given = ((name, each.value) for name, each in arguments.items() if name not in _OVERRULED)
        differing += [
            check.fact for name, value in given for check in _shown(view, role, name, value) if not check.holds
        ]
        if differing := [fact for fact in differing if fact not in view.entry.candidate.expect]:
            found.doubtful_roles[role] = Reason(Code.OF_ANOTHER_SERVER, tuple(differing), role)
    for option in options_of(view):
        name = next(iter(option.parts))
        if name not in arguments and option.origin != "overridable":
            for role in ("server", *(each for each in scrapes if each not in found.doubtful_roles)):
                checks = _shown(view, role, name, option.value)
                found.checks += [replace(check, stands_for=f"requested.{option.name}") for check in checks]
    return found


def _shown(view: RunView, role: str, name: str, value: JsonValue) -> Iterator[Check]:
    fact = f"{role}.{_IN_METRICS.get(name)}"
    is_comparable = name in _IN_METRICS and fact != IN_EFFECT.get(name) and taken(name, value) not in ("auto", None)
    if is_comparable and (check := view.check(fact, value, _took_effect(name))).holds is not None:
        yield check
