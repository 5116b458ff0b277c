"""The in-toto statement that `evidence attest` signs."""

from typing import Literal

from pydantic import Field

from ledger.events.bodies.base import Head
from ledger.model import Digest
from projections.documents.models.base import Part
from projections.documents.models.gates import Candidate, OtherRedactions, Plan, Versions


class Digests(Part):
    sha256: Digest


class Resource(Part):
    name: str
    digest: Digests


class Evidence(Part):
    """What in-toto has no key for, as the gate document has it."""

    versions: Versions = Field(default=Versions(documents=1, rules=1), description="The first release left it out.")
    logs: dict[str, Head] = Field(description="Every log as the signer saw it, by origin.")
    plan: Plan
    candidate: Candidate
    other_redactions: OtherRedactions = []


class Predicate(Part):
    result: Literal["PASSED", "WARNED", "FAILED"] = Field(
        description="FAILED unless the candidate is qualified. WARNED if an advisory gate has not passed."
    )
    configuration: list[Resource] = Field(description="The plan's file.")
    passedTests: list[str] = Field(description="The gates that passed.")
    warnedTests: list[str] = Field(description="The advisory gates that did not pass.")
    failedTests: list[str] = Field(description="The other gates that did not pass.")
    evidenceLedger: Evidence


class Statement(Part):
    """A candidate's verdict as an in-toto test result."""

    type_: Literal["https://in-toto.io/Statement/v1"] = Field(alias="_type")
    subject: list[Resource] = Field(description="The candidate: PLAN/NAME, and its id.")
    predicateType: Literal["https://in-toto.io/attestation/test-result/v0.1"]
    predicate: Predicate
