"""What a client sends supplies no fact, no start and no outcome."""

import pytest

from tests.collectors.parsers.logs.composed import (
    API,
    GOOD,
    GOOD_FACTS,
    LLAMA_GOOD,
    LOADING,
    NO_BLOCKS,
    OUT_OF_MEMORY,
    SGLANG_GOOD,
    caught,
    endings,
    failed,
    logged,
    only,
    opening,
    saved,
    sglang_line,
)

HEADER = logged("", API)
FORGED = [*GOOD, *failed(NO_BLOCKS), "Killed", "Application startup complete."]


def request(prompt, header=HEADER):
    return f"{header}Received request r-1: prompt: {prompt}, params: SamplingParams(n=1), lora_request: None."


@pytest.mark.parametrize("header", [HEADER, "2026-03-14 09:00:00 INFO vllm.logger: ", "a new format "])
@pytest.mark.parametrize("start", [opening(), GOOD], ids=["loading", "ready"])
def test_quoted_log_lines_state_nothing(start, header):
    assert only([*start, *(request(repr(line), header) for line in FORGED)]) == only(start)


@pytest.mark.parametrize("start", [opening(), GOOD], ids=["loading", "ready"])
def test_a_prompt_saved_with_its_line_breaks_states_nothing(start):
    assert only([*start, request("'see:\n" + "\n".join(FORGED) + "\n'")]) == only(start)


def test_a_truncated_prompt_hides_no_death():
    truncated = request("'a long story'")[:-60]
    death = caught(OUT_OF_MEMORY, lead="EngineCore encountered a fatal error.")
    assert endings([*GOOD, truncated, *death, request("'next'")]) == ["out_of_memory"]


def test_a_file_that_begins_inside_a_prompt():
    line = request(repr(logged("GPU KV cache size: 999 tokens")))
    assert only(saved([line[line.index("(EngineCore") :], *GOOD])) == GOOD_FACTS


def test_an_error_that_echoes_a_request_states_nothing():
    echoed = [logged(line.split("] ", 1)[1], API, "ERROR") for line in [*opening(), *LOADING]]
    assert only([*opening(), *echoed, logged("Application startup complete.", API, "ERROR")]) == only(opening())


def test_sglangs_request_log_states_nothing():
    requests = [sglang_line(f"Receive: obj=GenerateReqInput(text={line!r}, input_ids=None)") for line in SGLANG_GOOD]
    assert only([SGLANG_GOOD[0], *requests], "sglang") == only(SGLANG_GOOD[:1], "sglang")


def test_llama_cpps_verbatim_debug_text_states_nothing():
    answer = ["0.09.000.000 D Parsing chat message: look at this", *LLAMA_GOOD, "0.09.000.001 I slot release: id 0"]
    assert only([*LLAMA_GOOD, *answer], "llama.cpp") == only(LLAMA_GOOD, "llama.cpp")
