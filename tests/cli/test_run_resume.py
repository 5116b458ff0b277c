"""`run --resume` with baselines: it makes the planned starts once, and none that could not help."""

import json

import pytest

from collectors.live.interruption import Interrupted
from collectors.live.probes import registry
from collectors.live.probes.kinds import chat
from tests.cli.test_run import already_serving, free_port
from tests.cli.test_run_starts import candidate, foreseen, plan, started
from tests.support.installed_engine import install
from tests.support.live import CHAT, DRIFT, SCORING_SERVER, SMOKE
from tests.support.shared_data import FIXTURES
from tests.support.workspace import MODEL, STARTED

SAME = '[gates.same]\nrequire = ["outputs.top1_agreement >= 0.97"]\n'
FAST = '[gates.fast]\nrequire = ["smoke.ttft_ms.max <= 60000 + baseline.smoke.ttft_ms.max"]\n'
ADVISORY = '[gates.roomy]\nadvisory = true\nrequire = ["engine.kv_cache_tokens < 0"]\n'


def scoring(name, *options, baseline=None):
    more = f'baseline = "{baseline}"' if baseline else ""
    return candidate(name, "--label", name, *options, more=more, command=[*SCORING_SERVER, "--port", "{port}"])


def resume(workspace, *names, code=3):
    return workspace.run("run", "plan.toml", *names, "--resume", code=code)


def test_runs_of_an_earlier_probe_are_not_among_the_repeats(workspace):
    plan(workspace, candidate("a"), STARTED, SMOKE, CHAT)
    workspace.run("run", "plan.toml", "--repeat", 2)
    assert foreseen(workspace, "--resume", "--repeat", 3) == ["a"]
    plan(workspace, candidate("a"), STARTED, SMOKE, CHAT.replace("repeat = 2", "repeat = 3"))
    workspace.run("plan", "plan.toml")
    assert foreseen(workspace, "--resume", "--repeat", 3) == ["a", "a", "a"]


def test_a_chain_and_two_candidates_of_one_baseline_get_their_runs_and_no_more(workspace):
    others = scoring("c", baseline="b"), scoring("b", baseline="a"), scoring("d", baseline="a")
    plan(workspace, *others, scoring("a"), STARTED, SAME, "runs = 2\n", DRIFT)
    assert started(resume(workspace, "c", code=0)) == ["a", "b", "c", "b", "c"]
    assert foreseen(workspace, "--resume") == ["d", "d"]


@pytest.mark.parametrize(
    ("flaw", "code", "advice"),
    [("--max-logprobs=0", 3, "Once the cause is mended: evidence run plan.toml a"), ("--exit-during-start", 1, "")],
)
def test_nobody_is_started_for_a_baseline_that_records_nothing(workspace, flaw, code, advice):
    plan(workspace, scoring("a", flaw), scoring("b", baseline="a"), STARTED, SAME, "runs = 3\n", DRIFT)
    for expected in (["a"], []):
        result = resume(workspace, code=code)
        assert (started(result), result.err.count("b is not started: its baseline has no recording")) == (expected, 1)
        assert advice in result.err


def test_a_recording_that_was_redacted_is_made_again(workspace):
    plan(workspace, scoring("a"), scoring("b", baseline="a"), STARTED, SAME, DRIFT)
    resume(workspace, code=0)
    record = workspace.candidate("a")["runs"][0]["sources"]["outputs"]["object"]
    workspace.run("redact", record, "--reason", "private", "--yes")
    assert started(resume(workspace, code=0)) == ["a", "b"]


def test_a_gate_on_a_drift_probes_counts_brings_the_baseline_in(workspace):
    gate = '[gates.whole]\nrequire = ["outputs.failed == 0"]\n'
    plan(workspace, scoring("a"), scoring("b", baseline="a"), STARTED, gate, DRIFT)
    assert started(resume(workspace, "b", code=0)) == ["a", "b"]


def test_a_baselines_run_without_an_answer_is_replaced_only_once_it_is_retracted(workspace):
    plan(workspace, scoring("a", "--fault", "error"), scoring("b", baseline="a"), STARTED, FAST, CHAT)
    result = resume(workspace)
    assert (started(result), foreseen(workspace, "--resume")) == (["a", "b"], [])
    workspace.run(*result.err.splitlines()[-1].rpartition(": evidence ")[2].split())
    assert foreseen(workspace, "--resume") == ["a"]


def test_nobody_is_told_to_retract_the_failure_of_a_baseline(workspace):
    plan(workspace, scoring("a", "--fault", "change-model"), scoring("b", baseline="a"), STARTED, FAST, CHAT)
    assert "evidence retract" not in resume(workspace, code=1).err


def test_a_start_that_was_in_vain_is_not_made_again_until_the_gates_change(workspace):
    plan(workspace, candidate("a"), STARTED, ADVISORY, SMOKE.replace("started", "roomy"), CHAT)
    assert resume(workspace).err.count("a: its runs did not give what smoke needs, and --resume adds none") == 1
    assert foreseen(workspace, "--resume") == []
    plan(workspace, candidate("a"), STARTED, ADVISORY, SMOKE, CHAT)
    assert foreseen(workspace, "--resume") == ["a"]


def test_one_start_of_an_attached_server_is_not_attached_to_for_ever(workspace):
    port = free_port()
    plan(workspace, f'[candidates.a]\nmodel = "{MODEL}"\nurl = "http://127.0.0.1:{port}"\n', STARTED, "runs = 2")
    with already_serving(port):
        result = resume(workspace)
    notes = [line for line in result.err.splitlines() if line.startswith("note:")]
    assert (started(result), foreseen(workspace, "--resume"), len(set(notes))) == (["a", "a"], [], len(notes))


def test_nobody_is_compared_with_a_recording_whose_run_must_be_retracted(workspace, monkeypatch):
    def interrupt(probe, target):
        yield next(chat.records(probe, target))
        raise Interrupted

    plan(workspace, scoring("a"), scoring("b", baseline="a"), STARTED, SAME, DRIFT, CHAT)
    with monkeypatch.context() as patched:
        patched.setitem(registry.KINDS, "chat", registry.Kind(chat.inputs, interrupt))
        workspace.run("run", "plan.toml", "a", code=3)
    [cut_short] = workspace.candidate("a")["runs"]
    assert (cut_short["status"], "outputs" in cut_short["sources"]) == ("interrupted", True)
    result = resume(workspace)
    assert (started(result), result.err.count("evidence retract")) == (["a", "b"], 1)
    workspace.retract(cut_short["id"])
    assert workspace.verdict("b") == "qualified"


def test_an_upgrade_is_compared_with_the_runs_made_before_it(workspace, monkeypatch):
    def upgrade_to(version):
        install(workspace.folder, version)
        monkeypatch.setenv("STAND_IN_VERSION", version)
        workspace.write((FIXTURES / "cache-256m.log").read_text().replace("0.32.0", version), "start.log")

    command = ["bin/vllm", "serve", "{model}", "--port", "{port}", "--log", "start.log"]
    defaults = f'[defaults]\nmodel = "{MODEL}"\ncommand = {json.dumps(command)}\nenv.PYTHONPATH = "site"\n'
    names = '[candidates.old]\nengine_version = "0.31.0"\n[candidates.new]\nengine_version = "0.32.0"\nbaseline = "old"'
    plan(workspace, defaults, names, STARTED, FAST, "runs = 3\n", CHAT)
    upgrade_to("0.31.0")
    assert started(resume(workspace)) == ["old"] * 3
    upgrade_to("0.32.0")
    assert started(resume(workspace, code=0)) == ["new"] * 3
