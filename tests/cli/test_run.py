"""`evidence run` from end to end, against a small server that fails in the ways it is told to."""

import json
import os
import pty
import shlex
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress

import pytest

from collectors.plans import checks
from tests.support.live import CHAT, SERVER, SMOKE, TASK, TASK_GATE, has_launched, live_plan, servers_of, wait_for
from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.traces import check_traces
from tests.support.workspace import MODEL, STARTED, files_under, good_log


def run(workspace, *arguments, code, **keys):
    result = workspace.run("run", live_plan(workspace, *arguments, **keys), code=code)
    assert servers_of(workspace) == []
    return result


def fact(workspace, name):
    return workspace.run("explain", "a", name, "--json").json["facts"][-1]["value"]


def stored(workspace, role):
    """What the run committed piece by piece."""
    pieces = [event["body"] for event in workspace.events("run.piece") if event["body"]["role"] == role]
    return "".join(workspace.run("cat", piece["file"]["object"]["blake3"]).out for piece in pieces)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def already_serving(port, *options):
    with subprocess.Popen([*SERVER, "--port", str(port), *options], stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: answers(port))
            yield server
        finally:
            server.kill()


def answers(port):
    with (
        suppress(OSError),
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/health"),
    ):
        return True
    return False


def test_a_good_server_is_launched_probed_stopped_and_qualified(workspace):
    memory = '[gates.memory]\nrequire = ["host.peak_ram_gib <= 100000", "host.samples >= 2"]\n'
    result = run(workspace, STARTED + SMOKE + CHAT + TASK + TASK_GATE + memory, options=["--stubborn-child"], code=0)
    assert result.out.startswith("a: qualified")
    assert "host.peak_ram_gib <= 100000 cannot fail on this machine" in result.out
    stages = [line.split("  ")[1] for line in result.err.splitlines() if line.startswith("a 0:")]
    assert [stage for stage in stages if stage.startswith("probe")] == ["probe task, cold", "probe smoke", "probe task"]
    assert stages.index("gate smoke met in this run") < stages.index("probe task")
    [recorded] = workspace.candidate()["runs"]
    assert (recorded["mode"], recorded["status"]) == ("launched", "completed")
    assert fact(workspace, "task.cold_ms") > fact(workspace, "server.startup_ms")
    assert [event["kind"] for event in workspace.events("run.*")][:: len(workspace.events("run.*")) - 1] == [
        "run.started",
        "run.finished",
    ]
    assert "whether each answer was judged rightly in smoke, task" in workspace.run("verify", "--deep").out
    assert "cannot join it" in workspace.refused(
        "collect", "a", f"log={workspace.write(good_log())}", "--run", recorded["id"]
    )
    workspace.run("project", "--out", "out")
    check_traces(workspace, workspace.folder / "out")


def test_a_dry_run_prints_the_launch_and_does_nothing(workspace):
    plan, before = (
        live_plan(workspace, options=["--api-key", "not-to-be-shown", "--config", '{"a": "{b}"}']),
        files_under(workspace.ledger),
    )
    out = workspace.run("run", plan, "--dry-run").out
    assert f"--model {MODEL}" in out
    assert """--api-key '[masked]' --config '{"a": "{b}"}'""" in out
    assert (files_under(workspace.ledger), servers_of(workspace)) == (before, [])


@pytest.mark.parametrize(
    ("options", "more", "failure"),
    [
        (["--log", FIXTURES / "cache-8m.log"], "", "kv_capacity"),
        (["--exit-during-start", "0"], "", "other"),
        (["--never-ready"], "startup_timeout_s = 1.5", "other"),
    ],
    ids=["cache too small", "silent exit", "hang"],
)
def test_a_start_that_fails_is_recorded_and_nothing_is_probed(workspace, options, more, failure):
    run(workspace, options=options, candidate=more, code=1)
    assert (workspace.states()["started"], workspace.states()["smoke"], fact(workspace, "server.ready")) == (
        "failed",
        "not_run",
        False,
    )
    assert workspace.run("explain", "a", "engine.failure", "--json").json["facts"][0]["value"] == failure
    workspace.run("verify", "--deep")


def test_a_request_that_hangs_fails_its_probe(workspace):
    run(workspace, STARTED + SMOKE + CHAT + "timeout_s = 0.5\n", options=["--fault", "hang"], code=1)
    assert (workspace.states()["smoke"], fact(workspace, "smoke.errors")) == ("failed", 2)


def test_a_death_in_mid_probe_fails_the_start_and_voids_what_had_passed(workspace):
    later = CHAT.replace("smoke", "later") + SMOKE.replace("smoke", "later")
    last = CHAT.replace("smoke", "last") + SMOKE.replace("smoke", "last")
    result = run(workspace, STARTED + SMOKE + CHAT + later + last, options=["--fault", "die", "--after", "3"], code=1)
    assert workspace.states() == {
        "identity": "missing",
        "started": "failed",
        "smoke": "missing",
        "later": "failed",
        "last": "not_run",
    }
    assert "the probe last was skipped: the server had stopped" in result.err


@pytest.mark.parametrize("fault", ["change-model", "restart"])
def test_a_server_that_changes_between_the_probes_fails_identity(workspace, fault):
    run(workspace, options=["--fault", fault, "--after", "1"], code=1)
    assert workspace.states() == {"identity": "failed", "started": "missing", "smoke": "missing"}


@pytest.mark.parametrize(
    ("told", "options"), [("engine.kv_cache_tokens", "5,760 tokens:9,999 tokens"), ("engine.version", "0.32.0:0.31.0")]
)
def test_a_server_that_disagrees_with_its_log_fails_identity(workspace, told, options):
    log = workspace.write(good_log().replace(*options.split(":")))
    assert f"{told} is" in run(workspace, options=["--log", log], code=1).out
    assert workspace.states()["identity"] == "failed"


def test_a_stale_server_on_the_port_is_refused_and_left_alone(workspace):
    port = free_port()
    with already_serving(port):
        assert str(port) in workspace.refused("run", live_plan(workspace, candidate=f"port = {port}"))
        assert answers(port)


def test_a_stranger_that_takes_the_port_after_the_launch_is_not_probed(workspace):
    port = free_port()
    plan = live_plan(workspace, options=["--never-ready"], candidate=f"port = {port}")
    with workspace.start("run", plan) as process:
        wait_for(lambda: has_launched(workspace))
        with already_serving(port, "--requests", workspace.folder / "asked"):
            out, _ = process.communicate()
    assert (process.returncode, workspace.states()["identity"]) == (1, "failed")
    assert "server.owns_port is false" in out
    assert not (workspace.folder / "asked").exists()


def test_a_probe_behind_a_gate_that_did_not_pass_is_skipped_without_facts(workspace):
    roomy = '[gates.roomy]\nrequire = "engine.kv_cache_tokens > 9999"\n'
    touching = TASK.replace("echo done", f"touch {workspace.folder}/ran; echo done")
    gates = (
        STARTED
        + roomy
        + CHAT
        + SMOKE.replace('"started"', '"roomy"')
        + touching
        + TASK_GATE.replace('"started"', '"smoke"')
    )
    run(workspace, gates, options=["--requests", "asked"], code=1)
    assert (workspace.states()["smoke"], workspace.states()["task"]) == ("not_run", "not_run")
    assert not {"asked", "ran"} & {path.name for path in workspace.folder.iterdir()}


def test_a_probe_can_wait_on_the_samplers(workspace):
    lean = '[gates.lean]\nrequire = "host.peak_ram_gib < 8"\n'
    run(workspace, STARTED + lean + CHAT + SMOKE.replace('"started"', '"lean"'), code=0)
    workspace.run("verify", "--deep")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
@pytest.mark.parametrize(
    "options", [["--never-ready"], ["--fault", "hang", "--after", "1"]], ids=["starting", "probing"]
)
def test_a_signal_finishes_the_run_as_interrupted(workspace, number, options):
    role = "log" if options == ["--never-ready"] else "smoke"
    plan = live_plan(workspace, options=[*options, "--stubborn-child"])
    with workspace.start("run", plan, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as process:
        wait_for(lambda: stored(workspace, role).count("\n") >= 2)
        process.send_signal(number)
        process.send_signal(number)
        out, err = process.communicate()
    assert (process.returncode, servers_of(workspace), "Traceback" in err) == (3, [], False)
    assert "INTERRUPTED" in out
    assert workspace.states()["smoke"] in ("missing", "not_run")
    workspace.run("verify", "--deep")


def test_after_kill_9_the_run_is_unfinished_with_its_evidence_and_the_leftover_is_named(workspace):
    with workspace.start("run", live_plan(workspace, options=["--fault", "hang", "--after", "1"])) as process:
        wait_for(lambda: stored(workspace, "smoke").count("\n") == 2 and stored(workspace, "host"))
        process.kill()
    [server] = servers_of(workspace)
    try:
        result = workspace.run("gates", code=3)
        assert "UNFINISHED" in result.out
        assert str(server.pid) in result.err
        assert "KV cache size: 5,760" in stored(workspace, "log")
        assert set(workspace.states().values()) <= {"missing", "not_run"}
        workspace.run("verify", "--deep")
    finally:
        server.kill()
    wait_for(lambda: not workspace.run("gates", code=3).err)


def test_after_kill_9_a_task_that_was_left_is_named(workspace):
    task = '[probes.task]\nkind = "task"\ncommand = ["sh", "-c", "echo $$ >$EVIDENCE_PLAN_DIR/pid; exec sleep 600"]\n'
    written = workspace.folder / "pid"
    with workspace.start("run", live_plan(workspace, STARTED + task + 'oracle = ["true"]\n' + TASK_GATE)) as process:
        wait_for(lambda: written.exists() and written.read_text())
        process.kill()
    pid = int(written.read_text())
    try:
        assert f"left a probe's program running as process {pid}; stop it" in workspace.run("gates", code=3).err
    finally:
        for each in {pid, *(server.pid for server in servers_of(workspace))}:
            os.kill(each, signal.SIGKILL)
    wait_for(lambda: not workspace.run("gates", code=3).err)


@pytest.mark.parametrize(("written", "key"), [('["sh"', "command"), ('["grep"', "oracle")])
def test_a_probes_program_that_is_not_installed_is_refused_before_the_launch(workspace, written, key):
    plan = live_plan(workspace, STARTED + TASK.replace(written, '["no-such-program"') + TASK_GATE)
    assert f"probes.task.{key}: 'no-such-program' is not a program" in workspace.refused("run", plan)


def test_a_disk_that_fills_stops_the_run_and_its_server(workspace, monkeypatch):
    plan, real = live_plan(workspace, options=["--never-ready"]), os.write

    def filling(descriptor, data):
        if b"run.piece" in bytes(data):
            raise OSError(28, "No space left on device")
        return real(descriptor, data)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", filling)
        assert "No space left" in workspace.run("run", plan, code=2).err
    assert (servers_of(workspace), workspace.candidate()["runs"][0]["status"]) == ([], "unfinished")
    workspace.run("verify")


@pytest.mark.parametrize("way", ["argument", "named variable", "plan's environment", "own environment"])
def test_an_api_key_is_used_and_is_nowhere_in_the_ledger(workspace, monkeypatch, way):
    key = "opensesame"
    if way == "own environment":
        monkeypatch.setenv("VLLM_API_KEY", key)
    given = {
        "named variable": {"candidate": f'api_key_env = "DOOR"\nenv.DOOR = "{key}"', "options": ["--unknown", key]},
        "argument": {"options": ["--api-key", key]},
        "plan's environment": {"candidate": f'env.VLLM_API_KEY = "{key}"'},
    }
    careless = TASK.replace("echo done", "echo with $OPENAI_API_KEY >&2; echo done")
    result = run(workspace, STARTED + SMOKE + CHAT + careless + TASK_GATE, code=0, **given.get(way, {}))
    assert "[masked]" in stored(workspace, "log")
    files = [path for folder in (workspace.ledger, workspace.home) for path in folder.rglob("*") if path.is_file()]
    assert [path for path in files if key.encode() in path.read_bytes()] == []
    assert key not in result.out + result.err


def test_an_attached_server_is_probed_and_never_stopped_and_counts_as_one_start(workspace):
    port = free_port()
    plan = f'name = "n"\n[candidates.a]\nmodel = "{MODEL}"\nurl = "http://127.0.0.1:{port}/v1"\n'
    context = '[gates.context]\nrequire = "engine.kv_cache_tokens >= 512"\n'
    plan = workspace.write(plan + STARTED + "runs = 2\n" + context + SMOKE + CHAT)
    assert "cannot run a" in workspace.refused("run", plan)
    with already_serving(port) as server:
        for _ in range(2):
            workspace.run("run", plan, code=3)
        assert server.poll() is None
    assert workspace.states() == {"identity": "passed", "started": "missing", "context": "passed", "smoke": "passed"}
    assert [each["mode"] for each in workspace.candidate()["runs"]] == ["attached", "attached"]


def test_a_harnesss_output_becomes_a_source_and_is_outdated_with_its_command(workspace):
    harness = f"""
        [probes.load]
        kind = "command"
        command = ["cp", "{FIXTURES}/bench.json", "out.json"]
        output = "out.json"
        source = "bench"
        [sources.bench]
        format = "vllm-bench"
        [gates.load]
        require = "bench.completed == 8"
    """
    run(workspace, STARTED + harness, code=0)
    workspace.run("verify", "--deep")
    for change in (('"cp", ', '"cp", "-f", '), ("probes.load", "probes.other")):
        workspace.run("plan", live_plan(workspace, STARTED + harness.replace(*change)))
        workspace.run("reparse")
        assert "a new run is needed" in workspace.candidate()["gates"]["load"]["reason"]


def test_a_changed_file_of_cases_is_an_amendment_that_outdates_the_probe(workspace):
    gates = STARTED + SMOKE + '[probes.smoke]\nkind = "chat"\ncases_file = "cases.jsonl"\n'
    workspace.write({"prompt": "Say: yes", "equals": "yes"}, "cases.jsonl")
    run(workspace, gates, code=0)
    workspace.write({"prompt": "Say: no", "equals": "no"}, "cases.jsonl")
    workspace.run("plan", "plan.toml")
    assert (workspace.states()["smoke"], workspace.candidate()["amended"]) == ("missing", True)
    run(workspace, gates, code=0)


@pytest.mark.parametrize("later", [[], ["--fault", "die", "--last-words", "Segmentation fault (core dumped)"]])
def test_a_failed_attempt_inside_one_launch_is_a_run_of_its_own(workspace, later):
    log = workspace.write((FIXTURES / "cache-8m.log").read_bytes() + (FIXTURES / "cache-256m.log").read_bytes())
    run(workspace, options=["--log", log, *later], code=1)
    assert (len(workspace.candidate()["runs"]), workspace.states()["started"]) == (2, "failed")
    workspace.run("verify", "--deep")


def test_without_a_gpu_that_is_said_and_gpu_gates_are_missing(workspace, nvml_stand_in):
    result = run(workspace, STARTED + '[gates.room]\nrequire = "gpu.free_mib.min >= 1"', code=3)
    assert workspace.states()["room"] == "missing"
    assert "no GPU" in result.err


def test_only_the_runs_gpus_are_sampled(workspace, nvml_stand_in):
    nvml_stand_in.add_gpu(used_mib=22000)
    nvml_stand_in.add_gpu(used_mib=2048)
    room = '[gates.room]\nrequire = ["gpu.workload.free_mib.min >= 1024", "gpu.used_mib.max <= 4096"]\n'
    log = ("--log", workspace.write(good_log().replace("cpu", "cuda").replace("CPU", "GPU")))
    run(workspace, STARTED + room + TASK + TASK_GATE, log, candidate='gpus = [1]\nhardware = "L4"', code=0)
    assert fact(workspace, "gpu.workload.free_mib.min") == 23034 - 440 - 2048
    workspace.run("verify", "--deep")
    workspace.run("project", "--out", "out")
    [row] = json.loads((workspace.folder / "out/trial/qualification.json").read_bytes())["qualifications"]
    assert (row["machineClass"].rpartition("-")[2], row["hardware"]["gpu"]["model"]) == ("l4", "NVIDIA L4")
    assert (row["measured"]["peakVramGb"], row["detail"]["thresholds"]["peakVramGb"]) == (2, 4)


def test_a_terminal_shows_the_stage_the_time_the_memory_and_the_gates(workspace):
    ours, theirs = pty.openpty()
    slow = TASK.replace("echo done", "sleep 0.5; echo done")
    with workspace.start(
        "run", live_plan(workspace, STARTED + slow + TASK_GATE), stderr=theirs, env={"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
            while chunk := terminal.read(4096):
                shown += chunk
    assert process.returncode == 0
    assert b"probe task  RAM 0." in shown
    assert b"gate started met" in shown


@pytest.mark.parametrize("example", sorted((REPOSITORY / "examples").glob("*.toml")), ids=lambda path: path.name)
def test_each_example_is_a_plan_that_can_be_described(workspace, example):
    workspace.run("plan", example)
    [described] = workspace.run("run", example, "--dry-run", "--json").json["candidates"].values()
    assert described["probes"]


@pytest.mark.service
def test_a_container_on_a_real_engine(workspace, docker_engine, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker_engine.host)
    container = (
        f'image = "{docker_engine.image}"\nvolumes = {json.dumps(docker_engine.python_volumes)}\nshm_size = "128m"'
    )
    memory = (
        '[gates.memory]\nrequire = ["host.peak_ram_gib < 1", "server.oom_killed == false", "server.restarts == 0"]\n'
    )
    workspace.run("run", live_plan(workspace, STARTED + SMOKE + CHAT + memory, candidate=container))
    assert fact(workspace, "server.image_digest") == docker_engine.client.images.get(docker_engine.image).id
    workspace.run("verify", "--deep")

    workspace.run("run", live_plan(workspace, candidate=container + "\ngpus = [0]"), code=1)
    hungry = (
        f'model = "{MODEL}"\n{container}\nmemory_limit = "32m"\ncommand = ["{sys.executable}", "-c", "b\'x\' * 2**29"]'
    )
    workspace.run("run", workspace.write(f'name = "hungry"\n[candidates.b]\n{hungry}\n{STARTED}'), code=1)
    assert "(out_of_memory)" in workspace.candidate("b")["gates"]["started"]["reason"]
    assert [each for each in docker_engine.client.containers.list(all=True) if each.labels] == []


def test_a_launched_start_counts_once_though_its_log_is_brought_again(workspace):
    run(workspace, STARTED + "runs = 2\n", code=3)
    log = workspace.run("cat", workspace.candidate()["runs"][0]["sources"]["log"]["object"]).raw
    workspace.collect(log=log, gpu="index, memory.free [MiB]\n0, 9 MiB\n")
    assert (len(workspace.candidate()["runs"]), workspace.states()["started"]) == (2, "missing")


def test_the_output_of_a_harness_that_failed_passes_nothing(workspace):
    harness = """
        [probes.load]
        kind = "command"
        command = ["sh", "-c", "echo '[1]' > out.json; exit 1"]
        output = "out.json"
        source = "result"
        [sources.result]
        format = "json"
        facts.n.path = "$[0]"
        [gates.load]
        require = "result.n == 1"
    """
    assert "did not end well" in run(workspace, STARTED + harness, code=3).out


def test_a_pruned_candidate_is_skipped_unless_it_is_asked_for(workspace):
    workspace.run("plan", live_plan(workspace))
    workspace.run("prune", "a", "--reason", "too small")
    assert "a is pruned" in run(workspace, code=3).err
    assert workspace.candidate()["runs"] == []
    workspace.run("run", "plan.toml", "--pruned", code=3)
    assert (workspace.states()["smoke"], workspace.verdict()) == ("passed", "pruned")


@pytest.mark.parametrize(
    "setting",
    [
        *("max_model_len = 131072", 'kv_cache_dtype = "fp8"', "gpu_memory_utilization = 0.5"),
        *('kv_cache_memory_bytes = "1G"', "enable_prefix_caching = false", "num_gpu_blocks_override = 9"),
    ],
)
def test_an_attached_server_with_other_settings_fails_identity(workspace, setting):
    port = free_port()
    plan = (
        f'name = "n"\n[candidates.a]\nmodel = "{MODEL}"\nurl = "http://127.0.0.1:{port}"\nsettings.{setting}\n{STARTED}'
    )
    with already_serving(port):
        workspace.run("run", workspace.write(plan), code=1)
    assert workspace.states()["identity"] == "failed"


def test_a_cold_repetition_that_failed_counts_though_its_task_is_then_skipped(workspace):
    wrong = CHAT.replace('equals = "hello"', 'equals = "bye"') + SMOKE + "allowed_failures = 1\n"
    run(
        workspace,
        STARTED + wrong + TASK.replace("echo done", "exit 1;") + TASK_GATE.replace('"started"', '"smoke"'),
        code=1,
    )
    assert workspace.states()["task"] == "failed"


def test_a_key_inside_a_shells_script_is_used_and_masked(workspace):
    script = f"exec {shlex.join(SERVER)} --port {{port}} --api-key opensesame"
    plan = f'name = "n"\n[candidates.a]\nmodel = "{MODEL}"\ncommand = {json.dumps(["sh", "-c", script])}\n'
    workspace.run("run", workspace.write(plan + STARTED + SMOKE + CHAT))
    assert not any(b"opensesame" in data for data in files_under(workspace.ledger).values())


def test_nothing_is_started_under_a_recipe_that_another_command_has_just_frozen(workspace, monkeypatch):
    file = live_plan(workspace, STARTED)
    other = workspace.write((workspace.folder / file).read_text().replace('"--port"', '"--fault", "error", "--port"'))
    assert (workspace.folder / other).read_text() != (workspace.folder / file).read_text()
    monkeypatch.setattr(checks, "warnings", lambda _: workspace.start("plan", other).communicate()[:0])
    assert "another command has just frozen" in workspace.run("run", file, code=2).err
    assert workspace.events("run.started") == []
