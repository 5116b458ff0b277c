"""A receipt: the upstream validator's word that it read certain bytes and found them valid."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import NonNegativeInt

from ledger.schemas.kingdom.encoding import CANONICALIZATION
from ledger.schemas.kingdom.parts import Descriptor, Digest, Part, Record
from ledger.schemas.kingdom.problem import Problem

SCHEMA_DIGEST = "sha256:36b428ac4a890a6960ca06683ec9b758aa709ac4a0da3428bbd4344969318f87"
VALIDATOR_SOURCE = {
    "media_type": "text/x-python",
    "digest": "sha256:97cc8b40b88266c40658e9b067a9ed9ed9bdd94bbcc7e52a81496676be60f979",
    "size": 59463,
}
FLAGS = {
    "strict_utf8_json": True,
    "duplicate_keys_rejected": True,
    "reviewed_schema_digest_matched": True,
    "domain_invariants_checked": True,
    "artifact_bytes_compared": False,
    "network_capability": False,
    "external_write_capability": False,
    "model_call_capability": False,
}


class Measured(Part):
    bytes: NonNegativeInt
    sha256: Digest


class ReviewedSchema(Part):
    id: Literal["https://mynameisyou-cmyk.github.io/chillspace-commons/exchange/model-release/schema.v1.json"]
    canonicalization: Literal["kingdom.canonical-json/v1"]
    canonical_sha256: Digest


class Validator(Part):
    name: Literal["kingdom.model-release-validator"]
    version: Literal["1.0.0"]
    source: Descriptor


class Receipt(Record):
    SCHEMA = "kingdom.model-release-receipt/v1"
    KIND = "verification-receipt"
    NON_CLAIMS = (
        "When verify recomputes this receipt against the named source, it establishes that the source parsed, "
        "matched the reviewed schema and invariants, and hashed to these bytes.",
        "A matching content digest establishes byte equality under the named canonicalization profile, "
        "not publisher identity, safety, quality, behavior, or truth.",
    )

    object_schema: Literal[
        "kingdom.model-release/v1", "kingdom.model-execution-profile/v1", "kingdom.model-release-attestation/v1"
    ]
    object_kind: Literal["model-release", "execution-profile", "attestation"]
    canonicalization: str
    reviewed_schema: ReviewedSchema
    validator: Validator
    content_digest: Digest
    source: Measured
    canonical: Measured
    validation_profile: dict[str, bool]

    @classmethod
    def fixed(cls) -> dict[str, Any]:
        return {**super().fixed(), "canonicalization": CANONICALIZATION, "validation_profile": dict(FLAGS)}

    def problems(self) -> Iterator[Problem]:
        if self.content_digest != self.canonical.sha256:
            yield Problem("/content_digest", "is not the digest of the canonical form")
        if self.reviewed_schema.canonical_sha256 != SCHEMA_DIGEST:
            yield Problem("/reviewed_schema/canonical_sha256", "is not the digest of version 1 of the schema")
        if self.validator.source.stored() != VALIDATOR_SOURCE:
            yield Problem("/validator/source", "is not the source of version 1.0.0 of the validator")
