"""Which engine a log is taken for."""

import json

import pytest

from collectors.parsers.logs import other_engines
from ledger.errors import InputError
from tests.collectors.parsers.logs.composed import (
    ANSWERED,
    API,
    FORMATS,
    GOOD,
    LLAMA_GOOD,
    LOADING,
    READY,
    SERVERS,
    SGLANG_GOOD,
    caught,
    endings,
    logged,
    only,
    opening,
    read,
    saved,
    traceback,
)
from tests.collectors.parsers.logs.test_lines import FORMS
from tests.support.workspace import STARTED

PLATFORM = logged("Automatically detected platform cuda.", "")
UVICORN = "INFO:     Application startup complete."
OLLAMAS_LINE = 'time=2026-03-14T09:00:26.000Z level=INFO source=server.go:7 msg="starting llama server"'
FROM_A_BLOB = "llama_model_loader: loaded meta data with 9 key-value pairs and 9 tensors from /m/blobs/sha256-0a"
KERNELS_LINE = "[TensorRT-LLM][INFO] a kernel was chosen"
UNREAD = [
    ("Ollama", [OLLAMAS_LINE, FROM_A_BLOB, *LLAMA_GOOD[3:9]]),
    ("Ollama", [FROM_A_BLOB, *LLAMA_GOOD[3:9]]),
    ("Ollama", [*LLAMA_GOOD[3:], *[SERVERS["llama.cpp"][1]] * 30, OLLAMAS_LINE]),
    ("Ollama", ['[GIN] 2026/03/14 - 09:00:26 | 200 |  1.5s |  127.0.0.1 | POST     "/api/chat"']),
    ("TensorRT-LLM", [PLATFORM, "[TensorRT-LLM] TensorRT LLM version: 1.1.0", UVICORN]),
    ("TensorRT-LLM", [PLATFORM, KERNELS_LINE, UVICORN]),
    ("TensorRT-LLM", ["[03/14/2026-09:00:26] [TRT-LLM] [I] the cache is allocated"]),
    ("TGI", ["2026-03-14T09:00:26.1Z  INFO shard-manager: text_generation_launcher: Shard ready", PLATFORM]),
    ("TGI", ["2026-03-14T09:00:26.1Z ERROR generate{parameters=P { n: 1 }}: text_generation_router::server: no"]),
    ("TGI", traceback("ImportError: x", ("text_generation_server/cli.py", "serve"), ("vllm/__init__.py", "<module>"))),
]


def recognised_as(log):
    data = log if isinstance(log, bytes) else saved(log)
    head = data.decode("utf-16" if data.startswith(b"\xff\xfe") else "utf-8-sig")
    return [*(name for name, format in FORMATS.items() if format.recognises(head)), other_engines.named_in(head)]


@pytest.mark.parametrize(("name", "log"), UNREAD)
@pytest.mark.parametrize("form", ["CRLF", "colours", "Compose with times", "journald", "CRI", "Docker's JSON"])
def test_an_unread_engine_is_refused_by_name(name, log, form):
    assert recognised_as(FORMS[form](log)) == [name]
    for engine in FORMATS:
        with pytest.raises(InputError, match=f"it is a log of {name}, which is not read"):
            read(FORMS[form](log), engine)


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("TGI", {"fields": {"message": "Connected"}, "target": "text_generation_router"}),
        ("Ollama", {"msg": OLLAMAS_LINE}),
    ],
)
def test_an_unread_engine_that_logs_json(workspace, name, entry):
    assert recognised_as([json.dumps(entry)]) == [name]
    assert f"is a log of {name}" in workspace.refused("parse", workspace.write(f"{json.dumps(entry)}\n" * 2))


def test_other_programs_in_go_are_not_ollama():
    assert recognised_as([OLLAMAS_LINE.replace("server.go", "main.go")]) == [None]


@pytest.mark.parametrize("engine", SERVERS)
@pytest.mark.parametrize("foreign", [KERNELS_LINE, "[TensorRT-LLM] TensorRT LLM version: 1.1.0", OLLAMAS_LINE])
def test_no_number_of_foreign_lines_outweighs_a_start(engine, foreign):
    start = SERVERS[engine][0]
    log = [*[foreign] * 99, *start[:-1], *[foreign] * 99, start[-1]]
    assert recognised_as(log) == [engine, None]
    assert only(log, engine) == only(start, engine)


def test_a_log_without_its_head_is_weighed():
    log = [*[KERNELS_LINE] * 99, OLLAMAS_LINE, *LOADING, *READY]
    assert recognised_as(log) == ["vllm", None]
    assert endings(log) == ["ready"]


def test_llama_cpp_may_load_a_model_that_ollama_stores():
    assert recognised_as([*LLAMA_GOOD[:2], FROM_A_BLOB, *LLAMA_GOOD[3:]]) == ["llama.cpp", None]


def test_ollama_in_the_next_service_adds_no_start():
    log = [*(f"chat-1 | {line}" for line in UNREAD[0][1] * 9), *(f"llm-1 | {line}" for line in LLAMA_GOOD)]
    assert recognised_as(log) == ["llama.cpp", None]
    assert only(log, "llama.cpp") == only(LLAMA_GOOD, "llama.cpp")


@pytest.mark.parametrize(
    ("engine", "other", "log"),
    [
        ("vllm", "sglang", [*opening(), *caught("KeyError: 3", lead="EngineCore hit an exception: x")]),
        ("vllm", "sglang", [*GOOD, "Watchdog timeout (in a sidecar)"]),
        ("sglang", "vllm", [PLATFORM, logged("Using max model len 8", ""), *SGLANG_GOOD]),
    ],
)
def test_one_phrase_makes_a_log_no_other_engines(engine, other, log):
    assert recognised_as(log) == [engine, None]
    with pytest.raises(InputError, match="no line of it is from"):
        read(log, other)


def test_a_prompt_has_no_weight():
    prompt = [logged("Received request 7: prompt: 'see", API), *[OLLAMAS_LINE] * 99, "', params: P()"]
    assert recognised_as([*LOADING, *READY, *prompt, ANSWERED]) == ["vllm", None]


def test_collect_names_the_engine(workspace):
    workspace.plan(STARTED)
    assert "it is a log of Ollama" in workspace.refused("collect", "a", f"log={workspace.write(saved(UNREAD[0][1]))}")


def test_llamacpps_lines_in_ollamas_journal():
    log = [f"Mar 14 09:00:00 box ollama[4]: {line}" for line in LLAMA_GOOD]
    with pytest.raises(InputError, match="a log of Ollama"):
        read(log, "llama.cpp")
