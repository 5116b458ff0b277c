"""What reading a source gives: a pin that is not yet recorded, and the bytes that go with it."""

import hashlib
import io
import mimetypes
import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from collectors import text
from collectors.privacy.credentials import mask_text
from ledger.errors import InputError
from ledger.events.bodies.pins import Lines, SourcePinned
from ledger.events.locator import SHORT_COMMIT, Locator, spelling


@dataclass(frozen=True)
class Found:
    body: SourcePinned
    data: bytes | None = None
    index: bytes | None = None
    config: bytes | None = None
    notes: list[str] = field(default_factory=list)
    downloaded_at: str | None = None
    """Of a folder, the hub's commit that its files are said to come from."""
    quant_config: bytes | None = None

    @classmethod
    def of(
        cls,
        data: bytes | None,
        index: bytes | None = None,
        config: bytes | None = None,
        notes: list[str] | None = None,
        downloaded_at: str | None = None,
        quant_config: bytes | None = None,
        **keys: Any,
    ) -> "Found":
        """`keys` are the body's. Its time, digest and size are taken here."""
        if data is not None:
            keys |= {"sha256": sha256(data), "size": len(data)}
        keys |= {key: mask_text(keys[key]) for key in ("name", "locator", "path", "asked") if keys.get(key)}
        body = SourcePinned(retrieved_at=timestamp(datetime.now(UTC)), **keys)
        if body.lines and data is not None and (problem := lines_problem(body.lines, data)):
            raise InputError(problem)
        return cls(body, data, index, config, notes or [], downloaded_at, quant_config)

    @classmethod
    def hosted_file(cls, data: bytes, asked: Locator, site: str, commit: str) -> "Found":
        """A file of a git repository on a site. `asked` has the branch and the path as they turned out to divide."""
        repository, path = asked.name.partition("/")[2], asked.path or ""
        return cls.of(
            data,
            source="git",
            name=asked.name,
            path=path,
            lines=asked.lines,
            locator=f"{site}/{repository}/blob/{commit}/{quote(path)}{asked.lines or ''}",
            asked=branch_or_tag(asked.asked or "main", commit),
            revision=commit,
            mutability="immutable",
            assertor=repository.partition("/")[0],
            media_type=media_type_of(path, data),
        )


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def lines_problem(lines: Lines, data: bytes) -> str | None:
    count = sum(1 for _ in text.lines(io.BytesIO(data)))
    return f"the file ends at line {count}, before line {lines.last}: check the range" if lines.last > count else None


def branch_or_tag(asked: str, commit: str) -> str | None:
    return None if SHORT_COMMIT.fullmatch(asked.lower()) and commit.startswith(asked.lower()) else asked


def media_type_of(path: str, data: bytes) -> str:
    """From Python's own table and not the machine's, so that one file has one type everywhere."""
    known = mimetypes.MimeTypes().types_map[True] | {".md": "text/markdown"}
    return known.get(Path(path).suffix.lower()) or ("application/octet-stream" if b"\0" in data else "text/plain")


def spellings(typed: str, path: Path, base: Path) -> list[str]:
    """The ways in which a plan in `base` might write this path."""
    ways = [typed, os.path.abspath(path), str(path.resolve()), os.path.relpath(path, base)]  # noqa: PTH100
    with suppress(ValueError, RuntimeError):
        ways.append(f"~/{Path(ways[1]).relative_to(Path.home())}")
    return sorted({spelling(os.fsencode(way).decode(errors="replace")) for way in ways})
