import pytest

from ledger.schemas import kingdom
from tests.ledger.schemas.kingdom.samples import (
    BUILD,
    CORRECTION,
    DEPRECATION,
    EVALUATION,
    PROFILE,
    RECEIPT,
    RELEASE,
    SIGNATURE,
    SOURCE,
    SUCCESSOR,
    TWO,
    WEIGHTS,
    edited,
)
from tests.support.shared_data import SHARED, needs_shared

REAL = SHARED / "data/documents/kingdom"


def pointers(problems):
    return [problem.pointer for problem in problems]


def test_records_about_one_another_are_a_set():
    assert kingdom.check_set(RELEASE, PROFILE, [EVALUATION, BUILD, SIGNATURE, CORRECTION, DEPRECATION]) == []


def test_a_profile_is_valid_alone_and_not_beside_another_release():
    assert pointers(kingdom.check_set(SUCCESSOR, PROFILE, [])) == ["/profile/subject/release_digest"]
    assert pointers(kingdom.check_set(PROFILE, RELEASE, [])) == ["/release/schema", "/profile/schema"]


@pytest.mark.parametrize(
    ("attestation", "edits", "pointer"),
    [
        (BUILD, {"/issued_at": "soon"}, "/issued_at"),
        (BUILD, {"/subject/digest": TWO}, "/subject/digest"),
        (DEPRECATION, {"/subject/kind": "model-release"}, "/subject/digest"),
        (EVALUATION, {"/evaluation/release_digest": TWO}, "/evaluation/release_digest"),
        (
            EVALUATION,
            {"/subject": BUILD["subject"], "/evaluation/execution_profile_digest": TWO},
            "/evaluation/execution_profile_digest",
        ),
        (BUILD, {"/build/outputs/0/name": "other"}, "/build/outputs/0"),
        (BUILD, {"/build/outputs/0/role": "other"}, "/build/outputs/0"),
        (BUILD, {"/build/outputs/0/descriptor/size": 4}, "/build/outputs/0"),
        (BUILD, {"/build/outputs/0/artifact_ref": "other", "/build/coverage": "partial"}, "/build/outputs/0"),
    ],
)
def test_an_attestation_that_does_not_belong(attestation, edits, pointer):
    assert pointers(kingdom.check_set(RELEASE, PROFILE, [edited(attestation, edits)])) == [f"/attestations/0{pointer}"]


def test_attestations_are_distinct():
    assert pointers(kingdom.check_set(RELEASE, PROFILE, [BUILD, SIGNATURE, BUILD])) == ["/attestations/2"]


@pytest.mark.parametrize(("coverage", "found"), [("complete", ["/attestations/0/build/coverage"]), ("partial", [])])
def test_a_complete_build_has_every_described_artifact(coverage, found):
    release = edited(RELEASE, {"/artifacts/-": WEIGHTS | {"id": "more"}})
    profile = edited(PROFILE, {"/subject/release_digest": kingdom.digest(release)})
    build = edited(BUILD, {"/subject/digest": kingdom.digest(release), "/build/coverage": coverage})
    assert pointers(kingdom.check_set(release, profile, [build])) == found


def test_a_correction_leads_from_the_old_release_to_one_that_supersedes_it():
    def found(new, correction, edits):
        return pointers(kingdom.check_correction(RELEASE, new, edited(correction, edits)))

    replacement, unrelated = "/change/replacement_digest", edited(RELEASE, {"/release/version": "r2"})
    assert found(SUCCESSOR, CORRECTION, {}) == []
    assert found(SUCCESSOR, CORRECTION, {"/subject/digest": TWO}) == ["/correction/subject/digest"]
    assert found(SUCCESSOR, CORRECTION, {replacement: TWO}) == [f"/correction{replacement}"]
    assert found(unrelated, CORRECTION, {replacement: kingdom.digest(unrelated)}) == ["/new/relations"]
    assert found(SUCCESSOR, DEPRECATION, {}) == ["/correction/predicate_type"]


@pytest.mark.parametrize(
    ("edits", "source", "found"),
    [
        ({}, SOURCE, []),
        ({}, SOURCE + b" ", ["/source"]),
        ({}, kingdom.canonical(SUCCESSOR), ["/source", "/canonical"]),
        ({"/canonical/bytes": 1}, SOURCE, ["/canonical"]),
        (
            {"/object_kind": "attestation", "/object_schema": BUILD["schema"]},
            SOURCE,
            ["/object_schema", "/object_kind"],
        ),
        ({"/content_digest": TWO}, SOURCE, ["/content_digest"]),
    ],
    ids=range(6),
)
def test_a_receipt_is_for_one_file(edits, source, found):
    assert pointers(kingdom.check_receipt(edited(RECEIPT, edits), source)) == found


@pytest.mark.parametrize(
    ("source", "cause"), [([], "cannot be read"), (RECEIPT, "itself a receipt"), (RELEASE | {"terms": []}, "not valid")]
)
def test_no_receipt_holds_for_what_the_validator_would_refuse(source, cause):
    [problem] = kingdom.check_receipt(RECEIPT, kingdom.canonical(source))
    assert cause in problem.message


@needs_shared
def test_the_real_sets_and_receipts_hold():
    def load(name):
        [path] = REAL.glob(f"{name}.json")
        return kingdom.parse(kingdom.read(path))

    attestations = [load("*/evaluation-attestation"), load("*/release-signature-attestation")]
    assert kingdom.check_set(load("qwen*/release"), load("*/executed-cpu-profile"), attestations) == []
    assert kingdom.check_set(load("qwen*/release"), load("*/ubuntu-x64-profile"), []) == []
    for name in ("local-reference", "hosted-documented"):
        assert kingdom.check_set(load("kimi*/release"), load(f"*/{name}-profile"), []) == []
    receipts = list(REAL.glob("*/receipts/*.json"))
    assert len(receipts) == 8
    for path in receipts:
        source = path.parent.parent / path.name.replace(".receipt", "")
        assert kingdom.check_receipt(kingdom.parse(path.read_bytes()), source.read_bytes()) == []
