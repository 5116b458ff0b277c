"""Whether a line that says ready is this engine's. Other programs in a file run uvicorn too, in the same words."""

import re
from collections.abc import Iterator

from collectors.parsers.logs.engine import FRONT_END, LogSyntax
from collectors.parsers.logs.lines import Line


class Readiness:
    def __init__(self, engine: LogSyntax) -> None:
        self._engine = engine
        self._will_say_that_it_listens = self._is_sized = self._listens = False
        self._neighbours_at = 0
        """The first line of a web server that answered before the engine could."""

    def follow(self, line: Line) -> None:
        engine, message = self._engine, line.message
        self._will_say_that_it_listens |= line.process.startswith(FRONT_END) or bool(
            re.match(engine.will_listen, message)
        )
        self._is_sized |= bool(re.match(engine.sized, message))
        self._listens |= bool(re.match(engine.listens, message))

    def is_shown_by(self, line: Line) -> bool:
        if not re.match(self._engine.anyones_ready, line.message):
            self._listens |= (is_ready := bool(re.match(self._engine.ready, line.message)))
            return is_ready
        self._listens |= line.process.startswith(FRONT_END) or (self._is_sized and not self._will_say_that_it_listens)
        if not self._listens:
            self._neighbours_at = self._neighbours_at or line.number
        return self._listens

    def notes(self) -> Iterator[str]:
        if self._neighbours_at and not self._listens:
            yield f"line {self._neighbours_at} may be another program's: no line before it shows the engine loaded"
