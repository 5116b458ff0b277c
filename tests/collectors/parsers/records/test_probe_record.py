import hashlib

import pytest

from collectors.live.probes import registry
from collectors.live.probes.cleaning import TAIL_CHARACTERS
from collectors.live.probes.kinds import task
from ledger.errors import InputError
from ledger.events.facts import Citation
from tests.collectors.live.probes.probing import facts, probe, read, stored, target


def head(kind, planned):
    return {"kind": kind, "planned": planned, "timeout_ms": 9000}


def answer(ttft_ms=10, cause=None, **more):
    return {"passed": cause is None, "cause": cause, "ms": 50, "ttft_ms": ttft_ms, "prompt_tokens": 100} | more


def repetition(kind="warm", **more):
    return {"kind": kind, "ms": 50, "exit_code": 0, "passed": True, "peak_ram_gib": 1.0} | more


def citations(records):
    return {fact.name: fact.citations for fact in read(stored(records)).facts}


def test_percentiles_are_of_nearest_rank_and_cite_their_attempt():
    records = [head("chat", 20), *(answer(ttft) for ttft in range(20, 0, -1))]
    found = facts(records)
    assert [found[f"ttft_ms.{name}"] for name in ("p50", "p95", "max")] == [10, 19, 20]
    assert citations(records)["ttft_ms.p95"] == [Citation(line=3, pointer="/ttft_ms")]
    assert citations(records)["planned"] == [Citation(line=1, pointer="/planned")]


def test_many_attempts_are_cited_as_a_range():
    assert citations([head("chat", 100), *[answer()] * 100])["passed"] == [Citation(line=2, last_line=101)]


def test_failures_do_not_flatter():
    records = [
        head("needle", 4),
        answer(),
        answer(cause="wrong_answer", prompt_tokens=900, detail="it was off"),
        answer(None, "refused", ms=1),
        answer(None, "timeout", ms=9004),
    ]
    assert facts(records) == {
        "pass_rate": 0.25,
        "pass_rate_low": 0.012741455,
        "pass_rate_high": 0.751395375,
        "planned": 4,
        "passed": 1,
        "failed": 3,
        "out_of_tokens": 0,
        "wrong_answers": 1,
        "errors": 2,
        "prompt_tokens.min": 100,
        "prompt_tokens.max": 100,
        "ttft_ms.p50": 10,
        "ttft_ms.p95": 9004,
        "ttft_ms.max": 9004,
    }
    assert facts([head("chat", 2), *records[1:4:2]])["ttft_ms.max"] == 9000
    assert "line 3: wrong_answer: it was off" in read(stored(records)).notes


def test_no_start_of_a_passing_record_passes_or_fails():
    data = stored([head("chat", 2), answer(), answer()])
    for end in range(data.index(b"\n") + 1, len(data)):
        assert [fact.name for fact in read(data[:end]).facts] == ["planned"]


def test_an_unfinished_record_keeps_its_failure():
    assert facts([head("chat", 5), answer(), answer(cause="refused")]) == {"planned": 5, "passed": 1, "failed": 4}


def test_a_task_gives_its_worst():
    rows = [repetition("cold", ms=900), repetition(ms=70, peak_ram_gib=2.5, peak_vram_gib=4.0), repetition(ms=60)]
    assert facts([head("task", 3), *rows]) == {
        "pass_rate": 1,
        "pass_rate_low": 0.368403149,
        "pass_rate_high": 1,
        "planned": 3,
        "passed": 3,
        "failed": 0,
        "cold_ms": 900,
        "warm_ms": 70,
        "peak_ram_gib": 2.5,
        "repetitions": rows,
    }
    assert facts([head("task", 3), *rows[:2]]) == {"planned": 3, "cold_ms": 900}


def test_the_most_repetitions_that_a_plan_may_ask_for_fit_in_a_fact():
    longest = repetition(stderr_tail="\U0001f600" * TAIL_CHARACTERS)
    most = task.MOST_WARM + 1
    assert len(facts([head("task", most), *[longest] * most])["repetitions"]) == most
    assert "repetitions" not in facts([head("task", 3 * most), *[longest] * 3 * most])


def test_two_runs_never_share_a_fingerprint():
    first, second = (stored([next(registry.records(probe("boundary"), target()))]) for _ in range(2))
    assert read(first).fingerprint == hashlib.sha256(first).hexdigest() != read(second).fingerprint


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "line 1 is not a probe's head"),
        (b"[]\n", "line 1 is not a probe's head"),
        (stored([head("poem", 1)]), "unknown kind"),
        (stored([head("chat", 1), answer(), answer()]), "line 3: there are more attempts"),
        (stored([head("chat", 1), answer(passed="yes")]), "line 2 is not"),
        (stored([head("chat", 1), answer(ttft_ms=-1)]), "line 2 is not"),
        (stored([head("task", 1)]) + b'{"passed": true, "ms": 1, "stderr_tail": "\\ud800"}\n', "line 2 is not"),
        (stored([head("chat", 2)]) + b"{\n" + stored([answer()]), "line 2 is not"),
    ],
)
def test_what_is_no_record(data, message):
    with pytest.raises(InputError, match=message):
        read(data)
