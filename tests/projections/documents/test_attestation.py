import base64
import json
from hashlib import sha256

import pytest
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from ledger.schemas import dsse
from ledger.tlog.note import VerifierKey
from tests.support.shared_data import SHARED, needs_shared
from tests.support.workspace import GOOD_SCORE, STARTED, failed_log, good_log


def verified(workspace, envelope):
    key = SSlibKey(workspace.owner, "ed25519", "ed25519", {"public": VerifierKey.parse(workspace.owner).public.hex()})
    opened = Envelope.from_dict(envelope)
    opened.verify([key], 1)
    assert opened.payload_type == "application/vnd.in-toto+json"
    return json.loads(opened.payload)


@needs_shared
def test_the_signed_bytes_are_those_of_the_specification():
    vector = json.loads((SHARED / "data/vectors/dsse.json").read_bytes())
    envelope = vector["envelope"]
    assert dsse.signed_bytes(envelope["payloadType"], base64.b64decode(envelope["payload"])) == vector["pae"].encode()


def test_securesystemslib_verifies_the_verdict_with_its_retractions_and_amendments(workspace):
    workspace.plan()
    workspace.retract(workspace.collect(log=failed_log()), "the wrong flag")
    workspace.collect(log=good_log(), score={"value": 5})
    workspace.plan(STARTED + GOOD_SCORE.replace(">= 10", ">= 1"))
    workspace.run("attest", "a", "--out", "a.json")
    envelope = (workspace.folder / "a.json").read_text()
    statement = verified(workspace, json.loads(envelope))
    predicate = statement["predicate"]
    assert statement["subject"] == [{"name": "trial/a", "digest": {"sha256": workspace.candidate()["id"]}}]
    assert (predicate["result"], predicate["passedTests"]) == ("PASSED", ["identity", "started", "good"])
    assert predicate["configuration"][0]["digest"] == {
        "sha256": sha256((workspace.folder / "plan.toml").read_bytes()).hexdigest()
    }
    assert predicate["evidenceLedger"]["candidate"]["retracted"][0]["reason"] == "the wrong flag"
    assert predicate["evidenceLedger"]["plan"]["amendments"][0]["changes"][0]["after"] == ["score.value >= 1"]
    with pytest.raises(VerificationError):
        verified(workspace, json.loads(envelope) | {"payload": base64.b64encode(b"{}").decode()})


@pytest.mark.parametrize(
    ("advisory", "score", "result", "listed"),
    [
        ("true", {"score": {"value": 1}}, "WARNED", "warnedTests"),
        ("false", {"score": {"value": 1}}, "FAILED", "failedTests"),
        ("false", {}, "FAILED", "failedTests"),
    ],
)
def test_only_a_qualified_candidate_is_not_failed(workspace, advisory, score, result, listed):
    workspace.plan(STARTED + GOOD_SCORE + f"advisory = {advisory}")
    workspace.collect(log=good_log(), **score)
    predicate = verified(workspace, workspace.run("attest", "a").json)["predicate"]
    assert (predicate["result"], predicate[listed]) == (result, ["good"])
