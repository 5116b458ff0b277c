"""The only code that writes files. When a function here returns, its effect survives a power cut.

A failed sync is never tried again: the kernel may have dropped the pages, and would then report success.
Every commit runs this, and pathlib and contextlib would be a tenth of its time, so its path goes through neither.
"""

import errno
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

if sys.platform != "win32":
    import fcntl

STAGED_PREFIX = ".staged-"
INCOMING_PREFIX = ".incoming-"
"""Of a folder in which one command stages its files."""

_FLUSH_BYTES = 8 * 2**20
_WRITING = os.O_WRONLY | getattr(os, "O_BINARY", 0)


def make_folder(path: Path, mode: int = 0o777) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode, exist_ok=True)
        sync_folder(path.parent)


class _Written:
    """A file that is open for writing. A block that ends well ends with a sync."""

    def __init__(self, path: Path, descriptor: int, data_only: bool = False) -> None:
        self.path, self.descriptor, self._data_only = path, descriptor, data_only

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                _sync(self.descriptor, self._data_only)
        except OSError as failure:
            error = failure
            raise
        finally:
            if isinstance(error, OSError):
                error.filename = error.filename or str(self.path)
            os.close(self.descriptor)


class Draft(_Written):
    """A file under a temporary name. When its block ends it is ready for `install` or, if that raised, gone."""

    def __init__(self, folder: Path, mode: int = 0o666) -> None:
        path = folder / f"{STAGED_PREFIX}{os.urandom(8).hex()}"
        super().__init__(path, create(path, _WRITING | os.O_EXCL, mode))
        self.size = self._flushed = 0

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        is_whole = False
        try:
            super().__exit__(kind, error, traceback)
            is_whole = error is None
        finally:
            if not is_whole:
                discard(self.path)

    def write(self, chunk: bytes | memoryview) -> None:
        _write(self.descriptor, chunk)
        self.size += len(chunk)
        if self.size - self._flushed >= _FLUSH_BYTES and sys.platform == "linux":
            # This sets the disk to work now, and leaves the sync little to wait for. The pages stay cached.
            os.posix_fadvise(self.descriptor, self._flushed, self.size - self._flushed, os.POSIX_FADV_DONTNEED)
            self._flushed = self.size

    def write_past_cache(self, block: memoryview) -> None:
        """From memory that starts at a page straight to the disk, which spares the processor a copy.

        What the file system will not take so, such as a last block of odd length, is written as usual.
        """
        if sys.platform == "linux":
            try:
                fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_DIRECT)
                written = os.write(self.descriptor, block)
            except OSError as error:
                if error.errno != errno.EINVAL:
                    raise
                written = 0
            fcntl.fcntl(self.descriptor, fcntl.F_SETFL, 0)
            self.size += written
            self._flushed += written
            block = block[written:]
        self.write(block)


def stage(folder: Path, chunks: Iterable[bytes | memoryview], mode: int = 0o666) -> Path:
    """Write a file under a temporary name, for `install` to move into place."""
    with Draft(folder, mode) as draft:
        for chunk in chunks:
            draft.write(chunk)
    return draft.path


def install(staged: Path, target: Path) -> None:
    """Replace `target` in one step: a reader sees the old file or the new one."""
    try:
        os.replace(staged, target)
    except FileNotFoundError:
        make_folder(target.parent)
        os.replace(staged, target)
    sync_folder(os.path.dirname(target) or os.curdir)


def write(path: Path, data: bytes, mode: int = 0o666) -> None:
    staged = stage(path.parent, [data], mode)
    try:
        install(staged, path)
    finally:
        discard(staged)


def append(path: Path, data: bytes) -> None:
    new = not os.access(path, os.F_OK)
    with _Written(path, os.open(path, _WRITING | os.O_CREAT | os.O_APPEND, 0o666)) as file:
        _write(file.descriptor, data)
    if new:
        sync_folder(path.parent)


def overwrite(path: Path, offset: int, data: bytes) -> None:
    """In place, which takes one sync and no new space. A power cut may garble these bytes, and no others."""
    with _Written(path, os.open(path, _WRITING), data_only=True) as file:
        os.lseek(file.descriptor, offset, os.SEEK_SET)
        _write(file.descriptor, data)


def truncate(path: Path, size: int) -> None:
    with _Written(path, os.open(path, _WRITING)) as file:
        os.ftruncate(file.descriptor, size)


def remove(path: Path) -> None:
    """Remove a file, or a folder that is empty."""
    if path.is_dir():
        path.rmdir()
    else:
        path.unlink(missing_ok=True)
    sync_folder(path.parent)


def discard(path: Path) -> None:
    """Remove a file that nothing depends on, if that can be done."""
    with suppress(OSError):
        path.unlink()


def discard_staged(folder: Path) -> None:
    """Only for a folder in which no one else is staging."""
    for name in os.listdir(folder):
        if name.startswith(STAGED_PREFIX):
            discard(folder / name)


def create(path: Path, flags: int, mode: int) -> int:
    """Open a file, made with its folder if need be. Its own name is not synced."""
    try:
        return os.open(path, flags | os.O_CREAT, mode)
    except FileNotFoundError:
        make_folder(path.parent)
        return os.open(path, flags | os.O_CREAT, mode)


def _write(descriptor: int, data: bytes | memoryview) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def _sync(descriptor: int, data_only: bool = False) -> None:
    if sys.platform == "darwin":  # fsync there stops at the drive's cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    elif data_only and sys.platform == "linux":
        os.fdatasync(descriptor)
    else:
        os.fsync(descriptor)


def sync_folder(path: Path | str) -> None:
    if sys.platform != "win32":  # Windows cannot open a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor)
        except OSError as error:
            error.filename = str(path)
            raise
        finally:
            os.close(descriptor)
