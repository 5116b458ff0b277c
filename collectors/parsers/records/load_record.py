"""A load probe's record, read back into each level's facts and the capacity."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import BinaryIO

from pydantic import JsonValue, TypeAdapter

from collectors.parsers.base import Format, ParseResult
from collectors.parsers.records import load_level
from collectors.parsers.records.load_level import Level
from collectors.parsers.records.load_lines import Head, LevelBegins, Line, Stopped
from collectors.parsers.records.probe_figures import pass_rates
from collectors.parsers.records.probe_record import fingerprint_of, whole_lines
from ledger import strict_json
from ledger.errors import InputError
from ledger.events.facts import Citation, Fact
from ledger.plan import load
from ledger.plan.figures import PASS_RATES
from ledger.plan.load import CAPACITY, Caveat, Step
from ledger.plan.probes import Load
from ledger.statistics import Outcome


@dataclass(frozen=True)
class Try:
    """A level that has ended."""

    step: Step
    outcome: Outcome
    is_cut_off: bool
    facts: list[Fact]
    notes: list[str]

    @property
    def values(self) -> dict[str, JsonValue]:
        return {fact.name: fact.value for fact in self.facts}


@dataclass
class Reading:
    """It takes the lines after the head, one at a time. Only the level under way keeps its requests."""

    probe: Load
    tries: list[Try] = field(default_factory=list)
    level: Level | None = None
    notes: list[str] = field(default_factory=list)
    lines: int = 1

    def add(self, value: object) -> None:
        """Raises ValueError."""
        self.lines += 1
        match line := _lines().validate_python(value):
            case LevelBegins():
                self.end_level()
                if not (step := self.next_step()) or step != (line.level, line.purpose):
                    raise ValueError("it is not the level that was due")
                self.level = Level(self.probe, step, self.lines)
            case Stopped():
                self.notes.append(f"line {self.lines}: {line.detail}"[:300])
            case _ if self.level:
                self.level.add(self.lines, line)
                if self.level.requests.measured > self.probe.requests:
                    raise ValueError("there are more requests than planned")
            case _:
                raise ValueError("it belongs to no level")

    def end_level(self) -> None:
        if level := self.level:
            name, requests = load.level_name(self.probe, level.step.level), level.requests
            notes = [
                f"{name}, line {line}: {cause} ({requests.causes[cause]:,} in all): {detail}"[:300]
                for cause, (line, detail) in list(requests.examples.items())[:5]
            ]
            self.tries.append(Try(level.step, level.outcome(), level.is_cut_off, level.facts(), notes))
        self.level = None

    def next_step(self) -> Step | None:
        is_cut_off = any(each.is_cut_off for each in self.tries)
        return None if is_cut_off else load.next_step(self.probe, [(each.step, each.outcome) for each in self.tries])

    @property
    def is_finished(self) -> bool:
        return not any(each.is_cut_off for each in self.tries) and self.next_step() is None


def fact_names(probe: Load) -> list[str]:
    """`*` stands for any level that a search may try."""
    levels = [f"{probe.axis[0]}[0-9]*"] if probe.is_search else [load.level_name(probe, each) for each in probe.levels]
    of_a_level = load_level.fact_names(probe)
    return [
        *("planned", "passed", "failed", *PASS_RATES, "caveat", "levels"),
        *(f"{level}.{name}" for level in levels for name in of_a_level),
        *(f"{CAPACITY}.{name}" for name in (probe.axis, "at_most", *of_a_level) if probe.slo),
    ]


def read_head(stream: BinaryIO) -> Head:
    try:
        return Head.model_validate(strict_json.loads(next(whole_lines(stream), (1, ""))[1]))
    except ValueError:
        raise InputError("line 1 is not a load probe's head") from None
    finally:
        stream.seek(0)


def parse(stream: BinaryIO) -> ParseResult:
    fingerprint, reading = fingerprint_of(stream), Reading(read_head(stream).probe)
    for number, line in whole_lines(stream):
        try:
            if number > 1:
                reading.add(strict_json.loads(line))
        except ValueError as error:
            why = error if type(error) is ValueError else "it is no line of a load probe"
            raise InputError(f"line {number}: {why}") from None
    reading.end_level()
    probe, whole = reading.probe, [Citation(line=1, last_line=reading.lines)]
    latest = {each.step.level: each for each in sorted(reading.tries, key=lambda each: each.step.level)}
    facts = [Fact(name=name, value=value, citations=whole) for name, value in _totals(reading, list(latest))]
    for level, each in latest.items():
        facts += _under(load.level_name(probe, level), each.facts)
    facts += _under(CAPACITY, list(_capacity(reading, latest, whole)))
    notes = [note for each in reading.tries for note in each.notes]
    for each in reading.tries:
        if each.step.purpose == "confirm" and each.outcome != "met":
            notes.append(f"{load.level_name(probe, each.step.level)} was met in the search, and not confirmed")
    return ParseResult(facts, fingerprint, notes=[*notes, *reading.notes])


def _totals(reading: Reading, levels: list[float]) -> Iterator[tuple[str, JsonValue]]:
    """Over the measured requests of every try. In a search, those planned are those that it came to send."""
    tries = [each.values for each in reading.tries]
    passed, failed = (sum(int(str(each.get(name, 0))) for each in tries) for name in ("passed", "failed"))
    yield "levels", [*levels]
    yield "failed", failed
    if any(each["failed"] and each.get("caveat") == Caveat.CLIENT_LIMIT for each in tries):
        yield "caveat", Caveat.CLIENT_LIMIT.value
    elif not reading.is_finished:
        yield "caveat", Caveat.CUT_OFF.value
    elif any(each["unmeasured_failed"] and each.get("caveat") == Caveat.STARVED for each in tries):
        yield "caveat", Caveat.STARVED.value
    if reading.is_finished:
        yield from (("planned", passed + failed), ("passed", passed), *pass_rates(passed, passed + failed).items())


def _capacity(reading: Reading, latest: dict[float, Try], whole: list[Citation]) -> Iterator[Fact]:
    """A search has found nothing until fresh requests confirm it."""
    probe = reading.probe
    outcomes: dict[float, Outcome] = dict.fromkeys([] if probe.is_search else probe.levels, "undecided")
    outcomes |= {level: each.outcome for level, each in latest.items()}
    best = load.capacity(outcomes)
    if probe.slo:
        yield Fact(name="at_most", value=load.most_capacity(probe, outcomes), citations=whole)
    if best is None or (best and latest[best].step.purpose == "search"):
        return
    yield Fact(name=probe.axis, value=best, citations=whole)
    if not best:
        yield from (Fact(name=name, value=0, citations=whole) for name in load_level.THROUGHPUTS)
        return
    yield from latest[best].facts


def _under(prefix: str, facts: list[Fact]) -> list[Fact]:
    return [fact.model_copy(update={"name": f"{prefix}.{fact.name}"}) for fact in facts]


@cache
def _lines() -> TypeAdapter[Line]:
    return TypeAdapter(Line)


FORMAT = Format("load", 1, lambda stream, source: [parse(stream)], recognises=lambda head: False, layout="json-lines")
