"""A live campaign: check what can be checked, freeze the plan, and run each candidate in turn."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import ConfigDict, JsonValue

from collectors.ingest.plan_file import PlanFile
from collectors.live.interruption import Interrupted, Interruption
from collectors.live.probes import registry
from collectors.live.runs import environment, schedule
from collectors.live.runs.conducting import Campaign, Progress, conduct
from collectors.live.samplers.recorder import Recorder
from collectors.live.servers.choice import server_for
from collectors.live.servers.server import Server
from collectors.parsers.records.load_record import Reading
from collectors.pins.planned import pin_for_run
from collectors.plans import checks, edits, freezing, reading, sample_sizes
from collectors.plans.reachable import require_reachable
from collectors.privacy.credentials import mask_text
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from evidence_ledger.judge.gates import Judged, gates
from evidence_ledger.record.references import references
from ledger import limits
from ledger.errors import InputError, nearest
from ledger.plan import load
from ledger.plan.plan import Plan
from ledger.plan.probes import Load
from ledger.state.run import PlannedCandidate
from projections.judge import verdicts
from projections.judge.gates import settled

Watcher = Callable[[str], AbstractContextManager[Progress]]
"""Given a candidate's name, follows its run for as long as the block lasts."""


class Launch(Output):
    """What would be started or attached to, with credentials masked. The keys depend on `kind`."""

    model_config = ConfigDict(extra="allow")

    mode: str
    kind: str
    entrypoint: list[str] = []
    command: list[str] = []
    env: dict[str, str] = {}
    folder: str = ""
    volumes: list[str] = []
    ports: list[str] = []
    image: str = ""
    gpus: JsonValue = None
    network: str = ""
    shm_size: JsonValue = None
    memory_limit: JsonValue = None
    ipc: str = ""
    ulimits: list[str] = []
    runtime: str = ""
    devices: list[str] = []
    group_add: list[str] = []
    cap_add: list[str] = []
    security_opt: list[str] = []
    env_file: list[str] = []
    url: str
    probes: list[str]


class LoadBounds(Output):
    """The most that a load probe does to each candidate. `max_requests` includes those that are not measured."""

    max_levels: int
    max_requests: int
    max_in_flight: int
    max_duration_s: float


class DryRunOutput(Output):
    """`evidence run --dry-run --json`."""

    candidates: dict[str, Launch]
    load: dict[str, LoadBounds] = {}
    warnings: list[str] = []


@dataclass(frozen=True)
class Ran:
    judged: Judged
    """Its outcome is never `holds` if a run was cut short or could not begin."""
    interrupted: bool


class _Unwatched:
    """Progress that nobody follows."""

    def stage(self, text: str) -> None: ...

    def gates(self, settled: schedule.Settled) -> None: ...

    def watch(self, recorder: Recorder) -> None: ...

    def load(self, reading: Reading) -> None: ...


def dry_run(file: Path, candidates: Sequence[str]) -> DryRunOutput:
    loaded = reading.load(file)
    plan, launches = loaded.as_written, {}
    for name in _chosen(loaded.plan, candidates):
        with _about(name):
            server = _server(loaded, name)
            told = json.dumps({"mode": server.mode, **server.describe(), "probes": schedule.in_order(plan)})
            masked = mask_text(told, environment.secrets(plan, environment.with_env_files(loaded, name)))
            launches[name] = Launch.model_validate(json.loads(masked))
    bounds = {name: _bounds(probe) for name, probe in plan.load_probes.items()}
    warnings = [*sample_sizes.warnings(loaded.plan, loaded.inputs)]
    return DryRunOutput(candidates=launches, load=bounds, warnings=warnings)


def _bounds(probe: Load) -> LoadBounds:
    in_flight = int(probe.levels[-1]) if probe.axis == "concurrency" else limits.LOAD_STREAMS
    return LoadBounds(
        max_levels=load.most_steps(probe),
        max_requests=load.most_requests(probe),
        max_in_flight=min(in_flight, load.most_requests(probe)),
        max_duration_s=probe.max_duration_s,
    )


def run(ledger: Handle, file: Path, candidates: Sequence[str], pruned_too: bool, watcher: Watcher | None = None) -> Ran:
    loaded = reading.load(file)
    names, writer = _chosen(loaded.plan, candidates), ledger.writer
    skipped = set() if pruned_too else _pruned(ledger, loaded.plan, names)
    for name in sorted(skipped):
        ledger.notify(f"{name} is pruned, and is not run without --pruned", "note")
    due = [name for name in names if name not in skipped]
    with ledger.index() as index:
        revisions = index.history().plans.get(loaded.plan.name, [])
    for revision in revisions[-1:]:
        for name in loaded.plan.candidates:
            with _about(name):
                edits.require_as_frozen(loaded, name, revision.body.plan, is_due=name in due)
    if due:
        _preflight(loaded, due)
    frozen = freezing.freeze(writer, loaded)
    for warning in (*checks.warnings(loaded), *frozen.warnings):
        ledger.notify(warning)

    campaign = Campaign(writer, loaded, Interruption(), partial(_settled, ledger), partial(references, ledger))
    all_ran = _run_each(ledger, campaign, due, watcher)
    judged = gates(ledger, [f"{loaded.plan.name}/{name}" for name in names])
    if judged.outcome == "holds" and not all_ran:
        judged = replace(judged, outcome="inconclusive")
    return Ran(judged, campaign.interruption.requested)


def _chosen(plan: Plan, labels: Sequence[str]) -> list[str]:
    names = [label.removeprefix(f"{plan.name}/") for label in labels]
    for name in names:
        if name not in plan.candidates:
            raise InputError(f"unknown candidate '{name}'; {nearest(name, plan.candidates)}")
    live = [name for name, candidate in plan.candidates.items() if candidate.is_live]
    return list(dict.fromkeys(names or live or plan.candidates))


def _pruned(ledger: Handle, plan: Plan, names: Sequence[str]) -> set[str]:
    with ledger.index() as index:
        history = index.history(plan.candidate_ids)
    entries = (entry for entry in history.entries().values() if entry.plan.name == plan.name)
    ids = {entry.candidate.id for entry in entries if verdicts.assess(history, entry).is_pruned}
    return {name for name in names if plan.candidates[name].id in ids}


def _preflight(loaded: PlanFile, names: Sequence[str]) -> None:
    """What can be seen to fail is refused before anything is written."""
    for name, probe in loaded.as_written.probes.items():
        registry.require_programs(name, probe)
    for name in names:
        with _about(name):
            _server(loaded, name).prepare()


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot run {name}: {error}") from None


def _server(loaded: PlanFile, name: str) -> Server:
    candidate = loaded.as_written.candidates[name]
    environment.api_key(environment.with_env_files(loaded, name))
    server = server_for(candidate, loaded.folder, [file.data for file in loaded.files[name].files.values()])
    require_reachable(candidate, loaded.files[name])
    return server


def _settled(ledger: Handle, entry: PlannedCandidate, run: str) -> schedule.Settled:
    with ledger.index() as index:
        return settled(entry, index.history([entry.candidate.id]).runs[run])


def _run_each(ledger: Handle, campaign: Campaign, names: Sequence[str], watcher: Watcher | None) -> bool:
    """Returns whether each candidate had its run, to the end."""
    with ledger.index() as index:
        entries = [PlannedCandidate(index.history().plans[campaign.loaded.plan.name][-1], name) for name in names]
    completed = 0
    gets_signals = threading.current_thread() is threading.main_thread()  # no other thread may set a handler
    with campaign.interruption.caught() if gets_signals else nullcontext():
        for entry in entries:
            if campaign.interruption.requested:
                break
            server = _server(campaign.loaded, entry.name)
            try:
                image_digest = server.prepare()
                edits.require_as_frozen(campaign.loaded, entry.name, entry.plan, is_due=True)
            except InputError as error:  # as when its port was taken, or its config edited, while another candidate ran
                ledger.notify(f"cannot run {entry.name}: {error}", "error")
                continue
            with watcher(entry.name) if watcher else nullcontext(_Unwatched()) as progress:
                conducted = conduct(campaign, entry, server, image_digest, progress)
            for note in (*conducted.notes, *_pin(campaign, entry, image_digest)):
                ledger.notify(f"{entry.name}: {note}", "note")
            completed += conducted.status == "completed"
    return completed == len(entries)


def _pin(campaign: Campaign, entry: PlannedCandidate, image_digest: str | None) -> list[str]:
    """Only once the server has stopped, so that hashing a model disturbs no measurement."""
    with suppress(Interrupted), campaign.interruption.allowed():
        return pin_for_run(campaign.writer, entry.candidate, campaign.loaded.folder, image_digest)
    return []
