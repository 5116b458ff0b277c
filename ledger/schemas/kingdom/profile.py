"""An execution profile: one engine, its effective settings and the hardware under it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveInt

from ledger.schemas.kingdom.parts import (
    Descriptor,
    Digest,
    Evidenced,
    Identifier,
    Mutability,
    Part,
    Refs,
    Short,
    Texts,
    Timestamp,
    between,
    distinct,
    pinned,
)
from ledger.schemas.kingdom.problem import Problem
from ledger.schemas.kingdom.words import UNDISCLOSED, is_unresolved, squash, word

EXCLUDED = ("credentials", "hostnames", "private paths", "raw environment")


def _none_if_undisclosed(value: Any) -> Any:
    return None if isinstance(value, str) and value in UNDISCLOSED else value


class Subject(Part):
    release_digest: Digest


class Kernel(Part):
    name: Short
    version: Short
    source_revision: Short


class Engine(Part):
    name: Short
    version: Short
    implementation: Short
    loader: Short
    source_revision: Short
    custom_code_revision: Short | None = None
    package: Descriptor | None = None
    container: Descriptor | None = None
    kernels: Annotated[list[Kernel], between(0, 32)]
    evidence_refs: Refs

    def problems(self, hosted: bool) -> Iterator[Problem]:
        yield from pinned("/engine/version", self.version, unless=lambda _: hosted)
        for name in ("source_revision", "custom_code_revision"):
            yield from pinned(f"/engine/{name}", getattr(self, name), lambda text: hosted and is_unresolved(text))
        yield from distinct("/engine/kernels", self.kernels, "name")
        for at, kernel in enumerate(self.kernels):
            yield from pinned(f"/engine/kernels/{at}/source_revision", kernel.source_revision)


class Parallelism(Part):
    tensor: PositiveInt
    pipeline: PositiveInt
    data: PositiveInt
    expert: PositiveInt


class Resolved(Part):
    dtype: Short
    weight_quantization: Short
    kv_cache_dtype: Short
    load_format: Short
    context_tokens: Annotated[PositiveInt | None, BeforeValidator(_none_if_undisclosed)]
    parallelism: Annotated[Parallelism | None, BeforeValidator(_none_if_undisclosed)]
    attention_backend: Short
    speculative_decoding: Short
    rope_overrides: Short

    def problems(self, local: bool) -> Iterator[Problem]:
        for name, value in self:
            if value is None and local:
                yield Problem(f"/resolved/{name}", "must be known for a local backend")
            elif isinstance(value, str) and is_unresolved(value) and (local or word(value) not in UNDISCLOSED):
                yield Problem(f"/resolved/{name}", f"'{value}' is not an effective setting")


class Accelerator(Part):
    model: Short
    count: PositiveInt


class Hardware(Part):
    visibility: Literal["declared", "observed", "provider-managed", "unknown"]
    accelerators: Annotated[list[Accelerator], between(0, 16)]
    driver: Short
    compute_stack: Short
    interconnect: Short
    topology: Short


class Observation(Part):
    name: Identifier
    value: Short
    semantics: Literal["opaque-provider-observation"]
    observed_at: Timestamp
    evidence_refs: Refs


class RequestedModel(Part):
    value: Short
    alias_mutability: Mutability


class Returned(Part):
    status: Literal["present", "not-returned", "withheld", "unknown"]
    value: Short | None = None


class ApiBinding(Part):
    requested_model: RequestedModel
    returned_model: Returned
    region: Returned
    request_configuration: Descriptor
    observed_at: Timestamp
    evidence_refs: Refs

    def problems(self, at: str) -> Iterator[Problem]:
        if self.requested_model.alias_mutability == "immutable":
            yield from pinned(f"{at}/requested_model/value", self.requested_model.value)
        for name, returned in (("returned_model", self.returned_model), ("region", self.region)):
            if (returned.status == "present") != (returned.value is not None):
                yield Problem(f"{at}/{name}", "has a value exactly when its status is present")


class Backend(Part):
    kind: Literal["local-open-weights", "hosted-api", "hybrid"]
    provider: Short
    endpoint_family: Short
    api_binding: ApiBinding | None = None
    observations: Annotated[list[Observation], between(0, 32)]

    def problems(self) -> Iterator[Problem]:
        if (self.kind == "local-open-weights") != (self.api_binding is None):
            yield Problem("/backend/kind", "a local backend has no api_binding, and any other needs one")
        yield from distinct("/backend/observations", self.observations, "name")
        for at, observation in enumerate(self.observations):
            name = squash(observation.name)
            if "digest" in name or "sha256" in name or name in ("modelhash", "weightshash"):
                yield Problem(f"/backend/observations/{at}/name", "an opaque observation may not pose as a digest")


class Determinism(Part):
    seed: Short
    deterministic_algorithms: bool
    known_nondeterminism: Texts


class Privacy(Part):
    environment_capture: Literal["none", "allowlisted-fields"]
    excluded: Texts


class Profile(Evidenced):
    SCHEMA = "kingdom.model-execution-profile/v1"
    KIND = "execution-profile"
    NON_CLAIMS = (
        "An execution-profile digest identifies declared configuration, "
        "not reproducibility across different runtimes or hardware.",
        "Requested settings are not effective settings; "
        "every field under resolved is a declaration by the profile author.",
        "Provider backend observations are opaque observations, not cryptographic model or weight digests.",
        "Validation captures no raw environment, hostname, credential, private path, prompt, response, "
        "or reasoning trace.",
    )

    subject: Subject
    engine: Engine
    resolved: Resolved
    hardware: Hardware
    backend: Backend
    determinism: Determinism
    privacy: Privacy

    def problems(self) -> Iterator[Problem]:
        yield from self.evidence_problems()
        yield from self.engine.problems(hosted=self.backend.kind == "hosted-api")
        yield from self.resolved.problems(local=self.backend.kind == "local-open-weights")
        if self.hardware.visibility in ("declared", "observed") and not self.hardware.accelerators:
            yield Problem("/hardware/accelerators", f"{self.hardware.visibility} hardware needs an accelerator")
        yield from self.backend.problems()
        if binding := self.backend.api_binding:
            at = "/backend/api_binding"
            yield from binding.problems(at)
            yield from self.backed(f"{at}/request_configuration", binding.request_configuration, binding.evidence_refs)
        for name in EXCLUDED:
            if name not in self.privacy.excluded:
                yield Problem("/privacy/excluded", f"'{name}' is missing")
