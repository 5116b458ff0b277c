"""A release's `artifacts`: the model's files, with a digest we computed kept apart from one the publisher claims."""

import re
from typing import Any
from urllib.parse import quote

from ledger.events.bodies.pins import ModelFile
from ledger.events.locator import HUB_HOST
from ledger.schemas.kingdom.parts import MOST_ITEMS
from projections.documents.capsule.evidence_list import EvidenceList, descriptor, pin_descriptor, public_address
from projections.documents.capsule.wording import identifier, line
from projections.judge.trace import Traced
from projections.pins import Pin, Pins

_ROLES = {
    "weights-index": r".*\.index\.json",
    "adapter": r"adapter_model\..*",
    "projector": r"mmproj.*",
    "weights": r".*\.(safetensors|gguf)|(pytorch_model|consolidated|model).*\.(bin|pt|pth)",
    "model-config": r"config\.json",
    "generation-config": r"generation_config\.json",
    "tokenizer-config": r"(tokenizer_config|special_tokens_map|added_tokens)\.json",
    "tokenizer": r"(tokenizer|tiktoken|vocab|merges)\..*",
    "chat-template": r"chat_template\..*",
    "preprocessor": r".*processor_config\.json",
    "license": r"licen[cs]e.*",
    "model-card": r"readme\.md",
    "other": r"(?s:.*)",
}


def role_of(file: ModelFile) -> str:
    name = file.path.rpartition("/")[2].lower()
    return next(role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name))


def artifacts(pins: Pins, evidence: EvidenceList, source: Traced) -> list[Traced]:
    """Where the format has no room for every file, the first artifact is the list of them all."""
    if not (pin := pins.model):
        return [_weights(None, source)]
    files = sorted(pin.body.files, key=lambda file: (role_of(file) == "other", file.path))
    listed = []
    if len(files) > MOST_ITEMS or all(role_of(file) != "weights" for file in files):
        listed = [_weights(pin, source)]
        files = [file for file in files if role_of(file) != "weights"][: MOST_ITEMS - 1]
    for file in files:
        name = identifier(f"file-{file.path}", [each.value["id"] for each in listed])
        listed.append(_file(name, file, pin, pins.folder, evidence))
    return listed


def _availability(pin: Pin | None) -> str:
    if not pin or pin.body.source != "hub" or not public_address(pin):
        return "unknown"
    return "restricted" if pin.body.claims.gated else "published"


def _weights(pin: Pin | None, source: Traced) -> Traced:
    listing = pin_descriptor(pin) if pin else None
    artifact: dict[str, Any] = {
        "id": "weights",
        "role": "weights",
        "name": "the list of all the model's files, as sha256sum writes one" if listing else "the model's weights",
        "identity_status": "unknown",
        "availability": _availability(pin),
        "evidence_refs": [source],
    }
    if pin and listing:
        computed = all(file.sha256 for file in pin.body.files)
        artifact |= {"identity_status": "descriptor-asserted" if computed else "publisher-claimed"}
        artifact |= {"descriptor": listing}
    return Traced(artifact, source.events)


def _file(name: str, file: ModelFile, pin: Pin, folder: Pin | None, evidence: EvidenceList) -> Traced:
    sha256, sources = file.sha256 or file.claimed_sha256, [pin]
    if folder and not file.sha256:
        copy = next((each for each in folder.body.files if (each.path, each.size) == (file.path, file.size)), None)
        if sha256 and copy and copy.sha256 == sha256:
            sources.append(folder)
    computed = file.sha256 or sources[1:]
    artifact: dict[str, Any] = {
        "id": name,
        "role": role_of(file),
        "name": line(file.path),
        "identity_status": "descriptor-asserted" if computed else "publisher-claimed" if sha256 else "unknown",
        "availability": _availability(pin),
        "evidence_refs": [evidence.pin(each) for each in sources],
    }
    if sha256:
        media_type = "application/json" if file.path.endswith(".json") else "application/octet-stream"
        artifact["descriptor"] = descriptor(media_type, sha256, file.size)
    address = f"https://{HUB_HOST}/{pin.body.name}/resolve/{pin.body.revision}/{quote(file.path)}"
    if pin.body.locator.startswith(f"https://{HUB_HOST}/") and len(address) <= 500:
        artifact["location"] = {"uri": address, "revision": pin.body.revision}
    return Traced(artifact, [each.event for each in sources])
