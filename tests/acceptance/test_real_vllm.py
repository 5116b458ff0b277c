"""The public live campaign, against vLLM itself on a CPU."""

import json
import os
from pathlib import Path

import jsonschema
import pytest

from tests.support.live import servers_of
from tests.support.shared_data import SHARED, needs_shared
from tests.support.traces import check_traces

CASE = SHARED / "cases" / "live-cpu"
# The first three keep vLLM from reporting its use and from probing the network for its own address.
ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "2",
    "PYTHONDONTWRITEBYTECODE": "",
}


@needs_shared
@pytest.mark.service
def test_the_live_cpu_campaign(workspace, monkeypatch):
    if not (installed := os.environ.get("EVIDENCE_TEST_VLLM")):
        pytest.skip("needs EVIDENCE_TEST_VLLM, a virtual environment with a CPU build of vLLM, as .ci/run makes")
    for name, value in {**ENVIRONMENT, "PATH": f"{os.environ['PATH']}:{Path(installed) / 'bin'}"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("HF_HUB_CACHE")
    plan = workspace.write((CASE / "plan.toml").read_bytes(), "plan.toml")

    workspace.run("plan", plan)
    forecasts = workspace.run("fit", "--prune", "--json", code=1).json["candidates"]
    assert (workspace.verdict("cache-8m"), forecasts["cache-256m"]["tokens"][0]) == ("pruned", 5760)

    candidates = workspace.run("run", plan, "--pruned", "--json", code=1).json["candidates"]
    for name, expected in json.loads((CASE / "expected.json").read_bytes()).items():
        states = {gate: candidates[name]["gates"][gate]["state"] for gate in expected["gates"]}
        assert {"verdict": candidates[name]["verdict"], "gates": states} == expected, workspace.run("gates", code=1).out
    assert servers_of(workspace) == []

    def values(candidate, fact):
        return [each["value"] for each in workspace.run("explain", candidate, fact, "--json").json["facts"]]

    assert values("cache-256m", "engine.kv_cache_tokens") == [5760, 5760]  # the log's, and that of /metrics
    assert values("cache-256m", "arithmetic.wrong_answers") == [1]
    assert 1 < values("cache-256m", "host.peak_ram_gib")[0] < 4
    assert values("cache-8m", "engine.failure")[0] == "kv_capacity"
    workspace.run("verify", "--deep")
    workspace.run("project", "--out", "out")
    check_traces(workspace, workspace.folder / "out")
    schema = json.loads((SHARED / "data/documents/kingdom/schema.json").read_bytes())
    for name in ("release", "profile", "evaluation"):
        jsonschema.validate(
            json.loads((workspace.folder / f"out/live-cpu/cache-256m/{name}.json").read_bytes()), schema
        )
    assert json.loads((workspace.folder / "out/live-cpu/packet.json").read_bytes())["promoted"] is False
    assert workspace.events("source.pinned")
    [row] = json.loads((workspace.folder / "out/live-cpu/qualification.json").read_bytes())["qualifications"]
    assert (row["result"], [each["kind"] for each in row["measured"]["repetitions"]]) == (
        "pass",
        ["cold", "warm", "warm"],
    )
