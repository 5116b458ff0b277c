import io
import json

import pytest

from collectors.parsers import formats
from ledger.errors import InputError
from ledger.plan.sources import Source
from tests.support.load_tools import console, lines, sglang, table, vllm
from tests.support.workspace import MODEL

VLLM, SGLANG = formats.FORMATS["vllm-bench"], formats.FORMATS["sglang-bench"]
TABLE = table(vllm())
FIGURES = {"completed": 10, "failed": 0, "duration": 5.0, "output_throughput": 105.99, "p99_ttft_ms": 90}


def figures(outcome):
    return {name: outcome.values.get(name) for name in FIGURES}


def each_line(form):
    return "".join(form.format(line) for line in TABLE.splitlines())


def test_a_table_gives_its_figures_with_their_lines(read):
    outcome = read(VLLM, TABLE, tail="$.p99_ttft_ms")
    assert (figures(outcome), outcome.discrepancies) == (FIGURES, [])
    assert outcome.cited["p99_ttft_ms"] == outcome.cited["tail"] == [{"line": 11}]
    assert "model" not in outcome.values


@pytest.mark.parametrize(
    "content",
    [
        each_line("\x1b[32m{}\x1b[0m\r\n"),
        each_line("2026-01-05T10:00:00.123Z stdout F {}\n"),
        each_line("[pod/bench-0] INFO {}\n"),
        each_line("bench-1  | {}\n"),
        each_line('{{"log":"{}\\n","stream":"stdout"}}\n'),
        each_line("{}\nINFO: 127.0.0.1:5000 - GET /metrics 200 OK\n"),
        "100%|####| 10/10 [00:05<00:00, 2.00it/s]" + TABLE,
        TABLE.partition("\n")[2],
        TABLE.replace("Total token", "Total Token").replace("  ", "\N{NO-BREAK SPACE} "),
        TABLE.replace("Mean TTFT", "Audio P99 TTFT (ms): 1.00\nMean TTFT"),
        TABLE + "Steady state\nOutput token throughput (tok/s): 500.00\n",
    ],
)
def test_what_stands_around_a_table_changes_nothing(read, content):
    outcome = read(VLLM, content)
    assert (figures(outcome), outcome.fingerprint) == (FIGURES, read(VLLM, TABLE).fingerprint)
    assert formats.recognise(io.BytesIO(content.encode())) is VLLM


def test_what_was_announced_before_a_table_belongs_to_it_alone():
    content = console(vllm()).replace("rate: inf", "rate: 0.125") + table(vllm(1))
    (_, first), (_, second) = readings(content)
    names = ("model", "num_prompts", "request_rate", "burstiness", "max_concurrency")
    found = [[{fact.name: fact.value for fact in each.facts}.get(name) for name in names] for each in (first, second)]
    assert found == [[MODEL, 10, 0.125, 1, 4], [None, None, "inf", None, None]]
    assert (first.first_line, second.first_line) == (6, 18)


@pytest.mark.parametrize(("duration", "completed"), [(0.014, 3), (1399.874, 50), (0.996, 1), (148.725, 10)])
def test_rounding_is_no_discrepancy(read, duration, completed):
    rates = {"request_throughput": completed / duration, "output_throughput": 530 / duration}
    assert read(VLLM, table(vllm() | rates | {"duration": duration, "completed": completed})).discrepancies == []


def test_an_edited_rate_is_one(read):
    outcome = read(VLLM, TABLE.replace("105.99", "106.20"))
    assert outcome.discrepancies == ["output_throughput is 106.2, but total_output_tokens over duration is 106"]
    assert "output_throughput" not in outcome.values


@pytest.mark.parametrize("written", ["1,090.00", "90,00", "1 090.00", "nan", "-1.00", "", "9O.00"])
def test_a_figure_that_is_no_plain_number_is_absent(read, written):
    assert "p99_ttft_ms is absent" in read(VLLM, TABLE.replace("90.00", written)).notes


def readings(content):
    found = formats.read(io.BytesIO(content.encode()), Source(format="vllm-bench"), None, "out")
    return [({fact.name: fact.value for fact in each.facts}, each) for each in found]


@pytest.mark.parametrize("end", ["100%", "Failed", "Mean TTFT", "0.00     \n=", "=" * 50])
def test_a_file_whose_last_benchmark_is_half_written_is_refused(end):
    last = console(vllm(1))
    with pytest.raises(InputError, match=r"the benchmark at line \d+ has no whole table"):
        readings(TABLE + last[: last.index(end)])


def test_the_closing_rule_needs_no_line_end(read):
    assert figures(read(VLLM, TABLE.rstrip())) == FIGURES


def test_a_cut_table_is_known_for_a_copy_of_the_whole():
    (_, cut), (whole, _) = readings(TABLE[: TABLE.index("Median")] + TABLE)
    assert cut.fingerprint in whole["digests_without_details"]


ARGUMENTS = "Namespace(num_prompts=99, model='acme/dead')\n"
RAISED = "Traceback (most recent call last):\n"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (TABLE + ARGUMENTS + RAISED + "ValueError: Initial test run failed - x\n", [(None, 10), ("acme/dead", None)]),
        (ARGUMENTS + RAISED + "ValueError: Warmup failed - x\n" + TABLE, [("acme/dead", None), (None, 10)]),
        (TABLE + ARGUMENTS + RAISED + "KeyboardInterrupt\n", [(None, 10), ("acme/dead", None)]),
        (ARGUMENTS + "Starting main benchmark run...\n" + console(vllm()), [("acme/dead", None), (MODEL, 10)]),
        (ARGUMENTS + console(vllm()), [(MODEL, 10)]),
        (ARGUMENTS + RAISED + TABLE + RAISED, [("acme/dead", 10)]),
    ],
    ids=["after", "before", "interrupted", "killed", "arguments twice", "a request's traceback"],
)
def test_a_benchmark_that_died_is_a_result_without_figures(content, expected):
    found = readings(content)
    assert [(values.get("model"), values.get("completed")) for values, _ in found] == expected
    assert ["without a table" in " ".join(each.notes) for _, each in found] == [not done for _, done in expected]
    assert formats.recognise(io.BytesIO(content.encode())) is VLLM


def test_a_saved_result_among_tables_is_read_or_refused():
    failing = vllm(1, p99=900.0)
    assert [values["p99_ttft_ms"] for values, _ in readings(TABLE + lines(failing) + TABLE)] == [90, 900, 90]
    with pytest.raises(InputError, match="a part of a saved result"):
        readings(TABLE + json.dumps(failing, indent=1))


def test_sglangs_table_takes_the_number_sent_from_its_arguments(read):
    content = console(sglang(failed=3)).replace("Max request", "Max reqeuest").replace("not set", "8")
    values = read(SGLANG, content).values
    names = ("num_prompts", "completed", "failed", "max_concurrency", "mean_e2el_ms", "total_token_throughput")
    assert [values.get(name) for name in names] == [13, 10, None, 8, 900.12, 339.98]
    assert "num_prompts" not in read(SGLANG, content.replace("sharegpt", "generated-shared-prefix")).values


@pytest.mark.parametrize(
    ("format", "content", "message"),
    [
        (VLLM, table(sglang()), "the table at line 1 is not one of vllm bench serve"),
        (SGLANG, TABLE, "the table at line 1 is not one of SGLang"),
        (VLLM, TABLE.replace("Mean TTFT", "P99 TTFT"), "line 11 gives p99_ttft_ms again"),
        (VLLM, (TABLE + table(vllm(1))).replace("\n", "\r"), "line 1 has two tables"),
        (VLLM, "Traceback (most recent call last):\n", "has no table"),
        (SGLANG, table(sglang()).replace("Serving", "Offline Throughput"), "has no table"),
    ],
)
def test_what_is_no_table_of_the_tool_is_refused(read, format, content, message):
    with pytest.raises(InputError, match=message):
        read(format, content)
