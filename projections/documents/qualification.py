"""The qualification document: for each candidate and machine class, a row computed from a task's repetitions."""

import math
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ledger.plan.hub_names import hub_identity
from ledger.plan.plan import IDENTITY
from ledger.plan.probes import Task
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.wording import mode_in_words, short
from projections import privacy, reasons
from projections.documents import model_files
from projections.documents.amendments import amendments
from projections.documents.harness_name import harness_name
from projections.documents.repetitions import TaskProtocol, figures_of, records_of, result_of, thresholds_of
from projections.judge import verdicts
from projections.judge.run_view import RunView
from projections.judge.trace import Traced, constant
from projections.pins import pins_for
from projections.projection import Projection

_FILE = "qualification.json"
_GIB = 2**30
_CLEANUP = "each repetition ran in a fresh folder that was then removed; a server that was launched was stopped"


def qualification(history: History, plan_name: str) -> Projection:
    revision = history.plans[plan_name][-1]
    plan = revision.body.plan
    tasks = [(name, probe) for name, probe in plan.probes.items() if isinstance(probe, Task)]
    if not tasks:
        return Projection(left_out={_FILE: ["the plan has no task probe"]})
    name, task = min(tasks, key=lambda each: not each[1].cold)
    assessments = [verdicts.assess(history, PlannedCandidate(revision, candidate)) for candidate in plan.candidates]
    protocol = TaskProtocol(history, name, task, thresholds_of(plan, name, assessments))

    rows, left_out = [], []
    for assessment in assessments:
        classes: dict[str, list[RunView]] = {}
        for view in assessment.views:
            if protocol.repetitions(view):
                classes.setdefault(_machine_class(view), []).append(view)
        if not classes:
            left_out.append(f"no row for {assessment.entry.name}: no run that counts has repetitions of {name}")
        for machine_class, views in sorted(classes.items()):
            if row := _row(protocol, assessment, machine_class, views):
                rows.append(row)
            else:
                left_out.append(
                    f"no row for {assessment.entry.name} on {machine_class}: it has neither failed nor qualified"
                )
    document = {
        "schema": constant(2),
        "setup": {"id": plan_name, "version": str(len(history.plans[plan_name]))},
        "qualifications": rows,
        "thresholds": protocol.thresholds,
        "logs": [log for row in rows for log in row.value["detail"]["logs"]],
        "cleanup": constant(_CLEANUP),
    }
    return Projection({_FILE: Traced(document, [revision.event])} if rows else {}, {_FILE: left_out})


def _machine_class(view: RunView) -> str:
    if declared := view.entry.candidate.machine_class:
        return declared
    parts = [_published(view, name).value for name in ("server.os", "server.arch", "gpu.model", "gpu.count")]
    system, arch, gpu, gpus = parts
    if not system:
        return "unknown"
    words = f"{system} {arch} {gpu or _device(view)} {f'x{gpus}' if gpus and gpus > 1 else ''}".lower()
    return "-".join(word for word in re.findall(r"[a-z0-9]+", words) if word not in ("nvidia", "geforce"))


def _device(view: RunView) -> str:
    """Only NVIDIA's GPUs are sampled, so a run without samples may have had another accelerator."""
    return str(_published(view, "engine.device").value or "cpu")


def _published(view: RunView, name: str, convert: Callable[[Any], Any] = lambda value: value) -> Traced:
    """A fact's value, or null for one that the run does not have."""
    observed = view.fact(name)
    return (
        Traced(convert(privacy.published(observed)), facts=[observed]) if observed else Traced(None, view.run.events())
    )


def _row(
    protocol: TaskProtocol, assessment: verdicts.Assessment, machine_class: str, views: Sequence[RunView]
) -> Traced | None:
    entry, latest = assessment.entry, views[-1]
    sources = [observed for view in views if (observed := protocol.repetitions(view))]
    measured = figures_of(protocol, entry.plan, sources)
    result = result_of(
        protocol, assessment, verdicts.judged(entry, views, assessment.doubts, assessment.baseline), measured
    )
    if result is None:
        return None
    frozen, started = entry.revision.event, latest.run.started
    version, frozen_at = len(protocol.history.plans[entry.plan.name]), frozen.time[:10]
    oracle = {
        "type": constant("command_pass"),
        "target": shlex.join(protocol.task.oracle),
        "contentAssertion": constant(True),
    }
    verdict = verdicts.traced(assessment)
    logs = [log for view in views if (log := view.run.evidence.get("log"))]
    row = {
        "machineClass": Traced(machine_class, [frozen, *latest.run.events()]),
        "result": Traced(result, verdict.events, [*verdict.facts, *sources]),
        "hardware": _hardware(latest),
        "pins": _pins(protocol, latest),
        "test": {
            "protocolVersion": version,
            "frozenAt": frozen_at,
            "fixture": protocol.name,
            "oracle": oracle,
            "scope": constant("qualification"),
        },
        "measured": Traced(measured, [frozen], sources),
        "date": Traced(started.event.time[:10], [started.event]),
        "engine": Traced({"version": started.body.tool, "releaseHash": None}, [started.event]),
        "detail": {
            "schema": constant(1),
            "protocol": {
                "version": version,
                "frozenAt": frozen_at,
                "coverageNote": Traced(_coverage(protocol.history, assessment, views), verdict.events),
            },
            "setup": {
                "id": entry.plan.name,
                "class": Traced(machine_class, [frozen, *latest.run.events()]),
                "box": _box(latest),
                "conditional": None,
            },
            "task": {
                "fixture": protocol.name,
                "prompt": None,
                "maxTurns": None,
                "perTurnTimeoutMs": round(1000 * protocol.task.timeout_s),
                "oracle": oracle,
                "contentAsserted": Traced(
                    all(r["oracle"] for each in sources for r in records_of(each)), facts=sources
                ),
            },
            "thresholds": protocol.thresholds,
            "logs": [Traced(str(log.body.file.object), [log.event]) for log in logs],
            "cleanup": constant(_CLEANUP),
        },
    }
    return Traced(row, [frozen])


def _hardware(view: RunView) -> Traced:
    gpu = view.fact("gpu.samples")
    hardware = {
        "os": _published(view, "server.os"),
        "arch": _published(view, "server.arch"),
        "ramGb": _published(view, "server.ram_gib", math.floor),
        "memory": "discrete" if view.fact("gpu.total_mib.max") else None,
        "gpu": {"vendor": "nvidia", "model": _published(view, "gpu.model")} if gpu else None,
    }
    return Traced(hardware, view.run.events())


def _box(view: RunView) -> Traced:
    """The machine class without the GPU's model, as `linux-x64-nvidia`."""
    system, arch = (_published(view, f"server.{name}").value for name in ("os", "arch"))
    box = f"{system}-{arch}-{'nvidia' if view.fact('gpu.samples') else _device(view)}" if system and arch else None
    return Traced(box, view.run.events())


def _pins(protocol: TaskProtocol, view: RunView) -> Traced:
    candidate, pins = view.entry.candidate, pins_for(protocol.history, view.entry)
    name, cached = hub_identity(candidate.model)
    revision = candidate.revision or cached
    pinned = [(pin, model_files.Checkpoint(pin.body, candidate)) for pin in (pins.model, pins.folder) if pin]

    def from_a_pin(read: Callable[[model_files.Checkpoint], Any]) -> Traced | None:
        return next((Traced(value, [pin.event]) for pin, files in pinned if (value := read(files)) is not None), None)

    weights = from_a_pin(lambda files: files.weights_bytes)
    model = {
        "id": f"{candidate.engine}/{view.entry.name}",
        "revision": f"{name}@{revision}" if name and revision else name,
        "quantization": _quantization(view, from_a_pin(lambda files: files.quantization)),
        "contextWindow": _published(view, "engine.max_model_len"),
        "downloadBytes": from_a_pin(lambda files: files.download_bytes),
        "weightsGb": replace(weights, value=-(-weights.value // _GIB)) if weights else _logged_weights(view),
    }
    described = {"harness": harness_name(protocol.task.command), "host": candidate.engine, "model": model}
    return Traced(described, [view.entry.revision.event])


def _quantization(view: RunView, in_checkpoint: Traced | None) -> Traced:
    if sign := model_files.sign_of_no_quantization(view):
        return Traced("none", facts=[sign])
    logged = _published(view, "engine.quantization")
    return logged if logged.value else in_checkpoint or logged


def _logged_weights(view: RunView) -> Traced:
    """The memory that the weights took is that of one rank, so it stands in only where there is no other."""
    is_split = any((view.number(f"engine.{kind}_parallel") or 1) > 1 for kind in ("tensor", "pipeline", "expert"))
    name = "checkpoint_gib" if is_split or view.fact("engine.checkpoint_gib") else "weights_gib"
    return _published(view, f"engine.{name}", math.ceil)


def _coverage(history: History, assessment: verdicts.Assessment, views: Sequence[RunView]) -> str:
    """What the format has no key for, and no output may leave unsaid."""
    failed = [name for name, gate in assessment.gates.items() if gate.state == "failed" and not gate.advisory]
    parts = [
        f"{assessment.entry.name} is {assessment.verdict}" + (f" by the gates {', '.join(failed)}" if failed else ""),
        *(f"{mode_in_words(view.run.mode)} run {short(view.run.id)}" for view in views),
        *(
            f"run {short(view.run.id)} retracted: {r.body.reason}"
            for view in assessment.views
            if (r := view.run.retracted)
        ),
        *(f"declared and not seen: {fact}" for fact in reasons.unconfirmed(assessment.gates[IDENTITY].judgements)),
        *["the plan was amended after evidence arrived"] * bool(amendments(history, assessment.entry.plan.name)),
    ]
    return "; ".join(parts)
