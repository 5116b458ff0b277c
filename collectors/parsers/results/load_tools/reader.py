"""The one reader of all load tools. Each result in a file is a reading, as each start in a log is."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from collectors.parsers.base import Format, ParseResult
from collectors.parsers.results import dates, json_values
from collectors.parsers.results.aggregations import Aggregate
from collectors.parsers.results.findings import Findings, check_selectors
from collectors.parsers.results.load_tools import figures, pieces
from collectors.parsers.results.load_tools.level import Level
from collectors.parsers.results.load_tools.tool import Tool
from ledger import limits
from ledger.plan.benchmarks import INCOMPLETE, LEVEL_PATTERNS, LEVELS
from ledger.plan.figures import MADE_AT
from ledger.plan.sources import Source

_LOST = {"failed": "failed", INCOMPLETE: "were broken off"}
_SET_UP = ("model", "request_rate", "max_concurrency", "num_prompts")
_FEWEST_FOR_A_DIGEST = 6


def format_of(tool: Tool) -> Format:
    latencies = (*tool.latencies, *tool.flat_latencies)
    statistics = (f"{name}_{latency}_ms" for name in ("mean", "median", "std", "p*") for latency in latencies)
    plain = (*tool.usual, *tool.optional, *tool.derived, *statistics)
    of_levels = (LEVELS, *(level + name for level in LEVEL_PATTERNS for name in plain)) if tool.has_levels else ()
    return Format(
        tool.name,
        tool.version,
        partial(_parse, tool),
        partial(pieces.recognises, tool),
        facts=(*tool.texts, *([MADE_AT] if tool.date else []), *plain, *of_levels),
        options=frozenset({"facts"}),
        layout="json-lines",
        most_bytes=limits.JSON_BYTES,
        check=check_selectors,
    )


def _parse(tool: Tool, stream: BinaryIO, source: Source) -> list[ParseResult]:
    readings = [_read(tool, piece, source) for piece in pieces.pieces(tool, stream)]
    return [readings[0], *map(_beside_the_one_before, readings, readings[1:])]


def _read(tool: Tool, piece: pieces.Piece, source: Source) -> ParseResult:
    findings = Findings(piece.root, piece.cite)
    findings.notes += piece.notes
    if piece.form == "rows" and tool.rows:
        levels = {"": Level(findings)}
        tool.rows.summarise(levels[""])
    else:
        levels = {name: Level(findings, place, piece.rounding) for name, place in tool.levels(piece.root).items()}
        for level in levels.values():
            figures.gather(tool, level)
    first = next(iter(levels.values()))
    digests = [*_digests(tool, first)]  # of the figures as they are stated, for not every form shows what corrects them
    if piece.form != "rows":
        for level in levels.values():
            tool.finish(level)
        figures.add_texts(tool, [*levels.values()])
        dates.add_latest(findings, filter(None, (level.at(tool.date) for level in levels.values())))
    for name, level in levels.items():
        _add_level(level, f"{name}." if len(levels) > 1 else "")
    if len(levels) > 1:
        _add_totals(findings, levels)
    findings.select(source.facts)

    if piece.form == "rows" and tool.rows:
        own: str | None = json_values.fingerprint(tool.rows.start(piece.root[0]))
    else:  # a result that may have a fuller form is known by its figures
        own = digests.pop() if digests and (piece.form == "printed" or not tool.printed) else None
    findings.add_digests_without_details(also=Aggregate(digests, first.grounds("completed")))
    return replace(findings.reading(own), first_line=piece.first_line)


def _add_level(level: Level, prefix: str) -> None:
    for name, figure in level.found.items():
        level.findings.add(prefix + name, figure.value, *figure.grounds)
    for name, reason in level.absent.items():
        level.findings.omit(prefix + name, reason)
    for name, what in _LOST.items():
        if lost := level.value(name):
            level.findings.notes.append(
                f"latencies leave out the requests that {what}, {lost} in all; gate on {prefix}{name} too"
            )


def _add_totals(findings: Findings, levels: Mapping[str, Level]) -> None:
    """Only what was lost is added up, so that one gate can see the failures of every level."""
    findings.add(LEVELS, [*levels], *(level.place for level in levels.values()))
    for name in _LOST:
        if all(name in level.found for level in levels.values()):
            grounds = (location for level in levels.values() for location in level.grounds(name))
            findings.add(name, sum(level.value(name) for level in levels.values()), *grounds)
        else:
            findings.omit(name, "a level gives no number for it")


def _digests(tool: Tool, level: Level) -> Iterator[str]:
    """Of its leading figures as a table prints them: all of them last, and before that as far as a cut table has."""
    shown = [(name, f"{level.value(name):.2f}") for name in tool.same_in_every_form if name in level.found]
    for length in range(_FEWEST_FOR_A_DIGEST, len(shown) + 1):
        yield json_values.fingerprint(shown[:length])


def _beside_the_one_before(before: ParseResult, reading: ParseResult) -> ParseResult:
    one, other = ({fact.name: fact.value for fact in each.facts} for each in (before, reading))
    if not (differing := [name for name in _SET_UP if one.get(name) != other.get(name)]):
        return reading
    note = (
        f"the results at lines {before.first_line} and {reading.first_line} differ in {', '.join(differing)}; "
        "each is a run of the candidate, and is held to every gate"
    )
    return replace(reading, notes=[note, *reading.notes])
