import shutil
from itertools import chain, count, permutations
from unittest import mock

import pytest

from ledger.events.bodies.plans import PlanFrozen
from ledger.events.bodies.runs import FactsObserved, RunFinished, RunStarted
from ledger.events.bodies.trust import OwnerRotated
from tests.support.team import answers, clone, join, merge, projected, unscrupulous
from tests.support.workspace import GOOD_SCORE, STARTED, Workspace, failed_log, good_log, plan_text

LOWERED = STARTED + GOOD_SCORE.replace(">= 10", ">= 1")
PASSING = {"log": good_log(), "score": {"value": 12}}
NOTE = '{"kind": "x.note", "body": {}}'


@pytest.fixture
def owner(workspace):
    workspace.plan()
    return workspace


def test_three_writers_merged_in_every_order_give_the_same_bytes(owner):
    team = [owner, join(owner, "one"), join(owner, "two", "approver")]
    merge(team[1], owner)
    bad = team[2].collect(log=failed_log())
    team[2].retract(bad)
    for at, workspace in enumerate(team):
        workspace.collect(log=good_log(at), score={"value": 20 + at})
        workspace.plan(name="second")
    results = []
    for at, (first, *others) in enumerate(permutations(team)):
        merged = clone(first, f"order-{at}")
        merge(merged, *others)
        results.append(projected(merged))
    assert all(result == results[0] for result in results)
    held = merged.candidate("trial/a")
    assert (held["verdict"], len(held["runs"]), len({run["log"] for run in held["runs"]})) == ("qualified", 4, 3)
    assert merged.candidate("second/a")["doubts"] == []
    merged.run("verify", "--trust", owner.owner, "--deep")


def test_writers_are_listed_and_sign_with_their_own_keys(owner):
    operator = join(owner, "bench")
    operator.collect(**PASSING)
    merge(owner, operator)
    listed = owner.run("writer", "list", "--json").json["writers"]
    assert [(each["role"], each["name"], each["events"], each["yours"]) for each in listed] == [
        ("owner", None, 3, True),
        ("operator", "bench", 5, False),
    ]
    assert owner.run("explain", "a", "score.value", "--json").json["facts"][0]["signer"] == operator.key
    assert answers(operator.run("verify", "--json", code=3))["trusted"] == "inconclusive"
    assert "Nothing changed" in owner.run("writer", "add", operator.key).out
    assert "for good" in owner.refused("writer", "add", operator.key, "--role", "approver")


def test_a_key_that_is_not_listed_yet_cannot_write_and_is_reported(owner):
    newcomer = clone(owner, "newcomer")
    assert "evidence writer add log-" in newcomer.run("writer", "new").out
    assert "is listed in it" in newcomer.refused("append", stdin=NOTE)
    assert "has not listed" in newcomer.run("gates", code=3).err


def test_a_key_can_come_from_the_environment(owner, tmp_path, monkeypatch):
    operator = join(owner, "ci")
    [key] = operator.home.glob("keys/*.pem")
    monkeypatch.setenv("EVIDENCE_KEY", key.read_text())
    operator.run("append", stdin=NOTE, home=tmp_path / "fresh")
    assert operator.events("x.*")[0]["log"] == operator.origin
    assert not list((tmp_path / "fresh").rglob("*.pem"))
    monkeypatch.setenv("EVIDENCE_KEY", "not a key")
    assert "EVIDENCE_KEY is not" in operator.refused("append", stdin=NOTE)


def test_an_operator_is_refused_whatever_could_remove_a_failure(owner):
    operator = join(owner, "operator")
    run = operator.collect(log=good_log(), score={"value": 5})
    operator.write(owner.folder.joinpath("plan.toml").read_text().replace(">= 10", ">= 1"), "lowered.toml")
    digest = operator.candidate()["runs"][0]["sources"]["score"]["object"]
    for command in (
        ["retract", run, "--reason", "no"],
        ["plan", "lowered.toml"],
        ["reparse"],
        ["prune", "a", "--reason", "no"],
        ["promote", "a"],
        ["redact", digest, "--reason", "no", "--yes"],
        ["writer", "add", operator.key, "--role", "approver"],
        ["writer", "revoke", "operator", "--reason", "no"],
        ["owner", "rotate"],
    ):
        assert "your key's role is operator" in operator.refused(*command)


def test_an_operators_own_retraction_counts_for_nothing_and_fails_verification(owner):
    operator = join(owner, "operator")
    run = operator.collect(log=failed_log())
    operator.collect(**PASSING)
    with unscrupulous():
        operator.retract(run)
    merge(owner, operator)
    assert (owner.verdict(), owner.candidate()["retracted"]) == ("rejected", [])
    assert "this run.retracted event is ignored: it takes the role approver" in owner.run("gates", code=1).out
    assert answers(owner.run("verify", "--json", code=1))["authentic"] == "no"
    owner.run("writer", "revoke", "operator", "--at", 8, "--reason", "overstepped")
    assert "that came after it was closed are ignored: 1" in owner.run("verify").out


def test_an_operator_cannot_lower_the_threshold_of_their_failure(owner):
    operator = join(owner, "operator")
    operator.collect(log=good_log(), score={"value": 5})
    with unscrupulous():
        operator.plan(LOWERED)
    assert operator.verdict() == "rejected"
    assert b'"verdict": "rejected"' in projected(operator)["trial/gates.json"]
    assert "only an approver may amend a plan that has evidence" in operator.run("gates", code=1).out


def test_an_operator_cannot_shed_a_failure_by_freezing_the_plan_as_new(owner):
    operator = join(owner, "operator")
    operator.collect(log=good_log(), score={"value": 5})
    first = operator.run("plan", owner.folder / "plan.toml", "--json").json["event"]
    with (
        unscrupulous(),
        mock.patch(
            "ledger.events.bodies.plans.PlanFrozen.stored",
            lambda body: body.model_dump(mode="json", exclude_defaults=True, exclude={"amends"}),
        ),
    ):
        operator.plan(LOWERED)
    assert operator.verdict() == "rejected"
    assert operator.run("gates", "--json", code=1).json["plans"]["trial"]["revision"] == first


def test_an_operator_may_amend_until_evidence_turns_out_to_exist(owner):
    operator = join(owner, "operator")
    operator.plan(LOWERED)
    operator.collect(log=good_log(1), score={"value": 5})
    assert operator.verdict() == "qualified"
    owner.collect(**PASSING)
    merge(operator, owner)
    assert (operator.verdict(), len(operator.candidate()["runs"])) == ("rejected", 2)
    assert "is ignored" in operator.run("verify", "--trust", owner.owner).out


def test_an_operator_cannot_finish_anothers_run(owner):
    operator = join(owner, "operator")
    owner.collect(**PASSING)
    candidate, plan = owner.candidate()["id"], owner.events("plan.*")[0]["id"]
    with owner.writer().commit() as commit:
        run = commit.add(RunStarted(candidate=candidate, plan=plan, mode="launched"))
    merge(operator, owner)
    with operator.writer().commit() as commit:
        commit.add(RunFinished(candidate=candidate, run=run, status="completed"))
    assert operator.verdict() == "incomplete"


@pytest.mark.parametrize(("rival", "verdict"), [(">= 11", "incomplete"), (">= 13", "rejected")])
def test_rival_amendments_are_a_conflict_until_an_approver_settles_it(owner, rival, verdict):
    approver = join(owner, "approver", "approver")
    owner.collect(**PASSING)
    owner.plan(LOWERED)
    approver.plan(STARTED + GOOD_SCORE.replace(">= 10", rival))
    merge(owner, approver)
    assert owner.verdict() == verdict
    assert "conflicting revisions" in owner.run("gates", code=None).out
    owner.plan(LOWERED)
    assert owner.verdict() == "qualified"


def test_two_approvers_who_read_a_file_again_alike_are_no_rivals(owner):
    approver = join(owner, "approver", "approver")
    owner.collect(log=good_log(), score={"value": 12, "strict": 11})
    owner.run("plan", owner.write((owner.folder / "plan.toml").read_text().replace("$.value", "$.strict")))
    merge(approver, owner)
    for workspace in (owner, approver):
        workspace.run("reparse")
    merge(owner, approver)
    assert owner.verdict() == "qualified"


def test_past_a_closing_a_pass_counts_for_nothing(owner):
    operator = join(owner, "operator")
    owner.run("writer", "revoke", operator.origin[4:10], "--reason", "a lost machine")
    operator.collect(**PASSING)
    merge(owner, operator)
    assert (owner.verdict(), owner.candidate()["runs"]) == ("incomplete", [])
    assert (
        "this run.started event is ignored: it was written after its writer's log was closed"
        in owner.run("gates", code=3).out
    )
    assert "that came after it was closed are ignored: 4" in owner.run("verify", "--deep").out
    merge(operator, owner)
    assert "has been closed" in operator.refused("append", stdin=NOTE)


@pytest.mark.parametrize("added_later", [False, True])
def test_closing_a_log_cannot_make_a_failure_vanish(owner, added_later):
    operator = join(owner, "operator")
    owner.collect(**PASSING)
    run = operator.collect(log=good_log(1), **({} if added_later else {"score": {"value": 1}}))
    operator.collect("--run", run, score={"value": 1})
    merge(owner, operator)
    assert owner.verdict() == "rejected"
    owner.run("writer", "revoke", "operator", "--at", 4 if added_later else 1, "--reason", "inconvenient")
    assert (owner.states()["good"], owner.verdict()) == ("passed", "incomplete")
    assert (
        f"run {run[:8]} has a failure that was recorded after its writer's log was closed"
        in projected(owner)["trial/gates.json"].decode()
    )
    owner.retract(run, "a broken harness")
    assert (owner.verdict(), owner.candidate()["retracted"][0]["reason"]) == ("qualified", "a broken harness")


def test_a_closed_log_cannot_be_rewritten_or_cut_short(owner):
    operator = join(owner, "operator")
    shutil.copytree(operator.folder.parent, owner.folder.parent / "twin")
    twin = Workspace(owner.folder.parent / "twin")
    operator.collect(log=failed_log())
    owner.collect(**PASSING)
    merge(owner, operator)
    owner.run("writer", "revoke", "operator", "--reason", "gone")
    for _ in ("shorter", "as long"):
        shutil.copytree(
            twin.ledger / "logs" / operator.origin, owner.ledger / "logs" / operator.origin, dirs_exist_ok=True
        )
        assert (answers(owner.run("verify", "--json", code=1))["complete"], owner.verdict()) == ("no", "incomplete")
        twin.collect(log=good_log(2))


def test_a_listed_log_that_is_absent_is_incomplete(owner):
    operator = join(owner, "operator")
    operator.collect(log=failed_log())
    owner.collect(**PASSING)
    merge(owner, operator)
    shutil.rmtree(owner.ledger / "logs" / operator.origin)
    assert (answers(owner.run("verify", "--json", code=1))["complete"], owner.verdict()) == ("no", "incomplete")
    assert "is absent" in owner.run("project", "--out", "out", code=1).err


def test_a_closing_whose_body_is_taken_out_qualifies_nobody(owner):
    operator = join(owner, "operator")
    owner.run("writer", "revoke", "operator", "--reason", "stolen")
    operator.collect(**PASSING)
    merge(owner, operator)
    owner.segment.write_bytes(owner.segment.read_bytes().rpartition(b"\t")[0] + b"\n")
    assert (answers(owner.run("verify", "--json", code=1))["complete"], owner.verdict()) == ("no", "incomplete")


def test_a_writers_restored_backup_cannot_sign_a_fork(owner):
    operator = join(owner, "operator")
    shutil.copytree(operator.ledger, operator.folder / "backup")
    operator.collect(log=failed_log())
    assert "an old copy" in operator.refused("append", "--ledger", "backup", stdin=NOTE)


def test_after_a_rotation_either_key_is_trusted_and_the_old_one_adds_nothing(owner):
    shutil.copytree(owner.home, stolen := owner.folder / "stolen")
    run = owner.collect(log=failed_log())
    new = owner.run("owner", "rotate", "--json").json["owner"]
    shutil.rmtree(stolen / "signed")
    assert "has been closed" in owner.refused("retract", run, "--reason", "no", home=stolen)
    with mock.patch("ledger.write.writer.Writer._state", lambda writer: None):
        owner.run("retract", run, "--reason", "no", home=stolen)
    assert owner.verdict() == "rejected"
    for key in (owner.owner, new):
        owner.run("verify", "--trust", key, "--deep", home=owner.folder / "none")
    owner.retract(run)
    assert (owner.events("run.retracted")[1]["log"], owner.run("init", "--json").json["owner"]) == (
        new.partition("+")[0],
        new,
    )
    join(owner, "operator").collect(**PASSING)


def test_a_ledger_can_be_handed_to_a_writer_whose_key_vouches_only_once_they_accept(owner):
    heir = join(owner, "heir")
    owner.run("owner", "rotate", "heir")
    owner.run("verify", "--trust", heir.key, code=1)
    merge(heir, owner)
    heir.run("prune", "a", "--reason", "mine now")
    heir.run("verify", "--trust", heir.key)
    assert heir.verdict() == "pruned"


def test_a_forgery_cannot_be_handed_to_a_key_that_the_auditor_trusts(owner, tmp_path):
    trusted = owner.run("owner", "rotate", "--json").json["owner"]
    origin, forger = trusted.partition("+")[0], Workspace(tmp_path / "forger")
    forger.run("init")
    with forger.writer().commit() as commit:
        commit.add(OwnerRotated(key=trusted))
    assert answers(forger.run("verify", "--trust", trusted, "--json", code=1))["trusted"] == "no"
    shutil.copytree(owner.ledger / "logs" / origin, forger.ledger / "logs" / origin)
    assert "does not open a log of this ledger" in forger.run("verify", "--trust", trusted, code=1).out


def test_an_operator_cannot_amend_a_copy_of_a_plan_that_has_evidence(workspace):
    operator = join(workspace, "operator")
    for each in (workspace, operator):
        each.plan()
    workspace.collect(log=good_log(), score={"value": 5})
    operator.plan(LOWERED)
    merge(workspace, operator)
    assert workspace.verdict() == "rejected"
    assert b'"verdict": "qualified"' not in projected(workspace)["trial/gates.json"]


def test_an_operator_cannot_lower_a_threshold_by_settling_the_plan(owner):
    operator = join(owner, "operator")
    operator.collect(log=good_log(), score={"value": 5})
    [first] = operator.events("plan.*")
    lowered = first["body"]["plan"] | {"gates": {"good": {"require": ["score.value >= 1"]}}}
    with operator.writer().commit() as commit:
        commit.add(PlanFrozen(**first["body"] | {"plan": lowered, "settles": [first["id"]]}))
    assert operator.verdict() == "rejected"


def test_becoming_the_owner_does_not_make_earlier_overreach_count(owner):
    heir = join(owner, "heir")
    owner.collect(log=good_log(), score={"value": 5})
    heir.plan(LOWERED)
    merge(owner, heir)
    owner.run("owner", "rotate", "heir")
    merge(heir, owner)
    heir.run("append", stdin=NOTE)
    assert heir.verdict() == "rejected"
    heir.plan(LOWERED + "runs = 1\nallowed_failures = 1")
    assert heir.verdict() == "qualified"


def test_a_new_owner_does_not_sign_under_a_founder_that_was_swapped(owner, tmp_path):
    new = owner.run("owner", "rotate", "--json").json["owner"]
    ledger_id, forger = owner.events("ledger.*")[0]["body"]["id"], Workspace(tmp_path / "forger")
    with mock.patch("secrets.token_hex", side_effect=chain([ledger_id], map("{:032x}".format, count()))):
        assert forger.run("init", "--json").json["id"] == ledger_id
    with forger.writer().commit() as commit:
        commit.add(OwnerRotated(key=new))
    shutil.rmtree(owner.log_folder)
    shutil.copytree(forger.log_folder, owner.ledger / "logs" / forger.log_folder.name)
    assert "does not open a log of this ledger" in owner.run("append", stdin=NOTE, code=1).err
    owner.run("verify", "--trust", new, code=1)


@pytest.fixture
def closed_short(owner):
    """A pass, and a failure that lies past its log's closing."""
    owner.operator = join(owner, "operator")
    shutil.copytree(owner.ledger / "logs" / owner.operator.origin, owner.folder / "just-opened")
    owner.operator.collect(log=good_log(1), score={"value": 5})
    merge(owner, owner.operator)
    owner.run("writer", "revoke", "operator", "--at", 0, "--reason", "inconvenient")
    return owner


@pytest.mark.parametrize("rolled_back", [False, True])
def test_what_the_owner_saw_past_a_closing_cannot_be_dropped(closed_short, rolled_back):
    closed_short.collect(**PASSING)
    log = closed_short.ledger / "logs" / closed_short.operator.origin
    shutil.rmtree(log)
    if rolled_back:
        shutil.copytree(closed_short.folder / "just-opened", log)
    assert (answers(closed_short.run("verify", "--json", code=1))["complete"], closed_short.verdict()) == (
        "no",
        "incomplete",
    )


def test_a_revoked_writer_cannot_cancel_a_late_failure(closed_short):
    closed_short.collect(**PASSING)
    stated = closed_short.operator.events("facts.*")[-1]["body"]
    with closed_short.operator.writer().commit() as commit:
        commit.add(FactsObserved(**stated | {"facts": []}))
    merge(closed_short, closed_short.operator)
    assert closed_short.verdict() == "incomplete"


def test_a_threshold_lowered_under_a_late_failure_does_not_excuse_it(closed_short):
    other = join(closed_short, "other")
    other.plan(LOWERED)
    other.collect(log=good_log(2), score={"value": 6})
    assert other.verdict() == "incomplete"


def test_nonsense_past_a_closing_holds_nobody_back(owner):
    operator = join(owner, "operator")
    owner.collect(**PASSING)
    owner.run("writer", "revoke", "operator", "--reason", "stolen")
    with operator.writer().commit() as commit:
        commit.add(RunStarted(candidate=owner.candidate()["id"], plan="0" * 64, mode="asserted"))
        commit.add(RunFinished(candidate=owner.candidate()["id"], run="0" * 64, status="completed"))
    merge(owner, operator)
    assert owner.verdict() == "qualified"


def test_rival_plans_of_one_name_are_a_conflict_even_with_no_candidate_in_common(workspace):
    approver = join(workspace, "approver", "approver")
    workspace.plan()
    workspace.collect(**PASSING)
    approver.run("plan", approver.write(plan_text(candidate='model = "b/b"').replace("candidates.a", "candidates.b")))
    merge(workspace, approver)
    document = workspace.run("gates", "--json", code=None).json
    shown = {**document["candidates"], **{each["name"]: each for each in document["plans"]["trial"]["withdrawn"]}}
    assert shown["a"]["verdict"] == "incomplete"
    workspace.plan()
    assert workspace.verdict() == "qualified"


def test_a_copy_of_the_plan_that_arrives_later_leaves_a_promotion_standing(workspace):
    others = [join(workspace, f"operator-{at}") for at in range(3)]
    merge(others[0], workspace)
    workspace.plan()
    workspace.collect(**PASSING)
    workspace.run("promote", "a")
    for other in others:
        other.plan()
    merge(workspace, *others)
    assert workspace.candidate()["promoted"] is True


def test_a_live_run_cannot_take_back_a_failure_that_it_has_shown(owner):
    owner.collect(log=failed_log())
    owner.collect(log=good_log() + "\n" * 50_000)
    failing, passing = (event["body"] for event in owner.events("facts.*"))
    for run in owner.candidate()["runs"]:
        owner.retract(run["id"])
    with owner.writer().commit() as commit:
        run = commit.add(RunStarted(candidate=failing["candidate"], plan=failing["plan"], mode="launched"))
        first = commit.add(FactsObserved(**failing | {"run": run}))
        commit.add(FactsObserved(**passing | {"run": run, "supersedes": first}))
    assert owner.verdict() == "rejected"
