"""The CPU build of vLLM that .ci/install-vllm installs."""

import os
from pathlib import Path

import pytest

from tests.support.workspace import MODEL, REVISION

# Read before a test's own empty cache takes its place.
HUB_CACHE = os.environ.get("HF_HUB_CACHE")
HUB = Path(HUB_CACHE or Path(os.environ.get("HF_HOME", "~/.cache/huggingface"), "hub")).expanduser()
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


@pytest.fixture
def vllm(monkeypatch):
    if not (installed := os.environ.get("EVIDENCE_TEST_VLLM")):
        pytest.skip("needs EVIDENCE_TEST_VLLM, a virtual environment with a CPU build of vLLM, as .ci/run makes")
    programs = Path(installed, "bin")
    assert (programs / "vllm").exists(), f"there is no vLLM in {installed}: run .ci/install-vllm"
    for name, value in {**ENVIRONMENT, "PATH": f"{os.environ['PATH']}:{programs}"}.items():
        monkeypatch.setenv(name, value)
    if HUB_CACHE:
        monkeypatch.setenv("HF_HUB_CACHE", HUB_CACHE)
    else:
        monkeypatch.delenv("HF_HUB_CACHE")


def snapshot():
    """The model's folder in the user's own cache."""
    return HUB / f"models--{MODEL.replace('/', '--')}" / "snapshots" / REVISION
