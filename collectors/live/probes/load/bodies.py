"""The body of each request. No two start alike, so no prefix cache helps, beyond what the plan asks to share."""

import json
import random
from collections.abc import Iterator
from itertools import cycle

from pydantic import JsonValue

from collectors.live.probes.load.job import Job, Material
from ledger.plan.probes import Load

OPENING = "Note:"
"""Before a chat's words, so that each follows a space."""


def bodies(job: Job) -> Iterator[bytes]:
    probe = job.probe
    fixed = probe.request | {
        "model": job.model,
        "max_tokens": probe.output_tokens,
        "ignore_eos": True,
        "stream": True,
        # A token may have no text, as the model's end token has none. The running count still shows that it came.
        "stream_options": {"include_usage": True, "continuous_usage_stats": True},
    }
    for prompt in (_own if job.material.cases else _made_up)(probe, job.material):
        yield json.dumps(fixed | prompt, separators=(",", ":")).encode()


def as_chat(text: str, system: str | None = None) -> dict[str, JsonValue]:
    turns = (("system", system), ("user", text))
    return {"messages": [{"role": role, "content": content} for role, content in turns if content is not None]}


def _made_up(probe: Load, material: Material) -> Iterator[dict[str, JsonValue]]:
    fresh = (probe.input_tokens or 0) - material.overhead - probe.shared_tokens
    parts: list[JsonValue] = [*(material.words or material.ids)]
    prefix = random.choices(parts, k=probe.shared_tokens)
    while True:
        drawn = prefix + random.choices(parts, k=fresh)
        yield as_chat(" ".join(map(str, [OPENING, *drawn]))) if material.words else {"prompt": drawn}


def _own(probe: Load, material: Material) -> Iterator[dict[str, JsonValue]]:
    """A cache's blocks are known by all that comes before them, so a random number in front makes the whole new."""
    for system, text in cycle(random.sample(material.cases, len(material.cases))):
        number = f"{random.randrange(10**11, 10**12)}\n"
        if system is None or probe.shared_prefix == "system":
            text = number + text
        else:
            system = number + system
        yield as_chat(text, system) if probe.is_chat else {"prompt": text if system is None else f"{system}\n\n{text}"}
