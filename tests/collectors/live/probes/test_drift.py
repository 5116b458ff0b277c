import hashlib
import json
from datetime import UTC, datetime

import pytest

from collectors.live.probes import registry
from collectors.live.probes.drift import texts
from collectors.live.probes.drift.setup import without_today
from ledger.errors import InputError
from tests.collectors.live.probes.probing import probe, serving, target
from tests.support.drift_records import read, written
from tests.support.services import scoring_server

SMALL = probe("drift", prompts=3, tokens=12)
COUNTS = {"planned", "passed", "failed"}
KEY = "k7-quiet-otter-29"
OWN = {"cases_file": "own.jsonl", "keep_text": True}


def record(*options, asked=SMALL, **changes):
    with serving(*options, server=scoring_server) as url:
        return written(registry.records(asked, target(url, **changes)))


@pytest.fixture(scope="module")
def reference():
    return record()


def test_a_second_start_agrees_and_can_itself_be_the_reference(reference):
    assert read(reference) == ({"planned": 3, "passed": 3, "failed": 0}, "")
    second = record(reference=reference)
    facts, notes = read(second)
    assert (facts["reference"], notes) == (hashlib.sha256(reference).hexdigest(), "")
    assert facts.keys() == set(registry.facts_of(SMALL)) - {"refused"}
    ones, zeros = ("top1_agreement", "perplexity_ratio", "decode_agreement"), ("logprob_delta.p99", "chats_differing")
    assert [facts[name] for name in (*ones, *zeros, "positions")] == [1, 1, 1, 0, 0, 36]
    direct, indirect = (read(record("--drift", 1, reference=each))[0] for each in (reference, second))
    assert direct | {"reference": ""} == indirect | {"reference": ""}


def test_more_drift_gives_worse_figures(reference):
    slight, gross = (read(record("--drift", noise, reference=reference))[0] for noise in (0.01, 2))
    assert gross["top1_agreement"] < 0.8 < slight["top1_agreement"]
    for name in ("logprob_delta.mean", "logprob_delta.p99", "perplexity_ratio", "kl_lower_bound"):
        assert 0 < slight[name] < gross[name]


def test_a_fault_in_decoding_shows_though_the_scores_agree(reference):
    facts, _ = read(record("--flaw", "decoding", reference=reference))
    assert (facts["top1_agreement"], facts["decode_agreement"]) == (1, 0)


def test_an_answer_may_end_at_a_stop_token():
    facts, _ = read(record("--flaw", "stop-token", reference=record("--flaw", "stop-token")))
    assert (facts["positions"], facts["decode_agreement"]) == (9, 1)


def test_an_answer_that_stops_where_the_references_went_on_does_not_agree(reference):
    facts, _ = read(record("--flaw", "stop-token", reference=reference))
    assert (facts["top1_agreement"], facts["decode_agreement"]) == (1, 0)


@pytest.mark.parametrize(
    ("options", "word"),
    [("--vocabulary x", "tokenizer"), ("--flaw logits", "logprobs_mode"), ("--flaw low-logits", "logprobs_mode")],
)
def test_what_cannot_be_compared_is_refused(reference, options, word):
    facts, notes = read(record(*options.split(), reference=reference))
    assert (facts.keys(), facts["refused"], facts["failed"]) == ({*COUNTS, "reference", "refused"}, word, 3)
    assert notes.startswith("not compared")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--flaw no-prompt-logprobs", "no_logprobs: the server gave no prompt_logprobs"),
        ("--flaw no-token-ids", "no_logprobs: an answer came without token ids"),
        ("--max-logprobs 0", "--max-logprobs of 5 or more"),
        *((f"--flaw {flaw}", "no_logprobs: a logprob is null, NaN") for flaw in ("null", "nan", "minus-infinity")),
        ("--flaw short-scores", "short_count: the server scored"),
        ("--flaw short-answer", "short_count: an answer has 11 tokens"),
        ("--max-model-len 12", "no_room"),
        ("--fault error --after 3", "after 2 of 3 prompts: refused"),
        ("--fault garbage", "bad_response"),
    ],
)
def test_a_server_that_cannot_score_gives_a_cause_and_no_figure(reference, options, cause):
    for compared in (None, reference):
        facts, notes = read(record(*options.split(), reference=compared))
        assert (facts.keys() - {"reference"}, facts["failed"] > 0) == (COUNTS, True)
        assert cause in notes


def test_logits_make_no_recording():
    facts, notes = read(record("--flaw", "logits"))
    assert (facts, "leave --logprobs-mode out" in notes) == ({"planned": 3, "passed": 0, "failed": 3}, True)


def test_a_reference_that_is_longer_than_the_context_is_not_sent(reference):
    assert "and this server's is 20; lower tokens" in read(record(reference=reference, context_tokens=20))[1]


def test_a_reference_must_be_whole_and_of_this_probe(reference):
    for unfit in (reference[:-1], b"{}\n", record(asked=probe("drift", prompts=3, tokens=2))):
        assert "the reference is no whole recording" in read(record(reference=unfit))[1]


@pytest.mark.parametrize(
    ("before", "after", "differing"),
    [
        ("plain", "other", 5),
        ("plain", "swapped", 5),
        ("plain", "no-tools", 2),
        ("none", "plain", 5),
        ("none", "none", 0),
        ("dated --days-ago 1", "dated", 0),
        ("dated --days-ago 30", "dated", 5),
    ],
)
def test_the_chat_template_is_compared(before, after, differing):
    facts, _ = read(record("--template", *after.split(), reference=record("--template", *before.split())))
    assert (facts["chats_differing"], facts["top1_agreement"]) == (differing, 1)


@pytest.mark.parametrize("form", ["%d %b %Y", "%Y-%m-%d", "%A, %B %-d, %Y", "%d %B %Y"])
def test_only_the_days_own_date_is_taken_out(form):
    days = datetime(2031, 3, 1, tzinfo=UTC), datetime(2031, 11, 23, tzinfo=UTC)
    one, other = (without_today(f"Cut-off: 2023-12-01. Today: {day.strftime(form)}.", day) for day in days)
    assert (one == other, "2023-12-01" in one) == (True, True)


def test_the_built_in_prompts_differ_and_a_default_probe_fits_a_context_of_512():
    assert len(set(texts.PROMPTS)) == len(texts.PROMPTS) == 240
    default = probe("drift")
    data = record("--drift", 0.1, asked=default, reference=record(asked=default))
    assert (read(data)[0]["positions"], len(data) < 2.6e6) == (20_000, True)


def test_nothing_that_the_server_says_is_kept():
    data = record("--flaw", "echo-key", "--api-key", KEY, api_key=KEY, asked=probe("drift", keep_text=True))
    assert (b"no_logprobs" in data, KEY.encode() in data) == (True, False)


def own(*prompts):
    return {"own.jsonl": written({"prompt": prompt} for prompt in prompts)}


def test_ones_own_prompts_go_through_the_template_if_there_is_one():
    asked, inputs = probe("drift", prompts=1, tokens=2, **OWN), own("one two", "never sent")
    chat, base = (record("--template", each, asked=asked, inputs=inputs) for each in ("plain", "none"))
    assert [len(json.loads(data.splitlines()[2])["prompt"].split()) for data in (chat, base)] == [15, 2]
    assert read(record(asked=asked, inputs=own("other"), reference=chat))[0]["refused"] == "prompts"
    assert "one of this run's credentials" in read(record(asked=asked, inputs=own(f"say {KEY}"), secrets=[KEY]))[1]


@pytest.mark.parametrize(
    ("keys", "prompt", "message"),
    [
        ({"cases_file": "own.jsonl"}, "a", "set keep_text = true"),
        (OWN, "a", "has only 1 case; set prompts = 1"),
        (OWN, " ", "case 1 has an empty prompt"),
        (OWN, "Use hf_" + "aB3" * 12, "line 1 seems to hold a credential"),
        ({"prompts": 241}, "", "240 are built in"),
    ],
)
def test_a_probe_that_cannot_work_is_refused(keys, prompt, message):
    with pytest.raises(InputError, match=message):
        registry.inputs(probe("drift", **keys), own(prompt).__getitem__)


def test_a_prompt_cannot_count_twice():
    with pytest.raises(InputError, match="case 3 repeats case 1"):
        registry.inputs(probe("drift", prompts=3, **OWN), own("a", "b", "a").__getitem__)


def test_a_probe_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="200,000 at most"):
        probe("drift", tokens=2001)
