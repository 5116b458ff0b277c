"""Gates against a baseline, `compare`, and what the baseline's evidence takes with it."""

import json
import re
import zipfile
from fractions import Fraction

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ledger.statistics import ratio_bounds
from projections.judge.measurements import Sample
from tests.support import team
from tests.support.baselines import NO_SLOWER, SOURCE, benchmark, candidate, freeze, measure, plan_text
from tests.support.in_memory import MODEL, Events
from tests.support.live import SERVER
from tests.support.workspace import Workspace, cut_log, failed_log, good_log

USUAL = (100, 102, 98, 101, 99)
VECTORS = [
    (USUAL, (101, 103, 100, 102, 104), 1.02, [1, 1.040404], "passed"),
    (USUAL, (103, 106, 101, 108, 104), 1.040404, [1.019608, 1.070707], "undecided"),
    (USUAL, (110, 112, 108, 111, 109), 1.1, [1.079208, 1.121212], "failed"),
    ((100, 102, 98), (101, 99, 102.5), 1.01, [0.970588, 1.045918], "passed"),
    ((100, 102), (90, 91), 0.896078, None, "undecided"),
]


def speed(workspace, name="new"):
    return workspace.candidate(name)["gates"]["speed"]


def passing(workspace, runs=3, **keys):
    freeze(workspace, runs=runs, **keys)
    theirs, own = measure(workspace, "old", *USUAL[:runs]), measure(workspace, "new", *USUAL[:runs])
    assert workspace.verdict("new") == "qualified"
    return theirs, own


@pytest.mark.parametrize("require", [NO_SLOWER, "baseline.perf.latency_ms / perf.latency_ms >= 0.8 / 0.84"])
def test_figures_and_ratios_stay_on_their_side_of_the_limit(workspace, require):
    freeze(workspace, runs=1, require=require)
    measure(workspace, "old", 200.0123)
    measure(workspace, "new", 210.0141)
    said = "210.014 ms against the baseline's 200.012 ms, a ratio of 1.05001;"
    assert (speed(workspace)["state"], said in speed(workspace)["reason"]) == ("failed", True), speed(workspace)[
        "reason"
    ]
    assert re.search(r"200 ms +210 ms +1\.05001 ", workspace.run("compare", "old", "new").out)


@pytest.mark.parametrize(("old", "new", "ratio", "bounds", "outcome"), VECTORS)
def test_the_vectors_hold_in_a_gate_and_in_compare(workspace, old, new, ratio, bounds, outcome):
    freeze(workspace, runs=max(3, len(old)))
    measure(workspace, "old", *old)
    measure(workspace, "new", *new)
    code = {"passed": 0, "failed": 1, "undecided": 3}[outcome]
    gate = workspace.run("gates", "new", "--json", code=code).json["candidates"]["new"]["gates"]["speed"]
    assert gate["state"] == outcome.replace("undecided", "missing")
    compared = workspace.run("compare", "old", "new", "--within", "5%", "--json", code=code).json["facts"]
    for found in (*gate["against_baseline"], compared["perf.latency_ms"]):
        assert (found["outcome"], found["ratio"]) == (outcome, pytest.approx(ratio, abs=1e-6))
        assert found["bounds"] == (bounds and pytest.approx(bounds, abs=1e-6))
    assert outcome in workspace.run("compare", "old", "new").out


def in_memory(require, runs, old, new):
    """`a` is the baseline of `b`."""
    candidates = {"a": {"model": MODEL}, "b": {"model": MODEL, "env": {"B": "1"}, "baseline": "a"}}
    events = Events({"speed": {"require": [require], "runs": runs}}, candidates=candidates)
    theirs = [events.run(score={"ms": value}) for value in old]
    events.turn_to("b")
    for value in new:
        events.run(score={"ms": value})
    return events, theirs


TIMES = st.lists(st.integers(90, 120), min_size=3, max_size=7)
FORMS = [
    "score.ms <= 1.05 * baseline.score.ms",
    "score.ms / baseline.score.ms <= 1.05",
    "baseline.score.ms * 105 >= score.ms * 100",
    "(score.ms - baseline.score.ms) / baseline.score.ms <= 0.05",
]


@given(TIMES, TIMES, st.sampled_from(FORMS))
@settings(deadline=None)
def test_every_form_of_a_margin_is_decided_by_the_bounds_on_the_ratio(old, new, require):
    low, high = ratio_bounds([*map(Fraction, old)], [*map(Fraction, new)])
    wanted = "passed" if high <= Fraction(105, 100) else "failed" if low > Fraction(105, 100) else "missing"
    assert in_memory(require, 3, old, new)[0].assess().gates["speed"].state == wanted


@given(st.integers(1, 5), st.integers(0, 2), st.data())
@settings(deadline=None)
def test_no_loss_of_the_baselines_evidence_leaves_its_gate_passed(runs, spare, data):
    events, theirs = in_memory(FORMS[0], runs, [100] * (runs + spare), [100] * runs)
    before = events.assess()
    assert before.gates["speed"].state == "passed"
    how = data.draw(st.sampled_from(["retract", "erase its file", "lose its file", "withhold a body", "leave out"]))
    # Runs beyond the plan's may go and leave enough; that changes the gate state, and is said.
    least = spare + 1 if how in ("retract", "leave out") else 1
    lost = data.draw(st.lists(st.sampled_from(theirs), min_size=least, unique=True))
    about = [each for each in events.events if each.id in lost or getattr(each.body, "run", None) in lost]
    files, unreadable = {each.body.file.object for each in about if each.kind == "facts.observed"}, frozenset()
    if how == "retract":
        for run in lost:
            events.retract(run, events.entry.plan.candidates["a"].id)
    elif how == "erase its file":
        events.erase(data.draw(st.sampled_from(sorted(files, key=str))))
    elif how == "lose its file":
        unreadable = frozenset([data.draw(st.sampled_from(sorted(files, key=str)))])
    elif how == "withhold a body":
        chosen = data.draw(st.sampled_from(about))
        events.events[chosen.number] = chosen._replace(body=None, content=None)
    else:
        events.events = [each for each in events.events if each not in about]
    after = events.assess(unreadable)
    assert after.gates["speed"].state == "missing"
    assert after.digest != before.digest


@given(data=st.data())
@settings(max_examples=12, deadline=None, suppress_health_check=[HealthCheck.too_slow])
def test_nor_does_any_through_the_command_line(tmp_path_factory, data):
    workspace = Workspace(tmp_path_factory.mktemp("loss"))
    workspace.run("init")
    theirs, _ = passing(workspace, data.draw(st.sampled_from([1, 3])))
    workspace.run("promote", "new")
    run = data.draw(st.sampled_from(theirs))
    [held] = [each for each in workspace.candidate("old")["runs"] if each["id"] == run]
    file = held["sources"][data.draw(st.sampled_from(["log", "perf"]))]["object"]
    match data.draw(st.sampled_from(["retract", "redact a file", "redact an event", "delete a file"])):
        case "retract":
            workspace.retract(run)
        case "redact a file":
            workspace.run("redact", file, "--reason", "private", "--yes")
        case "redact an event":
            facts = [each["id"] for each in workspace.events("facts.observed") if each["body"]["run"] == run]
            workspace.run("redact", data.draw(st.sampled_from(facts)), "--reason", "private", "--yes")
        case _:
            workspace.object_path(file).unlink()
    now = workspace.candidate("new")
    assert (now["gates"]["speed"]["state"], now["promoted"]) == ("missing", False)
    workspace.run("compare", "old", "new", "--within", "5%", code=3)


@pytest.mark.parametrize(
    ("runs", "old", "new", "state"),
    [
        (1, [100], [105], "passed"),
        (1, [100], [105.01], "failed"),
        (1, [100, 90], [100], "failed"),
        (1, [100], [100, 120], "failed"),
        (2, [100, 101], [100, 102], "passed"),
        (2, [100], [100, 102], "missing"),
        (2, [100, 101], [100], "missing"),
        (3, [100, 101], [200, 201, 202], "missing"),
    ],
)
def test_with_few_runs_every_pair_must_meet_it_and_each_side_needs_its_runs(workspace, runs, old, new, state):
    freeze(workspace, runs=runs)
    measure(workspace, "old", *old)
    measure(workspace, "new", *new)
    gate = speed(workspace)
    assert (gate["state"], "noise is unknown" in gate["reason"]) == (state, runs < 3)


def test_the_gate_does_not_bind_the_baseline_nor_hold_up_its_later_gates(workspace):
    passing(workspace, more='[gates.last]\nafter = ["speed"]\nrequire = ["perf.latency_ms < 500"]')
    old = workspace.candidate("old")
    assert (old["verdict"], old["gates"]["speed"]["applies"], old["gates"]["last"]["state"]) == (
        *("qualified", False, "passed"),
    )
    assert "PASSED" in workspace.run("attest", "old", "--out", "old.json").out + workspace.run("attest", "old").err


@pytest.mark.parametrize(("log", "verdict"), [(failed_log(), "rejected"), (cut_log(27), "incomplete")])
def test_a_baseline_that_is_not_qualified_passes_nobody(workspace, log, verdict):
    passing(workspace)
    workspace.collect(candidate="old", log=log)
    gate = speed(workspace)
    assert gate["state"] == "missing"
    assert f"its baseline old is {verdict}" in gate["reason"]
    workspace.run("compare", "old", "new", "--within", "5%", code=3)


def test_a_further_run_of_the_baseline_makes_a_promotion_stale_and_is_said(workspace):
    passing(workspace)
    workspace.run("promote", "new")
    [spare] = measure(workspace, "old", 100.5)
    now = workspace.candidate("new")
    assert (now["verdict"], now["promoted"]) == ("qualified", False)
    made = "more runs were made than the 3 planned: 3 of this candidate and 4"
    assert f"{made} of the baseline; the extra runs count, but retrying until" in now["gates"]["speed"]["reason"]
    workspace.retract(spare, "too quick")
    assert speed(workspace)["reason"].endswith(
        f"{made} (1 retracted) of the baseline; the others count in place of the retracted runs, "
        "so check the reasons for retracting them"
    )
    assert f"retracted by the owner ({workspace.owner[:12]}): too quick" in workspace.run("gates", "new").out


@pytest.mark.parametrize("side", ["old", "new"])
@pytest.mark.parametrize("runs", [1, 3])
def test_a_run_whose_result_has_no_figure_is_not_passed_over(workspace, side, runs):
    passing(workspace, runs)
    run = workspace.collect(candidate=side, log=good_log(27), perf={"error": "timed out"})
    assert (speed(workspace)["state"], run[:8] in speed(workspace)["reason"]) == ("missing", True)
    workspace.retract(run)
    assert speed(workspace)["state"] == "passed"


def test_every_run_that_holds_a_gate_up_is_named_in_one_command(workspace):
    both = f'{NO_SLOWER}", "perf.queue_ms <= baseline.perf.queue_ms'
    text = plan_text(runs=1, require=both).replace("facts.", 'facts.queue_ms = { path = "$.queue_ms" }\nfacts.')
    workspace.run("plan", workspace.write(text, "plan.toml"))
    results = [{"latency_ms": 100, "queue_ms": 1}, {"latency_ms": 100}, {"queue_ms": 1}]
    runs = [
        workspace.collect(candidate=name, log=good_log(at), perf=result | {"at": at})
        for at, (name, result) in enumerate((name, result) for name in ("old", "new") for result in results)
    ]
    [typed] = re.findall("4 runs hold it up in all, and `evidence (.*?)` withdraws them", speed(workspace)["reason"])
    assert sorted(typed.split()[1:-2]) == sorted(runs[at][:8] for at in (1, 2, 4, 5))
    workspace.run(*typed.split())
    assert workspace.verdict("new") == "qualified"


def test_copies_of_one_result_are_one_run_and_one_result_is_not_both_sides(workspace):
    freeze(workspace, runs=3)
    measure(workspace, "old", 100, 101, 102)
    for start in range(3):
        workspace.collect(candidate="new", log=good_log(start), perf=json.dumps({"latency_ms": 99}, indent=start))
    assert "too few results to compare (1, and 3 of the baseline)" in speed(workspace)["reason"]
    measure(workspace, "new", 98, 97)
    assert speed(workspace)["state"] == "passed"
    workspace.collect("--shared", candidate="old", log=good_log(9), perf={"latency_ms": 99})
    assert (speed(workspace)["state"], "stands for both" in speed(workspace)["reason"]) == ("missing", True)


@pytest.mark.parametrize("key", ["max_concurrency", "request_rate", "burstiness"])
def test_benchmarks_of_two_workloads_are_not_compared(workspace, key):
    require = "bench.p99_ttft_ms <= 1.05 * baseline.bench.p99_ttft_ms"
    freeze(workspace, runs=1, require=require, more='[sources.bench]\nformat = "vllm-bench"')
    workspace.collect(candidate="old", log=good_log(0), bench=benchmark(**{key: 64}))
    workspace.collect(candidate="new", log=good_log(1), bench=benchmark(**{key: 1}, p99_ttft_ms=1.0))
    assert (speed(workspace)["state"], f"differ in bench.{key}" in speed(workspace)["reason"]) == ("missing", True)


def test_results_that_share_a_log_are_all_counted_and_that_is_said(workspace):
    require = "perf.latency_ms * engine.max_model_len <= baseline.perf.latency_ms * baseline.engine.max_model_len"
    freeze(workspace, runs=1, require=require)
    measure(workspace, "old", 300, 100, log=good_log(0))
    measure(workspace, "new", 200, log=good_log(1))
    assert speed(workspace)["state"] == "failed"
    freeze(workspace, runs=3)
    measure(workspace, "old", 101, log=good_log(2))
    measure(workspace, "new", 99, log=good_log(3))
    measure(workspace, "new", 98, log=good_log(4))
    assert "some of these runs are of one start" in speed(workspace)["reason"]


def test_a_baseline_that_crashed_is_not_qualified_for_want_of_a_gate_that_binds_it(workspace):
    text = plan_text(1, f"engine.outcome == 'ready'\", \"{NO_SLOWER}")
    frozen = workspace.run("plan", workspace.write(text.replace("[gates.started]", "[gates.started]\nadvisory = true")))
    assert "gates.speed does not apply to the baseline" in frozen.err
    measure(workspace, "old", 100)
    assert workspace.verdict("old") == "qualified"
    workspace.collect(candidate="old", log=failed_log())
    assert (workspace.verdict("old"), "its server failed" in speed(workspace, "old")["reason"]) == ("incomplete", True)


@pytest.mark.parametrize("value", ["n/a", True, [1]])
def test_a_baselines_value_that_is_no_number_fails_nobody(value):
    assert in_memory(FORMS[0], 1, [value], [100])[0].assess().gates["speed"].state == "missing"


def in_two_plans(workspace):
    workspace.run("plan", workspace.write(f'name = "march"\n{candidate("old")}{SOURCE}', "march.toml"))
    freeze(workspace, runs=3, candidates=candidate("new", "march/old"))
    measure(workspace, "old", 100, 101, 102)
    measure(workspace, "new", 100, 101, 102)


def test_a_baseline_in_another_plan_travels_in_traces_and_bundles(workspace):
    in_two_plans(workspace)
    workspace.run("promote", "new")
    here = workspace.candidate("new")
    workspace.run("bundle", "new", "--out", "new.zip")
    workspace.run("verify", "--deep", "--ledger", "new.zip")
    there = workspace.run("gates", "--json", "--ledger", "new.zip").json["candidates"]
    assert there == {"new": here}
    assert (here["promoted"], here["baseline"]["plan"]) == (True, "march")

    workspace.run("project", "--out", "out")
    trace = json.loads((workspace.folder / "out/upgrade/gates.trace.json").read_text())
    for pointer in ("verdict", "gates/speed/state", "gates/speed/against_baseline/0/bounds/1"):
        assert set(here["baseline"]["runs"]) <= set(trace[f"/candidates/new/{pointer}"]["events"])
    for pointer in (f"/candidates/new/gates/speed/runs/0/{key}" for key in ("result", "checks/0/holds")):
        assert trace[pointer]["also"] == "/candidates/new/gates/speed/state"
        behind = workspace.run("explain", "out/upgrade/gates.json", pointer, "--json").json["events"]
        assert [each["id"] for each in behind] == trace[trace[pointer]["also"]]["events"]
    explained = workspace.run("explain", "new", "speed", "--json").json["facts"]
    assert set(here["baseline"]["runs"]) <= {fact["run"] for fact in explained}
    assert " of old, collected" in workspace.run("explain", "new", "speed").out
    workspace.run("report", "new", "--out", "report.html")
    assert "3 runs against 3</small>" in (workspace.folder / "report.html").read_text()


def test_a_bundle_without_the_baselines_bodies_is_not_complete_and_passes_nothing(workspace):
    in_two_plans(workspace)
    workspace.run("bundle", "new", "--out", "new.zip")
    run = workspace.candidate("old")["runs"][0]["id"].encode()
    with (
        zipfile.ZipFile(workspace.folder / "new.zip") as whole,
        zipfile.ZipFile(workspace.folder / "cut.zip", "w") as cut,
    ):
        for name in whole.namelist():
            lines = whole.read(name).splitlines(keepends=True)
            is_log = name.endswith(".events")
            cut.writestr(name, b"".join(e.partition(b"\t")[0] + b"\n" if is_log and run in e else e for e in lines))
    assert workspace.run("verify", "--ledger", "cut.zip", code=None).code != 0
    gates = workspace.run("gates", "--json", "--ledger", "cut.zip", code=3).json
    assert gates["candidates"]["new"]["gates"]["speed"]["state"] == "missing"


def test_a_baseline_whose_plan_reads_the_fact_otherwise_is_not_compared(workspace):
    in_two_plans(workspace)
    other = f'name = "march"\n{candidate("old")}{SOURCE}'.replace("$.latency_ms", "$.result")
    workspace.run("plan", workspace.write(other, "march.toml"))
    workspace.run("reparse", "old")
    assert (speed(workspace)["state"], "defines perf in another way" in speed(workspace)["reason"]) == ("missing", True)


def test_baselines_that_lead_in_a_circle_across_plans_pass_nobody(workspace):
    in_two_plans(workspace)
    freeze(workspace, runs=3, name="march", candidates=candidate("old", "upgrade/new"))
    assert [speed(workspace, name)["state"] for name in ("old", "new")] == ["missing"] * 2
    workspace.run("bundle", "new", "--out", "new.zip")


def test_a_source_named_baseline_is_read_as_it_always_was(workspace):
    text = plan_text(1, "baseline.latency_ms <= 5", candidates=candidate("a")).replace(
        "sources.perf", "sources.baseline"
    )
    workspace.run("plan", workspace.write(text))
    workspace.collect(log=good_log(), baseline={"latency_ms": 4})
    assert workspace.verdict() == "qualified"


OLD = candidate("old")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"candidates": OLD + candidate("new")}, "gates.speed: it compares with a baseline, and no candidate"),
        ({"candidates": OLD + candidate("new", "old") + candidate("third")}, "candidates.third: the gate speed"),
        ({"candidates": OLD + candidate("new", "odl")}, "the nearest is 'old'"),
        ({"candidates": OLD + candidate("new", "new")}, "it must be another candidate"),
        ({"candidates": candidate("old", "new") + candidate("new", "upgrade/old")}, "circle: old -> new -> old"),
        ({"candidates": candidate("new", "march/old")}, "the ledger has no march/old"),
        ({"candidates": OLD + OLD.replace(".old", ".new") + 'baseline = "old"\n'}, "such as `engine_version`"),
        ({"require": NO_SLOWER.replace("baseline.", "")}, "the baseline's is baseline.perf.latency_ms"),
        ({"require": NO_SLOWER + "x"}, "nothing in the plan produces 'perf.latency_msx'"),
        ({"require": "baseline.perf.latency_ms < 5"}, "reads nothing of the candidate"),
        ({"require": "perf.latency_ms-baseline.perf.latency_ms < 5"}, "put spaces around the minus"),
        ({"top": 'objective = { minimize = "baseline.perf.latency_ms" }'}, "objective: it ranks each"),
    ],
)
def test_a_plan_that_cannot_be_compared_is_refused(workspace, keys, message):
    assert message in workspace.refused("plan", workspace.write(plan_text(**keys)))


@pytest.mark.parametrize(("side", "latencies"), [("new", (300, 301)), ("old", (30, 31))])
def test_closing_a_log_does_not_hide_the_runs_that_stand_against_a_bound(workspace, side, latencies):
    passing(workspace)
    other = team.join(workspace, "other")
    late = measure(other, side, *latencies)
    workspace.run("writer", "revoke", other.origin, "--reason", "it left")
    team.merge(workspace, other)
    assert workspace.verdict("new") == "incomplete"
    for run in late:
        workspace.retract(run)
    assert workspace.verdict("new") == "qualified"


def test_rival_revisions_that_swap_the_baseline_can_be_judged_and_qualify_nobody(workspace):
    passing(workspace, 1)
    other = team.join(workspace, "other", "approver")
    freeze(workspace, runs=2)
    freeze(other, runs=1, candidates=candidate("old", "new") + candidate("new"))
    team.merge(workspace, other)
    assert [workspace.verdict(name) for name in ("old", "new")] == ["incomplete"] * 2


def test_a_plans_run_mode_holds_for_a_baseline_in_another_plan():
    events, _ = in_memory(FORMS[0], 1, [100], [100])
    identities = events.assess().baseline.identities
    assert [Sample.of(identities, ["score.ms"], mode).results for mode in ("asserted", "launched")] == [1, 0]


def test_a_log_that_stands_for_both_sides_is_said(workspace):
    freeze(workspace, runs=1)
    for name in ("old", "new"):
        measure(workspace, name, 100, log=good_log())
    assert "one start's log was collected for both sides" in speed(workspace)["reason"]


@pytest.mark.parametrize(("workload", "state"), [("long", "passed"), ("short", "missing")])
def test_a_baseline_in_another_plan_must_have_run_the_same_harness(workspace, workload, state):
    def run(plan, name, workload, baseline=None, gate=""):
        result = """printf '{"latency_ms": 100, "process": %s}' $$ > out.json"""
        harness = {"kind": "command", "command": ["sh", "-c", result, workload], "output": "out.json", "source": "perf"}
        table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in harness.items())
        server = json.dumps([*SERVER, "--port", "{port}", "--model", "{model}"])
        text = f'name = "{plan}"\n{candidate(name, baseline)}command = {server}\n{SOURCE}{gate}[probes.bench]\n{table}'
        workspace.run("run", workspace.write(text, f"{plan}.toml"), code=None)

    run("march", "old", "long", gate='[gates.measured]\nrequire = ["perf.latency_ms > 0"]\n')
    run("upgrade", "new", workload, "march/old", f'[gates.speed]\nrequire = ["{NO_SLOWER}"]\n')
    assert speed(workspace)["state"] == state
    assert ("defines bench in another way" in speed(workspace)["reason"]) == (state == "missing")
