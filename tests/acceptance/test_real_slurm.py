"""`evidence run --on slurm` on a real Slurm, with the stand-in server."""

import json
import os
import re
import shutil
import signal
import socket
from contextlib import suppress

import psutil
import pytest

from evidence_ledger.record.jobs import following
from tests.support.live import CHAT, DRIFT, SERVER, SMOKE, drift_plan, servers_of, wait_for
from tests.support.services.seaweed import BUCKET, point_at
from tests.support.shared_data import REPOSITORY
from tests.support.stamping import checked, stamp
from tests.support.workspace import MODEL, STARTED, Workspace, failed_log, files_under

pytestmark = [pytest.mark.service, pytest.mark.xdist_group("slurm"), pytest.mark.usefixtures("slurm")]

ON = ("run", "plan.toml", "--on", "slurm")
SERVE = [*SERVER, "--port", "{port}", "--model", "{model}"]
ANSWERS = STARTED + SMOKE + CHAT


@pytest.fixture(autouse=True)
def this_checkout(monkeypatch, tmp_path):
    """A killed job leaves its private folder, and on a Slurm without cgroups its server too."""
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    yield
    for left in servers_of(Workspace(tmp_path)):
        with suppress(psutil.Error):
            left.kill()


def plan(workspace, options="", command=SERVE, rest=ANSWERS, candidate=""):
    text = f'name = "trial"\n[candidates.a]\nmodel = "{MODEL}"\ncommand = {json.dumps(command)}\n{candidate}\n'
    workspace.write(f"{text}{rest}\n[slurm]\n{options}\n", "plan.toml")


def runs(workspace, name):
    return [run["status"] for run in workspace.candidate(name)["runs"]]


def job_of(slurm, workspace, name):
    """Waits until it is submitted."""

    def found():
        listed = slurm.ask("squeue", "--noheader", "--format=%i %j")
        return re.findall(rf"(?m)^(\d+) trial\.{name}\.", listed)

    wait_for(found)
    return found()[0]


def is_probing(workspace, name):
    return (workspace.folder / f"{name}.requests").exists()


def kill_outright(job, workspace):
    """As the kernel would, for want of memory: the job's own process, and it has no time to record anything."""

    def is_its_own(process):
        with suppress(psutil.NoSuchProcess):  # another job's may be ending
            return process.cmdline()[-1:] == ["cli.job"] and process.environ().get("SLURM_JOB_ID") == job
        return False

    [process] = filter(is_its_own, servers_of(workspace))
    process.kill()


def leave(workspace, *more, jobs=1):
    """Submits, and presses Ctrl-C."""
    command, lines = workspace.start(*ON, *more), []
    while sum("is PENDING" in line for line in lines) < jobs:
        lines.append(command.stderr.readline())
        assert lines[-1], lines
    command.send_signal(signal.SIGINT)
    err = command.communicate()[1]
    assert command.returncode == 3, err
    return err


def test_a_matrix_with_one_job_failing_one_cancelled_and_one_killed(workspace, slurm):
    script = f"""[ $0 = good ] || [ $0 = fails ] || set -- --fault hang --requests $0.requests
[ $0 != fails ] || set -- --exit-during-start
exec {" ".join(SERVE)} "$@" """
    command = ["sh", "-c", script, "{how}"]
    plan(workspace, "time = 5", command, candidate='matrix = { how = ["good", "fails", "cancelled", "killed"] }')
    running = workspace.start(*ON, "--json")
    cancelled, killed = job_of(slurm, workspace, "a-cancelled"), job_of(slurm, workspace, "a-killed")
    wait_for(lambda: is_probing(workspace, "cancelled") and is_probing(workspace, "killed"))
    slurm.ask("scancel", cancelled)
    kill_outright(killed, workspace)
    out, err = running.communicate()

    judged = json.loads(out)
    assert running.returncode == 1, err
    assert judged == workspace.run("gates", "--json", code=1).json
    found = {label: (each["verdict"], each["runs"][0]["status"]) for label, each in judged["candidates"].items()}
    assert found == {
        "a-good": ("qualified", "completed"),
        "a-fails": ("rejected", "completed"),
        "a-cancelled": ("incomplete", "interrupted"),
        "a-killed": ("incomplete", "unfinished"),
    }, err
    assert "4 of 4 jobs ended" in err and "the server exited with 1" in err
    ended = {"a-cancelled": (cancelled, "CANCELLED"), "a-killed": (killed, r"FAILED \(killed by signal 9\)")}
    for name, (job, state) in ended.items():
        run = workspace.candidate(name)["runs"][0]["id"][:8]
        assert re.search(rf"{name}: run {run} .*job {job} is {state}.*evidence retract {run}", err)
        assert workspace.states(name)["started"] != "failed"
    assert len({event["log"] for event in workspace.events("run.piece")}) == 4
    workspace.run("verify", "--deep")


def test_a_job_cancelled_in_the_queue_holds_its_candidate_back_until_it_is_retracted(workspace, slurm):
    plan(workspace, "hold = true")
    err = leave(workspace)
    job = job_of(slurm, workspace, "a")
    assert f"still has 1 job: {job} (a, PENDING (JobHeldUser))" in err and f"scancel {job}" in err and "--resume" in err
    assert "left for `--resume --on` to pick up" in workspace.run("run", "plan.toml", "--resume", code=3).err
    slurm.ask("scancel", job)

    plan(workspace, 'partition = "other"')
    assert f"job {job} is CANCELLED" in workspace.run(*ON, "--resume", code=3).err
    assert runs(workspace, "a") == ["unfinished"]
    assert f"job {job} is CANCELLED" in workspace.run(*ON, "--resume", code=3).err
    assert runs(workspace, "a") == ["unfinished", "completed"]
    assert len(workspace.events("plan.frozen")) == 1

    workspace.retract(workspace.candidate()["runs"][0]["id"])
    assert "nothing is started" in workspace.run(*ON, "--resume").err
    assert not [
        *workspace.home.glob("jobs/*/*"),
        *workspace.ledger.glob("tmp/*.ticket"),
        *workspace.ledger.glob("tmp/*.out"),
    ]


def test_jobs_that_were_left_are_picked_up_once_with_the_plan_as_it_was_submitted(workspace, slurm, tmp_path):
    plan(workspace, "hold = true")
    before, shared = slurm.jobs().keys(), tmp_path / "shared"
    leave(workspace, "--repeat", "2", "--via", "../shared", jobs=2)
    jobs = sorted(slurm.jobs().keys() - before)
    submitted = (workspace.folder / "plan.toml").read_text()
    plan(workspace, command=[*SERVE, "--exit-during-start"])
    slurm.ask("scontrol", "release", jobs[0])
    wait_for(lambda: slurm.jobs()[jobs[0]] == "COMPLETED")

    workspace.write(submitted, "plan.toml")
    resumed = workspace.start(*ON, "--repeat", "2", "--resume")
    assert any("1 of 2 jobs ended" in line for line in resumed.stderr)
    slurm.ask("scontrol", "release", jobs[1])
    assert "qualified" in resumed.communicate()[0] and resumed.returncode == 0
    assert sorted(slurm.jobs().keys() - before) == jobs and runs(workspace, "a") == ["completed"] * 2
    workspace.run("verify", "--deep", "--ledger", shared)


def test_another_home_with_the_key_picks_up_a_queued_job(workspace, slurm, tmp_path):
    plan(workspace, "hold = true")
    leave(workspace)
    job, key = job_of(slurm, workspace, "a"), (workspace.home / "signing-key.pem").read_text()
    resumed = workspace.start(*ON, "--resume", env={"EVIDENCE_HOME": str(tmp_path / "fresh"), "EVIDENCE_KEY": key})
    assert any("is PENDING" in line for line in resumed.stderr)
    slurm.ask("scontrol", "release", job)
    resumed.communicate()
    assert resumed.returncode == 0 and runs(workspace, "a") == ["completed"]


def test_a_dependent_job_sees_its_baselines_recording_through_s3(workspace, slurm, seaweed, monkeypatch):
    point_at(monkeypatch, seaweed.endpoint)
    gate = '[gates.same]\nrequire = ["outputs.top1_agreement >= 0.97"]\n'
    drift_plan(workspace, STARTED + DRIFT + gate, twin=(), triplet=())
    judged = workspace.run(*ON, "--via", f"s3://{BUCKET}/jobs-drift", "--json").json
    assert judged["candidates"]["twin"]["gates"]["same"]["state"] == "passed"
    assert not [name for name in seaweed.files("jobs-drift") if name.startswith("tmp/")]
    assert not [*workspace.folder.glob("*.out"), *workspace.folder.parent.glob("evidence-job-*")]
    workspace.run("verify", "--deep")


def test_what_a_killed_job_had_recorded_comes_back_through_s3(workspace, slurm, seaweed, monkeypatch):
    point_at(monkeypatch, seaweed.endpoint)
    plan(workspace, command=[*SERVE, "--fault", "hang"])
    running = workspace.start(*ON, "--via", f"s3://{BUCKET}/jobs-killed")
    job = job_of(slurm, workspace, "a")

    def has_sent_facts():
        files = seaweed.files("jobs-killed")
        logs = [name.split("/")[1] for name, data in files.items() if name.endswith(".events") and b"facts.obs" in data]
        whole = [files.get(f"logs/{log}/checkpoint", b"\n0").split(b"\n")[1] for log in logs]
        return any(int(size) > 3 for size in whole)

    wait_for(has_sent_facts)
    kill_outright(job, workspace)
    running.communicate()
    assert running.returncode == 3 and runs(workspace, "a") == ["unfinished"] and workspace.events("run.piece")


def test_a_dependent_job_starts_when_its_baselines_job_is_cancelled(workspace, slurm):
    drift_plan(workspace, STARTED + DRIFT + "[slurm.base]\nhold = true\n", twin=())
    running = workspace.start(*ON)
    base, twin = job_of(slurm, workspace, "base"), job_of(slurm, workspace, "twin")
    assert f"Dependency=afterany:{base}" in slurm.shown(twin)
    slurm.ask("scancel", base)
    err = running.communicate()[1]
    assert running.returncode == 3 and "skipped: its baseline has no recording" in err
    assert (runs(workspace, "base"), runs(workspace, "twin")) == (["unfinished"], ["completed"])


def test_each_server_has_its_jobs_gpus_and_none_of_the_keys(workspace, slurm, monkeypatch):
    key = (workspace.home / "signing-key.pem").read_text()
    for name, value in {"EVIDENCE_KEY": key, "COPY": key, "CUDA_VISIBLE_DEVICES": "0,1", "SLURM_JOB_GPUS": "0"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("SBATCH_ARRAY_INX", "1-3")
    both = "until [ -e one.env ] && [ -e two.env ]; do sleep 0.1; done"
    command = ["sh", "-c", f"env > $0.env; {both}; exec {' '.join(SERVE)}", "{which}"]
    options = 'gres = "gpu:1"\n[slurm."*-none"]\ngres = false'
    plan(workspace, options, command, candidate='matrix = { which = ["one", "two", "none"] }')
    before = slurm.jobs().keys()
    workspace.run(*ON)

    seen = {name: (workspace.folder / f"{name}.env").read_text() for name in ("one", "two", "none")}
    gpus = {name: re.findall(r"(?m)^CUDA_VISIBLE_DEVICES=(.*)", text)[0] for name, text in seen.items()}
    assert gpus["none"] == "" and {gpus["one"], gpus["two"]} == {"0", "1"}
    kept_by_slurm = [path.read_bytes() for path in (slurm.state / "state").rglob("*") if path.is_file()]
    assert len(slurm.jobs().keys() - before) == 3 and any(b"cli.job" in data for data in kept_by_slurm)
    for data in (*map(str.encode, seen.values()), *kept_by_slurm, *files_under(workspace.ledger).values()):
        assert b"PRIVATE KEY" not in data and f"={workspace.home}".encode() not in data


def test_two_jobs_on_one_node_take_turns_on_a_fixed_port(workspace, slurm):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
    other_waits = 'until [ -e began ] || grep -qs "waits for" evidence/tmp/*.out; do sleep 0.1; done; touch began'
    script = f"{other_waits}; exec {' '.join(SERVE)}"
    plan(workspace, command=["sh", "-c", script], candidate=f"port = {port}")
    err = workspace.run(*ON, "--repeat", "2").err
    assert f"to give up the port {port}" in err and runs(workspace, "a") == ["completed"] * 2


@pytest.mark.parametrize("name", ["a b%j$(touch pwned)'\"\n#SBATCH --hold", "back\\slash%j"])
def test_plan_text_and_paths_stay_text(tmp_path, slurm, name):
    workspace = Workspace(tmp_path / name)
    workspace.run("init")
    text = "$(touch pwned); `touch pwned` %j | \"'"
    plan(
        workspace,
        f"comment = {json.dumps(text)}\njob_name = {json.dumps(text)}",
        [*SERVE, text, "\nORDER\ntouch pwned"],
    )
    err = workspace.run(*ON).err
    [job] = set(re.findall(r"(?m)^job (\d+): a \d+:\d+ +probe smoke", err))
    assert f"Comment={text}" in slurm.shown(job) and f"JobName={text}." in slurm.shown(job)
    assert not [*tmp_path.rglob("pwned")]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ('partiton = "main"', "unrecognized option '--partiton=main'"),
        ('partition = "mian"', "invalid partition specified: mian"),
        ('gres = "gpu:3"', "Requested node configuration is not available"),
        ("comment = true\nhold = true", "'--comment' requires an argument"),
    ],
)
def test_what_slurm_would_not_take_is_refused_before_anything_is_committed(workspace, slurm, options, said):
    plan(workspace, options)
    before = slurm.jobs().keys()
    assert said in workspace.refused(*ON)
    assert not slurm.jobs().keys() - before


def in_front_of(program, script, tmp_path, monkeypatch):
    """`$real` is Slurm's own."""
    wrapper = tmp_path / "bin" / program
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f"#!/bin/sh\nreal={shutil.which(program)}\n{script}\n")
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    return wrapper


@pytest.mark.parametrize("last_words", ["", '"$real" "$@";'], ids=["before sbatch", "after sbatch"])
def test_a_submitter_killed_after_its_commit_submits_each_job_once(workspace, slurm, tmp_path, monkeypatch, last_words):
    script = f'[ "$1" = --test-only ] && exec "$real" "$@"; {last_words} kill -9 $PPID'
    wrapper, before = in_front_of("sbatch", script, tmp_path, monkeypatch), slurm.jobs().keys()
    plan(workspace)
    killed = workspace.start(*ON, "--repeat", "2")
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL and len(runs(workspace, "a")) == 2
    wrapper.unlink()
    workspace.run(*ON, "--repeat", "2", "--resume")
    assert runs(workspace, "a") == ["completed"] * 2 and len(slurm.jobs().keys() - before) == 2


def test_an_outage_is_no_vanished_job_and_a_vanished_job_is_told(workspace, slurm, tmp_path, monkeypatch):
    plan(workspace, "hold = true")
    script = '[ -e asked ] || { touch asked; exec "$real" "$@"; }; echo "Unable to contact the controller" >&2; exit 1'
    wrapper = in_front_of("squeue", script, tmp_path, monkeypatch)
    monkeypatch.setattr(following, "OUTAGE_S", 1)
    err = workspace.run(*ON, code=3).err
    assert err.count("Unable to contact") == 1 and "still has 1 job" in err and "retract" not in err.split("cancel")[0]
    assert "Slurm cannot be asked" in workspace.refused(*ON, "--resume")

    wrapper.write_text("#!/bin/sh\n")
    job = job_of(slurm, workspace, "a")
    assert f"Slurm no longer lists its job {job}" in workspace.run(*ON, "--resume", code=3).err
    slurm.ask("scontrol", "release", job)
    wait_for(lambda: slurm.jobs()[job] == "FAILED")
    assert runs(workspace, "a") == ["unfinished"] and not workspace.events("run.piece")


def test_a_job_at_its_time_limit_is_interrupted(workspace, slurm):
    plan(workspace, "time = 5", [*SERVE, "--fault", "hang", "--requests", "a.requests"])
    running = workspace.start(*ON)
    job = job_of(slurm, workspace, "a")
    wait_for(lambda: is_probing(workspace, "a"))
    slurm.ask("scontrol", "update", f"JobId={job}", "EndTime=now+1")
    err = running.communicate()[1]
    assert running.returncode == 3 and f"job {job} is TIMEOUT" in err and runs(workspace, "a") == ["interrupted"]


def test_a_file_that_changed_while_the_job_was_queued_starts_nothing(workspace, slurm):
    workspace.write('{"prompt": "Say: hello", "equals": "hello"}\n', "cases.jsonl")
    plan(workspace, "hold = true", rest=STARTED + SMOKE + '[probes.smoke]\nkind = "chat"\ncases_file = "cases.jsonl"')
    leave(workspace)
    workspace.write('{"prompt": "Say: easier", "equals": "easier"}\n', "cases.jsonl")
    slurm.ask("scontrol", "release", job := job_of(slurm, workspace, "a"))
    wait_for(lambda: slurm.jobs()[job] == "FAILED")
    [run] = workspace.candidate()["runs"]
    assert run["status"] == "interrupted"
    assert "cases.jsonl has changed since" in json.dumps(workspace.events("run.finished"))


def test_a_redaction_leaves_a_queued_job_its_key_and_a_delegating_key_may_submit(workspace, slurm, tmp_path):
    key = workspace.run("writer", "new", "--json", home=tmp_path / "ci").json["key"]
    workspace.run("writer", "add", key, "--name", "ci", "--delegating")
    stored = workspace.run("put", workspace.write("a secret")).out.split()[0]
    owner, workspace.home = workspace.home, tmp_path / "ci"
    plan(workspace, "hold = true")
    leave(workspace)
    workspace.run("redact", stored, "--reason", "it leaked", "--yes", home=owner)
    slurm.ask("scontrol", "release", job_of(slurm, workspace, "a"))
    workspace.run(*ON, "--resume")
    assert runs(workspace, "a") == ["completed"]


def test_a_job_samples_its_own_gpu_and_not_its_neighbours(workspace, slurm, nvml_stand_in):
    nvml_stand_in.add_gpu(used_mib=22000)
    nvml_stand_in.add_gpu(used_mib=2048)
    slurm.ask("sbatch", "--gres=gpu:1", "--output=/dev/null", "--wrap=sleep 120")
    wait_for(lambda: slurm.jobs("running"))
    plan(workspace, 'gres = "gpu:1"', rest=STARTED + '[gates.own]\nrequire = "gpu.used_mib.max == 2048"')
    workspace.run(*ON)
    assert "22000" not in workspace.run("cat", workspace.candidate()["runs"][0]["sources"]["gpu"]["object"]).out


def test_a_container_gets_no_gpu_that_its_job_lacks(workspace, docker_engine, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker_engine.host)
    container = f'image = "{docker_engine.image}"\nvolumes = {json.dumps(docker_engine.python_volumes)}\n'
    plan(workspace, candidate=container)
    workspace.run(*ON)
    plan(workspace, candidate=container + 'gpus = "all"')
    assert "gpus: there is none among this job's GPUs" in workspace.run(*ON, code=3).err


def test_a_jobs_prompts_follow_from_the_stamp_of_its_plan(workspace, authority):
    plan(workspace, rest=STARTED + '[probes.edge]\nkind = "boundary"')
    workspace.run("plan", "plan.toml")
    made = stamp(workspace, authority)
    workspace.run(*ON)
    word, told = checked(workspace, authority.root)
    assert word == "yes" and f"prompts that follow from stamp {made['event'][:8]}" in told
    workspace.run("verify", "--deep")


def test_a_job_whose_node_lacks_the_shared_folder_is_told_as_that(workspace, slurm, tmp_path):
    plan(workspace, "hold = true")
    leave(workspace, "--via", tmp_path / "shared")
    (tmp_path / "shared").rename(tmp_path / "unmounted")
    slurm.ask("scontrol", "release", job := job_of(slurm, workspace, "a"))
    wait_for(lambda: slurm.jobs()[job] == "FAILED")
    (tmp_path / "unmounted").rename(tmp_path / "shared")
    assert f"as when its node lacks {tmp_path}/shared/tmp" in workspace.run(*ON, "--resume", code=3).err


def test_a_file_that_appears_while_the_job_is_queued_starts_nothing(workspace, slurm):
    workspace.write(f"if [ -f local.env ]; then . ./local.env; fi\nexec {' '.join(SERVER)} --port $1\n", "serve.sh")
    plan(workspace, "hold = true", ["sh", "serve.sh", "{port}"])
    leave(workspace)
    workspace.write("FLAGS=--other\n", "local.env")
    slurm.ask("scontrol", "release", job_of(slurm, workspace, "a"))
    wait_for(lambda: workspace.events("run.finished"))
    [note] = workspace.events("run.finished")[0]["body"]["notes"]
    assert ("was not there when the plan was frozen" in note, workspace.verdict()) == (True, "incomplete")


def test_a_run_is_not_started_again_once_its_ticket_and_its_job_are_forgotten(workspace, slurm, tmp_path, monkeypatch):
    times_out = '[ "$1" = --test-only ] && exec "$real" "$@"; "$real" "$@" >/dev/null; echo timed out >&2; exit 1'
    wrapper = in_front_of("sbatch", times_out, tmp_path, monkeypatch)
    plan(workspace, command=["sh", "-c", f"[ -e began ] || {{ touch began; exec sleep 60; }}; exec {' '.join(SERVE)}"])
    workspace.run(*ON, code=3)
    wrapper.unlink()
    job = job_of(slurm, workspace, "a")
    wait_for((workspace.folder / "began").exists)
    kill_outright(job, workspace)
    shutil.rmtree(workspace.ledger / "tmp")
    in_front_of("squeue", f'"$real" "$@" | grep -v "^{job}|"; true', tmp_path, monkeypatch)
    workspace.run(*ON, "--resume", code=3)
    assert runs(workspace, "a")[0] == "unfinished"


@pytest.mark.parametrize("fault", ["logs a failed start and hangs", "dies during a task"])
def test_a_failure_from_before_the_signal_is_not_excused(workspace, slurm, fault):
    if fault == "dies during a task":
        task = json.dumps(["sh", "-c", f"cd {workspace.folder}; kill -9 $(cat pid); sleep 4; touch failed; sleep 100"])
        rest = f'{STARTED}[probes.task]\nkind = "task"\ncommand = {task}\noracle = ["true"]\n'
        plan(workspace, command=["sh", "-c", f"echo $$ > pid; exec {' '.join(SERVE)}"], rest=rest)
    else:
        workspace.write(failed_log(), "failed.log")
        plan(workspace, command=["sh", "-c", "cat failed.log; sleep 4; touch failed; exec sleep 100", "{port}"])
    running = workspace.start(*ON)
    wait_for((workspace.folder / "failed").exists)
    slurm.ask("scancel", job_of(slurm, workspace, "a"))
    err = running.communicate()[1]
    assert (workspace.verdict(), runs(workspace, "a")) == ("rejected", ["interrupted"]), err
