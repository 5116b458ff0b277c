"""A review of version 2, read by the earlier releases: none may recommend past it or call it damaged."""

import json

import pytest

from tests.support.releases import COMMITS, EarlierRelease
from tests.support.reviews import BLOCKER, review
from tests.support.team import answers
from tests.support.workspace import CANDIDATE, good_log

IN_OWN_WORDS = {**BLOCKER, "classification": "confirmed twice"}
LATER = f'{CANDIDATE}[candidates.b]\n{CANDIDATE}env = {{ X = "2" }}\n'
each_release = pytest.mark.parametrize("commit", COMMITS, ids=lambda commit: commit[:7])


@pytest.fixture
def qualified(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    return workspace


def recommended(reader, ledger="evidence"):
    reader.run("project", "--ledger", ledger, "--out", "out")
    return json.loads((reader.folder / "out/trial/packet.json").read_bytes())["recommendation"]["recommended"]


@pytest.mark.parametrize(
    ("keys", "written"),
    [
        ({"findings": [{**BLOCKER, "classification": "Confirmed", "references": ["plan.toml:1-2"]}]}, [1]),
        ({"schema_version": "operator-workflow/v1", "request": {"scope": "all"}, "advisory_priors": []}, [1]),
        ({"advisory_priors": ["It starts slowly."]}, [2]),
        ({"notes": {"a": 1}}, [2]),
        ({"reviewed": ["plan.toml"]}, [2]),
        ({"findings": [IN_OWN_WORDS], "candidates": ["a"]}, [2]),
        ({"findings": [IN_OWN_WORDS]}, [2, "plan.newer"]),
    ],
)
def test_a_review_is_written_in_the_lowest_version(workspace, keys, written):
    workspace.plan()
    before = len(workspace.events())
    review(workspace, **keys)
    lines = workspace.segment.read_text().splitlines()[before:]
    parts = [[*map(json.loads, line.split("\t"))] for line in lines]
    assert [body["v"] if header["kind"] == "review.recorded" else header["kind"] for header, body in parts] == written


@pytest.mark.service
@each_release
@pytest.mark.parametrize("candidates", [[], ["a"]], ids=["of the plan", "of one"])
def test_an_earlier_release_recommends_nobody_whom_it_blocks(qualified, commit, candidates):
    review(qualified, IN_OWN_WORDS, candidates=candidates)
    qualified.plan(candidate=LATER)
    qualified.collect(candidate="b", log=good_log(1), score={"value": 13})
    qualified.run("bundle", "b", "--out", "b.zip")
    earlier, free = EarlierRelease(qualified.folder.parent, commit), ["b"] if candidates else []
    for ledger in ("evidence", "b.zip"):
        assert recommended(earlier, ledger) == recommended(qualified, ledger) == free
        earlier.run("verify", ledger)
        assert "no" not in answers(earlier.run("verify", ledger, "--deep", "--json", code=None)).values()
    assert (earlier.verdict("a"), qualified.verdict("a")) == ("incomplete", "qualified")
    earlier.run("promote", "a", code=3)


@pytest.mark.service
@each_release
def test_an_earlier_release_reads_a_review_that_uses_nothing_new(qualified, commit):
    review(qualified, {**BLOCKER, "references": ["plan.toml:1"]})
    earlier = EarlierRelease(qualified.folder.parent, commit)
    assert (earlier.verdict("a"), recommended(earlier)) == ("qualified", [])
