"""A broken rule, and where in a record it is broken."""

from typing import NamedTuple


class Problem(NamedTuple):
    pointer: str
    message: str

    def __str__(self) -> str:
        return f"{self.pointer or '/'}: {self.message}"
