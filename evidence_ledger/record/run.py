"""A live campaign: check what can be checked, freeze the plan, choose the starts, and make them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from collectors.ingest.plan_file import PlanFile
from collectors.pins.planned import offline_warnings
from collectors.plans import baselines, checks, edits, freezing, reading, sample_sizes
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.notes import Note
from evidence_ledger.base.output import Output
from evidence_ledger.judge.gates import Judged, gates
from evidence_ledger.record.live import launches
from evidence_ledger.record.live.choice import Choice, choose
from evidence_ledger.record.live.launches import Launch, LoadBounds
from evidence_ledger.record.live.rounds import Rounds
from evidence_ledger.record.live.starter import Watcher
from evidence_ledger.record.live.starts import Request
from ledger.errors import InputError, LedgerError
from ledger.plan.comparison import same
from ledger.plan.plan import Plan

_NOTHING_STARTED = "nothing is started: no gate needs a start that can be made"


class DryRunOutput(Output):
    """`evidence run --dry-run --json`. `starts` has a candidate's name for each start, in their order."""

    candidates: dict[str, Launch]
    starts: list[str] = []
    load: dict[str, LoadBounds] = {}
    warnings: list[str] = []
    job_options: dict[str, list[str]] = {}
    """With --on, what the plan gives to the scheduler for each candidate."""


@dataclass(frozen=True)
class Ran:
    judged: Judged
    """Its outcome is never `holds` if a run was cut short or could not begin."""
    interrupted: bool
    plan: Plan


def dry_run(ledger: Handle, file: Path | PlanFile, request: Request) -> DryRunOutput:
    """Only to resume does a ledger that is there have to be readable."""
    loaded, choice = _loaded(file), None
    with suppress(*[] if request.resume else [LedgerError]):
        choice = choose(ledger, loaded, request) if ledger.folder_if_any() else None
    choice = choice or choose(None, loaded, request)
    shown = [name for name in choice.names if name in choice.starts or not request.resume]
    warnings = [*sample_sizes.warnings(loaded.plan, loaded.inputs), *baselines.warnings(loaded.plan), *choice.remarks()]
    job_options = {}
    if request.on is not None:
        from evidence_ledger.record.jobs import cluster, portability

        scheduler = cluster.scheduler_named(request.on, loaded)
        job_options = {name: scheduler.options(name) for name in shown}
        warnings += portability.preflight(loaded, [*dict.fromkeys(choice.starts)])
    else:
        warnings += _offline_warnings(loaded, choice)
    return DryRunOutput(
        job_options=job_options,
        candidates={name: launches.described(loaded, name) for name in shown},
        starts=choice.starts,
        load={name: launches.bounds(probe) for name, probe in loaded.as_written.load_probes.items()},
        warnings=[*warnings, *(choice.advice() if request.resume else ())],
    )


def run(ledger: Handle, file: Path | PlanFile, request: Request, watcher: Watcher | None = None) -> Ran:
    loaded = _loaded(file)
    if request.on is not None:
        return _run_as_jobs(ledger, loaded, request, request.on)
    choice = _frozen_and_chosen(ledger, loaded, request, partial(launches.preflight, loaded))
    if request.resume and not choice.starts:
        ledger.notify(_NOTHING_STARTED, "note")
    for warning in _offline_warnings(loaded, choice):
        ledger.notify(warning)
    rounds = Rounds(ledger, loaded, choice, watcher)
    rounds.run()
    interrupted = rounds.interruption.requested
    advice = ["the same command with --resume makes the starts that are still needed"] if interrupted else []
    return Ran(_judged(ledger, loaded, choice, rounds.fell_short, advice), interrupted, loaded.plan)


def _run_as_jobs(ledger: Handle, loaded: PlanFile, request: Request, on: str) -> Ran:
    from evidence_ledger.record.jobs.cluster import Cluster

    cluster = Cluster(ledger, loaded, on, request.via)
    with ExitStack() as signals:
        with cluster.alone():
            cluster.catch_up()
            choice = _frozen_and_chosen(ledger, loaded, request, cluster.preflight)
            signals.enter_context(cluster.interruption.caught())
            if not cluster.submit(choice) and request.resume:
                ledger.notify(_NOTHING_STARTED, "note")
        cluster.follow()
    judged = _judged(ledger, loaded, choice, cluster.fell_short, [*cluster.advice()])
    return Ran(judged, cluster.interruption.requested, loaded.plan)


def _frozen_and_chosen(
    ledger: Handle, loaded: PlanFile, request: Request, preflight: Callable[[list[str]], None]
) -> Choice:
    due = list(dict.fromkeys(choose(ledger, loaded, request).starts))
    _require_as_frozen(ledger, loaded, due)
    if due:
        preflight(due)
    frozen = freezing.freeze(ledger.writer, loaded)
    for warning in (*checks.warnings(loaded), *frozen.warnings):
        ledger.notify(warning)

    choice = choose(ledger, loaded, request, is_frozen=True)
    if any(not same(choice.needs[name].entry.revision.body.terms(), frozen.body.terms()) for name in choice.starts):
        raise InputError(f"another command has just frozen a different {loaded.plan.name}, so nothing is started")
    for remark in choice.remarks():
        ledger.notify(remark, "note")
    return choice


def _judged(ledger: Handle, loaded: PlanFile, choice: Choice, fell_short: bool, last: Sequence[str]) -> Judged:
    judged = gates(ledger, [f"{loaded.plan.name}/{name}" for name in choice.names])
    if judged.outcome == "holds" and fell_short:
        judged = replace(judged, outcome="inconclusive")
    if choice.starts or choice.request.on:
        choice = choose(ledger, loaded, choice.request, is_frozen=True)
    return replace(judged, notes=[*judged.notes, *(Note(text, "note") for text in (*choice.advice(), *last))])


def _offline_warnings(loaded: PlanFile, choice: Choice) -> Iterator[str]:
    return offline_warnings({name: loaded.plan.candidates[name] for name in choice.starts}, loaded.folder)


def _loaded(file: Path | PlanFile) -> PlanFile:
    return file if isinstance(file, PlanFile) else reading.load(file)


def _require_as_frozen(ledger: Handle, loaded: PlanFile, due: list[str]) -> None:
    with ledger.index() as index:
        revisions = index.history().plans.get(loaded.plan.name, [])
    for revision in revisions[-1:]:
        for name in loaded.plan.candidates:
            with launches.about(name):
                edits.require_as_frozen(loaded, name, revision.body.plan, is_due=name in due)
