"""`verify --extends`: nothing in an earlier copy, bundle or pin file is lost or rewritten."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError, prefixed
from ledger.tlog.checkpoint_file import read_kept_pins
from ledger.verify.earlier_copy import EarlierCopy
from ledger.verify.full_scan import FullScan
from ledger.verify.verification import Answer, pinned_heads


def consistent(so_far: Answer, others: Sequence[Path], folder: LedgerFolder, scanned: FullScan) -> Answer:
    """`so_far` is the answer without these. Raises InputError for one that is absent, damaged or another ledger's."""
    problems, held = ([*so_far.details] if so_far.word == word else [] for word in ("no", "yes"))
    for other in others:
        with prefixed("--extends: "):
            lost, size = _compare(other, folder, scanned)
        problems += [f"against {other}: {problem}" for problem in lost]
        past = sum(head.size for head in scanned.state.heads.values()) - size
        held.append(f"nothing in {other} is lost or rewritten; events since: {past:,}")
    return Answer.unless(problems, *held)


def _compare(other: Path, folder: LedgerFolder, scanned: FullScan) -> tuple[list[str], int]:
    """What was lost, and how many events the other has."""
    if not other.exists():
        raise InputError(f"{other} does not exist: give an earlier copy of the ledger, a bundle or a pin file")
    if other.is_dir() or zipfile.is_zipfile(other):
        copy = EarlierCopy.open(other, folder)
        if copy.folder.path.samefile(folder.path):
            raise InputError(f"{other} is the very ledger that is being checked: give an earlier copy of it")
        heads, lost = copy.scanned.state.heads, list(copy.losses(folder, scanned))
    else:
        heads, lost = pinned_heads(scanned.state, read_kept_pins(other, folder.founder.name))
    return lost, sum(head.size for head in heads.values())
