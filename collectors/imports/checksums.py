"""Whether the files of a folder still match the SHA-256 checksum files among them."""

import hashlib
import posixpath
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

from collectors import text
from ledger import limits
from ledger.errors import InputError

State = Literal["holds", "line_endings", "changed", "missing", "unlisted"]
Opener = Callable[[str], BinaryIO]

_BAD_LINES_NAMED = 20  # for each checksum file, which may turn out to be something else altogether

_CHECKSUM_FILE = re.compile(
    r"(?:(?P<subject>.*)[._ -])?(?:sha-?256(?:[_-]?sums?)?|checksums?)(?:\.txt)?"
    r"|(?:sha-?256[_-]?sums?|checksums)[._-].*\.txt",
    re.IGNORECASE,
)
_DIGEST = r"(?P<digest>[0-9a-fA-F]{64})"
_LINES = (
    re.compile(rf"(?P<escaped>\\?){_DIGEST}(?:[ \t][ *]?(?P<name>.*))?"),  # sha256sum's text and binary forms
    re.compile(rf"(?P<escaped>\\?)(?i:SHA(?:2?-)?256) ?\((?P<name>.+)\) ?= ?{_DIGEST}[ \t]*"),  # BSD and OpenSSL tags
)
_ESCAPES = {"\\\\": "\\", "\\n": "\n", "\\r": "\r"}
_ESCAPE = re.compile(r"\\[\\nr]")
_OUTSIDE = re.compile(r"/|[A-Za-z]:/|\.\.(?:/|\Z)")


@dataclass(frozen=True)
class Audit:
    entries: dict[str, State]
    claims: dict[str, list[tuple[str, int]]]  # for each listed path, the checksum files and lines that name it
    discrepancies: list[str]


class _Claim(NamedTuple):
    file: str
    line: int
    digest: str


def audit(paths: Collection[str], open_file: Opener) -> Audit:
    """The state of each of these relative POSIX paths, and of each path that a checksum file among them lists.

    The result depends on the names and bytes alone. Nothing is opened that is not in `paths`.
    """
    present = set(paths)
    checksum_files = sorted(path for path in present if _CHECKSUM_FILE.fullmatch(posixpath.basename(path)))
    claims, discrepancies = _read_claims(checksum_files, present, open_file)
    entries: dict[str, State] = dict.fromkeys(present.difference(checksum_files), "unlisted")
    for path, listed in claims.items():
        if path in present:
            entries[path], broken = _compare(path, listed, open_file)
            fault = "has changed"
        else:
            entries[path], broken = "missing", listed[0]
            fault = "lies outside the folder and was not opened" if _OUTSIDE.match(path) else "is missing"
        if broken:
            discrepancies.append(f"{_shown(path)} {fault} (listed in {_shown(broken.file)}, line {broken.line})")
    return Audit(
        entries=dict(sorted(entries.items())),
        claims={path: [(claim.file, claim.line) for claim in listed] for path, listed in claims.items()},
        discrepancies=discrepancies,
    )


def _read_claims(files: list[str], present: set[str], open_file: Opener) -> tuple[dict[str, list[_Claim]], list[str]]:
    composed = {unicodedata.normalize("NFC", path): path for path in sorted(present)}
    claims: dict[str, list[_Claim]] = {}
    unreadable: list[str] = []
    count = 0
    for file in files:
        bad_lines = 0
        for number, line in _lines(file, open_file):
            if not (parsed := _parse(line, file)):
                bad_lines += 1
                if bad_lines <= _BAD_LINES_NAMED:
                    unreadable.append(f"{_shown(file)}, line {number} is not a SHA-256 digest with a file name")
                continue
            name, digest = parsed
            path = _locate(name, posixpath.dirname(file), present, composed)
            if path != file:  # `sha256sum * > SHA256SUMS` lists the half-written file itself
                claims.setdefault(path, []).append(_Claim(file, number, digest))
            if (count := count + 1) > limits.CHECKSUM_LINES:
                raise InputError(f"the checksum files hold more than the limit of {limits.CHECKSUM_LINES:,} digests")
        if bad_lines > _BAD_LINES_NAMED:
            unreadable.append(f"{_shown(file)} has {bad_lines - _BAD_LINES_NAMED:,} more lines that cannot be read")
    return dict(sorted(claims.items())), unreadable


def _lines(file: str, open_file: Opener) -> Iterator[tuple[int, str]]:
    """The numbered lines that are neither blank nor comments."""
    with _reading(file, open_file) as stream:
        for number, line in text.lines(stream):
            content = line.lstrip().rstrip("\r\n")
            if content and not content.startswith(("#", ";")):
                yield number, content


def _parse(line: str, file: str) -> tuple[str, str] | None:
    """A line's file name and digest. A digest without a name is that of NAME, where it stands in NAME.sha256."""
    match = next(filter(None, (pattern.fullmatch(line) for pattern in _LINES)), None)
    if not match:
        return None
    name = match["name"] or ""
    if match["escaped"]:
        name = _ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], name)
    if name.strip() in ("", "-"):
        own_name = _CHECKSUM_FILE.fullmatch(posixpath.basename(file))
        name = own_name["subject"] if own_name else ""
    return (name, match["digest"].lower()) if name else None


def _locate(name: str, base: str, present: set[str], composed: dict[str, str]) -> str:
    """The path that a listed name means. A backslash or an outer space is part of a name only where such a file is."""
    exact = posixpath.normpath(posixpath.join(base, name))
    if exact in present:
        return exact
    tidy = name.strip().replace("\\", "/")
    path = posixpath.normpath(tidy if re.match(r"[A-Za-z]:/", tidy) else posixpath.join(base, tidy))
    # macOS and Linux may spell one accented letter differently.
    return path if path in present else composed.get(unicodedata.normalize("NFC", path), path)


def _compare(path: str, claims: list[_Claim], open_file: Opener) -> tuple[State, _Claim | None]:
    """The worst state that any claim gives, with the first claim that is broken."""
    exact = hashlib.sha256()
    for block in _blocks(path, open_file):
        exact.update(block)
    unmet = [claim for claim in claims if claim.digest != exact.hexdigest()]
    if not unmet:
        return "holds", None
    converted = _converted_digests(path, open_file)
    broken = next((claim for claim in unmet if claim.digest not in converted), None)
    return ("changed" if broken else "line_endings"), broken


def _converted_digests(path: str, open_file: Opener) -> set[str]:
    """The file's digests with every line ended by LF, and by CRLF."""
    unix, windows = hashlib.sha256(), hashlib.sha256()
    held = b""  # a CR whose LF may open the next block
    for block in _blocks(path, open_file):
        data = held + block
        held = b"\r" if data.endswith(b"\r") else b""
        data = data.removesuffix(b"\r").replace(b"\r\n", b"\n")
        unix.update(data)
        windows.update(data.replace(b"\n", b"\r\n"))
    unix.update(held)
    windows.update(held)
    return {unix.hexdigest(), windows.hexdigest()}


def _blocks(path: str, open_file: Opener) -> Iterator[bytes]:
    with _reading(path, open_file) as stream:
        while block := stream.read(limits.MIB):
            yield block


@contextmanager
def _reading(path: str, open_file: Opener) -> Iterator[BinaryIO]:
    try:
        with open_file(path) as stream:
            yield stream
    except OSError as error:
        raise InputError(f"cannot read {_shown(path)}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"cannot read {_shown(path)}: {error}") from error


def _shown(path: str) -> str:
    """A path for a one-line message."""
    return path if path.isprintable() else repr(path)
