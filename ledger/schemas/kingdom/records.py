"""The checks on one record, in the format's order: every value, then the shape, then the rules of its kind."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from ledger.pointers import pointer_of
from ledger.schemas.kingdom.attestation import Attestation
from ledger.schemas.kingdom.parts import Record
from ledger.schemas.kingdom.problem import Problem
from ledger.schemas.kingdom.profile import Profile
from ledger.schemas.kingdom.receipt import Receipt
from ledger.schemas.kingdom.release import Release
from ledger.schemas.kingdom.walk import values, walk

KINDS: dict[str, type[Record]] = {
    "release": Release,
    "profile": Profile,
    "attestation": Attestation,
    "receipt": Receipt,
}
_MESSAGES = {"missing": "is missing", "extra_forbidden": "is not a key of this format", "model_type": "is no object"}


def is_kingdom(value: Any) -> bool:
    """Whether it says that it is, which a launch index or a later version does too."""
    return isinstance(value, dict) and str(value.get("schema")).startswith("kingdom.")


def kind_of(value: Any) -> str | None:
    schema = value.get("schema") if isinstance(value, dict) else None
    return next((kind for kind, model in KINDS.items() if schema == model.SCHEMA), None)


def check(value: Any) -> list[Problem]:
    """All that the first failing stage finds."""
    return list(walk(value)) or check_shape(value) or [*_unknown_refs(value), *_model_of(value).problems()]


def check_shape(value: Any) -> list[Problem]:
    """What the format's JSON Schema demands, and that dates exist."""
    if (kind := kind_of(value)) is None:
        return [Problem("/schema", f"is none of {', '.join(model.SCHEMA for model in KINDS.values())}")]
    try:
        _model_of(value)
    except ValidationError as invalid:
        return [
            Problem(pointer_of(error["loc"]), _MESSAGES.get(error["type"], error["msg"].removeprefix("Value error, ")))
            for error in invalid.errors()
        ]
    fixed = KINDS[kind].fixed()
    return [Problem(f"/{key}", "is not what the format dictates") for key in fixed if value[key] != fixed[key]]


def _model_of(value: dict[str, Any]) -> Record:
    return KINDS[str(kind_of(value))].model_validate(value)


def _unknown_refs(record: dict[str, Any]) -> Iterator[Problem]:
    ids = {item["id"] for item in record.get("evidence", [])}
    for path, ref in values(record):
        if path[-2:-1] == ("evidence_refs",) and ref not in ids:
            yield Problem(pointer_of(path), f"no evidence has the id '{ref}'")
