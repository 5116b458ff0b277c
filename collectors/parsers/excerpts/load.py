"""Of a load probe's record, and of a load tool's rows: the requests that failed or missed the SLO."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

from collectors.parsers.excerpts.choosing import by_cause, exhibit_of, leading
from collectors.parsers.records.load_lines import Request
from collectors.parsers.records.load_record import read_head
from collectors.parsers.records.load_requests import LATENCIES, Requests, shortfall
from collectors.parsers.records.probe_record import whole_lines
from collectors.parsers.results import json_lines, json_values
from collectors.parsers.results.load_tools import aiperf_rows
from ledger.events.exhibits import Exhibit, Item, Question
from ledger.events.facts import Citation
from ledger.plan.benchmarks import INCOMPLETE, LEVELS
from ledger.plan.figures import PASS_RATES
from ledger.plan.load import CAPACITY, level_name, level_of
from ledger.plan.probes import Load
from ledger.rounding import figure
from ledger.wording import count

_OF_FAILURES = ("passed", "failed", "unmeasured_failed", *PASS_RATES)
_OF_THE_SLO = ("slo", "within_slo", "goodput_per_s")


class _Sent(NamedTuple):
    line: int
    record: dict[str, Any]
    is_measured: bool
    failure: tuple[str, str] | None
    times_ms: dict[str, float]

    def item(self, note: str = "") -> Item:
        said = f"{self.failure[0]}: {self.failure[1]}" if self.failure and "cause" not in self.record else ""
        return Item(Citation(line=self.line), leading(self.record), said if self.failure else note)


def of_load(stream: BinaryIO, question: Question) -> Exhibit | None:
    probe, role, fact = read_head(stream).probe, question.reading.role, question.fact
    level = level_of(probe, role, fact.name)
    name, cited = fact.name.removeprefix(f"{level}."), fact.citations[0]
    where = "" if level == role else f" at {level.removeprefix(f'{role}.')}"
    is_the_capacity = name in (probe.axis, "at_most") or (name.endswith("_per_s") and question.is_too_low)
    if level == f"{role}.{CAPACITY}" and is_the_capacity and (missed := _lowest_missed(probe, question)):
        name, where, cited = "slo", f" at {missed[0]}", missed[1]
    if name.startswith(LATENCIES):
        [sent], latency = _requests(stream, probe, cited), name.partition(".")[0]
        how = "; it failed, which counts as timeout_s" if sent.failure else ""
        note = f"{latency} is {figure(sent.times_ms[latency], latency)}"
        return Exhibit(f"the request{where} that gave this percentile{how}", [sent.item(note)])
    if name not in (*_OF_FAILURES, *_OF_THE_SLO):
        return None
    limits = probe.slo.limits_ms if probe.slo and name in _OF_THE_SLO else {}
    found, total = list[tuple[float, str, Item]](), 0
    for each in _requests(stream, probe, cited):
        if each.is_measured != (name == "unmeasured_failed"):
            total += 1
            found += _faults(each, limits)
    causes, items = by_cause([(cause, item) for _, cause, item in sorted(found, key=lambda each: -each[0])])
    what = "missed the SLO" if name in _OF_THE_SLO else "failed"
    summary = f"{len(found):,} of {count(total, 'request')}{where} {what}{causes and f' ({causes})'}"
    return exhibit_of(summary, items)


def _lowest_missed(probe: Load, question: Question) -> tuple[str, Citation] | None:
    """The level that holds the capacity down, and its lines."""
    facts, role = question.reading.by_name, question.reading.role
    levels = facts[f"{role}.levels"].value
    names = (level_name(probe, float(str(each))) for each in (levels if isinstance(levels, list) else ()))
    outcomes = ((name, facts.get(f"{role}.{name}.slo")) for name in names)
    return next(((name, slo.citations[0]) for name, slo in outcomes if slo and slo.value == "missed"), None)


def _requests(stream: BinaryIO, probe: Load, cited: Citation) -> Iterator[_Sent]:
    judged = Requests(probe)
    for number, line in whole_lines(stream):
        if cited.line and cited.line <= number <= (cited.last_line or cited.line):
            record = json.loads(line)
            if record.get("line") == "request" and record.get("cause") != "cancelled":
                judged.add(number, request := Request.model_validate(record))
                is_measured = request.phase == "measured"
                times = {name: judged.columns[name][-1] / 1000 for name in LATENCIES} if is_measured else {}
                yield _Sent(number, record, is_measured, shortfall(probe, request), times)


def _faults(sent: _Sent, limits: Mapping[str, float]) -> Iterator[tuple[float, str, Item]]:
    """How bad it is, and its cause: a failure, or else the limit that it is furthest over."""
    if sent.failure:
        yield math.inf, sent.failure[0], sent.item()
    elif over := [(sent.times_ms[name] / limit, name) for name, limit in limits.items() if sent.times_ms[name] > limit]:
        ratio, name = max(over)
        time, limit = (figure(each, name, [limits[name]]) for each in (sent.times_ms[name], limits[name]))
        yield ratio, f"with {name} over {limit}", sent.item(f"{name} is {time}")


def of_load_tool(stream: BinaryIO, question: Question) -> Exhibit | None:
    """Errors that do not come to the fact's own count would only mislead."""
    name = question.fact.name.removeprefix(f"{question.reading.role}.")
    if name in ("failed", INCOMPLETE) and (of_a_sweep := _levels_that_lost(question, name)):
        return of_a_sweep
    if name not in ("failed", "completed"):
        return None
    items, total = _errors(stream, question.fact.citations[0])
    if not items or question.fact.value != (len(items) if name == "failed" else total - len(items)):
        return None
    return exhibit_of(f"{len(items):,} of {count(total, 'request')} ended in an error", items)


def _levels_that_lost(question: Question, name: str) -> Exhibit | None:
    """A sweep's total cites every level. The one that lost most comes first."""
    facts, role = question.reading.by_name, question.reading.role
    levels = listed.value if (listed := facts.get(f"{role}.{LEVELS}")) and isinstance(listed.value, list) else []
    own = ((level, facts[f"{role}.{level}.{name}"]) for level in levels)
    lost = sorted(((level, fact) for level, fact in own if fact.value), key=lambda each: -float(str(each[1].value)))
    items = [Item(fact.citations[0], fact.value, f"{name} at {level}") for level, fact in lost]
    return exhibit_of(f"{len(lost):,} of {count(len(levels), 'level')} had {name} requests", items) if lost else None


def _errors(stream: BinaryIO, cited: Citation) -> tuple[list[Item], int]:
    """And among how many requests. vLLM and SGLang can save an error for each, and AIPerf a line for each."""
    if cited.last_line:
        rows = {n: row for n, row in json_lines.read_rows(stream)[0].items() if not aiperf_rows.is_warm_up(row)}
        failed = (n for n, row in rows.items() if row.get("error") is not None)
        return [Item(Citation(line=n), leading(rows[n])) for n in failed], len(rows)
    result = json_lines.read_rows(stream)[0][cited.line] if cited.line else json_values.read(stream)
    errors = listed if isinstance(listed := json_values.at(result, "errors"), list) else []
    items = [Item(Citation(line=cited.line, pointer=f"/errors/{n}"), {"error": e}) for n, e in enumerate(errors) if e]
    return items, len(errors)
