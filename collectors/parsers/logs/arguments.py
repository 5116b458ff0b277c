"""Lists of settings as Python prints them: `name=value, ...` or `'name': value, ...`."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache

from pydantic import JsonValue

from ledger import limits

_LONGEST_LIST = 2**18
_LARGEST_EXACT_INTEGER = 2**53 - 1  # canonical JSON holds no larger one

_NAME = re.compile(r""" *+(?:(?P<bare>[A-Za-z_]\w{0,99})=|(?P<quote>['"])(?P<quoted>[A-Za-z_]\w{0,99})(?P=quote): ?)""")
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[][(){},'"]""")
_STRING = re.compile(r"'[^'\\]++'")
_CREDENTIAL = re.compile(
    r"api_?key|passw(?:or)?d|secret|credential|authorization|(?:access|private)_key"
    r"|(?:^|(?:^|_)(?:hf|hub|api|auth|access|admin|bearer|session)_)token$",
    re.IGNORECASE,
)

_Span = tuple[str, int, int | None]


def settings(text: str) -> Iterator[tuple[str, str | None]]:
    """Each top-level name with its printed value. Where the text breaks off, the last value is None."""
    for name, begin, end in spans(text):
        if end is None and _STRING.fullmatch(text, begin):  # its closing quotation mark shows it whole
            yield name, text[begin:]
            name = ""
        yield name, None if end is None else text[begin:end]


def spans(text: str) -> Sequence[_Span]:
    """As `settings`, with where each value begins and ends."""
    return _spans(text[:_LONGEST_LIST])


@lru_cache(maxsize=1)  # facts, choices and hardware each ask about the same list
def _spans(text: str) -> Sequence[_Span]:
    return tuple(_each_span(text))


def _each_span(text: str) -> Iterator[_Span]:
    begin = depth = 0
    for token in _TOKEN.finditer(text):
        mark = token[0]
        if mark in ("'", '"'):
            break
        if depth == 0 and mark in (",", ")", "}"):
            if name := _NAME.match(text, begin, token.start()):
                yield name["bare"] or name["quoted"], name.end(), token.start()
            if mark != ",":
                return
            begin = token.end()
        depth += (mark in ("(", "[", "{")) - (mark in (")", "]", "}"))
    name = _NAME.match(text, begin)
    yield (name["bare"] or name["quoted"], name.end(), None) if name else ("", len(text), None)


def is_credential(name: str) -> bool:
    return _CREDENTIAL.search(name) is not None


def literal(printed: str) -> JsonValue:
    """A printed value as JSON. Raises ValueError for an object's repr, a credential, or what JSON cannot hold."""
    try:
        return _as_json(_parsed(printed), limits.NESTING // 2)
    except (SyntaxError, TypeError, MemoryError, RecursionError, OverflowError) as error:
        raise ValueError(printed) from error


def _parsed(printed: str) -> object:
    try:
        with warnings.catch_warnings(action="ignore"):  # of an unknown escape in a string
            return ast.literal_eval(printed)
    except ValueError:
        return json.loads(printed)  # some of vLLM's config objects print themselves as JSON


def _as_json(value: object, depth: int) -> JsonValue:
    match value:
        case None | bool():
            return value
        case int() if abs(value) <= _LARGEST_EXACT_INTEGER:
            return value
        case float() if math.isfinite(value):
            return value
        case str() if "[masked]" not in value and "\ufffd" not in value:
            return value.encode().decode()  # refuses a lone surrogate
        case list() | tuple() if depth:
            return [_as_json(item, depth - 1) for item in value]
        case set() if depth:
            return [_as_json(item, depth - 1) for item in sorted(value)]
        case dict() if depth and all(type(key) in (str, int) and not is_credential(str(key)) for key in value):
            return {str(_as_json(key, 0)): _as_json(item, depth - 1) for key, item in value.items()}
    raise ValueError("no JSON value")
