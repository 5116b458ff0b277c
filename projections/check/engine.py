"""The engine, its model and its hardware, as they took effect."""

from collections.abc import Iterator
from functools import partial
from math import isclose

from pydantic import JsonValue

from ledger.events.facts import Fact
from ledger.plan.comparison import is_number
from ledger.plan.hub_names import hub_identity, served_from_cache
from ledger.plan.values import is_same
from projections.check.sides import Row, Sides, Start, compared
from projections.judge.identity import models
from projections.judge.identity.hardware import are_different_products
from projections.judge.identity.server import same_told

_PLAIN = ("max_model_len", "dtype", "tensor_parallel", "pipeline_parallel", "data_parallel", "attention_backend")
_SET_BY_ARGUMENTS = (
    *("prefix_caching", "chunked_prefill", "max_num_batched_tokens", "eager", "load_format"),
    *("speculative_method", "speculative_tokens", "expert_parallel"),
)
"""Compared where a log lacks the list of arguments. The seed is not, since SGLang draws one afresh."""
_GPU_MEMORY_MARGIN = 0.05
"""A driver's version, and error correction, change what one product reports."""


def rows(sides: Sides) -> Iterator[tuple[str, Row | None]]:
    yield "engine.version", _version(sides)
    yield "engine.model", _model(sides)
    yield "engine.revision", _revision(sides)
    for name in (*_PLAIN, "device"):
        yield f"engine.{name}", compared(*sides.values(f"engine.{name}"), partial(is_same, name))
    for name in () if sides.both_list_arguments else _SET_BY_ARGUMENTS:
        if all(values := sides.values(f"engine.{name}")):
            yield f"engine.{name}", compared(*values, partial(is_same, name))
    yield "engine.quantization", compared(*sides.read(_quantization), partial(is_same, "quantization"))
    yield "engine.gpu_model", compared(*sides.values("engine.gpu_model", "gpu.model"), _same_product)
    yield "engine.gpu_memory_gib", compared(*sides.values("engine.gpu_memory_gib"), _same_memory)


def _version(sides: Sides) -> Row | None:
    starts = (*sides.qualified, sides.present)
    told = {str(each.value): each for start in starts for each in start.stated("engine.version")}
    qualified, present = sides.values("engine.version")
    # A version without its local part agrees with any build, so it must not excuse one that names another.
    builds = [value for value in qualified if "+" in str(value)]
    return compared(builds or qualified, present, lambda then, now: same_told(told[str(then)], told[str(now)]))


def _served(start: Start) -> list[JsonValue]:
    return [each.value for each in models.served(start.view)] if start.stated("engine.model") else []


def _model(sides: Sides) -> Row | None:
    qualified, present = sides.read(_served)
    rootless = [each.value for each in sides.present.stated("engine.model") if may_be_an_alias(sides, each.fact)]

    def agree(then: JsonValue, now: JsonValue) -> bool | None:
        holds = same_model(then, now)
        if holds is None:  # `expect` said that the qualified path is the recipe's model
            holds = same_model(sides.entry.candidate.model, now)
        return None if holds is False and now in rootless else holds

    # What the log names is not put in doubt by a gateway's name for it.
    row = compared(qualified, [name for name in present if name not in rootless] or present, agree)
    if row and row.state == "not_seen" and qualified and present:
        cause = "it may be only a served name" if row.present in rootless else "a local path does not say what it holds"
        return row._replace(note=cause)
    return row


def may_be_an_alias(sides: Sides, fact: Fact) -> bool:
    """Only vLLM gives the model itself, as the `root` of what it lists."""
    pointer = fact.citations[0].pointer
    return pointer is not None and not (sides.is_vllm and pointer.endswith("/root"))


def same_model(one: JsonValue, other: JsonValue) -> bool | None:
    """None for a name on the hub and a local path."""
    (first, _), (second, _) = hub_identity(one), hub_identity(other)
    if first and second:
        files = {cached.within if (cached := served_from_cache(str(each))) else "" for each in (one, other)}
        return first.casefold() == second.casefold() and len(files) == 1
    return None if first or second else str(one).rstrip("/") == str(other).rstrip("/")


def _revisions(start: Start) -> list[JsonValue]:
    """Its commits or, with none, the branch or tag that it names."""
    paths = (hub_identity(name)[1] for name in _served(start))
    named: list[JsonValue] = [each for each in (*start.values("engine.revision", "requested.revision"), *paths) if each]
    return [each for each in named if is_commit(each)] or named


def _revision(sides: Sides) -> Row | None:
    qualified, present = sides.read(_revisions)
    planned = models.planned_revision(sides.present.view)
    qualified = [each for each in (*qualified, planned) if is_commit(each)] or qualified or [planned] * bool(planned)

    def agree(then: JsonValue, now: JsonValue) -> bool | None:
        if is_commit(then) and is_commit(now):
            return models.same_revision(now, then)
        return None if is_commit(then) or is_commit(now) or then == now else False

    row = compared(qualified, present, agree)
    if row and row.state == "not_seen" and qualified and present:
        return row._replace(note="a branch or a tag may name any commit")
    return row


def is_commit(revision: JsonValue) -> bool:
    return models.COMMIT.fullmatch(str(revision).lower()) is not None


def _quantization(start: Start) -> list[JsonValue]:
    return start.values("engine.quantization") or [None] * (start.unread is not None and start.view.is_unquantised)


def _same_product(one: JsonValue, other: JsonValue) -> bool | None:
    words = [str(name).casefold().replace("_", " ").replace("-", " ").split() for name in (one, other)]
    return words[0] == words[1] or (False if are_different_products(one, other) else None)


def _same_memory(one: JsonValue, other: JsonValue) -> bool:
    return is_number(one) and is_number(other) and isclose(one, other, rel_tol=_GPU_MEMORY_MARGIN)
