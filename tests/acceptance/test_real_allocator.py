"""Forecasts against the real vLLM: its log where a kind of model starts on a CPU, and else its own allocator."""

import json
import os
import random
import re
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from projections.fit.model.families import FAMILIES
from tests.support.fitting import on_a_gpu
from tests.support.shared_data import REPOSITORY, SHARED, needs_shared
from tests.support.small_models import FULL, SLIDING, SMALL, without

pytestmark = [pytest.mark.service, pytest.mark.xdist_group("vllm"), pytest.mark.usefixtures("vllm")]

ALLOCATOR = REPOSITORY / "tests/support/vllm_allocator.py"
MOST_SECONDS = 600
SERVE = (
    "vllm serve {model} --load-format dummy --skip-tokenizer-init --enforce-eager --max-model-len 4000 "
    "--max-num-seqs 4 --kv-cache-memory-bytes 100000000 --host 127.0.0.1 --port {port}"
)
CAPACITY = re.compile(r"KV cache size: ([\d,]+) tokens")


def end(server):
    """Python's resource tracker is spared: it frees the others' shared memory, and then ends by itself."""
    with suppress(psutil.NoSuchProcess):
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                if "resource_tracker" not in " ".join(process.cmdline()):
                    process.kill()


def logged_capacity(command):
    """The server is ended as soon as it has said so."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen(command, **streams) as server:
        deadline, lines = threading.Timer(MOST_SECONDS, end, [server]), []
        deadline.start()
        try:
            for line in server.stdout:
                if found := CAPACITY.search(line):
                    return int(found[1].replace(",", ""))
                lines.append(line)
        finally:
            deadline.cancel()
            end(server)
            server.stdout.read()
    pytest.fail("".join(lines[-60:]))


@pytest.mark.parametrize(
    ("model_type", "flags"),
    [
        pytest.param("gemma4_text", "--max-num-batched-tokens 512", id="sliding windows with unlike heads"),
        pytest.param("llama4_text", "", id="chunks, at the default batch size"),
        pytest.param("deepseek_v2", "--attention-backend CPU_MLA", id="MLA"),
        pytest.param("nemotron_h", "", id="Mamba2"),
        pytest.param("qwen3_next", "--mamba-ssm-cache-dtype float32", id="GDN"),
        pytest.param("seed_oss", "", id="full attention"),
    ],
)
def test_a_start_logs_the_capacity_that_was_forecast(workspace, model_type, flags):
    (model := workspace.folder / "model").mkdir()
    (model / "config.json").write_text(json.dumps(SMALL[model_type]))
    command = f"{SERVE} {flags}".split()
    table = f'model = "{model}"\ncommand = {json.dumps(command)}\nenv.VLLM_CPU_OMP_THREADS_BIND = "nobind"'
    workspace.plan(candidate=table)
    forecast = workspace.run("fit", "--json").json["candidates"]["a"]
    assert forecast["tokens"] == [logged_capacity([word.format(model=model, port=0) for word in command])] * 2


@dataclass
class Question:
    name: str
    config: dict
    flags: str = "--max-model-len 4000 --max-num-batched-tokens 256"
    cache: int = 10**9
    backend: str | None = None
    quant_config: dict | None = None
    built_from: dict | None = None
    """A config of the same layers, where vLLM cannot build this one without a GPU or a processor's files."""

    def __post_init__(self):
        keys = self.config.get("text_config", self.config)
        if "index_topk" in keys and not self.backend:
            self.backend, self.flags = "FLASHMLA_SPARSE", f"{self.flags} --kv-cache-dtype fp8"
        self.backend = self.backend or ("TRITON_MLA" if "kv_lora_rank" in keys else "TRITON_ATTN")

    @property
    def forecast(self):
        return on_a_gpu(self.config, f"{self.flags} --attention-backend {self.backend}", self.cache, self.quant_config)

    def asked(self, folder):
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(self.built_from or self.config))
        if self.quant_config:
            (folder / "hf_quant_config.json").write_text(json.dumps(self.quant_config))
        flags = [*self.flags.split(), "--kv-cache-memory-bytes", str(self.cache)]
        return {"folder": str(folder), "flags": flags, "backend": self.backend, "is_large": bool(self.built_from)}


def each_family():
    """With the keys whose absence or presence a model's code may not treat as another's does."""
    for name, config in SMALL.items():
        yield Question(name, config)
        layers, window = config.get("num_hidden_layers", 6), {"sliding_window": 300}
        variants = {
            "no head_dim": without(config, "head_dim"),
            "no KV heads": without(config, "num_key_value_heads"),
            "no window": without(config, "sliding_window", "layer_types"),
            "a window": without(config, "layer_types") | window,
            "listed windows": config | window | {"layer_types": ([SLIDING, FULL, FULL] * layers)[:layers]},
        }
        questions = (Question(f"{name}, {how}", each) for how, each in variants.items() if each != config)
        yield from (question for question in questions if not question.forecast.unresolved)
        if FAMILIES[name].mtp_key:
            mtp = '--speculative-config {"method":"mtp","num_speculative_tokens":2}'
            yield Question(f"{name}, MTP", config, f"{Question.flags} {mtp}")


def cache_types():
    modelopt = {"producer": {"name": "modelopt"}, "quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}}
    yield Question("hf_quant_config.json", SMALL["llama"], quant_config=modelopt)
    scheme = {"num_bits": 8, "type": "float", "dynamic": False, "strategy": "tensor", "symmetric": True}
    compressed = {"quant_method": "compressed-tensors", "config_groups": {}, "kv_cache_scheme": scheme}
    yield Question("compressed-tensors", SMALL["nemotron_h"] | {"quantization_config": compressed})
    yield Question("compression_config", SMALL["llama"] | {"compression_config": compressed})
    for backend, dtype in (
        ("FLASHMLA_SPARSE", "auto"),
        ("FLASHMLA_SPARSE", "fp8_ds_mla"),
        ("FLASHMLA_SPARSE", "nvfp4_ds_mla"),
        ("FLASHINFER_MLA_SPARSE", "fp8 --block-size 64"),
        ("FLASHINFER_MLA_SPARSE_SM120", "auto"),
    ):
        flags = f"{Question.flags} --kv-cache-dtype {dtype}"
        yield Question(f"{backend} {dtype}", SMALL["deepseek_v32"], flags, backend=backend)


def random_layouts():
    pick = random.Random(1)
    for number in range(60):
        name = pick.choice(["gemma4_text", "llama", "llama4_text", "nemotron_h", "falcon_h1", "qwen3_next"])
        layers = pick.randint(4, 13)
        keys = {"num_hidden_layers": layers, "num_key_value_heads": pick.choice([1, 2, 8])}
        flags = [
            f"--max-model-len {pick.randint(1100, 16384)} --max-num-batched-tokens {pick.randint(256, 2048)}",
            f"--block-size {pick.choice([16, 48, 128])} --kv-cache-dtype {pick.choice(['auto', 'fp8'])}",
            f"--tensor-parallel-size {pick.choice([1, 2])}",
            pick.choice(["", "--no-async-scheduling"]),
            pick.choice(["", "--no-enable-prefix-caching"]),
        ]
        if name in ("gemma4_text", "llama"):
            keys["layer_types"] = [SLIDING, *pick.choices([SLIDING, SLIDING, FULL], k=layers - 1)]
            keys["sliding_window"] = pick.randint(16, 5000)
        if name == "gemma4_text":
            keys |= {"global_head_dim": pick.choice([32, 96, 256]), "num_global_key_value_heads": pick.choice([1, 2])}
        if name == "nemotron_h":
            keys["hybrid_override_pattern"] = "M*" + "".join(pick.choices("MM*-", k=layers - 2))
        if FAMILIES[name].recurrent:
            flags.append(f"--mamba-ssm-cache-dtype {pick.choice(['auto', 'float32', 'bfloat16'])}")
        else:
            flags.append(pick.choice(["", "", "--disable-hybrid-kv-cache-manager"]))
        yield Question(f"random {number}", SMALL[name] | keys, " ".join(flags), pick.randint(10**9, 4 * 10**9))


def published_models():
    text_models = {"gemma4_text": "Gemma4ForCausalLM", "llama4_text": "Llama4ForCausalLM"}
    for path in sorted(SHARED.glob("data/model-configs/*/config.json")):
        config = json.loads(path.read_text())
        text = without(config.get("text_config", config), "quantization_config", "auto_map")
        if name := text_models.get(text["model_type"]):
            text["architectures"] = [name]
        if pattern := text.get("hybrid_override_pattern"):
            text["hybrid_override_pattern"] = pattern.replace("E", "-")  # neither has a cache
        if text["model_type"] == "step3p7":  # under the names that vLLM knows
            text = without(SMALL["step3p5"], "attention_other_setting") | without(text, "architectures", "model_type")
            text |= {"num_attention_groups": text["num_key_value_heads"], "max_seq_len": 65536}
        flags = "--max-model-len 65536 --max-num-batched-tokens 8192"
        question = Question(path.parent.name, config, flags, 30 * 2**30, built_from=text)
        if not question.forecast.unresolved:
            yield question


def disagreements(questions, folder):
    asked = [question.asked(folder / str(number)) for number, question in enumerate(questions)]
    (folder / "questions.json").write_text(json.dumps(asked))
    python = Path(os.environ["EVIDENCE_TEST_VLLM"], "bin/python")
    command = [python, "-I", ALLOCATOR, folder / "questions.json", folder / "answers.json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=MOST_SECONDS, check=False)
    assert done.returncode == 0, done.stderr[-4000:]
    found = {}
    for question, answer in zip(questions, json.loads((folder / "answers.json").read_text()), strict=True):
        ours = question.forecast.value("tokens"), question.forecast.value("demand_bytes")
        if ours != ([answer.get("tokens")] * 2, answer.get("demand_bytes")):
            found[question.name] = ours, question.flags, answer
    return found


def test_the_allocator_gives_what_was_forecast(tmp_path):
    assert disagreements([*each_family(), *cache_types(), *random_layouts()], tmp_path) == {}


@needs_shared
def test_so_it_does_for_published_models(tmp_path):
    questions = list(published_models())
    assert len(questions) >= 11
    assert disagreements(questions, tmp_path) == {}
