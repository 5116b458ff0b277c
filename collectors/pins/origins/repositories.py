"""A file at a commit of a local git repository."""

import os
import subprocess
from pathlib import Path
from urllib.parse import quote

from collectors.pins.errors import Absent, Unreachable
from collectors.pins.found import Found, branch_or_tag, media_type_of, spellings
from collectors.pins.origins.fetching import FILE_BYTES
from ledger import limits
from ledger.actions.storing import name_of
from ledger.errors import InputError, LimitError
from ledger.events.locator import Locator

GIT_TIMEOUT_S = 60
# A replacement ref would give other bytes under the commit's name, and a partial clone would go to the network.
_GIT = ("git", "--no-replace-objects", "--literal-pathspecs", "-c", "protocol.allow=never")


def read(locator: Locator, path: Path, base: Path) -> Found:
    path = path.parent.resolve() / path.name
    near = next(folder for folder in path.parents if folder.is_dir())  # the file may be gone from the working tree
    if not (shown := _git(near, "rev-parse", "--show-toplevel")):
        if path.exists():
            raise InputError("git finds no repository of yours around it: commit it, or store it with `evidence put`")
        raise Absent("there is no such file or folder")
    top, asked = Path(os.fsdecode(shown.removesuffix(b"\n"))).resolve(), locator.asked or "HEAD"
    resolved = _git(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{asked}^{{commit}}")
    if not resolved or not resolved.strip().isalnum():
        raise Absent(f"the repository has no commit, branch or tag '{asked}'")
    commit, inside = resolved.decode().strip(), path.relative_to(top).as_posix()
    data = _blob(top, commit, inside)

    notes = []
    if not locator.asked and path.is_file() and (path.stat().st_size != len(data) or path.read_bytes() != data):
        notes.append("the working copy differs from the committed file, which is what was pinned")
    if data.startswith(b"version https://git-lfs"):
        notes.append("git holds a Git LFS pointer for this file, and that is what was pinned")
    return Found.of(
        data,
        notes=notes,
        source="git",
        name=name_of(top),
        path=inside,
        lines=locator.lines,
        locator=f"urn:git:{commit}:{quote(inside)}{locator.lines or ''}",
        asked=branch_or_tag(asked, commit),
        revision=commit,
        mutability="immutable",
        assertor="a local git repository",
        media_type=media_type_of(inside, data),
        spellings=spellings(locator.name, path, base),
    )


def _blob(top: Path, commit: str, inside: str) -> bytes:
    if not (entry := _git(top, "ls-tree", "--long", "-z", commit, "--", inside)):
        raise Absent(f"commit {commit[:12]} has no file {inside}: commit it, or name another revision")
    mode, _, name, size = entry.partition(b"\t")[0].decode().split()
    if not mode.startswith("100"):
        raise InputError(f"{inside} is a folder, a link or a submodule in commit {commit[:12]}: name a file")
    if size.isdecimal() and int(size) > FILE_BYTES:
        raise LimitError(f"it is larger than the limit of {FILE_BYTES // limits.MIB} MiB")
    if (data := _git(top, "cat-file", "blob", name)) is None:
        raise Unreachable(f"this clone lacks the bytes of {inside}: fetch them with git")
    return data


def _git(folder: Path, *arguments: str) -> bytes | None:
    """None where git fails. Inside a hook, the variables left out here would point it at another repository."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("GIT_CONFIG") or not name.startswith("GIT_")
    }
    try:
        done = subprocess.run(
            [*_GIT, *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_TIMEOUT_S,
        )
    except FileNotFoundError:
        raise Unreachable("git is not installed, and a file in a repository needs it") from None
    except subprocess.TimeoutExpired:
        raise Unreachable(f"git did not answer within {GIT_TIMEOUT_S} s") from None
    return done.stdout if done.returncode == 0 else None
