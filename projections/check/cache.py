"""The KV cache: its size, which may vary a little, and its settings, which a log and /metrics show in two forms."""

from collections.abc import Iterator, Sequence
from functools import partial

from pydantic import JsonValue

from ledger.plan.comparison import is_number
from ledger.plan.values import is_same
from ledger.wording import spell_range
from projections.check.sides import Row, Sides, Start, compared, unseen
from projections.judge.identity.defaults import FIXED, is_default

TOLERANCE = 0.02
TOKENS = "engine.kv_cache_tokens"
SIZES = (TOKENS, "engine.gpu_blocks", "engine.kv_cache_gib")
"""The first of these that both sides show is compared."""
SETTINGS = {
    "prefix_caching": "enable_prefix_caching",
    **{name: name for name in ("block_size", "gpu_memory_utilization", "kv_cache_memory_bytes")},
    **{name: name for name in ("num_gpu_blocks_override", "kv_offloading_size")},
}
"""Each fact of /metrics, with the argument that sets it."""
_DEFAULT = "default"
"""For an argument that was not given, and whose default depends on the release."""
_OVERRULED = ("prefix_caching", "block_size")
"""vLLM may change these from what it was given, to suit the model."""
_FIXING = ("kv_cache_memory_bytes", "num_gpu_blocks_override")
SIZING = (*SIZES, *(f"server.{name}" for name in (*_FIXING, "gpu_memory_utilization")))


def rows(sides: Sides) -> Iterator[tuple[str, Row | None]]:
    yield "engine.kv_cache_dtype", compared(*sides.values("engine.kv_cache_dtype"), partial(is_same, "kv_cache_dtype"))
    size = next((name for name in SIZES if all(sides.read(partial(_sizes, name)))), TOKENS)
    yield size, _size(sides, size)
    for name in SETTINGS:
        yield f"server.{name}", _setting(sides, name)


def _sizes(name: str, start: Start) -> list[JsonValue]:
    return start.values(name) or (start.in_metrics("kv_cache_tokens") if name == TOKENS else [])


def _size(sides: Sides, name: str) -> Row | None:
    """A log's figure is the least of its ranks', and /metrics gives that of any one."""
    qualified, present = sides.read(partial(_sizes, name))
    if name == TOKENS and sides.present.view.run.observed("server", name):
        ranks = sides.values("engine.kv_cache_tokens_by_rank")[0]
        qualified += [each for figures in ranks if isinstance(figures, list) for each in figures]
    figures = sorted(filter(is_number, qualified))
    if not (figures and present):
        return compared(qualified, present, lambda then, now: None)
    found = [_against(sides, figures, now) for now in filter(is_number, present)]
    return max(found, key=lambda row: row.state == "different")


def _against(sides: Sides, figures: Sequence[float], now: float) -> Row:
    nearest = min(figures, key=lambda figure: abs(figure - now))
    if now == nearest:
        return Row("same", nearest, now)
    if _is_fixed(sides):
        return Row("different", nearest, now)
    is_near = figures[0] * (1 - TOLERANCE) <= now <= figures[-1] * (1 + TOLERANCE)
    note = f"{'within' if is_near else 'not within'} {TOLERANCE:.0%} of {spell_range(figures[0], figures[-1])}"
    return Row("same" if is_near else "different", nearest, now, note)


def _is_fixed(sides: Sides) -> bool:
    """llama.cpp's cache is its context, and SGLang's can be capped."""
    given = sides.values(*(f"requested.{name}" for name in (*_FIXING, "max_total_tokens")))
    told = sides.read(lambda start: [value for name in _FIXING for value in start.in_metrics(name)])
    return sides.entry.candidate.engine == "llama.cpp" or any(value for side in (*given, *told) for value in side)


def _setting(sides: Sides, name: str) -> Row | None:
    """A side with no /metrics is known by its arguments. Two logs are compared argument by argument elsewhere."""
    qualified, present = sides.read(lambda start: start.in_metrics(name))
    if qualified and present:
        return compared(qualified, present, partial(is_same, name))
    if (sides.both_list_arguments and not present) or not sides.is_vllm:
        return None
    if sides.both_list_arguments and name in _OVERRULED:
        return unseen([], present)
    logged = sides.read(partial(_in_log, name))
    return compared(qualified or logged[0], present or logged[1], partial(_same_setting, name))


def _same_setting(name: str, one: JsonValue, other: JsonValue) -> bool | None:
    if _DEFAULT in (one, other):
        return None if is_default(SETTINGS[name], other if one == _DEFAULT else one) else False
    return is_same(name, one, other)


def _in_log(name: str, start: Start) -> list[JsonValue]:
    argument = SETTINGS[name]
    raised = start.values("engine.attention_block_tokens") if name == "block_size" else []
    if given := raised or start.values(f"requested.{argument}"):
        return given
    if start.unread is None or argument in start.unread:
        return []
    # On a CPU, VLLM_CPU_KVCACHE_SPACE sets the bytes and is no argument.
    if name == "kv_cache_memory_bytes" and start.values("engine.device") == ["cpu"]:
        return []
    defaults = FIXED.get(argument, ())
    return [_DEFAULT] if len(defaults) > 1 else [*defaults]
