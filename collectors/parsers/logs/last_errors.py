"""Errors after ready that are no known death. Unless the server is seen to outlive them, it may not have."""

import re
from typing import NamedTuple

from collectors.parsers.logs.engine import FRONT_END, LogSyntax, any_of, compiled
from collectors.parsers.logs.lines import Line
from collectors.parsers.logs.tracebacks import Traceback, announces_a_traceback

CUES = (
    *("ERROR", "FATAL", "CRITICAL", ".cc:"),
    *("atal", "panic", "crash", "trace", "TRACE", "LWP", "of memory", "SIG", "dumped", "critical"),
)
CUES_IN_ANY_CASE = ("error", "exception", "fail")
GLOG_CUE = r"[EF]\d{3,4} \d\d:\d\d:"
"""With those of endings and tracebacks, every error below holds one of these."""

_NO_WARNING = (
    r"(?!\s|srun: |slurmstepd|.{0,300}(?:[Ww]arning|NCCL INFO| kernel: ))"
    r"(?:(?!\b(?:WARNING|INFO|DEBUG)\b)[^'\"]){0,200}?"
)
_GPU_LIBRARY = r"\b(?:CUDA|Cuda|HIP|[NHR]CCL) "
_COMPLAINT = re.compile(_NO_WARNING + r"\b(?i:error|exception|fail(?:ed|ure))\b")
# Scripts print results and generated text into the same file, so a word alone is not enough.
_PRINTED_ERROR = re.compile(
    _NO_WARNING
    + any_of(
        r"\b(?:ERROR|FATAL|CRITICAL)\b|\b(?:[Ee]rror|[Ff]atal|panic)(?: \S{1,20})?(?<! rate)[:!]",
        r"\b[Ee]rror (?:in|at|from|while|code|occurred)\b|\b[Uu]n(?:handled|caught) (?:exception|error)|^Failed to ",
        r"[Cc]heck failed|\bfailed(?::| with )|Assertion .{1,400} failed|[Oo]ut of memory|\bcrashed\b|core dumped",
        rf"{_GPU_LIBRARY}(?:error|failure)|NCCL WARN|\bSIG(?:SEGV|ABRT|BUS|ILL|FPE|KILL)\b",
        r"[Ss]egmentation fault|[Ss]tack ?trace:|[Bb]acktrace\b|BACKTRACE|\[New LWP \d",
        r"\*\*\* Process received signal|^memory allocation of \d+ bytes failed",
    )
    + r"|thread '.{0,100} panicked at "
)
_ERRORS_TAG = re.compile(r"\[(?:error|critical|fatal)\]")
_NAMES_A_REQUEST = re.compile(
    r"(?i:.{0,200}?(?<![a-z])(?:request|prompt|grammar|schema|template|image|audio|tool.?call|adapter|lora)(?![a-z]))"
    r"|Exception in ASGI application|ASGI callable returned "
)
_OF_TELEMETRY = re.compile(
    r"Failed to export |Transient error .{0,100} exporting |.{0,200}Failed to establish connection to the \S+ exporter"
)
_NAMES_THE_DEVICE = re.compile(rf".{{0,200}}?{_GPU_LIBRARY}(?:error|failure|out of memory)")
"""It may lack a kernel's image, or fail in a template."""
_REQUESTS_FRAME = re.compile(r"[/\\](?:(?:starlette|fastapi|uvicorn[/\\]protocols)[/\\]|serving\w{0,40}\.py)")
_HELPERS_FRAME = re.compile(r"[/\\]multiprocessing[/\\]resource_tracker\.py")
_WITHOUT_THE_ENGINE = re.compile(r'\S{0,100} - "[A-Z]{3,7} (?!\S*/(?:health|ping)[ ?])')
"""An answer that is no work and no health check, such as to a scrape. The front end gives it with its engine gone."""
_A_STOP = ("KeyboardInterrupt", "asyncio.exceptions.CancelledError", "asyncio.CancelledError")
_SIGNS_OF_A_SURVIVOR = 5
_FAILED_ANSWERS = 3
_LINES_OF_ONE_RECORD = 3
"""How far apart two lines of one logged error may be, where ranks interleave or a paste is double-spaced."""
_MOST_HELD = 64

_ERROR = "reports an error, and no later line shows the server at work"
_UNASKED = "reports that the server ended, and no line shows that it was asked to"
_STALL = "reports that the engine is stuck, and no later line shows it at work"


class _Suspect(NamedTuple):
    number: int
    reports: str = _ERROR
    traceback: Traceback | None = None

    @property
    def counts(self) -> bool:
        """A traceback shows only by its later lines whose it is."""
        traceback = self.traceback
        if not traceback:
            return True
        is_survived = traceback.harmless and not (traceback.in_a_thread and traceback.own)
        is_a_requests = traceback.of_a_request and not traceback.outermost
        return not (is_survived or is_a_requests or traceback.of_a_client)


class LastErrors:
    def __init__(self, engine: LogSyntax) -> None:
        self._engine = engine
        self._suspects: list[_Suspect] = []
        self._traceback: Traceback | None = None
        self._excused: Line | None = None
        """The last line of the latest error that the engine outlives."""
        self._lead: Line | None = None
        """The last of these that is no part of a traceback, and so may announce one."""
        self._erred_in: Line | None = None
        self._signs_of_life = 0
        self._failed_answers: list[int] = []
        self._summary: Line | None = None
        """The last line that summed up past work."""
        self._summed_from = 0

    @property
    def pending(self) -> bool:
        return bool(self._failed_answers) or self.doubt is not None

    @property
    def doubt(self) -> tuple[int, str] | None:
        """A line, and what it reports."""
        return next(((each.number, each.reports) for each in self._suspects if each.counts), None)

    def read(self, line: Line, traceback: Traceback | None, *, is_explained: bool) -> None:
        """`is_explained` is for a line that another table has a meaning for."""
        if traceback:
            self._read_traceback(line, traceback)
            return
        engine, is_logged_error = self._engine, line.level in ("E", "C", "F")
        troubles = (
            (engine.worker_error, self._excuse),  # it is a death, unless it came from a side call
            (engine.side_call_error, self._side_call_failed),
            (engine.stall, self._stalled),
            (engine.failed_answer, self._failed_an_answer),
            (engine.alarms, self._erred),
            (engine.gives_up, self._gave_up),
        )
        if compiled(engine.past_work).match(line.message):
            self._begin_a_summary(line)
        signs = () if is_logged_error else ((engine.working, self._worked), (engine.serving, self._served))
        for pattern, handle in (*troubles, *signs):
            if compiled(pattern).match(line.message):
                handle(line)
                return
        if is_logged_error or not (line.level or is_explained):
            self._read_other(line)

    def forget_from(self, number: int) -> None:
        self._suspects = [each for each in self._suspects if each.number < number]

    def _read_other(self, line: Line) -> None:
        message = line.message
        if not line.level and announces_a_traceback(message):
            return
        has_a_level = line.level or _ERRORS_TAG.search(line.prefixes)
        is_error = has_a_level or _PRINTED_ERROR.match(message) or compiled(self._engine.errors).match(message)
        if not is_error and not _COMPLAINT.match(message):
            return
        if self._is_minor(line):
            self._excuse(line)
        elif is_error or (line.process and not line.process.startswith(FRONT_END)):
            self._erred(line)

    def _read_traceback(self, line: Line, traceback: Traceback) -> None:
        if line.message.startswith(_A_STOP):
            head = (traceback.lines or [line])[0].number
            lead = self._erred_in  # a logger puts a line of its own first
            self.forget_from(head - 1 if line.level and lead and _header(lead) == _header(line) else head)
        elif not traceback.lines or traceback.lines[0] is line:
            earlier, self._traceback = self._traceback, traceback
            goes_on = traceback.chained or line.message.startswith(" ")  # a member of an exception group is indented
            traceback.of_a_request = bool(goes_on and earlier and earlier.of_a_request) or self._has_a_minor_lead(line)
            traceback.harmless |= line.level in ("D", "I", "W")
            if traceback.chained and earlier and earlier.harmless:
                traceback.harmless, traceback.in_a_thread = True, earlier.in_a_thread
            self._add(_Suspect(line.number, traceback=traceback))
        traceback.harmless |= _HELPERS_FRAME.search(line.message) is not None
        traceback.of_a_request |= _REQUESTS_FRAME.search(line.message) is not None
        if traceback.of_a_request and line.level:
            self._excused = line
        is_the_exception = not line.message.startswith(" ") and not traceback.of_a_client
        if traceback.of_a_request and is_the_exception and _NAMES_THE_DEVICE.match(line.message):
            self._erred(line)

    def _has_a_minor_lead(self, line: Line) -> bool:
        lead = self._lead
        if lead and lead.number >= line.number - 1 and line.process in ("", lead.process):
            return True
        return (
            self._is_a_requests_logger(line)
            or self._goes_on(line)
            or bool(compiled(self._engine.minor_error).match(line.message))
        )

    def _is_minor(self, line: Line) -> bool:
        if line.level in ("C", "F"):
            return False
        names_a_request = _NAMES_A_REQUEST.match(line.message) and not _NAMES_THE_DEVICE.match(line.message)
        is_so_worded = (
            names_a_request
            or _OF_TELEMETRY.match(line.message)
            or compiled(self._engine.minor_error).match(line.message)
        )
        return bool(is_so_worded) or self._is_a_requests_logger(line) or self._goes_on(line)

    def _goes_on(self, line: Line) -> bool:
        """Whether this is a further line of the error that was excused last: each has the same header."""
        last = self._excused
        if not last or not line.logger or line.number - last.number > _LINES_OF_ONE_RECORD:
            return False
        return _header(line) == _header(last)

    def _is_a_requests_logger(self, line: Line) -> bool:
        if not line.level or compiled(self._engine.engine_loggers).search(line.logger):
            return False
        return (
            line.process.startswith(FRONT_END) or compiled(self._engine.request_loggers).search(line.logger) is not None
        )

    def _excuse(self, line: Line) -> None:
        self._excused = self._lead = line

    def _side_call_failed(self, line: Line) -> None:
        self._excuse(line)
        self._keep_only_stalls()

    def _stalled(self, line: Line) -> None:
        if line.level != "D":  # an idle worker says so too
            self._add(_Suspect(line.number, _STALL))

    def _gave_up(self, line: Line) -> None:
        if line.process.startswith(FRONT_END):
            self._add(_Suspect(line.number, _UNASKED))

    def _erred(self, line: Line) -> None:
        self._erred_in = line
        self._add(_Suspect(line.number))

    def _failed_an_answer(self, line: Line) -> None:
        self._failed_answers = [*self._failed_answers[1 - _FAILED_ANSWERS :], line.number]
        if len(self._failed_answers) == _FAILED_ANSWERS:
            self._add(_Suspect(self._failed_answers[0]))

    def _begin_a_summary(self, line: Line) -> None:
        """Data-parallel engines each print one at the same time."""
        last, self._summary = self._summary, line
        if last and not (line.time and line.time == last.time):
            self._summed_from = last.number

    def _worked(self, line: Line) -> None:
        since = self._summed_from if line is self._summary else line.number
        self._suspects = [each for each in self._suspects if each.number > since and each.reports is not _STALL]
        self._failed_answers = [number for number in self._failed_answers if number > since]

    def _served(self, line: Line) -> None:
        if _WITHOUT_THE_ENGINE.match(line.message):
            return
        self._signs_of_life += 1
        if self._signs_of_life == _SIGNS_OF_A_SURVIVOR:
            self._keep_only_stalls()

    def _keep_only_stalls(self) -> None:
        self._suspects = [each for each in self._suspects if each.reports is _STALL]

    def _add(self, suspect: _Suspect) -> None:
        if len(self._suspects) == _MOST_HELD:
            self._suspects = [each for each in self._suspects if each.counts][: _MOST_HELD // 2]
        self._suspects.append(suspect)
        if suspect.counts:
            self._signs_of_life = 0


def _header(line: Line) -> tuple[str, ...]:
    return line.process, line.level, line.time, line.logger
