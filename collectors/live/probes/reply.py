"""A chat or a plain completion: asking for it, reading it, and what a record keeps of it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from collectors.live.probes import client
from collectors.live.probes.attempt import AttemptError, Record, ms_since
from collectors.live.probes.cleaning import clean_tail
from collectors.live.probes.responses import Choice, Delta, Function, Stream, Usage
from collectors.live.probes.target import Target
from collectors.privacy.credentials import mask_text
from ledger.errors import InputError
from ledger.plan.probes import Chat, Load, Needle

KEPT_CHARACTERS = 100_000

_OWN_KEYS = ("model", "messages", "stream", "stream_options", "n")


def check_request(probe: Chat | Needle | Load, more_keys: Sequence[str] = ()) -> None:
    for key in (*_OWN_KEYS, *more_keys):
        if key in probe.request:
            raise InputError(f"request.{key}: the probe sets that itself; remove it")


@dataclass
class Reply:
    """Filled in as the stream arrives, so that a failed attempt still tells how far it got."""

    ttft_ms: int | None = None
    _stream: Stream = field(default_factory=Stream)
    _content: list[str] = field(default_factory=list)
    _calls: dict[int, list[Function]] = field(default_factory=dict)

    @property
    def usage(self) -> Usage | None:
        return self._stream.usage

    @property
    def text(self) -> str:
        return "".join(self._content)

    @property
    def calls(self) -> list[tuple[str, str]]:
        """The name and the arguments, still as text, of each tool call."""
        return [
            ("".join(part.name or "" for part in parts), "".join(part.arguments or "" for part in parts))
            for parts in self._calls.values()
        ]

    def receive(self, target: Target, body: Record, deadline: float, is_streamed: bool = True) -> None:
        """Returns only if all of the answer came, and in a chat the model itself ended it."""
        path = "/v1/chat/completions" if "messages" in body else "/v1/completions"
        (self._read_stream if is_streamed else self._read_at_once)(target, path, body, deadline)
        self._stream.require_whole()
        if "messages" not in body:  # a model may go on with a text for ever
            return
        # A server may say "tool_calls" of any answer with a call in it, even one that it cut off.
        spent = self.usage is not None and self.usage.completion_tokens == body["max_tokens"]
        if (reason := self._stream.finish_reason) == "length" or (reason == "tool_calls" and spent):
            raise AttemptError("out_of_tokens", "the answer was cut off at the token limit")

    def _read_at_once(self, target: Target, path: str, body: Record, deadline: float) -> None:
        with client.post(target, path, body, deadline) as (sent, pieces):
            choice = self._stream.only_choice(b"".join(pieces))
        if choice and (message := choice.message or (choice.text is not None and Delta(content=choice.text))):
            self.ttft_ms = ms_since(sent)
            self._content.append(message.content or "")
            self._calls = {at: [call.function or Function()] for at, call in enumerate(message.tool_calls or ())}

    def _read_stream(self, target: Target, path: str, body: Record, deadline: float) -> None:
        body = body | {"stream": True, "stream_options": {"include_usage": True}}
        with client.post(target, path, body, deadline) as (sent, pieces):
            for piece in pieces:
                for choice in self._stream.choices(piece):
                    self._take(choice)
                    if self.ttft_ms is None and (choice.has_output or choice.finish_reason == "stop"):
                        self.ttft_ms = ms_since(sent)
                if self._stream.is_done:
                    break

    def _take(self, choice: Choice) -> None:
        delta = choice.delta or Delta(content=choice.text)
        self._content.append(delta.content or "")
        for call in delta.tool_calls or ():
            self._calls.setdefault(call.index, []).append(call.function or Function())

    def record(self, failure: AttemptError | None, keep_text: bool, target: Target) -> Record:
        record = target.outcome(failure) | {"ttft_ms": self.ttft_ms, "finish_reason": self._stream.finish_reason}
        record |= self.usage.model_dump() if self.usage else {}
        calls = json.dumps(self.calls, ensure_ascii=False) if self.calls else ""
        for name, text in (("text", self.text), ("tool_calls", calls)):
            if text:
                record[f"{name}_sha256"] = hashlib.sha256(text.encode()).hexdigest()
            if text and keep_text:
                record[name] = mask_text(text[: 2 * KEPT_CHARACTERS], target.credentials)[:KEPT_CHARACTERS]
        if keep_text and failure and failure.said:
            record["error"] = clean_tail(failure.said, target)
        return record
