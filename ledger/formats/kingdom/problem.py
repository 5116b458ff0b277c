"""A broken rule, and where in a record it is broken."""

from collections.abc import Iterable
from typing import NamedTuple


class Problem(NamedTuple):
    pointer: str
    message: str

    def __str__(self) -> str:
        return f"{self.pointer or '/'}: {self.message}"


def pointer_of(path: Iterable[str | int]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)
