"""What every body has, and how one refers to an object."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

from pydantic import NonNegativeInt, PositiveInt

from ledger.model import Digest, Model

Role = Literal["operator", "approver", "owner"]
ROLES: tuple[Role, ...] = ("operator", "approver", "owner")
"""Each may do all that those before it may."""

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
    needs: ClassVar[Role] = "operator"
    """The least role whose log may hold it."""
    erasable: ClassVar[bool] = True

    def subjects(self) -> Sequence[str]:
        """The ids of the candidates concerned, sorted, as the header must list them."""
        return ()

    def objects(self) -> Sequence[ObjectRef]:
        return ()

    def heads(self) -> Mapping[str, Head]:
        """By origin, the logs that its signer vouches to have seen. A ledger that lacks them is not complete."""
        return {}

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
