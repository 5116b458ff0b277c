"""The arithmetic, against figures worked out by hand from vLLM's source."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.plan.plan import Candidate
from projections.fit.arguments import declared
from projections.fit.capacity import what_if
from projections.fit.intervals import GIB, Interval
from tests.support.fitting import DENSE, GDN_LAYERS, HYBRID
from tests.support.fitting import on_a_gpu as fit

PLAIN = "--no-enable-prefix-caching --max-model-len 131072"
MTP = '--speculative-config {"method":"mtp","num_speculative_tokens":3}'


@pytest.mark.parametrize(
    ("flags", "block", "demand"),
    [
        (PLAIN, 784, (168 + 3) * 16 * 784 * 4096),
        (f"{PLAIN} {MTP}", 800, (164 + 12) * 17 * 800 * 4096),
        (f"{PLAIN} --spec-method ngram --spec-tokens 3", 800, (164 + 12) * 16 * 800 * 4096),
        (f"{PLAIN} --mamba-ssm-cache-dtype bfloat16", 400, (328 + 3) * 16 * 400 * 4096),
        (f"{PLAIN} --kv-cache-dtype fp8", 1568, (84 + 3) * 16 * 1568 * 2048),
        (f"{PLAIN} --block-size 128", 896, (147 + 3) * 16 * 896 * 4096),
        ("--max-model-len 131072", 784, (168 + 6) * 16 * 784 * 4096),
        (f"{PLAIN} -tp 2", 784, (168 + 3) * 16 * 784 * 2048),
        (f"{PLAIN} -tp 8", 400, (328 + 3) * 16 * 400 * 1024),  # four KV heads, so each is on two GPUs
    ],
)
def test_a_hybrid_models_block_and_demand(flags, block, demand):
    forecast = fit(HYBRID, flags)
    assert (forecast.value("block_tokens"), forecast.value("demand_bytes")) == (block, demand)


def test_layer_counts_that_are_close_share_the_larger_group():
    types = ["full_attention"] * 4 + ["linear_attention"] * 5
    forecast = fit({**GDN_LAYERS, "num_hidden_layers": 9, "layer_types": types}, PLAIN)
    assert forecast.value("demand_bytes") == (168 + 1) * 5 * 784 * 4096


def test_the_null_block_decides_a_start():
    need = (32 + 1) * 30 * 16 * 768
    enough, short = (fit(DENSE, "--max-model-len 512", cache) for cache in (need, need - 1))
    assert (enough.value("fits"), enough.value("margin_bytes")) == (True, [0, 0])
    assert (short.value("fits"), short.value("tokens")) == (False, [512, 512])
    assert fit(DENSE, "--max-model-len 512", Interval(need - 1, need, "measured")).feasibility == "unresolved"


def test_only_certain_inputs_prove_anything():
    assert fit(DENSE, "--max-model-len 512 --block-size 16", 2**20).feasibility == "proven-infeasible"
    assert fit(DENSE, "--max-model-len 512", 2**20).feasibility == "modeled-infeasible"


@given(st.sampled_from([DENSE, HYBRID]), st.integers(2**28, 2**34), st.sampled_from(["", "-tp 1 --block-size 64"]))
def test_the_longest_context_fits_and_one_more_token_does_not(config, cache, flags):
    longest, _ = fit(config, f"{flags} --max-model-len 1", cache).value("longest_context")
    assert not longest or fit(config, f"{flags} --max-model-len {longest}", cache).value("fits") is True
    assert fit(config, f"{flags} --max-model-len {longest + 1}", cache).value("fits") is False


@pytest.mark.parametrize(
    ("rope", "answers"),
    [
        (None, [True, False, False]),
        ({"rope_type": "llama3", "factor": 8.0}, [True, False, False]),
        ({"type": "linear", "factor": 2.0}, [True, True, False]),
        ({"rope_type": "yarn", "factor": 2.0, "original_max_position_embeddings": 8192}, [True, None, False]),
    ],
)
def test_the_models_own_limit(rope, answers):
    config = {**DENSE, "rope_scaling": rope}
    assert [fit(config, f"--max-model-len {n}").value("fits") for n in (8192, 16384, 16385)] == answers


@pytest.mark.parametrize(
    ("config", "flags", "named"),
    [
        ({**DENSE, "num_kv_shared_layers": 10}, "", "KV sharing"),
        ({**DENSE, "model_type": "novel"}, "", "'novel'"),
        ({"model_type": "listener", "text_config": DENSE}, "", "'listener'"),
        ({**DENSE, "model_type": "qwen3"}, "", "/head_dim"),
        ({**DENSE, "quantization_config": {"kv_cache_scheme": {"num_bits": 8}}}, "", "quantization_config"),
        (DENSE, "--kv-cache-dtype nvfp4", "'nvfp4'"),
        (DENSE, "-pp 2", "pipeline"),
        ({**DENSE, "num_attention_heads": 6}, "-tp 2", "3 KV heads among 2"),
        (DENSE, "--config serve.yaml", "--config"),
        (DENSE, '--hf-overrides {"head_dim":8}', "--hf-overrides"),
        (DENSE, "--max-model-len -1", "by itself"),
        (DENSE, "--max-model-len $LENGTH", "--max-model-len"),
        (DENSE, MTP, "no MTP layers"),
        (DENSE, "-sc.method eagle3 -sc.num_speculative_tokens 2", "'eagle3'"),
        (HYBRID, "--mamba-cache-mode all", "--mamba-cache-mode"),
    ],
)
def test_what_is_not_modelled_is_named_and_gets_no_figure(config, flags, named):
    forecast = fit(config, flags, cache=1)
    assert (forecast.feasibility, forecast.value("tokens"), forecast.value("demand_bytes")) == (
        "unresolved",
        None,
        None,
    )
    assert named in forecast.unresolved[0]


def test_a_window_that_is_switched_off_is_none():
    config = {**DENSE, "model_type": "qwen2", "sliding_window": 4096, "use_sliding_window": False}
    assert fit(config, "--max-model-len 512 -pp 1").value("demand_bytes") == 512 * 30 * 768


@pytest.mark.parametrize(
    ("keys", "context"),
    [
        ({"command": ["vllm", "serve", "--max-model-len=4k"]}, 4000),
        ({"command": ["vllm", "serve", "--max_model_len", "4K"]}, 4096),
        ({"command": ["vllm", "serve", "--max-model", "1.5k"]}, 1500),
        ({"command": ["vllm", "serve", "--max-model-len", "1", "--max-model-len", "2"]}, 2),
        ({"command": ["bash", "-lc", "exec vllm serve \\\n --max-model-len '300' > log"]}, 300),
        ({"command": ["--max-model-len", "7"], "image": "vllm/vllm-openai", "settings": {"max_model_len": 9}}, 7),
        ({"command": ["vllm", "serve"]}, 8192),
        ({"settings": {"max-model-len": "2K"}}, 2048),
        ({"expect": {"engine.max_model_len": 99}}, 99),
        ({"command": ["./serve.sh"]}, None),
        ({"command": ["sh", "-c", "vllm serve $FLAGS"]}, None),
    ],
)
def test_the_ways_to_give_a_context(keys, context):
    arguments = declared(Candidate(model="a/b", **keys))
    assert what_if(DENSE, arguments, Interval.exactly(GIB)).value("context") == context


ODD = st.sampled_from([None, True, 0, -1, 1, 3, 2**31 - 1, 2**70, 0.5, float("nan"), "", "auto", [], [1], {"a": {}}])
KEYS = [*DENSE, *GDN_LAYERS, "layer_types", "rope_scaling", "quantization_config", "text_config", "sliding_window"]
FLAGS = ["max-model-len", "tp", "block-size", "dtype", "kv-cache-dtype", "sc", "sc.method", "spec-tokens"]


@given(
    st.sampled_from([DENSE, GDN_LAYERS]),
    st.dictionaries(st.sampled_from(KEYS), ODD, max_size=2),
    st.dictionaries(st.sampled_from(FLAGS), ODD, max_size=2),
)
def test_any_config_and_command_give_a_figure_or_a_reason(config, changes, flags):
    forecast = fit({**config, **changes}, " ".join(f"--{name}={value}" for name, value in flags.items()))
    assert bool(forecast.unresolved) == (forecast.value("tokens") is None)
