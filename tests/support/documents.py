"""Small documents of the outside formats, and a way to change one value in them."""

import copy

ABSENT = object()
TOOL = {"name": "probe", "source_class": "cli", "ok": True, "dry_run": False, "confirmed": True}
APPROVAL = {"human_approved": True, "applied": True, "returncode": 0}
PROMOTION = {**TOOL, "name": "serves_promote", "target": "a", "error": None}

STRICT_PACKET = {
    "schema_version": "operator-workflow/v1",
    "request": "measure the small model",
    "gate_state": "confirm_required",
    "targets": {"model": "small"},
    "tools_used": [{**TOOL, "target": None, "error": None}],
    "artifacts": ["bench.json", {"path": "engine.log", "kind": "log"}],
    "advisory_priors": [{"advisory_only": True, "promotion_quality_evidence": False}],
    "recommendation": "needs_more_data",
    "human_gate_required": False,
    "promoted": False,
}
REVIEW_PACKET = {**STRICT_PACKET, "request": {"operation": "review"}, "tools_used": ["reading"], "recommendation": {}}


def _repetition(kind, ms, ram):
    passed = {"exitCode": 0, "ok": True, "contentAsserted": True, "firstAttemptFailed": False}
    return {"kind": kind, "ms": ms, **passed, "peakRamGb": ram, "peakVramGb": 7.5}


_SHARED = {"thresholds": {"peakRamGb": 4, "peakVramGb": 8, "coldMs": 900, "warmMs": 300}, "logs": ["a"], "cleanup": "x"}
_ORACLE = {"type": "command_pass", "target": "touch oracle-was-run"}
QUALIFICATION = {
    "schema": 2,
    "setup": {"id": "small"},
    "qualifications": [
        {
            "result": "pass",
            "test": {"protocolVersion": 1, "frozenAt": "2026-01-31", "fixture": "f", "oracle": _ORACLE},
            "measured": {
                **{"peakRamGb": 3.25, "peakVramGb": 7.5, "coldMs": 800, "warmMs": 300},
                "repetitions": [_repetition("cold", 800, 3), _repetition("warm", 300, 3.25), _repetition("warm", 9, 2)],
                **{"firstAttemptFailures": 0, "allowedFailures": 0},
            },
            "detail": {
                "protocol": {"version": 1, "frozenAt": "2026-01-31", "coverageNote": ""},
                "setup": {"id": "small"},
                "task": {"fixture": "f", "oracle": dict(_ORACLE)},
                **copy.deepcopy(_SHARED),
            },
        }
    ],
    **_SHARED,
}


def changed(document, changes):
    """A copy with the value at each pointer replaced, or taken out."""
    document = copy.deepcopy(document)
    for pointer, value in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in pointer.split("/")[1:])
        node = document
        for step in steps:
            node = node[step]
        if value is ABSENT:
            del node[last]
        else:
            node[last] = value
    return document
