"""The chat probe: each case is asked `repeat` times, and its answer checked."""

import time
from collections.abc import Iterator
from itertools import product

from collectors.live.probes import cases, checks
from collectors.live.probes.attempt import AttemptError, Record, head, ms_since
from collectors.live.probes.reply import Reply, check_request
from collectors.live.probes.target import Target
from ledger.errors import InputError
from ledger.plan.probes import Case, Chat


def inputs(probe: Chat, read: cases.Read) -> None:
    check_request(probe, () if probe.api == "chat" else ("prompt", "echo"))
    for case in cases.load(probe, read):
        if probe.api == "completions" and (case.system or case.images or case.tools or probe.request.get("tools")):
            raise InputError("api: completions take a prompt alone, with no system, images or tools")


def records(probe: Chat, target: Target) -> Iterator[Record]:
    asked = cases.load(probe, target.inputs.__getitem__)
    yield head(probe, len(asked) * probe.repeat) | {"sampled": probe.is_sampled}
    for attempt, (number, case) in product(range(1, probe.repeat + 1), enumerate(asked, 1)):
        yield {"case": number, "attempt": attempt} | _attempt(case, probe, target)


def _attempt(case: Case, probe: Chat, target: Target) -> Record:
    is_chat = probe.api == "chat"
    body: Record = {"messages": cases.messages(case, target.inputs.__getitem__)} if is_chat else {"prompt": case.prompt}
    body |= {"max_tokens": probe.max_tokens, **probe.request}
    if case.tools:
        body["tools"] = [*case.tools]
    reply, failure, start = Reply(), None, time.monotonic()
    try:
        reply.receive(target, body, start + probe.timeout_s, probe.stream)
        checks.judge(case, body.get("tools"), reply)
    except AttemptError as error:
        failure = error
    return {"ms": ms_since(start)} | reply.record(failure, probe.keep_text, target)
