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

from tests.support.live import CHAT, SERVER, SMOKE, TASK, TASK_GATE, live_plan, servers_of, wait_for
from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.traces import check_traces
from tests.support.workspace import MODEL, STARTED, files_under, good_log


def run(desk, *arguments, code, **keys):
    result = desk.run("run", live_plan(desk, *arguments, **keys), code=code)
    assert servers_of(desk) == []
    return result


def fact(desk, name):
    return desk.run("explain", "a", name, "--json").json["facts"][-1]["value"]


def stored(desk, role):
    """What the run committed piece by piece."""
    pieces = [event["body"] for event in desk.events("run.piece") if event["body"]["role"] == role]
    return "".join(desk.run("cat", piece["file"]["object"]["blake3"]).out for piece in pieces)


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


def test_a_good_server_is_launched_probed_stopped_and_qualified(desk):
    memory = '[gates.memory]\nrequire = ["host.peak_ram_gib <= 100000", "host.samples >= 2"]\n'
    result = run(desk, STARTED + SMOKE + CHAT + TASK + TASK_GATE + memory, options=["--stubborn-child"], code=0)
    assert result.out.startswith("a: qualified")
    assert "host.peak_ram_gib <= 100000 cannot fail on this machine" in result.out
    stages = [line.split("  ")[1] for line in result.err.splitlines() if line.startswith("a 0:")]
    assert [stage for stage in stages if stage.startswith("probe")] == ["probe task, cold", "probe smoke", "probe task"]
    assert stages.index("gate smoke met") < stages.index("probe task")
    [recorded] = desk.candidate()["runs"]
    assert (recorded["mode"], recorded["status"]) == ("launched", "completed")
    assert fact(desk, "task.cold_ms") > fact(desk, "server.startup_ms")
    assert [event["kind"] for event in desk.events("run.*")][:: len(desk.events("run.*")) - 1] == [
        "run.started",
        "run.finished",
    ]
    assert "whether each answer was judged rightly in smoke, task" in desk.run("verify", "--deep").out
    assert "cannot join it" in desk.refused("collect", "a", f"log={desk.write(good_log())}", "--run", recorded["id"])
    desk.run("project", "--out", "out")
    check_traces(desk, desk.folder / "out")


def test_a_dry_run_prints_the_launch_and_does_nothing(desk):
    plan, before = (
        live_plan(desk, options=["--api-key", "not-to-be-shown", "--config", '{"a": "{b}"}']),
        files_under(desk.ledger),
    )
    out = desk.run("run", plan, "--dry-run").out
    assert f"--model {MODEL}" in out
    assert """--api-key '[masked]' --config '{"a": "{b}"}'""" in out
    assert (files_under(desk.ledger), servers_of(desk)) == (before, [])


@pytest.mark.parametrize(
    ("options", "more", "failure"),
    [
        (["--log", FIXTURES / "cache-8m.log"], "", "kv_capacity"),
        (["--exit-during-start", "0"], "", "other"),
        (["--never-ready"], "startup_timeout_s = 1.5", "other"),
    ],
    ids=["cache too small", "silent exit", "hang"],
)
def test_a_start_that_fails_is_recorded_and_nothing_is_probed(desk, options, more, failure):
    run(desk, options=options, candidate=more, code=1)
    assert (desk.states()["started"], desk.states()["smoke"], fact(desk, "server.ready")) == (
        "failed",
        "not_run",
        False,
    )
    assert desk.run("explain", "a", "engine.failure", "--json").json["facts"][0]["value"] == failure
    desk.run("verify", "--deep")


def test_a_request_that_hangs_fails_its_probe(desk):
    run(desk, STARTED + SMOKE + CHAT + "timeout_s = 0.5\n", options=["--fault", "hang"], code=1)
    assert (desk.states()["smoke"], fact(desk, "smoke.errors")) == ("failed", 2)


def test_a_death_in_mid_probe_fails_the_start_and_voids_what_had_passed(desk):
    later = CHAT.replace("smoke", "later") + SMOKE.replace("smoke", "later")
    last = CHAT.replace("smoke", "last") + SMOKE.replace("smoke", "last")
    result = run(desk, STARTED + SMOKE + CHAT + later + last, options=["--fault", "die", "--after", "3"], code=1)
    assert desk.states() == {
        "identity": "missing",
        "started": "failed",
        "smoke": "missing",
        "later": "failed",
        "last": "not_run",
    }
    assert "the probe last was skipped: the server had stopped" in result.err


@pytest.mark.parametrize("fault", ["change-model", "restart"])
def test_a_server_that_changes_between_the_probes_fails_identity(desk, fault):
    run(desk, options=["--fault", fault, "--after", "1"], code=1)
    assert desk.states() == {"identity": "failed", "started": "missing", "smoke": "missing"}


@pytest.mark.parametrize(
    ("told", "options"), [("engine.kv_cache_tokens", "5,760 tokens:9,999 tokens"), ("engine.version", "0.32.0:0.31.0")]
)
def test_a_server_that_disagrees_with_its_log_fails_identity(desk, told, options):
    log = desk.write(good_log().replace(*options.split(":")))
    assert f"{told} is" in run(desk, options=["--log", log], code=1).out
    assert desk.states()["identity"] == "failed"


def test_a_stale_server_on_the_port_is_refused_and_left_alone(desk):
    port = free_port()
    with already_serving(port):
        assert str(port) in desk.refused("run", live_plan(desk, candidate=f"port = {port}"))
        assert answers(port)


def test_a_stranger_that_takes_the_port_after_the_launch_is_not_probed(desk):
    port = free_port()
    plan = live_plan(desk, options=["--never-ready"], candidate=f"port = {port}")
    with desk.start("run", plan) as process:
        wait_for(lambda: servers_of(desk))
        with already_serving(port, "--requests", desk.folder / "asked"):
            out, _ = process.communicate()
    assert (process.returncode, desk.states()["identity"]) == (1, "failed")
    assert "server.owns_port is false" in out
    assert not (desk.folder / "asked").exists()


def test_a_probe_behind_a_gate_that_did_not_pass_is_skipped_without_facts(desk):
    roomy = '[gates.roomy]\nrequire = "engine.kv_cache_tokens > 9999"\n'
    touching = TASK.replace("echo done", f"touch {desk.folder}/ran; echo done")
    gates = (
        STARTED
        + roomy
        + CHAT
        + SMOKE.replace('"started"', '"roomy"')
        + touching
        + TASK_GATE.replace('"started"', '"smoke"')
    )
    run(desk, gates, options=["--requests", "asked"], code=1)
    assert (desk.states()["smoke"], desk.states()["task"]) == ("not_run", "not_run")
    assert not {"asked", "ran"} & {path.name for path in desk.folder.iterdir()}


def test_a_probe_can_wait_on_the_samplers(desk):
    lean = '[gates.lean]\nrequire = "host.peak_ram_gib < 8"\n'
    run(desk, STARTED + lean + CHAT + SMOKE.replace('"started"', '"lean"'), code=0)
    desk.run("verify", "--deep")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
@pytest.mark.parametrize(
    "options", [["--never-ready"], ["--fault", "hang", "--after", "1"]], ids=["starting", "probing"]
)
def test_a_signal_finishes_the_run_as_interrupted(desk, number, options):
    role = "log" if options == ["--never-ready"] else "smoke"
    plan = live_plan(desk, options=[*options, "--stubborn-child"])
    with desk.start("run", plan, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as process:
        wait_for(lambda: stored(desk, role).count("\n") >= 2)
        process.send_signal(number)
        process.send_signal(number)
        out, err = process.communicate()
    assert (process.returncode, servers_of(desk), "Traceback" in err) == (3, [], False)
    assert "INTERRUPTED" in out
    assert desk.states()["smoke"] in ("missing", "not_run")
    desk.run("verify", "--deep")


def test_after_kill_9_the_run_is_unfinished_with_its_evidence_and_the_leftover_is_named(desk):
    with desk.start("run", live_plan(desk, options=["--fault", "hang", "--after", "1"])) as process:
        wait_for(lambda: stored(desk, "smoke").count("\n") == 2 and stored(desk, "host"))
        process.kill()
    [server] = servers_of(desk)
    try:
        result = desk.run("gates", code=3)
        assert "UNFINISHED" in result.out
        assert str(server.pid) in result.err
        assert "KV cache size: 5,760" in stored(desk, "log")
        assert set(desk.states().values()) <= {"missing", "not_run"}
        desk.run("verify", "--deep")
    finally:
        server.kill()
    wait_for(lambda: not desk.run("gates", code=3).err)


def test_after_kill_9_a_task_that_was_left_is_named(desk):
    task = '[probes.task]\nkind = "task"\ncommand = ["sh", "-c", "echo $$ >$EVIDENCE_PLAN_DIR/pid; exec sleep 600"]\n'
    written = desk.folder / "pid"
    with desk.start("run", live_plan(desk, STARTED + task + 'oracle = ["true"]\n' + TASK_GATE)) as process:
        wait_for(lambda: written.exists() and written.read_text())
        process.kill()
    pid = int(written.read_text())
    try:
        assert f"left a probe's program running as process {pid}; stop it" in desk.run("gates", code=3).err
    finally:
        for each in {pid, *(server.pid for server in servers_of(desk))}:
            os.kill(each, signal.SIGKILL)
    wait_for(lambda: not desk.run("gates", code=3).err)


@pytest.mark.parametrize(("written", "key"), [('["sh"', "command"), ('["grep"', "oracle")])
def test_a_probes_program_that_is_not_installed_is_refused_before_the_launch(desk, written, key):
    plan = live_plan(desk, STARTED + TASK.replace(written, '["no-such-program"') + TASK_GATE)
    assert f"probes.task.{key}: 'no-such-program' is not a program" in desk.refused("run", plan)


def test_a_disk_that_fills_stops_the_run_and_its_server(desk, monkeypatch):
    plan, real = live_plan(desk, options=["--never-ready"]), os.write

    def filling(descriptor, data):
        if b"run.piece" in bytes(data):
            raise OSError(28, "No space left on device")
        return real(descriptor, data)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", filling)
        assert "No space left" in desk.run("run", plan, code=2).err
    assert (servers_of(desk), desk.candidate()["runs"][0]["status"]) == ([], "unfinished")
    desk.run("verify")


@pytest.mark.parametrize("way", ["argument", "named variable", "plan's environment", "own environment"])
def test_an_api_key_is_used_and_is_nowhere_in_the_ledger(desk, monkeypatch, way):
    key = "opensesame"
    if way == "own environment":
        monkeypatch.setenv("VLLM_API_KEY", key)
    given = {
        "named variable": {"candidate": f'api_key_env = "DOOR"\nenv.DOOR = "{key}"', "options": ["--unknown", key]},
        "argument": {"options": ["--api-key", key]},
        "plan's environment": {"candidate": f'env.VLLM_API_KEY = "{key}"'},
    }
    careless = TASK.replace("echo done", "echo with $OPENAI_API_KEY >&2; echo done")
    result = run(desk, STARTED + SMOKE + CHAT + careless + TASK_GATE, code=0, **given.get(way, {}))
    assert "[masked]" in stored(desk, "log")
    files = [path for folder in (desk.ledger, desk.home) for path in folder.rglob("*") if path.is_file()]
    assert [path for path in files if key.encode() in path.read_bytes()] == []
    assert key not in result.out + result.err


def test_an_attached_server_is_probed_and_never_stopped_and_counts_as_one_start(desk):
    port = free_port()
    plan = f'name = "n"\n[candidates.a]\nmodel = "{MODEL}"\nurl = "http://127.0.0.1:{port}/v1"\n'
    context = '[gates.context]\nrequire = "engine.kv_cache_tokens >= 512"\n'
    plan = desk.write(plan + STARTED + "runs = 2\n" + context + SMOKE + CHAT)
    assert "cannot run a" in desk.refused("run", plan)
    with already_serving(port) as server:
        for _ in range(2):
            desk.run("run", plan, code=3)
        assert server.poll() is None
    assert desk.states() == {"identity": "passed", "started": "missing", "context": "passed", "smoke": "passed"}
    assert [each["mode"] for each in desk.candidate()["runs"]] == ["attached", "attached"]


def test_a_harnesss_output_becomes_a_source_and_is_outdated_with_its_command(desk):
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
    run(desk, STARTED + harness, code=0)
    desk.run("verify", "--deep")
    for change in (('"cp", ', '"cp", "-f", '), ("probes.load", "probes.other")):
        desk.run("plan", live_plan(desk, STARTED + harness.replace(*change)))
        desk.run("reparse")
        assert "takes a new run" in desk.candidate()["gates"]["load"]["reason"]


def test_a_changed_file_of_cases_is_an_amendment_that_outdates_the_probe(desk):
    gates = STARTED + SMOKE + '[probes.smoke]\nkind = "chat"\ncases_file = "cases.jsonl"\n'
    desk.write({"prompt": "Say: yes", "equals": "yes"}, "cases.jsonl")
    run(desk, gates, code=0)
    desk.write({"prompt": "Say: no", "equals": "no"}, "cases.jsonl")
    desk.run("plan", "plan.toml")
    assert (desk.states()["smoke"], desk.candidate()["amended"]) == ("missing", True)
    run(desk, gates, code=0)


def test_a_failed_attempt_inside_one_launch_is_a_run_of_its_own(desk):
    log = desk.write((FIXTURES / "cache-8m.log").read_bytes() + (FIXTURES / "cache-256m.log").read_bytes())
    run(desk, options=["--log", log], code=1)
    assert (len(desk.candidate()["runs"]), desk.states()["started"]) == (2, "failed")
    desk.run("verify", "--deep")


def test_without_a_gpu_that_is_said_and_gpu_gates_are_missing(desk, nvml_stand_in):
    result = run(desk, STARTED + '[gates.room]\nrequire = "gpu.free_mib.min >= 1"', code=3)
    assert desk.states()["room"] == "missing"
    assert "no GPU" in result.err


def test_only_the_runs_gpus_are_sampled(desk, nvml_stand_in):
    nvml_stand_in.add_gpu(used_mib=22000)
    nvml_stand_in.add_gpu(used_mib=2048)
    room = '[gates.room]\nrequire = ["gpu.workload.free_mib.min >= 1024", "gpu.used_mib.max <= 4096"]\n'
    run(desk, STARTED + room + TASK + TASK_GATE, candidate='gpus = [1]\nhardware = "L4"', code=0)
    assert fact(desk, "gpu.workload.free_mib.min") == 23034 - 440 - 2048
    desk.run("verify", "--deep")
    desk.run("project", "--out", "out")
    [row] = json.loads((desk.folder / "out/trial/qualification.json").read_bytes())["qualifications"]
    assert (row["machineClass"].rpartition("-")[2], row["hardware"]["gpu"]["model"]) == ("l4", "NVIDIA L4")
    assert (row["measured"]["peakVramGb"], row["detail"]["thresholds"]["peakVramGb"]) == (2, 4)


def test_a_terminal_shows_the_stage_the_time_the_memory_and_the_gates(desk):
    ours, theirs = pty.openpty()
    slow = TASK.replace("echo done", "sleep 0.5; echo done")
    with desk.start(
        "run", live_plan(desk, STARTED + slow + TASK_GATE), stderr=theirs, env={"TERM": "xterm"}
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
def test_each_example_is_a_plan_that_can_be_described(desk, example):
    desk.run("plan", example)
    [described] = desk.run("run", example, "--dry-run", "--json").json["candidates"].values()
    assert described["probes"]


@pytest.mark.service
def test_a_container_on_a_real_engine(desk, docker_engine, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker_engine.host)
    container = (
        f'image = "{docker_engine.image}"\nvolumes = {json.dumps(docker_engine.python_volumes)}\nshm_size = "128m"'
    )
    memory = (
        '[gates.memory]\nrequire = ["host.peak_ram_gib < 1", "server.oom_killed == false", "server.restarts == 0"]\n'
    )
    desk.run("run", live_plan(desk, STARTED + SMOKE + CHAT + memory, candidate=container))
    assert fact(desk, "server.image_digest") == docker_engine.client.images.get(docker_engine.image).id
    desk.run("verify", "--deep")

    desk.run("run", live_plan(desk, candidate=container + "\ngpus = [0]"), code=1)
    hungry = (
        f'model = "{MODEL}"\n{container}\nmemory_limit = "32m"\ncommand = ["{sys.executable}", "-c", "b\'x\' * 2**29"]'
    )
    desk.run("run", desk.write(f'name = "hungry"\n[candidates.b]\n{hungry}\n{STARTED}'), code=1)
    assert "(out_of_memory)" in desk.candidate("b")["gates"]["started"]["reason"]
    assert [each for each in docker_engine.client.containers.list(all=True) if each.labels] == []


def test_a_launched_start_counts_once_though_its_log_is_brought_again(desk):
    run(desk, STARTED + "runs = 2\n", code=3)
    log = desk.run("cat", desk.candidate()["runs"][0]["sources"]["log"]["object"]).raw
    desk.collect(log=log, gpu="index, memory.free [MiB]\n0, 9 MiB\n")
    assert (len(desk.candidate()["runs"]), desk.states()["started"]) == (2, "missing")


def test_the_output_of_a_harness_that_failed_passes_nothing(desk):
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
    assert "did not end well" in run(desk, STARTED + harness, code=3).out


def test_a_pruned_candidate_is_skipped_unless_it_is_asked_for(desk):
    desk.run("plan", live_plan(desk))
    desk.run("prune", "a", "--reason", "too small")
    assert "a is pruned" in run(desk, code=3).err
    assert desk.candidate()["runs"] == []
    desk.run("run", "plan.toml", "--pruned", code=3)
    assert (desk.states()["smoke"], desk.verdict()) == ("passed", "pruned")


@pytest.mark.parametrize(
    "setting", ["max_model_len = 131072", 'kv_cache_dtype = "fp8"', "gpu_memory_utilization = 0.5"]
)
def test_an_attached_server_with_other_settings_fails_identity(desk, setting):
    port = free_port()
    plan = (
        f'name = "n"\n[candidates.a]\nmodel = "{MODEL}"\nurl = "http://127.0.0.1:{port}"\nsettings.{setting}\n{STARTED}'
    )
    with already_serving(port):
        desk.run("run", desk.write(plan), code=1)
    assert desk.states()["identity"] == "failed"


def test_a_cold_repetition_that_failed_counts_though_its_task_is_then_skipped(desk):
    wrong = CHAT.replace('equals = "hello"', 'equals = "bye"') + SMOKE + "allowed_failures = 1\n"
    run(
        desk, STARTED + wrong + TASK.replace("echo done", "exit 1;") + TASK_GATE.replace('"started"', '"smoke"'), code=1
    )
    assert desk.states()["task"] == "failed"


def test_a_key_inside_a_shells_script_is_used_and_masked(desk):
    script = f"exec {shlex.join(SERVER)} --port {{port}} --api-key opensesame"
    plan = f'name = "n"\n[candidates.a]\nmodel = "{MODEL}"\ncommand = {json.dumps(["sh", "-c", script])}\n'
    desk.run("run", desk.write(plan + STARTED + SMOKE + CHAT))
    assert not any(b"opensesame" in data for data in files_under(desk.ledger).values())
