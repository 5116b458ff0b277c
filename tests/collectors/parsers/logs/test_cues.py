"""What a long log's reader leaps over makes no difference: it gives what reading every line gives."""

import io
import json
import re
from dataclasses import replace
from itertools import product
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors import text
from collectors.parsers.excerpts import read_lines
from collectors.parsers.logs import cues, endings, last_errors, lines, llamacpp, scan, sglang, tracebacks, units, vllm
from collectors.parsers.logs.engine import NEVER
from ledger import limits
from ledger.events.excerpts import StoredLine
from tests.collectors.parsers.logs import composed
from tests.collectors.parsers.logs.composed import API, CORE, HEAD, SERVERS, logged, read, saved
from tests.collectors.parsers.logs.test_samples import SAMPLES, each_sample
from tests.support.regexes import lacking_all
from tests.support.shared_data import needs_shared

ENGINES = {engine.name: engine for engine in (vllm.VLLM, sglang.SGLANG, llamacpp.LLAMA_CPP)}

HEEDED_AFTER_READY = (
    *("refusal", "loads", "stop", "farewell", "death", "lost_engine", "last_words", "worker_error", "side_call_error"),
    *("failed_check", "quits_unhealthy", "errors", "alarms", "gives_up", "stall", "failed_answer"),
)
BEFORE_READY = (
    *("signs", "own_processes", "list_heads", "config", "loaded"),
    *("ready", "anyones_ready", "listens", "will_listen", "warms_up", "sized"),
)
SIGNS_OF_LIFE = ("serving", "working", "past_work", "passed_check")
"""Every line is read while one of these is awaited."""
OF_AN_ERROR_ALREADY_FOUND = (
    *("minor_error", "request_loggers", "engine_loggers", "symptoms", "own_frames", "client_frames", "fatal_frames"),
)
OF_ANY_ENGINE = (
    *(pattern for pattern, _ in endings._PATTERNS),
    *(endings._RAYS_LOSSES, endings._GPU_FAULTS, last_errors._PRINTED_ERROR, last_errors._COMPLAINT),
    *(last_errors._ERRORS_TAG, tracebacks._EXCEPTION, tracebacks._SURVIVED, tracebacks._CHAINED),
    *(tracebacks._FRAME, units._NAMED, units._DESCRIBED),
)


def heeded(engine):
    own = [*engine.openers, *(getattr(engine, name) for name in HEEDED_AFTER_READY)]
    return [pattern for pattern in own if pattern != NEVER] + [each.pattern for each in OF_ANY_ENGINE]


def test_a_new_kind_of_pattern_must_say_whether_it_needs_a_cue():
    patterns = {name for name, value in vars(vllm.VLLM).items() if isinstance(value, str)} - {"name", "title"}
    assert patterns == {*HEEDED_AFTER_READY, *BEFORE_READY, *SIGNS_OF_LIFE, *OF_AN_ERROR_ALREADY_FOUND}


@pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
def test_nothing_that_the_tables_match_lacks_a_cue(engine):
    spellings = (product(*zip(word, word.upper(), strict=True)) for word in last_errors.CUES_IN_ANY_CASE)
    words = {*cues.words_of(engine), *("".join(letters) for each in spellings for letters in each)}
    assert lacking_all(heeded(engine), words) == []


def test_endings_have_cues_of_their_own():
    patterns = [*(pattern for pattern, _ in endings._PATTERNS), endings._RAYS_LOSSES, endings._GPU_FAULTS]
    assert lacking_all([each.pattern for each in patterns], endings.CUES) == []


def test_that_check_finds_a_message_without_a_cue():
    patterns = [r"(?:died|was killed) at \d+", r"[Dd]ied", r"di ?ed", r"(?i:died)", r"(?:died)?!", r"x+ (?:died)+"]
    assert lacking_all(patterns, {"died", "killed"}) == patterns[1:5]


def stated(readings):
    """But for the fingerprint of a start that never came up, which is of the lines that were read."""
    return [
        replace(each, fingerprint="") if "ready" not in str([*each.facts, each.notes]) else each for each in readings
    ]


def assert_as_if_every_line_were_read(data, engine, block=limits.MIB):
    with mock.patch.object(limits, "MIB", block):
        skimmed = read(data, engine)
    with mock.patch.object(scan._Scan, "_is_quiet_at", return_value=False):
        assert stated(skimmed) == stated(read(data, engine))


@needs_shared
@each_sample
def test_a_real_log(label):
    assert_as_if_every_line_were_read((SAMPLES / label["file"]).read_bytes(), label["engine"])


def in_json(line, cut):
    parts = filter(None, (line[:cut], f"{line[cut:]}\n"))
    return "\n".join(json.dumps({"log": part, "stream": "stdout"}, separators=(",", ":")) for part in parts)


def in_pieces(line, cut):
    parts = [("P", line[:cut]), ("F", line[cut:])] if cut else [("F", line)]
    return "\n".join(f"2026-03-14T09:00:00Z stdout {tag} {part}" for tag, part in parts)


FORMS = {
    "plain": lambda line, cut: line,
    "pasted": lambda line, cut: line.replace(" ", "\N{NO-BREAK SPACE}") + "\r",
    "compose": lambda line, cut: f"server-1  | {line}",
    "journal": lambda line, cut: f"Mar 14 09:00:00 box server[7]: {line}",
    "docker": in_json,
    "kubernetes": in_pieces,
    "shipped": lambda line, cut: json.dumps({"message": line}).replace("r", r"\u0072" if cut else "r"),
}
ASKED = "Received request r-1: prompt: "
TROUBLES = [
    [logged("the queue is wedged", CORE, "ERROR")],
    ["E0314 09:00:26.123456 31 queue.cc:80] the queue is wedged"],
    [f"({CORE}) allocation FAILED"],
    ["Killed"],
    ["^C"],
    ["srun: error: node1: task 0: Exited with exit code 1"],
    [f'({API}) INFO:     ::1:5 - "\x1b[1mGET /health HTTP/1.1\x1b[0m" \x1b[91m503 Service Unavailable\x1b[0m'],
    [f'({API}) INFO:     ::1:5 - "POST /v1/completions HTTP/1.1" 500 Internal Server Error'] * 3,
    [logged("No available shared memory broadcast block found in 60 seconds.")],
    ["Exception ignored in: <function close>"],
    composed.traceback("ValueError: no"),
    composed.traceback("ValueError: no")[1:-1],
    composed.core_fails(composed.OUT_OF_MEMORY),
    [logged(f"{ASKED}'a', params: x {HEAD}", API)],
    [logged(f"{ASKED}'a\rKilled\r', params: x", API)],
    [logged(f"{ASKED}'a", API), "Killed", "b', params: x"],
    [logged(f"{ASKED}'cut off", API)],
]
CHATTER = [
    logged("Engine 000: Avg prompt throughput: 1.0 tokens/s, Avg generation throughput: 2.0 tokens/s", API),
    logged(f'{ASKED}"it\'s an error: Killed, 日本語", params: SamplingParams(n=1), lora_request: None.', API),
    logged("Received request r-2: params: SamplingParams(n=1), lora_request: None.", API),
    logged("a field was ignored", API, "WARNING"),
    f'({API}) INFO:     ::1:5 - "GET /metrics HTTP/1.1" 200 OK',
    "",
]


@st.composite
def logs(draw):
    """Chatter and troubles after a good start, by a clock that does not go back."""
    engine = draw(st.sampled_from([*SERVERS]))
    good, answer, shutdown = SERVERS[engine]
    chatter = st.lists(st.sampled_from([answer, *CHATTER]), max_size=4).map(lambda some: some * 6)
    parts = draw(st.lists(st.tuples(chatter, st.sampled_from([*TROUBLES, good, [shutdown], []])), max_size=3))
    log = [*good, *(line for part in parts for line in (*part[0], *part[1])), *draw(chatter)]
    log = [re.sub("09:00:26", f"09:{at // 180:02}:{at // 3 % 60:02}", line) for at, line in enumerate(log)]
    if engine == "llama.cpp":  # it prints no time of day
        log = [re.sub(r" 03-14 \S+ \S+|^E0314.*", ":", line) for line in log]
    form, cut, every = draw(st.sampled_from([*FORMS])), draw(st.integers(1, 60)), draw(st.integers(1, 9))
    return engine, [FORMS[form](line, 0 if at % every else 1 + cut % (len(line) + 1)) for at, line in enumerate(log)]


@settings(max_examples=40, deadline=None)
@given(logs(), st.sampled_from([700, limits.MIB]))
def test_any_log(log, block):
    assert_as_if_every_line_were_read(saved(log[1]), log[0], block)


@pytest.mark.parametrize("form", FORMS)
def test_each_trouble_among_chatter(form):
    for trouble, cut in product(TROUBLES, (0, 3) if form in ("docker", "kubernetes", "shipped") else (0,)):
        parts = (composed.GOOD, 0), (CHATTER, 0), (trouble, cut), (CHATTER[2:], 0)
        assert_as_if_every_line_were_read(saved(FORMS[form](line, at) for part, at in parts for line in part), "vllm")


def test_a_piece_is_joined_to_its_end_across_lines_of_the_other_stream():
    log = [in_pieces(line, 0) for line in composed.GOOD]
    head, tail = in_pieces("Killed", 3).replace("stdout", "stderr").split("\n")
    log += [head, *[in_pieces(composed.ANSWERED, 0)] * 3, tail]
    assert composed.endings(log) == ["other"]


def test_the_lines_after_a_prompt_that_never_closes_keep_their_times():
    log = [*composed.GOOD, logged(f"{ASKED}'cut off", API), composed.ANSWERED, logged("Added request.", API, minute=1)]
    log += [logged("Received request r-2: params: x", API, minute=2), logged("Added request.", API, minute=3)]
    (last,) = (fact for fact in read(log)[0].facts if fact.name == "log.last_time")
    assert (last.value, last.citations[0].line) == ("03-14T09:03:26", len(log))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("ending", ["Killed\r\n", "Killed\nlater\n", "later\nKilled\n"])
def test_a_death_that_was_appended_in_utf_16(encoding, ending):
    assert composed.endings(saved([*composed.GOOD, *CHATTER]) + ending.encode(encoding)) == ["other"]


@pytest.mark.parametrize(
    ("level", "last_lines", "outcome"),
    [("E", ["srv  update_slots: Invalid input batch."], "incomplete"), ("D", ["srv  asked:", "error: a"], "ready")],
)
def test_a_level_in_colour(level, last_lines, outcome):
    good, answer, _ = SERVERS["llama.cpp"]
    time = "\x1b[34m0.01.123.456\x1b[0m"
    log = [f"{time} \x1b[32mI \x1b[0m{line}" for line in (*good, answer, answer)]
    log += [f"{time} \x1b[31m{level} {last_lines[0]}", *last_lines[1:]]
    assert composed.endings(log, "llama.cpp") == [outcome]


def test_the_last_time_of_a_logging_config_that_writes_a_t():
    log = [
        re.sub(r".*\) (\w+) 03-14 .*?\] ", rf"\1 | 2026-03-14T09:00:{at:02} | vllm.engine | ", line)
        for at, line in enumerate([*composed.GOOD, *CHATTER])
    ]
    (last,) = (fact for fact in read(log)[0].facts if fact.name == "log.last_time")
    assert (last.value, last.citations[0].line) == ("2026-03-14T09:00:17", 18)


@pytest.mark.parametrize("form", FORMS)
def test_chatter_is_not_even_taken_line_by_line(form):
    chatter = CHATTER if form not in ("docker", "shipped") else CHATTER[2:]
    data = saved(FORMS[form](line, 0) for line in (*composed.GOOD, *chatter * 500))
    with mock.patch.object(lines, "with_plain_spaces", wraps=lines.with_plain_spaces) as taken:
        assert composed.endings(data) == ["ready"]
    assert taken.call_count < 100


@given(st.text("ab\n\r\x0b\u2028é", max_size=30), st.integers(3, 8), st.sets(st.integers(1, 9), min_size=1))
def test_lines_are_the_same_wherever_the_blocks_end(written, block, numbers):
    expected = re.findall("[^\n]*\n|[^\n]+", written)
    with mock.patch.object(limits, "MIB", block):
        assert list(text.lines(io.BytesIO(written.encode()))) == list(enumerate(expected, 1))
        assert text.line_count(io.BytesIO(written.encode())) == len(expected)
        cited = {number: StoredLine(expected[number - 1].rstrip()) for number in numbers if number <= len(expected)}
        assert read_lines(io.BytesIO(written.encode()), numbers) == cited
