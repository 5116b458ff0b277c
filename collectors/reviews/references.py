"""Fixing a reference to bytes, so that a later edit of the file cannot change what a reviewer meant."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from collectors import text
from collectors.ingest import intake
from collectors.privacy.credentials import mask_text
from collectors.reviews import links
from ledger.actions.storing import name_of
from ledger.errors import InputError
from ledger.events.bodies.base import File
from ledger.events.bodies.pins import SourcePinned
from ledger.events.bodies.reviews import Source
from ledger.write.commit import Commit
from ledger.write.writer import Writer

_AT_LINES = re.compile(r"(?!blake3:[0-9]+$)(.+):\s*([0-9]{1,12})(?:-([0-9]{1,12}))?", re.DOTALL)
_OBJECT = re.compile(r"(?:blake3:)?[0-9a-f]{4,64}")


class Resolver:
    """Stores each file once, however often it is cited."""

    def __init__(self, writer: Writer, commit: Commit, folder: Path, pins: Sequence[SourcePinned]) -> None:
        self._writer = writer
        self._commit = commit
        self._folder = folder
        self._pins = pins
        self._files: dict[str, File] = {}
        self._taken_in: list[File] = []
        self._lengths: dict[str, int] = {}

    def resolve(self, written: str) -> Source:
        if "://" in written:
            return self._linked(links.read(written, self._pins))
        lines = _AT_LINES.fullmatch(written)
        target = lines[1] if lines else written
        if target not in self._files:
            self._files[target] = self._take(target)
        whole = Source(name=self._files[target].name, file=self._files[target])
        return self._at(whole, int(lines[2]), int(lines[3] or lines[2])) if lines else whole

    def _linked(self, link: links.Link) -> Source:
        file = next((file for file in link.files if not self._writer.folder.object_problem(file.object)), None)
        if not file and not link.names_a_commit:
            raise InputError("this address names no commit, so it can change: `evidence pin` it first")
        whole = Source(name=link.address, file=file)
        return self._at(whole, link.lines.first, link.lines.last) if link.lines else whole

    def _at(self, whole: Source, first: int, last: int) -> Source:
        if not 1 <= first <= last:
            raise InputError("lines count from 1, and a range gives its first line first")
        if whole.file and last > (length := self._length(whole.file)):
            raise InputError(
                f"{whole.file.name} has no line {last}: " + (f"its last is {length}" if length else "it is empty")
            )
        return whole.changed(line=first, last_line=last if last > first else None)

    def _length(self, file: File) -> int:
        if file.object.blake3 not in self._lengths:
            opened = self._commit.open if file in self._taken_in else self._writer.folder.open_object
            with opened(file.object) as stream:
                self._lengths[file.object.blake3] = text.line_count(stream)
        return self._lengths[file.object.blake3]

    def _take(self, target: str) -> File:
        path = self._folder / os.path.expanduser(target.replace("\\", "/"))  # noqa: PTH111 - Path's raises for `~nobody`
        if not os.path.isfile(path):  # noqa: PTH113 - Path's raises for a name that is too long
            if not _OBJECT.fullmatch(target):
                raise InputError(
                    "there is no such file; write FILE, FILE:LINE or FILE:FIRST-LAST, starting from the review's "
                    "folder, or a link with its https://"
                )
            ref = self._writer.folder.object_named(target)
            return File(name=str(ref)[:19], object=ref)
        if path.resolve().is_relative_to(self._writer.home.path.resolve()):
            raise InputError("it lies with your signing key, which must never enter a ledger")
        file = intake.take_in(self._commit, path, opened=intake.as_it_is).changed(name=self._name(path))
        self._taken_in.append(file)
        return file

    def _name(self, path: Path) -> str:
        """A path that leaves the review's folder tells of the machine, so only its last part is kept."""
        folder, whole = self._folder.resolve(), path.parent.resolve() / path.name
        is_telling = not whole.is_relative_to(folder) or folder in Path.home().resolve().parents
        parts = [whole.name] if is_telling else whole.relative_to(folder).parts
        return mask_text("/".join(name_of(Path(part)) for part in parts))
