"""However a log was saved it gives the clean file's facts, and however it was damaged, no wrong one."""

import json
import re
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.errors import InputError
from tests.collectors.parsers.logs.composed import (
    ANSWERED,
    FORMATS,
    GOOD,
    GOOD_FACTS,
    LOGS,
    NO_BLOCKS,
    TIMES,
    failed,
    logged,
    only,
    opening,
    read,
    saved,
    values,
)

each_log = pytest.mark.parametrize(("engine", "log"), LOGS.values(), ids=LOGS)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
TIME = "2026-03-14T09:00:26.123456789Z"


def each_line(change):
    return lambda log: saved(map(change, log))


def behind(prefix):
    return each_line(lambda line: prefix + line)


def docker(piece):
    return json.dumps({"log": piece, "stream": "stdout", "time": TIME})


FORMS = {
    "CRLF": each_line(lambda line: line + "\r"),
    "CR CR LF": each_line(lambda line: line + "\r\r"),
    "byte-order mark": lambda log: b"\xef\xbb\xbf" + saved(log),
    "PowerShell": lambda log: saved(log).decode("cp437").replace("\n", "\r\n").encode("utf-16"),
    "no last line end": lambda log: saved(log)[:-1],
    "no-break spaces": each_line(lambda line: line.replace(" ", "\xa0")),
    "trailing spaces": each_line(lambda line: line + "  "),
    "colours": each_line(lambda line: re.sub(r"(INFO|ERROR|\d+\.\d+|^\S+)", "\x1b[1;36m\\1\x1b[0m", line)),
    "after a progress bar": behind("\rLoading:  50% Completed | 1/2 [00:01<00:01,  1.00it/s]\r"),
    "Compose": behind("server-1  | "),
    "Compose with times": behind(f"\x1b[32mserver-1  |\x1b[0m {TIME} "),
    "docker logs -t": behind(f"{TIME} "),
    "kubectl --prefix": behind(f"[pod/llm-7d9f-x2/server] {TIME} "),
    "CRI": behind(f"{TIME} stderr F "),
    "journald": behind("Mar 14 09:00:26 gpu-box python3[812]: "),
    "journald, ISO": behind("2026-03-14T09:00:26+0100 gpu-box serve.sh[812]: "),
    "srun --label": behind(" 0: "),
    "Ray": behind("\x1b[36m(ServeReplica:llm:Server pid=77, ip=10.0.0.2)\x1b[0m "),
    "a wrapper": behind("2026-03-14 09:00:26.120 [Info] (Process) "),
    "Docker's JSON": each_line(lambda line: docker(line + "\n")),
    "shipped JSON": each_line(docker),
    "journald's JSON": each_line(lambda line: json.dumps({"MESSAGE": line, "PRIORITY": "6"})),
}


@each_log
@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_clean_files_reading(engine, log, form):
    readings = read(FORMS[form](log), engine)
    if engine == "llama.cpp":  # it prints no time of day, so a wrapper's is taken
        readings = [replace(each, facts=[fact for fact in each.facts if fact.name not in TIMES]) for each in readings]
    assert readings == read(log, engine)


@each_log
def test_blank_lines_and_a_title_change_only_line_numbers(engine, log):
    (spaced,), (clean,) = read(["Server log", *(f"{line}\n" for line in log)], engine), read(log, engine)
    assert (values(spaced), spaced.fingerprint) == (values(clean), clean.fingerprint)


@pytest.mark.parametrize("prefix", ["llm-7d9f-x2 server ", "Capturing graphs:  50%|##  | 1/2 [00:01<00:01, 1it/s]"])
def test_vllms_header_is_found_behind_anything(prefix):
    assert only(behind(prefix)(GOOD)) == GOOD_FACTS


def test_a_line_that_a_runtime_stored_in_pieces():
    before, line, after = GOOD[:4], GOOD[4], GOOD[5:]
    cut = line.index("16384") + 2
    whole, piece = (lambda text: docker(text + "\n")), docker
    assert only([*map(whole, before), piece(line[:cut]), *map(whole, [line[cut:], *after])]) == GOOD_FACTS
    whole, piece = f"{TIME} stdout F {{}}".format, f"{TIME} stdout P {{}}".format
    assert only([*map(whole, before), piece(line[:cut]), *map(whole, [line[cut:], *after])]) == GOOD_FACTS


def assert_no_wrong_value(damaged, engine, truth):
    try:
        readings = read(damaged, engine)
    except InputError:
        return
    assert len(readings) == 1
    found = values(readings[0])
    assert found.pop("outcome") in (truth["outcome"], "incomplete")
    assert found.items() <= truth.items()


@each_log
def test_a_log_cut_at_any_byte_gives_no_wrong_value(engine, log):
    data, truth = saved(log), only(log, engine)
    for end in range(len(data)):
        assert_no_wrong_value(data[:end], engine, truth)


@each_log
@seeded
@given(data=st.data())
def test_a_saved_form_cut_anywhere_gives_no_wrong_value(engine, log, data):
    whole = FORMS[data.draw(st.sampled_from(list(FORMS)))](log)
    assert_no_wrong_value(whole[: data.draw(st.integers(0, len(whole)))], engine, only(log, engine))


@each_log
def test_a_log_without_its_head_gives_no_wrong_figure(engine, log):
    data, truth = saved(log), only(log, engine)
    last = (
        data.rindex(b"\n", 0, data.index(b"Error: ")) if "failure" in truth else len(data)
    )  # beyond, the cause itself is gone
    for begin in range(0, last, 3):
        assert_no_wrong_value(data[begin:], engine, truth)


@each_log
def test_a_log_wrapped_at_any_width_gives_no_wrong_value(engine, log):
    for width in range(62 if engine == "vllm" else 28, 260):
        wrapped = [line[at : at + width] for line in log for at in range(0, len(line), width)]
        assert_no_wrong_value(saved(wrapped), engine, only(log, engine))


@pytest.mark.parametrize(
    ("damaged", "name"),
    [
        (saved([*opening(), logged("Total CPU offloaded parameters: 1.2"), "5"]), "offloaded_gib"),
        (saved([*opening(), logged("Total CPU offloaded parameters: 1.2")])[:-1], "offloaded_gib"),
        (saved([*opening(), logged("GPU KV cache size: 110,"), "592 tokens"]), "kv_cache_tokens"),
        (saved(opening()).replace(b"max_seq_len=16", b"max_seq_len=16\n"), "max_model_len"),
    ],
)
def test_a_broken_value_is_left_out_with_a_note(damaged, name):
    (reading,) = read(damaged)
    assert name not in values(reading)
    assert any(note.startswith(f"engine.{name} is left out") for note in reading.notes)


ALL_LINES = sorted({line for _, log in LOGS.values() for line in log})
known_line = st.sampled_from(ALL_LINES)
spliced_line = st.builds(
    lambda one, cut, text, other, resume: one[:cut] + text + other[resume:],
    known_line,
    st.integers(0, 200),
    st.text("09.,-e'\"\\{}[]()\r\x1b\x00 ٣é", max_size=6),
    known_line,
    st.integers(0, 200),
)
any_line = st.one_of(known_line, spliced_line, spliced_line.map(docker), st.text(max_size=30))


@pytest.mark.parametrize("engine", FORMATS)
@seeded
@given(log=st.lists(any_line, max_size=25), tail=st.binary(max_size=8))
def test_nothing_crashes_a_parser(engine, log, tail):
    data = saved(log) + tail
    FORMATS[engine].recognises(data.decode(errors="replace"))
    try:
        readings = read(data, engine)
    except InputError:
        return
    for reading in readings:
        assert values(reading)["outcome"] in ("ready", "failed", "incomplete")
        json.dumps([values(reading), reading.notes], allow_nan=False, ensure_ascii=False).encode()
        assert all(0 < citation.line <= data.count(b"\n") + 1 for fact in reading.facts for citation in fact.citations)


def peak_bytes(log):
    data = saved(log)
    tracemalloc.start()
    try:
        read(data)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_requests_served():
    assert peak_bytes([*GOOD, *[ANSWERED] * 200_000]) < peak_bytes([*GOOD, *[ANSWERED] * 50_000]) + 2**20


def test_a_restart_loop_costs_little_for_each_start():
    assert peak_bytes(failed(NO_BLOCKS) * 300) < len(saved(failed(NO_BLOCKS) * 300)) * 6


@pytest.mark.parametrize(
    "header",
    [
        "[2026-03-14 09:00:26,120] [{}] [MainThread] [vllm.v1.engine.core] >>> ",
        "[2026-03-14 09:00:26][{}][vllm.v1.engine.core] ",
        "2026-03-14 09:00:26,120 | 812 | MainProcess | {} | vllm.engine:step:53 | ",
        "2026-03-14 09:00:26,120 {} [worker 3] (core.py:53) -> ",
        "{} 2026-03-14 09:00:26 vllm.engine :: ",
    ],
)
@pytest.mark.parametrize("log", [GOOD, failed(NO_BLOCKS)], ids=["ready", "failed"])
def test_a_logging_config_may_order_its_fields_freely(header, log):
    default = re.compile(r"(INFO|ERROR) 03-14 \S+ \[core\.py:53\] ")
    assert only([default.sub(lambda found: header.format(found[1]), line) for line in log]) == only(log)
