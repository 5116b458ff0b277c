"""Writing every fact as a table, or a recipe that is ready to deploy."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from evidence_ledger.base.current import current_scan
from evidence_ledger.base.destinations import check_files
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from ledger import limits
from ledger.actions import outputs
from ledger.errors import InputError
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.wording import count, first_few
from projections.exports import compose, database, rows, spreadsheet
from projections.exports.launch import is_sealed, launch_of
from projections.exports.script import as_script
from projections.judge.verdicts import assess

Format = Literal["csv", "sqlite", "command", "compose"]

_BY_ENDING: dict[str, Format] = {
    **dict.fromkeys((".db", ".sqlite", ".sqlite3"), "sqlite"),
    **dict.fromkeys((".yaml", ".yml"), "compose"),
    ".sh": "command",
}
_LARGEST_RECIPE = 64 * limits.MIB


class ExportOutput(Output):
    """`evidence export --json`. `candidates` gives the verdict of each, and `rows` the number of rows of facts.

    With `--out` there is `file`. Without it, a table is in `facts` and a recipe in `text`.
    """

    format: Format
    candidates: dict[str, str]
    warnings: list[str]
    file: str | None = None
    rows: int | None = None
    facts: list[dict[str, JsonValue]] | None = None
    text: str | None = None

    def printed(self) -> str:
        return self.text or spreadsheet.as_csv(self.facts or [])


def facts(ledger: Handle, candidates: Sequence[str] = ()) -> list[rows.Row]:
    history, entries = _selected(ledger, candidates)
    return rows.facts(history, entries.values())


def export(ledger: Handle, candidates: Sequence[str], format: Format | None, out: Path | None) -> ExportOutput:
    format = format or _BY_ENDING.get(out.suffix.lower() if out else "", "csv")
    if format == "sqlite" and not out:
        raise InputError("a database cannot be printed: add --out FILE, such as --out results.db")
    history, entries = _selected(ledger, candidates)
    if out:
        check_files(ledger, history, [out])
        _check_earlier(out)
    if not entries:
        raise InputError(f"there is nothing to export: {history.no_plan}; run `evidence plan FILE`")
    if format == "command":
        entries = _only(history, entries, may_choose=len(candidates) <= 1)
    judged = {label: assess(history, entry) for label, entry in entries.items()}
    found: dict[str, object] = {"format": format, "candidates": {label: each.verdict for label, each in judged.items()}}

    if format in ("csv", "sqlite"):
        tables = rows.tables(history, entries.values()) if format == "sqlite" else {}
        table = tables["facts"] if tables else rows.facts(history, entries.values())
        found |= {"warnings": [], "rows": len(table)}
        if not out:
            return ExportOutput.model_validate(found | {"facts": table})
        data = database.as_database(tables) if tables else spreadsheet.as_csv(table).encode()
    else:
        if format == "compose":
            services = compose.services_of(history, judged)
            launches, text = [*services.values()], compose.as_compose(services)
        else:
            launches = [launch_of(history, each, contained=False) for each in judged.values()]
            text = as_script(launches[0])
        pairs = zip(judged, launches, strict=True)
        found["warnings"] = [f"{label}: {warning}" for label, launch in pairs for warning in launch.warnings]
        if not out:
            return ExportOutput.model_validate(found | {"text": text})
        data = text.encode()
    try:
        outputs.write_file(out, data)
    except PermissionError:
        raise InputError(f"you may not write {out}: give --out another place") from None
    if format == "command":
        with suppress(OSError):  # not every file system has modes
            out.chmod((mode := out.stat().st_mode) | (mode & 0o444) >> 2)
    return ExportOutput.model_validate(found | {"file": str(out.absolute())})


def _selected(ledger: Handle, candidates: Sequence[str]) -> tuple[History, dict[str, PlannedCandidate]]:
    history = current_scan(ledger, "export", signs=False).history
    return history, history.select(candidates)


def _only(history: History, entries: Mapping[str, PlannedCandidate], may_choose: bool) -> dict[str, PlannedCandidate]:
    qualified = {label: entry for label, entry in entries.items() if assess(history, entry).verdict == "qualified"}
    if len(entries) == 1 or (may_choose and len(qualified) == 1):
        return qualified or dict(entries)
    among = f"qualified: {first_few(list(qualified), 8)}" if qualified else "none is qualified"
    raise InputError(
        f"a command starts one server, and this is {count(len(entries), 'candidate')} ({among}): "
        f"name one, such as {next(iter(qualified or entries))}, or use --format compose"
    )


def _check_earlier(out: Path) -> None:
    """Only an empty file is replaced, or an export to which nothing of the user's is seen to have been added."""
    for beside in (Path(f"{out}-wal"), Path(f"{out}-journal")):  # SQLite would apply it to the new file
        if beside.exists():
            raise InputError(
                f"{out} seems to be open, as {beside.name} lies beside it: close it, or give another --out"
            )
    if not out.exists():
        return
    with out.open("rb") as stream:
        start = stream.read(_LARGEST_RECIPE)
        is_ours = database.is_sealed(start + stream.read()) if start.startswith(b"SQLite") else is_sealed(start)
    if start and not (is_ours or start.startswith(spreadsheet.HEADER.encode())):
        raise InputError(
            f"{out} would be overwritten, and it is no export, or was edited: move it, or give another --out"
        )
