"""Valid KINGDOM records of an imaginary model, which between them use every part of the format."""

from copy import deepcopy

from ledger.schemas import kingdom
from ledger.schemas.kingdom import receipt as receipts
from ledger.schemas.kingdom.attestation import Attestation
from ledger.schemas.kingdom.profile import EXCLUDED, Profile
from ledger.schemas.kingdom.release import DISCLOSURES, Release

GONE = object()
EARLY, NOON, LATE = (f"2025-03-01T{hour}:00:00Z" for hour in ("09", "12", "15"))
ONE, TWO = (f"sha256:{digit * 64}" for digit in "12")
BYTES = {"media_type": "text/plain", "digest": ONE, "size": 3}
REFS = {"evidence_refs": ["card"]}
CARD = {
    "id": "card",
    "title": "The card",
    "kind": "model-card",
    "locator": "urn:example:card",
    "revision": "r1",
    "retrieved_at": EARLY,
    "mutability": "immutable",
    "assertor": "Example",
    "content": BYTES,
}


def edited(record, edits):
    """A copy with a value put at each pointer. GONE takes one away, and the step `-` appends."""
    copy = kingdom.parse(kingdom.canonical(record))
    for pointer, value in edits.items():
        *steps, last = pointer.split("/")[1:]
        parent = copy
        for step in steps:
            parent = parent[int(step) if isinstance(parent, list) else step]
        if last == "-":
            parent.append(deepcopy(value))
        elif value is GONE:
            del parent[int(last) if isinstance(parent, list) else last]
        else:
            parent[int(last) if isinstance(parent, list) else last] = deepcopy(value)
    return copy


WEIGHTS = {
    "id": "weights",
    "role": "weights",
    "name": "weights.bin",
    "identity_status": "descriptor-asserted",
    "availability": "published",
    "descriptor": BYTES,
    "location": {"uri": "urn:example:weights", "revision": "r1"},
    **REFS,
}
RELATION = {"kind": "derived-from", "target_digest": TWO}
LICENCE = {"field": "license", "status": "disclosed", "note": "MIT", **REFS}
RELEASE = {
    **Release.fixed(),
    "release": {"publisher": "Ex", "name": "Tiny", "version": "r1", "released_at": EARLY, "access": "open-weights"},
    "model": {
        "architecture": "dense",
        "modalities": ["text"],
        "parameters": {"total": 8, "active": 8},
        "context": {"input_tokens": 64, "output_tokens": 8, **REFS},
        "weights": {"format": "raw", "dtype": "float32", "quantization": "none", **REFS},
        "notes": ["A note."],
    },
    "artifacts": [WEIGHTS],
    "interface": {
        "prompt_format": {"support": "required", "artifact_ref": "weights"},
        "response_format": {"support": "unknown"},
        "tools": {"support": "unsupported"},
        "reasoning": {
            "disclosure": "full",
            "effort_levels": ["low"],
            "default_effort": "low",
            "item_or_channel_types": ["thought"],
            "continuation_state": "plaintext",
            "continuation": {"policy": "required", "resend": ["thought"], "model_switch": "safe"},
            "history_privacy": {"storage": "optional", "forwarding": "optional", "note": "None."},
            **REFS,
        },
    },
    "relations": [RELATION],
    "disclosures": [
        {"field": field, "status": "unknown", "basis": "inferred", "note": "No word.", **REFS} for field in DISCLOSURES
    ],
    "terms": [LICENCE],
    "evidence": [CARD],
}

KERNEL = {"name": "attention", "version": "1", "source_revision": "r1"}
OBSERVATION = {"name": "tier", "value": "a", "semantics": "opaque-provider-observation", "observed_at": NOON, **REFS}
TEXT_SETTINGS = (
    *("dtype", "weight_quantization", "kv_cache_dtype", "load_format"),
    *("attention_backend", "speculative_decoding", "rope_overrides"),
)
PROFILE = {
    **Profile.fixed(),
    "subject": {"release_digest": kingdom.digest(RELEASE)},
    "engine": {
        **dict.fromkeys(("name", "version", "implementation", "loader"), "tiny"),
        **dict.fromkeys(("source_revision", "custom_code_revision"), "r1"),
        **dict.fromkeys(("package", "container"), BYTES | {"digest": TWO}),
        "kernels": [KERNEL],
        **REFS,
    },
    "resolved": {
        **dict.fromkeys(TEXT_SETTINGS, "none"),
        "context_tokens": 64,
        "parallelism": dict.fromkeys(("tensor", "pipeline", "data", "expert"), 1),
    },
    "hardware": {
        "visibility": "observed",
        "accelerators": [{"model": "CPU", "count": 1}],
        **dict.fromkeys(("driver", "compute_stack", "interconnect", "topology"), "unknown"),
    },
    "backend": {"kind": "local-open-weights", "provider": "us", "endpoint_family": "v1", "observations": [OBSERVATION]},
    "determinism": {"seed": "0", "deterministic_algorithms": False, "known_nondeterminism": []},
    "privacy": {"environment_capture": "none", "excluded": list(EXCLUDED)},
    "evidence": [CARD],
}
BINDING = {
    "requested_model": {"value": "tiny-r1", "alias_mutability": "immutable"},
    "returned_model": {"status": "present", "value": "tiny-r1"},
    "region": {"status": "withheld"},
    "request_configuration": BYTES,
    "observed_at": NOON,
    **REFS,
}
HYBRID = edited(PROFILE, {"/backend/kind": "hybrid", "/backend/api_binding": BINDING})
HOSTED = edited(HYBRID, {"/backend/kind": "hosted-api"})


def attestation(predicate, name, section, subject=RELEASE):
    return {
        **Attestation.fixed(),
        "subject": {"name": "Tiny", "kind": subject["kind"], "digest": kingdom.digest(subject)},
        "predicate_type": predicate,
        "evidence_class": "curator-observed",
        "assertor": {"name": "Example", "identity": "urn:example:us"},
        "issued_at": NOON,
        name: section | REFS,
        "evidence": [CARD, CARD | {"id": "spare"}],
    }


PERIOD = {"started_at": EARLY, "finished_at": NOON}
MATERIAL = {"name": "weights.bin", "role": "weights", "descriptor": BYTES}
METRIC = {"name": "score", "value": "1", "unit": "points"}
EVALUATION = attestation(
    "evaluation",
    "evaluation",
    {
        **PERIOD,
        "release_digest": kingdom.digest(RELEASE),
        "execution_profile_digest": kingdom.digest(PROFILE),
        "harness": {
            "name": "h",
            "revision": "r1",
            **dict.fromkeys(("digest", "system_prompt", "tool_set", "context_policy"), ONE),
        },
        "benchmark": {
            **dict.fromkeys(("name", "revision", "subset"), "b"),
            **dict.fromkeys(("dataset", "preprocessing", "scoring"), BYTES),
        },
        "judge": {"kind": "rules", "model": "none", "revision": "r1", "configuration": ONE},
        "sampling": {"runs": 1, **dict.fromkeys(("strategy", "temperature", "top_p", "seed", "reasoning_effort"), "0")},
        "aggregation": "sum",
        "results": [METRIC],
        "artifacts": [MATERIAL | {"evidence_ref": "card"}],
        **{name: [] for name in ("exclusions", "refusals", "fallbacks", "safety_interventions", "failures")},
        "cost": {"currency": "EUR", "amount_micros": 0, "latency_ms": 0},
    },
    PROFILE,
)
OUTPUT = MATERIAL | {"artifact_ref": "weights"}
BUILD = attestation(
    "build-provenance",
    "build",
    {
        **PERIOD,
        **dict.fromkeys(("build_type", "builder_id"), "urn:example:builder"),
        **dict.fromkeys(("builder_version", "invocation_id"), "1"),
        "coverage": "complete",
        "parameters": [{"name": "steps", "value": "1"}],
        "resolved_dependencies": [MATERIAL],
        "outputs": [OUTPUT],
        "byproducts": [MATERIAL],
    },
)
SIGNATURE = attestation(
    "signature",
    "signature",
    {
        "format": "other",
        **dict.fromkeys(("bundle", "verifier_policy"), BYTES),
        **dict.fromkeys(("signer_identity", "issuer"), "Example"),
        "signed_digest": kingdom.digest(RELEASE),
        "verifier_tool": KERNEL,
        "verified_at": NOON,
        "verified": True,
    },
)
SUCCESSOR = edited(RELEASE, {"/relations/-": {"kind": "supersedes", "target_digest": kingdom.digest(RELEASE)}})
CHANGE = {"reason": "A slip.", "effective_at": NOON}
CORRECTION = attestation(
    "correction", "change", {"kind": "correction", "replacement_digest": kingdom.digest(SUCCESSOR), **CHANGE}
)
DEPRECATION = attestation("deprecation", "change", {"kind": "deprecation", **CHANGE}, PROFILE)

SOURCE = kingdom.canonical(RELEASE)
MEASURED = {"bytes": len(SOURCE), "sha256": kingdom.digest(RELEASE)}
RECEIPT = {
    **receipts.Receipt.fixed(),
    "object_schema": RELEASE["schema"],
    "object_kind": RELEASE["kind"],
    "reviewed_schema": {
        "id": "https://mynameisyou-cmyk.github.io/chillspace-commons/exchange/model-release/schema.v1.json",
        "canonicalization": "kingdom.canonical-json/v1",
        "canonical_sha256": receipts.SCHEMA_DIGEST,
    },
    "validator": {"name": "kingdom.model-release-validator", "version": "1.0.0", "source": receipts.VALIDATOR_SOURCE},
    "content_digest": kingdom.digest(RELEASE),
    "source": MEASURED,
    "canonical": MEASURED,
}

RECORDS = {
    "release": RELEASE,
    "local": PROFILE,
    "hybrid": HYBRID,
    "hosted": HOSTED,
    "evaluation": EVALUATION,
    "build": BUILD,
    "signature": SIGNATURE,
    "correction": CORRECTION,
    "deprecation": DEPRECATION,
    "receipt": RECEIPT,
}
