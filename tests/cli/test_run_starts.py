"""Which starts `evidence run` makes, and what it says of those that fail."""

import json
import re
import shlex
import signal

from evidence_ledger import Ledger
from tests.cli.test_run import already_serving, free_port
from tests.support.installed_engine import install
from tests.support.live import (
    CHAT,
    DRIFT,
    SERVER,
    SMOKE,
    TASK,
    TASK_GATE,
    drift_plan,
    has_launched,
    live_plan,
    servers_of,
    wait_for,
)
from tests.support.shared_data import FIXTURES
from tests.support.workspace import MODEL, STARTED, files_under

FAILS = ["--log", str(FIXTURES / "cache-8m.log")]
WAITS = f'while [ -e hold ]; do sleep 0.1; done; exec {shlex.join(SERVER)} --port "$0"'


def candidate(name, *options, more="", command=(*SERVER, "--port", "{port}")):
    return f'[candidates.{name}]\nmodel = "{MODEL}"\ncommand = {json.dumps([*command, *options])}\n{more}\n'


def held(name):
    """It does not start while the file `hold` is there."""
    return candidate(name, command=["sh", "-c", WAITS, "{port}"])


def plan(workspace, *parts):
    return workspace.write('name = "trial"\n' + "".join(parts), "plan.toml")


def started(result):
    return re.findall(r"^(\S+) \d+:\d\d  (?:starting|attaching)$", result.err, re.MULTILINE)


def foreseen(workspace, *arguments):
    before = files_under(workspace.ledger)
    starts = workspace.run("run", "plan.toml", *arguments, "--dry-run", "--json").json["starts"]
    assert files_under(workspace.ledger) == before
    return starts


def test_repeats_go_in_rounds_with_the_baseline_first_and_without_the_rejected(workspace):
    file = plan(workspace, candidate("bad", *FAILS, more='baseline = "a"'), candidate("a"), STARTED)
    assert "bad's baseline, a, has no runs" in workspace.run("run", file, "b*", "--dry-run").err
    assert "4 starts: a, bad, a, bad" in workspace.run("run", file, "trial", "--repeat", 2, "--dry-run").out
    assert "from 1 to 100" in workspace.refused("run", file, "--repeat", 101)
    result = workspace.run("run", file, "--repeat", 2, code=1)
    assert started(result) == ["a", "bad", "a"]
    assert "start 3 of 4" in result.err
    assert "bad is not started again: it is rejected" in result.err
    assert re.search(
        r"bad: the server failed \(kv_capacity\) at line \d+ of its log: .*ValueError: To serve", result.err
    )
    assert foreseen(workspace, "--resume", "--repeat", 3) == ["a"]


def test_two_names_of_one_recipe_each_get_a_start(workspace):
    assert started(workspace.run("run", plan(workspace, candidate("a"), candidate("b"), STARTED))) == ["a", "b"]
    assert len(workspace.candidate("a")["runs"]) == 2


def test_resume_goes_by_the_plan_as_it_now_is_and_ends_with_nothing_to_do(workspace):
    cases = STARTED + SMOKE + '[probes.smoke]\nkind = "chat"\ncases_file = "cases.jsonl"\n'
    workspace.write({"prompt": "Say: yes", "equals": "yes"}, "cases.jsonl")
    assert started(workspace.run("run", plan(workspace, candidate("a"), cases), "--resume")) == ["a"]
    assert foreseen(workspace, "--resume") == []
    workspace.write({"prompt": "Say: no", "equals": "no"}, "cases.jsonl")
    assert foreseen(workspace, "--resume") == ["a"]
    assert (
        len(Ledger(workspace.ledger).run(workspace.folder / "plan.toml", resume=True)["candidates"]["a"]["runs"]) == 2
    )
    before, result = files_under(workspace.ledger), workspace.run("run", "plan.toml", "--resume")
    assert (started(result), files_under(workspace.ledger)) == ([], before)
    assert "nothing is started" in result.err
    assert result.out.startswith("a: qualified")


def test_a_dry_run_needs_no_ledger(workspace):
    plan(workspace, candidate("b", "--b", more='baseline = "trial/a"'), candidate("a"), STARTED, "runs = 2")
    workspace.ledger.rename(workspace.folder / "elsewhere")
    assert foreseen(workspace, "--resume") == ["a", "b", "a", "b"]
    assert not workspace.ledger.exists()


def test_a_run_shows_as_running_and_after_ctrl_c_resume_finishes_the_matrix(workspace):
    workspace.write("", "hold")
    file = plan(workspace, candidate("a"), held("b"), candidate("c", "--c"), STARTED)
    with workspace.start("run", file) as process:
        try:
            wait_for(lambda: len(workspace.events("run.started")) == 2)
            [run] = workspace.candidate("b")["runs"]
            table = workspace.run("gates", code=3).out
            assert (run["status"], "RUNNING" in table, "retract" in table) == ("running", True, False)
            assert "is unfinished" in workspace.run("gates", "--format", "markdown", code=3).out
            doubled = workspace.run("run", file, "b", "--resume", code=3)
            assert (started(doubled), "is in progress" in doubled.err, "retract" in doubled.err) == ([], True, False)
        finally:
            process.send_signal(signal.SIGINT)
        assert "--resume" in process.communicate()[1]
    (workspace.folder / "hold").unlink()
    result = workspace.run("run", file, "--resume", code=3)
    assert (started(result), workspace.events("run.retracted")) == (["b", "c"], [])
    assert started(workspace.run("run", file, "--resume", code=3)) == []
    workspace.run(*result.err.splitlines()[-1].rpartition(": evidence ")[2].split())
    assert started(workspace.run("run", file, "--resume")) == []


def test_a_start_that_another_command_made_meanwhile_is_dropped(workspace):
    workspace.write("", "hold")
    file = plan(workspace, held("a"), candidate("b"), STARTED)
    with workspace.start("run", file, "--resume") as process:
        try:
            wait_for(lambda: workspace.events("run.started"))
            assert started(workspace.run("run", file, "--resume", code=3)) == ["b"]
        finally:
            (workspace.folder / "hold").unlink()
        assert "b is not started again: another" in process.communicate()[1]
    assert (process.returncode, len(workspace.events("run.started"))) == (0, 2)
    assert (has_launched(workspace), servers_of(workspace)) == (False, [])


def test_an_upgrade_in_place_leaves_the_old_candidate_as_it_was(workspace):
    keys = {"command": ["bin/vllm", "serve", "{model}", "--port", "{port}"], "more": 'env.PYTHONPATH = "site"'}
    install(workspace.folder, "0.32.0+cpu")
    file = plan(workspace, candidate("a", **keys), STARTED)
    assert started(workspace.run("run", file, "--repeat", 2)) == ["a", "a"]
    install(workspace.folder, "0.33.0")
    result = workspace.run("run", plan(workspace, candidate("a", **keys), candidate("b"), STARTED), "--repeat", 2)
    assert (started(result), result.err.count("a is not started")) == (["b", "b"], 1)
    assert "its runs are of vLLM 0.32.0" in result.err
    assert 'engine_version = "0.33.0"' in result.err


def test_an_attached_server_of_another_version_is_not_recorded(workspace):
    port = free_port()
    keys = f'model = "{MODEL}"\nurl = "http://127.0.0.1:{port}"\nengine_version = '
    file = plan(workspace, f'[candidates.a]\n{keys}"0.3"\n[candidates.b]\n{keys}"v0.32"\n', STARTED)
    with already_serving(port):
        result = workspace.run("run", file, code=3)
    assert (started(result), workspace.candidate("a")["runs"]) == (["b"], [])
    assert "its engine_version is '0.3', and its server has vLLM 0.32.0" in result.err


def test_a_start_that_fails_for_no_known_cause_shows_the_end_of_its_log(workspace):
    command = ["sh", "-c", "seq 9; echo no license for $DOOR; exit 7", "{port}"]
    file = plan(
        workspace, candidate("a", command=command, more='api_key_env = "DOOR"\nenv.DOOR = "sesame123"'), STARTED
    )
    said = workspace.run("run", file, code=1).err
    assert "exited with 7" in said
    assert re.findall(r"a: \| (.*)", said) == ["6", "7", "8", "9", "no license for [masked]"]


def test_a_probe_says_at_once_why_it_failed_and_explain_shows_the_end_of_the_error(workspace):
    task = TASK.replace("echo done > answer", "echo first >&2; echo $OPENAI_API_KEY is $((6 * 7)) days old >&2; exit 4")
    rest = STARTED + SMOKE + CHAT + "keep_text = true\n" + task + TASK_GATE.replace("gates.task", "gates.work")
    file = live_plan(workspace, rest, ["--fault", "error", "--api-key", "sesame123"])
    said = workspace.run("run", file, code=1).err
    assert said.count("probe task: exit_code: the command exited with 4: [masked] is 42 days old\n") == 1
    assert said.count("probe smoke: refused: /v1/chat/completions answered HTTP 500") == 1
    for claim in ("task", "task.passed", "work"):
        assert "  | first\n  | [masked] is 42 days old\n" in workspace.run("explain", "a", claim).out
    [failure] = workspace.run("explain", "a", "smoke", "--json").json["failures"]
    assert (failure["line"], "The engine died" in failure["error"]) == (2, True)
    workspace.run("project", "--out", "out")
    assert not any(
        b"42 days" in data or b"engine died" in data for data in files_under(workspace.folder / "out").values()
    )


def test_every_probe_says_why_the_server_refused_and_stores_none_of_it(workspace):
    probes = (
        '[probes.edge]\nkind = "boundary"\n[probes.find]\nkind = "needle"\noutput_reserve = 16\nmargin = 16\n'
        '[probes.load]\nkind = "load"\nconcurrency = [1]\nrequests = 2\ninput_tokens = 64\noutput_tokens = 4\n'
    )
    file = drift_plan(workspace, STARTED + CHAT + DRIFT + probes, a=("--fault", "error"))
    said = workspace.run("run", file).err
    told = re.findall(r"probe (\w+): refused: .* HTTP 500: The engine died at its maximum context length.\n", said)
    assert told == ["smoke", "outputs", "edge", "find", "load"]
    assert said.count("HTTP 500") == len(told)
    assert workspace.run("explain", "a", "outputs").out.count("refused: /v1") == 1
    assert not any(b"engine died" in data for data in files_under(workspace.ledger).values())


def test_a_refusal_that_repeats_the_key_is_masked(workspace, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", 'open"sesame')
    said = workspace.run("run", drift_plan(workspace, STARTED + DRIFT, a=("--flaw", "echo-key"))).err
    assert ("No logprobs for Bearer [masked]" in said, "sesame" in said) == (True, False)
