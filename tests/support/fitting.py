"""Model configs, and starts of vLLM on a GPU, composed for the tests of `fit`."""

from ledger.plan.plan import Candidate
from projections.fit.arguments import declared
from projections.fit.capacity import what_if
from projections.fit.intervals import GIB, Interval

DENSE = {
    "model_type": "llama",
    "num_hidden_layers": 30,
    "hidden_size": 576,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "max_position_embeddings": 8192,
}
GDN_LAYERS = {
    "model_type": "qwen3_5_text",
    "num_hidden_layers": 64,
    "full_attention_interval": 4,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "linear_conv_kernel_dim": 4,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 48,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "mamba_ssm_dtype": "float32",
    "mtp_num_hidden_layers": 1,
    "max_position_embeddings": 262144,
}
HYBRID = {"model_type": "qwen3_5", "text_config": GDN_LAYERS}

HYBRID_MODEL = "example/hybrid"
MTP = {"method": "mtp", "num_speculative_tokens": 3}


def on_a_gpu(config, flags, cache=10 * GIB, quant_config=None, **keys):
    """The forecast for these flags of `vllm serve`."""
    candidate = Candidate(model="a/b", command=["vllm", "serve", "a/b", *flags.split()], **keys)
    cache = cache if isinstance(cache, Interval) else Interval.exactly(cache)
    return what_if(config, declared(candidate), cache, quant_config)


def gpu_log(fraction=0.87, context=32768, gib=4.73, tokens=56262, free="30.2", minute=0, fails=False, **arguments):
    """A start of the hybrid model, with MTP and no prefix caching, on a card of 31.82 GiB."""
    requested = {
        "model": HYBRID_MODEL,
        "max_model_len": context,
        "gpu_memory_utilization": fraction,
        "enable_prefix_caching": False,
        "speculative_config": MTP,
        **arguments,
    }
    opening = [
        f"non-default args: {requested!r}",
        f"Initializing a V1 LLM engine (v0.29.0) with config: model='{HYBRID_MODEL}', dtype=torch.bfloat16, "
        f"max_seq_len={context}, tensor_parallel_size=1, kv_cache_dtype=auto, seed=0",
    ]
    sized = [
        "Setting attention block size to 800 tokens to match the state.",
        f"Available KV cache memory: {gib} GiB",
        f"GPU KV cache size: {tokens:,} tokens",
        *[f"Free memory on device ({free}/31.82 GiB) on startup. The rest of this line is not read."] * bool(free),
    ]
    lines = [f"INFO 03-02 10:{minute:02}:00 [core.py:1] {line}" for line in opening + sized * (not fails)]
    died = [
        "Traceback (most recent call last):",
        '  File "/site-packages/vllm/v1/engine/core.py", line 1, in run_engine_core',
        f"ValueError: Free memory on device cuda:0 ({free}/31.82 GiB) on startup is less than was asked for.",
        "RuntimeError: Engine core initialization failed.",
    ]
    return "\n".join([*lines, *(died if fails else ["INFO:     Application startup complete."]), ""])


def gpu_samples(free_mib):
    rows = (f"2026/03/02 10:00:0{second}.000, 32607 MiB, {free_mib} MiB\n" for second in range(3))
    return "timestamp, memory.total [MiB], memory.free [MiB]\n" + "".join(rows)
