"""release.json: the model as its pins, its runs and the plan identify it. All else is in the format's word: unknown."""

import re
from collections.abc import Sequence
from typing import Any

from ledger.events.bodies.pins import ModelClaims, SourcePinned
from ledger.events.locator import COMMIT
from ledger.plan.hub_names import hub_identity
from ledger.schemas.kingdom.release import DISCLOSURES, Release
from ledger.schemas.kingdom.words import is_pinned
from projections.documents import model_files
from projections.documents.capsule.artifacts import artifacts
from projections.documents.capsule.evidence_list import EvidenceList
from projections.documents.capsule.field_resolver import FieldResolver, SourcedValue
from projections.documents.capsule.setup import Setup, agreed, pinned
from projections.documents.capsule.wording import line, sentences, timestamp
from projections.judge.trace import Traced, constant
from projections.pins import Pin

_UNEXAMINED = "Not examined: the ledger holds no evidence of it."
_MODALITIES = {
    "text-generation": ["text"],
    "image-text-to-text": ["text", "image"],
    "video-text-to-text": ["text", "video"],
    "audio-text-to-text": ["text", "audio"],
    "automatic-speech-recognition": ["text", "audio"],
    "feature-extraction": ["text", "embedding"],
    "sentence-similarity": ["text", "embedding"],
}


def release(setup: Setup, sheet: FieldResolver, _: Sequence[Traced]) -> Traced:
    evidence, pin, table = EvidenceList(), setup.pins.model, setup.table
    plan = evidence.plan(setup.entry.revision)
    source = evidence.pin(pin) if pin else plan
    claims = pin.body.claims if pin else ModelClaims()
    identity = _identity(setup, sheet, claims)
    files = artifacts(setup.pins, evidence, source)
    architecture = (
        setup.declared(table.architecture, line),
        pinned(pin, claims.architecture and line(claims.architecture)),
        setup.observed("engine.architecture"),
    )
    modalities = (
        setup.declared(sorted(set(table.modalities)) or None),
        pinned(pin, _MODALITIES.get(claims.task or "")),
        setup.observed("engine.modalities", _beside_text),
        setup.observed("engine.tasks", lambda tasks: ["text", "embedding"] if "embed" in tasks else None),
        pinned(pin, ["text"] if pin and _is_text_alone(pin.body) else None),
    )
    model: dict[str, Any] = {
        "architecture": sheet.fill("architecture", "capsule.architecture", *architecture, otherwise="unknown"),
        "modalities": sheet.fill("modalities", "capsule.modalities", *modalities, otherwise=["text"]),
        **(_checkpoint(setup, pin, source) if pin else {}),
    }
    terms = _licence(setup, sheet, claims, plan, source)
    model["notes"] = sentences([*sheet.account(), *_caveats(setup, sheet)])
    unknown = {"status": "unknown", "basis": "curator-observed", "evidence_refs": [source], "note": _UNEXAMINED}
    record = {
        "schema": constant(Release.SCHEMA),
        "kind": constant(Release.KIND),
        "release": identity,
        "model": model,
        "artifacts": files,
        "interface": _interface(files, source),
        "relations": [],
        "disclosures": [{"field": constant(field), **unknown} for field in DISCLOSURES],
        "terms": [terms],
        "evidence": evidence.items,
        "non_claims": constant(list(Release.NON_CLAIMS)),
    }
    return Traced(record, source.events)


def _beside_text(served: Any) -> list[str] | None:
    """A server that takes text alone may have been told to leave out the model's other inputs."""
    others = [name for name in ("image", "audio", "video") if name in served]
    return ["text", *others] if others else None


def _is_text_alone(pin: SourcePinned) -> bool:
    """Any other input needs a processor, whose config would be among the files."""
    has_processor = any("processor" in file.path or "processing_" in file.path for file in pin.files)
    return (pin.claims.architecture or "").endswith("ForCausalLM") and not has_processor


def _checkpoint(setup: Setup, pin: Pin, source: Traced) -> dict[str, Traced]:
    """An engine may quantize what it loads, so a log speaks for the checkpoint only where it shows none."""
    files = model_files.Checkpoint(pin.body, setup.candidate)
    if not files.format:
        return {}
    claimed = files.quantization
    plain = [seen for view in setup.witnesses if (seen := model_files.sign_of_no_quantization(view))][:1]
    weights = {
        "format": files.format,
        "dtype": line(files.dtype or "unknown"),
        "quantization": Traced("none", facts=plain) if plain and not claimed else line(claimed or "unknown"),
        "evidence_refs": [source],
    }
    return {"weights": Traced(weights, [pin.event])}


def _versions(setup: Setup) -> list[SourcedValue | None]:
    """The model's revision, from the best source to the worst."""
    pin, candidate = setup.pins.model, setup.candidate
    served = [seen for seen in setup.facts("engine.model") if hub_identity(seen.value)[1]]
    return [
        agreed(served, lambda seen: hub_identity(seen.value)[1]),
        setup.observed("engine.revision", lambda text: text if COMMIT.fullmatch(text) else None),
        pinned(pin, pin and pin.body.revision),
        setup.declared(setup.table.version, line),
        pinned(pin, pin and pin.body.sha256 and f"sha256:{pin.body.sha256}"),
        setup.declared(candidate.revision or hub_identity(candidate.model)[1], _if_pinned),
    ]


def _if_pinned(text: str) -> str | None:
    return line(text) if is_pinned(text) else None


def _identity(setup: Setup, sheet: FieldResolver, claims: ModelClaims) -> dict[str, Any]:
    pin, table, model = setup.pins.model, setup.table, setup.candidate.model
    is_folder = bool(pin and not pin.body.revision)
    hub_name = None if is_folder else hub_identity(model)[0] or (pin.body.name if pin else None)
    publisher, _, name = (hub_name or re.split(r"[/\\]", model.rstrip("/\\"))[-1]).rpartition("/")
    dates = setup.declared(table.released_at), pinned(pin, claims.committed_at)
    return {
        "publisher": sheet.fill(
            "publisher",
            "capsule.publisher",
            setup.declared(table.publisher or publisher or None, line),
            otherwise="unknown",
        ),
        "name": sheet.fill("name", "capsule.name", setup.declared(table.name or name, line)),
        "version": sheet.fill("version", "capsule.version", *_versions(setup)),
        "released_at": _released_at(setup, sheet, dates),
        "access": "open-weights",
    }


def _released_at(setup: Setup, sheet: FieldResolver, dates: Sequence[SourcedValue | None]) -> Traced:
    """The format demands a time. Where none is known, the model did exist when it was first pinned or served."""
    sightings = [pin.event for pin in (setup.pins.model, setup.pins.folder) if pin]
    sightings += [seen.event for seen in setup.facts("engine.model")]
    first = min(sightings, key=timestamp, default=None)
    known = sheet.fill("released_at", "capsule.released_at", *dates, otherwise=first and timestamp(first))
    return Traced(known.value, [first]) if first and known.basis == "unknown" else known


def _caveats(setup: Setup, sheet: FieldResolver) -> list[Traced]:
    unknown, from_pins = sheet.filled["unknown"], sheet.filled["pinned"]
    from_logs = sheet.filled["observed"]
    said = {
        "released_at is only an upper bound: the time when the ledger first saw this model.": "released_at" in unknown,
        "released_at is the time of the revision's commit.": "released_at" in from_pins,
        "Text is listed because the engine serves text. The model may have other modalities.": "modalities" in unknown,
        "The modalities are those that a log names. The model may have others.": "modalities" in from_logs,
        "No pin identifies the model's files.": not setup.pins.model,
        "open-weights means that the operator holds the weights, and says nothing of the licence.": True,
    }
    caveats = [Traced(text, [setup.plan]) for text, applies in said.items() if applies]
    return [*caveats, *differing_files(setup)]


def differing_files(setup: Setup) -> list[Traced]:
    folder = setup.pins.folder
    if not folder or not folder.body.discrepancies:
        return []
    text = f"The local model folder differs from what was published. Discrepancies: {len(folder.body.discrepancies)}."
    return [Traced(text, [folder.event])]


def _licence(setup: Setup, sheet: FieldResolver, claims: ModelClaims, plan: Traced, source: Traced) -> Traced:
    statements = [(plan, "The plan", setup.candidate.license), (source, "The publisher", claims.license)]
    stated = [(ref, f"{who} gives the licence as {name}.") for ref, who, name in statements if name]
    if not stated:
        sheet.wants("license")
    refs = [ref for ref, _ in stated] or [source]
    terms = {
        "field": constant("license"),
        "status": "disclosed" if stated else "unknown",
        "evidence_refs": refs,
        "note": line(" ".join(text for _, text in stated) or _UNEXAMINED, 1000),
    }
    return Traced(terms, [event for ref in refs for event in ref.events])


def _interface(files: Sequence[Traced], source: Traced) -> dict[str, Any]:
    template = next((file for file in files if file.value["role"] == "chat-template"), None)
    prompt_format = {"support": "supported", "artifact_ref": template.value["id"]} if template else None
    return {
        "prompt_format": prompt_format or {"support": "unknown"},
        "response_format": {"support": "unknown"},
        "tools": {"support": "unknown"},
        "reasoning": {
            "disclosure": "unknown",
            "effort_levels": [],
            "default_effort": "unknown",
            "item_or_channel_types": [],
            "continuation_state": "unknown",
            "continuation": {"policy": "unknown", "resend": [], "model_switch": "unknown"},
            "history_privacy": {"storage": "unknown", "forwarding": "unknown", "note": _UNEXAMINED},
            "evidence_refs": [source],
        },
    }
