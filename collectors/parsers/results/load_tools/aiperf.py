"""AIPerf's summary, profile_export_aiperf.json. Each metric states its unit."""

import re
from datetime import datetime
from typing import Any

from collectors.parsers.results import json_values
from collectors.parsers.results.load_tools import aiperf_rows
from collectors.parsers.results.load_tools.level import OUTCOMES, Level, is_amount
from collectors.parsers.results.load_tools.reader import format_of
from collectors.parsers.results.load_tools.tool import At, Rows, Tool
from ledger.plan.benchmarks import AIPERF, CANCELLED, INCOMPLETE, TIME_LIMIT

_LEADING = ("request_count", "request_throughput", "error_request_count")
# For each setting, its key in `loadgen` and then, in later versions, in a phase.
_SETTINGS = {
    "max_concurrency": "concurrency",
    "request_rate": "request_rate rate",
    TIME_LIMIT: "benchmark_duration duration",
    "num_prompts": "request_count requests",
}
_BURSTINESS = {"poisson": 1, "constant": "inf"}
_CLOCKS_DIFFER_S = 0.1


def _claims(result: dict[str, Any]) -> bool:
    return any(json_values.at(result, key, "unit") for key in _LEADING)


def _finish(level: Level) -> None:
    loads = _loads(level)
    if len(loads) == 1:  # of several, none stands for the whole
        _add_settings(level, loads[0])
    _count_failures(level)
    for key, sign in (("was_cancelled", True), ("is_complete", False)):
        if level.stated(key) is sign:
            level.give(CANCELLED, True, (key,))
            level.findings.notes.append("the benchmark was stopped early; gate on completed too")
    _count_sent(level, loads)


def _loads(level: Level) -> list[Level]:
    """The settings of each measured phase."""
    phases = level.stated("input_config.phases")
    measured = [
        Level(level.findings, ("input_config", "phases", at))
        for at, phase in enumerate(phases if isinstance(phases, list) else ())
        if isinstance(phase, dict)
        and not (phase.get("exclude_from_results") or (phase.get("kind") or phase.get("name")) == "warmup")
    ]
    return measured or [Level(level.findings, ("input_config", "loadgen"))]


def _count_sent(level: Level, loads: list[Level]) -> None:
    """Those that ended are all that were sent, unless some were cancelled: AIPerf counts these nowhere."""
    asked, is_timed = level.value("num_prompts"), any(load.at(_SETTINGS[TIME_LIMIT]) for load in loads)
    if asked is not None and (asked == level.ended() or (asked > level.ended() and not is_timed)):
        return
    if is_timed and not (len(loads) == 1 and _ended_within_grace(level, loads[0])):
        level.omit("num_prompts", "AIPerf may have cancelled requests after the grace period; gate on completed")
    elif level.value(CANCELLED) or not level.at("input_config") or not {"completed", "failed"} <= level.found.keys():
        level.omit("num_prompts", "the file does not show how many requests were sent")
    else:
        level.give("num_prompts", level.ended(), *level.grounds(*OUTCOMES))


def _ended_within_grace(level: Level, load: Level) -> bool:
    """A timed phase lasts until its last request ends, or else to the end of the grace period."""
    limit, grace = level.value(TIME_LIMIT), load.stated("grace_period benchmark_grace_period")
    try:
        start, end = (datetime.fromisoformat(level.stated(key)) for key in ("start_time", "end_time"))
        lasted = (end - start).total_seconds()
    except (TypeError, ValueError):
        return False
    least = level.value("duration") or 0
    return all(map(is_amount, (limit, grace))) and least < lasted + _CLOCKS_DIFFER_S < limit + grace


def _add_settings(level: Level, load: Level) -> None:
    for name, keys in _SETTINGS.items():
        if (match := load.at(keys)) and is_amount(match.value):
            level.give(name, match.value, match.location)
    if "request_rate" not in level.found:
        if "max_concurrency" in level.found and load.stated("type") in (None, "concurrency"):
            level.give("request_rate", "inf", *level.grounds("max_concurrency"))
    elif (arrivals := load.at("type arrival_pattern request_rate_mode")) and str(arrivals.value) in _BURSTINESS:
        level.give("burstiness", _BURSTINESS[arrivals.value], arrivals.location)


def _count_failures(level: Level) -> None:
    """AIPerf leaves the count out where it is 0, but always lists the errors."""
    if not isinstance(errors := level.stated("error_summary"), list):
        return
    counts = [json_values.at(error, "count") for error in errors]
    if not all(map(is_amount, counts)):
        if not level.value("failed"):
            level.omit("failed", "error_summary lists errors without their number")
    elif level.stated("error_request_count") is None or sum(counts) > (level.value("failed") or 0):
        level.give("failed", sum(counts), ("error_summary",))


TOOL = Tool(
    AIPERF,
    "AIPerf",
    claims=_claims,
    marks=(re.compile(rf'"(?:{"|".join(_LEADING)})"\s*+:\s*+\{{'), re.compile(r'"unit"\s*+:')),
    texts={
        "model": "input_config.endpoint.model_names input_config.models.items input_config.model_names",
        "tokenizer": "input_config.tokenizer.name",
    },
    usual={
        "duration": At("benchmark_duration.avg", "sec"),
        "completed": At("request_count.avg", "requests"),
        "failed": At("error_request_count.avg", "requests"),
        # Its own total_output_tokens leaves out those of reasoning.
        "total_output_tokens": At("total_osl.avg", "tokens"),
        "total_input_tokens": At("total_isl.avg", "tokens"),
        "request_throughput": At("request_throughput.avg", "requests/sec"),
        "output_throughput": At("output_token_throughput.avg", "tokens/sec"),
    },
    optional={
        "total_token_throughput": At("total_token_throughput.avg", "tokens/sec"),
        "request_goodput": At("goodput.avg", "requests/sec"),
        INCOMPLETE: At("skipped_context_overflow_count.avg", "requests"),
    },
    latencies={name: At(metric, "ms") for name, metric in aiperf_rows.LATENCIES.items()},
    finish=_finish,
    date="end_time",
    version=2,
    derived=(*_SETTINGS, "burstiness", CANCELLED),
    rows=Rows(aiperf_rows.claims, aiperf_rows.summarise, aiperf_rows.start),
    same_in_every_form=("completed", *(f"{name}_e2el_ms" for name in ("mean", "std", "median", "p90", "p99"))),
)
FORMAT = format_of(TOOL)
