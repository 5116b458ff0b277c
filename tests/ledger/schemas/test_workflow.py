import pytest

from ledger.schemas import workflow
from tests.support.documents import ABSENT, APPROVAL, PROMOTION, REVIEW_PACKET, STRICT_PACKET, changed
from tests.support.traces import leaves

VOICE = {
    "path": "v",
    "kind": "voice-benchmark",
    "evidence_scope": "voice-pipeline",
    "promotion_quality_evidence": False,
}
BOTH_ARTIFACTS = ["/artifacts/0", "/artifacts/1"]


def pointers(packet, changes):
    return [each.pointer for each in workflow.check(changed(packet, changes))]


@pytest.mark.parametrize(
    ("pointer", "value"),
    [
        *((f"/{key}", ABSENT) for key in STRICT_PACKET if key != "schema_version"),
        *((f"/tools_used/0/{key}", ABSENT) for key in STRICT_PACKET["tools_used"][0]),
        ("/request", " "),
        ("/gate_state", "ready"),
        ("/recommendation", "maybe"),
        ("/promoted", 0),
        ("/tools_used/0", "reading"),
        ("/tools_used/0/name", ""),
        ("/tools_used/0/source_class", "shell"),
        ("/tools_used/0/ok", 1),
        ("/artifacts/0", "-"),
        ("/artifacts/0", 7),
        ("/artifacts/1/path", "a\0"),
        ("/artifacts/1/kind", 7),
        ("/advisory_priors/0", "hearsay"),
        ("/advisory_priors/0/advisory_only", 1),
        ("/advisory_priors/0/promotion_quality_evidence", True),
    ],
)
def test_each_rule_of_the_strict_contract(pointer, value):
    assert pointers(STRICT_PACKET, {"/more": "is accepted"}) == []
    assert pointers(STRICT_PACKET, {pointer: value}) == [pointer]


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({"/request": "measure voice-tts"}, BOTH_ARTIFACTS),
        ({"/targets": {"models": [{"fast_STT": 1}]}}, BOTH_ARTIFACTS),
        ({"/tools_used/0/name": "realtime_probe"}, BOTH_ARTIFACTS),
        ({"/artifacts/1": VOICE}, ["/artifacts/0"]),
        ({"/request": "voice", "/artifacts": [VOICE]}, []),
        ({"/artifacts": [{**VOICE, "promotion_quality_evidence": True}]}, ["/artifacts/0/promotion_quality_evidence"]),
        ({"/request": "invoices in voice/notes and tts.json"}, []),
        ({"/targets": {"outputDir": "voice", "log_file": "tts"}}, []),
    ],
)
def test_a_packet_about_voice_has_only_voice_artifacts(changes, found):
    assert pointers(STRICT_PACKET, changes) == found


@pytest.mark.parametrize("packet", [STRICT_PACKET, REVIEW_PACKET])
@pytest.mark.parametrize(
    ("tool", "approved"),
    [
        ({**PROMOTION, **APPROVAL}, True),
        *(({**PROMOTION, key: APPROVAL}, True) for key in ("result", "data", "output")),
        ({**PROMOTION, "human_approved": True, "result": {"applied": True, "returncode": 0}}, False),
        *(
            ({**PROMOTION, **APPROVAL, key: value}, False)
            for key, value in {
                **{"name": "promote", "ok": False, "dry_run": True, "confirmed": False, "error": "no"},
                **{"human_approved": 1, "applied": False, "returncode": 1},
            }.items()
        ),
    ],
)
def test_promotion_takes_an_approval_in_either_dialect(packet, tool, approved):
    assert pointers(packet, {"/promoted": True, "/tools_used": [tool]}) == ([] if approved else ["/promoted"])


def test_a_recommended_promotion_keeps_the_human_gate():
    assert pointers(STRICT_PACKET, {"/recommendation": "promote"}) == ["/human_gate_required", "/gate_state"]
    assert pointers(REVIEW_PACKET, {"/recommendation": {"promotion": "Promote b"}}) == ["/human_gate_required"]
    assert pointers(REVIEW_PACKET, {"/recommendation": {"promotion": "do not promote"}}) == []
    assert pointers(REVIEW_PACKET, {"/promoted": "yes"}) == ["/promoted"]


@pytest.mark.parametrize("value", [None, [], {}, [[]], 1.5, "", ABSENT])
def test_any_value_anywhere_gives_pointers_and_no_error(value):
    for pointer in (*(f"/{key}" for key in STRICT_PACKET), *(pointer for pointer, _ in leaves(STRICT_PACKET))):
        assert all(found.startswith("/") for found in pointers(STRICT_PACKET, {pointer: value}))
