"""A review in the shape of a workflow packet, as reviewers publish them, brought to the keys of a review file."""

from typing import Any, NamedTuple

from ledger.errors import InputError
from ledger.schemas import workflow

_MOVED = {
    ("request", "implementing_model"): "implementer",
    ("request", "reviewer_model"): "reviewer",
    ("request", "scope"): "scope",
    ("artifacts", "findings_summary"): "findings",
    ("artifacts", "reviewed"): "reviewed",
    ("artifacts", "primary_sources"): "primary_sources",
}
_NAME_THE_FORMAT = ("schema_version", "schema")

NOTED = (
    *("request", "gate_state", "targets", "tools_used", "artifacts", "recommendation"),
    *("human_gate_required", "human_gate_scope", "promoted"),
)
"""Our packet derives these from the evidence, so what a reviewer says under them is kept apart, among the notes."""


class Reshaped(NamedTuple):
    review: dict[str, Any]
    places: dict[str, str]
    """By its new key, where the file has each value that was moved."""


def reshaped(document: dict[str, Any]) -> Reshaped:
    review, places = dict(document), {}
    for key in _NAME_THE_FORMAT:
        if review.pop(key, workflow.SCHEMA) != workflow.SCHEMA:
            raise InputError(f"{key}: it must be {workflow.SCHEMA}, or be left out")
    if review.get("promoted", False) is not False:
        raise InputError("promoted: it must be false or be left out, as only `evidence promote` promotes")
    for (table, key), ours in _MOVED.items():
        if isinstance(held := review.get(table), dict) and key in held:
            if ours in review:
                raise InputError(f"{table}.{key}: `{ours}` says the same; keep one of the two")
            review[ours], places[ours] = held[key], f"{table}.{key}"
            review[table] = {name: value for name, value in held.items() if name != key}
    noted = {key: value for key in NOTED if (value := review.pop(key, {})) != {}}
    if isinstance(notes := review.get("notes", {}), dict):
        for key in sorted(noted.keys() & notes.keys()):
            raise InputError(f"notes.{key}: `{key}` says the same; keep one of the two")
        review["notes"] = noted | notes
    return Reshaped(review, places)
