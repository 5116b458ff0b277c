"""The only code that writes files. When a function here returns, its effect survives a power cut.

A failed sync is never tried again: the kernel may have dropped the pages, and would then report success.
"""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STAGED_PREFIX = ".staged-"

_FLUSH_BYTES = 8 * 2**20


def make_folder(path: Path, mode: int = 0o777) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode, exist_ok=True)
        sync_folder(path.parent)


class Draft:
    """A file under a temporary name, while it is being written."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path, self.size = path, 0
        self._descriptor, self._flushed = descriptor, 0

    def write(self, chunk: bytes | memoryview) -> None:
        _write(self._descriptor, chunk)
        self.size += len(chunk)
        if self.size - self._flushed >= _FLUSH_BYTES and sys.platform == "linux":
            # This sets the disk to work now, and leaves the sync little to wait for. The pages stay cached.
            os.posix_fadvise(self._descriptor, self._flushed, self.size - self._flushed, os.POSIX_FADV_DONTNEED)
            self._flushed = self.size

    @contextmanager
    def syncing(self) -> Iterator[None]:
        """A large draft goes to the disk while the block runs, so that the last sync has nothing to wait for."""
        if not self._flushed:
            yield
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as pool:
            synced = pool.submit(_sync, self._descriptor)
            yield
            synced.result()


@contextmanager
def drafting(folder: Path, mode: int = 0o666) -> Iterator[Draft]:
    """When the block ends, the draft is ready for `install` to move into place. If it raises, the draft is gone."""
    make_folder(folder)
    path = folder / f"{STAGED_PREFIX}{os.urandom(8).hex()}"
    try:
        with _opened(path, os.O_CREAT | os.O_EXCL, mode) as descriptor:
            yield Draft(path, descriptor)
    except BaseException:
        discard(path)
        raise


def stage(folder: Path, chunks: Iterable[bytes | memoryview], mode: int = 0o666) -> Path:
    """Write a file under a temporary name, for `install` to move into place."""
    with drafting(folder, mode) as draft:
        for chunk in chunks:
            draft.write(chunk)
    return draft.path


def install(staged: Path, target: Path) -> None:
    """Replace `target` in one step: a reader sees the old file or the new one."""
    make_folder(folder := target.parent)
    staged.replace(target)
    sync_folder(folder)


def write(path: Path, data: bytes, mode: int = 0o666) -> None:
    staged = stage(path.parent, [data], mode)
    try:
        install(staged, path)
    finally:
        discard(staged)


def append(path: Path, data: bytes) -> None:
    new = not path.exists()
    with _opened(path, os.O_CREAT | os.O_APPEND) as descriptor:
        _write(descriptor, data)
    if new:
        sync_folder(path.parent)


def overwrite(path: Path, offset: int, data: bytes) -> None:
    """In place, which takes one sync and no new space. A power cut may garble these bytes, and no others."""
    with _opened(path, 0, data_only=True) as descriptor:
        os.lseek(descriptor, offset, os.SEEK_SET)
        _write(descriptor, data)


def truncate(path: Path, size: int) -> None:
    with _opened(path, 0) as descriptor:
        os.ftruncate(descriptor, size)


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
    for name in os.listdir(folder):  # noqa: PTH208 (every commit asks, and paths are slow to make)
        if name.startswith(STAGED_PREFIX):
            discard(folder / name)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for an exclusive lock, which the system gives up if the process dies."""
    if sys.platform == "win32":
        raise OSError(errno.ENOTSUP, "writing needs Linux, WSL or macOS", str(path))
    import fcntl

    if not os.access(path, os.F_OK):
        make_folder(path.parent)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _opened(path: Path, flags: int, mode: int = 0o666, data_only: bool = False) -> Iterator[int]:
    descriptor = os.open(path, os.O_WRONLY | getattr(os, "O_BINARY", 0) | flags, mode)
    try:
        yield descriptor
        _sync(descriptor, data_only)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        os.close(descriptor)


def _write(descriptor: int, data: bytes | memoryview) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def _sync(descriptor: int, data_only: bool = False) -> None:
    if sys.platform == "darwin":  # fsync there stops at the drive's cache
        import fcntl

        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    elif data_only and sys.platform == "linux":
        os.fdatasync(descriptor)
    else:
        os.fsync(descriptor)


def sync_folder(path: Path) -> None:
    if sys.platform != "win32":  # Windows cannot open a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor)
        except OSError as error:
            error.filename = str(path)
            raise
        finally:
            os.close(descriptor)
