"""`verify --extends`: nothing in an earlier copy, bundle or pin file is lost or rewritten."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from ledger.disk.folder import MARKER, LedgerFolder
from ledger.disk.home import Home
from ledger.errors import InputError, prefixed
from ledger.tlog.checkpoint_file import read_kept_pins
from ledger.verify.earlier_copy import EarlierCopy
from ledger.verify.full_scan import FullScan
from ledger.verify.old_copy import known_of
from ledger.verify.verification import Answer, pinned_heads


def consistent(so_far: Answer, others: Sequence[Path], folder: LedgerFolder, scanned: FullScan, home: Home) -> Answer:
    """`so_far` is the answer without these. Raises InputError for one that is absent, damaged or another ledger's."""
    problems, held = ([*so_far.details] if so_far.word == word else [] for word in ("no", "yes"))
    for other in others:
        with prefixed("--extends: "):
            lost, size = _compare(other, folder, scanned)
        problems += [f"against {other}: {problem}" for problem in lost]
        past = sum(head.size for head in scanned.state.heads.values()) - size
        held.append(f"nothing in {other} is lost or rewritten; events since: {past:,}")
    links = (path for part in ("logs", "logs/*", "logs/*/*") for path in folder.root.glob(part) if path.is_symlink())
    problems += [f"{path.relative_to(folder.root)}: it is a link, so this copy does not hold it" for path in links]
    # What a branch recorded and then reverted never reached its base.
    if not problems and (lacks := known_of(folder, scanned.state, home).lacks):
        return Answer("inconclusive", [*(lack.gap.problem for lack in lacks), *held])
    return Answer.unless(problems, *held)


def _compare(other: Path, folder: LedgerFolder, scanned: FullScan) -> tuple[list[str], int]:
    """What was lost, and how many events the other has."""
    if not other.exists():
        raise InputError(f"{other} does not exist: give an earlier copy of the ledger, a bundle or a checkpoint file")
    if other.is_dir() or zipfile.is_zipfile(other):
        copy = EarlierCopy.open(other, folder)
        if copy.folder.path.samefile(folder.path):
            raise InputError(f"{other} is the very ledger that is being checked: give an earlier copy of it")
        heads, lost = copy.scanned.state.heads, list(copy.losses(folder, scanned))
    else:
        heads, lost = pinned_heads(scanned.state, read_kept_pins(other, folder.founder.name))
        if folder.bundle and folder.path.is_dir():
            lost.append(f"{MARKER}: the folder is marked as a bundle, which may lack any candidate; give the zip file")
    return lost, sum(head.size for head in heads.values())
