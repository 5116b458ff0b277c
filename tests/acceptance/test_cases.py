"""Two public campaigns, from their own files to the states that they are known to have."""

import json

import pytest

from tests.support.shared_data import SHARED, needs_shared
from tests.support.traces import check_traces
from tests.support.workspace import files_under

pytestmark = needs_shared

DUEL = SHARED / "cases" / "head-to-head"
CAP = SHARED / "cases" / "thinkingcap"
CAP_LOG = SHARED / "data/engine-logs/vllm/v0.29.0-thinkingcap"
OFFLOAD_LOG = f"log={CAP_LOG}-gdn-uva-offload-ready.log"


def check_expected(workspace, case):
    candidates = workspace.run("gates", "--json", code=1).json["candidates"]
    states = {
        name: {"verdict": held["verdict"], "gates": {gate: each["state"] for gate, each in held["gates"].items()}}
        for name, held in candidates.items()
    }
    assert states == json.loads((case / "expected.json").read_bytes())
    workspace.run("verify", "--deep")
    workspace.run("project", "--out", "out")
    check_traces(workspace, workspace.folder / "out")


@pytest.fixture
def duel(workspace):
    workspace.run("plan", DUEL / "plan.toml")
    workspace.first_attempt = workspace.run(
        "collect", "qwen-122b", f"log={DUEL}/qwen-122b/first-attempt.log", "--json"
    ).json["run"]
    for name in ("agents-a1", "qwen-122b"):
        results = (f"{role}={DUEL / name / role}.json" for role in ("preflight", "multimodal", "capacity"))
        workspace.run("collect", name, f"log={DUEL / name}/startup.log", *results)
    return workspace


def test_head_to_head(duel):
    check_expected(duel, DUEL)
    assert "preflight.needle_tokens is 198,049, needs >= 240,000" in duel.run("gates", code=1).out


@pytest.mark.parametrize(
    ("fact", "value", "place"),
    [
        ("engine.kv_cache_tokens", 5_277_426, {"line": 69}),
        ("preflight.needle_tokens", 198_049, {"pointer": "/observations/2/usage/prompt_tokens"}),
    ],
)
def test_head_to_head_explained(duel, fact, value, place):
    [told] = duel.run("explain", "agents-a1", fact, "--json").json["facts"]
    [citation] = told["citations"]
    assert (told["value"], told["basis"], citation) == (value, "observed", {"object": citation["object"], **place})
    [marked] = [line for line in duel.run("explain", "agents-a1", fact).out.splitlines() if line.startswith("  >")]
    assert str(value) in marked.replace(",", "")


def test_head_to_head_with_a_lower_threshold(duel):
    duel.run("plan", duel.write((DUEL / "plan.toml").read_text().replace("240000", "190000")))
    assert (duel.verdict("agents-a1"), duel.candidate("agents-a1")["amended"]) == ("qualified", True)


def test_head_to_head_with_the_crash_retracted(duel):
    duel.retract(duel.first_attempt, "a bad device name")
    assert duel.states("qwen-122b")["started"] == "passed"
    assert duel.candidate("qwen-122b")["retracted"][0]["run"] == duel.first_attempt
    assert "a bad device name" in duel.run("gates", code=1).out


def test_qwens_result_is_refused_for_agents(duel):
    assert "qwen-122b" in duel.refused("collect", "agents-a1", f"preflight={DUEL}/qwen-122b/preflight.json")


def test_qwens_result_fails_identity_where_it_is_nobodys_yet(workspace):
    workspace.run("plan", DUEL / "plan.toml")
    workspace.run(
        "collect", "agents-a1", f"log={DUEL}/agents-a1/startup.log", f"preflight={DUEL}/qwen-122b/preflight.json"
    )
    assert workspace.states("agents-a1")["identity"] == "failed"


def test_the_gpu_uuid_is_in_no_projected_file(duel):
    log = (DUEL / "qwen-122b/first-attempt.log").read_bytes()
    uuid = log[log.index(b"GPU-") :][4:40]
    duel.run("project", "--out", "out")
    assert [name for name, data in files_under(duel.folder / "out").items() if uuid in data] == []


def test_thinkingcap(workspace):
    workspace.run("plan", CAP / "plan.toml")
    workspace.run("collect", "gpu-only", f"log={CAP_LOG}-device-fraction.log")
    workspace.run(
        "collect", "vision-offload", OFFLOAD_LOG, f"gpu={SHARED}/data/telemetry/thinkingcap-startup-gpu-crlf.csv"
    )
    check_expected(workspace, CAP)
    said = "gpu.free_mib.min is 1,876 in 1 sample"
    assert said in workspace.run("gates", "vision-offload", code=3).out
    assert said in (workspace.folder / "out/thinkingcap-128k/gates.json").read_text()


def test_thinkingcaps_offload_log_is_not_gpu_onlys(workspace):
    workspace.run("plan", CAP / "plan.toml")
    workspace.run("collect", "gpu-only", OFFLOAD_LOG)
    identity = workspace.candidate("gpu-only")["gates"]["identity"]
    assert (identity["state"], identity["reason"]) == ("failed", "requested.gpu_memory_utilization is 0.93, needs 0.95")
