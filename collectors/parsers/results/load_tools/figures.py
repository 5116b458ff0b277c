"""One level's figures, taken from the places that a tool's tables name."""

import math
import re
from collections.abc import Iterator

from collectors.parsers.results import json_values
from collectors.parsers.results.aggregations import AbsentError, Location, Match
from collectors.parsers.results.load_tools.bench_rows import STATISTIC
from collectors.parsers.results.load_tools.level import Level, converted, is_amount
from collectors.parsers.results.load_tools.tool import At, Tool
from collectors.parsers.results.named_model import add_names
from ledger.plan.benchmarks import TIME_LIMIT

_MOST_STATISTICS = 1000
_PERCENTILE = re.compile(r"p(?:100|[1-9]?[0-9](?:\.[0-9]{1,6})?)")
_STATISTICS = {
    **{"mean": "mean", "avg": "mean", "std": "std", "std_dev": "std", "median": "median"},
    **{"p001": "p0.1", "p01": "p1", "p05": "p5", "p999": "p99.9"},
}
_COUNTS = ("completed", "failed", "num_prompts", "total_input_tokens", "total_output_tokens")


def add_texts(tool: Tool, levels: list[Level]) -> None:
    """They are of the whole result. Levels that name different models give a list."""
    findings = levels[0].findings
    for name, paths in tool.texts.items():
        named = [each for level in levels for each in _texts(level, paths) or _texts(Level(findings), paths)]
        if named:
            add_names(findings, named, name)
        elif name == "model":
            findings.omit(name, f"the file has no {paths.split()[0]}")


def gather(tool: Tool, level: Level) -> None:
    for name, at in {**tool.usual, **tool.optional}.items():
        if match := level.at(at.paths):
            _take(level, name, match, at.unit)
        elif name in tool.usual:
            level.omit(name, "the file gives no number for it")
    for name, match, unit in (*_flat_statistics(tool, level), *_nested_statistics(tool, level))[:_MOST_STATISTICS]:
        _take(level, name, match, unit)
    _withhold_placeholders(level)


def _texts(level: Level, paths: str) -> list[Match]:
    """A name, or an array of names or of objects that have one."""
    for match in filter(None, map(level.at, paths.split())):
        inners: list[Location] = [()]
        if isinstance(match.value, list):
            inners = [(at, *key) for at in range(len(match.value)) for key in ((), ("name",))]
        found = (Match((*match.location, *inner), json_values.at(match.value, *inner)) for inner in inners)
        if names := [each for each in found if isinstance(each.value, str) and each.value]:
            return names
    return []


def _take(level: Level, name: str, match: Match, unit: str) -> None:
    if name == "request_rate" and match.value in ("inf", math.inf):
        level.give(name, "inf", match.location)
    elif not is_amount(match.value):
        level.omit(name, "the file gives no number for it")
    else:
        stated = json_values.at(level.findings.root, *match.location[:-1], "unit") if unit else None
        wanted = "ms" if name.endswith("_ms") else "s" if name in ("duration", TIME_LIMIT) else unit
        try:
            value = converted(match.value, stated or unit, wanted) if unit else match.value
        except AbsentError as reason:
            level.omit(name, str(reason))
        else:
            level.give(name, int(value) if name in _COUNTS and value % 1 == 0 else value, match.location)


def _flat_statistics(tool: Tool, level: Level) -> Iterator[tuple[str, Match, str]]:
    ours = {theirs: name for name, theirs in tool.flat_latencies.items()}
    for key, value in sorted(level.findings.root.items()) if ours else ():
        if parts := STATISTIC.fullmatch(key):
            yield f"{parts[1]}_{ours.get(parts[2], parts[2])}_ms", Match((key,), value), ""


def _nested_statistics(tool: Tool, level: Level) -> Iterator[tuple[str, Match, str]]:
    for latency, at in tool.latencies.items():
        found = dict(_statistics_in(level, at))
        if middle := found.get("median") or found.get("p50"):
            found = {"median": middle, "p50": middle} | found
        yield from ((f"{statistic}_{latency}_ms", match, at.unit) for statistic, match in found.items())


def _statistics_in(level: Level, at: At) -> Iterator[tuple[str, Match]]:
    for table in (level.at(at.paths), level.at(f"{at.paths}.percentiles")):
        for key, value in sorted(table.value.items()) if table and isinstance(table.value, dict) else ():
            if table and value is not None and (key in _STATISTICS or _PERCENTILE.fullmatch(key)):
                yield _STATISTICS.get(key, str(key)), Match((*table.location, key), value)


def _withhold_placeholders(level: Level) -> None:
    """The tools write 0 for a latency that no request measured, and 0 would pass any ceiling."""
    for name, figure in level.found.items():
        if parts := STATISTIC.fullmatch(name):
            mean = level.found.get(f"mean_{parts[2]}_ms", figure)
            if (mean.value == 0 and parts[2] != "client_queue_time") or level.value("completed") == 0:
                level.findings.withhold(figure.grounds, "no request measured it")
