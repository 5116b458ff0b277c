"""Reviews as a reviewer writes them, and the packets that quote them."""

import json

from ledger.schemas import workflow
from tests.support.traces import check_traces

BLOCKER = {"severity": "blocking", "classification": "confirmed", "finding": "the score file is from another model"}


def review_file(workspace, *findings, name=None, **keys):
    return workspace.write(
        {"implementer": "model one", "reviewer": "model two", "findings": list(findings), **keys}, name
    )


def review(workspace, *findings, **keys):
    return workspace.run("review", review_file(workspace, *findings, **keys), "--json").json


def packets(workspace, plan="trial"):
    """Both dialects. Whatever the ledger holds, each must pass its checks and be traced, and they must agree."""
    both = []
    for out, options in (("review", []), ("strict", ["--strict"])):
        workspace.run("project", "--out", out, *options)
        both.append(json.loads((workspace.folder / out / plan / "packet.json").read_bytes()))
        constants = check_traces(workspace, workspace.folder / out / plan)
        assert [each for each in constants if each.startswith(("/targets", "/promoted", "/recommend", "/human"))] == []
    loose, strict = both
    assert (workflow.is_strict(loose), workflow.check(loose), workflow.check_strict(strict)) == (False, [], [])
    assert (loose["promoted"], loose["recommendation"]["disposition"]) == (strict["promoted"], strict["recommendation"])
    return loose, strict
