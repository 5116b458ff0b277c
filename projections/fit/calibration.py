"""What a real start's logged capacity says about the platform that it ran on, and about its cache."""

from collections.abc import Sequence
from typing import NamedTuple

from projections.fit.allocator import series
from projections.fit.intervals import GIB, Interval, Source
from projections.fit.model.architecture import Architecture
from projections.fit.options import Options, options_of
from projections.fit.platforms import Platform, narrowed, platforms_for
from projections.fit.starts import MeasuredStart

_RANK_SPREAD, _LEAST_RANK_SPREAD_GIB = 0.05, 0.1
"""How much less cache than the first rank the least one is allowed to have: a share of it, and at least so much."""
_FEWEST_DEFAULT_REQUESTS = 128


class Calibration(NamedTuple):
    platforms: Sequence[Platform]
    """Those on which the arithmetic gives what the start logged. With none, the arithmetic is not this model's."""
    cache: Interval
    """In GiB."""
    sources: tuple[Source, ...]


def calibrate(start: MeasuredStart, model: Architecture) -> Calibration | None:
    """None where the log is no test of the arithmetic. Raises UnresolvedError."""
    options = options_of(model, start.arguments)
    tokens, context, cache = (
        start.measured("engine.kv_cache_tokens"),
        start.measured("engine.max_model_len"),
        start.cache,
    )
    if not (tokens and cache and context and context.low >= 1 and start.arguments.complete):
        return None
    length, block = int(context.low), start.measured("engine.attention_block_tokens")
    # Only the first rank logs its GiB, and the tokens are those of the rank with the least.
    has_ranks = options.tensor_parallel > 1 or start.arguments.value("data_parallel_size") not in (None, 1)
    may_differ = has_ranks and not start.arguments.value("kv_cache_memory_bytes")
    least = cache.low - max(_RANK_SPREAD * cache.low, _LEAST_RANK_SPREAD_GIB) if may_differ else cache.low
    layouts = {platform: platform.layout(options) for platform in _platforms(start, options, length)}
    platforms = [
        platform
        for platform, layout in layouts.items()
        if layout.tokens(least * GIB, length) <= tokens.low <= layout.tokens(cache.high * GIB, length)
        and (block is None or block.low == layout.block_tokens)
    ]
    if device := start.said("engine.device"):
        platforms = narrowed(platforms, lambda platform: platform.device.is_cpu == (device == "cpu"))
    if may_differ and any(layouts[each].tokens(cache.low * GIB, length) > tokens.low for each in platforms):
        ends = [end / GIB for each in platforms for end in layouts[each].cache_for(int(tokens.low), length)]
        cache = Interval.over((min(end, cache.high) for end in ends), cache, tokens)
    return Calibration(platforms, cache, tokens.sources)


def _platforms(start: MeasuredStart, options: Options, context: int) -> list[Platform]:
    """Those that agree with the release and the batch size in its log."""
    version, batch = start.said("engine.version"), start.measured("engine.max_num_batched_tokens")
    version = version if version and series(version) else start.candidate.engine_version
    if not batch or batch.low < 1 or not options.model.has_local_layers:
        return platforms_for(options, version)
    requests = start.arguments.count("max_num_seqs")
    most = context * (int(requests.low) if requests else _FEWEST_DEFAULT_REQUESTS)  # a default is cut to this

    def has_that_batch(platform: Platform) -> bool:
        return min(platform.batch_tokens(options), most) == min(int(batch.low), most)

    usual = list(filter(has_that_batch, platforms_for(options, version)))
    # vLLM raises the default for some multimodal models, until a batch holds their largest item.
    return usual or narrowed(platforms_for(options, version, [int(batch.low)]), has_that_batch)
