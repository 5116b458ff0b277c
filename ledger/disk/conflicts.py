"""What a git conflict leaves in a ledger's files, and the way out that loses neither side."""

import os
import re
import shlex
import stat
from collections.abc import Iterable
from pathlib import Path

from ledger.errors import DamageError

_MARKER = re.compile(rb"\n(?:(?:<{7,}|>{7,}|\|{7,}) |={7,}\r?$)", re.MULTILINE)
_PART = re.compile("logs/[^/]+|objects")
_FOR_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_END_BYTES = 4096
_SMALL_FILES = ("ledger.json", ".gitattributes", ".gitignore", "forks/*/*")


class GitConflictError(DamageError):
    """git could not merge two copies of the ledger. Each of them is as it was signed."""


def has_marker(data: bytes) -> bool:
    """No line that we write can begin as one does."""
    return _MARKER.search(b"\n" + data) is not None


def part_of(path: Path | str, most: int, from_the_end: bool = False) -> tuple[int, bytes]:
    """An offset, and the bytes from there. None of what is absent or no plain file, for a pipe would never open.

    Each command does this four times for every log of a fleet, and a file object would double the cost.
    """
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return 0, b""
    if not stat.S_ISREG(status.st_mode):
        return 0, b""
    try:
        descriptor = os.open(path, _FOR_READING)
    except FileNotFoundError:
        return 0, b""
    try:
        start = (
            os.lseek(descriptor, status.st_size - most, os.SEEK_SET) if from_the_end and status.st_size > most else 0
        )
        return start, os.read(descriptor, most)
    finally:
        os.close(descriptor)


def ends_in_conflict(path: Path | str) -> bool:
    start, end = part_of(path, _END_BYTES, from_the_end=True)
    return has_marker(end.partition(b"\n")[2] if start else end)


def marked_files(root: Path) -> list[str]:
    """Two sides' appends conflict at a log's end. A marker further up is met when that line is read."""
    names = [path.relative_to(root).as_posix() for pattern in _SMALL_FILES for path in root.glob(pattern)]
    for log in names_in(f"{root}/logs"):
        last = [name for name in names_in(f"{root}/logs/{log}") if name.endswith(".events")][-1:]
        names += [f"logs/{log}/{name}" for name in ("checkpoint", *last)]
    return [name for name in names if ends_in_conflict(f"{root}/{name}")]


def names_in(folder: Path | str) -> list[str]:
    """With no Path for each, since a fleet has thousands of logs and paths are slow to make."""
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []


def repository_of(root: Path) -> Path | None:
    """The top of the git working tree that the ledger lies in."""
    real = Path(os.path.realpath(root))
    return next((folder for folder in (real, *real.parents) if os.path.lexists(folder / ".git")), None)


def path_in_repository(root: Path, name: str = "") -> str:
    """As a word of a command that is run at the repository's top."""
    real = Path(os.path.realpath(root))
    return shlex.quote((real.relative_to(repository_of(root) or real.parent) / name).as_posix())


def pulling_from(root: Path, commit: str) -> str:
    """The commands that take in a commit's copy of the ledger."""
    here = path_in_repository(root)
    return (
        f"`git worktree add --detach ../theirs {commit}`, `evidence pull ../theirs/{here} --ledger {here}`, "
        f"`git worktree remove ../theirs` and `git add {here}`"
    )


def conflict_in(root: Path, files: Iterable[str]) -> GitConflictError:
    """A log is put back whole, since its files must be of one side. No other log is touched: it may be uncommitted."""
    names = sorted(set(files))
    if "ledger.json" in names:
        return GitConflictError(
            f"{root} has a git conflict in ledger.json: each side made a ledger of its own, and two ledgers cannot "
            "be merged. Keep both: abort the merge, `git mv` yours to another folder, commit, and merge again"
        )
    parts = dict.fromkeys(match[0] if (match := _PART.match(name)) else name for name in names)
    ours = " ".join(path_in_repository(root, part) for part in parts)
    return GitConflictError(
        f"{root} has a git conflict in {', '.join(parts)}. Editing it or taking one side can lose a failure. Abort a "
        "rebase or a cherry-pick, and merge instead. Then at the top of the repository run "
        f"`git checkout HEAD -- {ours}`, {pulling_from(root, 'MERGE_HEAD')}, and commit. For HEAD and "
        "MERGE_HEAD write stash and HEAD after a stash pop, or the merge's two parents if the conflict was committed"
    )
