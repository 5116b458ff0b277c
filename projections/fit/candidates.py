"""The forecast for one candidate of a plan."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import JsonValue

from ledger.events.bodies.forecasts import Forecast
from ledger.plan.command_line import server_options
from ledger.plan.engines import engine_named
from ledger.plan.plan import Candidate
from ledger.state.run import PlannedCandidate
from projections.fit import budget
from projections.fit.allocator import VERSIONS, covers
from projections.fit.arguments import Arguments, declared, filled_in, hidden_arguments, variables_of
from projections.fit.calibration import Calibration, calibrate
from projections.fit.capacity import Floor, assess, state_cache
from projections.fit.intervals import GIB, Interval, UnresolvedError
from projections.fit.layouts import Platforms
from projections.fit.model.architecture import Architecture, architecture_of
from projections.fit.model.section import word
from projections.fit.options import Options, check_modelled, options_of
from projections.fit.platforms import CHOOSE_THE_BACKEND, given_block_size, likeliest, narrowed, platforms_for
from projections.fit.starts import MeasuredStart
from projections.fit.worksheet import Worksheet

METHOD = 2
"""Raised whenever the same inputs would give another forecast."""
_ANY_LENGTH = "VLLM_ALLOW_LONG_MAX_MODEL_LEN"


@dataclass(frozen=True)
class Inputs:
    entry: PlannedCandidate
    config: Mapping[str, JsonValue] | None
    starts: Sequence[MeasuredStart]
    """Oldest first."""
    chosen: str | None
    """The id of the candidate whose starts the operator chose to calibrate from."""
    without_accelerator: bool
    quant_config: Mapping[str, JsonValue] | None = None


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
    arguments, start, in_the_way = _choose_start(inputs, starts)
    check_modelled(arguments)
    calibration = None
    with suppress(UnresolvedError):  # it is reported below, after what is wrong with the cache
        calibration = calibrate(start, _model(inputs)) if start else None
    own = start is not None and start.candidate.id == candidate.id

    memory = cache = None
    with sheet.attempt():
        if start and not in_the_way:
            memory = budget.Budget(start, arguments, own, calibration.cache if calibration else start.cache)
        cache = _cache(sheet, arguments, memory, start, in_the_way)
    if start and calibration and not calibration.platforms:
        sheet.unresolved.append(
            f"the arithmetic, which is that of vLLM {' and '.join(VERSIONS)}, does not give the capacity that "
            f"{start.label} logged: is this the model's config?"
        )
        cache = None
    with sheet.attempt():
        options = options_of(_model(inputs), arguments)
        platforms = _platforms(inputs, options, start, calibration)
        floors = _floors(inputs.entry, "engine.kv_cache_tokens")
        assess(sheet, options, platforms, cache, floors, _allows_any_length(candidate))
    if candidate.engine_version and not covers(candidate.engine_version):
        sheet.notes.append(
            f"the arithmetic is that of vLLM {' to '.join(VERSIONS)}, and its engine_version may count otherwise"
        )
    budget.check_startup(sheet, arguments, starts)
    budget.check_headroom(sheet, memory, _floors(inputs.entry, "gpu.free_mib.min", "gpu.workload.free_mib.min"))
    if not arguments.complete and (reason := hidden_arguments(candidate)):
        sheet.doubt_failures(reason)


def _allows_any_length(candidate: Candidate) -> bool | None:
    """None where something that the plan does not show may lift the model's limit."""
    value, command = variables_of(candidate).get(_ANY_LENGTH), " ".join(candidate.whole_command)
    if value and value.strip().lower() in ("1", "true"):
        return True
    if command and not server_options(candidate).complete:
        return None
    if value is not None:
        return None if "$" in value else False
    return None if candidate.env_file or "--env-file" in command or _ANY_LENGTH in command else False


def _model(inputs: Inputs) -> Architecture:
    if inputs.config is None:
        raise UnresolvedError("the model's config.json is not at hand: give it with --config")
    return architecture_of(inputs.config, inputs.quant_config)


def _choose_start(inputs: Inputs, starts: Sequence[MeasuredStart]) -> tuple[Arguments, MeasuredStart | None, list[str]]:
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


def _platforms(
    inputs: Inputs, options: Options, start: MeasuredStart | None, calibration: Calibration | None
) -> Platforms:
    arguments, given = options.arguments, given_block_size(options.arguments)
    basis = arguments.as_known_as("block_size") if given else Interval.exactly(0)
    possible = platforms_for(options, inputs.entry.candidate.engine_version)
    on_a_cpu, how = _likely_device(inputs, options)
    if start and calibration and calibration.platforms:
        basis = Interval.over([0], basis, Interval.exactly(0, "measured", calibration.sources))
        if all(start.arguments.under(name) == arguments.under(name) for name in CHOOSE_THE_BACKEND):
            how = arguments.origin("block_size") if given else f"gives the capacity that {start.label} logged"
            return Platforms(calibration.platforms, calibration.platforms, basis.status, how, basis.sources)
        devices = {platform.device for platform in calibration.platforms}
        every = platforms_for(options, None, sorted({device.default_batch for device in devices}))
        possible = narrowed(every, lambda platform: platform.device in devices)
        if len(kinds := {device.is_cpu for device in devices}) == 1:
            on_a_cpu, how = kinds.pop(), f"the usual one on the device of {start.label}"
    likely = possible if on_a_cpu is None else likeliest(possible, options, on_a_cpu)
    return Platforms(possible, likely, basis.status, arguments.origin("block_size") if given else how, basis.sources)


def _likely_device(inputs: Inputs, options: Options) -> tuple[bool | None, str]:
    """Whether it is a CPU, and why the block size is then taken to be the usual one."""
    candidate, gates = inputs.entry.candidate, inputs.entry.plan.gates.values()
    if options.model.is_sparse:
        return False, "sparse MLA's"
    if any(name.startswith("VLLM_CPU_") for name in variables_of(candidate)):
        return True, "a CPU's, as the plan's env is for one"
    reads_a_gpu = any(fact.startswith("gpu.") for gate in gates for fact in gate.facts)
    if candidate.hardware.stored() or candidate.gpus or reads_a_gpu:
        return False, "most GPUs', as the plan is for one"
    if inputs.without_accelerator:
        return True, "a CPU's, as the machine that made this forecast has no GPU"
    return None, "none is given, and each backend has its own"


def _floors(entry: PlannedCandidate, *facts: str) -> list[Floor]:
    return [
        (name, limit)
        for name, gate in entry.plan.gates.items()
        if not gate.advisory and entry.plan.binds(gate, entry.name)
        for limit in gate.limits
        if limit.fact in facts and limit.operator in (">", ">=")
    ]
