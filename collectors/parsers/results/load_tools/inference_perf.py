"""inference-perf's lifecycle metrics, of one stage or of all together. Times are in seconds, and no model is named."""

import re

from collectors.parsers.results.load_tools.audits import audit_counts
from collectors.parsers.results.load_tools.level import Level, is_amount
from collectors.parsers.results.load_tools.reader import format_of
from collectors.parsers.results.load_tools.tool import At, Tool

_FAR_BELOW = 0.75
# Older versions give only the mean length.
_MEANS = {
    "total_input_tokens": "successes.prompt_tokens.mean successes.prompt_len.mean",
    "total_output_tokens": "successes.output_len.mean",
}


def _finish(level: Level) -> None:
    audit_counts(level)
    if "max_concurrency" in level.found:  # its rate is then only the number of requests, all queued at once
        level.give("request_rate", "inf", *level.grounds("max_concurrency"))
    for name, paths in _MEANS.items():
        mean, completed = level.at(paths), level.value("completed")
        if name not in level.found and completed and mean and is_amount(mean.value):
            level.give(name, round(mean.value * completed), mean.location, *level.grounds("completed"))
    _omit_halved_times(level)
    asked, sent = level.value("request_rate"), level.stated("load_summary.achieved_rate")
    if asked is None:
        level.omit("request_rate", "the file names no load; a summary pools the requests of all stages")
    elif is_amount(asked) and is_amount(sent) and sent < _FAR_BELOW * asked:
        level.findings.notes.append(f"the client sent {sent:.3g} requests a second, and not the {asked:g} asked for")


def _omit_halved_times(level: Level) -> None:
    """Versions of 2025 timed two events for each token, which halves both of these."""
    whole, first, each = (level.value(f"mean_{name}_ms") for name in ("e2el", "ttft", "tpot"))
    length = level.stated("successes.output_len.mean successes.output_tokens.mean")
    if all(map(is_amount, (whole, first, each, length))) and length > 1:
        implied = (whole - first) / (length - 1)
        why = f"the file has {each:.3g} ms a token, but its other latencies and its lengths give {implied:.3g} ms"
        for name in level.values() if each < _FAR_BELOW * implied else ():
            if name.endswith(("_tpot_ms", "_token_gap_ms")):
                level.omit(name, why)


TOOL = Tool(
    "inference-perf",
    "inference-perf",
    claims=lambda result: all(isinstance(result.get(key), dict) for key in ("load_summary", "successes")),
    marks=(re.compile(r'"load_summary"\s*+:'), re.compile(r'"successes"\s*+:')),
    texts={},
    usual={
        "num_prompts": At("load_summary.count"),
        "completed": At("successes.count"),
        "failed": At("failures.count"),
        "total_input_tokens": At("successes.prompt_tokens.total"),
        "total_output_tokens": At("successes.output_tokens.total"),
        "request_throughput": At("successes.throughput.requests_per_sec"),
        "output_throughput": At("successes.throughput.output_tokens_per_sec"),
        "total_token_throughput": At("successes.throughput.total_tokens_per_sec"),
    },
    optional={
        "duration": At("benchmark_time_seconds", "s"),
        "request_rate": At("load_summary.requested_rate"),
        "max_concurrency": At("load_summary.concurrency"),
        "request_goodput": At("successes.goodput_metrics.request_goodput"),
    },
    latencies={
        "ttft": At("successes.latency.time_to_first_token", "s"),
        "tpot": At("successes.latency.time_per_output_token", "s"),
        # It counts a gap of 0 for each further token of a chunk, which vLLM's ITL does not.
        "token_gap": At("successes.latency.inter_token_latency", "s"),
        "e2el": At("successes.latency.request_latency", "s"),
    },
    finish=_finish,
    same_in_every_form=(
        *("completed", "failed", "request_throughput", "output_throughput"),
        *(f"{name}_{latency}_ms" for latency in ("e2el", "ttft") for name in ("mean", "median", "p99")),
    ),
)
FORMAT = format_of(TOOL)
