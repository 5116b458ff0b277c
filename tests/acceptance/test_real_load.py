"""The load probe against vLLM itself on a CPU, beside `vllm bench serve` with the same workload."""

import json

import pytest

from tests.support.campaigns import audit, values
from tests.support.real_vllm import snapshot
from tests.support.workspace import MODEL, REVISION, STARTED

SERVE = (
    "vllm serve {model} --revision {revision} --host 127.0.0.1 --port {port} --dtype float32 --max-model-len 512 "
    "--max-num-seqs 2 --enforce-eager --kv-cache-memory-bytes 134217728"
)
BENCH = (
    "vllm bench serve --base-url {url} --model {model} --dataset-name random --ignore-eos --random-input-len 64 "
    "--random-output-len 16 --max-concurrency 2 --num-prompts 12 --save-result --result-filename bench.json"
)
PLAN = f"""
name = "load"
candidates.a = {{ model = "{MODEL}", revision = "{REVISION}", command = {json.dumps(SERVE.split())} }}
sources.bench.format = "vllm-bench"

[probes.load]
kind = "load"
concurrency = [2]
requests = 12
input_tokens = 64
output_tokens = 16

[probes.theirs]
kind = "command"
command = {json.dumps([*BENCH.split(), "--tokenizer", str(snapshot())])}
output = "bench.json"
source = "bench"

[probes.chat]
kind = "load"
api = "chat"
concurrency = [4]
requests = 4
input_tokens = 200
shared_prefix = 128
output_tokens = 6

[gates.whole]
require = ["load.passed == 12", "bench.completed == 12", "chat.failed == 0"]
{STARTED}"""


@pytest.mark.service
@pytest.mark.alone
def test_load_on_the_real_vllm(workspace, vllm, record_property):
    workspace.run("run", workspace.write(PLAN, "plan.toml"), code=None)

    def fact(name):
        [value] = values(workspace, "a", name)
        return value

    assert (fact("load.c2.passed"), fact("bench.completed"), fact("chat.c4.passed")) == (12, 12, 4)
    assert (fact("load.c2.prompt_tokens.mean"), fact("chat.c4.prompt_tokens.mean")) == (64, 200)
    assert fact("load.c2.server.prefix_cache_hit_rate") == fact("load.c2.server.preemptions") == 0
    assert fact("chat.c4.server.prefix_cache_hit_rate") > 0.3
    assert fact("chat.c4.server.queue.max") >= 1
    audit(workspace)
    for name in ("ttft_ms", "tpot_ms"):
        ours, theirs = fact(f"load.c2.{name}.p50"), fact(f"bench.median_{name}")
        record_property("figure", f"median {name} on vLLM at 2 streams: ours {ours:.0f}, vllm bench serve {theirs:.0f}")
