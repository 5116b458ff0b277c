"""Writing the documents, or checking a folder of them for drift."""

from pathlib import Path

from evidence_ledger.base.destinations import check_files, check_folder
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Outcome, Output, failed_if
from ledger.actions import outputs
from ledger.verify.verification import behind_own_key, verified_history
from projections.documents import catalog
from projections.projection import Projection


class ProjectOutput(Output):
    """`evidence project --json`. `left_out` says, by file, why it or a part of it was not written."""

    files: list[str]
    removed: list[str]
    left_out: dict[str, list[str]]


class ProjectCheckOutput(Output):
    """`evidence project --check --json`. `drift` says, by file, what is wrong with it."""

    files: list[str]
    drift: dict[str, str]

    @property
    def outcome(self) -> Outcome:
        return failed_if(self.drift)


def project(ledger: Handle, out: Path, strict: bool) -> ProjectOutput:
    check_folder(ledger, out)
    projection = _projected(ledger, strict)
    files = projection.files()
    check_files(ledger, (out / name for name in files))
    removed = outputs.write(out, files, catalog.FILE_NAMES)
    return ProjectOutput(files=list(files), removed=removed, left_out=projection.left_out)


def check(ledger: Handle, out: Path, strict: bool) -> ProjectCheckOutput:
    files = _projected(ledger, strict).files()
    return ProjectCheckOutput(files=list(files), drift=outputs.drift(out, files, catalog.FILE_NAMES))


def _projected(ledger: Handle, strict: bool) -> Projection:
    history = verified_history(ledger.folder)
    for note in behind_own_key(history.state, ledger.home):
        ledger.notify(note)
    return catalog.project(history, strict)
