"""profile.json: the engine, its settings and the hardware, with a sentence for each way in which they are known."""

import re
from collections.abc import Sequence
from typing import Any

from ledger.events.locator import Locator
from ledger.schemas.kingdom.parts import MOST_ITEMS, MOST_TEXTS
from ledger.schemas.kingdom.profile import EXCLUDED, Profile
from ledger.state.run import Observed
from ledger.wording import short
from projections.documents.capsule.evidence_list import EvidenceList, pin_descriptor
from projections.documents.capsule.field_resolver import FieldResolver
from projections.documents.capsule.hardware import hardware
from projections.documents.capsule.release import differing_files
from projections.documents.capsule.resolved import resolved
from projections.documents.capsule.setup import Setup, pinned
from projections.documents.capsule.wording import line, sentences
from projections.judge.trace import Traced, constant
from projections.privacy import WITHHELD

_SEED = ("seed",)
_VERSION_TAG = re.compile(r"v?[0-9]+\.[0-9]+\.[0-9]+[\w.-]*")


def profile(setup: Setup, sheet: FieldResolver, digests: Sequence[Traced]) -> Traced:
    engine, settings, machine = _engine(setup, sheet), resolved(setup, sheet), hardware(setup, sheet)
    seeds = setup.requested(_SEED, _number), setup.declared(setup.table.seed, _number), setup.argued(_SEED, _number)
    determinism = {
        "seed": sheet.fill("seed", "capsule.seed", *seeds, otherwise="unknown"),
        "deterministic_algorithms": setup.table.deterministic_algorithms,
        "known_nondeterminism": sentences([_witnesses(setup), *sheet.account(), *_caveats(setup)]),
    }
    evidence = EvidenceList()
    engine["evidence_refs"] = _refer(setup, sheet, evidence)
    record = {
        "schema": constant(Profile.SCHEMA),
        "kind": constant(Profile.KIND),
        "subject": {"release_digest": digests[0]},
        "engine": engine,
        "resolved": settings,
        "hardware": machine,
        "backend": {
            "kind": "local-open-weights",
            "provider": "self-hosted",
            "endpoint_family": "OpenAI-compatible HTTP" if setup.candidate.is_live else "unknown",
            "observations": [],
        },
        "determinism": determinism,
        "privacy": {"environment_capture": "allowlisted-fields", "excluded": constant(list(EXCLUDED))},
        "evidence": evidence.items,
        "non_claims": constant(list(Profile.NON_CLAIMS)),
    }
    return Traced(record, [setup.plan])


def _number(value: Any) -> str | None:
    return str(value) if type(value) is int else None


def _engine(setup: Setup, sheet: FieldResolver) -> dict[str, Any]:
    name, image = setup.engine.title, setup.pins.image
    container = pin_descriptor(image) if image else None
    reference = Locator.image(setup.candidate.image or "")
    asked = (reference and reference.asked) or ""
    digest = container["digest"] if container else image and (image.body.revision or image.body.image_id)
    image_digests = (
        setup.observed("server.image_digest", lambda started: f"image {started}"),
        pinned(image, digest and f"image {digest}"),
        setup.declared(f"image {asked}" if asked.startswith("sha256:") else None),
    )
    version = sheet.fill(
        "engine.version",
        "capsule.engine_version",
        setup.observed("engine.version", lambda text: None if text == WITHHELD else text),
        setup.declared(setup.table.engine_version, line),
        setup.expected("engine.version", lambda value: line(str(value))),
        setup.declared(f"image tag {asked}" if _VERSION_TAG.fullmatch(asked) else None),
        *image_digests,
    )
    engine = {
        "name": name,
        "version": version,
        "implementation": f"{name} in a container" if setup.candidate.image else name,
        "loader": "unknown",
        "source_revision": sheet.fill(
            "engine.source_revision",
            "capsule.engine_revision",
            setup.declared(setup.table.engine_revision, line),
            *image_digests,
            otherwise=line(f"commit not recorded; version {version.value}"),
        ),
        "kernels": [],
    }
    return engine | ({"container": Traced(container, [image.event])} if image and container else {})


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
        text = f"Observed values are from these runs: {', '.join(f'{short(run.id)} ({run.mode})' for run in runs)}."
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
