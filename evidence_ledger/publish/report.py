"""Writing the HTML report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evidence_ledger.base.current import current_scan
from evidence_ledger.base.destinations import check_files
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from evidence_ledger.verified_objects import VerifiedObjects
from ledger.actions import outputs
from ledger.disk.folder import LedgerFolder
from ledger.state.bundle_scope import BundleScope
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.verify.full_scan import FullScan
from projections.report.page import render


class ReportOutput(Output):
    """`evidence report --json`."""

    file: str
    bytes: int
    candidates: list[str]


def report(ledger: Handle, candidates: Sequence[str], out: Path) -> ReportOutput:
    scanned = current_scan(ledger, "write a report", signs=False)
    history = scanned.history
    check_files(ledger, history, [out])
    entries = history.select(candidates)
    page = page_of(ledger.folder, scanned, entries)
    outputs.write_file(out, page)
    return ReportOutput(file=str(out.absolute()), bytes=len(page), candidates=list(entries))


def page_of(folder: LedgerFolder, scanned: FullScan, entries: Mapping[str, PlannedCandidate]) -> bytes:
    """It reads nothing of other candidates that a bundle of these would lack, so that such a bundle gives it again."""
    scope = BundleScope.of(scanned.history, {entry.candidate.id for entry in entries.values()})
    events = [event if not event.subjects or scope.needs(event) else event.erased() for event in scanned.events]
    return render(History(events, scanned.state), entries, VerifiedObjects(folder))
