"""Signing a candidate's verdict as an in-toto statement."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from ledger.actions import outputs
from ledger.schemas import dsse
from ledger.verify.verification import verified_history
from projections.documents import attestation


class Signature(Output):
    keyid: str
    sig: str


class AttestOutput(Output):
    """`evidence attest --json`: a DSSE envelope, whose payload is the statement in base64."""

    payload_type: str = Field(alias="payloadType")
    payload: str
    signatures: list[Signature]


@dataclass(frozen=True)
class Attested:
    output: AttestOutput
    result: str
    signer: str


def attest(ledger: Handle, candidate: str, out: Path | None) -> Attested:
    with ledger.writer.signing() as (verifier, key):
        history = verified_history(ledger.folder)
        statement = attestation.statement(history, history.entry(candidate))
        envelope = dsse.envelope(attestation.PAYLOAD_TYPE, json.dumps(statement).encode(), str(verifier), key)
    if out:
        outputs.write_file(out, json.dumps(envelope).encode() + b"\n")
    return Attested(AttestOutput.model_validate(envelope), statement["predicate"]["result"], str(verifier))
