"""Two models are compared from their files. The first misses one threshold, and the second crashed once."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.campaigns import OWN, PUBLIC, capsule_results, check_campaign, document, own_and_public
from tests.support.shared_data import FIXTURES
from tests.support.workspace import files_under


@dataclass
class Case:
    folder: Path
    files: dict
    """Of each candidate's good start, by role."""
    crash_log: Path
    start_gate: str
    naming_role: str
    """The result that says which model it is of."""
    shortfall: str
    lower_threshold: tuple
    cited: list
    """Of the first candidate: a fact from its log, and one from a result, each with its value and place."""
    second_context: int


HELPDESK = Case(
    folder=OWN / "helpdesk",
    files={
        name: {"log": log, **{role: OWN / f"helpdesk/{name}-{role}.json" for role in ("triage", "replies")}}
        for name, log in (("small", FIXTURES / "cache-256m.log"), ("large", OWN / "helpdesk/large.log"))
    },
    crash_log=OWN / "helpdesk/large-crash.log",
    start_gate="up",
    naming_role="triage",
    # The ticket of 488 tokens was summarised wrongly, and that of 470 was only routed.
    shortfall="triage.longest_thread is 417, needs >= 450",
    lower_threshold=(">= 450", ">= 417"),
    cited=[
        ("engine.kv_cache_tokens", 5760, {"line": 50}),
        ("triage.longest_thread", 417, {"pointer": "/tickets/4/size/tokens"}),
    ],
    second_context=2048,
)
HEAD_TO_HEAD = Case(
    folder=PUBLIC / "head-to-head",
    files={
        name: {
            "log": PUBLIC / f"head-to-head/{name}/startup.log",
            **{role: PUBLIC / f"head-to-head/{name}/{role}.json" for role in ("preflight", "multimodal", "capacity")},
        }
        for name in ("agents-a1", "qwen-122b")
    },
    crash_log=PUBLIC / "head-to-head/qwen-122b/first-attempt.log",
    start_gate="started",
    naming_role="preflight",
    shortfall="preflight.needle_tokens is 198,049, needs >= 240,000",
    lower_threshold=("240000", "190000"),
    cited=[
        ("engine.kv_cache_tokens", 5_277_426, {"line": 69}),
        ("preflight.needle_tokens", 198_049, {"pointer": "/observations/2/usage/prompt_tokens"}),
    ],
    second_context=262_144,
)


@pytest.fixture(params=own_and_public(HELPDESK, HEAD_TO_HEAD))
def case(request, workspace):
    workspace.run("plan", request.param.folder / "plan.toml")
    return request.param


@pytest.fixture
def crash(workspace, case):
    """Collects the whole campaign, and gives the id of the run that crashed."""
    _, second = case.files
    run = workspace.run("collect", second, f"log={case.crash_log}", "--json").json["run"]
    for name, files in case.files.items():
        workspace.run("collect", name, *(f"{role}={path}" for role, path in files.items()))
    return run


def test_the_verdicts(workspace, case, crash):
    check_campaign(workspace, case.folder)
    assert case.shortfall in workspace.run("gates", code=1).out


def test_a_figure_leads_to_its_place_in_a_file(workspace, case, crash):
    first, _ = case.files
    for fact, value, place in case.cited:
        [told] = workspace.run("explain", first, fact, "--json").json["facts"]
        [citation] = told["citations"]
        assert (told["value"], told["basis"], citation) == (value, "observed", {"object": citation["object"], **place})
        [marked] = [line for line in workspace.run("explain", first, fact).out.splitlines() if line.startswith("  >")]
        assert str(value) in marked.replace(",", "")


def test_a_lower_threshold_qualifies_the_first_as_amended(workspace, case, crash):
    first, _ = case.files
    workspace.run("plan", workspace.write((case.folder / "plan.toml").read_text().replace(*case.lower_threshold)))
    assert (workspace.verdict(first), workspace.candidate(first)["amended"]) == ("qualified", True)


def test_a_retracted_crash_stops_counting_and_stays_in_sight(workspace, case, crash):
    _, second = case.files
    workspace.retract(crash, "a bad device name")
    assert workspace.states(second)[case.start_gate] == "passed"
    assert workspace.candidate(second)["retracted"][0]["run"] == crash
    assert "a bad device name" in workspace.run("gates", code=1).out


def test_the_seconds_result_is_refused_for_the_first(workspace, case, crash):
    first, second = case.files
    assert second in workspace.refused("collect", first, f"{case.naming_role}={case.files[second][case.naming_role]}")


def test_the_seconds_result_fails_identity_where_it_is_nobodys_yet(workspace, case):
    first, second = case.files
    result = f"{case.naming_role}={case.files[second][case.naming_role]}"
    workspace.run("collect", first, f"log={case.files[first]['log']}", result)
    assert workspace.states(first)["identity"] == "failed"


def test_the_capsule_tells_of_both_starts(workspace, case, crash):
    _, second = case.files
    workspace.run("project", "--out", "out")
    assert document(workspace, f"{second}/profile")["resolved"]["context_tokens"] == case.second_context
    assert capsule_results(workspace, second)["engine.outcome"] == "failed, ready"


def test_the_gpu_uuid_is_in_no_projected_file_and_not_in_the_report(workspace, case, crash):
    log = case.crash_log.read_bytes()
    start_of_uuid = log[log.index(b"GPU-") :][4:12]
    workspace.run("project", "--out", "out")
    workspace.run("report", "--out", "out/report.html")
    assert [name for name, data in files_under(workspace.folder / "out").items() if start_of_uuid in data] == []
