"""The facts that follow from a probe's attempts. Where a figure would flatter the server, it is left out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from ledger import limits, statistics, strict_json
from ledger.plan.figures import PASS_RATES

REPETITIONS_BYTES = limits.BODY_BYTES // 2
FINISHED = ("stop", "tool_calls", "length")
"""The finish reasons of an answer that the model itself ended."""

Count = Annotated[int, Field(ge=0, lt=2**53)]
_Gib = Annotated[float, Field(ge=0)]


class RecordLine(BaseModel):
    """The keys of a line that facts rest on. The others are for the reader."""

    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False, defer_build=True)


class RecordHead(RecordLine):
    kind: str
    planned: Count
    timeout_ms: Count = 0
    sampled: bool = False
    """Whether a case may get another answer each time that it is asked."""


class Attempt(RecordLine):
    passed: bool
    ms: Count
    kind: str | None = None
    case: Count | None = None
    cause: str | None = None
    ttft_ms: Count | None = None
    prompt_tokens: Count | None = None
    exit_code: Annotated[int, Field(gt=-(2**53), lt=2**53)] | None = None
    samples: Count = 0
    peak_ram_gib: _Gib | None = None
    peak_vram_gib: _Gib | None = None


@dataclass(frozen=True)
class Tally:
    head: RecordHead
    made: Mapping[int, Attempt]
    """By line."""

    def all_attempts(self) -> Mapping[int, Attempt]:
        if not self.head.planned:
            raise AbsentError("no attempt was planned; a server that was already running has no cold repetition")
        if len(self.made) < self.head.planned:
            raise AbsentError(f"the record ends after {len(self.made)} of {self.head.planned} attempts")
        return self.made


@dataclass(frozen=True)
class Figure:
    value: JsonValue
    grounds: Sequence[tuple[int, str]]
    """Lines, each with a pointer into it."""


class AbsentError(Exception):
    """Why there is no such figure."""


Figures = Mapping[str, Callable[[Tally], Figure]]


def _settled(tally: Tally) -> Mapping[int, Attempt]:
    """An interruption is no failure of the server's, but it does not hide one either."""
    return tally.made if any(not each.passed for each in tally.made.values()) else tally.all_attempts()


def _passed(tally: Tally) -> Figure:
    attempts = _settled(tally)
    return Figure(sum(each.passed for each in attempts.values()), [(line, "/passed") for line in attempts])


def _failed(tally: Tally) -> Figure:
    passed = sum(each.passed for each in tally.made.values())
    return Figure(tally.head.planned - passed, [(1, "/planned"), *_passed(tally).grounds])


def pass_rates(passed: int, trials: int) -> dict[str, float]:
    low, high = statistics.rate_bounds(passed, trials)
    return dict(zip(PASS_RATES, (passed / trials, float(low), float(high)), strict=True))


def _pass_rate(name: str, tally: Tally) -> Figure:
    """Without sampling, the repeats of a case are one trial, which passes if they all do."""
    attempts = tally.all_attempts()
    trials: dict[int | None, bool] = {}
    for line, each in attempts.items():
        is_own_trial = name == "pass_rate" or tally.head.sampled or tally.head.kind != "chat"
        trial = line if is_own_trial else each.case
        trials[trial] = each.passed and trials.get(trial, True)
    return Figure(pass_rates(sum(trials.values()), len(trials))[name], [(line, "/passed") for line in attempts])


def _failures(is_counted: Callable[[str | None], bool], tally: Tally) -> Figure:
    attempts = tally.all_attempts()
    lines = [line for line, each in attempts.items() if not each.passed and is_counted(each.cause)]
    return Figure(len(lines), [(line, "") for line in lines or attempts])


def _ranked(values: Mapping[int, float], percent: int) -> int:
    """The line with the value of nearest rank."""
    return sorted(values, key=values.__getitem__)[statistics.nearest_rank(percent, len(values))]


def _prompt_tokens(percent: int, tally: Tally) -> Figure:
    attempts = tally.all_attempts().items()
    counts = {line: each.prompt_tokens for line, each in attempts if each.passed and each.prompt_tokens is not None}
    if not counts:
        raise AbsentError("no attempt passed with its tokens counted")
    line = _ranked(counts, percent)
    return Figure(counts[line], [(line, "/prompt_tokens")])


def _ttft(percent: int, tally: Tally) -> Figure:
    """An attempt that never brought a token counts as the whole time allowed, however soon it failed."""
    attempts = tally.all_attempts()
    if all(each.ttft_ms is None and each.cause != "timeout" for each in attempts.values()):
        raise AbsentError("no attempt brought a token")
    waits = {
        line: max(each.ms, tally.head.timeout_ms) if each.ttft_ms is None else each.ttft_ms
        for line, each in attempts.items()
    }
    line = _ranked(waits, percent)
    waited_in_vain = attempts[line].ttft_ms is None
    return Figure(waits[line], [(1, "/timeout_ms"), (line, "")] if waited_in_vain else [(line, "/ttft_ms")])


def _slowest(kind: str | None, tally: Tally) -> Figure:
    attempts = tally.made if kind == "cold" else tally.all_attempts()
    runs = {line: each for line, each in attempts.items() if each.kind == kind}
    if not runs:
        raise AbsentError(f"there was no {kind} repetition")
    if not all(each.passed for each in runs.values()) and all(each.exit_code is not None for each in runs.values()):
        raise AbsentError("the program failed, so its time is not that of the work")
    line = _ranked({line: each.ms for line, each in runs.items()}, 100)
    return Figure(runs[line].ms, [(line, "/ms")])


def _peak(key: str, tally: Tally) -> Figure:
    peaks = {line: getattr(each, key) for line, each in tally.all_attempts().items()}
    if None in peaks.values():
        raise AbsentError("it was not measured in every repetition")
    line = _ranked(peaks, 100)
    return Figure(peaks[line], [(line, f"/{key}")])


def _repetitions(tally: Tally) -> Figure:
    rows: JsonValue = [each.model_dump(exclude_unset=True) for each in _settled(tally).values()]
    if len(strict_json.dumps(rows)) > REPETITIONS_BYTES:
        raise AbsentError(f"they take more than {REPETITIONS_BYTES:,} bytes")
    return Figure(rows, [(line, "") for line in tally.made])


def _exit_code(tally: Tally) -> Figure:
    line, attempt = next(iter(tally.all_attempts().items()))
    if attempt.exit_code is None:
        raise AbsentError("the program ran out of time")
    return Figure(attempt.exit_code, [(line, "/exit_code")])


_COUNTS: Figures = {
    "planned": lambda tally: Figure(tally.head.planned, [(1, "/planned")]),
    "passed": _passed,
    "failed": _failed,
    **{name: partial(_pass_rate, name) for name in PASS_RATES},
}
_TOKENS: Figures = {"prompt_tokens.min": partial(_prompt_tokens, 0), "prompt_tokens.max": partial(_prompt_tokens, 100)}

_OF_REQUESTS: Figures = {**_COUNTS, **_TOKENS}
_OF_ANSWERS: Figures = {
    **_COUNTS,
    "out_of_tokens": partial(_failures, lambda cause: cause == "out_of_tokens"),
    "wrong_answers": partial(_failures, lambda cause: cause == "wrong_answer"),
    "errors": partial(_failures, lambda cause: cause not in ("out_of_tokens", "wrong_answer")),
    **_TOKENS,
    "ttft_ms.p50": partial(_ttft, 50),
    "ttft_ms.p95": partial(_ttft, 95),
    "ttft_ms.max": partial(_ttft, 100),
}
_OF_REPETITIONS: Figures = {
    **_COUNTS,
    "cold_ms": partial(_slowest, "cold"),
    "warm_ms": partial(_slowest, "warm"),
    "peak_ram_gib": partial(_peak, "peak_ram_gib"),
    "peak_vram_gib": partial(_peak, "peak_vram_gib"),
    "repetitions": _repetitions,
}
_OF_A_PROGRAM: Figures = {**_COUNTS, "exit_code": _exit_code, "ms": partial(_slowest, None)}

BY_KIND = {
    "chat": _OF_ANSWERS,
    "needle": _OF_ANSWERS,
    "boundary": _OF_REQUESTS,
    "task": _OF_REPETITIONS,
    "command": _OF_A_PROGRAM,
}
"""For each kind of probe, the facts that its record gives."""
