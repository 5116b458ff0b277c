"""What a server's responses hold, whole or as a stream of events. Whatever is wrong with one is an AttemptError."""

import re
from collections.abc import Iterator
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from collectors.live.probes.attempt import AttemptError
from collectors.parsers.records.probe_figures import FINISHED, Count
from ledger import limits

_CUT_SHORT = ("abort", "error", "content_filter", "repetition")
_ERROR_EVENT = re.compile(rb"error:|event: ?error(?:\s|$)")
_FOR_LENGTH = re.compile(
    r"context[ _](?:length|size|window)|max(?:imum)?[ _]model[ _]len|too many tokens|(?:prompt|input) is too long",
    re.IGNORECASE,
)


class Shape(BaseModel):
    """The part of a response that we read. Servers add keys freely."""

    model_config = ConfigDict(strict=True, defer_build=True)


class Usage(Shape):
    prompt_tokens: Count
    completion_tokens: Count


class Tokens(Shape):
    tokens: Annotated[list[Count], Field(min_length=1)]


class Function(Shape):
    name: str | None = None
    arguments: str | None = None


class _CallDelta(Shape):
    index: int = 0
    function: Function | None = None


class Delta(Shape):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_CallDelta] | None = None


class Choice(Shape):
    text: str | None = None
    delta: Delta | None = None
    message: Delta | None = None
    finish_reason: str | None = None

    @property
    def has_output(self) -> bool:
        """A chat's first event, with only the role, has none."""
        said = self.delta
        return bool(
            self.text or (said and (said.content or said.reasoning or said.reasoning_content or said.tool_calls))
        )


class Chunk(Shape):
    choices: list[Choice] | None = None
    usage: Usage | None = None
    error: JsonValue = None
    object: JsonValue = None


S = TypeVar("S", bound=Shape)


def parse(data: bytes, shape: type[S]) -> S:
    try:
        return shape.model_validate_json(data)
    except ValidationError:
        said = data[: limits.MIB].decode(errors="replace")
        raise AttemptError("bad_response", "the response is not in the API's form", said=said) from None


def is_for_length(failure: AttemptError) -> bool:
    """Whether the server refused a request because its prompt has too many tokens."""
    return failure.status in (400, 413, 422) and _FOR_LENGTH.search(failure.said) is not None


class Stream:
    """Server-sent events, which this API puts on one line each."""

    def __init__(self) -> None:
        self.is_done = False
        self.finish_reason: str | None = None
        self.usage: Usage | None = None
        self._rest = bytearray()

    def choices(self, piece: bytes) -> Iterator[Choice]:
        """Those that the next bytes complete."""
        for part in piece.splitlines(keepends=True):
            self._rest += part
            if part.endswith((b"\n", b"\r")) and not self.is_done:
                line = bytes(self._rest)
                self._rest.clear()
                if choice := self._take(line):
                    yield choice

    def only_choice(self, response: bytes) -> Choice | None:
        """Of an answer that was not streamed."""
        choice = self._take(b"data:" + response)
        self.is_done = True
        return choice

    def is_only_tokens(self, piece: bytes) -> bool:
        """Whether the next bytes are whole events from the middle of an answer, which need not be read to time it."""
        is_whole = not self._rest and piece.endswith(b"\n\n")
        return is_whole and piece.count(b"\n") == 2 * piece.count(b'"finish_reason":null') and b"error" not in piece

    def require_whole(self) -> None:
        if not self.is_done:
            raise AttemptError("broke_off", "the stream ended before its last event")
        if self.finish_reason not in FINISHED:
            raise AttemptError("broke_off", "the server ended the answer before the model did")

    def _take(self, line: bytes) -> Choice | None:
        data = line[5:].strip() if line.startswith(b"data:") else b""
        self.is_done = data == b"[DONE]"
        chunk = parse(data, Chunk) if data and not self.is_done else None
        if (chunk.error or chunk.object == "error") if chunk else _ERROR_EVENT.match(line):
            raise AttemptError(
                "broke_off", "the stream ended in an error", said=(data or line).decode(errors="replace")
            )
        if not chunk:
            return None
        self.usage = chunk.usage or self.usage
        choice = chunk.choices[0] if chunk.choices else None
        if choice and (reason := choice.finish_reason) and self.finish_reason not in _CUT_SHORT:
            self.finish_reason = reason if reason in (*FINISHED, *_CUT_SHORT) else "other"
        return choice
