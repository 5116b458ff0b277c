"""Asking git about the repository that a ledger lies in. Without one, there is nothing to learn.

The repository may be someone else's. So only plumbing that reads is used, and it may run no hook and fetch nothing.
"""

import hashlib
import os
import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ledger.disk.conflicts import conflict_in, marked_files, repository_of
from ledger.disk.folder import LedgerFolder

RECENT_COMMITS = 64
_BRANCHES = 200
_TIMEOUT_S = 20
_TREE = re.compile(rb"^tree ([0-9a-f]+) ([0-9]+)$", re.MULTILINE)
_CHANGE = re.compile(rb"^[0-9a-f]+ ([0-9a-f]+)$|^:.* ([0-9a-f]+) [AMT]\tlog-[0-9a-f]{32}/checkpoint$", re.MULTILINE)
_BLOB = re.compile(rb"^[0-9a-f]+ blob [0-9]+ ([0-9]+)\n((log-[0-9a-f]{32})\n[0-9]+\n.+\n\n.+\n)", re.MULTILINE)


class NoAnswerError(Exception):
    """The ledger lies in a repository, and git tells nothing of it. The message says why, and what to do."""


class Aside(NamedTuple):
    """A place outside this branch's history where git keeps a copy of the ledger."""

    name: str
    command: str
    """It brings that copy's events here."""


def opened(path: Path) -> LedgerFolder:
    refuse_conflict(path)
    return LedgerFolder(path)


def refuse_conflict(root: Path) -> None:
    """git leaves no marker in a file that it may not merge, so its index is asked too."""
    unmerged: list[bytes] = []
    with suppress(NoAnswerError):  # whatever gives a verdict asks for the history too, and then says so
        unmerged = _ask(root, "ls-files", "--unmerged", "-z").split(b"\0")[:-1]
    if names := [*marked_files(root), *(os.fsdecode(entry.partition(b"\t")[2]) for entry in unmerged)]:
        raise conflict_in(root, names)


def committed_checkpoints(root: Path, known: Collection[bytes]) -> dict[tuple[str, bytes], str]:
    """By origin and note, the newest commit that has it, among the last ones here that changed the logs."""
    walk = ("rev-list", f"--max-count={RECENT_COMMITS}", "--full-history", "--remove-empty", "--ignore-missing")
    commits = _ask(root, *walk, "HEAD", "MERGE_HEAD", "--", "logs").decode().split()
    return {held: commits[at] for held, at in _checkpoints(root, commits, known).items()}


def checkpoints_aside(root: Path, known: Collection[bytes]) -> dict[tuple[str, bytes], Aside]:
    """By origin and note, those in this branch's upstream, as it was last fetched, and in the latest stashes."""
    places: dict[str, Aside] = {}
    shape = "--format=%(HEAD)%(refname) %(upstream) %(upstream:short)"
    refs = [line.split() for line in _ask(root, "for-each-ref", shape, "refs/heads", "refs/stash").splitlines()]
    for _, upstream, name in (map(os.fsdecode, ref) for ref in refs if ref[0].startswith(b"*") and len(ref) == 3):
        places[upstream] = Aside(f"the upstream branch {name}", f"git merge {shlex.quote(name)}")
    if [b"refs/stash"] in refs:
        stashes = _ask(root, "rev-list", "--walk-reflogs", f"--max-count={RECENT_COMMITS}", "refs/stash", "--")
        for number, commit in enumerate(stashes.decode().split()):
            stash = f"stash@{{{number}}}"
            # A pop brings only what was uncommitted, so the commit under the stash comes first.
            places[f"{commit}^"] = Aside(f"the commit under {stash}", f"git merge '{stash}^'")
            places[commit] = places[f"{commit}^3"] = Aside(stash, f"git stash pop '{stash}'")  # with what was untracked
    revisions = list(places)
    return {held: places[revisions[at]] for held, at in _checkpoints(root, revisions, known).items()}


def branch_with(root: Path, note: bytes) -> str | None:
    """The name of one that has this checkpoint: a local one if there is any, and of those the latest."""
    listing = ("for-each-ref", f"--count={_BRANCHES}", "--sort=-committerdate", "--format=%(refname)")
    refs = sorted(os.fsdecode(_ask(root, *listing, "refs/heads", "refs/remotes")).split(), key=lambda ref: ref[5])
    found = next((at for (_, held), at in _checkpoints(root, refs, ()).items() if held == note), None)
    return None if found is None else refs[found].split("/", 2)[2]


def _checkpoints(root: Path, revisions: Sequence[str], known: Collection[bytes]) -> dict[tuple[str, bytes], int]:
    """By origin and note, the index of the first of these revisions that has it. Those in `known` are left out.

    A fleet has thousands of logs, so only the first revision is listed whole, and the others by how they differ.
    """
    trees = _log_trees(root, revisions)
    if not trees:
        return {}
    first, *others = sorted(trees, key=trees.__getitem__)
    name_of = partial(_object_name, "sha1" if len(first) == 40 else "sha256")
    pairs = b"%s %s\n" % (name_of(b"tree", b""), first) + b"".join(b"%s %s\n" % (first, tree) for tree in others)
    top = repository_of(root) or root  # anywhere else, git would look only at the paths below that folder
    blobs, at, skipped = dict[bytes, int](), 0, {name_of(b"blob", note) for note in known}
    for tree, blob in _CHANGE.findall(_ask(top, "diff-tree", "--stdin", "-r", "--no-renames", given=pairs)):
        if tree:
            at = trees[tree]
        elif blob not in skipped:
            blobs.setdefault(blob, at)
    wanted = b"".join(b"%s %d\n" % each for each in blobs.items())
    batch = "--batch=%(objectname) %(objecttype) %(objectsize) %(rest)"
    notes = _BLOB.findall(_ask(root, "cat-file", batch, given=wanted)) if wanted else []
    return {(origin.decode(), note): int(at) for at, note, origin in reversed(notes)}


def _log_trees(root: Path, revisions: Sequence[str]) -> dict[bytes, int]:
    """By the name of each tree that logs/ is in one of these revisions, the index of the first such."""
    wanted = os.fsencode("".join(f"{each}:./logs {at}\n" for at, each in enumerate(revisions)))
    said = _ask(root, "cat-file", "--batch-check=%(objecttype) %(objectname) %(rest)", given=wanted) if wanted else b""
    return {tree: int(at) for tree, at in reversed(_TREE.findall(said))}


def _object_name(algorithm: str, kind: bytes, content: bytes) -> bytes:
    return hashlib.new(algorithm, b"%s %d\0%s" % (kind, len(content), content)).hexdigest().encode()


def _ask(root: Path, *arguments: str, given: bytes = b"") -> bytes:
    if not root.is_dir() or not repository_of(root):
        return b""
    import subprocess

    # In a hook, git's own variables name the repository and its index relative to another folder.
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
    environment = {name: value for name, value in os.environ.items() if name not in local}
    environment |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
    command = ["git", "-C", str(root), "-c", "core.fsmonitor=", *arguments]
    try:
        return subprocess.run(
            command, env=environment, input=given, capture_output=True, timeout=_TIMEOUT_S, check=True
        ).stdout
    except OSError as error:
        raise NoAnswerError(f"git cannot be started ({error.strerror}). Install it, or put it on the PATH") from None
    except subprocess.TimeoutExpired:
        raise NoAnswerError(f"git gave no answer in {_TIMEOUT_S} s. Try again, or in a clone on a local disk") from None
    except subprocess.CalledProcessError as error:
        raise NoAnswerError(_refusal(root, error.stderr.decode(errors="replace"), error.returncode)) from None


def _refusal(root: Path, said: str, code: int) -> str:
    lines = said.strip().splitlines()
    reason = next((line for line in lines if line.startswith("fatal: ")), lines[0] if lines else f"exit {code}")
    if "safe.directory" in said:
        trusting = f"git config --global --add safe.directory {shlex.quote(str(repository_of(root)))}"
        way_out = f"Run this as the repository's owner or, if you trust them, run `{trusting}`"
    else:
        way_out = "Mend the repository, or use a new, full clone"
    return f'git says "{reason.removeprefix("fatal: ")}". {way_out}'
