"""What else a reviewer says, under keys of their own. It is kept and published, and decides nothing."""

import math
from collections.abc import Iterator
from datetime import date, time
from typing import Any

from pydantic import JsonValue

from collectors.ingest.plan_file import secrets_in_options
from collectors.parsers.results.json_values import depth
from collectors.privacy.credentials import MASK, is_secret_name, mask_text, secrets_in_command
from collectors.privacy.credentials.vocabulary import is_ambiguous_name
from collectors.reviews.published_shape import NOTED
from ledger.errors import InputError

MOST_LEVELS = 16
# In TOML, a key that is added at the end of the file falls into the last table.
_DECIDING = ("candidates", "supersedes", "findings")


def to_store(notes: dict[str, Any]) -> dict[str, JsonValue]:
    """With credentials masked, and TOML's dates as text."""
    if depth(notes) > MOST_LEVELS:
        raise InputError(f"notes: they are nested deeper than the limit of {MOST_LEVELS} levels")
    stored = _table(notes, "")
    for key in filter(notes.__contains__, _DECIDING):
        raise InputError(f"notes.{key}: here it would decide nothing: move it to the top of the file, or rename it")
    return stored


def seeming_subjects(value: Any, place: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each place, at any depth, that reads as if it named the review's subjects, with those names."""
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if each and key in ("candidates", "targets", "candidate", "target"):
            listed = each if isinstance(each, list | dict) else [each]
            yield mask_text(f"{place}{key}"), [one.get("id") if isinstance(one, dict) else one for one in listed]
        else:
            yield from seeming_subjects(each, f"{place}{key}.")


def _table(table: dict[str, Any], place: str, under: str = "") -> dict[str, JsonValue]:
    """`under` is the table's own key. If that names a credential, all that it holds is one."""
    is_secret = is_secret_name(under) and not is_ambiguous_name(under)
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
        stored[name] = _value(value, under if is_secret else key, within)
    return stored


def _value(value: Any, key: str, place: str) -> JsonValue:
    if isinstance(value, dict):
        return _table(value, place, key)
    if isinstance(value, list):
        return [_value(each, key, f"{place}.{at}") for at, each in enumerate(_as_a_command(value))]
    if any(secrets_in_options(value, key)):
        return MASK
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{place}: it is not a finite number")
    if isinstance(value, date | time):
        return value.isoformat()
    return mask_text(value) if isinstance(value, str) else value


def _as_a_command(items: list[Any]) -> list[Any]:
    """In `["--api-key", "X"]`, only the word before it shows that X is a credential."""
    words = [each if isinstance(each, str) else str(each) for each in items]
    if not any(word.startswith("--") for word in words):
        return items
    secrets = set(secrets_in_command(words))
    return [MASK if word in secrets else each for word, each in zip(words, items, strict=True)]
