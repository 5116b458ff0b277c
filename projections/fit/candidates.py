"""The forecast for one candidate of a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from ledger.events.bodies.forecasts import Forecast
from ledger.plan.engines import engine_named
from ledger.state.run import PlannedCandidate
from projections.fit import budget
from projections.fit.allocator import CPU_BLOCK, DEFAULT_BLOCKS, GPU_BLOCK, VERSIONS
from projections.fit.architecture import Architecture, architecture_of, word
from projections.fit.arguments import Arguments, declared, filled_in
from projections.fit.capacity import BlockSizes, Floor, assess, given_block_size, state_cache
from projections.fit.intervals import GIB, Interval, UnresolvedError
from projections.fit.options import check_modelled
from projections.fit.starts import MeasuredStart
from projections.fit.worksheet import Worksheet

METHOD = 2
"""Raised whenever the same inputs would give another forecast."""

_CHOOSE_THE_BACKEND = ("attention_backend", "attention_config", "kv_cache_dtype", "block_size")


@dataclass(frozen=True)
class Inputs:
    entry: PlannedCandidate
    config: Mapping[str, JsonValue] | None
    starts: Sequence[MeasuredStart]
    """Oldest first."""
    chosen: str | None
    """The id of the candidate whose starts the operator chose to calibrate from."""
    without_accelerator: bool


def forecast(inputs: Inputs) -> Forecast:
    sheet = Worksheet()
    with sheet.attempt():
        _work_out(sheet, inputs)
    return sheet.forecast()


def _work_out(sheet: Worksheet, inputs: Inputs) -> None:
    candidate = inputs.entry.candidate
    if not engine_named(candidate.engine).has_vllm_internals:
        raise UnresolvedError(f"the engine {word(candidate.engine.replace('.', '-'))} is not modelled")
    starts = [start for start in inputs.starts if inputs.chosen in (None, start.candidate.id)]
    arguments, start, in_the_way = _calibration(inputs, starts)
    check_modelled(arguments)
    own = start is not None and start.candidate.id == candidate.id
    memory = budget.Budget(start, arguments, own) if start and not in_the_way else None

    cache = None
    with sheet.attempt():
        cache = _cache(sheet, arguments, memory, start, in_the_way)
    with sheet.attempt():
        if inputs.config is None:
            raise UnresolvedError("the model's config.json is not at hand: give it with --config")
        model = architecture_of(inputs.config)
        sizes = _block_sizes(inputs, model, arguments, start)
        if start and start.block_sizes(model) == []:
            sheet.unresolved.append(
                f"the arithmetic, which is that of vLLM {' and '.join(VERSIONS)}, does not give the capacity that "
                f"{start.label} logged: is this the model's config?"
            )
            cache = None
        any_length = candidate.env.get("VLLM_ALLOW_LONG_MAX_MODEL_LEN", "0").strip().lower() in ("1", "true")
        assess(sheet, model, arguments, sizes, cache, _floors(inputs.entry, "engine.kv_cache_tokens"), any_length)
    budget.check_startup(sheet, arguments, starts)
    budget.check_headroom(sheet, memory, _floors(inputs.entry, "gpu.free_mib.min", "gpu.workload.free_mib.min"))


def _calibration(inputs: Inputs, starts: Sequence[MeasuredStart]) -> tuple[Arguments, MeasuredStart | None, list[str]]:
    """The candidate's arguments, the start to calibrate from, and what keeps that start's memory from carrying over."""
    candidate = inputs.entry.candidate
    plan = declared(candidate)
    own = [start for start in inputs.starts if start.candidate.id == candidate.id and start.arguments.complete]

    def against(start: MeasuredStart) -> tuple[Arguments, MeasuredStart, list[str]]:
        if own and not plan.complete:
            arguments = own[-1].arguments
        else:
            arguments = filled_in(plan, start.arguments, declared(start.candidate), start.run.id)
        return arguments, start, budget.obstacles(start, arguments, insisted=inputs.chosen is not None)

    def shortcomings(option: tuple[Arguments, MeasuredStart, list[str]]) -> tuple[object, ...]:
        _, start, in_the_way = option
        was_given = bool(start.arguments.value("kv_cache_memory_bytes"))
        return start.candidate.id != candidate.id, len(in_the_way), was_given, start.total is None

    options = [against(start) for start in reversed(starts) if start.is_ready]
    if not options:
        return own[-1].arguments if own and not plan.complete else plan, None, []
    return min(options, key=shortcomings)


def _cache(
    sheet: Worksheet,
    arguments: Arguments,
    memory: budget.Budget | None,
    start: MeasuredStart | None,
    in_the_way: Sequence[str],
) -> Interval:
    """In bytes."""
    if (given := arguments.count("kv_cache_memory_bytes", least=0)) and given.low:
        state_cache(sheet, sheet.show("cache", given.scaled(1 / GIB), "GiB", arguments.origin("kv_cache_memory_bytes")))
        return given
    if memory:
        return memory.cache(sheet).scaled(GIB)
    if start:
        raise UnresolvedError(f"{start.label} differs in {', '.join(in_the_way)}, so its memory does not carry over")
    raise UnresolvedError("the cache's size is not given, and no start of this model has come up to calibrate from")


def _block_sizes(inputs: Inputs, model: Architecture, arguments: Arguments, start: MeasuredStart | None) -> BlockSizes:
    if given := given_block_size(arguments):
        return given
    if start and all(start.arguments.under(name) == arguments.under(name) for name in _CHOOSE_THE_BACKEND):
        tokens, sizes = start.measured("engine.kv_cache_tokens"), start.block_sizes(model)
        if tokens and sizes:
            return BlockSizes(sizes, "measured", f"gives the capacity that {start.label} logged", None, tokens.sources)
    candidate, gates = inputs.entry.candidate, inputs.entry.plan.gates.values()
    reads_a_gpu = any(fact.startswith("gpu.") for gate in gates for fact in gate.facts)
    guesses = (
        (
            any(name.startswith("VLLM_CPU_") for name in candidate.env),
            CPU_BLOCK,
            "a CPU's, as the plan's env is for one",
        ),
        (candidate.hardware.stored() or candidate.gpus or reads_a_gpu, GPU_BLOCK, "most GPUs', as the plan is for one"),
        (inputs.without_accelerator, CPU_BLOCK, "a CPU's, as the machine that made this forecast has no GPU"),
        (True, None, "none is given, and each backend has its own"),
    )
    likely, how = next((size, how) for applies, size, how in guesses if applies)
    return BlockSizes(DEFAULT_BLOCKS, "confirmed", how, likely)


def _floors(entry: PlannedCandidate, *facts: str) -> list[Floor]:
    return [
        (name, limit)
        for name, gate in entry.plan.gates.items()
        if not gate.advisory and entry.plan.binds(gate, entry.name)
        for limit in gate.limits
        if limit.fact in facts and limit.operator in (">", ">=")
    ]
