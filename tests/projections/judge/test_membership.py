"""Gates on the facts that name several things: routes, tasks, modalities and kernels."""

import json

import pytest

from ledger.plan.comparison import Comparison
from ledger.plan.plan import Gate
from tests.support.workspace import STARTED, good_log, plan_text

PROFILED = (
    "(Worker pid=7715) INFO 11-01 11:29:51 [gpu_model_runner.py:1] Encoder cache will be initialized with a budget of "
    "16384 tokens, and profiled with 1 video items of the maximum feature size.\n"
)


def gate(require):
    return f'{STARTED}[gates.asked]\nrequire = ["{require}"]\n'


@pytest.mark.parametrize(
    ("value", "has", "lacks"),
    [
        (["a", "X"], True, False),
        (["a", "XX"], False, True),
        ([], False, True),
        ("A, X", True, False),
        ("A > X", True, False),
        ("XX", False, True),
        (5, False, False),
        (None, False, False),
    ],
)
def test_only_a_whole_item_counts_and_what_is_no_list_meets_neither(value, has, lacks):
    def results(fact):
        return [Comparison.parse(f"{fact} {sign} 'X'").holds({fact: value}.get) for sign in ("has", "lacks")]

    assert results("engine.kernels.moe") == [has, lacks]
    assert results("a.b") == ([False, False] if isinstance(value, str) else [has, lacks])


def test_the_words_are_signs_only_before_text_and_take_the_later_version():
    assert Comparison.parse("a.b == 'it has \"x\"'").operator == "=="
    assert (Gate(require=["a.has == 'x'"]).lowest_version(), Gate(require=["a.b has 'x'"]).lowest_version()) == (1, 2)
    for text in ("a.b has a.c", "a.b + 1 has 'x'", "'x' has 'y'"):
        with pytest.raises(ValueError, match="is not"):
            Comparison.parse(text)


@pytest.mark.parametrize(
    ("require", "state", "reason"),
    [
        ("engine.routes has '/v1/responses'", "passed", "engine.routes has '/v1/responses'"),
        ("engine.routes has '/v1/embeddings'", "failed", "engine.routes lacks '/v1/embeddings', and must have it"),
        ("engine.routes lacks '/invocations'", "failed", "engine.routes has '/invocations', and must not"),
        ("engine.tasks lacks 'embed'", "passed", "engine.tasks lacks 'embed'"),
        ("engine.kernels.rms_norm lacks 'native'", "failed", "is 'native', which has 'native', and must not"),
        ("engine.kernels.moe lacks 'TRITON'", "missing", "engine.kernels.moe"),
        ("engine.kernels.rms_norm lacks 'NATIVE'", "missing", "may hold 'NATIVE' under another spelling"),
        ("engine.kernels.rms_norm lacks 'nativ'", "missing", "another spelling"),
        ("engine.kernels.rms_norm has 'Native'", "missing", "another spelling"),
        ("engine.kernels.rms_norm lacks 'aiter'", "passed", "is 'native', which lacks 'aiter'"),
        ("engine.tasks lacks 'Generate'", "missing", "another spelling"),
        ("engine.routes lacks '/v1/responses/'", "missing", "another spelling"),
        ("engine.routes lacks '/v1'", "passed", "engine.routes lacks '/v1'"),
        ("requested.dtype lacks 'float'", "missing", "one value and no list"),
        ("requested.dtype has 'float32'", "missing", "one value and no list"),
        ("engine.modalities has 'video'", "passed", "engine.modalities has 'video'"),
        ("engine.modalities lacks 'video'", "failed", "engine.modalities has 'video'"),
        ("engine.modalities has 'image'", "missing", "may take more"),
        ("engine.modalities lacks 'image'", "missing", "may take more"),
    ],
)
def test_a_gate_on_a_recorded_log(workspace, require, state, reason):
    workspace.plan(gate(require))
    head, sized, rest = good_log().partition("(Worker pid=7715) INFO 11-01 11:29:52 [cpu_worker.py:260]")
    workspace.collect(log=head + PROFILED + sized + rest)
    asked = workspace.candidate()["gates"]["asked"]
    assert (asked["state"], reason in asked["reason"]) == (state, True), asked["reason"]
    workspace.run("project", "--out", "out")
    workspace.run("report", "--out", "report.html")
    workspace.run("verify", "--deep")


def test_documents_name_the_standard_routes_and_the_one_that_the_gate_asks_for(workspace):
    workspace.plan(gate("engine.routes has '/invocations'"))
    workspace.collect(log=good_log().replace("Route: /load,", "Route: /node9/status,"))
    workspace.run("project", "--out", "out")
    gates = json.loads((workspace.folder / "out/trial/gates.json").read_bytes())["candidates"]["a"]["gates"]
    routes = gates["asked"]["runs"][0]["checks"][0]["value"]
    assert {"/invocations", "/v1/models"} < {*routes}
    assert ("/node9/status" in routes, routes.count("[withheld]")) == (False, 1)


@pytest.mark.parametrize(
    ("require", "advice"),
    [
        ("engine.kernels.moe != 'TRITON'", "write engine.kernels.moe lacks 'TRITON'"),
        ("engine.routes == '/v1/models'", "write engine.routes has '/v1/models'"),
        ("engine.routes lacks 'v1/responses'", "starts with a slash"),
        ("gpu.model lacks 'A100'", "compare it with == or !="),
        ("engine.dtype lacks 'float'", "compare it with == or !="),
    ],
)
def test_a_comparison_that_would_mislead_is_refused(workspace, require, advice):
    assert advice in workspace.refused("plan", workspace.write(plan_text(gate(require)), "plan.toml"))
