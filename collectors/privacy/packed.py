"""Looking for a secret in a file, and in whatever is compressed or archived within it."""

import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from xopen import xopen

from collectors.privacy.secret import Secret, blocks_of
from ledger import limits
from ledger.errors import LimitError
from ledger.wording import spell_size

Opener = Callable[[], Any]
"""Gives a stream from its start, and may be called again."""

_DEPTH = 4
_HEAD_BYTES = 512
_COMPRESSED = re.compile(rb"\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd")
_ZIP = b"PK\x03\x04"
_TAR = re.compile(rb".{257}ustar(\0|  \0)", re.DOTALL)
_OTHERS = {b"7z\xbc\xaf": "7z", b"Rar!\x1a": "RAR", b"\x04\x22\x4d\x18": "LZ4", b"PAR1": "Parquet", b"%PDF-": "PDF"}
_OTHERS |= {bytes([first]) + b"\x2a\x4d\x18": "parallel zstd or LZ4" for first in range(0x50, 0x60)}


class Sighting(NamedTuple):
    holds: bool
    is_packed: bool = False
    doubt: str | None = None
    """Why not all of it was searched."""


def look_in(path: Path, secret: Secret) -> Sighting:
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
        is_packed = bool(head.startswith(tuple(_OTHERS)) or _COMPRESSED.match(head) or _TAR.match(head))
        is_packed = is_packed or head.startswith(_ZIP) or zipfile.is_zipfile(stream)  # one may follow other bytes
        stream.seek(0)
        if secret.is_in(blocks_of(stream)):
            return Sighting(True, is_packed)
    unpacking = _Unpacking(secret)
    if is_packed and unpacking.holds(partial(path.open, "rb"), 0):
        return Sighting(True, is_packed)
    return Sighting(False, is_packed, unpacking.doubt)


class _Unpacking:
    """Nothing is written, since what is unpacked may be the secret."""

    def __init__(self, secret: Secret) -> None:
        self._secret, self._room = secret, limits.TEXT_BYTES
        self.doubt: str | None = None

    def holds(self, opened: Opener, depth: int) -> bool:
        try:
            with opened() as stream:
                head = stream.read(_HEAD_BYTES)
                if depth and self._secret.is_in(self._counted(head, stream)):
                    return True
            with ExitStack() as stack:
                for member in self._members(opened, head, stack):
                    if depth == _DEPTH:
                        raise LimitError(f"it is packed more than {_DEPTH} times over")
                    if self.holds(member, depth + 1):
                        return True
        except LimitError as error:
            self.doubt = str(error)
        except Exception:  # each unpacker has errors of its own, and their words may quote the file
            self.doubt = "it cannot be unpacked, being cut off, damaged or encrypted"
        return False

    def _counted(self, head: bytes, stream: IO[bytes]) -> Iterator[bytes]:
        yield head
        for block in blocks_of(stream):
            self._room -= len(block)
            if self._room < 0:
                raise LimitError(f"it unpacks to more than {spell_size(limits.TEXT_BYTES)}")
            yield block

    def _members(self, opened: Opener, head: bytes, stack: ExitStack) -> Iterator[Opener]:
        if _COMPRESSED.match(head):
            yield lambda: xopen(stack.enter_context(opened()), "rb", threads=0)
        elif _TAR.match(head):
            tar = stack.enter_context(tarfile.TarFile(fileobj=stack.enter_context(opened())))
            yield from (partial(tar.extractfile, each) for each in tar if each.isfile())
        elif head.startswith(_ZIP) or zipfile.is_zipfile(stack.enter_context(opened())):
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(opened())))
            yield from (partial(archive.open, each) for each in archive.infolist())
        for name in (name for start, name in _OTHERS.items() if head.startswith(start)):
            self.doubt = f"it is or holds a {name} file, which is not unpacked"
