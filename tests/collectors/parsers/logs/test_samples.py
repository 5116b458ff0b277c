"""Real logs, against their model-labelled facts."""

import io
import json
import re

import pytest

from collectors import text
from tests.collectors.parsers.logs.composed import FORMATS, TIMES, endings, read, values
from tests.support.shared_data import FIXTURES, SHARED, needs_shared

SAMPLES = SHARED / "data" / "engine-logs"
LABELS = json.loads((SAMPLES / "expected.json").read_text(encoding="utf-8")) if SHARED.is_dir() else []
each_sample = pytest.mark.parametrize("label", LABELS, ids=[label["file"] for label in LABELS])

# What a line that shows an outcome holds, where another such line than the labelled one may be cited.
READY_WORDS = ("startup complete", "200 OK", "Avg prompt throughput")
# What a line holds that shows a value without printing it.
IMPLIED = {
    ("engine.speculative_tokens", "0"): "speculative_(config|algorithm)=None",
    ("engine.expert_parallel", "1"): "world size 1 |EP rank N/A|ep_size=1,|args: ",
    ("engine.decode_context_parallel", "1"): "decode_context_parallel_size=1,|args: ",
    ("engine.prefill_context_parallel", "1"): "args: ",
    ("engine.model_runner", "V1"): "[gc]pu_model_runner|V1 model runner",
    ("engine.loader", "default"): "loader.* Loading weights took",
    ("engine.cudagraph_mode", "FULL_AND_PIECEWISE"): r"FULL_AND_PIECEWISE|cudagraph_mode.:\[2,1\]",
}


@needs_shared
@each_sample
def test_every_labelled_fact_comes_out(label):
    readings = read((SAMPLES / label["file"]).read_bytes(), label["engine"])
    found = {fact.name: fact.value for fact in readings[-1].facts}
    expected = label["facts"] | label.get("derived", {})
    assert len(readings) == label["startups"]
    assert {name: found.get(name) for name in expected} == expected


@needs_shared
@each_sample
def test_every_fact_stands_on_its_cited_line(label):
    data = (SAMPLES / label["file"]).read_bytes()
    lines = dict(text.lines(io.BytesIO(data)))
    for fact in read(data, label["engine"])[-1].facts:
        number = fact.citations[0].line
        if fact.name.startswith("requested."):
            assert fact.name.removeprefix("requested.") in lines[number]
        elif fact.name == "log.unread_arguments":
            assert all(word in lines[number] for word in ("args", *fact.value))
        elif fact.name in TIMES:
            assert fact.value[-14:].replace("T", " ") in lines[number]
        elif fact.name in ("engine.device", "engine.gpu_model"):
            words = lines[number].lower().replace("_", " ")
            assert fact.value.lower() in words or "flashinfer" in words or "nvidia" in words
        elif fact.value == "ready" and number != label["lines"][fact.name]:
            assert any(words in lines[number] for words in READY_WORDS)
        elif fact.name in ("engine.outcome", "engine.failure"):
            assert number == label["lines"].get(fact.name, len(lines))
        elif fact.name == "engine.kv_cache_gib" and label["engine"] != "vllm":
            assert all("K " in lines[citation.line] for citation in fact.citations)
        elif (fact.name, str(fact.value)) in IMPLIED:
            assert re.search(IMPLIED[fact.name, str(fact.value)], lines[number])
        elif isinstance(fact.value, list) or fact.name.startswith("engine.kernels."):
            spans = (range(each.line, (each.last_line or each.line) + 1) for each in fact.citations)
            words = "".join(lines[each] for span in spans for each in span)
            parts = fact.value if isinstance(fact.value, list) else fact.value.split(", ")
            assert all(part in words for part in parts if part != "text")
        else:
            assert str(fact.value).removesuffix(".0").lower() in lines[number].replace(",", "").lower()


@needs_shared
@each_sample
def test_only_its_own_format_recognises_a_log(label):
    head = "".join(text.decode(io.BytesIO((SAMPLES / label["file"]).read_bytes())))
    assert [name for name, format in FORMATS.items() if format.recognises(head)] == [label["engine"]]


@needs_shared
@pytest.mark.parametrize("engine", FORMATS)
def test_all_samples_in_one_file_give_what_each_gives_alone(engine):
    files = [SAMPLES / label["file"] for label in LABELS if label["engine"] == engine]
    logs = [("".join(text.decode(io.BytesIO(file.read_bytes()))) + "\n").encode() for file in files]
    alone = [(values(reading), reading.fingerprint) for log in logs for reading in read(log, engine)]
    together = [(values(reading), reading.fingerprint) for reading in read(b"".join(logs * 2), engine)]
    assert together == alone * 2
    assert len({fingerprint for _, fingerprint in alone}) == len(alone)


def test_recorded_cpu_logs():
    roomy, tight = ((FIXTURES / name).read_bytes() for name in ("cache-256m.log", "cache-8m.log"))
    assert endings(tight + roomy + tight) == ["kv_capacity", "ready", "kv_capacity"]
    facts = values(read(roomy)[0])
    assert (facts["kv_cache_gib"], facts["kv_cache_tokens"], facts["dtype"]) == (0.25, 5760, "float32")
