"""A plan with a baseline, whose runs each bring one latency."""

import itertools
import json

from tests.support.shared_data import FIXTURES
from tests.support.workspace import MODEL, good_log

NO_SLOWER = "perf.latency_ms <= 1.05 * baseline.perf.latency_ms"
SOURCE = """
[sources.perf]
format = "json"
facts.latency_ms = { path = "$.latency_ms" }

[gates.started]
require = ["engine.outcome == 'ready'"]
"""
_RESULTS = itertools.count()


def candidate(name, baseline=None):
    return f'[candidates.{name}]\nmodel = "{MODEL}"\nenv = {{ WHICH = "{name}" }}\n' + (
        f'baseline = "{baseline}"\n' if baseline else ""
    )


def plan_text(runs=5, require=NO_SLOWER, more="", top="", name="upgrade", candidates=None):
    candidates = candidates or candidate("old") + candidate("new", "old")
    return (
        f'name = "{name}"\n{top}\n{candidates}{SOURCE}\n[gates.speed]\nrequire = ["{require}"]\nruns = {runs}\n{more}'
    )


def freeze(workspace, **keys):
    return workspace.run("plan", workspace.write(plan_text(**keys), "plan.toml"))


def measure(workspace, name, *latencies, **files):
    """Returns the runs' ids."""
    results = [{"latency_ms": latency, "result": next(_RESULTS)} for latency in latencies]
    return [
        workspace.collect(candidate=name, **{"log": good_log(each["result"] % 28), "perf": each} | files)
        for each in results
    ]


def benchmark(**figures):
    """The recorded result of `vllm bench serve`, without its rows."""
    result = json.loads((FIXTURES / "bench.json").read_text())
    return {key: value for key, value in result.items() if not isinstance(value, list)} | figures
