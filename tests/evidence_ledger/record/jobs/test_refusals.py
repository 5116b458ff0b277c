"""What `run --on slurm` makes of a plan before Slurm is asked."""

import json

import pytest

from ledger.events.bodies.plans import NewerPlanFrozen
from tests.support.live import SERVER, live_plan
from tests.support.workspace import STARTED

DRY = ("run", "plan.toml", "--on", "slurm", "--dry-run")


def test_the_table_becomes_arguments_and_a_candidates_own_table_overrides_it(workspace):
    common = "[slurm]\ncpus_per_task = 4\nmem-per-cpu = '1G'\ntime = 01:30:00\nexclusive = true\nreboot = true\n"
    own = '[slurm."*-2"]\nreboot = false\ncpus-per-task = 8\n'
    live_plan(workspace, STARTED + common + own, ["{n}"], "matrix = { n = [1, 2] }")
    output = workspace.run(*DRY, "--repeat", "2", "--json").json
    assert output["starts"] == ["a-1", "a-2", "a-1", "a-2"]
    assert output["job_options"] == {
        "a-1": ["--cpus-per-task=4", "--mem-per-cpu=1G", "--time=01:30:00", "--exclusive", "--reboot"],
        "a-2": ["--cpus-per-task=8", "--mem-per-cpu=1G", "--time=01:30:00", "--exclusive"],
    }


def test_the_table_is_no_part_of_the_frozen_plan(workspace):
    first = workspace.run("plan", live_plan(workspace, STARTED + '[slurm]\npartition = "a"'), "--json").json
    assert workspace.events(NewerPlanFrozen.kind)  # an older audit cannot read its text
    for table in ('[slurm]\npartition = "b"', ""):
        assert workspace.run("plan", live_plan(workspace, STARTED + table), "--json").json == first | {"changed": False}
    workspace.run("verify", "--deep")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('wrap = "true"', "slurm.wrap: --wrap cannot be given"),
        ('arr = "1-4"', "slurm.arr: --array cannot be given"),
        ('dep = "singleton"', "--dependency cannot be given"),
        ("requeue = true", "--requeue cannot be given"),
        ('export_file = "x"', "--export-file cannot be given"),
        ('out = "%j"', "--output cannot be given"),
        ("test_only = true", "--test-only cannot be given"),
        ('job = "x"', "by its whole name"),
        ("mem_per_cpu = 1\nmem-per-cpu = 2", "give each option once"),
        ('"--time" = 1', "without the dashes"),
        ('"time=1 --wrap" = 1', "without the dashes"),
        ("t = 1", "long options"),
        ('comment = "a\\n#SBATCH --array=1-2"', "one line of text"),
        ('gres = ["gpu:1"]', "one line of text"),
        ("[slurm.b]\ntime = 1", "slurm.b: a table here is for a candidate or a pattern; the nearest is 'a'"),
        ("[slrum]", "the nearest is 'slurm'"),
        ('[slurm.a]\nwrap = "true"', "slurm.a.wrap"),
    ],
)
def test_an_option_that_would_break_a_promise_is_refused(workspace, line, said):
    live_plan(workspace, f"{STARTED}[slurm]\n{line}")
    assert said in workspace.refused(*DRY)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"gpus": [0]}, "gpus: it chooses GPUs"),
        ({"env.CUDA_VISIBLE_DEVICES": "1"}, "env.CUDA_VISIBLE_DEVICES: it chooses"),
        ({"env.ROCR_VISIBLE_DEVICES": "1"}, "env.ROCR_VISIBLE_DEVICES: it chooses"),
        ({"env.CUDA_DEVICE_ORDER": "FASTEST_FIRST"}, "env.CUDA_DEVICE_ORDER: it chooses"),
        ({"command": ["sh", "-c", "CUDA_VISIBLE_DEVICES=$N serve {port}"]}, "command: it chooses"),
        ({"command": ["sh", "-c", "unset CUDA_VISIBLE_DEVICES; serve {port}"]}, "command: it chooses"),
        ({"command": ["env", "-u", "CUDA_VISIBLE_DEVICES", "serve", "{port}"]}, "command: it chooses"),
        ({"command": ["env", "-i", "serve", "{port}"]}, "command: it chooses"),
        ({"command": ["sh", "-c", "unset FOO CUDA_VISIBLE_DEVICES; serve {port}"]}, "command: it chooses"),
        ({"command": ["sh", "-c", "CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-0} serve {port}"]}, "it chooses"),
        ({"command": ["sh", "-c", "CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES,7 serve {port}"]}, "it chooses"),
        ({"command": ["sh", "-c", "docker run --gpus all -p {port}:8000 vllm"]}, "name the container as `image`"),
        ({"command": ["sh", "serve.sh", "{port}"]}, "a file of its command: it chooses"),
        ({"image": "vllm", "devices": ["nvidia.com/gpu=0"]}, "devices: it chooses"),
        ({"image": "vllm", "devices": ["/dev/kfd", "/dev/dri"]}, "devices: it chooses"),
        ({"image": "vllm", "env.NVIDIA_VISIBLE_DEVICES": "0"}, "env.NVIDIA_VISIBLE_DEVICES: it chooses"),
        ({"command": ["vlm", "serve", "{port}"]}, "'vlm' is not on the PATH"),
        ({"command": [], "url": "http://127.0.0.1:1"}, "run this candidate without --on"),
        ({"gpus": "all"}, None),
        ({"image": "vllm", "gpus": "all", "env.CUDA_VISIBLE_DEVICES": "0"}, None),
        ({"command": ["sh", "-c", "CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES serve {port}"]}, None),
        ({"command": ["/only/on/nodes/vllm", "serve", "{port}"]}, None),
    ],
)
def test_a_launch_that_could_leave_its_job_is_refused(workspace, keys, said):
    workspace.write("export CUDA_VISIBLE_DEVICES=0\n", "serve.sh")
    keys = {"model": "m", "command": [*SERVER, "--port", "{port}"], **keys}
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    workspace.write(f'name = "trial"\n[candidates.a]\n{lines}{STARTED}', "plan.toml")
    assert said in workspace.refused(*DRY) if said else "1 start: a" in workspace.run(*DRY).out


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--on", "slurm"], "Slurm cannot be asked: squeue is not on the PATH"),
        (["--on", "slrum"], "the nearest is 'slurm'"),
        (["--via", "shared"], "give --on too"),
        (["--on", "slurm", "--via", "no/such/folder"], "there is no folder"),
    ],
)
def test_a_request_that_cannot_work_commits_nothing(workspace, monkeypatch, options, said):
    monkeypatch.setenv("PATH", str(workspace.folder))
    assert said in workspace.refused("run", live_plan(workspace), *options)
