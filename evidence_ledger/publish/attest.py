"""Signing a candidate's verdict as an in-toto statement."""

import json
from dataclasses import dataclass
from pathlib import Path

from evidence_ledger.base.current import current_scan
from evidence_ledger.base.destinations import check_files
from evidence_ledger.base.handle import Handle
from ledger.actions import outputs
from ledger.schemas import dsse
from projections.documents import attestation


@dataclass(frozen=True)
class Attested:
    output: dsse.Envelope
    result: str
    signer: str
    """The writer's name."""
    key: str


def attest(ledger: Handle, candidate: str, out: Path | None) -> Attested:
    with ledger.writer.signing() as (verifier, key):
        history = current_scan(ledger, "attest", signs=True).history
        if out:
            check_files(ledger, history, [out])
        statement = attestation.statement(history, history.entry(candidate))
        envelope = dsse.envelope(attestation.PAYLOAD_TYPE, json.dumps(statement).encode(), str(verifier), key)
    if out:
        outputs.write_file(out, json.dumps(envelope).encode() + b"\n")
    signer, result = history.state.trust.label(verifier.name), statement["predicate"]["result"]
    return Attested(dsse.Envelope.model_validate(envelope), result, signer, str(verifier))
