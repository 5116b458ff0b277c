"""A bundle's zip file. Reading one is bounded, and nothing in it chooses where anything is written."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ledger import limits
from ledger.errors import DamageError, InputError
from store import durable
from store.objects import chunks_of

# A path on disk is put together only from the parts that these patterns match.
_LAYOUT = [
    re.compile(pattern)
    for pattern in (
        r"(ledger\.json)",
        r"(logs)/(log-[0-9a-f]{32})/(checkpoint|[0-9]{12}\.events)",
        r"(forks)/(log-[0-9a-f]{32})/([0-9]{1,19}-[0-9a-f]{64})",
        r"(objects)/([0-9a-f]{2})/([0-9a-f]{62})",
    )
]
_EPOCH = (1980, 1, 1, 0, 0, 0)


def pack(path: Path, members: Iterable[tuple[str, Iterable[bytes]]]) -> None:
    with tempfile.TemporaryFile() as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            for name, chunks in members:
                info = zipfile.ZipInfo(name, _EPOCH)
                info.compress_type, info.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
                with archive.open(info, "w", force_zip64=True) as member:
                    member.writelines(chunks)
            _check_limits(path, archive, draft.tell())
        draft.seek(0)
        durable.install(durable.stage(path.parent, chunks_of(draft)), path)


def unpack(path: Path) -> tempfile.TemporaryDirectory[str]:
    """Into a private folder that goes when the returned object does."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a ledger's folder, nor a bundle's zip file")
    folder = tempfile.TemporaryDirectory(prefix="evidence-bundle-")
    try:
        with zipfile.ZipFile(path) as archive:
            _check_limits(path, archive, path.stat().st_size)
            for info, parts in _members(path, archive):
                target = Path(folder.name).joinpath(*parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(info) as member, target.open("xb") as copy:  # zipfile stops at the stated size
                    copy.writelines(chunks_of(member))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, FileExistsError) as error:
        folder.cleanup()
        raise DamageError(f"{path.name}: the archive is damaged, or names a file twice: {error}") from None
    except BaseException:
        folder.cleanup()
        raise
    return folder


def _check_limits(path: Path, archive: zipfile.ZipFile, packed: int) -> None:
    members = archive.infolist()
    if len(members) > limits.BUNDLE_FILES:
        raise InputError(f"{path} holds more than the limit of {limits.BUNDLE_FILES:,} files")
    most = min(limits.BUNDLE_BYTES, max(limits.BUNDLE_ANY_RATIO_BYTES, limits.BUNDLE_RATIO * packed))
    if sum(member.file_size for member in members) > most:
        raise InputError(
            f"{path} unpacks to more than {most // limits.MIB:,} MiB, the limit for an archive of its size"
        )


def _members(path: Path, archive: zipfile.ZipFile) -> Iterator[tuple[zipfile.ZipInfo, tuple[str, ...]]]:
    for info in archive.infolist():
        match = next((match for pattern in _LAYOUT if (match := pattern.fullmatch(info.filename))), None)
        if match and info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            yield info, match.groups()
        elif not info.is_dir() and info.filename not in (".gitattributes", ".gitignore"):
            raise InputError(f"{path} is no bundle: it holds {info.filename[:200]!r}, or packs it in an unusual way")
