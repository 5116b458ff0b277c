"""What a packet says to do next, and what it calls success and failure."""

import re
import shlex

import pytest

from collectors.parsers.records import server_record
from evidence_ledger.record.live.starts import MOST_STARTS
from ledger.plan.comparison import TURNED
from projections.documents.packet import conditions, gathering
from tests.support import baselines
from tests.support.baselines import candidate, freeze, measure
from tests.support.fitting import DENSE
from tests.support.reviews import BLOCKER, packets, review
from tests.support.workspace import CANDIDATE, GOOD_SCORE, SNAPSHOT, STARTED, cut_log, failed_log, good_log

LIVE = CANDIDATE + 'command = "vllm serve {model} --port {port}"\n'
ATTACHED = CANDIDATE + 'url = "http://127.0.0.1:8000"\n'
KEYS = ("branch_order", "success_condition", "failure_condition")


def advice(workspace, plan="trial"):
    """The strict packet, once both dialects are seen to agree."""
    loose, strict = packets(workspace, plan)
    assert [loose["recommendation"][key] for key in KEYS] == [strict[key] for key in KEYS]
    return strict


def order(workspace, plan="trial"):
    """By name and in their order, each candidate's next step and the words for it."""
    strict = advice(workspace, plan)
    entries = dict(entry.split(": ", 1) for entry in strict["branch_order"])
    assert sorted(entries) == sorted(strict["targets"])
    return {name: (strict["targets"][name]["next_step"], words) for name, words in entries.items()}


def actions(workspace, plan="trial"):
    return [(name, action) for name, (action, _) in order(workspace, plan).items()]


def others(*names):
    return CANDIDATE + "".join(map(candidate, names))


def test_candidates_come_in_the_order_of_what_they_need(workspace):
    workspace.plan(candidate=others("pruned", "blocked", "untried", "half", "good"))
    workspace.collect(log=failed_log())
    workspace.run("prune", "pruned", "--reason", "too large")
    for at, name in enumerate(("blocked", "good")):
        workspace.collect(candidate=name, log=good_log(at), score={"value": 12 + at})
    workspace.collect(candidate="half", log=good_log(2))
    blocker = review(workspace, BLOCKER, candidates=["blocked"])["event"][:8]
    assert actions(workspace) == [
        ("good", "promote"),
        ("half", "collect"),
        ("untried", "collect"),
        ("blocked", "review"),
        ("pruned", "none"),
        ("a", "none"),
    ]
    found = order(workspace)
    assert found["half"][1] == (
        "the gate good is missing (no evidence of score.value). "
        "Next: `evidence collect trial/half log=FILE score=FILE`."
    )
    assert f"supersede the review {blocker}" in found["blocked"][1]
    assert "it is pruned: too large" in found["pruned"][1]
    assert "started is failed (engine.outcome is 'failed'" in found["a"][1]
    assert [name for name, (_, words) in found.items() if "evidence promote" in words] == ["good"]


def test_doing_as_it_says_leads_to_a_promotion(workspace):
    workspace.plan(STARTED + GOOD_SCORE + "runs = 2\n")
    workspace.collect(log=cut_log(9))
    taken = []
    for turn in range(5):
        action, words = order(workspace)["a"]
        taken.append(action)
        if command := re.search("`evidence (.*?)`", words):
            files = {"log=FILE": good_log(turn), "score=FILE": {"value": 12 + turn}}
            given = shlex.split(command[1])
            workspace.run(*(w.replace("FILE", workspace.write(files[w])) if w in files else w for w in given))
    assert (taken, workspace.candidate()["promoted"]) == (["settle", "collect", "collect", "promote", "none"], True)


@pytest.mark.parametrize(
    ("keys", "action", "words"),
    [
        ({"candidate": LIVE, "gates": STARTED + "runs = 3\n"}, "run", "`evidence run plan.toml a --repeat 3`."),
        ({"candidate": LIVE}, "collect", "`evidence collect trial/a log=FILE score=FILE`."),
        ({"candidate": LIVE, "gates": STARTED, "top": 'run_mode = "asserted"'}, "collect", "trial/a log=FILE`."),
        ({"gates": STARTED, "top": 'run_mode = "launched"'}, "amend", "how to start or reach"),
        (
            {"candidate": LIVE, "gates": GOOD_SCORE + STARTED + '[gates.ram]\nrequire = ["host.peak_ram_gib <= 4"]\n'},
            "run",
            "`evidence run plan.toml a`, and `evidence collect trial/a log=FILE score=FILE`.",
        ),
        (
            {"candidate": LIVE, "gates": '[gates.both]\nrequire = ["host.peak_ram_gib <= 4", "score.value > 1"]\n'},
            "amend",
            "one run must give both host.peak_ram_gib, which takes `run`, and score.value",
        ),
        ({"candidate": LIVE, "top": 'run_mode = "launched"'}, "amend", "no launched run of it gives score.value"),
        ({"candidate": LIVE, "gates": STARTED + "runs = 101\n"}, "run", f"--repeat {MOST_STARTS}`"),
        ({"gates": STARTED, "top": 'objective = { maximize = "score.value" }'}, "collect", "log=FILE score=FILE`."),
        ({"candidate": ATTACHED, "gates": STARTED}, "run", "`evidence run plan.toml a`."),
        ({"candidate": ATTACHED, "gates": STARTED + "runs = 2\n"}, "run", "a` after each of 2 restarts of its server"),
        (
            {"candidate": ATTACHED, "gates": '[gates.light]\nrequire = ["engine.weights_gib < 9"]\n'},
            "collect",
            "`evidence collect trial/a log=FILE`.",
        ),
    ],
)
def test_the_command_is_one_that_can_bring_what_is_lacking(workspace, keys, action, words):
    workspace.plan(**keys)
    found = order(workspace)["a"]
    assert (found[0], words in found[1]) == (action, True), found


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"log": good_log(), "score": {"other": 1}}, "did not report score.value"),
        ({"log": good_log().replace(SNAPSHOT, "/srv/someone/m"), "score": {"value": 12}}, "its model is a local path"),
    ],
    ids=["silent", "unidentified"],
)
def test_no_further_run_is_asked_for_where_none_would_help(workspace, files, cause):
    workspace.plan()
    run = workspace.collect(**files)
    action, words = order(workspace)["a"]
    assert (action, cause in words, f"evidence retract {run[:8]}" in words) == ("settle", True, True), words
    assert "/srv/" not in words


def test_an_erased_review_is_the_cause_that_is_named(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.run("redact", review(workspace)["event"], "--reason", "a leak", "--yes")
    action, words = order(workspace)["a"]
    assert (action, "was redacted" in words, "no run makes up" in words) == ("settle", True, True)


def test_a_review_with_findings_is_to_be_read_before_promoting(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    event = review(workspace, {**BLOCKER, "severity": "high"})["event"]
    assert f"read the review {event[:8]}, then have an approver" in order(workspace)["a"][1]


def test_a_forecast_moves_a_candidate_up_or_down_until_its_pruning_is_retracted(workspace):
    def sized(size):
        return f'{CANDIDATE}settings = {{ dtype = "float32", max_model_len = 512, kv_cache_memory_bytes = {size} }}\n'

    workspace.plan(STARTED, f"{sized(2**23)}{candidate('unknown')}[candidates.roomy]\n{sized(2**28)}")
    assert [*order(workspace)] == ["a", "unknown", "roomy"]
    workspace.run("fit", "a", "roomy", "--config", workspace.write(DENSE), code=None)
    assert actions(workspace) == [("roomy", "collect"), ("unknown", "collect"), ("a", "prune")]
    assert "its last forecast is benchmark-survivor" in order(workspace)["roomy"][1]
    [forecast] = (each["id"] for each in workspace.events("facts.modeled") if "infeasible" in str(each["body"]))
    explained = workspace.run("explain", "strict/trial/packet.json", "/branch_order/2").out
    assert forecast[:8] in explained

    workspace.run(*shlex.split(re.search("`evidence (.*?)`", order(workspace)["a"][1])[1]), code=None)
    assert actions(workspace)[-1] == ("a", "none")
    workspace.retract(workspace.candidate()["pruned"][0]["event"])
    assert actions(workspace)[-1] == ("a", "collect")


@pytest.mark.parametrize(("goal", "names"), [("minimize", ["low", "high"]), ("maximize", ["high", "low"])])
def test_the_objective_orders_those_that_are_under_way(workspace, goal, names):
    candidates, top = "".join(map(candidate, ("none", "low", "high"))), f'objective = {{ {goal} = "perf.latency_ms" }}'
    freeze(workspace, runs=2, require="perf.latency_ms >= 10", top=top, candidates=candidates)
    for name, latency in (("low", 100), ("high", 200)):
        measure(workspace, name, latency)
    found = order(workspace, "upgrade")
    assert ([*found], "perf.latency_ms is 100 ms so far" in found["low"][1]) == ([*names, "none"], True)
    for name, latency in (("low", 101), ("high", 201)):
        measure(workspace, name, latency)
    assert actions(workspace, "upgrade") == [(names[0], "promote"), ("none", "collect"), (names[1], "none")]


def test_a_qualified_candidate_without_the_objective_is_to_be_measured(workspace):
    workspace.plan(STARTED, top='objective = { maximize = "score.value" }')
    workspace.collect(log=good_log())
    action, words = order(workspace)["a"]
    assert (action, "no value for the objective" in words, "score=FILE" in words) == ("collect", True, True)


def test_a_baseline_comes_first_and_its_runs_are_asked_for(workspace):
    freeze(workspace, runs=2, candidates=candidate("new", "old") + candidate("old"))
    measure(workspace, "new", 100, 101)
    found = order(workspace, "upgrade")
    assert [(name, action) for name, (action, _) in found.items()] == [("old", "collect"), ("new", "wait")]
    assert "it is the baseline of new" in found["old"][1]
    assert "`evidence collect upgrade/old log=FILE perf=FILE` for each of 2 starts" in found["old"][1]
    measure(workspace, "old", 100)
    action, words = order(workspace, "upgrade")["new"]
    assert (action, words.partition("Next: ")[2]) == (
        "collect",
        "for its baseline, `evidence collect upgrade/old log=FILE perf=FILE`.",
    )


def test_a_rejected_baseline_takes_an_amendment_and_a_rollback_is_named_with_its_verdict(workspace):
    freeze(workspace, candidates=candidate("old") + 'rollback = "new"\n' + candidate("new", "old"))
    workspace.collect(candidate="old", log=failed_log())
    found = order(workspace, "upgrade")
    assert (found["new"][0], "its baseline old is rejected" in found["new"][1]) == ("amend", True)
    assert "its rollback is new, which is incomplete" in found["old"][1]
    assert advice(workspace, "upgrade")["failure_condition"].endswith("The rollback for old is new.")


def test_a_gate_within_the_noise_is_not_to_be_retried(workspace):
    freeze(workspace, runs=3)
    measure(workspace, "old", 100, 101, 102)
    measure(workspace, "new", 99, 104, 112)
    action, words = order(workspace, "upgrade")["new"]
    assert (action, "within the noise" in words, "evidence collect" in words) == ("amend", True, False)


def test_the_conditions_are_the_binding_gates_and_their_opposites(workspace):
    advisory = '[gates.nice]\nrequire = ["score.value >= 99"]\nadvisory = true\n'
    good = '[gates.good]\nrequire = ["10 <= score.value", "score.value < 50"]\nruns = 3\nallowed_failures = 1\n'
    workspace.plan(STARTED + good + advisory, top='objective = { minimize = "score.value" }\nrun_mode = "asserted"')
    _, success, failure = map(advice(workspace).get, KEYS)
    assert "(started: engine.outcome == 'ready'; good: 10 <= score.value and score.value < 50, in 3 runs)" in success
    assert ("Only collected runs pass" in success, "the lowest score.value" in success) == (True, True)
    assert (
        "(started: engine.outcome != 'ready'; good: score.value < 10 or score.value >= 50, in more than 1 run)"
    ) in failure
    assert "99" not in success + failure


@pytest.mark.parametrize(("runs", "ending"), [(2, ")"), (3, " by more than the noise)")])
def test_a_bound_on_a_baseline_fails_only_beyond_the_noise(workspace, runs, ending):
    freeze(workspace, runs=runs)
    _, success, failure = map(advice(workspace, "upgrade").get, KEYS)
    assert (baselines.NO_SLOWER in success, "Its baseline must be qualified" in success) == (True, True)
    assert f"{baselines.NO_SLOWER}{ending[:-1]}, in {runs} runs against {runs} of its baseline)" in success
    assert baselines.NO_SLOWER.replace("<=", ">") + ending in failure


def test_an_attached_run_is_asked_for_what_a_server_tells():
    assert {fact for fact in server_record.FORMAT.facts if fact.startswith("engine.")} == gathering.TOLD_BY_A_SERVER


def test_strict_identity_asks_for_the_file_that_shows_the_rest(workspace):
    workspace.plan(STARTED, CANDIDATE + 'hardware = { gpu = "L4" }\n', top='identity = "strict"')
    asked = "`evidence collect trial/a log=FILE gpu=FILE`."
    assert order(workspace)["a"][1].endswith(asked)
    assert "are of the planned setup, together show all" in advice(workspace)["success_condition"]
    logs = [
        good_log(at).replace("device_config=cpu", "device_config=cuda").replace("CPU KV", "GPU KV") for at in (0, 1)
    ]
    workspace.collect(log=logs[0])
    action, words = order(workspace)["a"]
    assert (action, words.endswith(asked)) == ("collect", True)
    workspace.collect(log=logs[1], gpu="index, name, memory.total [MiB]\n0, NVIDIA L4, 23034 MiB\n")
    assert actions(workspace) == [("a", "promote")]


def test_a_baseline_in_another_plan_is_named_with_its_plan(workspace):
    freeze(workspace, runs=1)
    freeze(workspace, runs=1, name="later", candidates=candidate("newest", "upgrade/old"))
    assert "qualify its baseline upgrade/old; then" in order(workspace, "later")["newest"][1]


def test_a_finding_that_blocks_the_baseline_is_to_be_read_before_promoting(workspace):
    freeze(workspace, runs=1)
    measure(workspace, "old", 100)
    measure(workspace, "new", 99)
    event = review(workspace, BLOCKER, candidates=["old"])["event"][:8]
    action, words = order(workspace, "upgrade")["new"]
    assert (action, f"its baseline old is blocked by F1 of review {event}" in words) == ("promote", True)
    assert f"read the review {event}, then" in words


def test_so_is_a_review_with_only_breakage_probes(workspace):
    workspace.plan(STARTED)
    workspace.collect(log=good_log())
    probe = {"axis": "drift", "concrete_input_or_state": "another driver", "classification": "confirmed"}
    assert f"read the review {review(workspace, breakage_probes=[probe])['event'][:8]}" in order(workspace)["a"][1]


@pytest.mark.parametrize("sign", TURNED)
def test_every_sign_has_its_opposite(sign):
    opposite = conditions.NEGATED[sign]
    assert (opposite != sign, conditions.NEGATED[opposite]) == (True, sign)
