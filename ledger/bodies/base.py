"""What every body has, and how one refers to an object."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveInt

from ledger.model import Digest, Model

EVERYONE = "*"
"""The topic of the events that are read whichever candidate is asked about."""


class ObjectRef(Model):
    blake3: Digest
    sha256: Digest
    size: NonNegativeInt

    def __str__(self) -> str:
        return f"blake3:{self.blake3}"


class File(Model):
    """An object, and how it came in."""

    name: str
    object: ObjectRef
    masked_lines: list[PositiveInt] = []
    masked_more: NonNegativeInt = 0
    """How many more lines had a credential replaced than an event has room to list."""

    def __str__(self) -> str:
        return f"{self.name} ({str(self.object)[:19]})"


class Head(Model):
    """A log at one size."""

    size: PositiveInt
    root: Digest


class Body(Model):
    kind: ClassVar[str]
    version: ClassVar[int] = 1

    def subjects(self) -> Sequence[str]:
        """The ids of the candidates concerned, sorted, as the header must list them."""
        return ()

    def objects(self) -> Sequence[ObjectRef]:
        return ()

    def topics(self) -> Sequence[str]:
        """What else the index should find it by, besides its subjects."""
        return ()

    @abstractmethod
    def summary(self) -> str:
        """One line for `evidence log`."""


class AboutCandidate(Body):
    candidate: Digest

    def subjects(self) -> Sequence[str]:
        return (self.candidate,)
