"""A model release: what was published, and what its publisher disclosed."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from ledger.schemas.kingdom.parts import (
    Descriptor,
    Digest,
    Distinct,
    Evidenced,
    Identifier,
    Locator,
    Part,
    Refs,
    Short,
    Text,
    Texts,
    Timestamp,
    between,
    distinct,
    pinned,
)
from ledger.schemas.kingdom.problem import Problem

DISCLOSURES = (
    *("training.data", "training.code", "training.token-count", "training.compute"),
    *("post-training.recipe", "reasoning.recipe", "safety.system-internals"),
)

Modality = Literal["text", "image", "audio", "video", "embedding", "other"]
Duty = Literal["required", "optional", "forbidden", "unknown"]


class Identity(Part):
    publisher: Short
    name: Short
    version: Short
    released_at: Timestamp
    access: Literal["open-weights", "api", "hybrid"]


class Parameters(Part):
    total: NonNegativeInt
    active: NonNegativeInt


class Context(Part):
    input_tokens: PositiveInt
    output_tokens: PositiveInt
    evidence_refs: Refs


class Weights(Part):
    format: Short
    dtype: Short
    quantization: Short
    evidence_refs: Refs


class Description(Part):
    architecture: Short
    modalities: Annotated[list[Modality], between(1, 8), Distinct]
    parameters: Parameters | None = None
    context: Context | None = None
    weights: Weights | None = None
    notes: Texts


class Location(Part):
    uri: Locator
    revision: Short


class Artifact(Part):
    id: Identifier
    role: Literal[
        "weights",
        "weights-index",
        "tokenizer",
        "tokenizer-config",
        "model-config",
        "generation-config",
        "chat-template",
        "response-format",
        "adapter",
        "projector",
        "preprocessor",
        "reference-inference",
        "kernel",
        "quantization-calibration",
        "license",
        "model-card",
        "system-card",
        "sbom",
        "other",
    ]
    name: Short
    identity_status: Literal["descriptor-asserted", "publisher-claimed", "unavailable", "unknown", "fixture"]
    availability: Literal["published", "restricted", "unavailable", "unknown", "fixture"]
    descriptor: Descriptor | None = None
    location: Location | None = None
    evidence_refs: Refs

    def problems(self, at: str) -> Iterator[Problem]:
        if self.identity_status in ("descriptor-asserted", "fixture") and not self.descriptor:
            yield Problem(f"{at}/identity_status", f"{self.identity_status} needs a descriptor")
        if self.identity_status in ("unavailable", "unknown") and self.descriptor:
            yield Problem(f"{at}/descriptor", f"an identity that is {self.identity_status} has no descriptor")
        if self.descriptor and self.location:
            yield from pinned(f"{at}/location/revision", self.location.revision)


class Support(Part):
    support: Literal["required", "supported", "unsupported", "unknown"]
    artifact_ref: Identifier | None = None

    def problems(self, at: str, artifacts: set[str]) -> Iterator[Problem]:
        if self.artifact_ref is None:
            if self.support in ("required", "supported"):
                yield Problem(f"{at}/support", f"{self.support} needs an artifact_ref")
        elif self.support == "unsupported":
            yield Problem(f"{at}/artifact_ref", "what is unsupported has no artifact")
        elif self.artifact_ref not in artifacts:
            yield Problem(f"{at}/artifact_ref", f"no artifact has the id '{self.artifact_ref}'")


class Continuation(Part):
    policy: Literal["required", "recommended", "unsupported", "unknown"]
    resend: Texts
    model_switch: Literal["safe", "unsafe", "unknown"]


class HistoryPrivacy(Part):
    storage: Duty
    forwarding: Duty
    note: Text


class Reasoning(Part):
    disclosure: Literal["full", "summary", "none", "unknown"]
    effort_levels: Texts
    default_effort: Short
    item_or_channel_types: Texts
    continuation_state: Literal["plaintext", "encrypted", "server-held", "none", "unknown"]
    continuation: Continuation
    history_privacy: HistoryPrivacy
    evidence_refs: Refs

    def problems(self, at: str) -> Iterator[Problem]:
        resend, unsupported = self.continuation.resend, self.continuation.policy == "unsupported"
        if self.default_effort not in (self.effort_levels or ["unknown"]):
            yield Problem(f"{at}/default_effort", "must be one of effort_levels, or unknown where there are none")
        if not set(resend) <= set(self.item_or_channel_types):
            yield Problem(f"{at}/continuation/resend", "names what is not among item_or_channel_types")
        if self.disclosure == "none" and self.item_or_channel_types:
            yield Problem(f"{at}/item_or_channel_types", "must be empty where disclosure is none")
        if unsupported and self.continuation_state != "none":
            yield Problem(f"{at}/continuation_state", "must be none where continuation is unsupported")
        if resend and (unsupported or self.continuation_state == "none"):
            yield Problem(f"{at}/continuation/resend", "must be empty where there is nothing to continue")


class Interface(Part):
    prompt_format: Support
    response_format: Support
    tools: Support
    reasoning: Reasoning


class Relation(Part):
    kind: Literal["derived-from", "supersedes", "variant-of"]
    target_digest: Digest


class Disclosure(Part):
    field: Annotated[str, Field(max_length=160, pattern=r"^[a-z0-9_.-]+$")]
    status: Literal["disclosed", "partial", "withheld", "unknown", "not-applicable"]
    basis: Literal["publisher-claim", "curator-observed", "third-party-claim", "inferred"]
    evidence_refs: Refs
    note: Text


class Terms(Part):
    field: Literal["license", "api-terms", "data-use-policy"]
    status: Literal["disclosed", "withheld", "unknown", "not-applicable"]
    evidence_refs: Refs
    note: Text


class Release(Evidenced):
    SCHEMA = "kingdom.model-release/v1"
    KIND = "model-release"
    NON_CLAIMS = (
        "Digests prove byte identity only; they do not prove publisher identity, safety, quality, behavior, or truth.",
        "This manifest describes a release interface; it does not expose or verify hidden chain-of-thought, "
        "private system prompts, training data, teacher models, or safety internals.",
        "Provider backend observations are opaque observations, not cryptographic model digests.",
        "Validation performs no model call, artifact download, code execution, publication, deployment, "
        "or external write.",
    )

    release: Identity
    model: Description
    artifacts: Annotated[list[Artifact], between(1, 64)]
    interface: Interface
    relations: Annotated[list[Relation], between(0, 16), Distinct]
    disclosures: Annotated[list[Disclosure], between(1, 64)]
    terms: Annotated[list[Terms], between(1, 3)]

    def problems(self) -> Iterator[Problem]:
        yield from self.evidence_problems()
        yield from pinned("/release/version", self.release.version)
        if (parameters := self.model.parameters) and parameters.active > parameters.total:
            yield Problem("/model/parameters/active", "is more than the total")
        yield from self._artifact_problems()
        yield from self.interface.reasoning.problems("/interface/reasoning")
        yield from self._disclosure_problems()
        yield from self._terms_problems()

    def _artifact_problems(self) -> Iterator[Problem]:
        yield from distinct("/artifacts", self.artifacts, "id")
        for at, artifact in enumerate(self.artifacts):
            yield from artifact.problems(f"/artifacts/{at}")
        if self.release.access == "open-weights" and all(artifact.role != "weights" for artifact in self.artifacts):
            yield Problem("/artifacts", "open weights need an artifact with the role weights")
        ids = {artifact.id for artifact in self.artifacts}
        for name in ("prompt_format", "response_format", "tools"):
            yield from getattr(self.interface, name).problems(f"/interface/{name}", ids)

    def _disclosure_problems(self) -> Iterator[Problem]:
        yield from distinct("/disclosures", self.disclosures, "field")
        given = {disclosure.field for disclosure in self.disclosures}
        yield from (Problem("/disclosures", f"{field} is missing") for field in DISCLOSURES if field not in given)
        for at, disclosure in enumerate(self.disclosures):
            if (disclosure.basis, disclosure.status) == ("inferred", "disclosed"):
                yield Problem(f"/disclosures/{at}/status", "what was inferred was not disclosed")

    def _terms_problems(self) -> Iterator[Problem]:
        yield from distinct("/terms", self.terms, "field")
        is_open = self.release.access == "open-weights"
        needed = ("license",) if is_open else ("license", "api-terms", "data-use-policy")
        given = {terms.field for terms in self.terms}
        yield from (Problem("/terms", f"{field} is missing") for field in needed if field not in given)
        for at, terms in enumerate(self.terms):
            if is_open and (terms.field, terms.status) == ("license", "not-applicable"):
                yield Problem(f"/terms/{at}/status", "a licence always applies to open weights")
