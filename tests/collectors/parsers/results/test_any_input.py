"""What holds for every result format, whatever it is given."""

import json
import re
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.parsers import formats
from collectors.parsers.formats import format_named
from collectors.parsers.results import json_document, json_lines, lm_eval, prometheus
from ledger.errors import InputError
from ledger.model import digest_of
from ledger.plan.benchmarks import BENCHMARKS
from tests.support.shared_data import FIXTURES, SHARED, needs_shared

FORMATS = [formats.FORMATS[name] for name in (*BENCHMARKS, "lm-eval", "prometheus", "nvidia-smi", "jsonl", "json")]
BENCH = json.loads((FIXTURES / "bench.json").read_bytes())

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
keys = st.sampled_from(["a", "b", "acc,none", "effective", "model_args", "limit", "\ud800", "/", ""])
scalars = st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from([10**400, "\udc00", "a", 0, 1])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3))
steps = [".a", "..b", "[*]", "..*", "[-1]", "[1:]", "[0,'a']", "[?@]", "[?@.a]", "[?@.a>0]", "[?@==$.b]"]
steps += ["[?count(@)>1]", "[?value(@)==1]", "[?length(@.b)<1]", "[?search(@,'a')]", "[?@[?@.b!=null]]"]
selectors = st.tuples(
    st.lists(st.sampled_from(steps), max_size=3).map(lambda chosen: "$" + "".join(chosen)),
    st.sampled_from(["one", "count", "min", "max", "sum", "mean", "all", "p50"]),
)


def check(read, format, content, selector):
    try:
        outcome = read(format, content, x=selector)
    except InputError as error:
        assert str(error).isprintable()
        return
    digest_of([[fact.stored() for fact in outcome.reading.facts], outcome.notes, outcome.discrepancies])
    assert ("x" in outcome.values) != any(note.startswith("x is absent") for note in outcome.reading.notes)
    for name in outcome.values.keys() - {"x", "x.at_least", "x.at_most", "x.lost_requests", "digests_without_details"}:
        assert re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name)
        assert any(fnmatchcase(name, pattern) for pattern in format.facts)


@seeded
@given(st.lists(values, max_size=3), selectors)
def test_any_selector_over_any_json(read, rows, selector):
    check(read, json_document.FORMAT, rows, selector)
    check(read, json_lines.FORMAT, "\n".join(map(json.dumps, rows)), selector)


@seeded
@given(st.dictionaries(st.sampled_from(sorted(BENCH)), values | st.lists(scalars, min_size=8, max_size=8)), selectors)
def test_a_benchmark_with_any_values(read, changes, selector):
    check(read, format_named("vllm-bench"), BENCH | changes, selector)


@seeded
@given(
    st.dictionaries(keys, st.dictionaries(keys, values)),
    st.dictionaries(st.sampled_from(["config", "groups", "n-samples", "n-shot", "samples", "model_name"]), values),
    selectors,
)
def test_an_evaluation_with_any_values(read, results, rest, selector):
    check(read, lm_eval.FORMAT, rest | {"results": results}, selector)


names = [
    "a",
    "vllm:cache_config_info",
    *(f"vllm:e2e_request_latency_seconds_{end}" for end in ("sum", "count", "bucket")),
]
labels = ["", '{le="1"}', '{le="+Inf"}', '{num_gpu_blocks="x"}', '{="a"}', "{", '{a=""",}', '{"b"}', "{ =}"]
numbers = ["0", "-1", "NaN", "+Inf", "1e308", "5e-324", "9" * 400, "1 " + "9" * 400, "", "x"]


@seeded
@given(st.lists(st.tuples(*map(st.sampled_from, (names, labels, numbers))), max_size=4), selectors)
def test_a_scrape_with_any_samples(read, samples, selector):
    check(read, prometheus.FORMAT, "".join(f"{name}{label} {value}\n" for name, label, value in samples), selector)


@seeded
@given(st.binary() | st.text('{}[]",:=\\ \n#a1').map(str.encode))
def test_any_bytes(read, content):
    for format in FORMATS:
        assert format.recognises(content.decode(errors="replace")) in (True, False)
        if format.role is None:
            check(read, format, content, ("$.*", "count"))


def recognised(head):
    return next((format.name for format in FORMATS if format.recognises(head)), None)


@pytest.mark.parametrize(
    ("head", "name"),
    [
        ('{"a": 1}\n', "json"),
        ('[\n  {"a": 1},\n  {"a"', "json"),
        ("[1, 2]", "json"),
        ('{"results": {"a": 1}}', "json"),
        ('{\n"memory.used": 1,\n"memory.free": 2\n}', "json"),
        ('{"a": 1}\r\n\r\n{"a": 2}', "jsonl"),
        ('up{job="a"} 1\n', "prometheus"),
        ("Run 4\nindex;memory.free\n0;12\n", "nvidia-smi"),
        ("[2026-01-05 10:00:00] starting\n", None),
        ("[1] started\n[2] started\n", None),
        ("name,age\nx,3\n", None),
        ("", None),
    ],
)
def test_formats_are_told_apart(head, name):
    assert recognised(head) == name


@needs_shared
@pytest.mark.parametrize(
    ("files", "name"),
    [
        ("data/results/vllm-bench/*", "vllm-bench"),
        ("data/results/lm-eval/*", "lm-eval"),
        ("data/results/metrics/*", "prometheus"),
        ("data/telemetry/*", "nvidia-smi"),
        ("cases/head-to-head/*/*.json", "json"),
        ("data/engine-logs/*/*.log", None),
    ],
)
def test_public_files_are_recognised(files, name):
    assert {recognised(path.read_bytes().decode(errors="replace")) for path in SHARED.glob(files)} == {name}
