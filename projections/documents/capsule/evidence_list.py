"""A record's `evidence`: the plan, pins and run files that it refers to."""

import re
from typing import Any

from ledger.events.bodies.base import ObjectRef
from ledger.events.event import Event
from ledger.schemas.kingdom.words import is_pinned
from ledger.state.revisions import Revision
from ledger.state.run import FactsEvent
from ledger.wording import short
from projections.documents.capsule.wording import identifier, line, timestamp
from projections.judge.trace import Traced
from projections.pins import Pin

# A port, a bare name, a number or a local domain marks a private machine, and a query may hold a signature.
_PUBLIC_ADDRESS = re.compile(
    r"https://(?:[a-z0-9-]{1,63}\.){1,9}(?!(?:local|localhost|internal|lan|corp|home|arpa)/)[a-z]{2,63}/[!->@-~]{0,300}"
)
_PIN_KINDS = {"git": "repository", "hub": "repository", "image": "repository", "web": "other", "folder": "other"}


def descriptor(media_type: str, sha256: str, size: int) -> dict[str, Any]:
    return {"media_type": line(media_type), "digest": f"sha256:{sha256}", "size": size}


def plan_descriptor(revision: Revision) -> dict[str, Any]:
    return descriptor("application/toml", revision.body.file.object.sha256, revision.body.file.object.size)


def file_descriptor(evidence: FactsEvent) -> dict[str, Any]:
    return descriptor("application/octet-stream", evidence.body.file.object.sha256, evidence.body.file.object.size)


def pin_descriptor(pin: Pin) -> dict[str, Any] | None:
    body = pin.body
    return descriptor(body.media_type or "text/plain", body.sha256, body.size or 0) if body.sha256 else None


def public_address(pin: Pin) -> str | None:
    return pin.body.locator if _PUBLIC_ADDRESS.fullmatch(pin.body.locator) else None


class EvidenceList:
    """Each method adds an item, once, and returns its id."""

    def __init__(self) -> None:
        self._by_event: dict[str, Traced] = {}

    @property
    def items(self) -> list[Traced]:
        return list(self._by_event.values())

    def plan(self, revision: Revision) -> Traced:
        item = _stored(revision.event, revision.body.file.object, plan_descriptor(revision))
        return self._add(revision.event, "plan", f"The frozen plan {revision.body.plan.name}", "other", item)

    def file(self, evidence: FactsEvent) -> Traced:
        run, role = short(evidence.body.run), evidence.body.role
        item = _stored(evidence.event, evidence.body.file.object, file_descriptor(evidence))
        return self._add(evidence.event, f"run-{run}-{role}", f"The {role} of run {run}", "evaluation-output", item)

    def pin(self, pin: Pin) -> Traced:
        body, address = pin.body, public_address(pin)
        revision = body.revision or f"sha256:{body.sha256}"
        item: dict[str, Any] = {
            "locator": address or f"urn:evidence-ledger:event:{pin.id}",
            "revision": line(revision),
            "retrieved_at": body.retrieved_at,
            "mutability": body.mutability if is_pinned(revision) else "unknown",
            "assertor": line(body.assertor) if address else pin.event.log,
        }
        if body.source != "hub" and (content := pin_descriptor(pin)):  # a hub's address does not serve our list
            item["content"] = content
        title = body.label if address else f"A pinned {body.source} source with no public address"
        return self._add(pin.event, f"{body.source}-{short(pin.id)}", title, _PIN_KINDS[body.source], item)

    def _add(self, event: Event, name: str, title: str, kind: str, item: dict[str, Any]) -> Traced:
        named = {"id": identifier(name, [each.value["id"] for each in self.items]), "title": line(title), "kind": kind}
        return Traced(self._by_event.setdefault(event.id, Traced(named | item, [event])).value["id"], [event])


def _stored(event: Event, stored: ObjectRef, content: dict[str, Any]) -> dict[str, Any]:
    return {
        "locator": f"urn:evidence-ledger:object:{stored}",
        "revision": content["digest"],
        "retrieved_at": timestamp(event),
        "mutability": "immutable",
        "assertor": event.log,
        "content": content,
    }
