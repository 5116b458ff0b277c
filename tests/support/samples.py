"""Files of every format that a user can bring, each with the source that reads it."""

import json
from typing import NamedTuple

from tests.collectors.parsers.logs.composed import LOGS, opening, saved
from tests.collectors.parsers.results.test_lm_eval import RESULT
from tests.collectors.parsers.telemetry.test_nvidia_smi import CLEAN
from tests.support.shared_data import FIXTURES


class Sample(NamedTuple):
    source: dict
    content: bytes


def _sample(format, content, **paths):
    selectors = {"facts": {name: {"path": path} for name, path in paths.items()}} if paths else {}
    return Sample({"format": format, **selectors}, content.encode() if isinstance(content, str) else content)


SAMPLES = [
    _sample("vllm", (FIXTURES / "cache-256m.log").read_bytes()),
    _sample("vllm", (FIXTURES / "cache-8m.log").read_bytes()),
    _sample("vllm", saved(opening(arguments="'model': 'acme/base-7b', 'runner': <Runner.AUTO: 1>"))),
    _sample("vllm", saved(opening(arguments="'model': 'acme/base-7b', 'dtype': 'bfl"))),
    *(_sample(engine, saved(lines)) for engine, lines in LOGS.values()),
    _sample("vllm-bench", (FIXTURES / "bench.json").read_bytes()),
    _sample("prometheus", (FIXTURES / "metrics.prom").read_bytes()),
    _sample("lm-eval", json.dumps(RESULT)),
    _sample("nvidia-smi", CLEAN + "a remark between the rows\n"),
    _sample("json", '{"score": 0.5, "rows": [1, 2]}', score="$.score", absent="$.nothing", several="$.rows[*]"),
    _sample("jsonl", '{"ok": true}\n{"ok": false}\n', first="$[0].ok", absent="$[5].ok"),
]
