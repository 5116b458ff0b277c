"""A plan of the next version, read by this release and by the earlier ones: none may pass it or call it damaged."""

import json

import pytest

from evidence_ledger import Ledger, LedgerError
from ledger.errors import UPGRADE
from ledger.events.encoding import encode_body
from tests.support import live
from tests.support.fitting import DENSE
from tests.support.releases import COMMITS, NEXT_VERSION, EarlierRelease, next_plans
from tests.support.shared_data import REPOSITORY
from tests.support.team import answers
from tests.support.workspace import CANDIDATE, STARTED, failed_log, files_under, good_log, plan_text

NEW_GATE = STARTED + '[gates.good]\nrequire = ["score.value >> 5"]\n'
OTHER = CANDIDATE + "settings = { max_num_seqs = 4 }\n"


def alone(workspace):
    workspace.plan(NEW_GATE)
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.run("fit", "--config", workspace.write(DENSE), code=None)
    workspace.run("promote", "a")


def live_run(workspace):
    workspace.run("run", live.live_plan(workspace, STARTED + '[gates.big]\nrequire = ["engine.max_model_len >> 1"]'))


def amending(workspace):
    """Files that were read under version 1 are read again under the next, and one is replaced by a cleaned copy."""
    workspace.plan()
    run = workspace.collect(log=good_log(), score={"value": 12, "strict": 11, "secret": "a name"})
    workspace.run("plan", workspace.write(plan_text(NEW_GATE).replace("$.value", "$.strict")))
    workspace.run("reparse")
    workspace.collect("--run", run, gpu="index, memory.used [MiB]\n0, 100 MiB\n")
    score = workspace.candidate()["runs"][0]["sources"]["score"]["object"]
    workspace.run("redact", score, "--reason", "a name", "--replace", workspace.write({"strict": 11}), "--yes")


def amended_back(workspace):
    """The log's first start is in a run that only the next release can place."""
    workspace.plan(NEW_GATE)
    workspace.retract(workspace.collect(log=failed_log()))
    workspace.plan()
    workspace.collect(log=failed_log() + good_log(), score={"value": 12})


def beside_a_plain_plan(workspace):
    workspace.plan(candidate=OTHER, name="plain")
    workspace.collect(log=good_log(1), score={"value": 12})
    workspace.run("gates")
    workspace.plan(NEW_GATE)
    workspace.collect(candidate="trial/a", log=good_log(), score={"value": 11})


@pytest.fixture(params=[alone, live_run, amending, amended_back, beside_a_plain_plan], ids=lambda each: each.__name__)
def newer(request, workspace):
    """The next release finds this ledger sound, and all of it qualified."""
    with next_plans():
        request.param(workspace)
        workspace.run("gates")
        workspace.run("verify", "--deep")
        workspace.run("project", "--out", "documents")
        workspace.run("bundle", "trial/a", "--out", "bundle.zip")
    return workspace


def assert_sound_and_not_judged(reader):
    for place in ("evidence", "bundle.zip"):
        reader.run("verify", place)
        said = answers(reader.run("verify", place, "--deep", "--json", code=3))
        assert (said["supported"], "no" in said.values()) == ("inconclusive", False)
    judged = reader.run("gates", "--json", code=3).json["candidates"].values()
    assert [each for each in judged if each["plan"] == "trial" and each["verdict"] != "incomplete"] == []
    assert reader.run("promote", "trial/a", code=None).code in (2, 3)


def test_this_release_asks_for_an_upgrade(newer):
    assert_sound_and_not_judged(newer)
    before, log = files_under(newer.folder), newer.write(good_log(9))
    for command in (
        ["gates"],
        ["gates", "trial/a"],
        ["gates", "--format", "junit"],
        ["gates", "--format", "markdown"],
        ["collect", "trial/a", f"log={log}"],
        ["plan", newer.write(plan_text())],
        ["project", "--out", "documents"],
        ["project", "--out", "documents", "--check"],
        ["report", "--out", "report.html"],
        ["bundle", "trial/a", "--out", "another.zip"],
        ["fit"],
        ["pin"],
        ["reparse"],
    ):
        result = newer.run(*command, code=3)
        assert (UPGRADE in result.out + result.err, "no plan yet" in result.out + result.err) == (True, False), command
    assert {name: data for name, data in files_under(newer.folder).items() if not name.startswith("file-")} == {
        name: data for name, data in before.items() if not name.startswith("file-")
    }


@pytest.mark.service
@pytest.mark.parametrize("commit", COMMITS, ids=lambda commit: commit[:7])
def test_an_earlier_release_says_neither_qualified_nor_damaged(newer, commit):
    earlier = EarlierRelease(newer.folder.parent, commit)
    assert_sound_and_not_judged(earlier)
    assert ": qualified" not in earlier.run("gates", code=3).out


def test_this_release_still_judges_a_plain_plan_by_name(workspace):
    with next_plans():
        beside_a_plain_plan(workspace)
    workspace.run("gates", "plain/a")
    assert Ledger(workspace.ledger).gates("plain/a")["candidates"]["a"]["verdict"] == "qualified"
    with pytest.raises(LedgerError, match=UPGRADE):
        Ledger(workspace.ledger).gates()
    workspace.collect(candidate="plain/a", log=good_log(2), score={"value": 13})


def test_a_newer_revision_holds_back_the_candidates_that_it_does_not_name(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    with workspace.writer().commit() as commit:
        rival = encode_body("plan.frozen", NEXT_VERSION, {"plan": {"name": "trial"}})
        commit.add_encoded("plan.frozen", ["0" * 64], rival)
    assert workspace.verdict() == "incomplete"


def test_the_next_release_reads_this_ones_plans_and_writes_plain_ones_as_this_one_does(workspace):
    workspace.plan()
    with next_plans():
        workspace.collect(log=good_log(), score={"value": 12})
        workspace.run("plan", workspace.write(plan_text().replace(">= 10", ">= 11")))
        workspace.run("gates")
    workspace.run("gates")
    workspace.run("verify", "--deep")


@pytest.mark.service
@pytest.mark.parametrize("commit", COMMITS, ids=lambda commit: commit[:7])
def test_what_this_release_writes_in_version_1_an_earlier_one_reads(workspace, commit):
    earlier = EarlierRelease(workspace.folder.parent, commit)
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.run("promote", "a")
    for plan in sorted((REPOSITORY / "examples").glob("*.toml")):
        workspace.run("plan", plan)
    assert all(json.loads(line.partition("\t")[2])["v"] == 1 for line in workspace.segment.read_text().splitlines())
    assert earlier.candidate("trial/a")["promoted"]
    assert "no" not in answers(earlier.run("verify", "--deep", "--json", code=None)).values()
