"""One request against one cache: its demand, the capacity, and whether the engine would start."""

from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from ledger.events.bodies.forecasts import Condition, Forecast
from ledger.plan.comparison import Limit
from ledger.wording import spell_range
from projections.fit.arguments import Arguments
from projections.fit.intervals import GIB, UNKNOWN, Interval, UnresolvedError, weakest
from projections.fit.layouts import Layouts, Platforms
from projections.fit.model.architecture import Architecture, architecture_of
from projections.fit.options import Options, options_of
from projections.fit.platforms import given_block_size, likeliest, platforms_for
from projections.fit.working import show_capacity, show_demand, show_layers
from projections.fit.worksheet import Worksheet

Floor = tuple[str, Limit]
"""A binding gate's name, and a comparison of it that sets a least value."""


def what_if(
    config: Mapping[str, JsonValue],
    arguments: Arguments,
    cache: Interval,
    quant_config: Mapping[str, JsonValue] | None = None,
) -> Forecast:
    """The forecast for a cache of so many bytes on a GPU, with no plan and no start to go by."""
    sheet = Worksheet()
    with sheet.attempt():
        model = architecture_of(config, quant_config)
        how = "as given" if cache.low == cache.high else "as given, and as a log would have rounded it"
        state_cache(sheet, sheet.show("cache", cache.scaled(1 / GIB), "GiB", how))
        options = options_of(model, arguments)
        assess(sheet, options, _usual_gpus(options), cache)
    return sheet.forecast()


def _usual_gpus(options: Options) -> Platforms:
    arguments, model = options.arguments, options.model
    gpus = [platform for platform in platforms_for(options, None) if not platform.device.is_cpu]
    usual = likeliest(gpus, options, on_a_cpu=False)
    possible = [platform for platform in gpus if platform.block_size == usual[0].block_size]
    if not given_block_size(arguments):
        how = "sparse MLA's" if model.is_sparse else "most GPU backends'"
        return Platforms(possible, usual, "assumed", how + ("" if model.is_latent else "; a CPU's is 128"))
    takes_a_gpu_for_granted = model.has_local_layers and arguments.value("async_scheduling") is None
    given = arguments.as_known_as("block_size").at_best("assumed" if takes_a_gpu_for_granted else "confirmed")
    return Platforms(possible, usual, given.status, arguments.origin("block_size"), given.sources)


def state_cache(sheet: Worksheet, gib: Interval, expected: float | None = None) -> None:
    sheet.state("kv_cache_gib", round(gib.middle if expected is None else expected, 2), gib)
    sheet.state_range("kv_cache_gib.range", gib, 2)


def judge_floor(floor: Floor, figure: Interval) -> bool | None:
    worst, best = (floor[1].holds(end) for end in (figure.low, figure.high))
    return worst if worst == best else None


def assess(
    sheet: Worksheet,
    options: Options,
    platforms: Platforms,
    cache: Interval | None,
    floors: Sequence[Floor] = (),
    any_length: bool | None = False,
) -> None:
    """`cache` is in bytes. Without it there is only the demand. Raises UnresolvedError.

    `any_length` says whether the model's limit on the context is lifted, and is None where it may be.
    """
    show_layers(sheet, options)
    if not _heads_divide(sheet, options):
        return
    context = _context(sheet, options.model, options.arguments)
    limit = UNKNOWN if any_length else options.model.context_limit
    if limit.status != "unknown":
        _check_limit(sheet, options, context, may_be_lifted=any_length is None)
    basis = Interval.over([0], options.basis, Interval.exactly(0, platforms.status, platforms.sources))
    every, shown = (Layouts.on(each, options, basis) for each in (platforms.possible, platforms.likely))
    if is_a_guess := shown.costs(context) != every.costs(context):
        shown = Layouts(shown.layouts, basis.at_best("assumed"))
    show_demand(sheet, options, platforms, shown, context)
    if cache is None:
        return
    show_capacity(sheet, shown, context, cache, limit)
    tokens, margin = every.tokens(cache, context), every.margin(cache, context)
    if is_a_guess:
        how = "over all that the arguments leave open; the class rests on this"
        sheet.show("capacity, any backend", tokens, "tokens", how)
    says = "the cache holds one request of the full context, and the null block"
    sheet.conditions.append(
        Condition(name="cache", holds=margin.at_least(Interval.exactly(0)), status=margin.status, says=says)
    )
    sheet.conditions += [
        Condition(name="tokens", holds=judge_floor(f, tokens), status=tokens.status, says=f[1].text, gate=f[0])
        for f in floors
    ]


def _heads_divide(sheet: Worksheet, options: Options) -> bool:
    """vLLM refuses to start otherwise, so there is no cache to give a figure for."""
    heads, gpus = options.model.query_heads, options.tensor_parallel
    if heads is None or heads % gpus == 0:
        return True
    status = weakest((options.model.basis.status, options.arguments.as_known_as("tensor_parallel_size").status))
    says = f"the model's {heads} attention heads divide evenly among {gpus} GPUs"
    sheet.conditions.append(Condition(name="startup", holds=False, status=status, says=says))
    return False


def _context(sheet: Worksheet, model: Architecture, arguments: Arguments) -> Interval:
    if arguments.value("max_model_len") in (-1, "auto"):
        raise UnresolvedError("a context that vLLM fits to the cache by itself is not modelled")
    context = arguments.count("max_model_len", most=2**31)
    how = arguments.origin("max_model_len")
    if context is None:
        context, how = model.default_context, "the model's own, as none is given"
        if context.low != context.high or not arguments.complete:
            raise UnresolvedError("the context is not known: give the candidate a max_model_len")
    sheet.state_number("context", sheet.show("context", context, "tokens", how))
    return context


def _check_limit(sheet: Worksheet, options: Options, context: Interval, may_be_lifted: bool) -> None:
    limit, config_format = options.model.context_limit, options.arguments.value("config_format")
    holds, doubt = limit.at_least(context), None
    if holds is None:
        doubt = "the limit depends on whether this release of vLLM multiplies it by YaRN's factor"
    elif not holds and may_be_lifted:
        doubt = "the plan does not show all of the server's arguments and variables, and one may lift the limit"
    elif not holds and (options.model.is_mistrals if config_format in (None, "auto") else config_format != "hf"):
        doubt = "vLLM prefers a Mistral model's params.json, whose limit may be higher, unless given --config-format hf"
    if doubt:
        sheet.notes.append(doubt)
    says = f"the context is within the model's limit of {spell_range(int(limit.low), int(limit.high))} tokens"
    status = weakest((limit.status, context.status))
    sheet.conditions.append(Condition(name="context", holds=None if doubt else holds, status=status, says=says))
