"""Python's tracebacks, followed process by process, since their lines interleave."""

import re
from dataclasses import dataclass, field

from collectors.parsers.logs.engine import LogSyntax, compiled
from collectors.parsers.logs.lines import Line

_HEAD = "Traceback (most recent call last):"
_RAYS_HEAD = "Exception raised in creation task: "
_FRAME = re.compile(r'[ |]*+File "[^"]*+", line \d')
# A library that catches and prints an error while it is imported also starts at `<module>`.
_OUTERMOST_FRAME = re.compile(r"(?!.*-packages[/\\]).*, in (?:<module>|_run_module_as_main)$")
_EXCEPTION = re.compile(
    r"(?: *+\| )?(?:\w++\.)*+(?=[A-Z_])\w*(?:Error|Exception|KeyboardInterrupt)(?:\(\w++\))?(?::|$)"
)
_EXCEPTION_OF_ANY_NAME = re.compile(r"(?:\w++\.)++[A-Z]\w*+(?::|$)|[A-Z][a-z]++[A-Z]\w*+:|socket\.\w++:")
_END_OF_A_NAME = re.compile(r"[A-Za-z.]{1,40}:")
_SURVIVED = re.compile(
    r"Exception (?:ignored|in thread|in callback)|--- Logging error|Error in (?:sitecustomize|atexit)"
)
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct cause")
# Importing the engine and building its command line come before the banner; its event loop and its engine after.
_BEFORE_THE_BANNER = re.compile(
    r", in (?:<module>|add_cli_args|make_arg_parser|parse_args|validate_parsed_serve_args|prepare_server_args)$"
)
_AFTER_THE_BANNER = re.compile(r"/uvloop/|/asyncio/|, in (?:run_server|launch_server|from_engine_args)$")
_LONGEST = 1000
_MOST_OPEN = 64


@dataclass
class Traceback:
    lines: list[Line] = field(default_factory=list)
    """Its head and frames, which an exception may come without."""
    logged: bool = True
    """Caught and written to the log, so that the process may well have gone on."""
    harmless: bool = False
    chained: bool = False
    """Raised while the one before it was handled."""
    outermost: bool = False
    """It reached the top of a main program."""
    fatal: bool = False
    own: bool = False
    """It passes through the engine's code."""
    of_a_client: bool = False
    of_a_request: bool = False
    in_a_thread: bool = False
    """Or in a callback of an event loop."""
    ends_an_actor: bool = False

    def precedes_a_banner(self, exception: Line) -> bool:
        frames = [line.message for line in self.lines]
        inner = frames[1 + next((i for i, frame in enumerate(frames) if frame.endswith("<module>")), 0) :]
        early = exception.message.startswith(("ImportError", "ModuleNotFoundError"))
        return (early or any(map(_BEFORE_THE_BANNER.search, inner))) and not any(map(_AFTER_THE_BANNER.search, frames))


class Tracebacks:
    def __init__(self, engine: LogSyntax) -> None:
        self._engine = engine
        self._open: dict[tuple[str, bool], Traceback] = {}
        self._previous: Line | None = None
        self._last_exception = 0
        self.current: Traceback | None = None
        """The one that the last line belonged to."""

    def read(self, line: Line) -> Traceback | None:
        """The traceback that ends in this line, if the line names an exception."""
        previous, self._previous = self._previous or line, line
        message, self.current = line.message, None
        if previous is not line and _wraps_a_name(previous, line):
            if previous.number == self._last_exception:
                return None
            line, message = previous, previous.message + message
        key = line.process, bool(line.level)
        traceback = self._open.get(key)
        if message.endswith(_HEAD) or message.startswith(_RAYS_HEAD):
            traceback = self._begin(line, previous.message)
        elif _FRAME.match(message):
            if traceback is None:
                traceback = self._open[key] = Traceback(logged=True)
            self._descend(traceback, line)
        elif _EXCEPTION.match(message) or (traceback and _EXCEPTION_OF_ANY_NAME.match(message)):
            self._last_exception = line.number
            traceback = self.current = self._open.pop(key, None) or Traceback()
            traceback.harmless |= line.level in ("D", "I", "W")
            traceback.own &= not traceback.of_a_client
            return traceback
        else:
            return None
        self.current = traceback
        if len(self._open) > _MOST_OPEN:
            del self._open[next(iter(self._open))]
        return None

    def _begin(self, line: Line, previous: str) -> Traceback:
        # SGLang puts its header, and with it the rank, on the first line alone.
        process = "" if line.time and not line.level else line.process
        traceback = self._open[process, bool(line.level)] = Traceback(
            [line],
            logged=bool(line.level or line.time),
            harmless=_SURVIVED.match(previous) is not None,
            chained=_CHAINED.match(previous) is not None,
            in_a_thread=previous.startswith(("Exception in thread", "Exception in callback")),
            ends_an_actor=line.message.startswith(_RAYS_HEAD),
        )
        return traceback

    def _descend(self, traceback: Traceback, line: Line) -> None:
        if len(traceback.lines) == 1 and not traceback.logged:
            traceback.outermost = _OUTERMOST_FRAME.match(line.message) is not None
        traceback.own |= compiled(self._engine.own_frames).search(line.message) is not None
        traceback.of_a_client |= compiled(self._engine.client_frames).search(line.message) is not None
        traceback.fatal |= compiled(self._engine.fatal_frames).search(line.message) is not None
        traceback.fatal |= traceback.ends_an_actor and traceback.own
        if len(traceback.lines) < _LONGEST and len(line.message) < _LONGEST:
            traceback.lines.append(line)


def announces_a_traceback(message: str) -> bool:
    return bool(_SURVIVED.match(message) or _CHAINED.match(message))


def _wraps_a_name(first: Line, second: Line) -> bool:
    """Whether a terminal broke an exception's name between two lines."""
    if second.level or second.process or not first.message.replace(".", "").isalpha():
        return False
    return bool(_END_OF_A_NAME.match(second.message) and _EXCEPTION.match(first.message + second.message))
