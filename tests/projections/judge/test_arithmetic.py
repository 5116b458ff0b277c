"""Arithmetic in a gate, from the plan to the reason."""

import pytest

from tests.support.workspace import STARTED, good_log, plan_text

COUNTS = """
[sources.bench]
format = "json"
facts.p99_ms = { path = "$.p99_ms" }
facts.failed = { path = "$.failed" }
facts.completed = { path = "$.completed" }
facts.correct = { path = "$.correct" }
facts.duration = { path = "$.duration" }
facts.total = { path = "$.total" }
"""


def gate(*require):
    return f"{STARTED}{COUNTS}[gates.g]\nrequire = {list(require)}"


@pytest.mark.parametrize(
    ("require", "state", "reason"),
    [
        ("score.value >= engine.max_model_len - 1", "passed", "is 511, needs >= engine.max_model_len - 1 (511)"),
        ("score.value * 2 > 2 * 511", "failed", "score.value * 2 is 1,022, needs > 1,022"),
        ("1 / (score.value - 511) > 0", "missing", "divides by zero"),
        ("score.value + engine.offloaded_gib > 0", "missing", "did not report engine.offloaded_gib"),
        ("score.model + 1 > 0", "failed", "score.model + 1 is not a number"),
    ],
)
def test_states_and_reasons(workspace, require, state, reason):
    workspace.plan(gate(require))
    workspace.collect(log=good_log(), score={"value": 511, "model": "SmolLM2"})
    found = workspace.candidate()["gates"]["g"]
    assert (found["state"], reason in found["reason"]) == (state, True), found["reason"]
    for command in (("project", "--out", "out"), ("report", "--out", "report.html"), ("verify", "--deep")):
        workspace.run(*command)


@pytest.mark.parametrize(
    ("limit", "state"),
    [
        ("bench.total > 0", "missing"),
        ("bench.failed / bench.total <= 0.02", "passed"),
        ("bench.failed <= 0.02 * bench.total", "passed"),
        ("bench.failed / bench.total <= 0.001", "failed"),
        ("bench.completed / bench.total >= 0.9", "passed"),
        ("bench.completed / bench.duration >= 0.1", "missing"),
        ("bench.completed / bench.correct >= 0.9", "missing"),
        ("bench.completed / engine.max_model_len >= 0.1", "missing"),
    ],
)
def test_arithmetic_hides_no_failed_request_and_may_limit_them(workspace, limit, state):
    workspace.plan(gate("bench.p99_ms / 1000 < 1", limit))
    workspace.collect(
        log=good_log(), bench={"p99_ms": 5, "failed": 2, "total": 100, "completed": 98, "correct": 98, "duration": 500}
    )
    assert workspace.states()["g"] == state


@pytest.mark.parametrize("require", ["score.value >= requested.max_model_len-1", "score.value-1 > 0"])
def test_a_minus_without_spaces_is_refused(workspace, require):
    assert "put spaces around the minus" in workspace.refused("plan", workspace.write(plan_text(gate(require))))
