"""The boundary probe: is the context limit where it is said to be, to the token?"""

import time
from collections.abc import Iterator

from collectors.live.probes import client
from collectors.live.probes.attempt import AttemptError, Record, head, ms_since
from collectors.live.probes.cases import Read
from collectors.live.probes.filler import Filler
from collectors.live.probes.responses import Shape, Usage, is_for_length
from collectors.live.probes.target import Target
from ledger.errors import InputError
from ledger.plan.probes import Boundary

_CHECKS = ("under", "at", "over")
_OUTPUT_TOKENS = 8
_SMALLEST_CONTEXT = _OUTPUT_TOKENS + 2


class _Completion(Shape):
    usage: Usage


def inputs(probe: Boundary, read: Read) -> None:
    if probe.context_tokens and probe.context_tokens < _SMALLEST_CONTEXT:
        raise InputError(f"context_tokens: the probe needs at least {_SMALLEST_CONTEXT}")


def records(probe: Boundary, target: Target) -> Iterator[Record]:
    yield head(probe, len(_CHECKS))
    for check in _CHECKS:
        record: Record = {"check": check}
        failure, start = None, time.monotonic()
        try:
            _attempt(check, probe, target, start + probe.timeout_s, record)
        except AttemptError as error:
            failure = error
        yield record | {"ms": ms_since(start)} | target.outcome(failure)


def _attempt(check: str, probe: Boundary, target: Target, deadline: float, record: Record) -> None:
    if (limit := client.context_tokens(probe.context_tokens, target)) < _SMALLEST_CONTEXT:
        raise AttemptError("no_room", f"a context of {limit} tokens is too small to probe")
    prompt, output = {
        "under": (limit - 1 - _OUTPUT_TOKENS, _OUTPUT_TOKENS),
        "at": (limit - _OUTPUT_TOKENS, _OUTPUT_TOKENS),
        "over": (limit + 1, 1),
    }[check]
    record |= {"sent_tokens": prompt, "max_tokens": output}
    # Text would not tokenize to an exact length. Ids drawn from plain prose are valid, and none is special.
    prose = " ".join(Filler(target.draws.under(check).seed).words(200))
    ids = sorted(set(client.tokenize(target, {"prompt": prose, "add_special_tokens": False}, deadline)))
    chosen = target.draws.choices(check, ids, prompt)
    record |= target.draws.kept(check, ids, chosen)
    body: Record = {"prompt": [*chosen], "max_tokens": output, "ignore_eos": True}
    try:
        usage = client.ask(target, "/v1/completions", body, deadline, _Completion).usage
    except AttemptError as error:
        if check == "over" and is_for_length(error):
            record["status"] = error.status
            return
        raise
    record |= usage.model_dump()
    if check == "over":
        raise AttemptError("not_refused", f"a prompt of {prompt:,} tokens was served, with a limit of {limit:,}")
    if (usage.prompt_tokens, usage.completion_tokens) != (prompt, output):
        served = f"{usage.prompt_tokens:,} + {usage.completion_tokens:,}"
        raise AttemptError("short_count", f"the server counted {served} tokens, not {prompt:,} + {output:,}")
