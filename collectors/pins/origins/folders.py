"""A model's folder, hashed where it lies."""

import hashlib
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from collectors.pins import hub_cache, model_files
from collectors.pins.errors import Unreachable
from collectors.pins.found import Found, branch_or_tag, sha256, spellings
from ledger import limits
from ledger.actions.storing import name_of
from ledger.errors import InputError
from ledger.events.bodies.pins import ModelClaims, ModelFile, SourcePinned
from ledger.events.locator import COMMIT
from ledger.model import digest_of

THREADS = min(max(os.cpu_count() or 1, 8), 32)
BOOKKEEPING = (".git", ".cache", "__pycache__", ".DS_Store")
_READ_BYTES = 2**18
"""It stays in the processor's cache between the reading and the hashing."""
_FRONT_MATTER = re.compile(r"\A---\r?\n(.*?\n)---", re.DOTALL)
_LICENCE = re.compile(r"^(license|license_name):[ \t]{1,20}[\"']?(\w[\w.+ -]{0,99}?)[\"']?[ \r]{0,20}$", re.MULTILINE)


def read(path: Path, typed: str, base: Path, asked: str | None = None, known: Sequence[SourcePinned] = ()) -> Found:
    """A folder whose files are untouched since one of `known` is not hashed again."""
    folder = path.resolve()
    snapshot = hub_cache.snapshot_at(folder)
    bounds = Path(snapshot.cache or "/") if snapshot else folder
    found = dict(islice(_files(folder, folder, bounds), model_files.MOST_FILES + 1))
    model_files.require_few(len(found))
    if not found:
        raise InputError("the folder holds no file")
    found, stamp = dict(sorted(found.items())), _stamp(found)
    files = next((pin.files for pin in known if pin.stamp == stamp), None) or _hashed(folder, found, bool(snapshot))
    names = (model_files.CONFIG, model_files.QUANT_CONFIG)
    contents = {name: _start_of(found.get(name), model_files.CONFIG_BYTES) for name in names}
    if _stamp(found) != stamp:
        raise Unreachable("its files changed while they were hashed: try again when nothing is writing to them")
    digests = {file.path: file.sha256 for file in files}
    config, quant_config = (data if digests.get(name) == sha256(data) else b"" for name, data in contents.items())

    listing, whole = model_files.listing(files), snapshot if snapshot and not snapshot.within else None
    return Found.of(
        listing,
        config=config or None,
        quant_config=(config and quant_config) or None,
        downloaded_at=whole.commit if whole else _downloaded_at(folder, files),
        source="folder",
        name=whole.model if whole else name_of(folder),
        locator=f"urn:sha256:{sha256(listing)}",
        asked=branch_or_tag(asked, whole.commit) if whole and asked else None,
        revision=whole.commit if whole else None,
        mutability="immutable" if whole else "mutable",
        assertor="a local Hugging Face cache" if whole else "a local folder",
        media_type="text/plain",
        files=files,
        claims=ModelClaims(license=_licence(found.get("README.md")), **model_files.config_claims(config)),
        spellings=spellings(typed, path, base),
        stamp=stamp,
        discrepancies=model_files.discrepancies(files, None),
    )


def _files(top: Path, folder: Path, boundary: Path) -> Iterator[tuple[str, Path]]:
    """Each file's name, and where its bytes are. To leave one out would pin less than the server loads."""
    for path in folder.iterdir():
        name, target = path.relative_to(top).as_posix(), Path(os.path.realpath(path))
        if path.name in BOOKKEEPING:
            continue
        if not name.isprintable() or name.count("/") > limits.NESTING:
            raise InputError(f"{name[:100]!a} has a name that cannot be listed: rename it")
        if not target.is_relative_to(boundary):
            where = "folder" if boundary == top else "cache"
            raise InputError(f"{name} is a link that leads out of the {where}: pin the folder that holds the files")
        if target == path and path.is_dir():
            yield from _files(top, path, boundary)
        elif target.is_file():
            yield name, target
        else:
            raise InputError(f"{name} is neither a file nor a link to one: finish the download, or remove it")


def _stamp(found: Mapping[str, Path]) -> str:
    """The change time is in it because no program can set that back."""
    states = {name: path.stat() for name, path in found.items()}
    return digest_of({name: f"{s.st_ino} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}" for name, s in states.items()})


def _hashed(folder: Path, found: Mapping[str, Path], is_cached: bool) -> list[ModelFile]:
    abandoned = threading.Event()

    def hashed(name: str) -> ModelFile:
        digest, size = hashlib.sha256(), 0
        buffer = memoryview(bytearray(_READ_BYTES))
        with found[name].open("rb", buffering=0) as stream:
            while not abandoned.is_set() and (length := stream.readinto(buffer)):
                digest.update(buffer[:length])
                size += length
        # A cache names a large file's blob by the hub's SHA-256, and a small one's by its shorter git id.
        blob = (folder / name).readlink().name if is_cached and (folder / name).is_symlink() else ""
        claimed = blob if len(blob) == 64 and COMMIT.fullmatch(blob) else None
        return ModelFile(path=name, size=size, sha256=digest.hexdigest(), claimed_sha256=claimed)

    with ThreadPoolExecutor(THREADS) as pool:
        try:
            return list(pool.map(hashed, found))
        finally:
            abandoned.set()  # so that Ctrl-C does not wait for a shard


def _start_of(path: Path | None, most: int) -> bytes:
    if path is None or not path.is_file():
        return b""
    with path.open("rb") as stream:
        return stream.read(most)


def _downloaded_at(folder: Path, files: Sequence[ModelFile]) -> str | None:
    """`hf download --local-dir` leaves a note beside each file, whose first line is the commit."""
    notes = (_start_of(folder / ".cache/huggingface/download" / f"{file.path}.metadata", 100) for file in files)
    commits = {note.split()[0].decode(errors="replace") for note in notes if note.strip()}
    return commits.pop() if len(commits) == 1 else None


def _licence(card: Path | None) -> str | None:
    front = _FRONT_MATTER.match(_start_of(card, limits.MIB).decode("utf-8-sig", errors="replace"))
    keys: dict[str, str] = dict(_LICENCE.findall(front[1])) if front else {}
    return keys.get("license_name", "other") if keys.get("license") == "other" else keys.get("license")
