"""An attestation: one later assertion about a release or a profile."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import NonNegativeInt, PositiveInt

from ledger.schemas.kingdom.parts import (
    Descriptor,
    Digest,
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

SECTIONS = {
    "build-provenance": "build",
    "evaluation": "evaluation",
    "signature": "signature",
    "correction": "change",
    "deprecation": "change",
}


class Period(Part):
    started_at: Timestamp
    finished_at: Timestamp

    def order_problems(self, at: str, issued_at: str) -> Iterator[Problem]:
        if self.started_at > self.finished_at:
            yield Problem(f"{at}/started_at", "is after finished_at")
        yield from _by_issue(f"{at}/finished_at", self.finished_at, issued_at)


class Setting(Part):
    name: Identifier
    value: Text


class Material(Part):
    name: Short
    role: Identifier
    descriptor: Descriptor


class Output(Material):
    artifact_ref: Identifier


class Build(Period):
    build_type: Locator
    builder_id: Locator
    builder_version: Short
    invocation_id: Short
    coverage: Literal["partial", "complete"]
    parameters: Annotated[list[Setting], between(0, 64)]
    resolved_dependencies: Annotated[list[Material], between(0, 128)]
    outputs: Annotated[list[Output], between(1, 128)]
    byproducts: Annotated[list[Material], between(0, 64)]
    evidence_refs: Refs

    def problems(self, record: "Attestation") -> Iterator[Problem]:
        if record.subject.kind != "model-release":
            yield Problem("/subject/kind", "a build is about a release")
        yield from self.order_problems("/build", record.issued_at)
        for name in ("parameters", "resolved_dependencies", "outputs", "byproducts"):
            yield from distinct(f"/build/{name}", getattr(self, name), "name")
        yield from distinct("/build/outputs", self.outputs, "artifact_ref")


class Harness(Part):
    name: Short
    revision: Short
    digest: Digest
    system_prompt: Digest
    tool_set: Digest
    context_policy: Digest


class Benchmark(Part):
    name: Short
    revision: Short
    subset: Short
    dataset: Descriptor
    preprocessing: Descriptor
    scoring: Descriptor


class Judge(Part):
    kind: Literal["none", "rules", "model", "human", "mixed"]
    model: Short
    revision: Short
    configuration: Digest


class Sampling(Part):
    strategy: Short
    temperature: Short
    top_p: Short
    seed: Short
    runs: PositiveInt
    reasoning_effort: Short


class Metric(Part):
    name: Identifier
    value: Short
    unit: Short


class ResultFile(Material):
    evidence_ref: Identifier


class Cost(Part):
    currency: Short
    amount_micros: NonNegativeInt
    latency_ms: NonNegativeInt


class Evaluation(Period):
    release_digest: Digest
    execution_profile_digest: Digest
    harness: Harness
    benchmark: Benchmark
    judge: Judge
    sampling: Sampling
    aggregation: Short
    results: Annotated[list[Metric], between(1, 64)]
    artifacts: Annotated[list[ResultFile], between(1, 64)]
    exclusions: Texts
    refusals: Texts
    fallbacks: Texts
    safety_interventions: Texts
    failures: Texts
    cost: Cost
    evidence_refs: Refs

    def problems(self, record: "Attestation") -> Iterator[Problem]:
        yield from self.order_problems("/evaluation", record.issued_at)
        for name in ("harness", "benchmark", "judge"):
            yield from pinned(f"/evaluation/{name}/revision", getattr(self, name).revision)
        yield from distinct("/evaluation/results", self.results, "name")
        yield from distinct("/evaluation/artifacts", self.artifacts, "name")
        for number, artifact in enumerate(self.artifacts):
            at = f"/evaluation/artifacts/{number}"
            if artifact.evidence_ref not in self.evidence_refs:
                yield Problem(f"{at}/evidence_ref", "is not among the evaluation's evidence_refs")
            yield from record.backed(f"{at}/descriptor", artifact.descriptor, [artifact.evidence_ref])
        key = "release_digest" if record.subject.kind == "model-release" else "execution_profile_digest"
        if record.subject.digest != getattr(self, key):
            yield Problem("/subject/digest", f"is not the evaluation's {key}")


class Tool(Part):
    name: Short
    version: Short
    source_revision: Short


class Signature(Part):
    """Only the record is checked here, never the signature that it speaks of."""

    format: Literal["sigstore-bundle", "in-toto-envelope", "detached-signature", "other"]
    bundle: Descriptor
    signed_digest: Digest
    signer_identity: Short
    issuer: Short
    verifier_policy: Descriptor
    verifier_tool: Tool
    verified_at: Timestamp
    verified: bool
    evidence_refs: Refs

    def problems(self, record: "Attestation") -> Iterator[Problem]:
        if self.signed_digest != record.subject.digest:
            yield Problem("/signature/signed_digest", "is not the subject's digest")
        yield from _by_issue("/signature/verified_at", self.verified_at, record.issued_at)
        yield from pinned("/signature/verifier_tool/source_revision", self.verifier_tool.source_revision)
        yield from record.backed("/signature/bundle", self.bundle, self.evidence_refs)
        yield from record.backed("/signature/verifier_policy", self.verifier_policy, self.evidence_refs)


class Change(Part):
    kind: Literal["correction", "deprecation"]
    reason: Text
    effective_at: Timestamp
    replacement_digest: Digest | None = None
    evidence_refs: Refs

    def problems(self, record: "Attestation") -> Iterator[Problem]:
        if self.kind != record.predicate_type:
            yield Problem("/change/kind", "is not the predicate_type")
        if self.replacement_digest == record.subject.digest:
            yield Problem("/change/replacement_digest", "a record cannot replace itself")
        if self.kind == "correction" and record.subject.kind != "model-release":
            yield Problem("/subject/kind", "a correction is about a release")
        if self.kind == "correction" and not self.replacement_digest:
            yield Problem("/change", "a correction needs a replacement_digest")


class Subject(Part):
    name: Short
    kind: Literal["model-release", "execution-profile"]
    digest: Digest


class Assertor(Part):
    name: Short
    identity: Locator


class Attestation(Evidenced):
    SCHEMA = "kingdom.model-release-attestation/v1"
    KIND = "attestation"
    NON_CLAIMS = (
        "An attestation records an assertion and its evidence class; it does not make the assertion true.",
        "A signature can bind bytes to a signer under a verifier policy; "
        "it does not prove safety, quality, or every signed claim.",
        "An evaluation is bounded to its named release, execution profile, harness, data, settings, and evidence.",
        "This record grants no authority and performs no build, signature, model call, publication, deployment, "
        "or external action.",
    )

    subject: Subject
    predicate_type: Literal["build-provenance", "evaluation", "signature", "correction", "deprecation"]
    evidence_class: Literal["publisher-claimed", "curator-observed", "independently-reproduced"]
    assertor: Assertor
    issued_at: Timestamp
    build: Build | None = None
    evaluation: Evaluation | None = None
    signature: Signature | None = None
    change: Change | None = None

    def problems(self) -> Iterator[Problem]:
        yield from self.evidence_problems()
        for at, item in enumerate(self.evidence):
            yield from _by_issue(f"/evidence/{at}/retrieved_at", item.retrieved_at, self.issued_at)
        wanted = SECTIONS[self.predicate_type]
        if {name for name in SECTIONS.values() if getattr(self, name)} == {wanted}:
            yield from getattr(self, wanted).problems(self)
        else:
            yield Problem("/predicate_type", f"{self.predicate_type} goes with the section {wanted}, and no other")


def _by_issue(pointer: str, time: str, issued_at: str) -> Iterator[Problem]:
    if time > issued_at:
        yield Problem(pointer, "is after issued_at")
