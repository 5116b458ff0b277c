"""The facts in vLLM's wording, as it changed from 0.4 on."""

from fnmatch import fnmatch

import pytest

from ledger.errors import InputError
from tests.collectors.parsers.logs.composed import (
    API,
    FORMATS,
    GOOD,
    GOOD_FACTS,
    LOADING,
    LOGS,
    READY,
    config,
    logged,
    only,
    opening,
    read,
    saved,
)


def test_a_start_gives_the_targets_facts_and_not_the_drafts():
    assert only(GOOD) == GOOD_FACTS


@pytest.mark.parametrize(("engine", "log"), LOGS.values(), ids=LOGS)
def test_a_format_declares_the_facts_it_gives_and_recognises_only_its_own_logs(engine, log):
    for fact in read(log, engine)[0].facts:
        assert any(fnmatch(fact.name, declared) for declared in FORMATS[engine].facts)
    assert [name for name, format in FORMATS.items() if format.recognises(saved(log).decode())] == [engine]


@pytest.mark.parametrize("engine", FORMATS)
@pytest.mark.parametrize(
    "log",
    [[], ["index,power.draw", "0,31.5"], ["INFO:     Application startup complete."], ["KeyError: 'a'", "Killed"]],
)
def test_a_file_with_no_sign_of_the_engine_is_refused(engine, log):
    with pytest.raises(InputError, match="no line of it is from"):
        read(log, engine)


WORDINGS = [
    ("Loading model weights took 12.5523 GB", "weights_gib", 12.5523),
    ("Model loading took 12.5523 GiB and 3.000000 seconds", "weights_gib", 12.5523),
    ("Loading weights took 12.55 seconds", "weights_gib", None),
    ("Memory profiling results: total_gpu_memory=24.00GiB kv_cache_size=3.50GiB", "kv_cache_gib", 3.5),
    ("model weights take 9.00GiB; the rest of the memory reserved for KV Cache is 3.50GiB.", "kv_cache_gib", 3.5),
    ("Initial free memory 23.0 GiB, reserved 3.50GiB memory for KV Cache as specified", "kv_cache_gib", 3.5),
    ("Auto set (3.5/64.0) GiB for KV cache on node 0, with 9.0 GiB requested", "kv_cache_gib", 3.5),
    ("Available KV cache memory: -0.5 GiB", "kv_cache_gib", -0.5),
    ("# GPU blocks: 900, # CPU blocks: 512", "gpu_blocks", 900),
    ("# rocm blocks: 900, # CPU blocks: 512", "gpu_blocks", 900),
    ("# TPU blocks: 900, # CPU blocks: 512", "gpu_blocks", 900),
    ("Overriding num_gpu_blocks=0 with num_gpu_blocks_override=512", "gpu_blocks", None),
    (
        "CPU KV cache size: 1,200,000 tokens, Maximum concurrency for 8 tokens per request: 2.00x",
        "kv_cache_tokens",
        12e5,
    ),
    (
        "GPU + host KV cache size: 900 tokens, Maximum concurrency for 8 tokens per request: 2.50x",
        "max_concurrency",
        2.5,
    ),
    ("Maximum concurrency for 4096 tokens per request: 2.50x", "max_concurrency", 2.5),
    ("HiSparse steady-state maximum concurrency for 8 tokens per request: 2.50x", "max_concurrency", None),
    ("[XPU]Setting attention block size to 64 tokens to ensure multiple of 64.", "attention_block_tokens", 64),
    ("Auto-fit max_model_len: reduced from 16384 to 9000 to fit in available GPU memory", "max_model_len", 9000),
    ("Using max model len 2048", "max_model_len", 16384),
    ("Offloader set to NoopOffloader", "offloaded_gib", None),
]
BACKENDS = {
    "Using FlashAttention backend.": "FlashAttention",
    "Using Flash Attention backend on V1 engine.": "Flash Attention",
    "Using Rocm/Aiter Attention backend on V1 engine.": "Rocm/Aiter Attention",
    "Using FlashInfer backend with HND KV cache layout on V1 engine by default": "FlashInfer",
    "Using AttentionBackendEnum.TRITON_ATTN backend.": "TRITON_ATTN",
    "Using ROCM_ATTN backend (selected via --attention-backend).": "ROCM_ATTN",
    "Found incompatible backend(s) [X] with Y. Overriding with ROCM_ATTN out of potential backends: []": "ROCM_ATTN",
    "Using Pallas V1 backend.": "Pallas V1",
    "Using Torch SDPA backend.": "Torch SDPA",
    "Using AITER MLA backend": "AITER MLA",
    "Using backend AttentionBackendEnum.FLASH_ATTN for vit attention": None,
    "Using AttentionBackendEnum.FLASH_ATTN for MMEncoderAttention.": None,
    "Using Flash Attention backend for ViT model.": None,
    "Using FLASH_ATTN MLA prefill backend.": None,
    "Using TRITON Mamba SSU backend.": None,
    "Using TRITON Fp8 MoE backend out of potential backends: ['TRITON'].": None,
    "Using Triton backend": None,
    "Using FlashInfer for top-p & top-k sampling.": None,
    "Cannot use FlashAttention-2 backend for Volta and Turing GPUs.": None,
}


@pytest.mark.parametrize(
    ("message", "name", "value"), WORDINGS + [(line, "attention_backend", name) for line, name in BACKENDS.items()]
)
def test_wording(message, name, value):
    assert only([*opening(), logged(message)]).get(name) == value


@pytest.mark.parametrize(
    "header",
    [
        "INFO 04-02 10:00:00 llm_engine.py:75] ",
        "2026-04-02 10:00:00,120 INFO vllm.engine.llm_engine: ",
        "2026-04-02 10:00:00,120 - vllm.engine - INFO - ",
        "[2026-04-02 10:00:00] INFO llm_engine.py:75: ",
        "INFO:vllm.engine.llm_engine:",
        "",
    ],
)
def test_old_and_custom_headers(header):
    line = (
        "Initializing an LLM engine (v0.4.0) with config: model='a/b', dtype=torch.float16, max_seq_len=2048, seed=0)"
    )
    assert only([header + line]) == {
        "version": "0.4.0",
        "model": "a/b",
        "dtype": "float16",
        "max_model_len": 2048,
        "seed": 0,
        "outcome": "incomplete",
    }


def test_a_revision_is_given_only_when_printed():
    assert only([config(revision="0123456")])["revision"] == "0123456"
    assert "revision" not in only([config()])


def test_the_banner_without_a_logo():
    facts = only([logged("vLLM server version 0.30.0, serving model /models/a b", API)])
    assert (facts["version"], facts["model"]) == ("0.30.0", "/models/a b")


def test_over_ranks_the_least_cache_and_the_largest_weights():
    ranks = [
        logged(message, f"Worker_TP{rank} pid=3{rank}")
        for rank, (weights, cache, tokens) in enumerate([(7.0, 5.5, "9,000"), (7.5, 5.0, "8,000"), (7.2, 5.2, "8,500")])
        for message in (
            f"Model loading took {weights} GiB and 1.0 seconds",
            f"Available KV cache memory: {cache} GiB",
            f"GPU KV cache size: {tokens} tokens",
        )
    ]
    facts = only([*opening(), *ranks])
    assert (facts["weights_gib"], facts["kv_cache_gib"], facts["kv_cache_tokens"]) == (7.5, 5.0, 8000)


def test_ranks_that_ray_folded_are_noted():
    folded = logged("Model loading took 7.5 GiB [repeated 3x across cluster]", "RayWorkerWrapper pid=4, ip=10.0.0.2")
    (reading,) = read([*opening(), folded])
    assert only([*opening(), folded])["weights_gib"] == 7.5
    assert any("RAY_DEDUP_LOGS" in note for note in reading.notes)


def test_the_offload_figure_is_a_running_total():
    totals = [logged(f"Total CPU offloaded parameters: {gib}") for gib in (0.5, 0.75, 0.75)]
    assert only([*opening(), *totals])["offloaded_gib"] == 0.75


def test_a_draft_models_backend_is_noted_and_not_taken():
    log = [*opening(), *LOADING, logged("Using AttentionBackendEnum.TRITON_ATTN backend."), *READY]
    assert only(log)["attention_backend"] == "FLASH_ATTN"
    assert "TRITON_ATTN" in read(log)[0].notes[0]


def test_a_context_that_is_yet_to_be_fitted_is_left_out():
    start = opening(arguments="'max_model_len': -1")
    assert "max_model_len" not in only(start)
    assert any("fitted" in note for note in read(start)[0].notes)
    assert (
        only([*start, logged("Auto-fit max_model_len: full model context length 16384 fits")])["max_model_len"] == 16384
    )


def requested(arguments):
    return {name[10:]: value for name, value in only(opening(arguments=arguments)).items() if "requested." in name}


def test_arguments_become_json():
    assert requested(
        """'a': None, 'b': (1, 2.5), 'c': {'x': [True]}, 'd': "it's, {", 'e': {2, 1}, 'f': {"g":null}"""
    ) == {
        "a": None,
        "b": [1, 2.5],
        "c": {"x": [True]},
        "d": "it's, {",
        "e": [1, 2],
        "f": {"g": None},
    }


@pytest.mark.parametrize(
    "printed",
    [
        "PoolerConfig(size=1, kind='a)')",
        "<LoadFormat.AUTO: 'auto'>",
        "<function serve at 0x7f>",
        "__import__('os').getpid()",
        "inf",
        "NaN",
        "1e999",
        "1j",
        "b'x'",
        r"'\ud800'",
        "{[1]: 2}",
        "9" * 20,
        "9" * 5000,
        "[" * 500 + "]" * 500,
        "-" * 50_000 + "1",
        "'https://[masked]@host'",
        "{'api_key': 'k'}",
    ],
    ids=lambda printed: printed[:20],
)
def test_a_value_that_json_cannot_hold_costs_only_itself(printed):
    arguments = f"'before': 1, 'odd': {printed}, 'after': 2"
    assert requested(arguments) == {"before": 1, "after": 2}
    assert any("requested.odd" in note for note in read(opening(arguments=arguments))[0].notes)


def test_credentials_give_no_fact():
    secret = "'api_key': ['k'], 'hf_token': 't', 'admin_api_key': [masked], 'ssl_keyfile_password': 'p'"
    assert requested(f"{secret}, 'tokenizer': 'a', 'max_num_batched_tokens': 8") == {
        "tokenizer": "a",
        "max_num_batched_tokens": 8,
    }


def test_the_old_namespace_of_arguments():
    facts = only([logged("args: Namespace(host=None, api_key='k', tensor_parallel_size=4, origins=['*'])", "")])
    assert facts == {
        "requested.host": None,
        "requested.tensor_parallel_size": 4,
        "requested.origins": ["*"],
        "log.unread_arguments": [],
        "outcome": "incomplete",
    }
