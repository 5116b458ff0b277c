"""The gate document: `PLAN/gates.json`, and what `evidence gates --json` prints."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from ledger.events.bodies.base import Role
from ledger.model import Digest
from ledger.plan.plan import Mode
from ledger.plan.sources import Scope
from projections.documents.models.base import Part
from projections.judge.gates import State
from projections.judge.verdicts import RunStatus, Verdict

EventId = Annotated[Digest, Field(description="The id of an event.")]
RunId = Annotated[Digest, Field(description="The id of a run.")]
CandidateId = Annotated[Digest, Field(description="The digest of a candidate's recipe.")]
RevisionId = Annotated[Digest, Field(description="The id of the event that froze a revision of the plan.")]
Time = Annotated[str, Field(description="When the event was written, by its writer's clock.")]
Log = Annotated[str, Field(description="The id of the log that holds the event.")]
Writer = Annotated[str, Field(description="The name under which the owner listed that log, or words for it.")]
Object = Annotated[str, Field(description="The address of a stored file.")]


class Change(Part):
    key: str = Field(description="The plan's key, with dots between its parts.")
    before: JsonValue = Field(description="Null if the key was absent or had its default.")
    after: JsonValue = Field(description="Null if the key is absent or has its default.")


class Signature(Part):
    """An event, and who signed it. The first release left out the keys that have a default."""

    event: EventId
    time: Time
    log: Log = ""
    writer: Writer = ""
    role: Role | None = Field(default=None, description="The role that the writer had when it signed.")


class Amendment(Signature):
    """A revision of the plan that came after evidence."""

    event: RevisionId
    changes: list[Change]


class _Retracted(Part):
    run: RunId
    reason: str


class Retraction(Signature, _Retracted):
    """A run that was withdrawn."""  # the keys of the last base come first, as they did in the first release


class Pruning(Signature):
    reason: str
    retracted: str | None = Field(description="Why the pruning was retracted. Null while it stands.")
    retraction: Signature | None = Field(default=None, description="Who retracted it. Absent while it stands.")


class Promotion(Signature):
    log: Log
    reason: str | None
    gate_state: Digest = Field(description="The digest of the gate state that the approver saw.")
    stale: bool = Field(description="A stale promotion no longer holds.")
    corrections: list[str] = Field(default=[], description="The corrected rules that alone made it stale.")


class CorrectedVerdict(Part):
    """What an earlier version of the judging rules made of the same events, where that was another verdict."""

    rules: int = Field(description="That version.")
    verdict: Verdict
    corrections: list[str] = Field(description="The corrected rules that changed it.")
    reason: str = Field(description="For people. Its wording may change.")


class Redaction(Signature):
    reason: str
    erased: list[str] = Field(description="The addresses of the erased files, and the id of an erased event.")
    replacement: Object | None


OtherRedactions = Annotated[
    list[Redaction],
    Field(description="The ledger's redactions that stand beside none of the candidates here. Absent if empty."),
]


class Remark(Part):
    """What there is to say about one event."""

    event: EventId
    kind: str = Field(description="The event's kind.")
    reason: str


class Check(Part):
    """One comparison in one run."""

    require: str
    holds: bool | None = Field(description="Null without evidence.")
    value: JsonValue = Field(default=None, description="The left side. Absent if the run lacks a fact in it.")
    other_value: JsonValue = Field(default=None, description="The right side, if it has a fact of this run.")
    samples: JsonValue = Field(default=None, description="How many samples a summary of telemetry rests on.")
    baseline_against_itself: list[JsonValue] = Field(
        default=[], description="Of a drift figure: the same between two starts of the baseline. Absent if empty."
    )


class Judgement(Part):
    """One gate in one run."""

    run: RunId
    result: Literal["met", "broke", "undecided"]
    counts: bool = Field(description="Whether the result counts for or against the gate.")
    checks: list[Check]


class GateSummary(Part):
    state: State
    advisory: bool = Field(description="An advisory gate does not decide the verdict.")
    reason: str = Field(description="For people. Its wording may change.")


class AgainstBaseline(Part):
    """One comparison with `baseline.`, over all runs."""

    require: str
    outcome: Literal["passed", "failed", "undecided"]
    ratio: int | float | None = Field(description="The median over all pairs of runs, where each side has one fact.")
    bounds: list[int | float | None] | None = Field(
        description="On the ratio, each one-sided at 95%, where they decide."
    )
    runs: int = Field(description="The candidate's different results that count.")
    baseline_runs: int
    planned_runs: int
    more_runs_than_planned: bool = Field(description="On either side, retracted ones included.")


class Gate(GateSummary):
    runs: list[Judgement] = Field(description="One for each run that is not retracted.")
    applies: bool = Field(default=True, description="False for the baseline that the gate compares others with.")
    against_baseline: list[AgainstBaseline] = []


class Source(Part):
    """One file of a run."""

    object: Object
    parser: str = Field(description="Its name and version.")
    shared: bool = Field(description="Whether it was accepted as another candidate's evidence too.")
    scope: Scope
    also_in_retracted: list[RunId] = Field(description="The retracted runs that had the same file.")
    discrepancies: int = Field(description="In how many places the file contradicts itself.")
    reparsed: list[EventId] = Field(description="The earlier readings that this one replaced.")


class LoadLevel(Part):
    name: str = Field(description="As in the names of its facts: `c4`, or `r2_5`.")
    level: int | float
    facts: dict[str, JsonValue] = Field(description="The leading ones, by the rest of their names.")


class LoadCurve(Part):
    """What one load probe found."""

    axis: Literal["concurrency", "rate"]
    slo: dict[str, float] | None
    levels: list[LoadLevel] = Field(description="From the lowest. Of one that was tried twice, the second try.")
    capacity: int | float | None = Field(description="Null where none was shown.")


class Stamp(Part):
    """A timestamp of the plan, on which the run's random prompts depend. Only `verify --tsa-root` checks it."""

    event: EventId
    time: str = Field(description="As the stamp's writer recorded it.")
    revision: RevisionId
    amended_since: bool = Field(description="If so, the stamp says nothing of the plan as it now stands.")


class OlderFile(Part):
    """A file that is older, by its own clock, than the revision under which its run began."""

    role: str
    time: str = Field(description="Its last, as it has it: often with no zone, and in vLLM's log with no year.")
    by_at_least_s: int = Field(description="In whichever zone and year that time may be.")


class Run(Part):
    id: RunId
    mode: Mode
    log: Log
    writer: Writer = ""
    time: Time
    status: Literal[RunStatus, "running"] = Field(description="Only a command says `running`, and never a file.")
    retracted: bool
    sources: dict[str, Source] = Field(description="By role.")
    warnings: list[str] = Field(description="For people. Their wording may change.")
    load: dict[str, LoadCurve] = Field(default={}, description="By probe. Absent if there is none.")
    stamp: Stamp | None = Field(default=None, description="Absent if there is none.")
    older_than_plan: list[OlderFile] = Field(default=[], description="Absent if empty.")


class EarlierVerdict(Part):
    """What the same runs come to under a revision that was amended."""

    revision: RevisionId
    verdict: Verdict


class OtherCandidate(Part):
    """A candidate that was not asked about. It is listed so that its failures stay in sight."""

    plan: str
    name: str
    id: CandidateId
    verdict: Verdict
    runs: list[RunId]
    retracted: list[Retraction]
    pruned: list[Pruning] = Field(default=[], description="Absent if empty.")
    promotions: list[Promotion]


class Baseline(OtherCandidate):
    """The candidate that some gate compares this one with."""

    amended: bool = Field(description="Whether its plan changed after evidence arrived.")
    amended_by: list[Signature] = Field(default=[], description="Those amendments. Absent if empty.")


class Candidate(Part):
    id: CandidateId
    plan: str
    verdict: Verdict
    not_seen: list[str] = Field([], description="What the plan declares and none of the runs that count shows.")
    amended: bool = Field(description="Whether the plan changed after evidence arrived.")
    retracted: list[Retraction]
    pruned: list[Pruning]
    promoted: bool = Field(description="Whether it has a promotion that is not stale.")
    promotions: list[Promotion]
    gate_state: Digest = Field(description="The digest that a promotion binds.")
    gates: dict[str, Gate] = Field(description="By name: `identity`, then the plan's gates.")
    runs: list[Run] = Field(description="Retracted runs too.")
    doubts: list[Remark] = Field(description="What keeps it from qualifying, whatever its gates say.")
    before_amendments: list[EarlierVerdict]
    earlier_rules: list[CorrectedVerdict] = []
    redactions: list[Redaction]
    disregarded: list[Remark] = Field(description="Events that are ignored.")
    earlier_recipes: list[OtherCandidate] = Field(description="Other recipes that had this name in this plan.")
    other_plans: list[OtherCandidate] = Field(description="The same recipe in other plans.")
    baseline: Baseline | None = None


class LeftOut(Part):
    """A candidate of the plan whose evidence is not in this bundle."""

    name: str
    runs: int = Field(description="Of any recipe that has had the name, retracted ones included.")


class Plan(Part):
    revision: RevisionId
    amendments: list[Amendment]
    withdrawn: list[OtherCandidate] = Field(description="The candidates that amendments took out.")
    left_out: list[LeftOut] = Field(default=[], description="Only `gates` on a bundle says it, and never a file.")


class Versions(Part):
    documents: int = Field(description="Of this document and the others of its plan.")
    rules: int = Field(description="Of the judging rules.")


class Gates(Part):
    """The gate states and verdicts of some candidates, with all that must be shown beside them."""

    schema_: Literal["evidence-ledger/gates/v1"] = Field(alias="schema")
    versions: Versions = Field(default=Versions(documents=1, rules=1), description="The first release left it out.")
    plans: dict[str, Plan] = Field(description="By name.")
    candidates: dict[str, Candidate] = Field(description="By name, or by PLAN/NAME where a name is ambiguous.")
    other_redactions: OtherRedactions = []
