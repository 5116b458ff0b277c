"""GuideLLM's JSON report, from 0.2 on. Each of its benchmarks is a level of load."""

import re
from collections import Counter
from typing import Any

from collectors.parsers.results import json_values
from collectors.parsers.results.aggregations import Location
from collectors.parsers.results.findings import Findings
from collectors.parsers.results.load_tools.audits import audit_counts, rates_from
from collectors.parsers.results.load_tools.level import Level, is_amount
from collectors.parsers.results.load_tools.reader import format_of
from collectors.parsers.results.load_tools.tool import At, Tool
from ledger import limits
from ledger.errors import InputError
from ledger.plan.benchmarks import INCOMPLETE, TIME_LIMIT
from ledger.plan.load import spell_level

_FAR_ABOVE = 1.25
# What each strategy implies, in vLLM's words.
_LOADS: dict[str, dict[str, int | str]] = {
    "synchronous": {"request_rate": "inf", "max_concurrency": 1},
    "concurrent": {"request_rate": "inf"},
    "throughput": {"request_rate": "inf"},
    "constant": {"burstiness": "inf"},
    "poisson": {"burstiness": 1},
}


def _strategy(key: str) -> str:
    return f"config.strategy.{key} args.strategy.{key}"


def _count(status: str) -> At:
    return At(f"metrics.request_totals.{status} request_totals.{status}")


def _claims(report: dict[str, Any]) -> bool:
    first = Level(Findings(report), ("benchmarks", 0))
    return first.at("metrics.request_totals request_totals") is not None


def _levels(report: dict[str, Any]) -> dict[str, Location]:
    """Of two levels with one name neither keeps it, for a gate on the one would pass over the other."""
    if (version := json_values.at(report, "metadata", "version")) not in (None, 1, 2):
        raise InputError(f'the report has version {json_values.brief(version)}, not 1 or 2; use the format "json"')
    if len(report["benchmarks"]) > limits.RESULT_LEVELS:
        raise InputError(f"the report has more benchmarks than the limit of {limits.RESULT_LEVELS}")
    places = [("benchmarks", at) for at in range(len(report["benchmarks"]))]
    names = [_name(Level(Findings(report), place)) or f"level{place[1] + 1}" for place in places]
    times = Counter(names)
    return {
        f"{name}_try{names[: at + 1].count(name)}" if times[name] > 1 else name: place
        for at, (name, place) in enumerate(zip(names, places, strict=True))
    }


def _name(level: Level) -> str | None:
    kind, streams, rate = (level.stated(_strategy(key)) for key in ("type_", "streams", "rate"))
    if kind == "concurrent" and is_amount(streams):
        return f"c{int(streams)}"
    if kind in ("constant", "poisson") and is_amount(rate):
        # A sweep works its rates out from what it measured, to sixteen digits.
        return "r" + spell_level(rate if len(repr(rate)) <= 8 else float(f"{rate:.4g}")).replace(".", "_")
    return "c1" if kind == "synchronous" else "rinf" if kind == "throughput" else None


def _finish(level: Level) -> None:
    audit_counts(level)
    _omit_overstated_rates(level)
    if (kind := level.at(_strategy("type_"))) and str(kind.value) in _LOADS:
        for name, value in _LOADS[kind.value].items():
            level.give(name, value, kind.location)
    elif "request_rate" not in level.found:
        level.omit("request_rate", f"the strategy is none of {', '.join(_LOADS)}")
    times = level.at("metrics.time_to_first_token_ms.successful")
    if times and json_values.at(times.value, "min") == 0 and level.value("mean_ttft_ms"):
        level.findings.withhold([times.location], "some requests had no first token, and GuideLLM counts them as 0 ms")


def _omit_overstated_rates(level: Level) -> None:
    """Its rates are means over time, near the totals over the duration. Older reports can be far above that."""
    for rate, expected in rates_from(level.values()).items():
        if (level.value(rate) or 0) > _FAR_ABOVE * expected:
            level.omit(rate, f"the file has {level.value(rate):.4g}, but its totals give {expected:.4g}")


TOOL = Tool(
    "guidellm",
    "GuideLLM",
    claims=_claims,
    marks=(
        re.compile(r'"benchmarks"\s*+:\s*+\['),
        re.compile(r'"(?:request_totals|guidellm_version|generative_benchmark)"'),
    ),
    texts={
        "model": "config.backend.model worker.backend_model config.spec.backend.model args.model",
        "tokenizer": "config.spec.tokenizer.model args.processor request_loader.processor",
    },
    usual={
        "duration": At("duration", "s"),
        "num_prompts": _count("total"),
        "completed": _count("successful"),
        "failed": _count("errored"),
        INCOMPLETE: _count("incomplete"),
        "total_input_tokens": At("metrics.prompt_token_count.successful.total_sum"),
        "total_output_tokens": At("metrics.output_token_count.successful.total_sum"),
        "request_throughput": At("metrics.requests_per_second.successful.mean"),
        "output_throughput": At("metrics.output_tokens_per_second.successful.mean"),
        "total_token_throughput": At("metrics.tokens_per_second.successful.mean"),
    },
    optional={
        "request_goodput": At("metrics.request_goodput.successful.mean"),
        "request_rate": At(_strategy("rate")),
        "max_concurrency": At(f"{_strategy('streams')} {_strategy('max_concurrency')}"),
        TIME_LIMIT: At(
            "config.constraints.max_duration.args.seconds config.constraints.max_seconds.max_duration "
            "config.constraints.max_duration.max_duration args.max_duration",
            "s",
        ),
    },
    latencies={
        "ttft": At("metrics.time_to_first_token_ms.successful", "ms"),
        # Its time_per_output_token_ms has the wait for the first token in it, and gives no fact.
        "tpot": At("metrics.inter_token_latency_ms.successful", "ms"),
        "e2el": At("metrics.request_latency.successful", "s"),
    },
    levels=_levels,
    finish=_finish,
    date="end_time",
    version=2,
    derived=("burstiness",),
)
FORMAT = format_of(TOOL)
