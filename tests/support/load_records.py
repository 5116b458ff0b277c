"""Load records with times of our choosing."""

import io
import json

from collectors.parsers.formats import format_named
from ledger.plan.probes import Load
from ledger.plan.sources import Source

USUAL = {"requests": 100, "input_tokens": 64, "output_tokens": 11, "timeout_s": 9, "slo": {"ttft_ms": 100}}
MS = 1000


def load_probe(**keys):
    return Load.model_validate({key: value for key, value in {"kind": "load", **USUAL, **keys}.items() if value})


def request(at_ms, ttft_ms=50, tpot_ms=10, late_ms=0, phase="measured", **changes):
    due, first = at_ms * MS, (at_ms + ttft_ms) * MS
    last = first + 10 * tpot_ms * MS
    times = {"due_us": due, "sent_us": due + late_ms * MS, "first_us": first, "last_us": last, "end_us": last}
    counts = {"finish_reason": "length", "prompt_tokens": 64, "completion_tokens": 11}
    return {"line": "request", "phase": phase, **times, **counts, **changes}


def level(at, requests, purpose="listed", cpu_percent=10, samples=()):
    """Warmed up by the time 1,000 ms."""
    warmup = [request(0, phase="warmup"), request(200, phase="warmup")]
    use = [] if cpu_percent is None else [{"line": "client", "cpu_us": cpu_percent * 10**5, "wall_us": 10**7}]
    sampled = [{"line": "sample", **each} for each in samples]
    return [{"line": "level", "level": at, "purpose": purpose}, *warmup, *requests, *sampled, *use]


def steady(slow=0, count=100, **keys):
    """One after another. Of 100, at a share of 0.95, one slow request is met and ten are missed."""
    is_slow = {at * count // slow for at in range(slow)}
    return [request(1000 + 150 * at, **{"ttft_ms": 400} if at in is_slow else keys) for at in range(count)]


def lines_of(probe, *levels):
    return [{"kind": "load", "probe": probe.terms()}, *(line for lines in levels for line in lines)]


def record(probe, *levels):
    return "".join(json.dumps(line) + "\n" for line in lines_of(probe, *levels)).encode()


def read(data):
    [reading] = format_named("load").parse(io.BytesIO(data), Source(format="load"))
    return reading


def facts(probe, *levels):
    return {fact.name: fact.value for fact in read(record(probe, *levels)).facts}
