"""The random parts of a run's prompts. They follow from a seed, so that a verifier can draw them again."""

import hashlib
import secrets
import struct
from collections.abc import Sequence
from typing import Annotated, Self, TypeVar

from pydantic import Field, JsonValue

from ledger.model import Digest, Model

DIGITS = "123456789"

_KEPT = 32
_FEWEST_OUTCOMES = 2**24

Part = TypeVar("Part", int, str)


class Drawn(Model):
    """What a record keeps of one draw, under the key `drawn`."""

    key: str
    among: Annotated[list[int | str], Field(min_length=1)]
    first: Annotated[list[int | str], Field(max_length=_KEPT)]

    @property
    def is_telling(self) -> bool:
        """Whether it could hardly have come about by chance."""
        return bool(len(set(self.among)) ** len(self.first) >= _FEWEST_OUTCOMES)


class Draws(Model):
    seed: Digest
    is_stamped: bool

    @classmethod
    def unstamped(cls) -> Self:
        return cls(seed=secrets.token_hex(32), is_stamped=False)

    @classmethod
    def of(cls, reply_sha256: str, run: str) -> Self:
        """Nobody knows the reply before the authority has signed, and the run's id keeps two runs' prompts apart."""
        return cls(seed=reply_sha256, is_stamped=True).under(run)

    def under(self, name: str) -> Self:
        return self.changed(seed=hashlib.sha256(f"{self.seed}/{name}".encode()).hexdigest())

    def choices(self, key: str, among: Sequence[Part], count: int) -> list[Part]:
        """More of them begin as fewer do."""
        stream, size = hashlib.shake_256(f"{self.seed}/{key}".encode()).digest(4 * count), len(among)
        return [among[number % size] for number in struct.unpack(f"<{count}I", stream)]

    def kept(self, key: str, among: Sequence[Part], chosen: Sequence[Part]) -> dict[str, JsonValue]:
        """For the line of the request that was sent with them."""
        return {"drawn": {"key": key, "among": [*among], "first": [*chosen[:_KEPT]]}} if self.is_stamped else {}

    def gives(self, drawn: Drawn) -> bool:
        places = self.choices(drawn.key, range(len(drawn.among)), len(drawn.first))
        return [drawn.among[place] for place in places] == drawn.first
