"""A fact, and the place in an object that it was read from."""

from typing import Self

from pydantic import Field, JsonValue, PositiveInt, model_validator

from ledger.model import Model

MASK = "[masked]"
"""What stands in a stored file where a credential stood."""


class Citation(Model):
    """A line, a range of lines, a JSON pointer, or a pointer into the JSON value on one line.

    Lines count from 1, after decoding, and only LF ends one.
    """

    line: PositiveInt | None = None
    last_line: PositiveInt | None = None
    pointer: str | None = None

    @model_validator(mode="after")
    def _names_a_place(self) -> Self:
        if self.line is None and self.pointer is None:
            raise ValueError("a citation needs a line or a pointer")
        return self


class Fact(Model):
    name: str
    value: JsonValue
    citations: list[Citation] = Field(min_length=1)
