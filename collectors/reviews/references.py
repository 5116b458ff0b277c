"""Fixing `file:line` to bytes, so that a later edit of the file cannot change what a reviewer meant."""

import os
import re
from pathlib import Path

from collectors import text
from collectors.ingest import intake
from collectors.privacy.credentials import mask_text
from ledger.actions.storing import name_of
from ledger.errors import InputError
from ledger.events.bodies.base import File
from ledger.events.bodies.reviews import Reference
from ledger.write.commit import Commit
from ledger.write.writer import Writer

_LINES = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12}))?")
_OBJECT = re.compile(r"(?:blake3:)?[0-9a-f]{4,64}")


class Resolver:
    """Stores each file once, however often it is cited."""

    def __init__(self, writer: Writer, commit: Commit, folder: Path) -> None:
        self._writer = writer
        self._commit = commit
        self._folder = folder
        self._files: dict[str, tuple[File, int]] = {}

    def resolve(self, written: str) -> Reference:
        if "://" in written:
            raise InputError("an address can change: `evidence pin` it, and cite the stored object as blake3:HEX:LINE")
        target, _, place = written.rpartition(":")
        if not target or not (lines := _LINES.fullmatch(place.strip())):
            raise InputError("it names no line: write FILE:LINE or FILE:FIRST-LAST")
        first, last = int(lines[1]), int(lines[2] or lines[1])
        if not 1 <= first <= last:
            raise InputError("lines count from 1, and a range gives its first line first")
        if target not in self._files:
            self._files[target] = self._take(target)
        file, length = self._files[target]
        if last > length:
            raise InputError(
                f"{file.name} has no line {last}: " + (f"its last is {length}" if length else "it is empty")
            )
        return Reference(file=file, line=first, last_line=last if last > first else None)

    def _take(self, target: str) -> tuple[File, int]:
        path = self._folder / os.path.expanduser(target.replace("\\", "/"))  # noqa: PTH111 - Path's raises for `~nobody`
        if not os.path.isfile(path):  # noqa: PTH113 - Path's raises for a name that is too long
            if not _OBJECT.fullmatch(target):
                raise InputError("there is no such file; a path starts from the review file's folder")
            ref = self._writer.folder.object_named(target)
            with self._writer.folder.open_object(ref) as stream:
                return File(name=str(ref)[:19], object=ref), text.line_count(stream)
        if path.resolve().is_relative_to(self._writer.home.path.resolve()):
            raise InputError("it lies with your signing key, which must never enter a ledger")
        file = intake.take_in(self._commit, path, opened=intake.as_it_is)
        file = file.model_copy(update={"name": self._name(path)})
        with self._commit.open(file.object) as stream:
            return file, text.line_count(stream)

    def _name(self, path: Path) -> str:
        """A path that leaves the review's folder tells of the machine, so only its last part is kept."""
        folder, whole = self._folder.resolve(), path.parent.resolve() / path.name
        is_telling = not whole.is_relative_to(folder) or folder in Path.home().resolve().parents
        parts = [whole.name] if is_telling else whole.relative_to(folder).parts
        return mask_text("/".join(name_of(Path(part)) for part in parts))
