import pytest

from evidence_ledger.record.live.needs import Needs
from tests.support.in_memory import MODEL, READY, Events

LIVE = {"command": ["serve"]}
STARTED = {"require": ["engine.outcome == 'ready'"]}
ROOMY = {"require": ["engine.kv_cache_tokens >= 1"]}


def needs(events, running=()):
    return Needs(events.entry, events.assess(), None, None, set(running))


@pytest.mark.parametrize(
    ("statuses", "short"),
    [
        ([], 2),
        (["completed"], 1),
        (["completed", "interrupted"], 1),
        (["completed", "completed", None], 0),
        (["interrupted", "interrupted"], 2),
    ],
)
def test_a_run_that_was_cut_short_is_not_counted_though_it_met_the_gate(statuses, short):
    events = Events({"started": STARTED | {"runs": 2}, "more": STARTED | {"runs": 9, "advisory": True}}, LIVE)
    runs = [events.run(status=status) for status in statuses]
    assert needs(events).standing.short == short
    typed = [line.rpartition(": ")[2] for line in needs(events).advice("evidence") if "--reason" in line]
    held = [run[:8] for run, status in zip(runs, statuses, strict=True) if status != "completed"]
    assert typed == ([f"evidence retract {' '.join(held)} --reason TEXT"] if held else [])


def test_a_run_in_progress_is_neither_doubled_nor_to_be_retracted():
    events = Events({"started": STARTED}, LIVE)
    found = needs(events, running=[events.run(status=None)])
    assert (found.standing.can_start, [*found.advice("evidence")]) == (False, [])


def test_a_silent_run_is_replaced_only_once_it_is_retracted():
    events = Events({"roomy": ROOMY}, LIVE)
    run = events.run(READY)
    [line] = needs(events).advice("evidence")
    assert (needs(events).standing.short, f"evidence retract {run[:8]}" in line) == (0, True)
    events.retract(run)
    assert (needs(events).standing.short, [*needs(events).advice("evidence")]) == (1, [])


def test_one_command_retracts_the_runs_of_both_sides_that_hold_a_comparison_up():
    gates = {"started": STARTED, "same": {"require": ["engine.kv_cache_tokens >= baseline.engine.kv_cache_tokens"]}}
    candidates = {"a": {"model": MODEL, **LIVE}, "b": {"model": MODEL, "command": ["other"], "baseline": "a"}}
    events = Events(gates, candidates=candidates)
    held = [events.run(READY), events.run(READY)]
    baseline = needs(events)
    events.turn_to("b")
    held.append(events.run(READY))
    *told, last = Needs(events.entry, events.assess(), baseline.entry, baseline.assessment, set()).advice("evidence")
    typed = last.partition("evidence retract ")[2].removesuffix(" --reason TEXT").split()
    assert (len(told), sorted(typed)) == (3, sorted(run[:8] for run in held))


def test_a_gate_on_collected_files_asks_for_no_start():
    found = needs(Events({"started": STARTED, "good": {"require": ["score.value > 1"], "runs": 5}}, LIVE))
    [line] = found.advice("evidence")
    assert (found.standing.short, line.endswith("evidence collect a log=FILE score=FILE")) == (1, True)


@pytest.mark.parametrize(("candidate", "keys"), [({}, {}), (LIVE, {"run_mode": "attached"})])
def test_no_start_is_made_that_could_not_count(candidate, keys):
    assert not needs(Events({"started": STARTED}, candidate, **keys)).standing.can_start


@pytest.mark.parametrize(
    ("require", "lacking"), [("engine.kv_cache_tokens >= baseline.engine.kv_cache_tokens", 2), ("d.positions > 1", 1)]
)
def test_what_a_gate_asks_of_the_baseline_and_that_it_does_not_bind_the_baseline(require, lacking):
    gates, probes = {"started": STARTED, "same": {"require": [require], "runs": 3}}, {"d": {"kind": "drift"}}
    candidates = {"a": {"model": MODEL, **LIVE}, "b": {"model": MODEL, "command": ["other"], "baseline": "a"}}
    events = Events(gates, candidates=candidates, probes=probes)
    for status in ("completed", "interrupted"):
        events.run(READY | {"engine.kv_cache_tokens": 9}, status=status)
    baseline = needs(events)
    events.turn_to("b")
    standing = Needs(events.entry, events.assess(), baseline.entry, baseline.assessment, set()).standing
    assert (standing.short, standing.compared_short, standing.baseline_short) == (1, 3, lacking)
    assert (baseline.standing.compared_short, baseline.standing.baseline_short) == (0, None)
