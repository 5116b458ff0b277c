"""The files of an evidence folder. No path or link leads outside it."""

import os
from dataclasses import dataclass
from pathlib import Path

from ledger import limits
from ledger.errors import InputError


@dataclass(frozen=True)
class FolderListing:
    """Both are keyed and sorted by POSIX path, relative to the folder."""

    files: dict[str, Path]
    skipped: dict[str, str]  # with the reason


def list_folder(folder: Path) -> FolderListing:
    """Every regular file under the folder. A link to a file inside it is listed, with the file that it leads to."""
    root = Path(os.path.realpath(folder))
    files: dict[str, Path] = {}
    skipped: dict[str, str] = {}
    pending = [root]
    while pending:
        current = pending.pop()
        try:
            with os.scandir(current) as entries:
                for entry in entries:
                    path = Path(entry.path)
                    target = _target(path)
                    if target is None:
                        skipped[_name(root, path)] = "a link that leads nowhere, or a file out of reach"
                    elif reason := _reason_to_skip(root, path, target):
                        skipped[_name(root, path)] = reason
                    elif target.is_dir():
                        pending.append(path)
                    else:
                        files[_name(root, path)] = target
                    if len(files) + len(skipped) > limits.FOLDER_FILES:
                        raise InputError(
                            f"{folder} holds more than {limits.FOLDER_FILES:,} files; import its folders singly"
                        )
        except OSError as error:
            if current == root:
                raise InputError(f"cannot list the folder {folder}: {error.strerror}") from error
            skipped[_name(root, current)] = f"cannot be listed: {error.strerror}"
    return FolderListing(dict(sorted(files.items())), dict(sorted(skipped.items())))


def _target(path: Path) -> Path | None:
    try:
        # Unless strict, realpath stops at a loop and gives a path that may still hold a link to the outside.
        return Path(os.path.realpath(path, strict=True))
    except OSError:
        return None


def _reason_to_skip(root: Path, path: Path, target: Path) -> str | None:
    if _printable(path.name) != path.name:
        return "its name is not valid Unicode"
    if not target.is_relative_to(root):
        return "a link that leads outside the folder"
    if path.name == ".git" or ".git" in target.relative_to(root).parts:
        return "git's own data"
    if target.is_dir():
        return None if target == path else "a link to a folder"
    if not target.is_file():
        return "not a regular file"
    return None if os.access(target, os.R_OK) else "no permission to read it"


def _name(root: Path, path: Path) -> str:
    return _printable(path.relative_to(root).as_posix())


def _printable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
