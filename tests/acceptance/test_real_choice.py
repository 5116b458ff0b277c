"""Choosing among setups, and guarding the choice, against vLLM itself on a CPU."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import pytest

from collectors.live.servers.address import free_port
from tests.support.campaigns import audit, values
from tests.support.workspace import MODEL, REVISION

SERVE = "vllm serve {model} --revision {revision} --host 127.0.0.1 --port {port} --dtype float32 --max-model-len 512"
MATRIX = f"""name = "tuning"
objective = {{ maximize = "load.c4.output_tokens_per_s" }}

[candidates.grid]
model = "{MODEL}"
revision = "{REVISION}"
command = "{SERVE} --enforce-eager --max-num-seqs {{seqs}} --kv-cache-memory-bytes {{cache}}"
matrix = {{ seqs = [1, 4], cache = ["64M", "128M"] }}

[probes.load]
kind = "load"
concurrency = [4]
requests = 8
input_tokens = 32
output_tokens = 16

[gates.room]
require = ["engine.outcome == 'ready'", "engine.kv_cache_tokens >= 4 * engine.max_model_len"]

[gates.serves]
after = ["room"]
require = ["load.failed == 0"]
"""
SMALL = f"{SERVE} --enforce-eager --max-num-seqs 4 --kv-cache-memory-bytes 128M"
WRONG_ROPE = json.dumps({"rope_parameters": {"rope_type": "default", "rope_theta": 10000}})
DRIFT = f"""name = "outputs"

[defaults]
model = "{MODEL}"
revision = "{REVISION}"
command = "{SMALL}"
baseline = "current"

[candidates.current]
[candidates.again]
[candidates.rope]
command = '''{SMALL} --hf-overrides '{WRONG_ROPE}' '''

[probes.outputs]
kind = "drift"
prompts = 8
tokens = 32

[gates.same_model]
require = ["outputs.top1_agreement >= 0.97"]

[gates.started]
require = ["engine.outcome == 'ready'"]
"""


@contextmanager
def deployed(workspace, candidate):
    """Runs the exported command. Gives the options with which `check` finds that server."""
    workspace.run("export", candidate, "--format", "command", "--out", f"{candidate}.sh")
    port, log = free_port(), workspace.folder / f"{candidate}.log"
    url, environment = f"http://127.0.0.1:{port}", {**os.environ, "PORT": str(port)}
    with log.open("wb") as output:
        options = {"cwd": workspace.folder, "env": environment, "stdout": output, "stderr": output}
        server = subprocess.Popen(["sh", f"{candidate}.sh"], start_new_session=True, **options)
    try:
        deadline = time.monotonic() + 900
        while not is_healthy(url):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(1)
        yield ("--url", url), ("--log", log), ("--url", url, "--log", log)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def is_healthy(url):
    with suppress(httpx.HTTPError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


@pytest.mark.service
def test_a_matrix_ends_with_one_recommendation_that_can_be_deployed_and_checked(workspace, vllm):
    assert len(MATRIX.splitlines()) < 25
    ran = workspace.run("run", workspace.write(MATRIX, "tuning.toml"), code=1)
    status = workspace.run("status", "--json").json["plans"]["tuning"]
    best, second, *rejected = status["candidates"]
    assert {best["name"], second["name"]} == {"grid-1-128M", "grid-4-128M"}
    assert (status["best"], best["objective"] >= second["objective"] > 0) == (best["name"], True)
    assert [each["verdict"] for each in rejected] == ["rejected"] * 2
    assert f"Recommended: {best['name']}" in ran.out
    audit(workspace)
    workspace.run("project", "--out", "out")
    packet = json.loads((workspace.folder / "out/tuning/packet.json").read_text())
    assert packet["recommendation"]["recommended"] == [best["name"]]

    with deployed(workspace, best["name"]) as ways:
        for options in ways:
            # A URL does not show --max-num-seqs, so it cannot tell the best from the second.
            found = workspace.run("check", best["name"], *options, "--json").json
            assert "engine.kv_cache_tokens" in found["same"]
            assert (second["name"] in found["headline"]) == ("--log" not in options)
    with deployed(workspace, best["name"].replace("128M", "64M")) as ways:
        for options in ways:
            found = workspace.run("check", best["name"], *options, "--json", code=1).json
            assert "engine.kv_cache_tokens" in found["different"]


@pytest.mark.service
def test_drift_rejects_a_wrong_rope_theta_and_passes_a_second_start(workspace, vllm, record_property):
    workspace.run("run", workspace.write(DRIFT, "outputs.toml"), code=1)
    assert [workspace.verdict(name) for name in ("current", "again", "rope")] == ["qualified", "qualified", "rejected"]
    assert workspace.states("rope") == {"identity": "passed", "same_model": "failed", "started": "passed"}
    [again], [rope] = (values(workspace, name, "outputs.top1_agreement") for name in ("again", "rope"))
    assert "between two starts of the baseline it is" in workspace.candidate("rope")["gates"]["same_model"]["reason"]
    record_property(
        "figure", f"top tokens that agree: {again:.3f} on a second start, {rope:.3f} with a wrong rope_theta"
    )
    audit(workspace)
