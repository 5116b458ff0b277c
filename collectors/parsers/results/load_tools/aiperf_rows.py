"""AIPerf's profile_export.jsonl, with a line for each request, summed up by AIPerf's own method."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from collectors.parsers.results.aggregations import AbsentError
from collectors.parsers.results.json_values import at
from collectors.parsers.results.load_tools.audits import rates_from
from collectors.parsers.results.load_tools.distribution import statistics
from collectors.parsers.results.load_tools.level import Level, are_amounts, converted, is_amount
from ledger.plan.benchmarks import INCOMPLETE

LATENCIES = {
    "ttft": "time_to_first_token",
    "tpot": "inter_token_latency",
    "itl": "inter_chunk_latency",
    "e2el": "request_latency",
}
_OF_EVERY_ANSWER = ("ttft", "e2el")
_TOTALS = {"total_input_tokens": "input_sequence_length", "total_output_tokens": "output_sequence_length"}
_STATISTICS = ("mean", "median", "std", *(f"p{rank}" for rank in (1, 5, 10, 25, 50, 75, 90, 95, 99)))

Row = dict[str, Any]


def claims(row: Row) -> bool:
    return start(row) is not None and isinstance(row.get("metrics"), dict)


def start(row: Row) -> object:
    return at(row, "metadata", "request_start_ns")


def summarise(level: Level) -> None:
    measured = [row for row in level.findings.root if not is_warm_up(row)]
    ended = [row for row in measured if row.get("error") is None]
    passed = [row for row in ended if not any(map(row["metadata"].get, ("was_cancelled", "context_overflow_skip")))]
    missing = _lines_missing(measured)
    level.omit("num_prompts", "the rows do not show whether the last requests ended; gate on completed")
    level.give("completed", len(passed), ())
    level.give("failed", len(measured) - len(ended), ())
    level.give(INCOMPLETE, len(ended) - len(passed) + missing, ())
    level.omit("model", "only the summary, profile_export_aiperf.json, names it")
    with _or_absent(level, "duration"):
        level.give("duration", _duration(measured), ())
    for name, metric in _TOTALS.items():
        with _or_absent(level, name):
            level.give(name, sum(_values(passed, metric, "tokens", of_all=True)), ())
    for name, rate in rates_from(level.values()).items():
        if missing:
            level.omit(name, "some requests have no line, so the rows do not show how long the benchmark took")
        else:
            level.give(name, rate, ())
    for latency, metric in LATENCIES.items():
        with _or_absent(level, f"mean_{latency}_ms"):
            times = list(_values(passed, metric, "ms", of_all=latency in _OF_EVERY_ANSWER))
            if not any(times):
                raise AbsentError("no request measured it")
            for name, value in statistics(_STATISTICS, times).items():
                level.give(f"{name}_{latency}_ms", value, ())


@contextmanager
def _or_absent(level: Level, name: str) -> Iterator[None]:
    try:
        yield
    except AbsentError as reason:
        level.omit(name, str(reason))


def is_warm_up(row: Row) -> bool:
    return "warmup" in (row["metadata"].get("benchmark_phase"), row["metadata"].get("phase_kind"))


def _lines_missing(rows: Sequence[Row]) -> int:
    """Sessions are numbered from 0, so a gap is a request that never ended or whose line was taken out."""
    numbers = {int(number) for row in rows if is_amount(number := row["metadata"].get("session_num"))}
    return max(numbers, default=-1) + 1 - len(numbers)


def _duration(rows: Sequence[Row]) -> float:
    starts, ends = ([row["metadata"].get(key) for row in rows] for key in ("request_start_ns", "request_end_ns"))
    if not rows or not all(isinstance(time, int | float) and 0 < time < 2**63 for time in (*starts, *ends)):
        raise AbsentError("not every request has a start and an end")
    if max(ends) <= min(starts):
        raise AbsentError("no request ends after the first starts")
    return converted(max(ends) - min(starts), "ns", "s")


def _values(rows: Sequence[Row], metric: str, unit: str, of_all: bool) -> Iterator[float]:
    having = [row["metrics"][metric] for row in rows if row["metrics"].get(metric) is not None]
    if of_all and len(having) < len(rows):
        raise AbsentError(f"{len(rows) - len(having)} of {len(rows)} completed requests have no {metric}")
    for each in having:
        stated = at(each, "value")
        if isinstance(stated, list) and each.get("unit") == unit and are_amounts(stated):
            yield from stated
            continue
        for value in stated if isinstance(stated, list) else [stated]:
            if not is_amount(value):
                raise AbsentError(f"a request's {metric} is no number")
            yield converted(value, each.get("unit"), unit)
