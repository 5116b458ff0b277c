"""The requests of one level of load, kept in columns so that 100,000 take a few megabytes."""

from array import array
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

from collectors.parsers.records.load_lines import Request
from collectors.parsers.records.probe_figures import FINISHED
from ledger.plan.load import ramp_requests
from ledger.plan.probes import Load
from ledger.statistics import as_written

LATENCIES = ("ttft_ms", "tpot_ms", "e2e_ms")

_LEAST_TPOT_US = 500  # a quicker pace is taken for that of a buffer being emptied
_SAID_BY_THE_SERVER = ("refused", "no_room", "short_count")


def shortfall(probe: Load, request: Request) -> tuple[str, str] | None:
    """Why a request failed: its cause, and that in words."""
    if request.cause:
        return request.cause, request.detail
    if request.finish_reason not in FINISHED or None in (request.first_us, request.last_us):
        return "broke_off", "the server ended the answer before the model did"
    if request.completion_tokens is None or request.prompt_tokens is None:
        return "bad_response", "the server did not count the tokens"
    if request.completion_tokens != probe.output_tokens:
        return "short_count", f"the answer has {request.completion_tokens:,} tokens, not {probe.output_tokens:,}"
    if (asked := probe.input_tokens) and request.prompt_tokens < asked - asked // 100:
        return "short_count", f"the server counted {request.prompt_tokens:,} prompt tokens, not {asked:,}"
    if request.end_us - request.due_us > probe.timeout_s * 1e6:
        return "timeout", "no whole answer came within timeout_s"
    return None


class Unmeasured(NamedTuple):
    is_warmup: bool
    passed: bool
    due_us: int
    first_us: int
    end_us: int


@dataclass
class Requests:
    probe: Load
    columns: dict[str, "array[int]"] = field(default_factory=dict)
    """Of the measured ones, in microseconds: the `LATENCIES`, `due`, `lateness` and `lag`; `line` and `passed`."""
    measured: int = 0
    passed: int = 0
    within_slo: int = 0
    sure_misses: int = 0
    """Those that would have missed even if the client had lost no time, and whatever the pace of a burst."""
    waited_us: int = 0
    """For a first token, or in vain."""
    delayed_us: int = 0
    """By the client."""
    last_end_us: int = 0
    refused: int = 0
    """Those whose failure the server itself stated."""
    not_streamed: int = 0
    unmeasured: list[Unmeasured] = field(default_factory=list)
    prompt_tokens: int = 0
    """Of all that were measured and passed."""
    causes: Counter[str] = field(default_factory=Counter)
    examples: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By cause, the line and the words of the first."""

    def __post_init__(self) -> None:
        self.columns = {name: array("q") for name in (*LATENCIES, "due", "lateness", "lag", "line", "passed")}
        self._timeout_us = int(as_written(self.probe.timeout_s) * 10**6)
        limits_ms = self.probe.slo.limits_ms if self.probe.slo else {}
        self._limits_us = {name: int(as_written(ms) * 1000) for name, ms in limits_ms.items()}

    def add(self, line: int, request: Request) -> None:
        """One that was cancelled has no result, which leaves its level unfinished if it was to be measured."""
        if request.cause == "cancelled":
            return
        if failure := shortfall(self.probe, request):
            self.causes[failure[0]] += 1
            self.examples.setdefault(failure[0], (line, failure[1]))
        if request.phase == "measured":
            self._measure(line, request, failure[0] if failure else None)
        else:
            times = request.due_us, request.first_us or request.end_us, request.end_us
            self.unmeasured.append(Unmeasured(request.phase == "warmup", not failure, *times))

    def window(self) -> tuple[int, int]:
        """From the first measured request to the end of the last, unless the load ran out while a straggler hung."""
        cooldowns = [each for each in self.unmeasured if not each.is_warmup]
        if self.probe.axis == "concurrency":
            ran_out = [each.end_us for each in cooldowns if each.passed]
        else:
            ran_out = [max(each.due_us for each in cooldowns)] if len(cooldowns) == ramp_requests(self.probe) else []
        return min(self.columns["due"]), min([self.last_end_us, *ran_out])

    def served_per_s(self) -> Fraction:
        """Every request that passed counts by the part of it that falls in the window, whether measured or not.

        By its stream, a long prefill before the window would be free. By its whole life, a wait in the queue would
        count as work. So the lesser holds.
        """
        began, ended = self.window()

        def part(start: int, end: int) -> int:
            start = min(start, end - 1)
            return 10**6 * max(0, min(end, ended) - max(start, began)) // (end - start)

        rows = zip(*(self.columns[name] for name in ("passed", "due", "ttft_ms", "e2e_ms")), strict=True)
        measured = ((due, due + ttft, due + e2e) for passed, due, ttft, e2e in rows if passed)
        others = ((each.due_us, each.first_us, each.end_us) for each in self.unmeasured if each.passed and self.passed)
        by_life = by_stream = 0
        for due, first, end in chain(measured, others):
            by_life, by_stream = by_life + part(due, end), by_stream + part(first, end)
        return Fraction(min(by_life, by_stream), max(ended - began, 1))

    def _measure(self, line: int, request: Request, cause: str | None) -> None:
        lateness, lag = request.sent_us - request.due_us, max(request.first_lag_us, request.end_lag_us)
        if cause:
            times = dict.fromkeys(LATENCIES, self._timeout_us)
            self.sure_misses += cause != "client"
            self.refused += cause in _SAID_BY_THE_SERVER
        else:
            times = self._judge(request)
        self.measured += 1
        self.waited_us += (request.first_us or request.end_us) - request.due_us
        self.delayed_us += lateness + lag
        self.last_end_us = max(self.last_end_us, request.end_us)
        row = {"due": request.due_us, "lateness": lateness, "lag": lag, "line": line, "passed": not cause}
        for name, value in (times | row).items():
            self.columns[name].append(value)

    def _judge(self, request: Request) -> dict[str, int]:
        """An answer that came in a burst shows no pace, and would pass any limit. Its whole time stands in."""
        first, last, tokens = request.first_us or 0, request.last_us or 0, self.probe.output_tokens
        gaps = max(tokens - 1, 1)
        is_burst = tokens > 1 and (2 * request.first_tokens > tokens or last - first < _LEAST_TPOT_US * gaps)
        times = {
            "ttft_ms": first - request.due_us,
            "tpot_ms": -(-(last - (request.due_us if is_burst else first)) // gaps),
            "e2e_ms": request.end_us - request.due_us,
        }
        at_best = {
            "ttft_ms": first - request.first_lag_us - request.sent_us,
            "tpot_ms": -(-(last - request.end_lag_us - first) // gaps),
            "e2e_ms": request.end_us - request.end_lag_us - request.sent_us,
        }
        self.passed += 1
        self.within_slo += self._is_within(times)
        self.sure_misses += not self._is_within(at_best)
        self.not_streamed += is_burst
        self.prompt_tokens += request.prompt_tokens or 0
        return times

    def _is_within(self, times: Mapping[str, int]) -> bool:
        return all(times[name] <= limit for name, limit in self._limits_us.items())
