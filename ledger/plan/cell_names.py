"""How a matrix's value is spelt in the name of a cell."""

import json
import re

from pydantic import JsonValue


def label_of(value: JsonValue) -> str:
    label = re.sub(r"[^A-Za-z0-9._-]+", "-", value if isinstance(value, str) else json.dumps(value))
    return (label.strip("-.") if isinstance(value, str) else label) or "none"
