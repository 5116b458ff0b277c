"""`verify --extends`: nothing in an earlier copy, bundle or pin file is lost or rewritten."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from ledger.disk.folder import MARKER, LedgerFolder
from ledger.errors import InputError, prefixed
from ledger.events.bodies.trust import LogsSeen
from ledger.state.bundle_scope import BundleScope
from ledger.state.history import History
from ledger.state.ledger_state import LedgerState
from ledger.tlog.checkpoint_file import read_kept_pins
from ledger.verify.as_of import is_within
from ledger.verify.earlier_copy import EarlierCopy
from ledger.verify.full_scan import FullScan
from ledger.verify.old_copy import Lack
from ledger.verify.verification import Answer, pinned_heads
from ledger.wording import first_few


def consistent(
    so_far: Answer, others: Sequence[Path], folder: LedgerFolder, scanned: FullScan, lacks: Sequence[Lack]
) -> Answer:
    """`so_far` is the answer without these. Raises InputError for one that is absent, damaged or another ledger's."""
    problems, held = ([*so_far.details] if so_far.word == word else [] for word in ("no", "yes"))
    for other in others:
        with prefixed("--extends: "):
            lost, size, left_out = _compare(other, folder, scanned)
        problems += [f"against {other}: {problem}" for problem in lost]
        past = sum(head.size for head in scanned.state.heads.values()) - size
        held.append(f"nothing in {other} is lost or rewritten; events since: {past:,}")
        held += [f"{each}; keep {other} for that" for each in left_out]
    links = (path for part in ("logs", "logs/*", "logs/*/*") for path in folder.root.glob(part) if path.is_symlink())
    problems += [f"{path.relative_to(folder.root)}: it is a link, so this copy does not hold it" for path in links]
    # What a branch recorded and then reverted never reached its base.
    if not problems and lacks:
        return Answer("inconclusive", [*(lack.gap.problem for lack in lacks), *held])
    return Answer.unless(problems, *held)


def _compare(other: Path, folder: LedgerFolder, scanned: FullScan) -> tuple[list[str], int, list[str]]:
    """What was lost, how many events the other has, and what of its candidates this bundle leaves out."""
    left_out = []
    if not other.exists():
        raise InputError(f"{other} does not exist: give an earlier copy of the ledger, a bundle or a checkpoint file")
    if other.is_dir() or zipfile.is_zipfile(other):
        copy = EarlierCopy.open(other, folder)
        if copy.folder.path.samefile(folder.path):
            raise InputError(f"{other} is the very ledger that is being checked: give an earlier copy of it")
        heads, lost = copy.scanned.state.heads, list(copy.losses(folder, scanned))
        left_out = _left_out(copy.scanned.history, scanned.history)
        if len(lost) == 1 and _lacks_only_the_bundles_events(copy.scanned, scanned.state):
            lost.append("all that is absent was added by making bundles: ask that bundle's maker to commit and push it")
    else:
        heads, lost = pinned_heads(scanned.state, read_kept_pins(other, folder.founder.name))
        if folder.bundle and folder.path.is_dir():
            lost.append(f"{MARKER}: the folder is marked as a bundle, which may lack any candidate; give the zip file")
    return lost, sum(head.size for head in heads.values()), left_out


def _left_out(earlier: History, later: History) -> list[str]:
    if not (bundle := later.state.bundle):
        return []
    held = BundleScope.of(later, bundle.body.candidates).candidates
    entries = [entry for entry in earlier.entries().values() if not later.holds(entry.candidate.id)]
    absent = first_few([entry.label for entry in entries if entry.candidate.id not in held], 8)
    aside = first_few([entry.label for entry in entries if entry.candidate.id in held], 8)
    said = [f"this bundle leaves out the evidence of {absent}"] if absent else []
    return said + ([f"this bundle has the runs of {aside}, but was not made to judge them"] if aside else [])


def _lacks_only_the_bundles_events(bundle: FullScan, later: LedgerState) -> bool:
    """Making one also signs for the logs of any new jobs."""
    if not (made := bundle.state.bundle) or not (own := later.heads.get(made.event.log)):
        return False
    absent = {(event.log, event.kind) for event in bundle.events if not is_within(event, later.heads)}
    is_a_beginning = not bundle.state.disagreement(made.event.log, own.size, bytes.fromhex(own.root))
    return is_a_beginning and absent - {(made.event.log, LogsSeen.kind)} == {(made.event.log, made.event.kind)}
