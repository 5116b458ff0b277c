"""`fit --prune` leaves alone what would start."""

import json

import pytest

from tests.cli.test_fit_ledger import calibrated, fit, holds, on_gpu, plan
from tests.support.fitting import DENSE

LONG = "VLLM_ALLOW_LONG_MAX_MODEL_LEN"
FLAGS = "--max-model-len 9000 --kv-cache-memory-bytes 1G"
SERVE = f"vllm serve {{model}} {FLAGS}"


def forecast(workspace, command, more="", config=DENSE):
    words = command.split() if isinstance(command, str) else command
    plan(workspace, a=f'model = "a/b"\ncommand = {json.dumps(words)}\n{more}')
    return fit(workspace, "--prune", config=config)["a"]


@pytest.mark.parametrize(
    ("command", "fits"),
    [
        (SERVE, False),
        (f"env {LONG}=0 {SERVE}", False),
        (f"env {LONG}=1 {SERVE}", True),
        (["sh", "-c", f"{LONG}=1 {SERVE}"], True),
        (["sh", "-c", f"export {LONG}=true; exec {SERVE}"], True),
        (f"docker run -e {LONG}=1 vllm/vllm-openai {{model}} {FLAGS}", True),
        (f"docker run -e {LONG} vllm/vllm-openai {{model}} {FLAGS}", None),
        (f"docker run --env-file vars vllm/vllm-openai {{model}} {FLAGS}", None),
        (["sh", "-c", f"{LONG}=$ALLOW {SERVE}"], None),
        (["sh", "-c", f"{SERVE} $MORE"], None),
        (f"./serve.sh {FLAGS}", None),
        (f'{SERVE} --rope-scaling {{"factor":4}}', None),
    ],
)
def test_a_context_beyond_the_limit_is_pruned_only_if_nothing_may_lift_that(workspace, command, fits):
    found = forecast(workspace, command)
    assert (found["fits"], found["pruned"]) == (fits, fits is False)


def test_a_variable_in_the_command_gives_a_cpus_cache(workspace):
    command = "env VLLM_CPU_KVCACHE_SPACE=1 vllm serve {model} --max-model-len 8192 --kv-cache-memory-bytes 1M"
    assert forecast(workspace, command)["tokens"] == [2**30 // (128 * 30 * 768) * 128] * 2


@pytest.mark.parametrize(
    ("flags", "within"), [("", None), ("--config-format mistral", None), ("--config-format hf", False)]
)
def test_a_mistral_models_limit_may_be_that_of_its_own_format(workspace, flags, within):
    found = forecast(workspace, f"{SERVE} {flags}", config=DENSE | {"model_type": "mistral", "sliding_window": None})
    assert (holds(found)["context"], found["pruned"]) == (within, within is False)


def test_a_release_that_is_not_modelled_is_noted(workspace):
    found = forecast(workspace, f"env {LONG}=1 {SERVE}", 'engine_version = "0.20.0"')
    assert any("engine_version may count otherwise" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("other", "differs"),
    [
        (on_gpu(0.5) + '\nenv.VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS = "0"', "ESTIMATE_CUDAGRAPHS"),
        (on_gpu(0.5) + '\nenv.VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS = "1"', None),
        (on_gpu(0.5, more="--mm-encoder-tp-mode data"), "--mm-encoder-tp-mode"),
        (on_gpu(0.5, more="--enable-eplb"), "--enable-eplb"),
    ],
)
def test_a_start_with_other_fixed_memory_prunes_nothing(workspace, other, differs):
    found = calibrated(workspace, other)
    assert found["pruned"] == (differs is None)
    assert differs is None or differs in found["unresolved"][0]


@pytest.mark.parametrize(
    ("in_script", "settings", "fits"),
    [
        ("", "", False),
        ("--kv-cache-dtype fp8", "", True),
        ('--kv-cache-dtype "$KV"', "", None),
        ('--kv-cache-dtype "$KV"', 'settings.kv_cache_dtype = "fp8"', True),
    ],
)
def test_a_frozen_scripts_arguments_count(workspace, in_script, settings, fits):
    workspace.write(f'#!/bin/sh\nexec vllm serve a/b {in_script} "$@"\n', "serve.sh")
    found = forecast(workspace, "./serve.sh --max-model-len 8192 --kv-cache-memory-bytes 128M", settings)
    assert (found["fits"], found["pruned"]) == (fits, fits is False)


TIGHT = "--max-model-len 8192 --kv-cache-memory-bytes 128M"


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    ("arguments", "more", "fits"),
    [
        (f"a/b {TIGHT} $EXTRA", "", None),
        (f"a/b $EXTRA {TIGHT}", "", None),
        (f"a/b {TIGHT} --enforce-eager $EXTRA", "", None),
        (f"a/b {TIGHT} --seed=1 $EXTRA", "settings.seed = 1", None),
        (f"a/b {TIGHT} $(cat flags)", "", None),
        (f"a/b {TIGHT} ${{EXTRA:---kv-cache-dtype fp8}}", 'env.OTHER = ""', None),
        (f"a/b {TIGHT} ${{EXTRA:---kv-cache-dtype fp8}}", 'env.EXTRA = ""', None),
        (f"a/b {TIGHT} $EXTRA", 'env.EXTRA = "--kv-cache-dtype fp8"', True),
        (f"a/b {TIGHT} --kv-cache-dtype $KV", 'env.KV = "fp8"', True),
        (f"a/b {TIGHT} $EXTRA", 'env.EXTRA = "--enforce-eager"', False),
        (f"a/b {TIGHT} $EXTRA", 'env.EXTRA = ""', False),
        (f"$MODEL {TIGHT} --api-key $KEY", "", False),
        (f"a/b {TIGHT} --seed $SEED", "settings.seed = 1", False),
    ],
)
def test_arguments_that_a_shell_fills_in_prune_only_once_the_plan_gives_them(workspace, frozen, arguments, more, fits):
    script = f"exec vllm serve {arguments}"
    workspace.write(f"#!/bin/sh\n{script}\n", "serve.sh")
    found = forecast(workspace, "./serve.sh" if frozen else ["sh", "-c", script], more)
    assert (found["fits"], found["pruned"]) == (fits, fits is False)
    assert found["tokens"]
    assert any("in the candidate's env" in each for each in found["unresolved"]) == (fits is None)


@pytest.mark.parametrize(("settings", "fits"), [("", None), ('settings.kv_cache_dtype = "auto"', False)])
def test_a_wrapper_that_cannot_be_read_prunes_only_on_its_settings(workspace, settings, fits):
    found = forecast(workspace, f"python launch.py {TIGHT}", settings)
    assert (found["fits"], found["pruned"]) == (fits, fits is False)
