"""profile.json: the engine, its settings and the hardware, with a sentence for each way in which they are known."""

from collections.abc import Sequence
from typing import Any

from ledger.schemas.kingdom.parts import MOST_ITEMS, MOST_TEXTS
from ledger.schemas.kingdom.profile import EXCLUDED, Profile
from ledger.state.run import Observed
from ledger.wording import mode_in_words, short
from projections.documents.capsule.engine import engine
from projections.documents.capsule.evidence_list import EvidenceList
from projections.documents.capsule.field_resolver import FieldResolver, combined
from projections.documents.capsule.hardware import hardware
from projections.documents.capsule.release import differing_files
from projections.documents.capsule.resolved import resolved
from projections.documents.capsule.settings import settings
from projections.documents.capsule.setup import Setup
from projections.documents.capsule.wording import sentences
from projections.judge.trace import Traced, constant

_SEED = ("seed",)
_ALSO_EXCLUDED = ("prompts", "responses", "reasoning traces")
_HTTP = "OpenAI-compatible HTTP"
_APIS = {
    "generate": ("completions", "chat/completions", "responses", "messages"),
    "embed": ("embeddings",),
    "score": ("rerank",),
    "transcription": ("audio/transcriptions",),
}


def profile(setup: Setup, sheet: FieldResolver, digests: Sequence[Traced]) -> Traced:
    program, effective, machine = engine(setup, sheet), resolved(setup, sheet), hardware(setup, sheet)
    seed = sheet.fill(
        "seed",
        "capsule.seed",
        setup.observed("engine.seed", _number),
        setup.requested(_SEED, _number),
        setup.declared(setup.table.seed, _number),
        setup.argued(_SEED, _number),
        otherwise="unknown",
    )
    evidence = EvidenceList()
    observations, further = settings(setup, sheet, evidence)
    program["evidence_refs"] = _refer(setup, sheet, evidence)
    determinism = {
        "seed": seed,
        "deterministic_algorithms": setup.table.deterministic_algorithms,
        "known_nondeterminism": sentences([_witnesses(setup), *sheet.account(), *_caveats(setup), *further]),
    }
    record = {
        "schema": constant(Profile.SCHEMA),
        "kind": constant(Profile.KIND),
        "subject": {"release_digest": digests[0]},
        "engine": program,
        "resolved": effective,
        "hardware": machine,
        "backend": {
            "kind": "local-open-weights",
            "provider": "self-hosted",
            "endpoint_family": _endpoints(setup),
            "observations": observations,
        },
        "determinism": determinism,
        "privacy": {"environment_capture": "allowlisted-fields", "excluded": constant([*EXCLUDED, *_ALSO_EXCLUDED])},
        "evidence": evidence.items,
        "non_claims": constant(list(Profile.NON_CLAIMS)),
    }
    return Traced(record, [setup.plan])


def _number(value: Any) -> str | None:
    return str(value) if type(value) is int else None


def _endpoints(setup: Setup) -> Traced:
    """Older vLLM lists every route, so one counts only where the model has the task for it."""
    routes, tasks = setup.observed("engine.routes"), setup.observed("engine.tasks")
    if routes and routes.value and tasks and tasks.value:
        served = [api for task in tasks.value for api in _APIS.get(task, ()) if f"/v1/{api}" in routes.value]
        return combined(f"{_HTTP}: {', '.join(served)}" if served else _HTTP, routes, tasks)
    return Traced(
        _HTTP if routes or setup.candidate.is_live else "unknown", [setup.plan], routes.facts if routes else ()
    )


def _refer(setup: Setup, sheet: FieldResolver, evidence: EvidenceList) -> list[Traced]:
    """The plan, the image and the newest files that values were read from. Other pins are listed as room allows."""
    facts = (seen for fields in sheet.filled.values() for known in fields.values() for seen in known.facts)
    files = {seen.evidence.id: seen.evidence for seen in facts if isinstance(seen, Observed)}
    refs = [evidence.plan(setup.entry.revision), *([evidence.pin(setup.pins.image)] if setup.pins.image else [])]
    newest = sorted(files.values(), key=lambda each: (each.event.time, each.event.log, each.event.number))
    refs += map(evidence.file, newest[len(refs) - MOST_TEXTS :])
    for pin in setup.pins.all():
        if len(evidence.items) < MOST_ITEMS:
            evidence.pin(pin)
    return refs


def _witnesses(setup: Setup) -> Traced:
    runs = [view.run for view in setup.witnesses]
    speaking = {run.id for run in runs}
    others = [view.run for view in setup.assessment.views if view.run.id not in speaking]
    text = "This is a declared profile: no run shows it in effect."
    if runs:
        named = (f"{short(run.id)} ({mode_in_words(run.mode)})" for run in runs)
        text = f"Observed values are from these runs: {', '.join(named)}."
    if others:
        text = f"Runs set aside as retracted, or because their identity did not pass: {len(others)}. {text}"
    return Traced(text, [setup.plan, *(event for run in (*runs, *others) for event in run.events())])


def _caveats(setup: Setup) -> list[Traced]:
    ready = [seen for seen in setup.facts("engine.outcome") if seen.value == "ready"]
    events = [setup.plan, *(event for view in setup.witnesses for event in view.run.events())]
    said = {
        "The server became ready in none of those runs.": setup.witnesses and not ready,
        "Nobody has declared the algorithms deterministic.": not setup.table.deterministic_algorithms,
        "That the algorithms are deterministic is declared, and was not tested.": setup.table.deterministic_algorithms,
    }
    return [*(Traced(text, events) for text, applies in said.items() if applies), *differing_files(setup)]
