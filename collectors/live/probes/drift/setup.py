"""What token ids bypass: a server's tokenizer and its chat template. Only counts and digests are kept of them."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from collectors.live.probes import client
from collectors.live.probes.attempt import AttemptError, Record
from collectors.live.probes.drift.texts import CHATS, FOR_THE_TOKENIZER
from collectors.live.probes.responses import Shape, Usage
from collectors.live.probes.target import Target
from collectors.parsers.records.drift_lines import Rendering, Setup
from collectors.parsers.records.probe_figures import Count
from ledger.model import digest_of

_NOT_ACCEPTED = (400, 404, 422, 501)
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%m/%d/%Y", "%d/%m/%Y")


class _Chat(Shape):
    usage: Usage
    prompt_token_ids: list[Count] | None = None


class _Text(Shape):
    prompt: str


def setup_of(target: Target, prompts: Sequence[str], timeout_s: float) -> Setup:
    """Raises AttemptError."""
    texts = [*FOR_THE_TOKENIZER, *prompts]
    ids = [client.tokenize(target, {"prompt": text}, time.monotonic() + timeout_s) for text in texts]
    return Setup(
        texts=digest_of([*texts, *CHATS.values()]),
        tokenizer=digest_of([[*each] for each in ids]),
        chats={name: _rendering(target, chat, time.monotonic() + timeout_s) for name, chat in CHATS.items()},
    )


def _rendering(target: Target, chat: Record, deadline: float) -> Rendering | None:
    """The chat is really sent, because /tokenize knows nothing of tool parsers."""
    body = chat | {"max_tokens": 1, "temperature": 0, "return_token_ids": True}
    try:
        answer = client.ask(target, "/v1/chat/completions", body, deadline, _Chat)
    except AttemptError as error:
        if error.status in _NOT_ACCEPTED:
            return None
        raise
    ids = answer.prompt_token_ids or client.tokenize(target, chat, deadline)
    rendering = Rendering(tokens=answer.usage.prompt_tokens, ids=digest_of([*ids]))
    with suppress(AttemptError):  # the ids then decide alone
        text = client.ask(target, "/detokenize", {"tokens": [*ids]}, deadline, _Text).prompt
        if (undated := without_today(text, datetime.now(UTC))) != text:
            rendering.undated = digest_of(undated)
    return rendering


def without_today(text: str, now: datetime) -> str:
    """The server may be in any time zone, and some templates also name the day before."""
    for form in _DATES:
        days = [now + timedelta(days=shift) for shift in range(-2, 2)]
        forms = [f"{weekday}{each}" for weekday in ("%A, ", "") for each in (form, form.replace("%d", "%-d"))]
        spelled = "|".join(re.escape(day.strftime(each)) for each in forms for day in days)
        text = re.sub(rf"(?<![0-9])(?:{spelled})(?![0-9])", form, text)
    return text
