"""Helpers for the acceptance tests, which take a campaign of our own, and a public one where that is at hand."""

import json

import pytest

from tests.support.shared_data import FIXTURES, REPOSITORY, SHARED, needs_shared
from tests.support.traces import check_traces

OWN = FIXTURES / "campaigns"
PUBLIC = SHARED / "cases"


def own_and_public(own, public):
    return [pytest.param(own, id="own"), pytest.param(public, id="public", marks=needs_shared)]


def expected_states(folder):
    return json.loads((folder / "expected.json").read_bytes())


def check_campaign(workspace, folder):
    """The verdicts are those of the folder's `expected.json`, and they stand up to an audit."""
    candidates = workspace.run("gates", "--json", code=1).json["candidates"]
    states = {
        name: {"verdict": held["verdict"], "gates": {gate: each["state"] for gate, each in held["gates"].items()}}
        for name, held in candidates.items()
    }
    assert states == expected_states(folder)
    audit(workspace)


def audit(workspace):
    """Leaves the documents in the folder `out`."""
    workspace.run("verify", "--deep")
    workspace.run("project", "--out", "out")
    check_traces(workspace, workspace.folder / "out")


def document(workspace, name):
    [path] = (workspace.folder / "out").glob(f"*/{name}.json")
    return json.loads(path.read_bytes())


def capsule_results(workspace, candidate):
    results = document(workspace, f"{candidate}/evaluation")["evaluation"]["results"]
    return {each["name"]: each["value"] for each in results}


def values(workspace, candidate, fact):
    return [each["value"] for each in workspace.run("explain", candidate, fact, "--json").json["facts"]]


def own_live_plan():
    return (REPOSITORY / "examples/cpu.toml").read_bytes() + b"\n" + (OWN / "live/additions.toml").read_bytes()
