"""The needle probe: can the model find one sentence in a prompt that nearly fills its context?"""

import time
from collections.abc import Callable, Iterator
from itertools import product

from pydantic import JsonValue

from collectors.live.probes import client
from collectors.live.probes.attempt import AttemptError, Record, head, ms_since
from collectors.live.probes.cases import Read
from collectors.live.probes.filler import SENTENCE_WORDS, Filler
from collectors.live.probes.reply import Reply, check_request
from collectors.live.probes.target import Target
from ledger.errors import InputError
from ledger.plan.draws import DIGITS
from ledger.plan.probes import Needle

_QUESTION = "What is the secret number in the text above? Answer with the number only."
_SIZING_ROUNDS = 10
_NEAR_ENOUGH = 2  # tokens; a word may take several


def inputs(probe: Needle, read: Read) -> None:
    check_request(probe)
    if probe.context_tokens:
        try:
            _aim(probe, probe.context_tokens)
        except AttemptError as error:
            raise InputError(f"context_tokens: {error}") from None


def records(probe: Needle, target: Target) -> Iterator[Record]:
    yield head(probe, len(probe.depths) * probe.repeat)
    for number, (attempt, depth) in enumerate(product(range(1, probe.repeat + 1), probe.depths)):
        yield {"depth": depth, "attempt": attempt} | _attempt(str(number), depth, probe, target)


def _attempt(key: str, depth: float, probe: Needle, target: Target) -> Record:
    secret, filler = "".join(target.draws.choices(key, DIGITS, 8)), Filler(target.draws.under(key).seed)
    reply, failure, aim, start = Reply(), None, None, time.monotonic()
    deadline = start + probe.timeout_s
    template = client.template_keys(probe.request)

    def count(words: int) -> int:
        return len(client.tokenize(target, template | _prompt(filler.words(words), depth, secret), deadline))

    try:
        aim = _aim(probe, client.context_tokens(probe.context_tokens, target))
        prompt = _prompt(filler.words(_most_words(count, aim)), depth, secret)
        reply.receive(target, prompt | {"max_tokens": probe.output_reserve} | probe.request, deadline)
        _judge(reply, secret, aim)
    except AttemptError as error:
        failure = error
    record: Record = {"aimed_tokens": aim, "ms": ms_since(start)}
    return record | reply.record(failure, probe.keep_text, target) | target.draws.kept(key, DIGITS, secret)


def _aim(probe: Needle, context: int) -> int:
    if (aim := context - probe.output_reserve - probe.margin) <= 0:
        raise AttemptError(
            "no_room",
            f"a context of {context:,} tokens leaves no prompt beside output_reserve ({probe.output_reserve:,}) "
            f"and margin ({probe.margin:,}); lower them",
        )
    return aim


def _prompt(words: list[str], depth: float, secret: str) -> Record:
    at = round(depth * (len(words) // SENTENCE_WORDS)) * SENTENCE_WORDS
    text = " ".join([*words[:at], f"The secret number is {secret}.", *words[at:]])
    message: JsonValue = {"role": "user", "content": f"{text}\n\n{_QUESTION}"}
    return {"messages": [message]}


def _most_words(count: Callable[[int], int], aim: int) -> int:
    """The filler that brings the prompt nearest to `aim` tokens from below. Tokens grow almost in step with words."""
    if (bare := count(0)) > aim:
        raise AttemptError(
            "no_room", f"the question alone takes {bare:,} tokens of the {aim:,} that output_reserve and margin leave"
        )
    fits, too_many, words = 0, aim + 1, (aim - bare) // 2
    for _ in range(_SIZING_ROUNDS):
        if too_many - fits <= 1:
            break
        words = min(max(words, fits + 1), too_many - 1)
        tokens = count(words)
        if tokens > aim:
            too_many = words
        else:
            fits = words
            if aim - tokens <= _NEAR_ENOUGH:
                break
        words = words * (aim - bare) // max(tokens - bare, 1)
    return fits


def _judge(reply: Reply, secret: str, aim: int) -> None:
    if reply.usage is None:
        raise AttemptError("bad_response", "the server did not count the prompt's tokens")
    if (counted := reply.usage.prompt_tokens) < aim - max(aim // 100, 2 * _NEAR_ENOUGH):
        raise AttemptError("short_count", f"the server counted {counted:,} prompt tokens, not the {aim:,} aimed at")
    if secret not in reply.text:
        raise AttemptError("wrong_answer", "the answer lacks the secret")
