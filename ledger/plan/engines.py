"""The engines. A new one is a row here, and a log parser with its line in collectors/parsers/formats.py."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Engine:
    title: str
    """Its name in a document."""
    program: str
    """The name of its executable, and of its Python package where it has one."""
    port: int | None = None
    """Where its server listens when nothing says otherwise."""
    servers: tuple[str, ...] = ()
    """The words that start its server, as against its other tools. The first may have a folder in front."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names of its options, each with the usual name. That is vLLM's, where vLLM has the option."""
    reads_config: bool = False
    """It takes further options from the YAML file after `--config`."""
    has_vllm_arguments: bool = False
    """Its arguments and their defaults are vLLM's."""
    has_vllm_internals: bool = False
    """It sizes its KV cache, and logs its configuration, as vLLM does."""
    defaults_to_model_context: bool = True
    """Unless an argument says otherwise, its context is as long as the model's config allows."""


VLLM = Engine(
    title="vLLM",
    program="vllm",
    port=8000,
    servers=(
        "vllm serve",
        "vllm.entrypoints.cli.main serve",
        "vllm.entrypoints.openai.api_server",
        "vllm.entrypoints.api_server",
        "vllm/entrypoints/openai/api_server.py",
    ),
    # Verdicts and recorded forecasts rest on these: a change takes a new version of the rules and of fit's method.
    aliases={
        "tp": "tensor_parallel_size",
        "pp": "pipeline_parallel_size",
        "dp": "data_parallel_size",
        "dcp": "decode_context_parallel_size",
        "pcp": "prefill_context_parallel_size",
        "ep": "enable_expert_parallel",
        "q": "quantization",
        "sc": "speculative_config",
        "cc": "compilation_config",
        "ac": "attention_config",
        "device_memory_utilization": "gpu_memory_utilization",
        "spec_method": "speculative_config.method",
        "spec_model": "speculative_config.model",
        "spec_tokens": "speculative_config.num_speculative_tokens",
    },
    reads_config=True,
    has_vllm_arguments=True,
    has_vllm_internals=True,
)

ENGINES = {
    "vllm": VLLM,
    "sglang": Engine(
        title="SGLang",
        program="sglang",
        port=30000,
        servers=("sglang serve", "sglang.launch_server", "sglang/launch_server.py"),
        aliases={
            **dict.fromkeys(("tensor_parallel", "tp_size"), "tensor_parallel_size"),
            **dict.fromkeys(("pipeline_parallel", "pp_size"), "pipeline_parallel_size"),
            **dict.fromkeys(("data_parallel", "dp_size"), "data_parallel_size"),
            **dict.fromkeys(("ep_size", "ep"), "expert_parallel_size"),
            "context_length": "max_model_len",
            "json_model_override_args": "hf_overrides",
            "random_seed": "seed",
            "speculative_algo": "speculative_algorithm",
        },
        reads_config=True,
    ),
    "llama.cpp": Engine(
        title="llama.cpp",
        program="llama-server",
        port=8080,
        servers=("llama-server",),
        aliases={"cache_type_k": "kv_cache_dtype", "ctk": "kv_cache_dtype", "md": "model_draft"},
        defaults_to_model_context=False,
    ),
}


def engine_named(name: str) -> Engine:
    """A plan from a later release may name an engine that has no row here."""
    return ENGINES.get(name) or Engine(title=name, program=name.lower())


def is_version(declared: str, seen: str) -> bool:
    """`0.32` stands for any 0.32.x, and `0.32.0` for no pre-release. Either side may leave out a build's `+cpu`."""
    (wanted, _, build), (found, _, found_build) = (
        re.sub(r"^[vb](?=[0-9]+(?:$|[.+]))", "", each.strip().lower()).partition("+") for each in (declared, seen)
    )
    is_in_series = re.fullmatch(r"[0-9]+\.[0-9]+", wanted) is not None and found.startswith(f"{wanted}.")
    return (wanted == found or is_in_series) and (build == found_build or not build or not found_build)
