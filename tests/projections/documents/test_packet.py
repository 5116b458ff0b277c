import json
import shutil

import pytest

from ledger.events.bodies.reviews import ReviewRecorded
from ledger.schemas import workflow
from ledger.verify.verification import verified_history
from tests.support.reviews import BLOCKER, packets, review, review_file
from tests.support.shared_data import SHARED, needs_shared
from tests.support.team import join
from tests.support.workspace import CANDIDATE, GOOD_SCORE, MODEL, SNAPSHOT, STARTED, failed_log, good_log

TWO = f'{CANDIDATE}[candidates.b]\nmodel = "org/other"\n'


def state(workspace):
    _, strict = packets(workspace)
    return strict["recommendation"], strict["gate_state"], strict["human_gate_required"], strict["promoted"]


@pytest.fixture
def qualified(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    return workspace


def test_a_plan_alone_has_a_packet_that_invents_no_reviewer(workspace):
    workspace.plan()
    loose, _ = packets(workspace)
    request = loose["request"]
    assert [request[key] for key in ("scope", "reviewed_at", "implementing_model", "reviewer_model")] == [None] * 4
    assert (request["independence"], request["evaluated_model"]) == ("no review is recorded", MODEL)
    assert (loose["targets"][0]["hardware"], loose["targets"][0]["runtime"]) == (None, "vllm (declared)")
    assert loose["recommendation"]["promotion"] == "do not promote"
    assert state(workspace) == ("needs_more_data", "blocked", True, False)


def test_passing_is_not_promotion_and_a_promotion_goes_stale(qualified):
    assert state(qualified) == ("promote", "human_required", True, False)
    qualified.run("promote", "a")
    assert state(qualified) == ("promote", "not_required", False, True)
    for out in ("review", "strict"):
        qualified.run("import", f"{out}/trial/packet.json", "--as", out)
    qualified.collect(log=good_log(1), score={"value": 13})
    assert state(qualified) == ("promote", "human_required", True, False)
    loose, strict = packets(qualified)
    assert [each["stale"] for each in strict["targets"]["a"]["promotions"]] == [True]
    assert loose["targets"][0]["disposition"] == "qualified; its promotion is stale"
    assert workflow.PROMOTION_TOOL not in json.dumps([loose, strict])


def test_a_failure_its_retraction_an_amendment_and_a_pruning_are_all_shown(qualified):
    run = qualified.collect(log=failed_log(1))
    assert state(qualified) == ("do_not_promote", "blocked", True, False)
    qualified.retract(run, "a stray job")
    qualified.plan(STARTED + GOOD_SCORE.replace("10", "5"))
    qualified.run("prune", "a", "--reason", "too slow")
    loose, strict = packets(qualified)
    assert strict["recommendation"] == "do_not_promote"
    for target, plan in ((loose["targets"][0], loose["artifacts"]["plan"]), (strict["targets"]["a"], strict["plan"])):
        assert (target["retracted"][0]["reason"], target["pruned"][0]["reason"]) == ("a stray job", "too slow")
        assert (target["amended"], plan["amendments"][0]["changes"][0]["after"]) == (True, ["score.value >= 5"])
    assert [tool["error"] for tool in strict["tools_used"]] == [None, "retracted: a stray job"]


@pytest.mark.parametrize(
    ("change", "recommendation"),
    [({}, "blocked"), ({"severity": "high"}, "promote"), ({"classification": "plausible"}, "promote")],
)
def test_only_a_confirmed_blocking_finding_blocks(qualified, change, recommendation):
    review(qualified, {**BLOCKER, **change})
    assert (state(qualified)[0], qualified.verdict()) == (recommendation, "qualified")


def test_a_blocker_stands_until_a_review_of_that_candidate_supersedes_it(qualified):
    qualified.plan(candidate=TWO)
    first = review(qualified, BLOCKER)["event"]
    review(qualified, reviewer="model three")
    review(qualified, supersedes=first, candidates=["b"])
    targets = packets(qualified)[1]["targets"]
    assert (targets["a"]["blocked_by"], targets["b"]["blocked_by"]) == ([f"F1 of review {first[:8]}"], [])
    last = review(qualified, supersedes=first[:8], candidates=["a"])["event"]
    _, strict = packets(qualified)
    assert (strict["recommendation"], strict["recommended"]) == ("promote", ["a"])
    assert (strict["findings"][0]["finding"], strict["reviews"][0]["superseded_by"][-1]) == (BLOCKER["finding"], last)


def test_an_operator_can_block_and_cannot_lift_a_block(qualified):
    operator = join(qualified, "operator")
    first = review(operator, BLOCKER)["event"]
    assert "approver" in operator.refused("review", review_file(operator, supersedes=first))
    writer = operator.writer()
    [earlier] = verified_history(writer.folder).of(ReviewRecorded)
    with writer.commit() as commit:
        commit.add(earlier.body.model_copy(update={"findings": [], "supersedes": first}))
    assert state(operator)[0] == "blocked"


def test_a_bundle_gives_the_packet_of_its_own_candidates(qualified):
    qualified.plan(candidate=TWO)
    qualified.plan(name="second", candidate='model = "org/third"\n')
    review(qualified, BLOCKER, plan="trial")
    qualified.run("bundle", "trial/a", "--out", "a.zip")
    shutil.unpack_archive(qualified.folder / "a.zip", qualified.folder / "unpacked")
    qualified.run("project", "--ledger", "unpacked", "--out", "out", "--strict")
    strict = json.loads((qualified.folder / "out/trial/packet.json").read_bytes())
    assert (list(strict["targets"]), strict["recommendation"]) == (["a"], "blocked")


@pytest.mark.parametrize(("candidates", "blocked"), [([], True), (["a"], False)])
def test_a_blocker_of_the_whole_plan_holds_for_a_new_recipe(qualified, candidates, blocked):
    review(qualified, BLOCKER, candidates=candidates)
    qualified.plan(candidate=CANDIDATE + "settings.seed = 1\n")
    _, strict = packets(qualified)
    assert (bool(strict["targets"]["a"]["blocked_by"]), strict["reviews"][0]["plan_changed_since"]) == (blocked, True)


def test_a_reference_is_traced_to_its_line_and_a_self_review_is_called_so(qualified):
    qualified.write("one\ntwo\n", "notes.txt")
    told = review(qualified, {**BLOCKER, "references": ["notes.txt:2"]}, reviewer="Model One")
    loose, _ = packets(qualified)
    assert loose["request"]["independence"].startswith("not independent")
    assert loose["artifacts"]["findings_summary"][0]["resolved_references"] == [f"{told['references'][0]['object']}:2"]
    pointer = "/artifacts/findings_summary/0/references/0"
    assert "> 2 | two" in qualified.run("explain", "review/trial/packet.json", pointer).out


@pytest.mark.parametrize(
    "keys",
    [
        {"name": "voice-tts"},
        {"candidate": f'{CANDIDATE}[candidates.fast_STT]\nmodel = "org/other"\n'},
        {"gates": STARTED.replace("started", "realtime")},
    ],
)
def test_the_strict_packet_holds_where_a_name_speaks_of_voice(workspace, keys):
    workspace.plan(**keys)
    assert packets(workspace, keys.get("name", "trial"))[1]["artifacts"] == []


def test_a_pin_is_a_source_and_no_private_path_is_published(workspace):
    (workspace.folder / "private-weights").mkdir()
    workspace.write("{}", "private-weights/config.json")
    workspace.write("weights", "private-weights/model.safetensors")
    workspace.plan(candidate=f'{CANDIDATE}[candidates.b]\nmodel = "{workspace.folder}/private-weights"\n')
    workspace.collect(log=good_log().replace(SNAPSHOT, "/srv/someone/m"))
    workspace.run("pin", workspace.folder / "private-weights")
    loose, strict = packets(workspace)
    [pin] = strict["targets"]["b"]["pins"]
    assert loose["artifacts"]["primary_sources"] == [pin["locator"]]
    assert not any(path in json.dumps([loose, strict]) for path in (str(workspace.folder), "/srv/someone"))


@needs_shared
def test_the_review_dialect_has_the_keys_of_the_public_packet(qualified):
    public = json.loads((SHARED / "data/documents/operator-workflow/2026-09-24-context-plan-review.json").read_bytes())
    probe = {"axis": "drift", "concrete_input_or_state": "a restart", "classification": "refuted"}
    review(qualified, BLOCKER, breakage_probes=[probe])
    ours, _ = packets(qualified)
    assert [(key, type(value)) for key, value in ours.items()] == [(key, type(value)) for key, value in public.items()]
    for part in (
        lambda packet: packet["request"],
        lambda packet: packet["targets"][0],
        lambda packet: packet["breakage_probes"][0],
        lambda packet: packet["artifacts"]["findings_summary"][0],
    ):
        assert part(public).keys() <= part(ours).keys()
