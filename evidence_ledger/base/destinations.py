"""The one check on a place that a user asks us to write to. It comes before anything is committed or written."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from evidence_ledger.base.handle import Handle
from ledger.disk.folder import FOLDER_NAME, MARKER
from ledger.errors import InputError
from ledger.events.bodies.base import File
from ledger.state.history import History

_DEVICES = Path("/dev")
_START_BYTES = 64
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----")

KEPT_IN_HOME = ("signing-key.pem", "keys", "signed", "locks", "index", "plans", "running")
"""The home may be any folder, even the one that the user works in, so only what we keep there is out of bounds."""


def check_files(ledger: Handle, history: History, files: Sequence[Path]) -> None:
    """A file may be new or replace a plain file that is no key, plan or evidence. Its folder need not exist yet."""
    _check_files(ledger, files, "--out")
    inputs = list(_inputs(history))
    for file in filter(Path.exists, files):
        if what := _precious(ledger, file, inputs):
            raise InputError(f"{file} would be overwritten, and it is {what}: give --out another place")


def check_pin(ledger: Handle, file: Path) -> None:
    """What the file holds needs no check here, since it is read first and must be a pin file."""
    _check_files(ledger, [file], "--pin")


def check_plan(ledger: Handle, file: Path) -> None:
    """What the file holds is for its writer to check. There may be no ledger yet."""
    _check_files(ledger, [file], "--out")


def check_folder(ledger: Handle, folder: Path) -> None:
    """Of the folder alone. Each file that goes into it needs `check_files` too."""
    _check_place(_guarded(ledger), folder, "--out")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, where a folder is wanted: give --out another place")


def _inputs(history: History) -> Iterator[tuple[File, str]]:
    for revision in history.revisions.values():
        yield revision.body.file, "a plan"
        for files in (*revision.body.inputs.values(), *revision.body.files.values()):
            yield from ((file, "a file that a plan names") for file in files.values())
    for run in history.runs.values():
        yield from ((evidence.body.file, "a run's evidence") for evidence in run.evidence.values())


def _precious(ledger: Handle, file: Path, inputs: Iterable[tuple[File, str]]) -> str | None:
    """The ledger has no paths, and the user's file may have grown, or hold credentials that were masked in our copy.

    So an input is known by its first bytes, and either its name or its size.
    """
    start, size, name = _start(file), file.stat().st_size, _real(file).name
    if _PRIVATE_KEY.match(start):
        return "a private key"
    if start and name.endswith(".toml"):
        return "a TOML file, such as a plan"
    for stored, what in inputs:
        alike = Path(stored.name).name == name or stored.object.size == size
        if name == stored.name and name.endswith((".gz", ".zst", ".xz", ".bz2")):  # our copy is unpacked
            return what
        if alike and start and start == _start(ledger.folder.objects.path(stored.object.blake3)):
            return what
    return None


def _start(file: Path) -> bytes:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(_START_BYTES)
    return b""


def _check_files(ledger: Handle, files: Iterable[Path], option: str) -> None:
    guarded = _guarded(ledger)
    for file in files:
        _check_place(guarded, file, option)
        if file.is_dir():
            raise InputError(f"{file} is a folder, where a file is to be written: give {option} another place")
        # /dev/stdout is a link, and leads to a plain file while the output is redirected.
        if (file.exists() and not file.is_file()) or _real(file.parent) == _DEVICES:
            raise InputError(f"{file} is a device or a pipe, which a file would replace: give {option} another place")


def _guarded(ledger: Handle) -> dict[tuple[int, int] | Path, str]:
    """What must not be written to, and how to name it. A part of a ledger may be a link to another disk."""
    path = ledger.path if ledger.exists() else ledger.named or Path(FOLDER_NAME)
    folders = [path / name for name in ("logs", "objects", "forks")]
    ledger_parts = (path, path / MARKER, *folders, *(part for each in folders for part in each.glob("*")))
    home_parts = (*(ledger.home.path / name for name in KEPT_IN_HOME), *ledger.home.path.glob("keys/*"))
    return {
        **{_identity(_real(part)): "$EVIDENCE_HOME" for part in home_parts},
        **{_identity(_real(part)): "the ledger" for part in ledger_parts},
    }


def _check_place(guarded: dict[tuple[int, int] | Path, str], path: Path, option: str) -> None:
    for place in _touched(path):
        what = guarded.get(_identity(place))
        if not what and (place / MARKER).is_file() and (place / "logs").is_dir():
            what = "the ledger"  # another one, such as that of the bundle which is being read
        if what:
            raise InputError(f"{path} would overwrite {what} or lie in it: give {option} a place outside {what}")
    if obstacle := next((parent for parent in path.parents if parent.exists() and not parent.is_dir()), None):
        raise InputError(f"{path} cannot be written, because {obstacle} is not a folder: give {option} another place")


def _touched(path: Path) -> Iterator[Path]:
    """Where the path leads, each folder that it goes into for good or that would be made, and all above those."""
    for step in (path, *path.parents):
        if ".." not in path.relative_to(step).parts or not step.exists():
            place = _real(step)
            yield from (place, *place.parents)


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this takes a link that leads to itself."""
    return Path(os.path.realpath(path))


def _identity(path: Path) -> tuple[int, int] | Path:
    """What exists may have a second name: under another mount, or in other letter case."""
    try:
        status = path.stat()
    except OSError:
        return path
    return status.st_dev, status.st_ino
