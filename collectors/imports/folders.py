"""Importing an evidence folder: its files become objects, and its checksum files are audited."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from collectors.imports.checksums import Audit, audit
from collectors.imports.listing import list_folder
from collectors.ingest import intake
from ledger import limits
from ledger.actions.storing import name_of
from ledger.errors import InputError, LimitError
from ledger.events.bodies.base import File
from ledger.events.bodies.files import Claim, FolderEntry, FolderImported
from ledger.index.index import open_index
from ledger.model import NAME_PATTERN, digest_of
from ledger.write.incoming import Incoming
from ledger.write.writer import Writer


@dataclass(frozen=True)
class ImportedFolder:
    name: str
    event: str
    changed: bool
    files: Mapping[str, File]
    audit: Audit
    notes: Sequence[str]


def import_folder(writer: Writer, path: Path, name: str | None) -> ImportedFolder:
    """The audit is of the files as they were found, so a credential masked in one does not make it `changed`."""
    if writer.folder.path.resolve().is_relative_to(path.resolve()):
        raise InputError(f"{path} holds the ledger itself: import a folder beside it, or keep the ledger elsewhere")
    if writer.home.path.resolve().is_relative_to(path.resolve()):
        raise InputError(f"{path} holds your signing key, which must never enter a ledger")
    name = name or re.sub(r"[^A-Za-z0-9._-]+", "-", path.resolve().name).strip("._-")[:100] or "folder"
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"--as {name}: a name is letters, digits, `.`, `_` and `-`, and starts with a letter or digit")
    listing = list_folder(path)
    if not listing.files:
        raise InputError(f"{path} holds no file to import")
    notes = [f"{relative}: left out: {why}" for relative, why in listing.skipped.items()]

    with writer.incoming() as incoming, ExitStack() as locked:
        files = {relative: _store(incoming, relative, found, notes) for relative, found in listing.files.items()}

        def as_found(relative: str) -> BinaryIO:
            file = files[relative]
            return listing.files[relative].open("rb") if file.masked_lines else incoming.open(file.object)

        audited = audit(files, as_found)
        fingerprint = digest_of([name, {key: str(file.object) for key, file in files.items()}, dict(audited.entries)])
        commit = locked.enter_context(writer.commit(incoming))
        with open_index(writer.folder, writer.home) as index:
            for event in index.about([fingerprint]):
                return ImportedFolder(name, event.id, False, files, audited, notes)
        imported = commit.add(FolderImported(name=name, fingerprint=fingerprint))
        for relative in sorted(files.keys() | audited.entries.keys()):
            listed = audited.claims.get(relative, [])[: limits.CITATIONS_PER_FACT]
            claims = [Claim(path=checksums, line=line) for checksums, line in listed]
            state = audited.entries.get(relative)
            commit.add(
                FolderEntry(folder=imported, path=relative, file=files.get(relative), state=state, claims=claims)
            )
        return ImportedFolder(name, imported, True, files, audited, notes)


def _store(incoming: Incoming, relative: str, path: Path, notes: list[str]) -> File:
    try:
        file = intake.take_in(incoming, path, opened=intake.as_it_is)
    except LimitError:
        notes.append(f"{relative}: stored without a search for credentials, being past the limits for text")
        return File(name=name_of(path), object=incoming.store_file(path))
    if file.masked_lines:
        notes.append(f"{relative}: credentials were masked in the stored copy, first on line {file.masked_lines[0]}")
    return file
