"""Writing the documents, or checking a folder of them for drift."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from collectors.parsers import formats
from evidence_ledger.base.current import current_scan
from evidence_ledger.base.destinations import check_files, check_folder
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Outcome, Output, failed_if
from ledger import strict_json
from ledger.actions import outputs
from ledger.errors import UPGRADE, UpgradeError
from ledger.state.history import History
from ledger.verify.old_copy import known_of
from ledger.verify.verification import verified_history
from ledger.wording import count, short
from projections.documents import catalog, editions
from projections.judge.trace import trace_path
from projections.projection import Projection


class ProjectOutput(Output):
    """`evidence project --json`. `left_out` says, by file, why it or a part of it was not written."""

    files: list[str]
    removed: list[str]
    left_out: dict[str, list[str]]


class ProjectCheckOutput(Output):
    """`evidence project --check --json`. `drift` says, by file, what is wrong with it.

    `outdated` lists, by file, the places that an earlier release wrote in another way. They are no drift.
    `lacking` says which events this copy of the ledger is known to lack.
    `unchecked` names the folder's other files, of which nothing is known.
    """

    files: list[str]
    drift: dict[str, str]
    outdated: dict[str, list[str]]
    lacking: list[str]
    unchecked: list[str]

    @property
    def outcome(self) -> Outcome:
        return "inconclusive" if self.lacking and not self.drift else failed_if(self.drift)


def project(ledger: Handle, out: Path, strict: bool) -> ProjectOutput:
    check_folder(ledger, out)
    history = current_scan(ledger, "write documents", signs=False).history
    projection = _projected(history, strict)
    files = projection.files()
    check_files(ledger, history, [out / name for name in files])
    removed = outputs.write(out, files, catalog.FILE_NAMES)
    for tombstone in [] if history.plans else history.other_redactions(()):  # no document is left to show it
        ledger.notify(tombstone.body.reason, f"redaction {short(tombstone.id)}")
    if logs := _read_by_earlier_parsers(history):
        ledger.notify(f"an earlier parser read {count(logs, 'engine log')}; `evidence reparse` would fill in more")
    return ProjectOutput(files=list(files), removed=removed, left_out=projection.left_out)


def check(ledger: Handle, out: Path, strict: bool) -> ProjectCheckOutput:
    history = verified_history(ledger.folder)
    files, known = _projected(history, strict).files(), known_of(ledger.folder, history.state, ledger.home)
    for warning in (*history.state.notes, *known.warnings):
        ledger.notify(warning)
    drift, outdated = outputs.drift(out, files, catalog.FILE_NAMES), dict[str, list[str]]()
    earlier = _plans_of_earlier_releases(out, drift)
    for name in [name for name in drift if name in files and name.partition("/")[0] in earlier]:
        try:
            written = _written(out / name)
            trace = trace_path(name)
            traces = [_written(out / trace), json.loads(files[trace])] if trace in files else []
        except (ValueError, FileNotFoundError):
            continue
        gates = json.loads(files[f"{name.partition('/')[0]}/gates.json"])
        found = editions.compare(name, written, json.loads(files[name]), traces, gates)
        if found.contradicted:
            drift[name] = "".join(f"{name}: {each}\n" for each in found.contradicted)
        else:
            outdated[name] = found.rewritten
            del drift[name]
    return ProjectCheckOutput(
        files=list(files),
        drift=drift,
        outdated=outdated,
        lacking=[*map(str, known.lacks)],
        unchecked=outputs.unchecked(out, [*files, *drift]),
    )


def _read_by_earlier_parsers(history: History) -> int:
    logs = (
        (log.body.parser, formats.ALL_FORMATS.get(log.body.parser.name))
        for run in history.runs.values()
        if (log := run.evidence.get("log")) and not run.retracted and log.body.file.object not in run.erased
    )
    return sum(parser.version < present.version for parser, present in logs if present)


def _plans_of_earlier_releases(out: Path, drifted: Iterable[str]) -> set[str]:
    gates = [out / name for name in drifted if Path(name).parts[1:] == ("gates.json",)]
    authors = {path.parent.name: editions.written_by(path.read_bytes()) for path in gates if path.is_file()}
    for plan in (plan for plan, author in authors.items() if author == "newer"):
        raise UpgradeError(f"{out / plan} was written by a newer release, and this one cannot check it: {UPGRADE}")
    return {plan for plan, author in authors.items() if author == "earlier"}


def _written(path: Path) -> Any:
    """Raises ValueError for a document that readers could take in different ways."""
    return strict_json.loads(path.read_text(encoding="utf-8"))


def _projected(history: History, strict: bool) -> Projection:
    history.require_readable()
    return catalog.project(history, strict)
