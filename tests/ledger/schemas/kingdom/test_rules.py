"""Each rule is broken once, in a record that is otherwise valid, and is found at the right pointer and nowhere else."""

from functools import reduce

import pytest

from ledger.schemas import kingdom
from tests.ledger.schemas.kingdom import samples
from tests.ledger.schemas.kingdom.samples import GONE, LATE, RECORDS, TWO, edited

NOTE, REASONING, BINDING = "/model/notes/0", "/interface/reasoning", "/backend/api_binding"
MOVING = ("current", "default", "head", "latest", "main", "master", "stable", "trunk", "unversioned")
UNRESOLVED = (*MOVING, "auto", "automatic", "provider-default", "provider-managed", "unknown")
RAW_REASONING = (
    *("Chain-Of-Thought", "CoT", "deliberation_content", "hidden reasoning", "hiddenState", "internal.monologue"),
    *("raw_reasoning", "raw_thinking", "reasoning_content", "reasoning_details", "scratch_pad", "scratchpad_content"),
    "thinking_content",
)
SECRETS = [
    *(f"-----BEGIN {kind}PRIVATE " + "KEY-----" for kind in ("", "RSA ", "EC ", "OPENSSH ")),
    *(lead + "a_1b" * 5 for lead in ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_")),
    *(lead + "a-1_" * 5 for lead in ("glpat-", "sk-")),
    "AKIA" + "A1" * 8,
    *(f"xox{letter}-" + "a1-b2" * 2 for letter in "baprs"),
    "BEARER  " + "a._~+/=-" * 2,
    *(f"{name} = '12345678" for name in ("apikey", "API_KEY", "api-key", "Secret", "password", "credential")),
    "per token:4096byte",
]
API_TERMS = [samples.LICENCE | {"field": field} for field in ("license", "api-terms", "data-use-policy")]
NO_RESEND = {f"{REASONING}/continuation/resend": []}


def at_fault(record):
    return [problem.pointer for problem in kingdom.check(record)]


def case(name, pointer, value, found=None, **more):
    return pytest.param(name, {pointer: value, **more}, found or pointer, id=f"{name}:{pointer}")


BROKEN = [
    case("release", "/evidence/-", samples.CARD, "/evidence/1/id"),
    *(case(name, "/evidence/0/revision", "main") for name in ("release", "local", "build")),
    case("release", "/artifacts/0/evidence_refs/0", "nothing"),
    case("release", "/model/context/evidence_refs/0", "nothing"),
    case("local", "/backend/observations/0/evidence_refs/0", "nothing"),
    case("correction", "/change/evidence_refs/0", "nothing"),
    case("release", "/release/released_at", "2025-02-30T00:00:00Z"),
    case("release", "/release/released_at", "2025-02-01T00:00:00+00:00"),
    case("release", "/model/parameters/total", True),
    case("release", "/surplus", 1),
    *(
        case(name, "/non_claims", RECORDS[name]["non_claims"][::-1])
        for name in ("release", "local", "build", "receipt")
    ),
    case("release", "/schema", "kingdom.model-release/v2"),
    case("release", "/kind", "attestation"),
    # A release
    case("release", "/release/version", "latest"),
    case("release", "/model/parameters/active", 9),
    case("release", "/artifacts/-", samples.WEIGHTS, "/artifacts/1/id"),
    case("release", "/artifacts/0/descriptor", GONE, "/artifacts/0/identity_status"),
    case("release", "/artifacts/0/identity_status", "fixture", **{"/artifacts/0/descriptor": GONE}),
    case("release", "/artifacts/0/identity_status", "unknown", "/artifacts/0/descriptor"),
    case("release", "/artifacts/0/identity_status", "unavailable", "/artifacts/0/descriptor"),
    case("release", "/artifacts/0/location/revision", "main"),
    case("release", "/artifacts/0/role", "other", "/artifacts"),
    case("release", "/terms/0/status", "not-applicable"),
    case("release", "/interface/prompt_format/artifact_ref", GONE, "/interface/prompt_format/support"),
    case("release", "/interface/response_format/support", "supported"),
    case("release", "/interface/tools/artifact_ref", "weights"),
    case("release", "/interface/prompt_format/artifact_ref", "nothing"),
    case("release", f"{REASONING}/default_effort", "unknown"),
    case("release", f"{REASONING}/effort_levels", [], f"{REASONING}/default_effort"),
    case("release", f"{REASONING}/continuation/resend", ["answer"]),
    case("release", f"{REASONING}/disclosure", "none", f"{REASONING}/item_or_channel_types"),
    case("release", f"{REASONING}/continuation/policy", "unsupported", f"{REASONING}/continuation_state", **NO_RESEND),
    case("release", f"{REASONING}/continuation_state", "none", f"{REASONING}/continuation/resend"),
    case("release", "/disclosures/-", samples.RELEASE["disclosures"][0], "/disclosures/7/field"),
    *(case("release", f"/disclosures/{at}", GONE, "/disclosures") for at in range(7)),
    case("release", "/disclosures/0/status", "disclosed"),
    case("release", "/terms/-", samples.LICENCE, "/terms/1/field"),
    case("release", "/terms", API_TERMS[1:]),
    case("release", "/terms", API_TERMS[:2], **{"/release/access": "api"}),
    case("release", "/terms", API_TERMS[::2], **{"/release/access": "hybrid"}),
    case("release", "/relations/-", samples.RELATION, "/relations"),
    # A profile
    *(case(name, "/engine/version", "unknown") for name in ("local", "hybrid")),
    *(
        case(name, f"/engine/{key}", value)
        for key in ("source_revision", "custom_code_revision")
        for name, value in (("local", "unknown"), ("hybrid", "provider-managed"), ("hosted", "refs/heads/main"))
    ),
    *(
        case("local", f"/resolved/{key}", "unknown")
        for key in (*samples.TEXT_SETTINGS, "context_tokens", "parallelism")
    ),
    *(case(name, f"/resolved/{key}", " Auto") for key in samples.TEXT_SETTINGS for name in ("hybrid", "hosted")),
    case("local", BINDING, samples.BINDING, "/backend/kind"),
    *(case(name, BINDING, GONE, "/backend/kind") for name in ("hybrid", "hosted")),
    case("local", "/engine/kernels/-", samples.KERNEL, "/engine/kernels/1/name"),
    case("local", "/engine/kernels/0/source_revision", "head"),
    case("local", "/hardware/accelerators", []),
    case("local", "/hardware/accelerators", [], **{"/hardware/visibility": "declared"}),
    case("local", "/backend/observations/-", samples.OBSERVATION, "/backend/observations/1/name"),
    *(case("local", "/backend/observations/0/name", n) for n in ("a-digest", "sha-256s", "model_hash", "weights.hash")),
    case("hosted", f"{BINDING}/requested_model/value", "tiny:latest"),
    case("hosted", f"{BINDING}/returned_model/value", GONE, f"{BINDING}/returned_model"),
    case("hosted", f"{BINDING}/region/value", "north", f"{BINDING}/region"),
    case("hosted", f"{BINDING}/request_configuration/size", 4, f"{BINDING}/request_configuration"),
    *(case("local", f"/privacy/excluded/{at}", GONE, "/privacy/excluded") for at in range(4)),
    # An attestation
    case("evaluation", "/predicate_type", "signature"),
    case("evaluation", "/change", samples.CORRECTION["change"], "/predicate_type"),
    case("evaluation", "/evidence/1/retrieved_at", LATE),
    *(case(name, f"/{name}/{key}", LATE) for name in ("evaluation", "build") for key in ("started_at", "finished_at")),
    *(case("evaluation", f"/evaluation/{part}/revision", "main") for part in ("harness", "benchmark", "judge")),
    *(
        case(name, f"/{name}/{key}/-", RECORDS[name][name][key][0], f"/{name}/{key}/1/name")
        for name, keys in (
            ("evaluation", ("results", "artifacts")),
            ("build", ("parameters", "resolved_dependencies", "byproducts")),
        )
        for key in keys
    ),
    case("evaluation", "/evaluation/artifacts/0/evidence_ref", "spare"),
    case("evaluation", "/evidence/0/content", GONE, "/evaluation/artifacts/0/descriptor"),
    case("evaluation", "/subject/digest", TWO),
    case("evaluation", "/subject/kind", "model-release", "/subject/digest"),
    case("signature", "/signature/signed_digest", TWO),
    case("signature", "/signature/verified_at", LATE),
    case("signature", "/signature/verifier_tool/source_revision", "stable"),
    *(case("signature", f"/signature/{key}/digest", TWO, f"/signature/{key}") for key in ("bundle", "verifier_policy")),
    case("build", "/subject/kind", "execution-profile"),
    case("build", "/build/outputs/-", samples.OUTPUT | {"name": "other"}, "/build/outputs/1/artifact_ref"),
    case("build", "/build/outputs/-", samples.OUTPUT | {"artifact_ref": "other"}, "/build/outputs/1/name"),
    case("correction", "/change/kind", "deprecation"),
    case("deprecation", "/change/replacement_digest", samples.DEPRECATION["subject"]["digest"]),
    case("correction", "/subject/kind", "execution-profile"),
    case("correction", "/change/replacement_digest", GONE, "/change"),
    # A receipt
    case("receipt", "/content_digest", TWO),
    case("receipt", "/reviewed_schema/canonical_sha256", TWO),
    case("receipt", "/validator/source/size", 1, "/validator/source"),
    case("receipt", "/validation_profile/artifact_bytes_compared", True, "/validation_profile"),
]


@pytest.mark.parametrize("name", RECORDS)
def test_the_samples_are_valid(name):
    assert kingdom.check(RECORDS[name]) == []


@pytest.mark.parametrize(("name", "edits", "pointer"), BROKEN)
def test_a_broken_rule_is_found(name, edits, pointer):
    assert at_fault(edited(RECORDS[name], edits)) == [pointer]


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        ("hosted", {"/engine/version": "latest", "/engine/source_revision": "main"}),
        ("hybrid", {f"/resolved/{key}": "provider-managed" for key in ("dtype", "context_tokens", "parallelism")}),
        ("hosted", {f"{BINDING}/requested_model": {"value": "latest", "alias_mutability": "mutable"}}),
        ("local", {"/resolved/dtype": "auto (bf16)", "/hardware/visibility": "unknown", "/hardware/accelerators": []}),
        ("local", {"/evidence/0/mutability": "mutable", "/evidence/0/revision": "main"}),
        ("release", {"/release/access": "api", "/terms": API_TERMS, "/artifacts/0/role": "other"}),
    ],
)
def test_what_a_rule_allows(name, edits):
    assert at_fault(edited(RECORDS[name], edits)) == []


def test_what_counts_as_pinned():
    def is_pinned(text):
        return not at_fault(edited(samples.RELEASE, {"/release/version": text}))

    moving = [f"a{left}{word}{right}" for word in MOVING for left in "/@:#" for right in ("", "?b")]
    assert not any(map(is_pinned, [*UNRESOLVED, *moving, " LATEST ", *(f"main{right}b" for right in "/@:#")]))
    assert all(map(is_pinned, ["main-abc", "nightly", "v1 latest", "a/auto", "domain", "a?main"]))


@pytest.mark.parametrize(
    "text",
    [
        *("e\u0301", "a\nb", "a\tb", "a\u200bb", "a\ud800", "a\u2028", "a\u2029"),
        *("/srv/a", "~/a", "~\\a", "C:\\a", "d:/a", "FILE:a"),
        *(f"see {secret} here" for secret in SECRETS),
    ],
    ids=ascii,
)
def test_a_string_that_no_record_may_hold(text):
    assert at_fault(edited(samples.RELEASE, {NOTE: text})) == [NOTE]


def test_near_misses_are_harmless():
    near = ["in /srv/a", "~a", "profile:a", "AKIA" + "A" * 17, "task-" + "a" * 20]
    for text in (*near, *(secret[:-1] for secret in SECRETS)):
        assert at_fault(edited(samples.RELEASE, {NOTE: text})) == []


def test_keys_and_names_may_not_speak_of_raw_reasoning():
    for word in RAW_REASONING:
        for record in ({word: 1}, *({key: word} for key in ("field", "ID", "name", "ro-le"))):
            [problem] = kingdom.check(record)
            assert "raw reasoning" in problem.message
        assert at_fault({"title": word}) == ["/schema"]


def test_the_limits_of_the_walk():
    def nested(depth):
        return {"a": reduce(lambda value, _: [value], range(depth - 1), 0)}

    assert at_fault(nested(19)) == at_fault(nested(5000)) == ["/a" + "/0" * 18]
    assert at_fault({"a": "é" * 8192 + "a", "b\n": 1, "c": 0.5, "d": 2**63}) == ["/a", "/b\n", "/c", "/d"]
    for within in (nested(18), {"a": "é" * 8192}, {"/keys/are/exempt": 1}):
        assert at_fault(within) == ["/schema"]


def test_kinds_are_told_apart():
    kinds = [kingdom.kind_of(RECORDS[name]) for name in ("release", "hosted", "build", "receipt")]
    assert kinds == ["release", "profile", "attestation", "receipt"]
    later = {"schema": "kingdom.model-release/v2"}
    assert (kingdom.is_kingdom(later), kingdom.kind_of(later)) == (True, None)
    assert not any(kingdom.is_kingdom(other) or kingdom.kind_of(other) for other in ([], {"schema": 2}, {"schema": []}))
