"""A profile's four degrees of parallelism, and the number of ranks that follows from them."""

import math

from projections.documents.capsule.choices import ARGUMENTS, choices, count, is_set
from projections.documents.capsule.field_resolver import FieldResolver, SourcedValue, combined
from projections.documents.capsule.setup import Setup

_OF_RANKS = ("tensor", "pipeline", "data")
_EXPERT_SWITCH = ("enable_expert_parallel",)
_PREFILL_CONTEXT = ("prefill_context_parallel_size",)


def parallelism(setup: Setup, sheet: FieldResolver) -> dict[str, SourcedValue]:
    def degree(name: str, *lesser: SourcedValue | None) -> SourcedValue:
        known = choices(setup, name, getattr(setup.table.parallelism, name), count)
        return sheet.fill(f"parallelism.{name}", f"capsule.parallelism.{name}", *known, *lesser, _one(setup, name))

    degrees = {name: degree(name) for name in _OF_RANKS}
    switch = setup.requested(_EXPERT_SWITCH, is_set) or setup.argued(_EXPERT_SWITCH, is_set)
    tensor, data = degrees["tensor"], degrees["data"]
    if switch and switch.value and tensor.value and data.value:  # vLLM spreads the experts over both groups
        switch = combined(tensor.value * data.value, switch, tensor, data, basis=switch.basis)
    return {**degrees, "expert": degree("expert", switch)}


def ranks(setup: Setup) -> SourcedValue | None:
    """How many devices vLLM's log shows it to have used. Other engines take devices that no degree counts."""
    degrees = parallelism(setup, FieldResolver(setup.plan, ""))
    factors = [degrees[name] for name in _OF_RANKS]
    if prefill := setup.observed("engine.prefill_context_parallel") or setup.requested(_PREFILL_CONTEXT, count):
        factors.append(prefill)
    elif setup.mentions(_PREFILL_CONTEXT):
        return None
    has_begun = setup.engine.has_vllm_internals and degrees["tensor"].basis == "observed"
    if not has_begun or not all(each.value and each.facts for each in factors):
        return None
    weakest = min(factors, key=lambda each: each.basis == "observed").basis
    return combined(math.prod(each.value for each in factors), *factors, basis=weakest)


def _one(setup: Setup, name: str) -> SourcedValue | None:
    """The default, unless another degree may hide in a value that is no number, a file, or an unseen command."""
    if setup.mentions(ARGUMENTS[name]):
        return None
    if listings := setup.listings(ARGUMENTS[name]):
        return SourcedValue(1, facts=listings, basis="default")
    counts = [seen.value for seen in setup.facts("gpu.count")]
    several = any(count not in (None, 1) for count in (*counts, setup.declared_devices))
    has_degrees = setup.mentions([each for kind in _OF_RANKS for each in ARGUMENTS[kind]])
    unexplained = several and not has_degrees and not setup.table.parallelism.stored()
    return None if unexplained or setup.arguments.may_have("config") else SourcedValue(1, [setup.plan], basis="default")
