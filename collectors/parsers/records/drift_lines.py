"""The lines of a drift probe's record. Each has what this server gave as `own`, and what it repeats as `reference`."""

from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from collectors.parsers.records.probe_figures import Count, RecordLine
from ledger.model import Digest
from ledger.plan.probes import Drift

TOP = 5
UNITS = 10_000
"""Of a loss, which is a negated logprob, in one nat."""
MOST_LOSS = 500 * UNITS
_WIDTH = 1 + 2 * TOP

Word = Annotated[str, Field(pattern="^[a-z_]{1,20}$")]
Numbers = Annotated[str, Field(pattern="^[0-9]{1,9}(?: [0-9]{1,9})*$")]
"""As text they take less room than in a list."""


def written(numbers: Iterable[int]) -> str:
    return " ".join(map(str, numbers))


def numbers_in(text: str) -> list[int]:
    return list(map(int, text.split()))


class Position(NamedTuple):
    loss: int
    """Of the answer's token."""
    top: dict[int, int]
    """The losses of the likeliest tokens."""

    @property
    def best(self) -> set[int]:
        """More than one where they tie."""
        least = min(self.top.values())
        return {token for token, loss in self.top.items() if loss == least}

    def numbers(self) -> list[int]:
        return [self.loss, *self.top, *self.top.values()]


def positions_in(scores: str) -> list[Position]:
    flat = numbers_in(scores)
    rows = (flat[at : at + _WIDTH] for at in range(0, len(flat), _WIDTH))
    return [Position(row[0], dict(zip(row[1 : 1 + TOP], row[1 + TOP :], strict=True))) for row in rows]


class Head(RecordLine):
    kind: Literal["drift"]
    probe: Drift
    cases: Digest | None = None
    """The SHA-256 of its `cases_file`."""
    reference: Digest | None = None


class Rendering(RecordLine):
    """What the chat template made of one fixed chat."""

    tokens: Count
    ids: Digest
    undated: Digest | None = None
    """Where it holds the day's date: the digest of its text without that."""


class Setup(RecordLine):
    texts: Digest
    """Of all that was asked."""
    tokenizer: Digest
    """Of the ids that those texts have."""
    chats: Annotated[dict[Word, Rendering | None], Field(min_length=1, max_length=20)]
    """None for a chat that the server does not accept."""

    def unlike(self, other: "Setup") -> str | None:
        """What keeps the two from being compared."""
        if self.texts != other.texts or self.chats.keys() != other.chats.keys():
            return "prompts"
        return "tokenizer" if self.tokenizer != other.tokenizer else None


class Setups(RecordLine):
    line: Literal["setup"] = "setup"
    own: Setup
    reference: Setup | None = None


class Decoded(RecordLine):
    """This server's own answer, as far as it has the history that was scored: up to the first token that differs."""

    at: Count
    token: Count
    top: Numbers


class Scored(RecordLine):
    line: Literal["prompt"] = "prompt"
    prompt: Numbers
    answer: Numbers
    own: Numbers
    reference: Numbers | None = None
    decoded: Decoded | None = None

    @property
    def length(self) -> int:
        return self.answer.count(" ") + 1

    @model_validator(mode="after")
    def _has_every_position(self) -> Self:
        for scores in filter(None, (self.own, self.reference)):
            if scores.count(" ") + 1 != self.length * _WIDTH or max(numbers_in(scores)[::_WIDTH]) > MOST_LOSS:
                raise ValueError("its scores do not fit its answer")
        if (self.decoded is None) != (self.reference is None) or (self.decoded and self.decoded.at >= self.length):
            raise ValueError("what was decoded does not fit its answer")
        return self


class Stopped(RecordLine):
    line: Literal["stopped"]
    cause: Word
    detail: str


Line = Annotated[Setups | Scored | Stopped, Field(discriminator="line")]
