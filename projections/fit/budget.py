"""A GPU's memory under another recipe, from one measured start: the cache, the check at startup, and the headroom.

cache = fraction x device - fixed + offloaded, and `fixed` is taken to stay what it was in the measured start.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ledger.events.bodies.forecasts import Condition
from projections.fit.arguments import RESERVES_FOR_GRAPHS, Arguments, flag
from projections.fit.capacity import Floor, judge_floor, state_cache
from projections.fit.intervals import UNKNOWN, Interval, UnresolvedError
from projections.fit.starts import MeasuredStart
from projections.fit.worksheet import Worksheet

DEFAULT_FRACTION = 0.92
DRIFT = 0.005
"""The share of the device by which fixed memory is allowed to differ between two starts."""

_CHANGE_THE_WEIGHTS = (
    *("dtype", "quantization", "tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
    *("enable_expert_parallel", "enable_lora", "language_model_only", "speculative_config", "offload_group_size"),
    *("offload_num_in_group", "offload_params", "hf_overrides", "config", "quantization_config", "enable_eplb"),
    *("eplb_config", "mm_encoder_tp_mode", "offload_prefetch_step"),
)
_CHANGE_WORKING_MEMORY = (
    *("max_num_seqs", "max_num_batched_tokens", "enforce_eager", "compilation_config", "attention_backend"),
    *("attention_config", "limit_mm_per_prompt", "mm_processor_kwargs", "skip_mm_profiling", "max_loras"),
    *("max_lora_rank", "cudagraph_capture_sizes", "max_cudagraph_capture_size", "enable_chunked_prefill"),
    *("optimization_level", "performance_mode", "kernel_config", "moe_backend", "all2all_backend", "enable_dbo"),
    *("linear_backend", "mm_ipc_gpu_memory_gb", RESERVES_FOR_GRAPHS),
)
_DEFAULTS = {
    "enable_chunked_prefill": True,
    "optimization_level": 2,
    "performance_mode": "balanced",
    "mm_encoder_tp_mode": "weights",
    "offload_prefetch_step": 1,
    RESERVES_FOR_GRAPHS: 1,
}
"""Of the arguments for which false or zero is not the same as absent, or whose default has a name."""


def fraction_of(arguments: Arguments) -> Interval:
    name = "gpu_memory_utilization"
    return arguments.number(name, most=1) or arguments.as_known_as(name, DEFAULT_FRACTION).at_best("assumed")


def obstacles(start: MeasuredStart, arguments: Arguments, insisted: bool) -> list[str]:
    """The arguments that keep a start's fixed memory from saying anything about this recipe's."""
    names = _CHANGE_THE_WEIGHTS + _CHANGE_WORKING_MEMORY * (not insisted)
    return [flag(name) for name in names if _effective(start.arguments, name) != _effective(arguments, name)]


def _effective(arguments: Arguments, name: str) -> object:
    if name in _DEFAULTS:
        return _DEFAULTS[name] if arguments.value(name) is None else arguments.value(name)
    values = arguments.under(name)
    return {} if values in ({name: "auto"}, {name: 1} if name.endswith("parallel_size") else None) else values


@dataclass(frozen=True)
class Budget:
    """All in GiB, for one GPU."""

    start: MeasuredStart
    arguments: Arguments
    is_own: bool
    """Whether the start is of this very recipe, so that nothing need be carried over."""
    measured_cache: Interval | None

    def cache(self, sheet: Worksheet) -> Interval:
        start, cache, total = self.start, self.measured_cache, self.start.total
        if cache is None or start.arguments.value("kv_cache_memory_bytes"):
            raise UnresolvedError(f"{start.label} does not show what cache a memory fraction leaves")
        logged = (
            f"logged by {start.label}" if cache == start.cache else f"the least rank's, by the tokens of {start.label}"
        )
        if self.is_own:
            state_cache(sheet, sheet.show("cache", cache, "GiB", logged))
            return cache
        if total is None:
            raise UnresolvedError(f"{start.label} does not show a GPU's total memory: collect its gpu samples")
        before, now = fraction_of(start.arguments), fraction_of(self.arguments)
        sheet.show("measured cache", cache, "GiB", logged)
        sheet.show("measured fraction", before, "", start.arguments.origin("gpu_memory_utilization"))
        sheet.show("fraction", now, "", self.arguments.origin("gpu_memory_utilization"))
        sheet.show("device", total, "GiB", f"seen by {start.label}")
        offload, likely_offload = self._more_offloaded()
        sheet.show("more offloaded", offload, "GiB", "weights moved to the host, less those of the measured start")
        drift = sheet.show("drift", self._drift, "GiB", f"{DRIFT:.1%} of the device, as fixed memory varies by start")
        reached = cache + (now - before) * total
        expected = reached.middle + likely_offload
        how = f"{expected:.2f} = measured cache + (fraction - measured fraction) x device + more offloaded, and drift"
        forecast = sheet.show("cache", reached + offload + drift, "GiB", how)
        state_cache(sheet, forecast, expected)
        return forecast

    def free_mib(self, fact: str) -> Interval:
        """What the GPU will have left, by how much more of it this recipe takes."""
        free, total, cache = self.start.measured(fact), self.start.total, self.measured_cache
        if free is None or self.is_own:
            return free or UNKNOWN
        given = self.arguments.count("kv_cache_memory_bytes", least=0)
        if total is None or cache is None:
            return UNKNOWN
        if given and given.low:
            more = given.scaled(2**-30) - cache - self._more_offloaded()[0]
        elif self.start.arguments.value("kv_cache_memory_bytes"):
            return UNKNOWN
        else:
            more = (fraction_of(self.arguments) - fraction_of(self.start.arguments)) * total
        left = free - (more + self._drift).scaled(1024)
        return replace(left, low=max(0, left.low), high=max(0, left.high))

    @property
    def _drift(self) -> Interval:
        most = DRIFT * self.start.total.high if self.start.total else math.inf
        return Interval(-most, most, "estimated")

    def _more_offloaded(self) -> tuple[Interval, float]:
        """The bounds, and the likeliest value."""
        names, was = ("cpu_offload_gb", "cpu_offload_params"), self.start.arguments
        if all(was.under(name) == self.arguments.under(name) for name in names):
            return self.arguments.as_known_as("cpu_offload_gb"), 0
        before = self.start.measured("engine.offloaded_gib") or _offloaded(was)
        now = _offloaded(self.arguments)
        if weights := self.start.measured("engine.weights_gib"):
            most = (weights + before).high
            now = replace(now, low=0, high=most) if now.high > most else now
        return now - before, now.high - before.middle


def _offloaded(arguments: Arguments) -> Interval:
    """The argument is a ceiling, and only some parameters may count towards it."""
    asked = arguments.number("cpu_offload_gb", most=2**20) or arguments.as_known_as("cpu_offload_gb")
    return replace(asked, low=0) if arguments.under("cpu_offload_params") else asked


def check_startup(sheet: Worksheet, arguments: Arguments, starts: Sequence[MeasuredStart]) -> None:
    """vLLM refuses a fraction of the device that is more than is free, even where the cache's size is given."""
    seen = [(start, total) for start in starts if (total := start.total)]
    if not seen:
        sheet.notes.append(
            "no start has shown a GPU's memory, so whether the weights fit beside the cache is not judged"
        )
        return
    latest, total = seen[-1]
    alike = [start for start, other in seen if other.at_least(total) is None or other.low == total.low]
    fraction = fraction_of(arguments)
    asked = sheet.show("asked at startup", fraction * total, "GiB", f"a fraction of {fraction.low:g} x the device")
    passed = [fraction_of(start.arguments).low for start in alike if start.is_ready]
    if logged := [free for start in alike if (free := start.measured("device.free_gib"))]:
        ends = (end for each in logged for end in (each.low, each.high))
        free, how = Interval.over(ends, *logged), "as earlier starts found it"
    else:
        free = replace(total, low=max(passed, default=0) * total.low)
        how = f"{latest.label} does not log it: at least what a start that came up asked for"
    free = sheet.show("free at startup", free.at_best("estimated"), "GiB", how)
    holds = free.at_least(asked)
    if holds is None and not logged and passed and fraction.low <= max(passed):
        holds = True  # both bounds are shares of one total, however little is known of it
    says = "the memory fraction asks for no more than is free"
    sheet.conditions.append(Condition(name="startup", holds=holds, status=(free - asked).status, says=says))


def check_headroom(sheet: Worksheet, budget: Budget | None, floors: Sequence[Floor]) -> None:
    for fact in dict.fromkeys(comparison.fact for _, comparison in floors):
        free = budget.free_mib(fact) if budget else UNKNOWN
        if budget and free.status != "unknown":
            how = f"as sampled in {budget.start.label}" + ", less what this recipe takes more" * (not budget.is_own)
            sheet.state_range(fact, sheet.show(fact, free, "MiB", how))
        else:
            sheet.unresolved.append(f"the headroom takes a comparable start with samples that give {fact}")
        sheet.conditions += [
            Condition(name="headroom", holds=judge_floor(f, free), status=free.status, says=f[1].text, gate=f[0])
            for f in floors
            if f[1].fact == fact
        ]
