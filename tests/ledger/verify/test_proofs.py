import base64
import json
from unittest import mock

import pytest

from ledger.state.trust import Trust
from ledger.tlog import merkle
from ledger.tlog.note import Checkpoint, VerifierKey
from tests.support.team import answers, join, merge, unscrupulous
from tests.support.workspace import Workspace, failed_log


@pytest.fixture
def proven(workspace):
    """A proof of an operator's event, who was listed by the second of three owners."""
    workspace.plan()
    workspace.second = workspace.run("owner", "rotate", "--json").json["owner"]
    workspace.operator = join(workspace, "operator")
    workspace.failed = workspace.operator.collect(log=failed_log())
    merge(workspace, workspace.operator)
    workspace.third = workspace.run("owner", "rotate", "--json").json["owner"]
    workspace.event = workspace.events("facts.*")[0]
    workspace.proof = workspace.run("proof", workspace.event["id"][:10]).out
    return workspace


def test_it_verifies_alone_and_is_called_an_excerpt(proven, tmp_path):
    auditor = Workspace(tmp_path / "auditor")
    for key, text in ((proven.owner, proven.proof), (proven.second, proven.proof.replace("\n", "\r\n"))):
        result = auditor.run("verify", auditor.write(text), "--trust", key, "--json")
        assert (answers(result)["authentic"], answers(result)["complete"]) == ("yes", "excerpt")
        assert proven.event["id"] in result.json["authentic"]["details"][0]
    auditor.run("verify", auditor.write(proven.proof), code=3)
    assert "a ledger or a bundle" in auditor.refused("verify", auditor.write(proven.proof), "--deep")


def test_a_key_that_signed_nothing_in_it_does_not_vouch_for_it(proven, tmp_path):
    stranger = Workspace(tmp_path / "stranger")
    for key in (proven.third, stranger.run("init", "--json").json["owner"]):
        assert (
            answers(proven.run("verify", proven.write(proven.proof), "--trust", key, "--json", code=1))["trusted"]
            == "no"
        )


def test_it_is_a_tlog_proof_for_any_verifier(proven):
    head, note = proven.proof.split("\n\n", 1)
    magic, extra, index, *hashes = head.split("\n")
    header = json.loads(base64.b64decode(extra.removeprefix("extra ")))["event"].partition("\t")[0]
    checkpoint = Checkpoint.open(note.encode(), VerifierKey.parse(proven.operator.key))
    assert (magic, index) == ("c2sp.org/tlog-proof@v1", "index 2")
    nodes = [base64.b64decode(node) for node in hashes]
    assert merkle.check_inclusion(merkle.leaf_hash(header.encode()), 2, checkpoint.size, nodes, checkpoint.root)


def test_no_part_of_it_can_be_changed(proven):
    magic, extra, rest = proven.proof.split("\n", 2)
    stated = json.loads(base64.b64decode(extra.removeprefix("extra ")))
    forgeries = [
        stated | {"event": stated["event"].replace('"failed"', '"ready"')},
        stated | {"event": stated["event"].replace('"time":"20', '"time":"19')},
        stated | {"chain": stated["chain"][:1]},
        stated | {"chain": stated["chain"][1:]},
        stated | {"chain": [1]},
        [],
    ]
    texts = [f"{magic}\nextra {base64.b64encode(json.dumps(each).encode()).decode()}\n{rest}" for each in forgeries]
    lines = rest.split("\n")
    texts += ["\n".join([magic, extra, *lines[:at], *lines[at + 1 :]]) for at in range(len(lines))]
    for text in (*texts, proven.proof.replace("index 2", "index 3")):
        assert (
            answers(proven.run("verify", proven.write(text), "--trust", proven.owner, "--json", code=1))["authentic"]
            == "no"
        )


def test_an_event_beyond_its_role_has_no_proof(proven):
    with unscrupulous():
        proven.operator.retract(proven.failed)
    event = proven.operator.events("run.retracted")[0]["id"]
    assert "is ignored" in proven.operator.refused("proof", event)
    with mock.patch.object(Trust, "objection", lambda trust, event: None):
        proven.operator.run("proof", event, "--out", "forged")
    assert "takes the role approver" in proven.operator.run("verify", "forged", "--trust", proven.owner, code=1).out
