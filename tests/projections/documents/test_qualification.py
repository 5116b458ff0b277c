import json

import pytest

from tests.support.capsules import pin_model
from tests.support.live import TASK, TASK_GATE, live_plan
from tests.support.shared_data import SHARED, needs_shared
from tests.support.traces import check_traces, leaves
from tests.support.workspace import STARTED, good_log

# It fails whenever the file `trouble` lies beside the plan.
FICKLE = TASK.replace(
    "echo done",
    "test -e $EVIDENCE_PLAN_DIR/trouble && ls /no/such/place && exit; test -e $EVIDENCE_PLAN_DIR/trouble || echo done",
)
LIMITS = '[gates.limits]\nrequire = ["task.warm_ms <= 90000", "task.warm_ms < 60000", "host.peak_ram_gib <= 2"]\n'
GATES = STARTED + FICKLE + TASK_GATE + LIMITS


def project(workspace):
    told = workspace.run("project", "--out", "out", "--json").json
    path = workspace.folder / "out/trial/qualification.json"
    return json.loads(path.read_bytes()) if path.exists() else None, told["left_out"].get("trial/qualification.json")


@pytest.fixture
def passed(workspace):
    workspace.run("run", live_plan(workspace, GATES))
    return workspace


def test_a_machine_whose_accelerator_is_not_sampled_is_no_cpu(workspace):
    log = workspace.write(good_log().replace("cpu", "xpu").replace("CPU", "XPU"), "xpu.log")
    workspace.run("run", live_plan(workspace, GATES, ["--log", log]))
    [row] = project(workspace)[0]["qualifications"]
    assert {each.rpartition("-")[2] for each in (row["machineClass"], row["detail"]["setup"]["box"])} == {"xpu"}


def test_every_figure_follows_from_the_repetitions_and_every_threshold_from_the_gates(passed):
    passed.run("run", "plan.toml")
    document, left_out = project(passed)
    [row] = document["qualifications"]
    measured, repetitions = row["measured"], row["measured"]["repetitions"]
    assert (row["result"], left_out) == ("pass", None)
    assert [f"{each['kind']} {each['attempt']}" for each in repetitions] == [
        "cold 1",
        "warm 1",
        "warm 2",
        "cold 2",
        "warm 3",
        "warm 4",
    ]
    for kind in ("cold", "warm"):
        assert measured[f"{kind}Ms"] == max(each["ms"] for each in repetitions if each["kind"] == kind)
    assert measured["peakRamGb"] == max(each["peakRamGb"] for each in repetitions) > 0
    assert (
        document["thresholds"]
        == row["detail"]["thresholds"]
        == {"peakRamGb": 2, "peakVramGb": None, "coldMs": 600000, "warmMs": 60000}
    )
    assert row["pins"]["model"]["contextWindow"] == 512
    assert not any("/measured/" in pointer for pointer in check_traces(passed, passed.folder / "out"))


def test_a_failed_repetition_gives_a_fail_row_until_it_is_retracted_in_plain_sight(passed):
    passed.write("", "trouble")
    passed.run("run", "plan.toml", code=1)
    [row] = project(passed)[0]["qualifications"]
    assert (row["result"], row["measured"]["firstAttemptFailures"]) == ("fail", 3)
    assert "No such file" in row["measured"]["repetitions"][-1]["stderrTail"]
    assert "/no/such/place" not in json.dumps(row)
    passed.retract(passed.candidate()["runs"][1]["id"], "a stray file")
    [row] = project(passed)[0]["qualifications"]
    assert (row["result"], len(row["measured"]["repetitions"])) == ("pass", 3)
    assert "retracted: a stray file" in row["detail"]["protocol"]["coverageNote"]


@pytest.mark.parametrize(
    ("gate", "result"),
    [
        ('require = "task.cold_ms <= 1"', "fail"),
        ('require = "engine.kv_cache_tokens > 9999"', "fail"),
        ('require = "task.cold_ms <= 1"\nadvisory = true', "pass"),
        ('require = "gpu.free_mib.min > 1"', None),
    ],
)
def test_only_a_qualified_candidate_has_a_pass_row(passed, gate, result):
    project(passed)
    passed.run("plan", live_plan(passed, f"{GATES}[gates.more]\n{gate}"))
    document, left_out = project(passed)
    if result is None:
        assert document is None
        assert "neither failed nor qualified" in left_out[0]
    else:
        assert document["qualifications"][0]["result"] == result
        assert "amended" in document["qualifications"][0]["detail"]["protocol"]["coverageNote"]


def test_each_machine_class_has_its_row(passed, monkeypatch):
    monkeypatch.setattr(
        "collectors.live.samplers.machine.describe", lambda: {"os": "linux", "arch": "riscv", "ram_gib": 7.9}
    )
    passed.run("run", "plan.toml")
    rows = {row["machineClass"]: row for row in project(passed)[0]["qualifications"]}
    assert [len(row["measured"]["repetitions"]) for row in rows.values()] == [3, 3]
    assert rows["linux-riscv-cpu"]["hardware"]["ramGb"] == 7


@needs_shared
def test_the_document_has_the_keys_of_the_public_one_in_their_order(workspace, nvml_stand_in):
    nvml_stand_in.add_gpu()
    workspace.run("run", live_plan(workspace, GATES))
    public = json.loads((SHARED / "data/documents/qualification/linux-x64-l4-vllm.json").read_bytes())
    assert [pointer for pointer, _ in leaves(project(workspace)[0])] == [pointer for pointer, _ in leaves(public)]


def test_sizes_are_the_pins_and_the_harness_is_what_the_shell_runs(workspace):
    task = TASK.replace("echo done > answer", "cd . && env A=1 dd of=/dev/null count=0; echo done > answer")
    workspace.run("run", live_plan(workspace, STARTED + task + TASK_GATE))
    pins = project(workspace)[0]["qualifications"][0]["pins"]
    assert (pins["harness"], pins["model"]["quantization"]) == ("dd", "none")
    pin_model(workspace, shards=3, size=2**29)
    model = project(workspace)[0]["qualifications"][0]["pins"]["model"]
    assert (model["downloadBytes"], model["weightsGb"]) == (3 * 2**29 + 3, 2)
    trace = json.loads((workspace.folder / "out/trial/qualification.trace.json").read_bytes())
    assert trace["/qualifications/0/pins/model/downloadBytes"]["events"] == [workspace.events("source.pinned")[0]["id"]]
