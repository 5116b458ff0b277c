"""The checks between records. A pointer begins with the name of the argument that it leads into."""

from collections.abc import Iterator, Sequence
from typing import Any

from ledger.errors import InputError
from ledger.schemas.kingdom.attestation import Attestation, Build
from ledger.schemas.kingdom.encoding import canonical, digest, digest_of_bytes, parse
from ledger.schemas.kingdom.problem import Problem
from ledger.schemas.kingdom.records import check, kind_of
from ledger.schemas.kingdom.release import Release

Json = dict[str, Any]


def check_set(release: Json, profile: Json, attestations: Sequence[Json] = ()) -> list[Problem]:
    """Each record by itself and, if all are valid, whether they are about one another."""
    alone = [*_valid("/release", "release", release), *_valid("/profile", "profile", profile)]
    for at, attestation in enumerate(attestations):
        alone += _valid(f"/attestations/{at}", "attestation", attestation)
    return alone or list(set_problems(release, profile, attestations))


def check_correction(old: Json, new: Json, correction: Json) -> list[Problem]:
    alone = [*_valid("/old", "release", old), *_valid("/new", "release", new)]
    if alone := alone + _valid("/correction", "attestation", correction):
        return alone
    if correction["predicate_type"] != "correction":
        return [Problem("/correction/predicate_type", "is not correction")]
    problems = [
        *_names("/correction/subject/digest", correction["subject"]["digest"], "old release", old),
        *_names(
            "/correction/change/replacement_digest", correction["change"]["replacement_digest"], "new release", new
        ),
    ]
    if {"kind": "supersedes", "target_digest": digest(old)} not in new["relations"]:
        problems.append(Problem("/new/relations", "none says that it supersedes the old release"))
    return problems


def check_receipt(receipt: Json, source: bytes) -> list[Problem]:
    """Whether the validator would give this very receipt for these bytes. Every pointer leads into the receipt."""
    if problems := _valid("", "receipt", receipt):
        return problems
    try:
        record = parse(source)
    except InputError as error:
        return [Problem("/source", f"the source cannot be read: {error}")]
    if kind_of(record) == "receipt":
        return [Problem("/source", "the source is itself a receipt")]
    if problems := check(record):
        return [Problem("/source", f"the source is not valid: {problem}") for problem in problems]
    due = {
        "object_schema": record["schema"],
        "object_kind": record["kind"],
        "source": _measure(source),
        "canonical": _measure(canonical(record)),
    }
    return [Problem(f"/{key}", "is not that of the source") for key in due if receipt[key] != due[key]]


def _measure(data: bytes) -> Json:
    return {"bytes": len(data), "sha256": digest_of_bytes(data)}


def _valid(at: str, kind: str, record: Json) -> list[Problem]:
    if kind_of(record) != kind:
        return [Problem(f"{at}/schema", f"is not the schema of a KINGDOM {kind}")]
    return [Problem(at + pointer, message) for pointer, message in check(record)]


def _names(pointer: str, given: str, what: str, record: Json) -> Iterator[Problem]:
    if given != (due := digest(record)):
        yield Problem(pointer, f"is not the digest of the {what}, which is {due}")


def set_problems(release: Json, profile: Json, attestations: Sequence[Json]) -> Iterator[Problem]:
    """Of records that are each known to be valid."""
    yield from _names("/profile/subject/release_digest", profile["subject"]["release_digest"], "release", release)
    subjects = {"model-release": ("release", release), "execution-profile": ("profile", profile)}
    for number, value in enumerate(attestations):
        at, attestation = f"/attestations/{number}", Attestation.model_validate(value)
        if value in attestations[:number]:
            yield Problem(at, "is repeated")
        yield from _names(f"{at}/subject/digest", attestation.subject.digest, *subjects[attestation.subject.kind])
        if evaluation := attestation.evaluation:
            yield from _names(f"{at}/evaluation/release_digest", evaluation.release_digest, "release", release)
            named = evaluation.execution_profile_digest
            yield from _names(f"{at}/evaluation/execution_profile_digest", named, "profile", profile)
        if attestation.build:
            yield from _build_problems(f"{at}/build", attestation.build, Release.model_validate(release))


def _build_problems(at: str, build: Build, release: Release) -> Iterator[Problem]:
    described = {item.id: (item.name, item.role, item.descriptor) for item in release.artifacts if item.descriptor}
    for number, output in enumerate(build.outputs):
        if described.get(output.artifact_ref) != (output.name, output.role, output.descriptor):
            yield Problem(f"{at}/outputs/{number}", "is not an artifact of the release in name, role and descriptor")
    unbuilt = described.keys() - {output.artifact_ref for output in build.outputs}
    if build.coverage == "complete" and unbuilt:
        yield Problem(f"{at}/coverage", f"is not complete without {', '.join(sorted(unbuilt))}")
