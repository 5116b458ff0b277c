"""`PLAN/qualification.json`, as we write it. `ledger.schemas.qualification` checks those of other people."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, NonNegativeInt, PositiveInt

from projections.documents.models.base import Part
from projections.documents.models.gates import Object

Gib = Annotated[float | None, Field(description="In GiB. Null if it was not measured.")]
Date = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
RevisionNumber = Annotated[PositiveInt, Field(description="The number of the plan's revision, from 1.")]
Probe = Annotated[str, Field(description="The name of the task probe.")]


class Thresholds(Part):
    """The tightest ceiling that a binding gate puts on each figure, or null if there is none."""

    peakRamGb: float | None
    peakVramGb: float | None
    coldMs: float | None
    warmMs: float | None


class Gpu(Part):
    vendor: Literal["nvidia"]
    model: str | None


class Hardware(Part):
    os: str | None
    arch: str | None
    ramGb: int | None = Field(description="In GiB, rounded down.")
    memory: Literal["discrete"] | None
    gpu: Gpu | None


class ModelPin(Part):
    id: str = Field(description="ENGINE/CANDIDATE.")
    revision: str | None = Field(description="The model's public name and revision. Null for a local path.")
    quantization: JsonValue = Field(description="As the engine states it, else the pin. `none` where there is none.")
    contextWindow: JsonValue = Field(description="In tokens, as the engine states it.")
    downloadBytes: NonNegativeInt | None = Field(description="The pinned weights and the small files beside them.")
    weightsGb: int | None = Field(description="The checkpoint in GiB, rounded up.")


class Pins(Part):
    harness: str = Field(description="The program that the task runs.")
    host: str = Field(description="The engine.")
    model: ModelPin


class Oracle(Part):
    type: Literal["command_pass"]
    target: str = Field(description="The oracle's command.")
    contentAssertion: Literal[True]


class Trial(Part):
    protocolVersion: RevisionNumber
    frozenAt: Date
    fixture: Probe
    oracle: Oracle
    scope: Literal["qualification"]


class Repetition(Part):
    kind: Literal["cold", "warm"]
    attempt: PositiveInt = Field(description="Counts within its kind. Nothing is retried.")
    ms: NonNegativeInt
    exitCode: int | None = Field(description="Null if the command ran out of time.")
    ok: bool = Field(description="Whether the command exited with 0.")
    contentAsserted: bool = Field(description="Whether the oracle did.")
    firstAttemptFailed: bool
    peakRamGb: Gib
    peakVramGb: Gib
    samples: NonNegativeInt = Field(description="How many samples the peaks rest on.")
    stderrTail: str


class Measured(Part):
    peakRamGb: Gib
    peakVramGb: Gib
    coldMs: NonNegativeInt | None = Field(description="The slowest cold repetition.")
    warmMs: NonNegativeInt | None = Field(description="The slowest warm repetition.")
    repetitions: list[Repetition] = Field(min_length=1)
    firstAttemptFailures: NonNegativeInt
    allowedFailures: NonNegativeInt


class Conductor(Part):
    version: str = Field(description="The version of evidence-ledger that conducted the run.")
    releaseHash: None


class Protocol(Part):
    version: RevisionNumber
    frozenAt: Date
    coverageNote: str = Field(description="The verdict, failed gates, runs, retractions and amendments, in words.")


class RowSetup(Part):
    id: str = Field(description="The plan's name.")
    class_: str = Field(alias="class")
    box: str | None = Field(description="The system, the architecture and the GPU's maker.")
    conditional: None


class Task(Part):
    fixture: Probe
    prompt: None
    maxTurns: None
    perTurnTimeoutMs: NonNegativeInt
    oracle: Oracle
    contentAsserted: bool = Field(description="Whether the oracle passed in every repetition.")


class Detail(Part):
    schema_: Literal[1] = Field(alias="schema")
    protocol: Protocol
    setup: RowSetup
    task: Task
    thresholds: Thresholds
    logs: list[Object] = Field(description="The server's logs.")
    cleanup: str


class Row(Part):
    """One candidate on one class of machine."""

    machineClass: str
    result: Literal["pass", "fail"]
    hardware: Hardware
    pins: Pins
    test: Trial
    measured: Measured
    date: Date = Field(description="When the latest run began.")
    engine: Conductor
    detail: Detail


class Setup(Part):
    id: str = Field(description="The plan's name.")
    version: str = Field(description="The number of the plan's revision.")


class Qualification(Part):
    """A setup qualification, schema 2, from the repetitions of a plan's task."""

    schema_: Literal[2] = Field(alias="schema")
    setup: Setup
    qualifications: list[Row] = Field(min_length=1)
    thresholds: Thresholds
    logs: list[Object] = Field(description="Those of every row.")
    cleanup: str
