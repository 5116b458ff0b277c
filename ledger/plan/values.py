"""Two spellings of one value, as an engine takes them: `8K` is 8192, and `half` is `float16`."""

import re
from collections.abc import Iterator

from pydantic import JsonValue

from ledger.plan.command_line import typed
from ledger.plan.comparison import is_number, same

_WORD = re.compile(r"[\w.+-]*")
_SYNONYMS: dict[str, JsonValue] = {
    **dict.fromkeys(("", "none", "null")),
    "true": True,
    "false": False,
    **dict.fromkeys(("half", "fp16", "f16"), "float16"),
    **dict.fromkeys(("float", "fp32", "f32"), "float32"),
    "bf16": "bfloat16",
    "fp8_e4m3": "fp8",
}


def taken(name: str, value: JsonValue) -> JsonValue:
    if isinstance(value, str):
        value = typed(value.strip())
    match value:
        case [only]:
            return taken(name, only)
        case list():
            return [taken(name, each) for each in value] or None
        case dict():
            return {key: taken(key, each) for key, each in value.items()} or None
        case str() if _WORD.fullmatch(value):
            word = value.lower().removeprefix("torch.")
            return -1 if (name, word) == ("max_model_len", "auto") else _SYNONYMS.get(word, word)
    return value


def is_same(name: str, one: JsonValue, other: JsonValue) -> bool:
    return same(taken(name, one), taken(name, other))


def are_plain(name: str, one: JsonValue, other: JsonValue) -> bool:
    """Whether both are numbers, switches or words. A path or a list may be logged in another spelling."""
    values = taken(name, one), taken(name, other)
    return (
        all(map(is_number, values))
        or all(isinstance(each, bool) for each in values)
        or all(isinstance(each, str) and _WORD.fullmatch(each) for each in values)
    )


def texts_in(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from texts_in(part)
