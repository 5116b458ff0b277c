"""JSON text to values, within the limits, and the fingerprint of a value."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any, BinaryIO

import jiter

from collectors import text
from collectors.parsers.results import json_text
from ledger import limits
from ledger.errors import InputError

_COLLECTIONS = frozenset({dict, list})


class BrokenJsonError(InputError):
    """The text is not JSON, as against JSON that is ambiguous or past a limit."""


def check_size(stream: BinaryIO) -> None:
    if stream.seek(0, os.SEEK_END) > limits.JSON_BYTES:
        raise InputError(f"the file is larger than the limit of {limits.JSON_BYTES // limits.MIB} MiB for results")
    stream.seek(0)


def read(stream: BinaryIO, several: str = 'for one on each line, use the format "jsonl"') -> Any:
    """The one value that a file holds. `several` is the advice for a file that holds more."""
    check_size(stream)
    with suppress(ValueError):
        return load_flawless(stream.read())
    stream.seek(0)
    content = "".join(text.decode(stream))
    if not content.strip():
        raise InputError("the file is empty")
    return load(content, several)


def load(content: str, several: str, line: int | None = None) -> Any:
    """NaN and Infinity are let in, because Python's harnesses write them. They never become facts."""
    with suppress(ValueError):
        return load_flawless(content.encode())
    where = f"line {line}: " if line else ""
    too_deep = f"{where}the JSON is nested deeper than the limit of {limits.NESTING} levels"
    try:
        value = _DECODER.decode(content)
    except json.JSONDecodeError as error:
        place = f"line {line or error.lineno}, column {error.colno}"
        raise BrokenJsonError(f"{place}: {_fault(error, several)}") from None
    except InputError as error:
        raise InputError(f"{where}{error}") from None
    except RecursionError:
        raise InputError(too_deep) from None
    except ValueError:
        raise InputError(f"{where}a number has too many digits to read") from None
    if depth(value) > limits.NESTING:
        raise InputError(too_deep)
    return value


def load_flawless(data: bytes) -> Any:
    """What `load` gives, in a quarter of the time. Raises ValueError for all that `load` refuses, and for some more."""
    # Python's decoder gives one object for every NaN, which makes arrays that hold one equal in a filter.
    value = jiter.from_json(data, allow_inf_nan=b"NaN" not in data, cache_mode="keys", catch_duplicate_keys=True)
    if depth(value) > limits.NESTING:
        raise ValueError("it is nested too deeply")
    return value


def depth(value: object) -> int:
    levels = 0
    members: Iterable[Any] = [value]
    while collections := [member for member in members if type(member) in _COLLECTIONS]:
        levels += 1
        members = chain.from_iterable(each.values() if isinstance(each, dict) else each for each in collections)
    return levels


def fingerprint(value: object) -> str:
    """Key order, escapes and 1 against 1.0 make no difference. RFC 8785 would refuse a NaN anywhere in the file."""
    digest = hashlib.sha256()
    for piece in json_text.pieces(value, _in_doubles):
        digest.update(piece.encode())
    return digest.hexdigest()


def _in_doubles(value: object) -> str:
    return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)


def brief(value: object) -> str:
    """A key or a number, short and printable enough for a message."""
    written = json.dumps(value)
    return written if len(written) <= 60 else written[:57] + "..."


def _fault(error: json.JSONDecodeError, several: str) -> str:
    rest = error.doc[error.pos :].strip()
    if error.msg == "Extra data" and rest.startswith(("{", "[")):
        return f"a second JSON value starts here; {several}"
    if not rest or error.msg.startswith("Unterminated"):
        return "the JSON is cut off; give the whole file"
    if rest.startswith(("//", "/*", "#", "```")):
        return "JSON has no comments or Markdown fences; remove this one"
    if "trailing comma" in error.msg or (rest[0] in "]}" and error.doc[: error.pos].rstrip().endswith(",")):
        return "JSON has no comma before a closing bracket; remove it"
    return f"not valid JSON ({error.msg.removesuffix(' at').lower()})"


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {brief(key)} is repeated in one object, so its value is ambiguous; keep one")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def at(value: Any, *location: str | int) -> Any:
    """None where there is no such place."""
    for step in location:
        is_there = step in value if isinstance(value, dict) else isinstance(value, list) and step in range(len(value))
        value = value[step] if is_there else None
    return value
