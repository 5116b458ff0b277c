import shlex

import pytest

from ledger.plan.plan import Candidate, NamedFile
from projections.documents.recipe import recipe_settings, recipe_text


def serving(options, **keys):
    return Candidate(model="org/model", command=shlex.split(f"vllm serve {{model}} --port {{port}} {options}"), **keys)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--max-num-seqs 16 --kv-cache-memory-bytes 64M", {"kv_cache_memory_bytes": "67108864", "max_num_seqs": "16"}),
        ("--gpu-memory-utilization=0.87 -tp 2", {"gpu_memory_utilization": "0.87", "tensor_parallel_size": "2"}),
        ("--no-enable-prefix-caching --enforce-eager", {"enable_prefix_caching": "false", "enforce_eager": "true"}),
        ("--cpu-offload-params experts mlp", {"cpu_offload_params": "experts,mlp"}),
        ("--cudagraph-capture-sizes 1 2 4", {"cudagraph_capture_sizes": "1,2,4"}),
        ("--cudagraph-capture-sizes 1 2 --cudagraph-capture-sizes 8", {"cudagraph_capture_sizes": "8"}),
        ("--tool-call-parser hermes --max-model-len auto", {"max_model_len": "auto", "tool_call_parser": "hermes"}),
        (
            """-sc '{"method": "eagle3", "model": "org/draft"}'""",
            {"speculative_config.method": "eagle3", "speculative_config.model": "org/draft"},
        ),
        ("--host node7 --served-model-name secret-project --master-addr node8 --api-key 12345", {}),
        ("--tokenizer models/ours", {"tokenizer": "[withheld]"}),
        ("--device GPU-8932f937-1111-2222-3333-444455556666", {"device": "[withheld]"}),
        ("""--x '{"backend": "node7:6379", "peers": {"10.9.8.7": 1}}'""", {"x.backend": "[withheld]"}),
        ("--data-parallel-backend ray --data-parallel-address node7", {"data_parallel_backend": "ray"}),
        ("--chat-template /home/ada/t.jinja", {"chat_template": "[withheld]"}),
        ("""--kv-transfer-config '{"kv_ip": "node7"}'""", {"kv_transfer_config.kv_ip": "[withheld]"}),
        ("""-sc '{"model": "/home/ada/draft"}'""", {"speculative_config.model": "[withheld]"}),
    ],
)
def test_options_by_their_usual_names(options, expected):
    assert recipe_settings(serving(options)) == expected


def test_a_switch_before_the_model_is_no_option_with_a_value():
    candidate = Candidate(model="org/model", command=["vllm", "serve", "--enforce-eager", "{model}"])
    assert recipe_settings(candidate) == {"enforce_eager": "true"}


def test_settings_are_shown_as_written_unless_they_are_paths():
    candidate = Candidate(model="m", settings={"note": "second try", "template": "/home/ada/t", "max_num_seqs": 8})
    assert recipe_settings(candidate) == {"max_num_seqs": "8", "note": "second try", "template": "[withheld]"}


@pytest.mark.parametrize(
    "address", ["10.1.2.3", "gpu-07.corp.example", "node7:5000", "fd00:1:2::7", "fe80::1", "gpu07.acme.de"]
)
def test_an_address_among_the_settings_is_withheld(address):
    assert recipe_settings(Candidate(model="m", settings={"note": address})) == {"note": "[withheld]"}


def test_so_is_any_word_under_a_name_for_a_host_and_a_key_that_is_a_path():
    settings = {"kv_ip": "gpu07", "head_node": "gpu08", "hf_overrides": {"/home/ada/x": 1}}
    assert recipe_settings(Candidate(model="m", settings=settings)) == {
        "head_node": "[withheld]",
        "kv_ip": "[withheld]",
    }


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'VLLM_USE_DEEP_GEMM=1 vllm serve m'",
        "sh -c 'export VLLM_USE_DEEP_GEMM=1; vllm serve m & VLLM_OTHER=2 python client.py'",
        "docker run -e VLLM_USE_DEEP_GEMM=1 -e TEAM=4 vllm/vllm-openai m",
    ],
)
def test_variables_that_the_command_sets_count(command):
    assert recipe_settings(Candidate(model="m", command=shlex.split(command))) == {"env.VLLM_USE_DEEP_GEMM": "1"}


def test_only_the_engines_variables_are_named():
    env = {"VLLM_USE_DEEP_GEMM": "1", "VLLM_ATTENTION_BACKEND": "FLASHINFER", "CUDA_VISIBLE_DEVICES": "2,3"}
    env["PYTORCH_CUDA_ALLOC_CONF"] = "max_split_size_mb:512"
    private = {"VLLM_HOST_IP": "10.1.2.3", "ACME_TEAM": "4", "NCCL_SOCKET_IFNAME": "ib0"}
    assert recipe_settings(serving("", env=env | private | {"VLLM_CACHE_ROOT": "/home/ada"})) == {
        **{f"env.{name}": value for name, value in env.items()},
        "env.VLLM_CACHE_ROOT": "[withheld]",
    }


def test_a_container_is_told_without_its_registry_or_folders():
    candidate = Candidate(
        model="m", image="images.corp.example/llm/vllm:v0.9.1", gpus=[0, 1], shm_size="8g", volumes=["/home/ada:/m"]
    )
    assert recipe_settings(candidate) == {"image_tag": "v0.9.1", "gpus": "0,1", "container.shm_size": "8g"}


def test_the_options_of_a_frozen_script_and_config_count():
    script = NamedFile(sha256="ab" * 32, server=["vllm", "serve", "m", "--max-num-seqs", "8"])
    wrapped = Candidate(model="m", command=["bash", "ops/serve.sh"], files={"ops/serve.sh": script})
    assert recipe_settings(wrapped) == {"max_num_seqs": "8", "file.serve.sh": "abababab"}
    configured = serving("--config c.yaml", files={"c.yaml": NamedFile(options={"cpu_offload_gb": 3})})
    assert recipe_settings(configured) == {"cpu_offload_gb": "3"}


def test_recipes_that_differ_only_in_what_is_withheld_do_not_read_alike():
    one, other = (serving(f"--chat-template /home/ada/{name}.jinja") for name in "ab")
    assert recipe_settings(one) == recipe_settings(other)
    assert recipe_text(one) != recipe_text(other)
