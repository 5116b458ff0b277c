"""Whether a line that says ready is this engine's. Other programs in a file run uvicorn too, in the same words."""

from collections.abc import Iterator

from collectors.parsers.logs.engine import FRONT_END, LogSyntax, compiled
from collectors.parsers.logs.lines import Line


class Readiness:
    def __init__(self, engine: LogSyntax) -> None:
        self._engine = engine
        self._is_labelled = self._will_say_that_it_listens = self._is_sized = self._listens = False
        self._shows_its_warm_up = False
        """Then nobody has cut the log down to its main lines, and it would have the one that says that it listens."""
        self._neighbours_at = 0
        """The first line of a web server that answered before the engine could."""

    def note(self, line: Line) -> None:
        """Any line, where `follow` gets those that the engine's table knows."""
        self._shows_its_warm_up |= self._is_sized and compiled(self._engine.warms_up).match(line.message) is not None

    def follow(self, line: Line) -> None:
        engine, message = self._engine, line.message
        self._is_labelled |= line.process.startswith(FRONT_END)
        self._will_say_that_it_listens |= bool(compiled(engine.will_listen).match(message))
        self._is_sized |= bool(compiled(engine.sized).match(message))
        self._listens |= bool(compiled(engine.listens).match(message))

    def is_shown_by(self, line: Line) -> bool:
        if not compiled(self._engine.anyones_ready).match(line.message):
            self._listens |= (is_ready := bool(compiled(self._engine.ready).match(line.message)))
            return is_ready
        is_an_answer = compiled(self._engine.serving).match(line.message)
        needs_more = self._is_labelled or (self._will_say_that_it_listens and (self._shows_its_warm_up or is_an_answer))
        self._listens |= line.process.startswith(FRONT_END) or (self._is_sized and not needs_more)
        if not self._listens:
            self._neighbours_at = self._neighbours_at or line.number
        return self._listens

    def notes(self) -> Iterator[str]:
        if self._neighbours_at and not self._listens:
            yield f"line {self._neighbours_at} may be another program's: no line before it shows the engine loaded"
