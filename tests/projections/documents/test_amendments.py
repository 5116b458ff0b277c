import json

from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, failed_log, files_under, good_log, plan_text

LOWERED = STARTED + GOOD_SCORE.replace(">= 10", ">= 1")


def test_a_change_before_any_evidence_is_no_amendment(workspace):
    workspace.plan()
    workspace.plan(LOWERED)
    workspace.collect(log=good_log(), score={"value": 5})
    assert (workspace.verdict(), workspace.candidate()["amended"]) == ("qualified", False)


def test_a_change_after_evidence_is_shown_with_what_changed_even_once_undone(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 5})
    workspace.plan(LOWERED)
    assert (workspace.verdict(), workspace.candidate()["amended"]) == ("qualified", True)
    assert 'gates.good.require  ["score.value >= 10"] -> ["score.value >= 1"]' in workspace.run("gates").out
    workspace.plan()
    assert (workspace.verdict(), workspace.candidate()["amended"]) == ("rejected", True)


def test_comments_layout_and_defaults_change_nothing(workspace):
    workspace.plan()
    before = files_under(workspace.ledger)
    assert "unchanged" in workspace.plan(GOOD_SCORE + "runs = 1  # once\n" + STARTED, CANDIDATE + 'engine = "vLLM"').out
    assert files_under(workspace.ledger) == before


def test_a_changed_recipe_inherits_no_pass_and_shows_its_forerunner(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    old = workspace.candidate()["id"]
    workspace.plan(candidate=CANDIDATE + 'env.VLLM_USE_V1 = "1"')
    held = workspace.candidate()
    assert (held["verdict"], held["runs"], held["amended"]) == ("incomplete", [], True)
    assert [(each["id"], each["verdict"]) for each in held["earlier_recipes"]] == [(old, "qualified")]
    assert f"earlier recipe  {old[:8]} qualified on 1 run" in workspace.run("gates", code=3).out


def test_a_new_name_sheds_no_failure(workspace):
    workspace.plan()
    workspace.collect(log=failed_log())
    workspace.run("plan", workspace.write(plan_text().replace("[candidates.a]", "[candidates.b]")))
    workspace.collect(candidate="b", log=good_log(), score={"value": 12})
    assert workspace.verdict("b") == "rejected"


def test_a_candidate_taken_out_of_the_plan_stays_in_sight(workspace):
    workspace.plan()
    workspace.collect(log=failed_log())
    workspace.run(
        "plan", workspace.write(plan_text(candidate='model = "some/other"').replace("[candidates.a]", "[candidates.b]"))
    )
    workspace.run("project", "--out", "out")
    projected = json.loads((workspace.folder / "out/trial/gates.json").read_bytes())
    for document in (workspace.run("gates", "--json", code=3).json, projected):
        assert [(each["name"], each["verdict"]) for each in document["plans"]["trial"]["withdrawn"]] == [
            ("a", "rejected")
        ]


def test_a_recipes_runs_under_another_plan_are_listed_and_do_not_count(workspace):
    workspace.plan()
    workspace.collect(log=failed_log())
    workspace.plan(name="retrial")
    assert "could be retrial/a or trial/a" in workspace.refused("gates", "a")
    workspace.collect(candidate="retrial/a", log=good_log(), score={"value": 12})
    held = workspace.candidate("retrial/a")
    assert (held["verdict"], held["amended"]) == ("qualified", False)
    assert [(each["plan"], each["verdict"]) for each in held["other_plans"]] == [("trial", "rejected")]
    assert list(workspace.run("gates", "--json", code=1).json["candidates"]) == ["retrial/a", "trial/a"]


def test_a_credential_is_no_part_of_a_candidates_id(workspace):
    ids = []
    for secret in ("first-secret-value", "second-secret-value"):
        workspace.plan(
            candidate=CANDIDATE + f'env.HF_TOKEN = "{secret}"\ncommand = [\n"vllm",\n"--api-key",\n"{secret}x"]'
        )
        ids.append(workspace.candidate()["id"])
    assert ids[0] == ids[1]
    assert not any(b"secret-value" in data for data in files_under(workspace.ledger).values())
    workspace.run("verify", "--deep")


def test_a_failure_that_an_amendment_does_away_with_is_still_told(workspace):
    workspace.plan()
    workspace.collect(log=good_log(0), score={"value": 1})
    workspace.run("plan", workspace.write(plan_text().replace("score", "bench")))
    workspace.collect(log=good_log(1), bench={"value": 11})
    assert [each["verdict"] for each in workspace.candidate()["before_amendments"]] == ["rejected"]
    assert "it would be rejected on these runs under the plan as it was before" in workspace.run("gates").out


def test_another_plans_verdict_is_the_one_it_gives_now(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.run(
        "plan", workspace.write(plan_text().replace("[candidates.a]", "[candidates.z]").replace(">= 10", ">= 99"))
    )
    workspace.plan(name="other")
    assert [(each["name"], each["verdict"]) for each in workspace.candidate()["other_plans"]] == [("z", "rejected")]


def test_how_a_server_is_launched_is_amended_without_being_published(workspace):
    workspace.plan()
    workspace.collect(log=good_log())
    workspace.plan(
        candidate=CANDIDATE + 'image = "private.example/x"\nentrypoint = ["/private/start"]\ngpus = ["GPU-private"]'
    )
    workspace.run("project", "--out", "out")
    assert b"private" not in (workspace.folder / "out/trial/gates.json").read_bytes()
    assert "/private/start" in workspace.run("gates", code=3).out
