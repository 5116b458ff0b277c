"""TOML that the first release cannot read, though what it comes to is stored in old keys."""

import json

import pytest

from tests.support.releases import COMMITS, EarlierRelease
from tests.support.team import answers
from tests.support.workspace import CANDIDATE, STARTED, good_log, plan_text

LIVE = CANDIDATE + 'url = "http://127.0.0.1:1"\n'
PLANS = {
    "defaults": plan_text(STARTED, "", top=f"[defaults]\n{CANDIDATE}"),
    "empty matrix": plan_text(STARTED, CANDIDATE + "matrix = {}"),
    "command": plan_text(STARTED, CANDIDATE + 'command = "./serve {port}"'),
    "probe": plan_text(STARTED + '[probes.t]\nkind = "task"\ncommand = ["true"]\noracle = "true"', LIVE),
    "literal": plan_text(STARTED, top='literal = ["x"]'),
}


@pytest.fixture(params=PLANS)
def frozen(request, workspace):
    workspace.run("plan", workspace.write(PLANS[request.param]))
    workspace.collect(log=good_log())
    return workspace


def test_it_is_written_in_version_2(frozen):
    bodies = [json.loads(line.partition("\t")[2]) for line in frozen.segment.read_text().splitlines()]
    assert [body["v"] for body in bodies if "plan" in body and "file" in body and "role" not in body] == [2]
    frozen.run("verify", "--deep")


@pytest.mark.service
@pytest.mark.parametrize("commit", COMMITS, ids=lambda commit: commit[:7])
def test_an_earlier_release_says_neither_qualified_nor_damaged(frozen, commit):
    earlier = EarlierRelease(frozen.folder.parent, commit)
    assert "no" not in answers(earlier.run("verify", "--deep", "--json", code=3)).values()
    assert ": qualified" not in earlier.run("gates", code=3).out


@pytest.mark.service
@pytest.mark.parametrize("commit", COMMITS, ids=lambda commit: commit[:7])
def test_a_placeholder_that_an_earlier_release_froze_still_verifies(workspace, commit):
    EarlierRelease(workspace.folder.parent, commit).plan(STARTED, CANDIDATE + 'env.F = "{name}"')
    workspace.run("verify", "--deep")
    assert "unchanged" in workspace.plan(STARTED, CANDIDATE + 'env.F = "{name}"', top='literal = "name"').out
