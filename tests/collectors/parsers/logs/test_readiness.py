"""Another program's uvicorn makes no start ready, and hides nothing of it."""

import pytest

from tests.collectors.parsers.logs.composed import (
    GOOD,
    GOOD_FACTS,
    LOADING,
    SERVERS,
    config,
    endings,
    logged,
    only,
    read,
)

STARTED = "INFO:     Application startup complete."
UVICORNS = [STARTED, 'INFO:     127.0.0.1:50000 - "GET /health HTTP/1.1" 200 OK']
SHORTENED = [line.partition(") ")[2] for line in GOOD[:-2]]
UNLABELLED = [
    *SHORTENED,
    "Capturing CUDA graphs (FULL):  50%|#   | 1/2",
    *(line.partition(") ")[2] for line in GOOD[-2:]),
]


@pytest.mark.parametrize("said", UVICORNS)
@pytest.mark.parametrize(
    ("log", "at"),
    [
        *((GOOD, at) for at in range(2, len(GOOD) - 1)),
        *((UNLABELLED, at) for at in (*range(2, len(SHORTENED) - 1), len(SHORTENED) + 1)),
    ],
)
def test_a_neighbour_that_answers_while_the_engine_loads(log, at, said):
    (cut,) = read([*log[:at], said])
    assert endings([*log[:at], said]) == ["incomplete"]
    assert any(note.startswith(f"line {at + 1} may be another program's") for note in cut.notes)
    assert only([*log[:at], said, *log[at:]]) == GOOD_FACTS


def test_a_log_without_labels_that_was_cut_down_to_its_main_lines():
    assert [endings([*SHORTENED, said]) for said in UVICORNS] == [["ready"], ["incomplete"]]


def test_a_neighbour_that_starts_before_the_banner_is_no_start():
    assert endings([logged("Automatically detected platform cuda.", ""), *UVICORNS, *GOOD]) == ["ready"]


@pytest.mark.parametrize("said", UVICORNS)
def test_the_engines_own_uvicorn_may_lack_its_label(said):
    assert only([*GOOD[:-1], said]) == GOOD_FACTS


@pytest.mark.parametrize("banner", [[], [logged("vLLM API server version 0.4.3", "")]], ids=["embedded", "old"])
def test_an_engine_that_never_says_that_it_listens(banner):
    assert endings([*banner, config(""), STARTED]) == ["incomplete"]
    assert endings([*banner, config(""), *LOADING, STARTED]) == ["ready"]


def test_a_neighbours_shutdown_hides_no_death():
    start, answered, _ = SERVERS["sglang"]
    assert endings([*start, "INFO:     Shutting down", answered, "Killed"], "sglang") == ["other"]
