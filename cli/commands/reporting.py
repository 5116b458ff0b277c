"""report."""

import json
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import click
from pydantic import JsonValue

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, warn
from collectors import text
from collectors.parsers.logs.lines import Record, messages, records
from collectors.parsers.logs.prompts import without_prompts
from collectors.parsers.telemetry.series import Series, read_series, span_of
from ledger.actions import outputs
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.events.bodies.base import ObjectRef
from ledger.plan.sources import Scope, Source
from ledger.verify.verification import behind_own_key, verified_history
from projections.report.page import render
from projections.report.stored import StoredLine


@dataclass(frozen=True)
class _VerifiedObjects:
    """The collectors' readers, over a ledger whose objects have just been checked."""

    folder: LedgerFolder

    def lines(self, ref: ObjectRef, numbers: Set[int], is_log: bool) -> Mapping[int, StoredLine]:
        with self._open(ref) as stream:
            if is_log:
                return _messages(text.lines(stream), numbers)
            return {
                n: StoredLine(line.rstrip()) for n, line in islice(text.lines(stream), max(numbers)) if n in numbers
            }

    def document(self, ref: ObjectRef) -> JsonValue:
        with self._open(ref) as stream:
            try:
                document: JsonValue = json.loads("".join(text.decode(stream)))
            except (ValueError, RecursionError):
                raise InputError(f"{ref} is not JSON") from None
        return document

    def series(self, ref: ObjectRef, source: Source, names: Sequence[str]) -> Mapping[str, Series]:
        with self._open(ref) as stream:
            return read_series(stream, source, names)

    def span(self, scope: Scope) -> tuple[float, float]:
        return span_of(scope)

    def _open(self, ref: ObjectRef) -> BinaryIO:
        try:
            return self.folder.objects.path(ref.blake3).open("rb")
        except FileNotFoundError:
            raise InputError(f"{ref} is absent") from None


def _messages(lines: Iterable[Record], numbers: Set[int]) -> dict[int, StoredLine]:
    found, last = {}, max(numbers)
    number = 0
    for number, line in without_prompts(records(lines)):
        if number > last:
            break
        if number in numbers and (parts := list(messages(number, line, ""))):
            found[number] = StoredLine(parts[-1].message, parts[-1].process, parts[-1].level, parts[-1].time)
    return {each: found.get(each, StoredLine("")) for each in numbers if each <= number}


@click.command()
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@click.option("--out", type=PATH, required=True, metavar="FILE", help="The HTML file.")
@ledger_option
@json_option
def report(candidates: tuple[str, ...], out: Path, ledger: Path | None, as_json: bool) -> Exit:
    """Write one HTML page, from verified events, in which every value opens its evidence.

    The page needs no server and makes no request. The same ledger gives the same bytes.

    \b
    Examples:
      evidence report --out report.html
      evidence report fp8-128k --ledger bundle.zip --out report.html
    """
    folder = LedgerFolder.find(ledger)
    if out.is_dir():
        raise InputError(f"{out} is a folder: give --out a file's name, such as {out / 'report.html'}")
    if out.resolve().is_relative_to(folder.path.resolve()):
        raise InputError(f"{out} would overwrite the ledger or lie in it: give --out another place")
    history = verified_history(folder)
    entries = history.select(candidates)
    page = render(history, entries, _VerifiedObjects(folder))
    outputs.write_file(out, page)
    for note in (*history.state.notes, *behind_own_key(history.state, Home())):
        warn(note)
    if as_json:
        print_json({"file": str(out.absolute()), "bytes": len(page), "candidates": list(entries)})
    else:
        say(f"wrote {out.absolute()}")
    return Exit.HOLDS
