"""The judge alone, on events in memory: tables of its rules, and what must hold for any runs at all."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from projections import reasons
from projections.judge import verdicts
from projections.judge.reason_codes import Code, Reason
from tests.support.in_memory import MODEL, READY, Events, file_of

GOOD, BAD, EMPTY = {"score": {"value": 10}}, {"score": {"value": 9}}, {"score": {}}
CRASHED = READY | {"engine.outcome": "failed"}
LOCAL = READY | {"engine.model": "/models/mine"}


def recorded(runs, /, plan=None, **gate):
    gates = {
        "started": {"require": ["engine.outcome == 'ready'"], "allowed_failures": gate.pop("failed_starts", 0)},
        "good": {"require": ["score.value >= 10"], "after": ["started"], **gate},
    }
    events = Events(gates, **(plan or {}))
    for run in runs:
        made = events.run(**{key: value for key, value in run.items() if key != "retracted"})
        if run.get("retracted"):
            events.retract(made)
    return events


def codes(reason):
    return [reason.code, *codes(reason.cause)] if reason else []


@pytest.mark.parametrize(
    ("runs", "gate", "state", "why"),
    [
        ([GOOD], {}, "passed", []),
        ([BAD], {}, "failed", []),
        ([BAD, GOOD], {}, "failed", []),
        ([BAD, GOOD], {"allowed_failures": 1}, "passed", []),
        ([BAD, BAD, GOOD], {"allowed_failures": 1}, "failed", []),
        ([BAD], {"allowed_failures": 1}, "missing", [Code.TOO_FEW_PASSES]),
        ([BAD | {"retracted": True}, GOOD], {}, "passed", []),
        ([GOOD | {"retracted": True}], {}, "not_run", [Code.WAITS_FOR_GATES]),
        ([], {}, "not_run", [Code.WAITS_FOR_GATES]),
        ([{}], {}, "missing", [Code.NO_EVIDENCE]),
        ([{}, GOOD], {}, "passed", []),
        ([{"log": CRASHED}], {}, "not_run", [Code.WAITS_FOR_GATES]),
        ([GOOD], {"runs": 2}, "missing", [Code.TOO_FEW_PASSES]),
        ([GOOD, GOOD], {"runs": 2}, "passed", []),
        ([GOOD | {"result": "one"}] * 2, {"runs": 2}, "missing", [Code.TOO_FEW_DIFFERENT_PASSES]),
        ([EMPTY], {}, "missing", [Code.HELD_UP_BY_RUN, Code.FACT_ABSENT]),
        ([EMPTY, GOOD], {}, "missing", [Code.HELD_UP_ONLY_BY_RUNS, Code.FACT_ABSENT]),
        ([EMPTY | {"log": CRASHED}, GOOD], {"failed_starts": 1}, "passed", []),
        ([{"score": {"value": "[masked]"}}], {}, "missing", [Code.HELD_UP_BY_RUN, Code.FACT_MASKED]),
        ([{"score": {"value": "10"}}], {}, "failed", []),
        ([{"score": {"value": True}}], {"require": ["score.value == 1"]}, "failed", []),
        ([GOOD | {"log": LOCAL}], {}, "missing", [Code.RUN_DOES_NOT_COUNT, Code.IDENTITY_NOT_PASSED]),
        ([BAD | {"log": LOCAL}], {}, "failed", []),
        ([GOOD], {"plan": {"run_mode": "launched"}}, "missing", [Code.RUN_DOES_NOT_COUNT, Code.WRONG_RUN_MODE]),
        ([BAD], {"plan": {"run_mode": "launched"}}, "failed", []),
        (
            [{"log": READY | {"engine.weights_gib": 1}}, GOOD | {"log": None}],
            {"require": ["score.value >= engine.weights_gib"]},
            "missing",
            [Code.FACTS_IN_DIFFERENT_RUNS],
        ),
    ],
)
def test_a_gates_state_and_why(runs, gate, state, why):
    judged = recorded(runs, **gate).assess().gates["good"]
    assert (judged.state, codes(judged.obstacle)) == (state, why)


LISTED = READY | {"requested.model": MODEL, "log.unread_arguments": []}
OFFLOAD = {"settings": {"cpu_offload_gb": 8}}


@pytest.mark.parametrize(
    ("candidate", "logs", "state", "why"),
    [
        ({}, [], "missing", [Code.NO_RUNS]),
        ({}, [READY], "passed", []),
        ({}, [READY | {"engine.model": MODEL.upper()}], "passed", []),
        ({}, [READY | {"engine.model": "acme/other"}], "failed", []),
        ({}, [{"engine.outcome": "ready"}], "missing", [Code.HELD_UP_BY_RUN, Code.MODEL_NOT_SHOWN]),
        ({}, [LOCAL], "missing", [Code.HELD_UP_BY_RUN, Code.MODEL_IS_LOCAL_PATH]),
        ({"expect": {"engine.model": "/models/mine"}}, [LOCAL], "passed", []),
        ({}, [READY | {"engine.version": "0.31.0"}, READY | {"engine.version": "0.32.0"}], "failed", []),
        ({}, [READY | {"engine.version": "0.32.0"}, READY | {"engine.version": "0.32.0+cpu"}], "passed", []),
        ({"revision": "abcd12"}, [READY | {"engine.revision": "abcd1234"}], "passed", []),
        ({"revision": "abcd12"}, [READY | {"engine.revision": "abce1234"}], "failed", []),
        (OFFLOAD, [LISTED | {"requested.cpu_offload_gb": 8.0}], "passed", []),
        (OFFLOAD, [LISTED | {"requested.cpu_offload_gb": 4}], "failed", []),
        (OFFLOAD, [LISTED], "failed", []),
        (OFFLOAD, [LISTED | {"log.unread_arguments": ["cpu_offload_gb"]}], "passed", []),
        (OFFLOAD, [LISTED | {"log.unread_arguments": ["cpu_offload_gb_per_layer"]}], "failed", []),
        (OFFLOAD, [READY | {"requested.model": MODEL}], "passed", []),
    ],
)
def test_identity_and_why(candidate, logs, state, why):
    judged = recorded([{"log": log} for log in logs], {"candidate": candidate}).assess().gates["identity"]
    assert (judged.state, codes(judged.obstacle)) == (state, why)


@pytest.mark.parametrize(
    ("runs", "advisory", "pruned", "verdict"),
    [
        ([GOOD], False, False, "qualified"),
        ([BAD], False, False, "rejected"),
        ([BAD], True, False, "qualified"),
        ([{}], True, False, "qualified"),
        ([{}], False, False, "incomplete"),
        ([GOOD], False, True, "pruned"),
        ([BAD], False, True, "rejected"),
        ([GOOD, GOOD | {"status": "interrupted"}], False, False, "incomplete"),
        ([GOOD, GOOD | {"status": None}], False, False, "incomplete"),
        ([GOOD, {"log": READY | {"engine.outcome": "incomplete"}}], False, False, "incomplete"),
        ([GOOD, GOOD | {"status": None, "retracted": True}], False, False, "qualified"),
    ],
)
def test_the_verdict(runs, advisory, pruned, verdict):
    events = recorded(runs, advisory=advisory)
    if pruned:
        events.prune()
    assert events.assess().verdict == verdict


@pytest.mark.parametrize(
    ("run", "state", "why"), [(GOOD, "missing", [Code.RUN_DOES_NOT_COUNT, Code.FILE_UNREADABLE]), (BAD, "failed", [])]
)
def test_bytes_that_are_gone_can_fail_and_cannot_pass(run, state, why):
    judged = recorded([run | {"result": "one"}]).assess({file_of("score", "one").object}).gates["good"]
    assert (judged.state, codes(judged.obstacle)) == (state, why)


@pytest.mark.parametrize("code", Code)
def test_every_code_has_a_sentence_of_its_own(code):
    def said(code):
        return reasons.in_words(Reason(code, ("x.y",), "score", ("1" * 64, "2" * 64), 1, 2, Reason(Code.NO_RUNS)))

    assert [other for other in Code if said(other) == said(code)] == [code]


any_run = st.fixed_dictionaries(
    {
        "log": st.sampled_from(
            [LISTED] * 6 + [CRASHED, LOCAL, None, READY | {"engine.outcome": "incomplete"}, {"engine.model": "acme/b"}]
        ),
        "score": st.sampled_from([{"value": 10}, {"value": 11.5}] * 3 + [{"value": 9}, {"value": "10"}, {}, None]),
        "status": st.sampled_from(["completed"] * 8 + ["interrupted", None]),
        "result": st.sampled_from([None, None, "one"]),
        "retracted": st.sampled_from([False, False, True]),
    }
)
any_runs = st.lists(any_run, max_size=4)
any_gate = st.fixed_dictionaries({"runs": st.integers(1, 2), "allowed_failures": st.integers(0, 1)})


def outcome(events):
    assessment = events.assess()
    return assessment.verdict, {name: gate.state for name, gate in assessment.gates.items()}


@given(any_runs, any_gate)
def test_whoever_qualifies_has_enough_different_good_results_and_nothing_against_it(runs, gate):
    counted = [run for run in runs if not run["retracted"]]
    scores = [run["score"].get("value") if run["score"] else None for run in counted]
    good = {run["result"] or at for at, run in enumerate(counted) if scores[at] in (10, 11.5) and run["log"] == LISTED}
    bad = sum(score in (9, "10") for score in scores)
    clean = all(run["status"] == "completed" and run["log"] in (LISTED, LOCAL, None) for run in counted)
    silent = any(run["score"] == {} and run["log"] is not None for run in counted)
    deserves = len(good) >= gate["runs"] and bad <= gate["allowed_failures"] and clean and not silent
    assert (outcome(recorded(runs, **gate))[0] == "qualified") == deserves


@given(any_runs, any_runs, any_gate)
def test_no_further_run_undoes_a_rejection(runs, later, gate):
    before, after = outcome(recorded(runs, **gate)), outcome(recorded(runs + later, **gate))
    assert all(after[1][name] == "failed" for name, state in before[1].items() if state == "failed")
    assert before[0] != "rejected" or after[0] == "rejected"


@given(any_runs, any_gate, st.randoms())
def test_the_order_of_runs_and_of_arrival_decides_nothing(runs, gate, chance):
    events = recorded(runs, **gate)
    assert outcome(recorded(chance.sample(runs, len(runs)), **gate)) == outcome(events)
    arrived = events.history(chance.sample(events.events, len(events.events)))
    assert verdicts.assess(arrived, events.entry).digest == events.assess().digest


@given(any_runs, any_gate)
def test_a_retracted_run_counts_as_none_and_stays_in_the_gate_state(runs, gate):
    every, kept = recorded(runs, **gate), recorded([run for run in runs if not run["retracted"]], **gate)
    assert outcome(every) == outcome(kept)
    assert len(every.assess().retracted) == sum(run["retracted"] for run in runs)


@given(any_runs, any_gate, st.data())
def test_losing_bytes_never_helps(runs, gate, data):
    events = recorded(runs, **gate)
    objects = [ref for event in events.events for ref in event.body.objects()]
    whole, damaged = events.assess(), events.assess(data.draw(st.frozensets(st.sampled_from(objects))))
    for name, judged in damaged.gates.items():
        assert (judged.state == "failed") == (whole.gates[name].state == "failed")
        assert judged.state != "passed" or whole.gates[name].state == "passed"


TELLING = [
    "requested.cpu_offload_gb",
    "line 3 is cut off or wrapped: the arguments from there on are left out",
    "left out, as line 3 gives no plain value for them: requested.cpu_offload_gb",
]


@given(any_runs, st.lists(st.sampled_from(TELLING) | st.text(), max_size=3))
def test_no_note_changes_a_gate(runs, notes):
    plain = recorded(runs, {"candidate": OFFLOAD})
    assert outcome(recorded([run | {"notes": notes} for run in runs], {"candidate": OFFLOAD})) == outcome(plain)


@given(any_runs, any_gate)
def test_a_gate_has_a_reason_code_just_where_it_neither_passed_nor_failed(runs, gate):
    for judged in recorded(runs, **gate).assess().gates.values():
        assert (judged.obstacle is None) == (judged.state in ("passed", "failed"))
