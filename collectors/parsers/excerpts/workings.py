"""How a load probe's throughputs and percentiles follow from its requests. A throughput cites its whole level."""

import json
from collections.abc import Iterator
from typing import BinaryIO

from collectors.parsers.excerpts.choosing import leading
from collectors.parsers.records.load_lines import Request
from collectors.parsers.records.load_record import read_head
from collectors.parsers.records.load_requests import LATENCIES, Requests
from collectors.parsers.records.probe_record import whole_lines
from ledger.errors import InputError
from ledger.events.bodies.runs import FactsObserved
from ledger.events.exhibits import Exhibit, Item
from ledger.events.facts import Citation
from ledger.plan.load import PERCENTILES, level_of
from ledger.plan.probes import Load
from ledger.rounding import rounded
from ledger.statistics import nearest_rank
from ledger.wording import count

_TIMED = {
    "ttft_ms": "TTFT is first_us - due_us",
    "tpot_ms": "TPOT is (last_us - first_us) / (tokens - 1), or from due_us if the answer came in a burst",
    "e2e_ms": "End-to-end time is end_us - due_us",
}
_TELLING = ("phase", "due_us", "first_us", "last_us", "end_us", "completion_tokens")

_Working = tuple[str, float, Exhibit]
"""A fact's name within its level, the value that the working comes to, and the working."""


def has_workings(reading: FactsObserved) -> bool:
    return reading.parser.name == "load"


def workings(stream: BinaryIO, reading: FactsObserved) -> dict[str, Exhibit]:
    """By fact. Only those that come to the fact's own value, and none for a file that this release cannot read."""
    if not has_workings(reading):
        return {}
    try:
        probe = read_head(stream).probe
        levels = {
            first: [*_throughputs(requests, shown), *_percentiles(requests)]
            for first, requests, shown in _levels(stream, probe)
            if requests.measured
        }
    except (InputError, ValueError, LookupError, RecursionError):
        return {}
    found, facts = {}, reading.by_name
    for fact in (fact for fact in reading.facts if fact.name.endswith(".requests_per_s")):
        prefix = level_of(probe, reading.role, fact.name)
        for name, value, working in levels.get(fact.citations[0].line or 0, ()):
            if (stated := facts.get(f"{prefix}.{name}")) and stated.value == value:
                found[stated.name] = working
    return found


def _levels(stream: BinaryIO, probe: Load) -> Iterator[tuple[int, Requests, list[Item]]]:
    """Each level's first line, its requests, and the first two and the last of those that were measured."""
    first, requests, shown = 0, Requests(probe), list[Item]()
    for number, line in whole_lines(stream):
        record = json.loads(line)
        if record.get("line") == "level":
            yield first, requests, shown
            first, requests, shown = number, Requests(probe), []
        elif record.get("line") == "request":
            before = requests.measured
            requests.add(number, Request.model_validate(record))
            if requests.measured > before:
                shown[2:] = [Item(Citation(line=number), leading(record, _TELLING))]
    yield first, requests, shown


def _throughputs(requests: Requests, shown: list[Item]) -> Iterator[_Working]:
    (began, ended), rate, tokens = requests.window(), requests.served_per_s(), requests.probe.output_tokens
    seconds = max(ended - began, 1) / 10**6
    served, in_time = float(rate) * seconds, f"{seconds:,.3f} s"
    how = (
        f"The time runs from {began:,} to {ended:,} microseconds into the level. Each request that passed, warm-up and "
        f"cool-down too, counts by the part of it in that time. "
        f"These are among the {count(requests.measured, 'measured request')}"
    )

    def working(division: str) -> Exhibit:
        return Exhibit(f"{division}. {how}", shown, requests.measured - len(shown))

    yield "requests_per_s", float(round(rate, 4)), working(f"{served:,.2f} requests / {in_time}")
    said = f"{served * tokens:,.1f} output tokens / {in_time}, from {served:,.2f} requests of {count(tokens, 'token')}"
    yield "output_tokens_per_s", float(round(rate * tokens, 2)), working(said)
    said = (
        f"{served:,.2f} requests / {in_time}, times the {requests.within_slo:,} of {requests.passed:,} within the SLO"
    )
    yield "goodput_per_s", float(round(rate * requests.within_slo / max(requests.passed, 1), 4)), working(said)


def _percentiles(requests: Requests) -> Iterator[_Working]:
    failed = ", and a request that failed counts as timeout_s" if requests.passed < requests.measured else ""
    for name in LATENCIES:
        times = sorted(requests.columns[name])
        for percent in PERCENTILES:
            at = nearest_rank(percent, len(times))
            said = (
                f"p{percent} by nearest rank: number {at + 1:,} of {count(len(times), 'measured request')}, quickest "
                f"first, which took from {rounded(times[0] / 1000)} to {rounded(times[-1] / 1000)} ms. "
                f"{_TIMED[name]}{failed}"
            )
            yield f"{name}.p{percent}", times[at] / 1000, Exhibit(said)
