"""A candidate's verdict as an in-toto test-result statement."""

from typing import Any

from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from projections.documents.gate_document import gates_of
from projections.documents.models.statement import Statement

PAYLOAD_TYPE = "application/vnd.in-toto+json"


def statement(history: History, entry: PlannedCandidate) -> dict[str, Any]:
    """Many policies let WARNED through, so every verdict but `qualified` is FAILED."""
    document = gates_of(history, {entry.name: entry})
    candidate, file = document.candidates[entry.name], entry.revision.body.file
    gates = {name: gate for name, gate in candidate.gates.items() if gate.applies or not gate.advisory}
    open_gates = {name: gate.advisory for name, gate in gates.items() if gate.state != "passed"}
    stated = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": entry.label, "digest": {"sha256": entry.candidate.id}}],
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {
            "result": "FAILED" if candidate.verdict != "qualified" else "WARNED" if open_gates else "PASSED",
            "configuration": [{"name": file.name, "digest": {"sha256": file.object.sha256}}],
            "passedTests": [name for name in gates if name not in open_gates],
            "warnedTests": [name for name, advisory in open_gates.items() if advisory],
            "failedTests": [name for name, advisory in open_gates.items() if not advisory],
            "evidenceLedger": {
                "versions": document.versions,
                "logs": dict(history.heads),
                "plan": document.plans[entry.plan.name],
                "candidate": candidate,
                **({"other_redactions": document.other_redactions} if document.other_redactions else {}),
            },
        },
    }
    return Statement.model_validate(stated).as_json()
