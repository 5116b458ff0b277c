"""From bytes to a record, and from a record to `kingdom.canonical-json/v1`, which is not RFC 8785."""

import hashlib
import json
import stat
from pathlib import Path
from typing import Any, NoReturn

from ledger.errors import InputError, LimitError

CANONICALIZATION = "kingdom.canonical-json/v1"
MOST_BYTES = 524_288
INTEGERS = range(-(2**63), 2**63)


def read(path: Path) -> bytes:
    """The file's bytes, or just enough of them for `parse` to find it too large."""
    if not stat.S_ISREG(path.lstat().st_mode):
        raise InputError("a KINGDOM record is a regular file, not a link, folder or pipe: name the file itself")
    with path.open("rb") as stream:
        return stream.read(MOST_BYTES + 1)


def parse(data: bytes) -> dict[str, Any]:
    if len(data) > MOST_BYTES:
        raise LimitError(f"it is larger than the {MOST_BYTES:,} bytes that a KINGDOM record may have")
    try:
        value = _DECODER.decode(data.decode())
    except (UnicodeDecodeError, json.JSONDecodeError) as error:
        if isinstance(error, UnicodeDecodeError) or error.doc.startswith("\ufeff"):
            raise InputError("a KINGDOM record is UTF-8 without a byte-order mark: save it that way") from None
        raise InputError(f"it is not JSON: {error}") from None
    except RecursionError:
        raise InputError("it is nested too deep for a KINGDOM record") from None
    if not isinstance(value, dict):
        raise InputError("a KINGDOM record is a JSON object, and this is not one")
    return value


def canonical(value: object) -> bytes:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":"))
        return f"{text}\n".encode()
    except (ValueError, RecursionError) as error:
        raise InputError(f"it has no canonical form: {error}") from None


def digest(value: object) -> str:
    return digest_of_bytes(canonical(value))


def digest_of_bytes(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value: dict[str, Any] = {}
    for key, item in pairs:
        if key in value:
            raise InputError(f"the key {key[:80]!r} is repeated: keep one")
        value[key] = item
    return value


def _integer(text: str) -> int:
    if len(text) > len(str(INTEGERS.start)) or int(text) not in INTEGERS:
        raise InputError(f"{text[:24]} does not fit the 64 bits of a KINGDOM integer: write it as a string")
    return int(text)


def _no_float(text: str) -> NoReturn:
    raise InputError(f"{text[:24]} is not an integer, and KINGDOM's canonical form has no other numbers")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=_integer, parse_float=_no_float, parse_constant=_no_float
)
