"""A verdict is given only from a copy of the ledger that is not known to lack events."""

from dataclasses import replace
from typing import TYPE_CHECKING

from evidence_ledger.base.handle import Handle
from ledger.errors import InputError
from ledger.state.history import History
from ledger.verify.old_copy import Known, known_of

if TYPE_CHECKING:
    from ledger.verify.full_scan import FullScan


def current_scan(ledger: Handle, action: str, *, signs: bool) -> "FullScan":
    """For what is written or signed. That may depend on the events alone, so an old copy is refused."""
    from ledger.verify.verification import verified_scan

    scanned = verified_scan(ledger.folder)
    known = known_of(ledger.folder, scanned.state, ledger.home)
    for lack in (*known.lacks, *(known.aside if signs else ())):
        raise InputError(f"cannot {action} from {ledger.path}: {lack}")
    for warning in (*scanned.state.notes, *known.warnings):
        ledger.notify(warning)
    return scanned


def doubted(ledger: Handle, history: History) -> tuple[History, Known]:
    """For what is only shown: the history in which an old copy qualifies nobody, and what is known of this copy."""
    known = known_of(ledger.folder, history.state, ledger.home)
    if gaps := [lack.gap for lack in known.lacks]:
        history = history.with_events([], replace(history.state, gaps=[*history.state.gaps, *gaps]))
    return history, known
