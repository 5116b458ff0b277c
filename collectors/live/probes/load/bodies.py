"""The body of each request. No two start alike, so no prefix cache helps, beyond what the plan asks to share."""

import json
import random
from collections.abc import Iterator, Sequence
from itertools import count, cycle
from typing import Any, NamedTuple

from pydantic import JsonValue

from collectors.live.probes.attempt import Record
from collectors.live.probes.load.job import Job
from ledger.plan.draws import DIGITS, Part

OPENING = "Note:"
"""Before a chat's words, so that each follows a space."""


class Body(NamedTuple):
    data: bytes
    kept: Record
    """What its line in the record says of the prompt."""


def bodies(job: Job) -> Iterator[Body]:
    probe = job.probe
    fixed = probe.request | {
        "model": job.model,
        "max_tokens": probe.output_tokens,
        "ignore_eos": True,
        "stream": True,
        # A token may have no text, as the model's end token has none. The running count still shows that it came.
        "stream_options": {"include_usage": True, "continuous_usage_stats": True},
    }
    for prompt, kept in (_own if job.material.cases else _made_up)(job):
        yield Body(json.dumps(fixed | prompt, separators=(",", ":")).encode(), kept)


def as_chat(text: str, system: str | None = None) -> dict[str, JsonValue]:
    turns = (("system", system), ("user", text))
    return {"messages": [{"role": role, "content": content} for role, content in turns if content is not None]}


def _made_up(job: Job) -> Iterator[tuple[Record, Record]]:
    probe, material = job.probe, job.material
    fresh = (probe.input_tokens or 0) - material.overhead - probe.shared_tokens
    parts: list[Any] = material.words or material.ids
    prefix = job.draws.choices(f"{job.turn}.prefix", parts, probe.shared_tokens)
    for drawn, kept in _draws(job, parts, fresh):
        whole = prefix + drawn
        yield as_chat(" ".join([OPENING, *whole])) if material.words else {"prompt": whole}, kept


def _own(job: Job) -> Iterator[tuple[Record, Record]]:
    """A cache's blocks are known by all that comes before them, so a random number in front makes the whole new."""
    probe, cases = job.probe, cycle(random.sample(job.material.cases, len(job.material.cases)))
    for (system, text), (digits, kept) in zip(cases, _draws(job, DIGITS, 12), strict=True):
        number = "".join(digits) + "\n"
        if system is None or probe.shared_prefix == "system":
            text = number + text
        else:
            system = number + system
        whole = text if system is None else f"{system}\n\n{text}"
        yield as_chat(text, system) if probe.is_chat else {"prompt": whole}, kept


def _draws(job: Job, among: Sequence[Part], size: int) -> Iterator[tuple[list[Part], Record]]:
    """A record keeps the first of each level."""
    for number in count():
        chosen = job.draws.choices(key := f"{job.turn}.{number}", among, size)
        yield chosen, {} if number else job.draws.kept(key, among, chosen)
