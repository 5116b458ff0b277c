"""A model's config.json, as JSON values."""

import io

from pydantic import JsonValue

from collectors.parsers.results import json_values
from ledger import limits
from ledger.errors import InputError

CONFIG_BYTES = 16 * limits.MIB  # quantised models list every layer


def config_values(content: bytes, name: str) -> dict[str, JsonValue]:
    try:
        values = json_values.read(io.BytesIO(content), several="a config is one JSON object")
    except InputError as error:
        raise InputError(f"cannot read {name}: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"cannot read {name}: a model's config.json is a JSON object")
    return values
