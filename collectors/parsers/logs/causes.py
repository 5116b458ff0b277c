"""The errors of one start, and which of them is the cause of its failure."""

from collections.abc import Iterator
from dataclasses import dataclass

from collectors.parsers.logs.engine import LogSyntax, compiled, loosely
from collectors.parsers.logs.lines import Line

READ_OF_AN_ERROR = 2000
_LINES_OF_AN_ERROR = 6
_MOST_ERRORS = 64


@dataclass(eq=False)
class Error:
    line: Line
    fingerprint: str
    text: str
    decisive: bool = False
    """It is known to have ended a process."""
    grave: bool = False
    """Before the start is ready, it counts as a death unless its process is seen to go on."""
    symptom: bool = False
    failure: str | None = None
    chained_to: "Error | None" = None

    @property
    def doubt(self) -> int:
        """The earliest error with the least doubt is the cause."""
        if self.failure or (self.decisive and not self.symptom):
            return 0
        return 2 if self.symptom else 1


class Errors:
    def __init__(self, engine: LogSyntax) -> None:
        self._engine = engine
        self._held: list[Error] = []

    def __iter__(self) -> Iterator[Error]:
        return iter(self._held)

    def __bool__(self) -> bool:
        return bool(self._held)

    def clear(self) -> None:
        self._held = []

    def forget_those_of(self, process: str) -> None:
        self._held = [error for error in self._held if error.line.process != process]

    def forget_up_to(self, number: int) -> None:
        self._held = [error for error in self._held if error.line.number > number]

    def add(self, line: Line, fingerprint: str, *, decisive: bool, grave: bool, chained: bool) -> Error:
        text = line.message[:READ_OF_AN_ERROR]
        symptom = compiled(self._engine.symptoms).search(text) is not None
        error = Error(line._replace(message=text), fingerprint, text, decisive, grave, symptom)
        error.chained_to = self._held[-1] if chained and self._held else None
        if len(self._held) == _MOST_ERRORS:
            self._held.remove(max(reversed(self._held), key=lambda held: held.doubt))
        self._held.append(error)
        return self._classified(error)

    def continued(self, line: Line) -> Error | None:
        """The error whose text goes on in this line, by its own line breaks or a terminal's."""
        if not self._held or (error := self._held[-1]).failure:
            return None
        adjoins = line.number - error.line.number <= _LINES_OF_AN_ERROR and line.process in ("", error.line.process)
        if not (adjoins and line.level in ("", error.line.level) and line.time in ("", error.line.time)):
            return None
        error.text = (error.text + line.message)[:READ_OF_AN_ERROR]
        return self._classified(error)

    def likeliest(self) -> Error:
        """A process often prints one exception twice: where it is caught, and where it ends the process."""
        cause = min(self._held, key=lambda error: error.doubt)
        return next(e for e in self._held if (e.line.message, e.failure) == (cause.line.message, cause.failure))

    def are_symptoms_after(self, number: int) -> bool:
        return all(error.doubt == 2 for error in self._held) and number < self._held[0].line.number

    def class_of(self, text: str) -> str | None:
        failures = self._engine.failures.items()
        return next((failure for failure, pattern in failures if compiled(loosely(pattern)).search(text)), None)

    def _classified(self, error: Error) -> Error:
        error.failure = self.class_of(error.text)
        if error.failure:
            error.grave = True
            if error.chained_to:
                error.chained_to.decisive = False
        if error.chained_to:
            error.chained_to.chained_to = None  # a long chain must not keep dropped errors alive
        return error
