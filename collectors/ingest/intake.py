"""A user's file becomes an object: every byte as it is, except credentials. A compressed file is unpacked first."""

import io
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from collectors.parsers.base import Format
from collectors.privacy.credentials import mask_stream, mask_text
from ledger import limits
from ledger.actions.storing import name_of
from ledger.errors import InputError, LimitError
from ledger.events.bodies.base import File
from ledger.wording import spell_size
from ledger.write.incoming import Incoming

STDIN = Path("-")
COMPRESSED = (".gz", ".zst", ".xz", ".bz2")
Opener = Callable[[Path], AbstractContextManager[BinaryIO]]


def spoken(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def stem(path: Path) -> str:
    """Of `vllm.log.gz` too, it is `vllm`."""
    return Path(path.stem).stem if path.suffix in COMPRESSED else path.stem


def as_it_is(path: Path) -> BinaryIO:
    return path.open("rb")


@contextmanager
def unpacked(path: Path) -> Iterator[BinaryIO]:
    from xopen import xopen

    if path == STDIN and sys.stdin is None:
        raise InputError("standard input is closed")
    with ExitStack() as stack:
        raw = sys.stdin.buffer if path == STDIN else stack.enter_context(as_it_is(path))
        stream = xopen(raw, "rb", threads=0)
        yield raw if stream is raw else stack.enter_context(_Unpacking(stream, path))  # type: ignore[misc]


class _Unpacking(AbstractContextManager["_Unpacking"]):
    """Each decompressor has errors of its own for a damaged file."""

    def __init__(self, stream: BinaryIO, path: Path) -> None:
        self._stream, self._path = stream, path

    def read(self, size: int = -1) -> bytes:
        try:
            return self._stream.read(size)
        except Exception as error:
            raise InputError(f"cannot unpack {spoken(self._path)}, which may be cut off or damaged: {error}") from None

    def __exit__(self, *raised: object) -> None:
        self._stream.close()


def masked(
    path: Path,
    lines: list[int],
    most_bytes: int = limits.TEXT_BYTES,
    known: Iterable[str] = (),
    opened: Opener = unpacked,
) -> Iterator[bytes]:
    """The bytes to store. `lines` is given the number of each line that had a credential in it."""
    too_large = LimitError(f"it is larger than the limit of {spell_size(most_bytes)}")
    try:
        with opened(path) as stream:
            if path != STDIN and path.stat().st_size > most_bytes:
                raise too_large
            size = 0
            for chunk in mask_stream(stream, lines, known):
                if (size := size + len(chunk)) > most_bytes:  # a pipe or a compressed file has no size to ask for
                    raise too_large
                yield chunk
    except LimitError as error:
        raise LimitError(f"cannot read {spoken(path)}: {error}") from None


def record(incoming: Incoming, name: str, chunks: Iterable[bytes], masked_lines: list[int]) -> File:
    """`masked_lines` is read once `chunks` is spent."""
    ref, room = incoming.store(chunks), limits.MASKED_LINES_LISTED
    return File(
        name=mask_text(name), object=ref, masked_lines=masked_lines[:room], masked_more=len(masked_lines[room:])
    )


def take_in(
    incoming: Incoming,
    path: Path,
    most_bytes: int = limits.TEXT_BYTES,
    known: Iterable[str] = (),
    opened: Opener = unpacked,
) -> File:
    lines: list[int] = []
    unlisted = 0

    def chunks() -> Iterator[bytes]:
        """A log may have a credential on each of millions of lines, whose numbers would fill the memory."""
        nonlocal unlisted
        for chunk in masked(path, lines, most_bytes, known, opened):
            unlisted += len(lines[limits.MASKED_LINES_LISTED :])
            del lines[limits.MASKED_LINES_LISTED :]
            yield chunk

    file = record(incoming, "stdin" if path == STDIN else name_of(path), chunks(), lines)
    return file.model_copy(update={"masked_more": unlisted})


def head_of(path: Path) -> BinaryIO:
    """As much of a file as `formats.recognise` reads."""
    with unpacked(path) as stream:
        return io.BytesIO(stream.read(limits.MIB))


def format_of(path: Path) -> Format | None:
    """So that a file's limit is known before it is read. None for a pipe too, which can be read only once."""
    from collectors.parsers import formats

    return formats.recognise(head_of(path)) if path != STDIN and path.is_file() else None


@contextmanager
def as_stored(path: Path, most_bytes: int = limits.TEXT_BYTES) -> Iterator[BinaryIO]:
    """What `take_in` would store, for reading without a ledger."""
    with tempfile.TemporaryFile() as copy:
        copy.writelines(masked(path, [], most_bytes))
        copy.seek(0)
        yield copy
