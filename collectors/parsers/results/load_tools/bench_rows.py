"""The summary of `vllm bench serve`, worked out again from its rows by vLLM's own method."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from statistics import median
from typing import Any

from collectors.parsers.results.aggregations import is_finite, rounding_of
from collectors.parsers.results.load_tools.distribution import statistics
from collectors.parsers.results.load_tools.level import are_amounts, is_amount
from ledger.plan.token_lengths import is_round, is_round_prompt, slack

STATISTIC = re.compile(r"(mean|median|std|p(?:100|[0-9]{1,2}(?:\.[0-9]{1,6})?))_([a-z0-9_]{1,40})_ms")
TOTALS = ("completed", "failed", "total_input_tokens", "total_output_tokens")


class RowsError(Exception):
    """The arrays cannot be the rows of one benchmark."""


_ARRAYS: dict[str, Callable[[Any], bool]] = {
    "input_lens": is_amount,
    "output_lens": is_amount,
    "ttfts": lambda ttft: is_finite(ttft) and is_amount(abs(ttft)),
    "latencies": lambda latency: is_finite(latency) and is_amount(abs(latency)),
    "queue_times": is_amount,
    "itls": lambda gaps: isinstance(gaps, list) and are_amounts(gaps),
    "errors": lambda error: error is None or isinstance(error, str),
}

Request = dict[str, Any]

# For each latency: the arrays it needs, and the seconds that one successful request adds to it.
LATENCIES: dict[str, tuple[set[str], Callable[[Request], Iterable[float]]]] = {
    "ttft": ({"ttfts"}, lambda row: [row["ttfts"]]),
    "itl": ({"itls"}, lambda row: row["itls"]),
    "e2el": ({"latencies"}, lambda row: [row["latencies"]]),
    "tpot": (
        {"latencies", "ttfts", "output_lens"},
        lambda row: [(row["latencies"] - row["ttfts"]) / (row["output_lens"] - 1)] if row["output_lens"] > 1 else [],
    ),
    "client_queue_time": ({"queue_times"}, lambda row: [row["queue_times"]]),
    "e2el_including_client_queue": ({"latencies", "queue_times"}, lambda row: [row["latencies"] + row["queue_times"]]),
}


def arrays_in(result: dict[str, Any]) -> list[str]:
    return [name for name in _ARRAYS if result.get(name) is not None]


def recompute(result: dict[str, Any]) -> dict[str, float]:
    """What the rows give for each summary key that they settle."""
    arrays = set(arrays_in(result))
    requests = _requests(result)
    # Without --save-detailed a file can keep its latencies and lose what tells the failures among them.
    if not arrays or not (arrays & {"errors", "output_lens"} or result.get("failed") == 0):
        return {}
    passed = [request for request in requests if _succeeded(request, arrays)]
    summary: dict[str, float] = {"completed": len(passed), "failed": len(requests) - len(passed)}
    for key, array in (("total_input_tokens", "input_lens"), ("total_output_tokens", "output_lens")):
        if array in arrays:
            summary[key] = sum(request[array] for request in passed)
    stated = list(filter(None, map(STATISTIC.fullmatch, result)))
    for latency, (needed, values_of) in LATENCIES.items():
        if needed <= arrays and (keys := {parts[1]: parts[0] for parts in stated if parts[2] == latency}):
            seconds = list(chain.from_iterable(map(values_of, passed))) or [0]
            summary |= {keys[name]: 1000 * value for name, value in statistics(keys, seconds).items()}
    return summary


def rounding_ms(result: dict[str, Any]) -> float:
    """How far a recomputed latency, which rests on two times at most, may be off if a script has rounded the rows."""
    times = (time for name in ("ttfts", "latencies") for time in (result.get(name) or [])[:100])
    return 2 * 1000 * min(map(rounding_of, times), default=0)


def output_tokens_short(result: dict[str, Any]) -> int | None:
    """What the answers that broke off lack of their length; None without the rows that would show it.

    The file does not say what was asked. Prompts of one round length are the random dataset's, for which the versions
    that write `failed` ignore the end of text. Those of another length may be that dataset's in a chat template, or one
    question asked many times, so their answers must also be far too short to have ended by themselves.
    """
    arrays = set(arrays_in(result))
    without_gaps = result | {"itls": None}  # which are nearly all of the file, and would be checked a second time
    passed = [request for request in _requests(without_gaps) if _succeeded(request, arrays)]
    if not passed or not {"input_lens", "output_lens"} <= arrays:
        return None
    inputs, outputs = (Counter(request[array] for request in passed) for array in ("input_lens", "output_lens"))
    [(prompt, alike)], half = inputs.most_common(1), max(2, len(passed) / 2)
    length = _full_length(outputs)
    short = [each for each in outputs.elements() if each < length - slack(length)]
    if not short or "failed" not in result or alike < half:
        return 0
    are_alike = max(outputs.values()) >= half
    # A range of lengths spreads the answers evenly.
    stands_out = outputs[length] >= max(2, min(len(passed) / 4, 5), 4 * len(passed) / (max(outputs) - min(outputs) + 1))
    if is_round_prompt(prompt):
        is_fixed = are_alike or stands_out
    else:
        is_fixed = are_alike and is_round(length) and median(short) < length / 3
    return math.ceil(sum(length - each for each in short)) if is_fixed else 0


def _full_length(outputs: Counter[float]) -> float:
    """The most common of the longest. A lone answer of an odd length sets no standard."""
    longest = max((length for length, times in outputs.items() if times > 1 or is_round(length)), default=max(outputs))
    return max((length for length in outputs if length >= longest - slack(longest)), key=lambda n: (outputs[n], n))


def _requests(result: dict[str, Any]) -> list[Request]:
    names = arrays_in(result)
    for name in names:
        if not isinstance(result[name], list) or not all(map(_ARRAYS[name], result[name])):
            raise RowsError(f"{name} is not an array of one valid entry for each request")
    lengths = {name: len(result[name]) for name in names}
    if len(set(lengths.values())) > 1:
        shortest, longest = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
        raise RowsError(f"{shortest} has {lengths[shortest]} rows but {longest} has {lengths[longest]}")
    return [dict(zip(names, row, strict=True)) for row in zip(*(result[name] for name in names), strict=True)]


def _succeeded(request: Request, arrays: set[str]) -> bool:
    """The file has no flag for it. A failure has an error or, where the server gave no reason, nothing but zeros."""
    signs = arrays & {"output_lens", "ttfts", "latencies"} if arrays & {"errors", "output_lens"} else set()
    if "errors" not in arrays:
        signs &= {"output_lens"}
    return not request.get("errors") and (not signs or any(request[sign] > 0 for sign in signs))
