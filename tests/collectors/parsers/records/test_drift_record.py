import decimal
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, entropy

from ledger.errors import InputError
from tests.support.drift_records import CHAT, SETUP, SWAPPED, USUAL, prompt, read, record, written

SAME = prompt([USUAL] * 4, [USUAL] * 4)
COUNTS = {"planned", "passed", "failed"}
TIED = (0.4, 0.4, *USUAL[2:])


def test_a_recording_gives_only_its_counts():
    assert read(record(prompt([USUAL]), compared=False)) == ({"planned": 1, "passed": 1, "failed": 0}, "")


def test_the_figures_of_one_position_in_eight_that_changed():
    facts, notes = read(record(SAME, prompt([USUAL] * 3 + [SWAPPED], [USUAL] * 4)))
    assert (notes, facts.pop("reference")) == ("", "d" * 64)
    assert facts == pytest.approx(
        {
            **{"planned": 2, "passed": 2, "failed": 0, "positions": 8, "chats_differing": 0, "decode_agreement": 1},
            "top1_agreement": 7 / 8,
            "top1_agreement_low": math.sqrt(0.75 / 20),
            "logprob_delta.mean": math.log(3) / 8,
            "logprob_delta.p99": math.log(3),
            "perplexity_ratio": 3 ** (1 / 8),
            "kl_lower_bound": entropy(USUAL, SWAPPED) / 8,
        },
        rel=1e-3,
    )


def test_changes_in_both_directions_do_not_cancel():
    facts, _ = read(record(prompt([USUAL, SWAPPED], [SWAPPED, USUAL])))
    assert (facts["perplexity_ratio"], facts["logprob_delta.mean"], facts["top1_agreement_low"]) == (1, 1.0986, 0)


def test_where_all_agree_the_bound_is_clopper_and_pearsons_over_prompts():
    facts, _ = read(record(*[SAME] * 100))
    assert 0 <= beta.ppf(0.05, 100, 1) - facts["top1_agreement_low"] < 1e-6
    assert (facts["top1_agreement"], facts["kl_lower_bound"], facts["perplexity_ratio"]) == (1, 0, 1)


_DISTRIBUTIONS = st.lists(st.floats(-15, 0), min_size=9, max_size=9).map(
    lambda logits: [math.exp(each) / sum(map(math.exp, logits)) for each in logits]
)


@given(_DISTRIBUTIONS, _DISTRIBUTIONS)
def test_the_divergence_is_a_lower_bound(reference, own):
    bound = read(record(prompt([own], [reference])))[0]["kl_lower_bound"]
    assert 0 <= bound <= entropy(reference, own) * 1.001 + 1e-4  # logprobs are kept to four decimals


def test_the_callers_decimal_context_changes_nothing():
    data = record(prompt([SWAPPED, USUAL, TIED], [USUAL] * 3))
    with decimal.localcontext(prec=2, rounding=decimal.ROUND_UP):
        coarse = read(data)
    assert coarse == read(data)


@pytest.mark.parametrize(("own", "reference", "agreement"), [(TIED, TIED, 1), (TIED, USUAL, 0), (USUAL, TIED, 0)])
def test_a_tie_agrees_only_with_the_same_tie(own, reference, agreement):
    facts, notes = read(record(prompt([own], [reference])))
    assert (facts["top1_agreement"], "a tie" in notes) == (agreement, not agreement)


@pytest.mark.parametrize(("token", "top", "near"), [(1, "1 0 2 3 4", 1), (6, "6 0 1 2 3", 0), (1, "1 2 3 4 5", 0)])
def test_each_sides_decoded_token_must_be_among_the_others_five(token, top, near):
    assert read(record(prompt([USUAL], [USUAL], token, top)))[0]["decode_agreement"] == near


def test_a_record_that_is_cut_anywhere_gives_no_figure():
    data = record(SAME, SAME)
    for end in range(data.index(b"\n") + 1, len(data), 37):
        facts, notes = read(data[:end])
        assert (facts.keys(), facts["failed"] > 0, "cut short" in notes) == ({*COUNTS, "reference"}, True, True)


@pytest.mark.parametrize(("key", "word"), [("tokenizer", "tokenizer"), ("texts", "prompts")])
def test_another_setup_is_refused_and_may_have_no_scores(key, word):
    facts, _ = read(record(planned=1, **{key: "e" * 64}))
    assert facts == {"planned": 1, "passed": 0, "failed": 1, "reference": "d" * 64, "refused": word}
    with pytest.raises(InputError, match="line 3: the probe had ended"):
        read(record(SAME, **{key: "e" * 64}))


@pytest.mark.parametrize(
    ("plain", "tools", "differing"),
    [(CHAT, None, 0), (None, None, 1), (CHAT | {"tokens": 31}, CHAT, 2), (CHAT | {"ids": "e" * 64}, None, 1)],
)
def test_chats_that_differ_are_counted_and_named(plain, tools, differing):
    facts, notes = read(record(SAME, chats={"plain": plain, "tools": tools}))
    assert facts["chats_differing"] == notes.count("the fixed chat") == differing


@pytest.mark.parametrize(
    "lines",
    [
        [SAME, SAME],
        [SAME | {"answer": "0 0 0"}],
        [SAME | {"reference": SAME["reference"] + " 1"}],
        [SAME | {"own": "-" + SAME["own"]}],
        [SAME | {"own": "9999" + SAME["own"]}],
        [SAME | {"decoded": {"at": 4, "token": 0, "top": "0"}}],
        [SAME | {"decoded": None}],
        [prompt([USUAL])],
        [prompt([USUAL] * 201, [USUAL] * 201)],
        [{"line": "setup", "own": SETUP, "reference": SETUP}],
        [{"line": "stopped", "cause": "timeout", "detail": ""}, SAME],
        [[]],
    ],
)
def test_what_the_probe_would_not_write_is_refused(lines):
    with pytest.raises(InputError, match=r"line [34]: "):
        read(record(*lines, planned=1))


def test_scores_need_a_setup_and_a_head():
    head, setup, scored = map(json.loads, record(SAME).splitlines())
    for lines in ([head, scored], [setup, scored], []):
        with pytest.raises(InputError, match=r"line [12]"):
            read(written(lines))
