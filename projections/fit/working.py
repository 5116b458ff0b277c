"""The steps from a model's layers to one request's demand, and from a cache to its capacity."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ledger.wording import count
from projections.fit.allocator import Groups, Layout
from projections.fit.intervals import Interval
from projections.fit.layouts import Layouts, Platforms
from projections.fit.model.layers import Attention, Indexer, Latent, Layer, Recurrent
from projections.fit.options import Options
from projections.fit.pages import Sizing, heads_per_gpu, state_bytes, token_bytes
from projections.fit.worksheet import Worksheet


def show_layers(sheet: Worksheet, options: Options) -> None:
    model, names = options.model, Counter[str]()
    for layer, number in options.layers.items():
        names[_described(layer)] += number
    how = ", ".join(f"{number} {name}" for name, number in names.items())
    if drafting := names.total() - len(model.layers):
        how += f"; {drafting} for drafting"
    sheet.show("layers", Interval.over([names.total()], model.basis), "", how)
    if model.unchecked:
        sheet.notes.append(
            f"the architecture {model.unchecked} has not been checked against vLLM's code: its layers are assumed "
            "from the config's keys, and vLLM may not serve it"
        )


def show_demand(sheet: Worksheet, options: Options, platforms: Platforms, shown: Layouts, context: Interval) -> None:
    """A step is only as uncertain as its own figure: most are the same on every platform."""
    everywhere = Layouts.on(platforms.possible, options, shown.basis)

    def step(name: str, figure: Callable[[Layout], float], unit: str, how: str) -> Interval:
        bounds, widest = shown.each(figure), everywhere.each(figure)
        if widest.low == widest.high:
            bounds = Interval.over([widest.low], options.basis)
        return sheet.show(name, bounds, unit, how)

    first, length = shown.layouts[0], int(context.low)
    _show_pages(options, shown, step)
    sheet.show("block size", shown.each(lambda layout: layout.sizing.block_size), "tokens", platforms.how)
    block = shown.each(lambda layout: layout.block_tokens)
    if options.model.recurrent:
        sheet.show("block", block, "tokens", "the least multiple of the block size whose page holds that state")
    sheet.state_number("block_tokens", block)
    if options.model.has_local_layers and not options.keeps_whole_context:
        in_flight = shown.each(lambda layout: min(layout.sizing.in_flight, length))
        sheet.show("in flight", in_flight, "tokens", _how_in_flight(options, platforms))
        if in_flight.low != in_flight.high and not options.arguments.value("max_num_batched_tokens"):
            sheet.notes.append("--max-num-batched-tokens would narrow the figures: its default depends on the device")
    if len({(layout.sizing.packed_bytes, layout.sizing.kv_bytes) for layout in shown.layouts}) > 1:
        sheet.notes.append("the cache's format depends on the GPU: naming its type and --attention-backend settles it")
    several = len(first.groups) > 1
    how = "of one kind; the rarest kind's count, or the commonest's if that is close" if several else "all in one"
    step("group", lambda layout: layout.group_layers, "layers", how)
    how = "group x the largest page" if several else "block x a token in every layer"
    sheet.show("pool block", shown.each(lambda layout: layout.block_bytes), "bytes", how)
    how = " + ".join(_how_many_blocks(first, groups, options, several) for groups in first.groups)
    sheet.show("request", shown.each(lambda layout: layout.request_blocks(length), context), "blocks", how)
    demand = shown.each(lambda layout: layout.demand(length), context)
    sheet.state_number("demand_bytes", sheet.show("demand", demand, "bytes", "request x pool block"))


def show_capacity(sheet: Worksheet, shown: Layouts, context: Interval, cache: Interval, limit: Interval) -> None:
    sheet.show("pool", shown.of_cache(Layout.pool_blocks, cache), "blocks", "cache / pool block, rounded down")
    how = "pool / request x context, as the engine reports it"
    sheet.state_range("tokens", sheet.show("capacity", shown.tokens(cache, context), "tokens", how))
    how = "cache - demand - one pool block, the null block"
    sheet.state_range("margin_bytes", sheet.show("margin", shown.margin(cache, context), "bytes", how))
    held = shown.of_cache(Layout.longest_context, cache)
    least, most = (math.inf, math.inf) if limit.status == "unknown" else (limit.low, limit.high)
    longest = replace(held, low=min(held.low, least), high=min(held.high, most))
    how = "the model's own limit" if held.low >= most else "the most that leaves the null block free"
    sheet.state_range("longest_context", sheet.show("longest context", longest, "tokens", how))


def _show_pages(
    options: Options, shown: Layouts, step: Callable[[str, Callable[[Layout], float], str, str], object]
) -> None:
    sizings = [layout.sizing for layout in shown.layouts]
    shapes: dict[str, Attention | Latent | Indexer] = {}
    for layer in options.layers:
        if not isinstance(layer, Recurrent):
            shapes.setdefault(_how_wide(layer, options, sizings), layer)
    for how, layer in shapes.items():
        name = f"token, {layer.name}" if len(shapes) > 1 else "token in a layer"
        step(name, partial(_token_bytes, layer), "bytes", how)
    if recurrent := options.model.recurrent:
        widths = " or ".join(map(str, sorted({sizing.state_bytes for sizing in sizings})))
        how = f"a convolution over {recurrent.kernel - 1} + {options.speculative} speculative tokens"
        how += f" at {options.conv_bytes} bytes"
        if recurrent.heads:
            how += f", and {recurrent.heads // options.tensor_parallel} x {recurrent.head_state:,} at {widths} bytes"
        step(f"state of a {recurrent.name} layer", lambda layout: state_bytes(recurrent, layout.sizing), "bytes", how)


def _token_bytes(layer: Attention | Latent | Indexer, layout: Layout) -> int:
    return token_bytes(layer, layout.sizing)


def _described(layer: Layer) -> str:
    reach = (layer.window or layer.chunk) if isinstance(layer, Attention) else None
    return f"{layer.name} ({reach:,} tokens)" if reach else layer.name


def _how_wide(layer: Attention | Latent | Indexer, options: Options, sizings: list[Sizing]) -> str:
    origin = f", {options.kv_dtype} as {options.kv_origin} asks" if options.kv_origin else ""
    if isinstance(layer, Indexer):
        return f"{layer.head_dim} wide in fp8, and its scale"
    if isinstance(layer, Attention):
        heads = count(heads_per_gpu(layer, options.tensor_parallel), "KV head")
        return f"2 x {heads} on a GPU x {layer.head_dim} wide x {count(options.kv_bytes, 'byte')}{origin}"
    formats = dict.fromkeys(
        f"{each.packed_bytes} packed" if each.packed_bytes else f"{layer.width} wide x {count(each.kv_bytes, 'byte')}"
        for each in sizings
    )
    return " or ".join(formats) + ", on every GPU" + origin


def _how_in_flight(options: Options, platforms: Platforms) -> str:
    batches = " or ".join(map(str, sorted({platform.batches(options) for platform in platforms.likely})))
    size = "--max-num-batched-tokens" if options.arguments.value("max_num_batched_tokens") else "the default batch size"
    return f"{batches} x {size}, with async scheduling {'off' if batches == '1' else 'on'}; at most the context"


def _how_many_blocks(layout: Layout, groups: Groups, options: Options, several: bool) -> str:
    (layer, tokens, _), number = groups
    if isinstance(layer, Recurrent):
        caching = "on" if options.prefix_caching else "off"
        return f"{number} x ({count(layout.sizing.states, 'state')}, with prefix caching {caching})"
    block = "block" if tokens == layout.block_tokens else f"{tokens / layout.block_tokens:g} blocks"
    blocks = f"context / {block}" + ("" if several else ", rounded up")
    if isinstance(layer, Attention) and layer.is_local:
        blocks = f"(window + in flight) / {block} + 1" if layer.window else f"(chunk + in flight) / {block}"
    return f"{number} x ({blocks})" if several else blocks
