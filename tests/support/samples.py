"""Files of every format that a user can bring, each with the source that reads it."""

import json
from typing import NamedTuple

from tests.collectors.parsers.logs.composed import LOGS, opening, saved
from tests.collectors.parsers.results.test_lm_eval import RESULT
from tests.collectors.parsers.telemetry.samples import GPU_FILES
from tests.support import drift_records, load_tools
from tests.support.load_records import level, load_probe, record, steady
from tests.support.shared_data import FIXTURES


class Sample(NamedTuple):
    source: dict
    content: bytes


def _sample(format, content, **paths):
    selectors = {"facts": {name: {"path": path} for name, path in paths.items()}} if paths else {}
    return Sample({"format": format, **selectors}, content.encode() if isinstance(content, str) else content)


# The last of each format is one that every release with that format can read.
SAMPLES = [
    _sample("vllm", (FIXTURES / "cache-256m.log").read_bytes()),
    _sample("vllm", (FIXTURES / "cache-8m.log").read_bytes()),
    _sample("vllm", saved(opening(arguments="'model': 'acme/base-7b', 'runner': <Runner.AUTO: 1>"))),
    _sample("vllm", saved(opening(arguments="'model': 'acme/base-7b', 'dtype': 'bfl"))),
    *(_sample(engine, saved(lines)) for engine, lines in LOGS.values()),
    *(_sample(format, content) for format, content in load_tools.FORMS.values()),
    _sample("vllm-bench", (FIXTURES / "bench.json").read_bytes()),
    _sample("prometheus", (FIXTURES / "metrics.prom").read_bytes()),
    _sample("lm-eval", json.dumps(RESULT)),
    *(_sample(format, content) for format, content in GPU_FILES),
    _sample("json", '{"score": 0.5, "rows": [1, 2]}', score="$.score", absent="$.nothing", several="$.rows[*]"),
    _sample("jsonl", '{"ok": true}\n{"ok": false}\n', first="$[0].ok", absent="$[5].ok"),
    *(_sample("drift", content) for content in drift_records.samples()),
    _sample(
        "load",
        record(
            load_probe(concurrency=[1, 2, 4, 8]),
            level(1, steady(slow=1), samples=[{"at_us": at * 10**6, "waiting": at, "power_w": 90} for at in (0, 2)]),
            level(2, steady(slow=5), cpu_percent=95),
            level(4, steady(slow=50, cause="refused")),
            level(8, steady(count=9), cpu_percent=None),
        ),
    ),
]
