"""One request against one cache: its demand, the capacity, and whether the engine would start."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic import JsonValue

from ledger.events.bodies.forecasts import Condition, Forecast, Status
from ledger.plan.comparison import Limit
from projections.fit.allocator import GPU_BLOCK, Layout, heads_per_gpu
from projections.fit.architecture import Architecture, architecture_of
from projections.fit.arguments import Arguments
from projections.fit.intervals import GIB, Interval, Source, UnresolvedError, weakest
from projections.fit.options import Options, options_of
from projections.fit.worksheet import Worksheet

Floor = tuple[str, Limit]
"""A binding gate's name, and a comparison of it that sets a least value."""


class BlockSizes(NamedTuple):
    possible: Sequence[int]
    """A condition is decided only where all of these agree."""
    status: Status
    how: str
    likely: int | None = None
    """A guess among them. It narrows the figures, and decides nothing."""
    sources: tuple[Source, ...] = ()


def what_if(config: Mapping[str, JsonValue], arguments: Arguments, cache: Interval) -> Forecast:
    """The forecast for a cache of so many bytes, with no plan and no start to go by."""
    sheet = Worksheet()
    with sheet.attempt():
        model = architecture_of(config)
        sizes = given_block_size(arguments) or BlockSizes([GPU_BLOCK], "assumed", "most GPU backends'; a CPU's is 128")
        how = "as given" if cache.low == cache.high else "as given, and as a log would have rounded it"
        state_cache(sheet, sheet.show("cache", cache.scaled(1 / GIB), "GiB", how))
        assess(sheet, model, arguments, sizes, cache)
    return sheet.forecast()


def given_block_size(arguments: Arguments) -> BlockSizes | None:
    given = arguments.count("block_size", most=2**20)
    if given is None:
        return None
    return BlockSizes([int(given.low)], given.status, arguments.origin("block_size"), sources=given.sources)


def state_cache(sheet: Worksheet, gib: Interval, expected: float | None = None) -> None:
    sheet.state("kv_cache_gib", round(gib.middle if expected is None else expected, 2), gib)
    sheet.state_range("kv_cache_gib.range", gib, 2)


def judge_floor(floor: Floor, figure: Interval) -> bool | None:
    worst, best = (floor[1].holds(end) for end in (figure.low, figure.high))
    return worst if worst == best else None


def assess(
    sheet: Worksheet,
    model: Architecture,
    arguments: Arguments,
    sizes: BlockSizes,
    cache: Interval | None,
    floors: Sequence[Floor] = (),
    any_length: bool = False,
) -> None:
    """`cache` is in bytes. Without it there is only the demand. Raises UnresolvedError."""
    options = options_of(model, arguments)
    context = _context(sheet, model, arguments, any_length)
    basis = Interval.over([0], options.basis, Interval.exactly(0, sizes.status, sizes.sources))
    every = _Layouts([Layout.of(model, options.cache, size) for size in sizes.possible], basis)
    shown, block_sizes = every, sizes.possible
    if sizes.likely:
        shown = _Layouts([Layout.of(model, options.cache, sizes.likely)], basis.at_best("assumed"))
        block_sizes = [sizes.likely]
    size = Interval(min(block_sizes), max(block_sizes), "assumed" if sizes.likely else sizes.status, sizes.sources)
    sheet.show("block size", size, "tokens", sizes.how)
    _show_demand(sheet, model, options, shown, context)
    if cache is None:
        return
    _show_capacity(sheet, shown, context, cache, math.inf if any_length else model.context_limit.high)
    if sizes.likely:
        how = f"at any block size from {min(sizes.possible)} to {max(sizes.possible)}; the class rests on this"
        sheet.show("capacity, any backend", every.tokens(cache, context), "tokens", how)

    margin = every.margin(cache, context)
    says = "the cache holds one request of the full context, and the null block"
    sheet.conditions.append(
        Condition(name="cache", holds=margin.at_least(Interval.exactly(0)), status=margin.status, says=says)
    )
    tokens = every.tokens(cache, context)
    sheet.conditions += [
        Condition(name="tokens", holds=judge_floor(f, tokens), status=tokens.status, says=f[1].text, gate=f[0])
        for f in floors
    ]


@dataclass(frozen=True)
class _Layouts:
    layouts: Sequence[Layout]
    basis: Interval

    def each(self, figure: Callable[[Layout], float], *inputs: Interval) -> Interval:
        return Interval.over(map(figure, self.layouts), self.basis, *inputs)

    def of_cache(self, figure: Callable[[Layout, float], float], cache: Interval, *inputs: Interval) -> Interval:
        """Every such figure grows with the cache, so the cache's ends give its ends."""
        ends = (figure(layout, end) for layout in self.layouts for end in (cache.low, cache.high))
        return Interval.over(ends, self.basis, cache, *inputs)

    def tokens(self, cache: Interval, context: Interval) -> Interval:
        return self.of_cache(lambda layout, size: layout.tokens(size, int(context.low)), cache, context)

    def margin(self, cache: Interval, context: Interval) -> Interval:
        return self.of_cache(lambda layout, size: int(size) - layout.need(int(context.low)), cache, context)


def _context(sheet: Worksheet, model: Architecture, arguments: Arguments, any_length: bool) -> Interval:
    if arguments.value("max_model_len") in (-1, "auto"):
        raise UnresolvedError("a context that vLLM fits to the cache by itself is not modelled")
    context = arguments.count("max_model_len", most=2**31)
    how = arguments.origin("max_model_len")
    if context is None:
        context, how = replace(model.default_context, sources=model.sources), "the model's own, as none is given"
        if context.low != context.high or not arguments.complete:
            raise UnresolvedError("the context is not known: give the candidate a max_model_len")
    sheet.state_number("context", sheet.show("context", context, "tokens", how))
    limit = model.context_limit
    if limit.status != "unknown" and not any_length:
        says = f"the context is within the model's limit of {limit.high:,.0f} tokens"
        status = weakest((limit.status, context.status))
        sheet.conditions.append(Condition(name="context", holds=limit.at_least(context), status=status, says=says))
    return context


def _show_demand(sheet: Worksheet, model: Architecture, options: Options, shown: _Layouts, context: Interval) -> None:
    cache, first, length = options.cache, shown.layouts[0], int(context.low)
    fixed = _Layouts([first], options.basis)
    heads = heads_per_gpu(model, cache.tensor_parallel)
    how = f"2 x {heads} KV heads on a GPU x {model.head_dim} wide x {cache.kv_bytes} bytes"
    sheet.show("token in a layer", fixed.each(lambda layout: layout.token_bytes), "bytes", how)
    block = shown.each(lambda layout: layout.block_tokens)
    layers = f"{model.attention_layers} attention" + f" + {cache.draft_layers} draft" * bool(cache.draft_layers)
    request = "context / block, rounded up"
    if recurrent := model.recurrent:
        how = (
            f"a convolution over {recurrent.kernel - 1} + {cache.speculative} speculative tokens at "
            f"{cache.conv_bytes} bytes, and {recurrent.value_heads // cache.tensor_parallel} x {recurrent.value_dim} x "
            f"{recurrent.key_dim} at {cache.state_bytes} bytes"
        )
        sheet.show("state of a GDN layer", fixed.each(lambda layout: layout.state_bytes), "bytes", how)
        sheet.show("block", block, "tokens", "the least multiple of the block size whose page holds that state")
        layers += f" and {recurrent.layers} GDN"
        request = (
            f"{first.attention_groups} x ({request}) + {first.state_blocks} for states, "
            f"with prefix caching {'on' if cache.prefix_caching else 'off'}"
        )
    sheet.state_number("block_tokens", block)
    sheet.show("group", fixed.each(lambda layout: layout.group_layers), "layers", f"of {layers} layers")
    sheet.show("pool block", shown.each(lambda layout: layout.block_bytes), "bytes", "group x block x token in a layer")
    sheet.show("request", shown.each(lambda layout: layout.request_blocks(length), context), "blocks", request)
    demand = shown.each(lambda layout: layout.demand(length), context)
    sheet.state_number("demand_bytes", sheet.show("demand", demand, "bytes", "request x pool block"))


def _show_capacity(sheet: Worksheet, shown: _Layouts, context: Interval, cache: Interval, limit: float) -> None:
    sheet.show("pool", shown.of_cache(Layout.pool_blocks, cache), "blocks", "cache / pool block, rounded down")
    how = "pool / request x context, as the engine reports it"
    sheet.state_range("tokens", sheet.show("capacity", shown.tokens(cache, context), "tokens", how))
    how = "cache - demand - one pool block, the null block"
    sheet.state_range("margin_bytes", sheet.show("margin", shown.margin(cache, context), "bytes", how))
    longest = shown.of_cache(lambda layout, size: min(layout.longest_context(size), limit), cache)
    how = "the model's own limit" if longest.low == limit else "the most that leaves the null block free"
    sheet.state_range("longest_context", sheet.show("longest context", longest, "tokens", how))
