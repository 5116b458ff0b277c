"""Finding what a server's prompts can be made of, so that they have an exact length."""

import time
from contextlib import suppress

from collectors.live.probes import cases, client
from collectors.live.probes.attempt import AttemptError
from collectors.live.probes.filler import WORDS
from collectors.live.probes.load.bodies import OPENING, as_chat
from collectors.live.probes.load.job import Material
from collectors.live.probes.target import Target
from ledger.plan.probes import Load

LEAST_FRESH = 8
"""Tokens after a shared prefix. With fewer, prompts would repeat."""

_LEAST_VARIETY = 16
_PLAIN_IDS = range(1000, 10_000)  # past the reserved ids of every common vocabulary, and inside the smallest


def material(probe: Load, target: Target, deadline: float) -> Material:
    """Raises AttemptError."""
    if probe.cases_file is not None:
        own = cases.prompts(probe.cases_file, target.inputs.__getitem__)
        return Material(cases=[(case.system, case.prompt) for case in own])
    deadline = min(deadline, time.monotonic() + max(probe.timeout_s, 60))
    return _words(probe, target, deadline) if probe.is_chat else Material(ids=_ids(target, deadline))


def _ids(target: Target, deadline: float) -> list[int]:
    """Those of plain words, so that none is special. A gateway may offer no /tokenize."""
    with suppress(AttemptError):
        ids = set(client.tokenize(target, {"prompt": " ".join(WORDS), "add_special_tokens": False}, deadline))
        if len(ids) >= _LEAST_VARIETY:
            return sorted(ids)
    return list(_PLAIN_IDS)


def _words(probe: Load, target: Target, deadline: float) -> Material:
    template = client.template_keys(probe.request)

    def count(*words: str) -> int:
        return len(client.tokenize(target, template | as_chat(" ".join([OPENING, *words])), deadline))

    overhead = count()
    words = [word for word in WORDS if count(word, word) == overhead + 2]
    if len(words) < _LEAST_VARIETY or count(*words) != overhead + len(words):
        raise AttemptError(
            "no_room", "this tokenizer has too few words of one token; leave api out, or name a cases_file"
        )
    least = overhead + LEAST_FRESH + probe.shared_tokens
    if (probe.input_tokens or 0) < least:
        raise AttemptError("no_room", f"with this chat template, input_tokens must be at least {least:,}")
    return Material(words=words, overhead=overhead)
