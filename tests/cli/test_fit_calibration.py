"""What a real start settles for other recipes: the platform, the least rank's cache, and when it settles nothing."""

import json

import pytest

from evidence_ledger.judge import fit as operation
from tests.cli.test_fit_ledger import calibrated, fit, on_gpu, plan, support
from tests.support.fitting import DENSE, HYBRID, HYBRID_MODEL, gpu_log
from tests.support.shared_data import SHARED, needs_shared
from tests.support.small_models import SMALL

PAGE = 16 * 1024


@pytest.fixture(autouse=True)
def machine_without_gpu(monkeypatch):
    monkeypatch.setattr(operation, "has_accelerator", lambda: False)


def serving(flags, more=""):
    return f'model = "{HYBRID_MODEL}"\ncommand = {json.dumps(f"vllm serve {{model}} {flags}".split())}\n{more}'


@needs_shared
@pytest.mark.parametrize(("name", "block", "tokens"), [("sliding-window", 128, 45590), ("mla", 16, 29120)])
def test_the_published_starts_on_a_cpu(workspace, name, block, tokens):
    flags = "--max-model-len 4096 --max-num-batched-tokens 512 --max-num-seqs 4 --enforce-eager"
    plan(workspace, a=serving(f"{flags} --kv-cache-memory-bytes 67108864"))
    found = fit(workspace, "--config", SHARED / f"cases/fit/{name}.json", code=0)["a"]
    assert (found["block_tokens"], found["tokens"]) == (block, [tokens, tokens])


def windowed_log(context, tokens, batch=None):
    """A start of the small Gemma 2 on a GPU with a cache of 1 GiB, which is 21,845 blocks."""
    log = gpu_log(context=context, gib=1.0, tokens=tokens, speculative_config=None, kv_cache_memory_bytes=2**30)
    log = log.replace("v0.29.0", "v0.32.0").replace("seed=0", "enable_chunked_prefill=True, seed=0")
    first, *rest = (line for line in log.splitlines(keepends=True) if "attention block size" not in line)
    said = f"INFO 03-02 10:00:00 [scheduler.py:1] Chunked prefill is enabled with max_num_batched_tokens={batch}.\n"
    return "".join([first, *([said] if batch else []), *rest])


@pytest.mark.parametrize(
    ("log", "batch"),
    [
        (windowed_log(16384, int(21845 / (273 + 1024) * 16384)), 2048),
        # At so short a context the capacity is the same at any batch size, and only the line about it tells.
        (windowed_log(1024, int(21845 / (65 + 64) * 1024), batch=2048), 2048),
        (windowed_log(16384, int(21845 / (329 + 1024) * 16384), batch=2496), 2496),
    ],
    ids=["by its capacity", "by its log", "a default that vLLM raised"],
)
def test_a_start_settles_the_default_batch_size(workspace, log, batch):
    flags = "--no-enable-prefix-caching --kv-cache-memory-bytes 1G --gpu-memory-utilization 0.87"
    context = 1024 if "len=1024" in log else 16384
    plan(workspace, base=serving(f"{flags} --max-model-len {context}"), other=serving(f"{flags} --max-model-len 12000"))
    workspace.collect(candidate="base", log=log)
    found = fit(workspace, "other", config=SMALL["gemma2"], code=0)["other"]
    assert found["demand_bytes"] == ((256 + 2 * batch) // 16 + 1 + 750) * 3 * PAGE
    assert support(workspace) == ([], [])


def test_a_guess_at_the_device_prunes_nothing(workspace):
    """It would fit on a CPU or a small GPU, and not on a large one."""
    plan(workspace, a=serving(f"--max-model-len 16384 --kv-cache-memory-bytes {1500 * 3 * PAGE}", "gpus = [0]"))
    found = fit(workspace, "--prune", config=SMALL["gemma2"], code=3)["a"]
    assert (found["fits"], found["pruned"]) == (None, False)


def test_mamba2_holds_one_more_state_in_the_later_release(workspace):
    flags = "--max-model-len 4000 --block-size 16 --kv-cache-memory-bytes 1G"
    plan(workspace, a=serving(flags, 'matrix.engine_version = ["0.29", "0.32"]'))
    demands = [each["demand_bytes"] for each in fit(workspace, config=SMALL["nemotron_h"], code=0).values()]
    assert demands == [(28 + 3 * states) * 9 * PAGE for states in (2, 3)]


def test_an_architecture_that_is_only_assumed_is_never_pruned(workspace):
    plan(workspace, a=serving("--max-model-len 4000 --kv-cache-memory-bytes 1M"))
    config = workspace.write(DENSE | {"model_type": "novel", "architectures": ["NovelForCausalLM"]})
    result = workspace.run("fit", "--config", config, "--prune", code=1)
    assert "only assumed" in result.err and "rules it out" not in result.out
    assert workspace.verdict() == "incomplete"


@pytest.mark.parametrize(
    ("flags", "carries_over"),
    [
        ("-O0", False),
        ("-O 1", False),
        ("--optimization-level 0", False),
        ("--performance-mode throughput", False),
        ("-O2 --performance-mode balanced", True),
    ],
)
def test_another_optimisation_level_or_mode_has_other_working_memory(workspace, flags, carries_over):
    found = calibrated(workspace, on_gpu(0.87, 131072, flags))
    assert (found["pruned"], found["kv_cache_gib"]) == ((True, 4.73) if carries_over else (False, None))


@pytest.mark.parametrize(("first_rank", "is_used"), [(4.73, True), (4.75, True), (4.90, True), (6.0, False)])
def test_the_least_rank_has_the_cache_that_the_tokens_show(workspace, first_rank, is_used):
    """4.73 GiB are 182 blocks of 17 x 800 x 2,048 bytes, and a request takes 41 + 12."""
    plan(workspace, base=on_gpu(0.87, more="-tp 2"), other=on_gpu(0.87, 65536, "-tp 2"))
    log = gpu_log(gib=first_rank, tokens=int(182 / 53 * 32768), tensor_parallel_size=2)
    workspace.collect(candidate="base", log=log.replace("tensor_parallel_size=1", "tensor_parallel_size=2"))
    found = fit(workspace, "other", config=HYBRID)["other"]
    if is_used:
        assert found["fits"] is True and found["kv_cache_gib"] == pytest.approx(4.73, abs=0.025)
    else:
        assert "does not give the capacity" in found["unresolved"][0]
