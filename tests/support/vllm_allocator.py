"""Run by vLLM's own Python: builds each model without weights, and asks vLLM's allocator about its cache.

It reads a JSON list of questions from the first file and writes their answers to the second. A question has a model's
`folder`, the `flags` of `vllm serve`, and optionally the GPU attention `backend` to stand in for the CPU's.
"""

import json
import sys
import tempfile
import traceback
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import MagicMock, patch

import torch
from vllm.config import VllmConfig, set_current_vllm_config
from vllm.distributed import get_tp_group, init_distributed_environment, initialize_model_parallel
from vllm.engine.arg_utils import EngineArgs
from vllm.model_executor.layers.rotary_embedding import _ROPE_DICT
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.model_executor.models import registry
from vllm.platforms import Platform, current_platform
from vllm.usage.usage_lib import UsageContext
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.utils.torch_utils import set_default_torch_dtype
from vllm.v1.attention import selector
from vllm.v1.attention.backends.registry import AttentionBackendEnum
from vllm.v1.attention.backends.utils import get_supported_kv_cache_layouts, resolve_kv_cache_layout
from vllm.v1.core import kv_cache_utils
from vllm.v1.core.single_type_kv_cache_manager import register_all_kvcache_specs
from vllm.v1.worker.gpu.attn_utils import get_kv_cache_spec

TORCHVISION = ("torchvision", *(f"torchvision.transforms{part}" for part in ("", ".functional", ".v2")))
PARSER = EngineArgs.add_cli_args(FlexibleArgumentParser())


def as_a_gpu(backend_name, stack):
    """The backend keeps its block sizes and its say in a layer's page. Only its kernels are left out."""
    backend, platform = AttentionBackendEnum[backend_name], type(current_platform)

    def update_config(config):
        config.parallel_config.worker_cls = "unused"

    for owner, name, value in (
        (platform, "check_and_update_config", staticmethod(update_config)),
        (platform, "update_block_size_for_backend", classmethod(Platform.update_block_size_for_backend.__func__)),
        (platform, "get_attn_backend_cls", staticmethod(lambda *_, **__: backend.get_path())),
        (backend.get_class(), "get_impl_cls", staticmethod(lambda: lambda *_, **__: kernels())),
    ):
        stack.enter_context(patch.object(owner, name, value))


def kernels():
    return MagicMock(supports_quant_query_input=False, dcp_world_size=1)


def build(config, device):
    models = [config.model_config]
    if config.speculative_config and config.speculative_config.method == "mtp":
        models.append(config.speculative_config.draft_model_config)
    with set_default_torch_dtype(config.model_config.dtype), torch.device(device):
        for model in models:
            initialize_model(config, model_config=model)


def answer(question, stack):
    selector._cached_get_attn_backend.cache_clear()
    _ROPE_DICT.clear()
    if question.get("backend"):
        as_a_gpu(question["backend"], stack)
    flags = ["--model", question["folder"], "--skip-tokenizer-init", "--enforce-eager", *question["flags"]]
    config = EngineArgs.from_cli_args(PARSER.parse_args(flags)).create_engine_config(UsageContext.OPENAI_API_SERVER)
    stack.enter_context(set_current_vllm_config(config))
    stack.enter_context(patch.object(get_tp_group(), "world_size", config.parallel_config.tensor_parallel_size))
    build(config, "meta" if question.get("is_large") else "cpu")
    current_platform.update_block_size_for_backend(config)
    register_all_kvcache_specs(config)
    specs = get_kv_cache_spec(config)
    layers = config.compilation_config.static_forward_context
    layouts = get_supported_kv_cache_layouts(layers[name].get_attn_backend() for name in specs)
    resolve_kv_cache_layout(config, [[layout.name for layout in layouts]], specs.values())
    [cache] = kv_cache_utils.get_kv_cache_configs(config, [specs], [config.cache_config.kv_cache_memory_bytes])
    scheduled = kv_cache_utils.generate_scheduler_kv_cache_config([cache])
    return {
        "tokens": kv_cache_utils.get_kv_cache_capacity(config, scheduled)[0],
        "demand_bytes": kv_cache_utils._max_memory_usage_bytes_from_groups(config, cache.kv_cache_groups),
        "groups": [f"{len(group.layer_names)} x {group.kv_cache_spec}" for group in scheduled.kv_cache_groups],
    }


def main(questions, answers):
    if not find_spec("torchvision"):  # multimodal models import it, and only their processors use it
        sys.modules.update(dict.fromkeys(TORCHVISION, MagicMock()))
    registry._run_in_subprocess = lambda inspect: inspect()  # a process for each architecture would take minutes
    with tempfile.TemporaryDirectory() as folder, set_current_vllm_config(VllmConfig()):
        init_distributed_environment(1, 0, f"file://{folder}/store", 0, "gloo")
        initialize_model_parallel()
        found = []
        for question in json.loads(Path(questions).read_text()):
            with ExitStack() as stack:
                try:
                    found.append(answer(question, stack))
                except Exception as error:
                    found.append({"refused": f"{type(error).__name__}: {error}", "where": traceback.format_exc()})
        Path(answers).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
