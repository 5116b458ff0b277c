"""The plan as it is frozen in the ledger: what is tested, and what would count as passing.

Only what a stored plan needs in order to be judged is checked here. The checks on a new plan, which may grow stricter
from release to release, are in collectors/plans/.
"""

from collections.abc import Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ledger.errors import nearest
from ledger.model import Digest, Model, Name, Since, digest_of
from ledger.plan.capsule import Capsule
from ledger.plan.comparison import Comparison, Limit
from ledger.plan.expression import Expression
from ledger.plan.figures import DRIFT_COUNTS
from ledger.plan.probes import Drift, Harness, Load, Probe
from ledger.plan.sources import Source

IDENTITY = "identity"
BASELINE = "baseline."
RECIPE_KEYS = (
    *("engine", "engine_version", "model", "revision", "settings", "hardware", "command", "env", "files"),
    *("image", "entrypoint", "gpus", "volumes", "shm_size", "memory_limit"),
    *("ipc", "ulimits", "runtime", "devices", "group_add", "cap_add", "security_opt", "env_file"),
)

LIVE_FORMATS = {"server": "server-record", "host": "host-samples", "gpu": "nvidia-smi", "gpu.workload": "nvidia-smi"}

Mode = Literal["launched", "attached", "asserted"]
Text = Annotated[str, Field(min_length=1)]


class Hardware(Model):
    gpu: Text | None = None
    gpu_count: PositiveInt | None = None
    driver: Text | None = None


class NamedFile(Model):
    """A file that a command names, with credentials masked: the options of a `--config`, the digest of any other."""

    options: dict[str, JsonValue] | None = None
    sha256: Digest | None = None
    server: list[str] | None = None
    """Of the shell script that the command runs: the words with which that starts the engine."""


class Candidate(Model):
    engine: Text = "vllm"
    engine_version: Annotated[Text | None, Since(2)] = None
    model: Text
    revision: Text | None = None
    settings: dict[str, JsonValue] = {}
    hardware: Hardware = Hardware()
    command: list[str] = []
    env: dict[str, str] = {}
    files: Annotated[dict[Text, NamedFile], Since(2)] = {}
    """By path. They are read when the plan is frozen, and are no key of its TOML."""
    image: Text | None = None
    entrypoint: list[str] = []
    gpus: list[NonNegativeInt | Text] | Literal["all"] = []
    volumes: list[Text] = []
    ports: list[Text] = []
    network: Text | None = None
    shm_size: Text | None = None
    memory_limit: Text | None = None
    ipc: Annotated[Text | None, Since(2)] = None
    ulimits: Annotated[list[Text], Since(2)] = []
    runtime: Annotated[Text | None, Since(2)] = None
    devices: Annotated[list[Text], Since(2)] = []
    group_add: Annotated[list[Text], Since(2)] = []
    cap_add: Annotated[list[Text], Since(2)] = []
    security_opt: Annotated[list[Text], Since(2)] = []
    env_file: Annotated[list[Text], Since(2)] = []
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    startup_timeout_s: PositiveFloat = 1800
    url: Text | None = None
    api_key_env: Text | None = None
    expect: dict[str, JsonValue] = {}
    machine_class: Text | None = None
    pins: list[Text] = []
    rollback: Name | None = None
    license: Text | None = None
    capsule: Capsule = Capsule()
    baseline: Annotated[Text | None, Since(2)] = None
    """`NAME` in this plan, or `PLAN/NAME`."""
    matrix: Annotated[dict[Text, JsonValue], Since(2)] = {}
    """Of a matrix's cell: the value that each name had in it."""

    @property
    def is_live(self) -> bool:
        """Whether the plan says how to start it or where to find it."""
        return bool(self.command or self.image or self.url)

    @property
    def whole_command(self) -> list[str]:
        return [*self.entrypoint, *self.command]

    @property
    def config(self) -> dict[str, JsonValue] | None:
        """The options in its server's `--config` file, if that was frozen."""
        return next((file.options for file in self.files.values() if file.options is not None), None)

    def with_files(self, files: Mapping[str, NamedFile]) -> "Candidate":
        return self.changed(files=dict(files))

    def with_command(self, command: list[str]) -> "Candidate":
        return self.changed(image=None, entrypoint=[], command=command)

    def recipe(self) -> dict[str, JsonValue]:
        return {key: value for key, value in self.stored().items() if key in RECIPE_KEYS}

    @cached_property
    def id(self) -> str:
        """The digest of what is tested, so that another recipe inherits nothing and another name loses nothing."""
        return digest_of(self.recipe())


def _parses(text: str) -> str:
    Comparison.parse(text)
    return text


class Gate(Model):
    require: Annotated[list[Annotated[str, AfterValidator(_parses)]], Field(min_length=1)]
    after: list[Name] = []
    runs: PositiveInt = 1
    allowed_failures: NonNegativeInt = 0
    advisory: bool = False

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [Comparison.parse(text) for text in self.require]

    @cached_property
    def facts(self) -> list[str]:
        return list(dict.fromkeys(fact for comparison in self.comparisons for fact in comparison.facts))

    @cached_property
    def limits(self) -> list[Limit]:
        return [comparison.limit for comparison in self.comparisons if comparison.limit]

    def lowest_version(self) -> int:
        """Version 1 has a fact on the left, and on the right a fact or a plain value."""
        return 1 if all(comparison.is_plain for comparison in self.comparisons) else 2


class Objective(Model):
    maximize: Text | None = None
    minimize: Text | None = None

    @cached_property
    def expression(self) -> Expression:
        return Expression.parse(self.maximize or self.minimize or "")

    @model_validator(mode="after")
    def _names_one_figure(self) -> Self:
        if (self.maximize is None) == (self.minimize is None) or not self.expression.facts:
            raise ValueError('it needs either maximize or minimize, as in { maximize = "load.c4.output_tokens_per_s" }')
        return self


class Plan(Model):
    name: Name
    run_mode: Mode | None = None
    identity: Annotated[Literal["strict"] | None, Since(2)] = None
    objective: Annotated[Objective | None, Since(2)] = None
    candidates: Annotated[dict[Name, Candidate], Field(min_length=1)]
    sources: dict[Name, Source] = {}
    probes: dict[Name, Probe] = {}
    gates: dict[Name, Gate] = {}

    @model_validator(mode="after")
    def _gates_can_be_judged(self) -> Self:
        if IDENTITY in self.gates:
            raise ValueError(f"gates.{IDENTITY}: that gate is built in; choose another name")
        if all(gate.advisory for gate in self.gates.values()):
            raise ValueError("gates: there is no required gate; add a [gates.NAME] table that is not advisory")
        for name, gate in self.gates.items():
            for earlier in gate.after:
                if earlier not in (known := [IDENTITY, *self.gates]):
                    raise ValueError(f"gates.{name}.after: unknown gate '{earlier}'; {nearest(earlier, known)}")
        try:
            self.gate_order()
        except CycleError as error:
            circle = error.args[1]
            raise ValueError(f"gates.{circle[0]}.after: gates wait for each other: {' -> '.join(circle)}") from None
        try:
            digest_of(self.stored())
        except ValueError as error:
            raise ValueError(f"a number cannot be kept exactly; write it as text: {error}") from None
        return self

    @cached_property
    def candidate_ids(self) -> frozenset[str]:
        return frozenset(candidate.id for candidate in self.candidates.values())

    @cached_property
    def name_by_id(self) -> dict[str, str]:
        """The first name of each recipe."""
        return {candidate.id: name for name, candidate in reversed(self.candidates.items())}

    def with_files(self, files: Mapping[str, Mapping[str, NamedFile]]) -> "Plan":
        """`files` are by candidate."""
        candidates = {name: each.with_files(files.get(name, {})) for name, each in self.candidates.items()}
        return self.changed(candidates=candidates)

    def gate_order(self) -> list[str]:
        """The plan's gates, each behind those in its `after`."""
        graph = {name: gate.after for name, gate in self.gates.items()}
        return [name for name in TopologicalSorter(graph).static_order() if name != IDENTITY]

    def role_of(self, fact: str) -> str:
        """The source or probe that a fact's name belongs to."""
        prefix = fact.partition(".")[0]
        if prefix in ("engine", "requested"):
            return "log"
        for start in self._dotted_roles:
            if fact.startswith(start):
                return start[:-1]
        return prefix

    @cached_property
    def _dotted_roles(self) -> list[str]:
        """Those that are more than a fact's first word, the longest first, and each with a dot after it."""
        roles = (*self.sources, *self.probes, *LIVE_FORMATS)
        return sorted((f"{role}." for role in roles if "." in role), key=len, reverse=True)

    def sources_for(self, candidate: Candidate) -> dict[str, Source]:
        """By role, the files that a run of this candidate may bring."""
        return {"log": Source(format=candidate.engine), "gpu": Source(format="nvidia-smi"), **self.sources}

    def live_sources_for(self, candidate: Candidate) -> dict[str, Source]:
        """By role, what a live run records. Its own samples need none of the options that a brought file may."""
        harnessed = {probe.source for probe in self.probes.values() if isinstance(probe, Harness)}
        records = {name: p.kind if isinstance(p, Load | Drift) else "probe" for name, p in self.probes.items()}
        formats = {"log": candidate.engine, **LIVE_FORMATS, **records}
        return {
            **{role: source for role, source in self.sources.items() if role in harnessed},
            **{role: Source(format=format) for role, format in formats.items()},
        }

    @property
    def binding_facts(self) -> list[str]:
        return [fact for gate in self.gates.values() if not gate.advisory for fact in gate.facts]

    @cached_property
    def load_probes(self) -> dict[str, Load]:
        return {name: probe for name, probe in self.probes.items() if isinstance(probe, Load)}

    def harness_of(self, role: str) -> str | None:
        """The probe whose command writes this source in a live run."""
        return next((name for name, p in self.probes.items() if isinstance(p, Harness) and p.source == role), None)

    @cached_property
    def drift_probes(self) -> dict[str, Drift]:
        return {name: probe for name, probe in self.probes.items() if isinstance(probe, Drift)}

    def of_the_baseline(self, fact: str) -> str | None:
        """What `baseline.FACT` asks of the baseline. A plan from before baselines may have a source of that name."""
        is_own = not fact.startswith(BASELINE) or self.role_of(fact) in (*self.sources, *self.probes)
        return None if is_own else fact.removeprefix(BASELINE)

    def is_drift(self, fact: str) -> bool:
        """Whether it is a figure of one run against the baseline's recording."""
        role = self.role_of(fact)
        return role in self.drift_probes and fact.removeprefix(f"{role}.") not in DRIFT_COUNTS

    def rests_on_a_baseline(self, fact: str) -> bool:
        return bool(self.of_the_baseline(fact)) or self.is_drift(fact)

    def needs_baseline(self, gate: Gate) -> bool:
        return any(map(self.rests_on_a_baseline, gate.facts))

    def binds(self, gate: Gate, candidate: str) -> bool:
        """False where the gate compares with a baseline, and this candidate has none and is itself one."""
        return (
            bool(self.candidates[candidate].baseline)
            or candidate not in self.baselines
            or not self.needs_baseline(gate)
        )

    def minds_crashes(self, candidate: str) -> bool:
        gates = (gate for gate in self.gates.values() if not gate.advisory and self.binds(gate, candidate))
        return any("engine.outcome" in gate.facts for gate in gates)

    @cached_property
    def baselines(self) -> frozenset[str]:
        """The names that its candidates give as their baselines, without this plan's name in front."""
        return frozenset(c.baseline.removeprefix(f"{self.name}/") for c in self.candidates.values() if c.baseline)
