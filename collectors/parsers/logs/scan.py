"""The one loop over an engine's log, which hands each line to the start that it belongs to."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from collectors import text
from collectors.parsers.base import Format, ParseResult
from collectors.parsers.logs import authors, choices, lines, prompts, units
from collectors.parsers.logs.cues import Cues
from collectors.parsers.logs.engine import LogSyntax, compiled
from collectors.parsers.logs.lines import Line, Record
from collectors.parsers.logs.skimming import Skimmer, Stretch
from collectors.parsers.logs.start import Start
from collectors.parsers.logs.tracebacks import Traceback, Tracebacks, announces_a_traceback
from ledger.errors import InputError
from ledger.plan.sources import Source

_LINES_READ_AFTER_AN_ERROR = 20
_MOST_ORIGINS = 1000
_CHARACTERS_BETWEEN_TIMES = 2**20
_TRIES_FOR_A_TIME = 200
_COMPOSE_EXIT = re.compile(r"([\w.-]{1,100}) exited with code ")


def log_format(engine: LogSyntax, *, version: int) -> Format:
    return Format(
        name=engine.name,
        version=version,
        parse=partial(_parse, engine),
        recognises=partial(_recognises, engine),
        facts=engine.facts,
        role="log",
    )


def _parse(engine: LogSyntax, stream: BinaryIO, source: Source) -> list[ParseResult]:
    scan = _Scan(engine)
    for line in scan.worth_reading(text.blocks(stream)):
        scan.read(line)
    if readings := scan.finish():
        return readings
    if (author := authors.author(scan.tallies.values())) in authors.UNREAD:
        raise InputError(f"it is a log of {author}, which is not read: only vLLM, SGLang and llama.cpp are")
    raise InputError(
        f"no line of it is from {engine.title}: if it is a log's end or a job's other stream, join the two in one "
        "file; or else check that it is the server's log, and the engine's name"
    )


def _recognises(engine: LogSyntax, head: str) -> bool:
    if authors.author_of(head) not in (engine.name, None):
        return False
    scan = _Scan(engine)
    return any(scan.read(line).under_way for line in scan.worth_reading([(1, f"{head}\n")]))


def _backwards(passed_over: list[tuple[Record, Stretch]], origin: str, cue: re.Pattern[str]) -> Iterator[Record]:
    """Those of the records that have both the origin and the cue."""

    def has_both(written: str) -> bool:
        return origin in written and cue.search(written) is not None

    for first, stretch in reversed(passed_over):
        yield from (record for record in chain(stretch.backwards(has_both), [first]) if has_both(record[1]))


class _Scan:
    """Follows each container or service of a file apart, so that a neighbour's lines settle nothing."""

    def __init__(self, engine: LogSyntax) -> None:
        self._engine = engine
        self._openers = [re.compile(opener) for opener in engine.openers]
        self._readings: list[tuple[authors.Tally, ParseResult]] = []
        self.tallies: dict[str, authors.Tally] = {}
        self._current: dict[str, tuple[Start, Tracebacks]] = {}
        self._latest_origin = ""
        self._latest_unit = units.Unit()
        self._unsettled: set[str] = set()
        self._any_settled = False
        self._alert_until = 0
        self._in_debug = False

    def worth_reading(self, blocks: Iterable[Record]) -> Iterator[Line]:
        """Nearly all of a long log follows ready. There, a search for a few words decides which lines to clean."""
        cues = Cues(self._engine)
        skimmer = Skimmer(blocks, cues)
        passed_over: list[tuple[Record, Stretch]] = []
        size = 0
        record = next(skimmer.records, None)
        while record:
            number, written = record
            if is_passed_over := self._is_quiet_at(number) and not cues.ends_in(written):
                passed_over.append((record, stretch := skimmer.leap_from(number)))
                size += len(written) + len(stretch.text)
            if passed_over and (not is_passed_over or size >= _CHARACTERS_BETWEEN_TIMES):
                self._read_last_times(passed_over)
                passed_over, size = [], 0
            record = next(skimmer.records, None)
            if not is_passed_over:
                yield from lines.messages(number, written, record[1] if record else "")
        self._read_last_times(passed_over)

    def read(self, line: Line) -> Start:
        origin = self._origin_of(line)
        self._latest_unit = units.started_in(line) or self._latest_unit
        if origin not in self._current:
            self._make_room()
            self._current[origin] = Start(self._engine, line.number), Tracebacks(self._engine)
            self._current[origin][0].server.unit = self._latest_unit
            self.tallies[origin] = authors.Tally()
        start, tracebacks = self._current[origin]
        if choices.lines_were_dropped(line):
            for each, _ in self._current.values():
                each.mark_a_gap(line)

        traceback = tracebacks.read(line)
        known = self._is_known(line)
        if not self._in_debug and not self.tallies[origin].proves(self._engine.name):
            self.tallies[origin].add(line)
        stage = self._stage_of(line) if known else None
        if stage is not None:
            if start.is_over_at_opener(stage, line):
                start = self._next_start(origin, line.number)
            start.open(stage, line)
        elif known and start.is_over_at_a_load(line):
            start = self._next_start(origin, line.number)
        elif traceback and start.is_over_at_exception(line, traceback):
            start.last_errors.forget_from(traceback.lines[0].number)
            start = self._next_start(origin, traceback.lines[0].number)
            for earlier in traceback.lines:
                start.note(earlier)

        start.note(line)
        if not self._in_debug and not prompts.ends_a_prompt(line.message):
            start.look_for_hardware(line)
            start.look_for_choices(line)
            start.look_for_a_wrapped_list(line, is_known=known)
        if not self._in_debug and prompts.has_its_head(line.message):
            start.times.read(line, is_known=known)
        self._hand_over(start, line, traceback, tracebacks.current, is_known=known, is_opener=stage is not None)
        self._keep_track(origin, start, line)
        return start

    def finish(self) -> list[ParseResult]:
        """Chatter alone counts as a start only in a file that has no other."""
        name = self._engine.name
        current = ((self.tallies[origin], start) for origin, (start, _) in self._current.items())
        starts = [start for tally, start in current if start.is_engines and tally.allows(name)]
        real = [start for start in starts if start.under_way or start.outcome.failed]
        readings = [reading for tally, reading in self._readings if tally.allows(name)]
        readings += [start.reading() for start in (real if real or readings else starts)]
        return sorted(readings, key=lambda reading: reading.first_line)

    def _hand_over(
        self,
        start: Start,
        line: Line,
        ended: Traceback | None,
        within: Traceback | None,
        *,
        is_known: bool,
        is_opener: bool,
    ) -> None:
        """`within` is the traceback that the line belongs to, and `ended` the same if the line is its last."""
        was_serving = start.outcome.is_serving_at(line)
        is_explained = is_known or line.origin == "systemd"
        if ended or compiled(self._engine.errors).match(line.message):
            start.read_error(line, ended or Traceback())
            self._alert_until = line.number + _LINES_READ_AFTER_AN_ERROR
        elif within:
            start.is_engines |= within.fatal and within.own and not within.outermost
            self._alert_until = line.number + _LINES_READ_AFTER_AN_ERROR
        elif not is_known:
            is_explained |= start.read_other(line)
            if announces_a_traceback(line.message):  # which counts only if no line comes between
                self._alert_until = line.number + _LINES_READ_AFTER_AN_ERROR
        if is_known:
            start.read_message(line, is_opener=is_opener)
        if (was_serving or start.outcome.is_serving_at(line)) and not self._in_debug:
            start.last_errors.read(line, within, is_explained=is_explained)

    def _is_quiet_at(self, number: int) -> bool:
        return self._any_settled and not self._unsettled and number > self._alert_until

    def _read_last_times(self, passed_over: list[tuple[Record, Stretch]]) -> None:
        """Of the lines that had no cue, only each start's last with a time is cleaned."""
        for origin, (start, _) in self._current.items():
            if start.is_engines and (cue := start.times.cue):
                timed = _backwards(passed_over, origin, cue)
                cleaned = (line for record in islice(timed, _TRIES_FOR_A_TIME) for line in lines.messages(*record, ""))
                for line in cleaned:
                    is_own = self._origin_of(line) == origin and prompts.has_its_head(line.message)
                    if is_own and start.times.read(line, is_known=bool(self._engine.of_interest.match(line.message))):
                        break

    def _is_known(self, line: Line) -> bool:
        """Whether the engine's table has a pattern for the line, and the words are the engine's own."""
        if self._engine.debug_is_verbatim:
            self._in_debug = line.level == "D" if line.level else self._in_debug
            if self._in_debug:
                self._alert_until = line.number + 1
                return not line.level and compiled(self._engine.death).match(line.message) is not None
        return self._engine.of_interest.match(line.message) is not None and not prompts.ends_a_prompt(line.message)

    def _origin_of(self, line: Line) -> str:
        """What Compose or systemd says of a service, and the rest of a wrapped line, lack the service's prefix."""
        if line.origin not in ("", "systemd"):
            return line.origin
        if exit_of := _COMPOSE_EXIT.match(line.message):
            return self._service_in(exit_of[1]) if self._latest_origin else ""
        return self._latest_origin

    def _service_in(self, container: str) -> str:
        """Older versions of Compose leave the project's name out of a prefix, but not out of an exit."""
        tails = (container[gap.end() :] for gap in re.finditer("^|[_-]", container))
        return next((tail for tail in tails if tail and tail in self._current), container)

    def _stage_of(self, line: Line) -> int | None:
        if compiled(self._engine.refusal).match(line.message):
            return 1  # only a container's banner can come before it
        if line.level in ("E", "C", "F"):
            return None
        return next((stage for stage, opener in enumerate(self._openers) if opener.match(line.message)), None)

    def _next_start(self, origin: str, first_line: int) -> Start:
        start = Start(self._engine, first_line)
        start.follow(self._current[origin][0])
        self._retire(origin)
        self._current[origin] = start, Tracebacks(self._engine)
        return start

    def _make_room(self) -> None:
        """Text that only looks like a prefix could otherwise open an origin on every line."""
        if len(self._current) == _MOST_ORIGINS:
            idle = (origin for origin, (start, _) in self._current.items() if not start.under_way)
            origin = next(idle, next(iter(self._current)))
            self._retire(origin)
            self._unsettled.discard(origin)
            del self.tallies[origin]

    def _retire(self, origin: str) -> None:
        start, _ = self._current.pop(origin)
        if start.under_way:
            self._readings.append((self.tallies[origin], start.reading()))

    def _keep_track(self, origin: str, start: Start, line: Line) -> None:
        if not start.is_engines:
            return
        self._latest_origin = origin
        outcome = start.outcome
        self._any_settled |= (is_settled := outcome.settled)
        awaits_work = outcome.is_serving_at(line) and start.last_errors.pending and not outcome.failed
        if is_settled and not outcome.awaits_a_sign_of_life and not awaits_work:
            self._unsettled.discard(origin)
        else:
            self._unsettled.add(origin)
