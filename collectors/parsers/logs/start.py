"""One start of an engine: which lines are its own, and what they say."""

import hashlib
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import overload

from collectors.parsers.base import ParseResult
from collectors.parsers.logs.accumulator import FactAccumulator
from collectors.parsers.logs.choices import Choices, Routes, stands_for_left_out_lines
from collectors.parsers.logs.endings import Ending, Server
from collectors.parsers.logs.engine import Cited, LogSyntax, compiled
from collectors.parsers.logs.hardware import Hardware, Sighting, sightings, sightings_in
from collectors.parsers.logs.last_errors import LastErrors
from collectors.parsers.logs.lines import WORDS, Line
from collectors.parsers.logs.outcome import StartOutcome
from collectors.parsers.logs.readiness import Readiness
from collectors.parsers.logs.times import TimeSpan
from collectors.parsers.logs.tracebacks import Traceback
from collectors.parsers.logs.wrapped import WrappedList
from ledger.events.facts import Citation, Fact

_NUMBERED_PROCESS = re.compile(r"\w*_(?:DP)?\d+(?= pid=)|DP\w* pid=\d+")
_ENGINES_PROCESS = re.compile(r"(?:APIServer|ApiServer|EngineCore|Worker|VllmWorker)\w* |[A-Z]P\d")
_PROGRESS_BAR = re.compile(r"%(?<=\d%)(?:\|| Completed)|/(?<=it/)s|/(?<=s/)it")  # led by rare characters, for speed
_SINCE_THE_LAUNCH = re.compile(r"\d+\.\d\d\.\d{3}\.\d{3}")
_LATER_GROUPS = (r"engine\.kernels", r"engine\.routes", "requested", "log", r"engine\.(?:outcome|failure)")
_LONGEST_PREAMBLE = 100
_MOST_PIDS = 1000


class Start:
    def __init__(self, engine: LogSyntax, first_line: int) -> None:
        self._engine = engine
        self.first_line = self._last_line = first_line
        self._stated = FactAccumulator(engine)
        self.outcome = StartOutcome(engine)
        self.last_errors = LastErrors(engine)
        self._wrapped = WrappedList(engine)
        self.times = TimeSpan()
        self.server = Server(engine.name)
        self._hardware = Hardware()
        self._choices, self._routes = Choices(engine), Routes()
        self._preamble: list[Sighting] = []
        """The clues since the start last showed life. If a banner follows them, they are the next start's."""
        self._digest = hashlib.sha256()
        self._since_model = hashlib.sha256()
        """Of a start that came up. A copy without its head can pass only if it names the model, so all those agree."""
        self._last_known = ""
        """The fingerprint at the last line that meant something, since what follows may precede the next start."""
        self._opened_by: dict[int, set[str]] = defaultdict(set)
        self._last_opener = ""
        self._has_facts = False
        self._readiness = Readiness(engine)
        self._latest: Line | None = None
        """The last line that the engine's table has a pattern for."""
        self.is_engines = False
        """Whether any line so far is unmistakably this engine's."""

    @property
    def under_way(self) -> bool:
        """False while there is nothing but the chatter of imports, which also precedes every banner."""
        outcome = self.outcome
        begun = bool(self._opened_by) or self._has_facts
        return self.is_engines and (begun or outcome.settled or outcome.exited or outcome.failure_has_a_class)

    def is_over_at_opener(self, stage: int, line: Line) -> bool:
        if not self.under_way:
            return True
        if line.message == self._last_opener and not self.outcome.failed:
            return False  # two handlers of one logger, or ranks that were launched together
        if peers := self._opened_by.get(stage):
            peer = _peer(line)
            return not peer or peer in peers
        if self.outcome.settled or self.outcome.exited or any(seen > stage for seen in self._opened_by):
            return True
        # Where the head is cut off, the facts so far must be ones that can precede this opener.
        can_follow = stage == len(self._engine.openers) - 1 or (stage > 0 and self._stated.only_a_banner)
        return not self._opened_by and not can_follow

    def is_over_at_a_load(self, line: Line) -> bool:
        """Whether this is the next process, in a log without banners."""
        if not self.under_way or not compiled(self._engine.loads).match(line.message):
            return False
        if self._latest and _clock_restarts(self._latest, line):
            return True
        return not self._opened_by and (self.outcome.settled or self._stated.is_past_loading)

    def is_over_at_exception(self, line: Line, traceback: Traceback) -> bool:
        """Whether this is another process, which died before its banner."""
        if not (traceback.outermost and traceback.own) or line.message.startswith("KeyboardInterrupt"):
            return False
        if not self.under_way:
            return not self.outcome.failed
        is_labelled = _ENGINES_PROCESS.match(line.process) or line.process.startswith("rank")
        return not is_labelled and (self.outcome.exited or traceback.precedes_a_banner(line))

    def open(self, stage: int, line: Line) -> None:
        self._opened_by[stage].add(_peer(line))
        self._choices.open()
        self.is_engines = self.outcome.has_its_head = True

    def note(self, line: Line) -> None:
        """Adds a line to the fingerprint, but for what differs between saved forms: bars, logos and spacing."""
        if self.outcome.settled and not self.outcome.failed:
            return
        self._readiness.note(line)
        if "pid=" in line.process and len(self.server.pids) < _MOST_PIDS:
            self.server.pids.add(line.process.rpartition("=")[2])
        if not WORDS.search(line.message):
            return
        self._last_line = line.number
        if not _PROGRESS_BAR.search(line.message):
            self._digest.update(words := _words_of(line))
            self._since_model.update(words)

    def follow(self, earlier: "Start") -> None:
        self._hardware.add(earlier._preamble)
        self.server.unit = earlier.server.unit

    def look_for_hardware(self, line: Line) -> None:
        found = sightings(self._engine, line)
        if not self.outcome.settled or (line.level == "E" and not self.outcome.was_ready):
            self._hardware.add(found)
        self._preamble = [*self._preamble[-_LONGEST_PREAMBLE:], *found] if found else self._preamble

    def look_for_choices(self, line: Line) -> None:
        if not self.outcome.settled:
            if stands_for_left_out_lines(line):
                self.mark_a_gap(line)
            self._choices.read(line)
            self._routes.read(line)

    def mark_a_gap(self, line: Line) -> None:
        if not self.outcome.settled:
            self._choices.mark_a_gap(line)
            self._routes.mark_a_gap(line)

    def look_for_a_wrapped_list(self, line: Line, *, is_known: bool) -> None:
        if not self.outcome.settled and (rest := self._wrapped.read(line, is_known=is_known)):
            self._hardware.add(sightings_in(self._engine, rest))
            self._choices.read_rest(rest)
            if self._stated.read_rest(rest):
                self.is_engines = self._has_facts = True

    def read_message(self, line: Line, *, is_opener: bool) -> None:
        """Reads a line that the engine's table has a pattern for."""
        engine, outcome, message = self._engine, self.outcome, line.message
        fingerprint = self._digest.hexdigest()
        self._latest = line
        if not outcome.settled:
            self._readiness.follow(line)
        if compiled(engine.refusal).match(message) or compiled(engine.death).match(message):
            self.is_engines = True
            outcome.killed(line, fingerprint)
        elif compiled(engine.lost_engine).match(message):
            self.is_engines = True
            outcome.lost_its_engine(line, fingerprint)
        elif compiled(engine.last_words).match(message):
            self.is_engines = True
            outcome.died(line, fingerprint, cause_to_follow=True)
        elif compiled(engine.worker_error).match(message):
            outcome.worker_failed(line, fingerprint)
        elif compiled(engine.side_call_error).match(message):
            outcome.side_call_failed(line)
        elif compiled(engine.failed_check).match(message):
            outcome.failed_a_check(line)
        elif compiled(engine.quits_unhealthy).match(message):
            outcome.quit_unhealthy(line)
        elif line.level in ("E", "C", "F"):
            return  # an error's text can quote a request
        elif compiled(engine.stop).match(message):
            if self.under_way:
                outcome.stop(line)
        elif compiled(engine.passed_check).match(message):
            outcome.passed_a_check()
        elif outcome.settled and compiled(engine.farewell).match(message):
            is_anyones = line.level and not line.time  # uvicorn's own format
            (outcome.interrupted if is_anyones else outcome.farewell)(line)
        elif not outcome.settled and self._stated.read(line):
            self.is_engines = self._has_facts = True
            outcome.went_on(line)
            if self._stated.model_named_at == line.number:
                self._since_model = hashlib.sha256(_words_of(line))
        else:
            self.is_engines |= compiled(engine.signs).match(message) is not None
            if self.is_engines and self._readiness.is_shown_by(line):
                outcome.ready(line, self._since_model.hexdigest())
            if outcome.was_ready and compiled(engine.serving).match(message):
                outcome.served()
        if is_opener or not compiled(engine.signs).match(message):
            self._preamble = []
        self._last_known = fingerprint
        self._last_opener = message if is_opener else ""

    def read_error(self, line: Line, traceback: Traceback) -> None:
        self.is_engines |= traceback.own
        self._last_opener, self._preamble = "", []
        self.outcome.error(line, self._digest.hexdigest(), traceback)
        self.is_engines |= self.outcome.refused

    def read_other(self, line: Line) -> bool:
        """Whether the line reports the end of anything."""
        self.is_engines |= compiled(self._engine.own_processes).match(line.process) is not None
        ending = self.server.ending_in(line) if self.is_engines else None
        if ending and (self.under_way or ending is not Ending.INTERRUPT):
            self.outcome.reported(ending, line, self._digest.hexdigest())
        self.outcome.continued(line)
        return ending is not None

    def reading(self) -> ParseResult:
        self.outcome.close(self.last_errors.doubt)
        stated = [*self._stated.facts()]
        chosen = [*self._choices.facts(stated), *self._routes.facts(was_ready=self.outcome.was_ready)]
        facts = stated, self._hardware.facts(), chosen, self.times.facts(), self.outcome.facts(self._last_line)
        noted = self.outcome, self._readiness, self._stated, self._choices, self._routes
        return ParseResult(
            _Facts(sorted(chain(*facts), key=_group)),
            self.outcome.fingerprint() or self._last_known or self._digest.hexdigest(),
            self.first_line,
            [note for part in noted for note in part.notes()],
        )


def _clock_restarts(earlier: Line, later: Line) -> bool:
    """A router and its children each count from their own launch."""
    if earlier.origin != later.origin or not all(_SINCE_THE_LAUNCH.fullmatch(line.time) for line in (earlier, later)):
        return False
    return int(later.time.replace(".", "")) < int(earlier.time.replace(".", ""))


def _words_of(line: Line) -> bytes:
    process = line.process if _ENGINES_PROCESS.match(line.process) else ""
    return f"{process}{line.time}{line.message}".encode("ascii", "ignore").translate(None, b" \t") + b"\n"


def _peer(line: Line) -> str:
    """Names one of several API servers or data-parallel engines, each of which prints an opener of its own."""
    numbered = _NUMBERED_PROCESS.match(line.process)
    return numbered[0] if numbered else ""


def _group(fact: Cited) -> int:
    return next((at for at, names in enumerate(_LATER_GROUPS, 1) if compiled(names).match(fact[0])), 0)


def _places(lines: Sequence[int]) -> list[dict[str, int]]:
    if isinstance(lines, range) and len(lines) > 1:
        return [{"line": lines[0], "last_line": lines[-1]}]
    return [{"line": line} for line in lines]


class _Facts(Sequence[Fact]):
    """Packed until they are asked for: a restart loop has ten thousand starts, each with hundreds of arguments."""

    def __init__(self, facts: Iterable[Cited]) -> None:
        placed = [(name, value, _places(lines)) for name, value, lines in facts]
        self._packed = zlib.compress(json.dumps(placed).encode(), level=1)

    def __iter__(self) -> Iterator[Fact]:
        for name, value, places in json.loads(zlib.decompress(self._packed)):
            yield Fact(name=name, value=value, citations=[Citation(**place) for place in places])

    def __len__(self) -> int:
        return len(json.loads(zlib.decompress(self._packed)))

    @overload
    def __getitem__(self, index: int) -> Fact: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Fact]: ...
    def __getitem__(self, index: int | slice) -> Fact | Sequence[Fact]:
        return list(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))
