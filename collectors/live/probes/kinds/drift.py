"""The drift probe: it records how a server scores its own answers, or scores those of an earlier recording."""

import hashlib
import io
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from collectors.live.probes import cases, client
from collectors.live.probes.attempt import AttemptError, Record
from collectors.live.probes.drift import scoring, texts
from collectors.live.probes.drift.setup import setup_of
from collectors.live.probes.target import Target
from collectors.parsers.records import drift_record
from collectors.parsers.records.drift_lines import Scored, Setups, numbers_in, written
from collectors.privacy.credentials import mask_stream, mask_text
from ledger.errors import InputError
from ledger.plan.probes import Case, Drift
from ledger.wording import count

_AT_ONCE = 16
"""Answers that are generated together. Each is scored alone, since a batch would move the logprobs."""


def inputs(probe: Drift, read: cases.Read) -> None:
    if probe.cases_file is not None and not probe.keep_text:
        raise InputError("cases_file: the record holds token ids, which give your prompts away; set keep_text = true")
    if (found := len(_cases(probe, read))) < probe.prompts:
        if probe.cases_file is None:
            raise InputError(f"prompts: {found} are built in; lower it, or name a cases_file")
        raise InputError(f"prompts: {probe.cases_file} has only {count(found, 'case')}; set prompts = {found}")


def records(probe: Drift, target: Target) -> Iterator[Record]:
    """It ends at the first failure, after which there could be no figure."""
    head: Record = {"kind": probe.kind, "started": datetime.now(UTC).isoformat(), "probe": probe.terms()}
    if probe.cases_file is not None:
        head["cases"] = hashlib.sha256(target.inputs[probe.cases_file]).hexdigest()
    if target.reference is not None:
        head["reference"] = hashlib.sha256(target.reference).hexdigest()
    yield head
    try:
        for line in _lines(probe, target):
            yield line.model_dump(exclude_none=True)
    except AttemptError as error:
        yield {"line": "stopped"} | target.outcome(error)


def _cases(probe: Drift, read: cases.Read) -> list[Case]:
    if probe.cases_file is None:
        return [Case(prompt=prompt) for prompt in texts.PROMPTS[: probe.prompts]]
    data = read(probe.cases_file)
    own = cases.prompts(probe.cases_file, lambda name: data, probe.kind)
    numbers: dict[str, int] = {}
    for number, case in enumerate(own[: probe.prompts], 1):
        if not case.prompt.strip():
            raise InputError(f"cases_file: case {number} has an empty prompt")
        if (first := numbers.setdefault(_text(case), number)) != number:
            raise InputError(f"cases_file: case {number} repeats case {first}, and would count twice; remove it")
    lines: list[int] = []
    if b"".join(mask_stream(io.BytesIO(data), lines)) and lines:
        raise InputError(f"cases_file: line {lines[0]} seems to hold a credential, which token ids keep; remove it")
    return own[: probe.prompts]


def _text(case: Case) -> str:
    return f"{case.system}\n\n{case.prompt}" if case.system else case.prompt


def _lines(probe: Drift, target: Target) -> Iterator[Setups | Scored]:
    def deadline() -> float:
        return time.monotonic() + probe.timeout_s

    asked, earlier = _cases(probe, target.inputs.__getitem__), _reference(probe, target)
    if probe.cases_file and any(mask_text(text, target.credentials) != text for text in map(_text, asked)):
        raise AttemptError("unfit", "a prompt holds one of this run's credentials, and token ids cannot be masked")
    setup = setup_of(target, [*map(_text, asked)], probe.timeout_s)
    setups = Setups(own=setup, reference=earlier.setups.own if earlier and earlier.setups else None)
    yield setups
    if setups.reference and setup.unlike(setups.reference):
        return
    if earlier:
        prompts = [numbers_in(each.prompt) for each in earlier.prompts]
    else:
        as_chats = probe.cases_file is not None and setup.chats["plain"] is not None
        prompts = [client.tokenize(target, _to_tokenize(case, as_chats, target), deadline()) for case in asked]
    if (needed := max(map(len, prompts)) + probe.tokens + 1) > (limit := target.context_tokens or needed):
        why = f"the longest prompt and its answer need a context of {needed:,} tokens, and this server's is {limit:,}"
        raise AttemptError("no_room", f"{why}; lower tokens")
    for first in range(0, len(prompts), _AT_ONCE):
        answers = scoring.generate(target, prompts[first : first + _AT_ONCE], probe.tokens, deadline())
        for at, own in enumerate(answers, first):
            theirs = earlier.prompts[at] if earlier else None
            answer = numbers_in(theirs.answer) if theirs else own.ids
            yield Scored(
                prompt=written(prompts[at]),
                answer=written(answer),
                own=scoring.score(target, prompts[at], answer, deadline()),
                reference=theirs.own if theirs else None,
                decoded=scoring.decoded(own, answer) if theirs else None,
            )


def _to_tokenize(case: Case, as_chat: bool, target: Target) -> Record:
    return {"messages": cases.messages(case, target.inputs.__getitem__)} if as_chat else {"prompt": _text(case)}


def _reference(probe: Drift, target: Target) -> drift_record.Recording | None:
    if target.reference is None:
        return None
    with suppress(InputError):
        recording = drift_record.read(io.BytesIO(target.reference))
        if recording.is_whole and recording.head.probe.terms() == probe.terms():
            return recording
    raise AttemptError("unfit", "the reference is no whole recording of this probe; retract the run that made it")
