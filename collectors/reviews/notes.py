"""What else a reviewer says, under keys of their own. It is kept and published, and decides nothing."""

import math
from datetime import date, time
from typing import Any

from pydantic import JsonValue

from collectors.ingest.plan_file import secrets_in_options
from collectors.parsers.results.json_values import depth
from collectors.privacy.credentials import MASK, mask_text
from collectors.reviews.published_shape import NOTED
from ledger.errors import InputError

MOST_LEVELS = 16


def to_store(notes: dict[str, Any]) -> dict[str, JsonValue]:
    """With credentials masked, and TOML's dates as text."""
    if depth(notes) > MOST_LEVELS:
        raise InputError(f"notes: they are nested deeper than the limit of {MOST_LEVELS} levels")
    return _table(notes, "")


def _table(table: dict[str, Any], place: str) -> dict[str, JsonValue]:
    if any(key.casefold() == "severity" for key in table):
        raise InputError(
            f"{place or 'notes'}: it has a severity, and a finding here would block nothing: move it to `findings`"
        )
    stored = {}
    for key, value in table.items():
        name = mask_text(key)
        within = f"{place}.{name}" if place else name if key in NOTED else f"notes.{name}"
        if name in stored:
            raise InputError(f"{within}: two keys are the same once their credentials are masked")
        stored[name] = _value(value, key, within)
    return stored


def _value(value: Any, key: str, place: str) -> JsonValue:
    if isinstance(value, dict):
        return _table(value, place)
    if isinstance(value, list):
        return [_value(each, key, f"{place}.{at}") for at, each in enumerate(value)]
    if any(secrets_in_options(value, key)):
        return MASK
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{place}: it is not a finite number")
    if isinstance(value, date | time):
        return value.isoformat()
    return mask_text(value) if isinstance(value, str) else value
