"""A folder of projected documents: writing it, and finding where it has drifted from the ledger."""

import difflib
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from ledger.disk.folder import MARKER
from store import durable


def write_file(path: Path, data: bytes) -> None:
    durable.write(path, data)


def write(folder: Path, files: Mapping[str, bytes], names: Collection[str]) -> list[str]:
    """Returns the documents removed because the ledger no longer gives them. Only files with our `names` are."""
    with ExitStack() as cleanup:
        staged = {}
        for name, data in files.items():
            staged[name] = durable.stage((folder / name).parent, [data])
            cleanup.callback(durable.discard, staged[name])
        for name, path in staged.items():
            durable.install(path, folder / name)
    plans = {name.partition("/")[0] for name in files}
    stale = [name for name in _strays(folder, files, names) if name.partition("/")[0] in plans]
    for name in stale:
        durable.remove(folder / name)
    return stale


def drift(folder: Path, files: Mapping[str, bytes], names: Collection[str]) -> dict[str, str]:
    """By file, what is wrong with it. A checkout that converts line ends is no drift."""
    found = {
        name: f"{name}: the ledger gives no such document, so remove it\n" for name in _strays(folder, files, names)
    }
    for name, data in files.items():
        if not (folder / name).is_file():
            found[name] = f"{name}: absent\n"
        elif (written := (folder / name).read_bytes().replace(b"\r\n", b"\n")) != data:
            old, new = (text.decode(errors="replace").split("\n") for text in (written, data))
            found[name] = (
                "\n".join(difflib.unified_diff(old, new, name, f"{name} (from the ledger)", lineterm="")) + "\n"
            )
    return found


def unchecked(folder: Path, checked: Collection[str]) -> list[str]:
    """All else that lies there. A ledger, git's own folder and a link to a folder are named, and not gone through."""
    found = []
    for parent, folders, files in os.walk(folder):
        inside = [Path(parent, name) for name in folders]
        whole = [each for each in inside if each.name == ".git" or each.is_symlink() or (each / MARKER).is_file()]
        folders[:] = [each.name for each in inside if each not in whole]
        found += [f"{each.relative_to(folder).as_posix()}/" for each in whole]
        found += [Path(parent, name).relative_to(folder).as_posix() for name in files]
    return sorted(set(found).difference(checked))


def _strays(folder: Path, files: Mapping[str, bytes], names: Collection[str]) -> Iterator[str]:
    for path in sorted((*folder.glob("*/*.json"), *folder.glob("*/*/*.json"))):
        if path.name in names and (name := path.relative_to(folder).as_posix()) not in files:
            yield name
