"""What a report shows of cited lines and of a recipe, and what it must not."""

import builtins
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
        "vllm.v1.engine.exceptions.EngineDeadError: Qwen2_5_VLForConditionalGeneration in qwen3_moe.py:20",
        "KeyError: 'w13_weight' with kv_cache_dtype='fp8_e4m3' in CompressedTensorsW8A8Fp8",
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
        *("gpu_node7", "worker_gpu03", "gpu_7_worker", "worker_a1", "GpuNode7A", "10.1.2.3/24", "10.1.2/24"),
        *("acme_corp.fraud_team.LoaderError", "ZanzibarError", "ZanzibarForCausalLM", "acme_nightingale"),
        *("10.1.2.3", "node_10_1_2_3", "fd00::17", "fe80::1:2", "worker:8000", "first.last@example.com"),
        *(UUID, UUID[4:].replace("-", "_"), "req_3f9a12c4", "hf_aBcDeFgHiJkLmNoPqRsTuVwXyZ012345", "sk-1a2b3c4d5e"),
        *("/home/user/models/base", "models/base", "C:\\Users\\user", "https://cache.local/v1/models", "team/model"),
        *("https://huggingface.co/team/model", "libacme.so", "registry.internal/team/vllm:v1"),
    ],
)
def test_what_may_name_a_machine_or_a_person_is_withheld_in_every_place(private):
    places = ("failed at {}", "failed at '{}'", "KeyError: '{}'", "{{'{}': 1}}", "Worker failed with error 'at {}'")
    shown = [cited(place.format(private)) for place in (*places, "model type `{}`")]
    shown += [
        SCREEN.name(private),
        SCREEN.value({"id": private, "error": private, "detail": private}, holder="our record"),
    ]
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
    assert [each for each in coded if GAP in SCREEN.value(dict([each]), holder="our record")] == []


def test_the_token_ids_of_a_drift_record_are_withheld():
    line = drift_records.prompt([drift_records.USUAL], [drift_records.USUAL]) | {"prompt": "77123", "answer": "77124"}
    shown = json.loads(SCREEN.value(line, depth=2, holder="our record"))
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
        ("nvcr.io/nvidia/vllm:25.09-py3", "nvcr.io/nvidia/vllm:25.09-py3"),
        ("nvcr.io/0573334707/fraud-team/vllm:1", f"{GAP}/vllm:1"),
        ("ghcr.io/vllm-project-private/zanzibar-vllm:v2", f"{GAP}:v2"),
        ("quentin/vllm-openai:v2", f"{GAP}/vllm-openai:v2"),
        ("zanzibar:v2", f"{GAP}:v2"),
        ("vllm:v2", "vllm:v2"),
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


@pytest.mark.parametrize("key", ["user", "completion", "generation", "prediction", "password", "birth_date", "date"])
@pytest.mark.parametrize("private", ["447700900123", "1985-03-12", "120000.50"])
def test_digits_in_quotation_marks_are_withheld_under_a_key_that_is_no_known_setting(key, private):
    shown = [SCREEN.value({key: private}), SCREEN.value(private, key=key), str(SCREEN.fact(f"e.{key}", private))]
    shown += [cited(place.format(key, private)) for place in ("{}: '{}'", "{}='{}'", "{{'{}': '{}'}}")]
    assert [each for each in shown if private in each] == []


def test_a_settings_digits_are_shown_but_not_in_a_record():
    settings = {"max_model_len": "4096", "request_rate": "inf", "date": "20261101-100000"}
    assert json.loads(SCREEN.value(settings)) == settings
    assert json.loads(SCREEN.value(settings, holder="record")) == dict.fromkeys(settings, GAP)
    assert cited('info{block_size="16",num_gpu_blocks="1024"} 1') == 'info{block_size="16",num_gpu_blocks="1024"} 1'


def test_a_number_is_withheld_where_it_is_a_secret_or_a_persons():
    shown = [cited(f"{key}884213") for key in ("password: ", "api_key=", "token=", "user_id=")]
    shown += [SCREEN.value(each, 2) for each in ({"user": 884213}, {"api_key": 884213}, {"448842130012": {"ms": 1}})]
    assert [each for each in shown if "884213" in each] == []
    assert cited("api_key=None, 22 KiB per token: 4") == "api_key=None, 22 KiB per token: 4"


def test_every_exception_of_python_is_shown():
    names = [name for name in dir(builtins) if name.endswith(("Error", "Exception"))]
    assert [name for name in names if cited(name) != name] == []


def test_a_failures_record_shows_no_quoted_digits(workspace):
    selector = 'facts.good = { path = "$.rows[?@.passed==true]", take = "count" }\n'
    workspace.plan(f'{selector}[gates.all]\nrequire = ["score.good >= 2"]')
    failed = {"passed": False, "user": "447700900123", "completion": "1985-03-12", "max_tokens": "4111111111"}
    workspace.collect(log=good_log(), score={"rows": [{"passed": True}, failed]})
    html = Page(workspace).html
    assert "1 of 2 counted" in html
    assert re.findall("447700900123|1985-03-12|4111111111", html) == []


@pytest.mark.parametrize(
    ("speculative", "found"),
    [
        ("'speculative_config': {'model': '/home/quentin/draft'}, ", None),
        ("'speculative_config': {'method': 'ngram'}, ", " is '[withheld]'"),
        ("", ".model was not given"),
    ],
)
def test_identity_shows_a_commands_path_only_to_whoever_has_the_ledger(workspace, speculative, found):
    options = {"tokenizer": "/home/quentin/words", "chat_template": "/srv/stated", "tool_call_parser": "glm47"}
    command = ["vllm", "serve", "{model}", "--speculative-config", '{"model": "/home/quentin/draft"}']
    command += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    stated = 'expect."requested.chat_template" = "/srv/stated"'
    workspace.plan(candidate=f"{CANDIDATE}command = {json.dumps(command)}\n{stated}")
    listed = f"non-default args: {{{speculative}'model': '{MODEL}', {str(options)[1:]}"
    workspace.collect(log=re.sub("non-default args: .*", listed, good_log()))
    workspace.run("project", "--out", "out")
    documents = {path.name: path.read_text() for path in (workspace.folder / "out").rglob("*.json")}
    shown = documents | {"report": Page(workspace).html}
    shown |= {each: workspace.run("gates", "--format", each, code=None).out for each in ("markdown", "junit")}
    assert [name for name, text in shown.items() if "quentin" in text] == []
    identity = json.loads(documents["gates.json"])["candidates"]["a"]["gates"]["identity"]
    holds = {check["require"]: check["holds"] for check in identity["runs"][0]["checks"]}
    assert holds['requested.tokenizer == "[withheld]"']
    assert holds['requested.chat_template == "/srv/stated"']
    assert holds['requested.tool_call_parser == "glm47"']
    assert "/home/quentin/words" in workspace.run("gates", "--json", code=None).out
    assert identity["state"] == ("failed" if found else "passed")
    if found:
        assert f"requested.speculative_config{found}, needs what the plan's command gives" in identity["reason"]
        assert "needs '/home/quentin/draft'" in workspace.run("explain", "a", "identity").out
