"""Generating from token ids, and scoring them. Whatever is wrong with an answer is an AttemptError."""

import math
import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from collectors.live.probes import client
from collectors.live.probes.attempt import AttemptError, Record
from collectors.live.probes.responses import Shape, is_for_length
from collectors.live.probes.target import Target
from collectors.parsers.records.drift_lines import MOST_LOSS, TOP, UNITS, Decoded, Position, written

_ID = re.compile(r"(?:token_id:)?([0-9]{1,9})")
_LEAST_TOP_LOGPROB = -17  # of an even choice among 2^24 tokens
# A model's generation_config.json may set a penalty, which would move the greedy token.
_GREEDY: Record = {"temperature": 0, "repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
_NEEDS_VLLM = "the drift probe needs vLLM's API"


class _Logprob(Shape):
    logprob: float | None = None


class _Steps(Shape):
    top_logprobs: list[dict[str, float | None] | None] | None = None


class Choice(Shape):
    index: int = 0
    finish_reason: str | None = None
    stop_reason: int | str | None = None
    token_ids: list[Annotated[int, Field(ge=0, lt=10**9)]] | None = None
    logprobs: _Steps | None = None
    prompt_logprobs: list[dict[str, _Logprob] | None] | None = None

    @property
    def ids(self) -> list[int]:
        return self.token_ids or []


class _Completion(Shape):
    choices: Annotated[list[Choice], Field(min_length=1)]


def generate(target: Target, prompts: Sequence[list[int]], tokens: int, deadline: float) -> list[Choice]:
    body: Record = {"prompt": [[*each] for each in prompts], "max_tokens": tokens, "ignore_eos": True, "logprobs": TOP}
    body |= {"return_token_ids": True, "return_tokens_as_token_ids": True}
    answers = sorted(_complete(target, body, deadline), key=lambda choice: choice.index)
    if [each.index for each in answers] != [*range(len(prompts))]:
        raise AttemptError("bad_response", f"{len(prompts)} prompts did not get one answer each")
    for each in answers:
        if not (ids := each.ids):
            raise AttemptError("no_logprobs", f"an answer came without token ids; {_NEEDS_VLLM}")
        is_at_a_stop_token = each.stop_reason == ids[-1] and len(ids) < tokens  # those hold in spite of ignore_eos
        if len(ids) != tokens and not is_at_a_stop_token:
            raise AttemptError("short_count", f"an answer has {len(ids):,} tokens, and {tokens:,} were asked for")
    return answers


def decoded(own: Choice, answer: list[int]) -> Decoded:
    """At the first token that differs from the answer, or else at the last."""
    pairs = list(zip(own.ids, answer, strict=False))
    at = next((at for at, (ours, theirs) in enumerate(pairs) if ours != theirs), len(pairs) - 1)
    steps = own.logprobs.top_logprobs if own.logprobs else []
    if not steps or len(steps) != len(own.ids):
        raise AttemptError("no_logprobs", "an answer came without logprobs for each of its tokens")
    return Decoded(at=at, token=own.ids[at], top=written(_likeliest(_by_id(steps[at] or {}))))


def score(target: Target, prompt: list[int], answer: list[int], deadline: float) -> str:
    """Of the answer's positions. Such a request reads no prefix cache."""
    body: Record = {"prompt": [*prompt, *answer], "max_tokens": 1, "prompt_logprobs": TOP}
    rows = _complete(target, body, deadline)[0].prompt_logprobs
    if not rows:
        raise AttemptError("no_logprobs", f"the server gave no prompt_logprobs; {_NEEDS_VLLM}")
    if len(rows) != (sent := len(prompt) + len(answer)):
        raise AttemptError("short_count", f"the server scored {len(rows):,} tokens, and {sent:,} were sent")
    positions = (_position(token, row or {}) for token, row in zip(answer, rows[len(prompt) :], strict=True))
    return written(number for position in positions for number in position.numbers())


def _position(token: int, row: dict[str, _Logprob]) -> Position:
    logprobs = _by_id({key: each.logprob for key, each in row.items()})
    if token not in logprobs:
        raise AttemptError("no_logprobs", "a position lacks the logprob of the token that was sent")
    if not _LEAST_TOP_LOGPROB < max(logprobs.values()) < 0.01 or sum(map(math.exp, logprobs.values())) > 1.02:
        raise AttemptError("logits", "the server's scores are no logprobs; leave --logprobs-mode out")
    losses = {each: max(0, round(-logprob * UNITS)) for each, logprob in logprobs.items()}
    return Position(losses[token], {each: losses[each] for each in _likeliest(logprobs)})


def _by_id(row: dict[str, float | None]) -> dict[int, float]:
    found = {}
    for key, logprob in row.items():
        if logprob is None or not -MOST_LOSS <= logprob * UNITS < math.inf:  # vLLM writes -9999 for minus infinity
            raise AttemptError("no_logprobs", "a logprob is null, NaN or infinite; the model's numbers may overflow")
        if named := _ID.fullmatch(key):
            found[int(named[1])] = logprob
    if len(found) < TOP:
        raise AttemptError("no_logprobs", f"a position lists fewer than {TOP} tokens by their ids; {_NEEDS_VLLM}")
    return found


def _likeliest(logprobs: dict[int, float]) -> list[int]:
    return sorted(logprobs, key=lambda token: (-logprobs[token], token))[:TOP]


def _complete(target: Target, body: Record, deadline: float) -> list[Choice]:
    try:
        choices = client.ask(target, "/v1/completions", _GREEDY | body, deadline, _Completion).choices
    except AttemptError as error:
        if is_for_length(error):
            error.cause, error.detail = "no_room", "a prompt and its answer exceed the context; lower tokens"
        elif error.status and re.search(r"(?i)\bnan\b|out of range float", error.said):
            error.cause, error.detail = "no_logprobs", "a logprob is NaN; the model's numbers may overflow"
        elif error.status in (400, 422) and "logprobs" in error.said:
            why = f"the server refuses to give logprobs; it must be vLLM, with --max-logprobs of {TOP} or more"
            error.cause, error.detail = "no_logprobs", why
        raise
    if any(each.finish_reason not in ("length", "stop") for each in choices):
        raise AttemptError("broke_off", "the server ended an answer before the model did")
    return choices
