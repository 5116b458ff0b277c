"""hf_quant_config.json can halve a cache, so `fit` reads it wherever it finds config.json."""

import json
import shutil

import pytest

from collectors.pins import recording
from evidence_ledger.judge import forecasting
from ledger.disk.folder import LedgerFolder
from ledger.events.bodies.forecasts import FactsModeled
from ledger.events.bodies.pins import SourcePinned
from ledger.verify.verification import verified_history
from tests.collectors.pins.sites import FILES, FIRST, MODEL, cache_snapshot, publish
from tests.support.fitting import DENSE, on_a_gpu
from tests.support.shared_data import SHARED, needs_shared

NAME = "hf_quant_config.json"
QUANT = {"producer": {"name": "modelopt"}, "quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}}
QUANTISED = {**FILES, "config.json": json.dumps(DENSE).encode(), NAME: json.dumps(QUANT).encode()}
IN_FP8 = 512 * 30 * 384
RECIPE = ("--context", "512", "--kv-bytes", "9M", "--json")
FP8_SCHEME = {"num_bits": 8, "type": "float", "dynamic": False}


@pytest.fixture
def model(workspace):
    (folder := workspace.folder / "model").mkdir()
    for name in ("config.json", NAME):
        (folder / name).write_bytes(QUANTISED[name])
    return folder


def plan(workspace, model=MODEL):
    """Its cache holds the context in fp8, and would not in 16 bits."""
    command = ["vllm", "serve", "{model}", "--max-model-len", "512", "--kv-cache-memory-bytes", "9M"]
    revision = f'revision = "{FIRST}"' if model == MODEL else ""
    workspace.plan(candidate=f'model = "{model}"\n{revision}\ncommand = {json.dumps(command)}')


def demand(workspace, *arguments, code=0):
    return workspace.run("fit", "--prune", "--json", *arguments, code=code).json["candidates"]["a"]["demand_bytes"]


def history(workspace):
    return verified_history(LedgerFolder(workspace.ledger))


@needs_shared
def test_the_published_checkpoint_needs_20_gib(workspace):
    config = SHARED / "data/model-configs/nvidia--Llama-3.1-70B-Instruct-FP8/config.json"
    found = workspace.run("fit", "--config", config, "--context", "128K", "--kv-gib", "30", "--json").json
    assert found["demand_bytes"] == 20 * 2**30


@pytest.mark.parametrize("named", ["model", "model/config.json"])
def test_beside_a_file(workspace, model, named):
    assert workspace.run("fit", "--config", named, *RECIPE).json["demand_bytes"] == IN_FP8


def test_not_for_another_models_config_in_the_same_folder(workspace, model):
    other = shutil.copy(model / "config.json", model / "other.json")
    assert workspace.run("fit", "--config", other, *RECIPE, code=1).json["demand_bytes"] == 2 * IN_FP8


def test_it_is_stored_cited_and_derived_again(workspace, model):
    plan(workspace, model)
    assert demand(workspace) == IN_FP8
    shutil.rmtree(model)
    assert workspace.run("fit", "--json").json["candidates"]["a"]["changed"] is False
    explained = workspace.run("explain", "a", "fit.demand_bytes").out
    assert NAME in explained and "/quantization/kv_cache_quant_algo" in explained
    assert forecasting.rederive(LedgerFolder(workspace.ledger), history(workspace)) == ([], [])

    [honest] = history(workspace).of(FactsModeled)
    with workspace.writer().commit() as commit:
        commit.add(honest.body.model_copy(update={"quant_config": None}))
    assert "is not what its config" in workspace.run("verify", "--deep", code=1).out


def test_a_copy_of_the_config_alone_takes_the_models_own(workspace, model):
    plan(workspace, model)
    assert demand(workspace, "--config", workspace.write(DENSE)) == IN_FP8


def test_from_the_hub(workspace, hub):
    publish(hub, FIRST, QUANTISED)
    plan(workspace)
    assert demand(workspace) == IN_FP8


def test_a_hub_that_will_not_say_whether_there_is_one_gives_no_forecast(workspace, hub):
    publish(hub, FIRST, QUANTISED)
    hub.pages[f"/{MODEL}/resolve/{FIRST}/{NAME}"] = (500, {}, b"")
    plan(workspace)
    assert demand(workspace, code=3) is None


def test_from_the_cache(workspace, hub, tmp_path):
    cache_snapshot(tmp_path / "cache", FIRST, QUANTISED)
    plan(workspace)
    assert (demand(workspace), hub.asked) == (IN_FP8, [])


def test_a_cache_that_holds_only_the_config_is_not_the_last_word(workspace, hub, tmp_path):
    cache_snapshot(tmp_path / "cache", FIRST, {"config.json": QUANTISED["config.json"]})
    publish(hub, FIRST, QUANTISED)
    plan(workspace)
    assert demand(workspace) == IN_FP8


@pytest.mark.parametrize("source", ["hub", "folder"])
def test_from_a_pin(workspace, hub, model, monkeypatch, source):
    publish(hub, FIRST, QUANTISED)
    plan(workspace, MODEL if source == "hub" else model)
    workspace.run("pin", f"{MODEL}@{FIRST}" if source == "hub" else model)
    shutil.rmtree(model)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    [pin] = history(workspace).of(SourcePinned)
    assert demand(workspace) == workspace.run("fit", "--config", pin.id[:8], *RECIPE).json["demand_bytes"] == IN_FP8
    workspace.run("verify", "--deep")

    files = [each.model_copy(update={"file": pin.body.file}) if each.path == NAME else each for each in pin.body.files]
    with workspace.writer().commit() as commit:
        commit.add(pin.body.model_copy(update={"files": files}))
    assert f"the kept {NAME} is not the one it lists" in workspace.run("verify", "--deep", code=1).out


def test_a_pin_that_lists_it_and_did_not_keep_it(workspace, hub, monkeypatch):
    publish(hub, FIRST, QUANTISED)
    plan(workspace)
    with monkeypatch.context() as earlier:
        earlier.setattr(recording.model_files, "QUANT_CONFIG", "none")
        workspace.run("pin", f"{MODEL}@{FIRST}")
    with monkeypatch.context() as offline:
        offline.setenv("HF_HUB_OFFLINE", "1")
        assert demand(workspace, code=3) is None
    assert demand(workspace) == IN_FP8


@pytest.mark.parametrize(
    ("own", "flags", "bytes_each"),
    [
        (None, "--kv-cache-dtype bfloat16", 2),
        ({"quant_method": "fp8"}, "", 2),  # with that, vLLM does not open the file
        ({"quant_method": "modelopt", "kv_cache_scheme": FP8_SCHEME}, "", 1),
        ({"quant_method": "compressed-tensors", "kv_cache_scheme": FP8_SCHEME}, "", 1),
        ({"quant_method": "modelopt", "kv_cache_quant_algo": "NVFP4"}, "", None),
        ({"quant_method": "other", "kv_cache_scheme": FP8_SCHEME}, "", None),
    ],
)
def test_what_outweighs_it(own, flags, bytes_each):
    forecast = on_a_gpu(DENSE | {"quantization_config": own}, f"--max-model-len 512 {flags}", quant_config=QUANT)
    assert forecast.value("demand_bytes") == (bytes_each and bytes_each * IN_FP8)
