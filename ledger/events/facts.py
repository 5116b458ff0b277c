"""A fact, and the place in an object that it was read from."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from pydantic import ConfigDict, Field, JsonValue, PositiveInt, TypeAdapter, model_validator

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

    def lowest_version(self) -> int:
        """No version has added to a fact, and looking through each would double the time to read a run."""
        return 1


if TYPE_CHECKING:  # a body is made with a list, and whoever reads one may find it folded
    Facts = Sequence[Fact]
else:
    Facts = list[Fact]

_LIST = TypeAdapter(list[Fact], config=ConfigDict(strict=True, defer_build=True))


def stored_facts(facts: Sequence[Fact]) -> list[dict[str, Any]]:
    """What `stored` gives for each, in one call."""
    stored: list[dict[str, Any]] = _LIST.dump_python(list(facts), mode="json", exclude_defaults=True)
    return stored


@dataclass(frozen=True)
class FoldedFacts(Sequence[Fact]):
    """Facts in a twentieth of the memory of their models, which are made afresh for each pass over them."""

    length: int
    pickled: bytes
    """Made in `of`, and never taken from a file."""

    @classmethod
    def of(cls, stored: list[JsonValue]) -> Self:
        return cls(len(stored), pickle.dumps(stored))

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Fact]:
        return iter(self._unfolded())

    def __reversed__(self) -> Iterator[Fact]:
        return reversed(self._unfolded())

    def __getitem__(self, at: Any) -> Any:
        return self._unfolded()[at]

    def _unfolded(self) -> list[Fact]:
        return _LIST.validate_python(pickle.loads(self.pickled))
