import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.real_vllm import vllm  # noqa: F401
from tests.support.services.docker_engine import (
    bridged_docker_engine,  # noqa: F401
    docker_engine,  # noqa: F401
)
from tests.support.services.docker_front import docker_front  # noqa: F401
from tests.support.services.nvml_stand_in import nvml_stand_in  # noqa: F401
from tests.support.services.time_authority import authority  # noqa: F401
from tests.support.workspace import Workspace

pytest_plugins = ["tests.support.running"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_home(new_folder, monkeypatch):
    """No test may find the user's key, ledger or models, or ask the hub unless it means to."""
    monkeypatch.setenv("EVIDENCE_HOME", str(new_folder("home")))
    monkeypatch.setenv("EVIDENCE_DEBUG", "1")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(new_folder("hub")))
    monkeypatch.delenv("EVIDENCE_LEDGER", raising=False)
    monkeypatch.delenv("EVIDENCE_KEY", raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An operator's folder with a new ledger in it."""
    workspace = Workspace(tmp_path)
    monkeypatch.setenv("EVIDENCE_HOME", str(workspace.home))
    workspace.run("init")
    return workspace


@pytest.fixture
def newcomer(tmp_path, monkeypatch):
    """A folder with no ledger, of a user who has no key, and none of an engine's variables or credentials."""
    for name in [name for name in os.environ if name.startswith(("VLLM_", "HF_TOKEN"))]:
        monkeypatch.delenv(name)
    return Workspace(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where every outside program has been installed, a test that finds none has failed.

    A case that lies in the shared folder may still skip for want of that folder.
    """
    report = yield
    if report.skipped and item.get_closest_marker("service") and os.environ.get("EVIDENCE_TEST_SERVICES"):
        reason = str(report.longrepr)
        if "../shared" not in reason:
            report.outcome, report.longrepr = "failed", f"a service is absent: {reason}"
    return report


def pytest_terminal_summary(terminalreporter):
    """What a test measured for the reader, with `record_property("figure", TEXT)`, and holds to no limit."""
    for report in terminalreporter.stats.get("passed", []):
        for name, text in report.user_properties:
            if name == "figure":
                terminalreporter.write_line(text)
