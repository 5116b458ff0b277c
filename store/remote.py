"""A place that holds named files and changes them only on a condition: a folder here, a bucket in bucket.py."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from store import durable, locks
from store.objects import chunks_of

URL_FORMS = "give a folder, file:///FOLDER or s3://BUCKET/PREFIX"


class RemoteError(OSError):
    """The remote is badly named, out of reach, or refuses. The message holds no credential."""


class ConflictError(Exception):
    """The file is no longer as the writer saw it."""


class RemoteFile(NamedTuple):
    name: str
    size: int
    version: str


class Download(NamedTuple):
    chunks: Iterator[bytes]
    version: str


class Remote(Protocol):
    url: str
    folder: Path | None
    """Where it is a folder. Then `writing` keeps every other writer out."""
    keeps_versions: bool
    """Whether it has shown that what is deleted or replaced there stays, as an old version."""

    def writing(self) -> AbstractContextManager[None]: ...

    def entries(self, under: str = "") -> Iterator[RemoteFile]: ...

    def get(self, name: str) -> Download | None: ...

    def put(self, name: str, source: Path, replacing: str | None) -> None:
        """In one step, and only over that version, or with None only where there is no file. Else ConflictError."""

    def delete(self, name: str) -> None: ...


class FolderRemote:
    """Its lock is the one that a ledger's writers take, so the folder may be a ledger that is in use."""

    keeps_versions = False

    def __init__(self, path: Path) -> None:
        self._root = path.resolve()
        self.url = str(path)
        self.folder: Path | None = self._root
        if self._root.is_file():
            raise RemoteError(f"{path} is a file, and a bundle is no remote: {URL_FORMS}")
        if not self._root.parent.is_dir():
            raise RemoteError(f"cannot reach {path}: there is no folder {self._root.parent}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        with locks.Lock(self._inside("tmp/lock")):
            for abandoned in self._inside("tmp").glob(f"{durable.STAGED_PREFIX}*"):
                durable.remove(abandoned)
            yield

    def entries(self, under: str = "") -> Iterator[RemoteFile]:
        for parent, folders, names in os.walk(self._root / under):
            folders[:] = [name for name in folders if name != ".git"]
            for path in (Path(parent, name) for name in names):
                try:
                    status = path.stat()
                except FileNotFoundError:
                    continue
                yield RemoteFile(path.relative_to(self._root).as_posix(), status.st_size, _version(status))

    def get(self, name: str) -> Download | None:
        path = self._root / name
        return Download(_read(path), _version(path.stat())) if path.is_file() else None

    def put(self, name: str, source: Path, replacing: str | None) -> None:
        target = self._inside(name)
        if (_version(target.stat()) if target.exists() else None) != replacing:
            raise ConflictError(name)
        staged = durable.stage(self._inside("tmp"), _read(source))
        try:
            durable.install(staged, target)
        finally:
            durable.discard(staged)

    def delete(self, name: str) -> None:
        durable.remove(self._inside(name))

    def _inside(self, name: str) -> Path:
        if (path := self._root / name).resolve() != path:
            raise RemoteError(f"{self.url}: {name} leads through a symbolic link, so it is not written")
        return path


def _version(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from chunks_of(stream)
