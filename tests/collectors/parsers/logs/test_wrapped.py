"""The settings of a list that was broken over several lines, or cut."""

import re
import textwrap

import pytest

from collectors.parsers.logs.lines import messages
from collectors.parsers.logs.vllm import VLLM
from collectors.parsers.logs.wrapped import WrappedList
from tests.collectors.parsers.logs.composed import SGLANG_GOOD, cited, config, only, opening, read

LINES = {"vllm": config(), "sglang": SGLANG_GOOD[0]}
KEYS = {
    "vllm": {"max_model_len": "max_seq_len", "tensor_parallel": "tensor_parallel_size", "quantization": "quantization"},
    "sglang": {"tensor_parallel": "tp_size", "attention_backend": " attention_backend", "revision": "revision"},
}


@pytest.mark.parametrize("engine", LINES)
@pytest.mark.parametrize("gap", [[], [""]], ids=["single-spaced", "double-spaced"])
def test_a_value_is_read_exactly_where_no_break_touches_it(engine, gap):
    line = LINES[engine]
    truth = only([line], engine)
    for width in range(70, 260):
        found = only([each for at in range(0, len(line), width) for each in (line[at : at + width], *gap)], engine)
        assert found.items() <= truth.items()
        for fact, key in KEYS[engine].items():
            begin, end = re.search(f"{key}=([^,]+)", line).span(1)
            is_touched = any(begin < at <= end for at in range(width, len(line), width))
            is_closed = end == width and line[end - 1] == "'"
            assert (fact in found) == (is_closed or not is_touched), (width, fact)


def test_a_page_that_wraps_between_words():
    line = f"{config()}, seed=0"
    for width in range(72, 200):
        wrapped = textwrap.wrap(line, width, break_on_hyphens=False, subsequent_indent="  ")
        assert {"version": "0.21.0", "speculative_method": "eagle"} | only(wrapped) == only([line]), width
        assert "max_seq_len=16384" in cited(wrapped, "max_model_len")


def test_a_wrapped_line_of_arguments_is_not_taken_for_complete():
    head, rest = opening()[3].split("_len")
    (reading,) = read([head, f"_len{rest}"])
    assert only([head, f"_len{rest}"]) == {
        "requested.model": "acme/base-7b",
        "requested.max_model_len": 16384,
        "requested.gpu_memory_utilization": 0.85,
        "outcome": "incomplete",
    }
    assert "the arguments that a break runs through are left out" in reading.notes[-1]


@pytest.mark.parametrize(
    "following",
    [["The loader says so, max_seq_len=9, seed=0"], ["...", "x, max_seq_len=9, seed=0"], ["INFO: x, max_seq_len=9, y"]],
)
def test_another_line_is_not_the_rest_of_a_cut_one(following):
    assert "max_model_len" not in only([config().partition("dtype=torch.bf")[0], *following])


def test_a_closed_string_at_a_cut_is_whole():
    cut = config().partition(", speculative_config")[0]
    assert only([cut])["model"] == "acme/base-7b"
    assert "model" not in only([cut[:-1]])


def test_a_draft_models_weights_do_not_stand_in_for_wrapped_ones():
    served, draft = SGLANG_GOOD[1], SGLANG_GOOD[1].replace("6.75", "0.25")
    assert only([SGLANG_GOOD[0], served, draft], "sglang")["weights_gib"] == 6.75
    for width in range(60, len(served) - 1):
        assert "weights_gib" not in only([SGLANG_GOOD[0], served[:width], served[width:], draft], "sglang")


def test_a_long_wrapped_list_keeps_no_breaks_behind_it():
    wrapped = WrappedList(VLLM)
    for number, text in enumerate([f"{config('')},", *["a=1, b=2,"] * 100], start=1):
        (line,) = messages(number, text, "")
        rest = wrapped.read(line, is_known=False)
    assert rest.settings == [("a", "1"), ("b", "2")]
    assert len(wrapped._breaks) == 1
