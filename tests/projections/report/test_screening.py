"""What a report shows of cited lines and of a recipe, and what it must not."""

import json
import re
from typing import get_args

import pytest

from collectors.live.probes.attempt import Cause
from collectors.parsers.records import drift_lines, load_lines, probe_figures
from ledger.events.excerpts import StoredLine
from projections.report.screening import GAP, Screen, image
from tests.projections.report.pages import UUID, Page
from tests.support import drift_records
from tests.support.shared_data import FIXTURES
from tests.support.workspace import CANDIDATE, MODEL, good_log

SCREEN = Screen([MODEL])


def cited(text):
    return SCREEN.log_line(StoredLine(text), cited=True)


@pytest.mark.parametrize(
    "line",
    [
        "AttributeError: 'RowParallelLinear' object has no attribute 'bias'",
        "KeyError: 'model.layers.12.mlp.experts.w2_weight_scale'",
        "TypeError: unsupported operand type(s) for *: 'int' and 'NoneType'",
        "ModuleNotFoundError: No module named 'flashinfer'",
        "ImportError: libcudart.so.12: cannot open shared object file: No such file or directory",
        "ValueError: Model architectures ['Llama9ForCausalLM'] are not supported for now.",
        "ValueError: model type `gemma9` is unknown to transformers 4.57.1",
        "ray.exceptions.ActorDiedError: The actor died unexpectedly",
        "RuntimeError: Worker failed with error 'CUDA out of memory.', see the stack trace above",
        "reserved but unallocated: set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True to avoid fragmentation",
        "RuntimeError: no kernel image for sm_120 in torch 2.9.0+cu128",
        "OSError: [Errno 98] Address already in use",
        f"OSError: Access to model {MODEL} is restricted: see https://huggingface.co/{MODEL}",
        "non-default args: {'dtype': 'float32', 'tool_call_parser': 'hermes', 'max_model_len': 512}",
        'vllm:e2e_request_latency_seconds_bucket{engine="0",le="0.5"} 8.0',
        "timestamp, server.ram [MiB], host.available [MiB]",
        "timestamp, index, clocks.current.sm [MHz], power.draw [W], memory.free [MiB]",
    ],
)
def test_the_words_of_an_error_and_of_our_own_formats_are_shown(line):
    assert cited(line) == line


@pytest.mark.parametrize(
    "private",
    [
        *(
            "zanzibar",
            "gpu-node",
            "gpu-worker-7",
            "worker7",
            "Worker07",
            "gpu_worker_7",
            "server.local",
            "db_main.internal",
        ),
        *("10.1.2.3", "node_10_1_2_3", "fd00::17", "fe80::1:2", "worker:8000", "first.last@example.com"),
        *(UUID, UUID[4:].replace("-", "_"), "req_3f9a12c4", "hf_aBcDeFgHiJkLmNoPqRsTuVwXyZ012345", "sk-1a2b3c4d5e"),
        *("/home/user/models/base", "models/base", "C:\\Users\\user", "https://cache.local/v1/models", "team/model"),
        *("https://huggingface.co/team/model", "libacme.so", "registry.internal/team/vllm:v1"),
    ],
)
def test_what_may_name_a_machine_or_a_person_is_withheld_in_every_place(private):
    places = ("failed at {}", "failed at '{}'", "KeyError: '{}'", "{{'{}': 1}}", "Worker failed with error 'at {}'")
    shown = [cited(place.format(private)) for place in places]
    shown += [SCREEN.name(private), SCREEN.value({"id": private, "error": private, "detail": private}, is_ours=True)]
    shown.append(str(SCREEN.fact("requested.served_model_name", [private])))
    assert [each for each in shown if private in each] == []


@pytest.mark.parametrize(
    "line",
    [
        "ValueError: cannot parse 'transfer'",
        "ValueError: invalid type 'transfer the budget'",
        "Worker failed with error 'invalid prompt: transfer the budget'",
        """Worker failed with error 'cannot parse "transfer the budget"'""",
        "{'host': 'transfer_server', 'user': 'transfer_user'}",
        'requests{instance="transfer_server"} 1',
    ],
)
def test_quoted_text_stays_withheld_though_its_words_are_known(line):
    assert "transfer" not in cited(line)


def test_of_a_path_only_the_end_that_every_model_has_is_shown():
    assert cited("cannot open '/home/user/base/config.json'") == f"cannot open '{GAP}/config.json'"
    assert (
        cited(f"401 for https://huggingface.co/{MODEL}/resolve/main/x")
        == f"401 for https://huggingface.co/{MODEL}/{GAP}"
    )


def test_a_record_shows_its_coded_values_and_the_kind_of_its_error_and_no_answer():
    failure = {"type": "RuntimeError", "message": "HTTP 400: the budget is wrong"}
    record = {
        "finish_reason": "length",
        "answer": "42",
        "output_type": "yes",
        "detail": "the budget",
        "failure": failure,
    }
    assert json.loads(SCREEN.value(record, depth=2)) == {
        **record,
        **dict.fromkeys(("answer", "output_type", "detail"), GAP),
        "failure": failure | {"message": f"HTTP 400 {GAP}"},
    }


def test_every_key_and_coded_value_of_our_own_records_is_shown():
    modules = (probe_figures, load_lines, drift_lines)
    models = [each for module in modules for each in vars(module).values() if hasattr(each, "model_fields")]
    keys = {key for model in models for key in model.model_fields}
    assert {"due_us", "peak_ram_gib", "decoded"} <= keys
    assert [key for key in keys if SCREEN.name(key) != key] == []
    coded = [("cause", each) for each in get_args(Cause)] + [("phase", each) for each in get_args(load_lines.Phase)]
    coded += [("kind", each) for each in probe_figures.BY_KIND]
    coded += [("detail", "/v1/completions answered HTTP 500"), ("detail", "no whole answer came within timeout_s")]
    assert [each for each in coded if GAP in SCREEN.value(dict([each]), is_ours=True)] == []


def test_the_token_ids_of_a_drift_record_are_withheld():
    line = drift_records.prompt([drift_records.USUAL], [drift_records.USUAL]) | {"prompt": "77123", "answer": "77124"}
    shown = json.loads(SCREEN.value(line, depth=2, is_ours=True))
    assert {shown[key] for key in ("prompt", "answer", "own", "reference")} | {shown["decoded"]["top"]} == {GAP}


def test_every_key_of_a_benchmark_is_shown():
    assert [key for key in json.loads((FIXTURES / "bench.json").read_bytes()) if SCREEN.name(key) != key] == []
    assert SCREEN.name("p99.9_e2el_ms") == "p99.9_e2el_ms"


@pytest.mark.parametrize(
    ("reference", "shown"),
    [
        ("vllm/vllm-openai:v0.11.0", "vllm/vllm-openai:v0.11.0"),
        ("ghcr.io/ggml-org/llama.cpp:server-cuda", "ghcr.io/ggml-org/llama.cpp:server-cuda"),
        ("registry.zanzibar.example:5000/quentin/vllm:v0.11.0-fix", f"{GAP}/vllm:v0.11.0-fix"),
        ("zanzibar:5000/vllm", f"{GAP}/vllm"),
        ("quentin:secret@zanzibar/vllm", GAP),
    ],
)
def test_an_image_shows_its_tag_and_no_private_registry(reference, shown):
    assert image(reference) == shown


def test_a_fact_shows_the_plans_model_and_no_address(workspace):
    workspace.plan()
    workspace.collect(log=good_log())
    page = Page(workspace)
    assert page.fact("requested.model_tag")["title"].endswith(f" = {MODEL}")
    assert page.fact("requested.host")["title"].endswith(" = [withheld]")


def test_a_page_shows_the_plans_options_its_model_and_its_selectors(workspace):
    options = ["--tool-call-parser", "glm47", "--tokenizer", "acme/other-tokenizer", "--download-dir", "/home/quentin"]
    options += ["--speculative-config", '{"method": "ngram", "model": "/home/quentin/draft"}', "--host", "zanzibar"]
    command = json.dumps(["{model}", *options])
    first = f'{CANDIDATE}image = "zanzibar.example/quentin/vllm:v0.32.0-cpu"\ncommand = {command}\n'
    selector = """facts.odd = { path = "$.rows[?@.suite=='wombat-2'].wpm95", take = "max" }\n"""
    gates = f'{selector}[gates.quick]\nrequire = ["score.odd > 1"]'
    workspace.plan(gates, candidate=f"{first}[candidates.b]\n{first}env.VLLM_ATTENTION_BACKEND = 'FLASHMLA'")
    workspace.collect(score={"rows": [{"suite": "wombat-2", "wpm95": 3}], "model": MODEL})
    page = Page(workspace)
    titles = {chain["title"] for chain in page.data["chains"].values()}
    assert {
        f"image = {GAP}/vllm:v0.32.0-cpu",
        "command = {model}",
        "command --tool-call-parser = glm47",
        "command --tokenizer = acme/other-tokenizer",
        f'command --speculative-config = {{"method": "ngram", "model": "{GAP}"}}',
        "env VLLM_ATTENTION_BACKEND = FLASHMLA",
        f"score.model = {MODEL}",
    } <= titles
    assert page.cited("score.odd") == {"/rows/0/wpm95": "3"}
    assert '\\"wombat-2\\"' in page.html
    assert re.findall("zanzibar|quentin", page.html) == []
