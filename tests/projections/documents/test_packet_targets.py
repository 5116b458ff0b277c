"""What a packet says that each target is."""

import json

from tests.support.reviews import packets
from tests.support.shared_data import FIXTURES
from tests.support.workspace import CANDIDATE, MODEL, Workspace, good_log

SAMPLES = "index, name, driver_version, memory.total [MiB]\n0, NVIDIA L4, 580.95, 23034 MiB\n"
SETUP = ("hardware", "hardware_details", "runtime", "configuration", "settings")


def targets(workspace):
    """By name. Both dialects must say the same."""
    loose, strict = packets(workspace)
    for target in loose["targets"]:
        assert [target[key] for key in SETUP] == [strict["targets"][target["id"]][key] for key in SETUP]
    return strict["targets"]


def serving(options, more=""):
    return f'{CANDIDATE}command = "vllm serve {{model}} --port {{port}} {options}"\n{more}'


def test_recipes_that_differ_only_in_their_command_read_differently(workspace):
    matrix = "matrix = { cache = [1024, 2048], seqs = [4, 8] }\n"
    workspace.plan(candidate=serving("--kv-cache-memory-bytes {cache} --max-num-seqs {seqs}", matrix))
    found = targets(workspace).values()
    assert {(each["settings"]["kv_cache_memory_bytes"], each["settings"]["max_num_seqs"]) for each in found} == {
        (cache, seqs) for cache in ("1024", "2048") for seqs in ("4", "8")
    }
    assert len({each["configuration"].partition(", recipe ")[0] for each in found}) == 4
    assert all(each["configuration"].startswith(f"{MODEL}, ") for each in found)


def test_so_do_those_that_differ_only_in_what_is_withheld(workspace):
    first, second = (serving(f"--download-dir /srv/{owner}") for owner in ("someone", "other"))
    workspace.plan(candidate=f"{first}[candidates.b]\n{second}")
    found = targets(workspace)
    assert found["a"]["configuration"] != found["b"]["configuration"]
    assert "/srv/" not in json.dumps(packets(workspace))


def test_hardware_is_declared_until_a_run_shows_it_and_again_once_that_is_retracted(workspace):
    workspace.plan(candidate=CANDIDATE + 'hardware = { gpu = "L4", gpu_count = 1 }\n')
    declared = targets(workspace)["a"]
    assert declared["hardware"] == "L4 (declared)"
    assert declared["hardware_details"] == {
        "accelerator": {"value": "L4", "basis": "declared"},
        "accelerator_count": {"value": 1, "basis": "declared"},
    }
    log = good_log().replace("device_config=cpu", "device_config=cuda").replace("CPU KV", "GPU KV")
    run = workspace.collect(log=log, gpu=SAMPLES)
    observed = targets(workspace)["a"]
    assert observed["hardware"] == "NVIDIA L4"
    for name, value in (("accelerator", "NVIDIA L4"), ("driver", "580.95"), ("accelerator_memory_mib", 23034)):
        assert observed["hardware_details"][name] == {"value": value, "basis": "observed"}
    workspace.retract(run)
    assert [targets(workspace)["a"][key] for key in SETUP] == [declared[key] for key in SETUP]


def test_a_live_run_on_a_cpu_names_its_processor_and_its_commands_settings(tmp_path):
    auditor = Workspace(tmp_path)
    auditor.run("project", "--ledger", FIXTURES / "live-run", "--out", "out")
    [target] = json.loads((auditor.folder / "out/cpu/packet.json").read_bytes())["targets"]
    assert target["hardware_details"]["accelerator"] == {"value": target["hardware"], "basis": "observed"}
    assert "kv_cache_memory_bytes=134217728" in target["configuration"]
    pointer = "/targets/0/hardware"
    assert "server.cpu" in auditor.run("explain", "out/cpu/packet.json", pointer, "--ledger", FIXTURES / "live-run").out


def test_an_idle_gpu_is_not_the_hardware_of_an_engine_on_the_cpu(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), gpu=SAMPLES)
    found = targets(workspace)["a"]
    assert found["hardware"].startswith("CPU")
    assert "accelerator_memory_mib" not in found["hardware_details"]
