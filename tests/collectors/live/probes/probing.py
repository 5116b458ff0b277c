"""Running a probe against the stand-in server, and reading its record."""

import io
import os
import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter

from collectors.live.interruption import Interruption
from collectors.live.probes import registry
from collectors.live.probes.target import Target
from collectors.live.samplers.sampler import Peaks
from collectors.parsers.formats import format_named
from ledger import strict_json
from ledger.plan.probes import Probe
from ledger.plan.sources import Source
from tests.support.services import stand_in_server

_PROBE = TypeAdapter(Probe)


@contextmanager
def serving(*options, server=stand_in_server):
    """The URL of a stand-in on a free port of the loopback interface."""
    environment = {name: value for name, value in os.environ.items() if name != "VLLM_API_KEY"}
    command = [sys.executable, "-I", "-S", server.__file__, "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        try:
            port = next(int(line.split()[-1]) for line in process.stdout if line.startswith(b"stand-in port:"))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def probe(kind, **keys):
    return _PROBE.validate_python({"kind": kind, **keys})


def target(url="http://127.0.0.1:8000", **changes):
    usual = {
        "model": stand_in_server.MODEL,
        "context_tokens": 512,
        "api_key": None,
        "secrets": [],
        "launched_at": None,
        "peaks_since": lambda start: Peaks(3, 1.5, None),
        "plan_folder": Path("/plans"),
        "inputs": {},
        "interruption": Interruption(),
        "mark": Path("/runs", secrets.token_hex()),
        "is_serving": lambda: True,
        "surroundings": dict,
        "show_load": lambda reading: None,
    }
    return Target(url=url, **usual | changes)


def stored(records):
    return b"".join(strict_json.dumps(record) + b"\n" for record in records)


def read(data):
    [reading] = format_named("probe").parse(io.BytesIO(data), Source(format="probe"))
    return reading


def facts(records):
    return {fact.name: fact.value for fact in read(stored(records)).facts}


def run(probe, target):
    """The attempts, and the facts of the whole record."""
    registry.inputs(probe, target.inputs.__getitem__)
    records = list(registry.records(probe, target))
    found = facts(records)
    assert found.keys() <= set(registry.facts_of(probe))
    assert found["planned"] == len(records) - 1
    return records[1:], found


def causes(attempts):
    return [attempt.get("cause") for attempt in attempts]
