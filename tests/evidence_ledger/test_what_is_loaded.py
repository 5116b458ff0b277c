"""How much code a fresh process loads, and so how much an auditor has to trust."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from cli import main
from ledger.events.bodies.decisions import CandidatePruned
from tests.support.shared_data import FIXTURES, REPOSITORY

OURS = ("store", "ledger", "collectors", "projections", "evidence_ledger", "cli")
LISTING = """
import json, sys
print(json.dumps({name: getattr(module, "__file__", None) for name, module in list(sys.modules.items())}))
"""
NOT_FOR_AN_AUDIT = (
    "collectors.live",
    "collectors.pins.origins",
    "evidence_ledger.interface",
    "ledger.index",
    "ledger.write",
    "projections.fit",
    "docker",
    "httpx",
    "huggingface_hub",
    "obstore",
    "psutil",
    "sqlite3",
)
MOST_LINES = 14_500
NOT_FOR_A_VERDICT = (
    "cli.views.gate_formats",
    "collectors",
    "evidence_ledger.judge.since",
    "ledger.schemas",
    "ledger.verify.verification",
    "ledger.write",
    "projections.documents.capsule",
    "projections.documents.editions",
    "projections.documents.models.packet",
    "projections.documents.packet",
    "projections.fit",
    "concurrent",
    "cryptography.hazmat.primitives.serialization",
    "hyperscan",
    "jinja2",
    "multiprocessing",
    "numpy",
    "regex",
    "rich",
    "xml",
)
MOST_MODULES_FOR_A_VERDICT = 170


def loaded_by(workspace, script):
    """Each module's file, by the module's name."""
    environment = {**os.environ, "PYTHONPATH": str(REPOSITORY)}
    printed = subprocess.check_output([sys.executable, "-c", script + LISTING], cwd=workspace.folder, env=environment)
    return json.loads(printed.splitlines()[-1])


def within(modules, packages):
    return [name for name in modules if any(f"{name}.".startswith(f"{package}.") for package in packages)]


def test_a_deep_check_of_logs_and_results_loads_no_launcher_client_or_writer(workspace):
    workspace.run("plan", FIXTURES / "plan.toml")
    workspace.run("collect", "cache-8m", f"log={FIXTURES / 'cache-8m.log'}")
    workspace.run("collect", "cache-256m", f"log={FIXTURES / 'cache-256m.log'}", f"bench={FIXTURES / 'bench.json'}")
    modules = loaded_by(workspace, "from cli.main import run; assert run(['verify', '--deep']) == 0")
    assert "collectors.deep_check.checks" in modules
    assert within(modules, NOT_FOR_AN_AUDIT) == []
    assert sum(Path(modules[name]).read_bytes().count(b"\n") for name in within(modules, OURS)) <= MOST_LINES


def test_a_pruning_that_names_an_absent_forecast_is_still_checked(workspace):
    workspace.plan()
    [plan] = workspace.events("plan.frozen")
    with workspace.writer().commit() as commit:
        commit.add(
            CandidatePruned(candidate=workspace.candidate()["id"], plan=plan["id"], reason="r", forecast="0" * 64)
        )
    assert "the forecast that it names is absent" in workspace.run("verify", "--deep", code=None).out


def test_importing_the_package_loads_no_operation(workspace):
    modules = loaded_by(workspace, "from evidence_ledger import Event, Ledger, LedgerError")
    assert within(modules, ("collectors", "projections", "cli", "click", *NOT_FOR_AN_AUDIT)) == [
        "evidence_ledger.interface"
    ]
    assert {name.split(".")[1] for name in modules if name.startswith("evidence_ledger.")} == {"base", "interface"}


@pytest.mark.parametrize("command", ["gates", "status"])
def test_a_verdict_loads_no_parser_writer_or_other_document(workspace, command):
    workspace.run("plan", FIXTURES / "plan.toml")
    workspace.run("collect", "cache-256m", f"log={FIXTURES / 'cache-256m.log'}", f"bench={FIXTURES / 'bench.json'}")
    modules = loaded_by(workspace, f"from cli.main import run; assert run([{command!r}, 'cache-256m']) == 0")
    assert "projections.judge.verdicts" in modules
    assert within(modules, NOT_FOR_A_VERDICT) == []
    assert len(within(modules, OURS)) <= MOST_MODULES_FOR_A_VERDICT


@pytest.mark.parametrize(("command", "inherited"), [("gates", "__all__"), ("run", None)])
def test_pydantics_plugins_are_turned_off_unless_a_server_would_inherit_that(monkeypatch, command, inherited):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(sys, "argv", ["evidence", command])
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    monkeypatch.setattr(main, "gc", mock.Mock())
    monkeypatch.setattr(main, "run", lambda: 0)
    with pytest.raises(SystemExit):
        main.main()
    assert os.environ.get("PYDANTIC_DISABLE_PLUGINS") == inherited
