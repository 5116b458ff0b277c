"""A draft from logs and results: a candidate for each setup in the logs, and the lines that collect them."""

import io
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice, zip_longest
from pathlib import Path
from typing import BinaryIO

from collectors import text
from collectors.ingest import intake
from collectors.parsers import formats
from collectors.parsers.base import Format
from collectors.parsers.results import json_values
from evidence_ledger.base.errors import as_ledger_error
from evidence_ledger.record.drafts import checks, owners, results
from evidence_ledger.record.drafts.draft import Draft, Section, as_name, unused
from evidence_ledger.record.drafts.results import Result
from evidence_ledger.record.drafts.setups import Setup, Start, setups_in
from ledger.disk.folder import MARKER
from ledger.errors import InputError, LedgerError
from ledger.plan.benchmarks import VLLM_BENCH
from ledger.plan.sources import Source
from ledger.wording import first_few

MOST_FILES = 1000
_NOT_RESULTS = ("node_modules", "__pycache__", "site-packages")
_UNPACKS = {".gz": "gzip -dc", ".zst": "zstd -dc", ".xz": "xz -dc", ".bz2": "bzip2 -dc"}


def add(draft: Draft, place: Path) -> None:
    """`place` is a folder, or one log."""
    starts, found = _read_all(draft, place)
    root = place if place.is_dir() else place.parent
    setups = setups_in([start for start in starts if start.model])
    if not setups:
        why = f" ({draft.left_out[0]})" if len(draft.left_out) == 1 else ""
        compose = sorted(place.glob("*compose.y*ml"))
        advice = (
            f"for its Compose file, give --from {compose[0]}" if compose else "only a log shows which setup was run"
        )
        raise InputError(f"no engine's log that names its model was found{why}; {advice}")
    names = _names(setups, root)
    draft.name = as_name(intake.stem(place.resolve()) if place.is_file() else place.resolve().name, "plan")
    draft.candidates = {name: setup.table for name, setup in zip(names, setups, strict=True)}
    of = {id(start): name for name, setup in zip(names, setups, strict=True) for start in setup.starts}
    logs = [log for _, each in groupby(starts, lambda s: s.path) for log in _logs(draft, list(each), of)]

    for name, setup in zip(names, setups, strict=True):
        if unread := sorted({each for start in setup.starts for each in start.unread}):
            merged = "; starts that differ only there are taken for one setup" if setup.starts[1:] else ""
            draft.left_out.append(f"of {name}, what the log gives as no plain value: {first_few(unread, 6)}{merged}")

    owned = [(result, owners.log_of(result, logs, root)) for result in found]
    draft.left_out += [f"{result.path}: {owner.why}" for result, owner in owned if not owner.log]
    kept = [result for result, owner in owned if owner.may_be_ours]
    gates = results.add_sources(draft, kept, owners.telling_words(logs, root))
    draft.sections += [checks.STARTED, *_context_gate(draft, [start for start in starts if start.is_ready]), *gates]
    for log in logs:
        own = sorted((result for result, owner in owned if owner.log is log), key=lambda result: result.role)
        for files in list(zip_longest(*(list(each) for _, each in groupby(own, lambda result: result.role)))) or [()]:
            arguments = [
                f"log={'-' if log.pipe else log.path}",
                *(f"{each.role}={each.path}" for each in files if each),
            ]
            draft.collect.append((log.pipe, log.candidate, arguments))


def _read_all(draft: Draft, place: Path) -> tuple[list[Start], list[Result]]:
    starts, found, unknown = list[Start](), list[Result](), list[str]()
    for path in _files_in(place) if place.is_dir() else [place]:
        try:
            if not (format := intake.format_of(path)):
                message = formats.not_recognised(intake.head_of(path), str(path), "")
                if message.startswith("cannot tell"):
                    unknown.append(str(path))
                    continue
                raise InputError(message)
            with intake.as_stored(path, format.most_bytes) as stream:
                if format.role == "log":
                    starts += _starts(stream, path, format)
                    found += _tables_in_a_log(stream, path)
                else:
                    found.append(_result(stream, path, format))
        except (LedgerError, OSError) as error:
            draft.left_out.append(str(as_ledger_error(error)))
    telling = results.that_tell(found)
    unknown += [str(result.path) for result in found if result not in telling]
    if unknown:
        draft.left_out.append(f"what is not recognised as a log, a result or GPU samples: {first_few(unknown, 10)}")
    return starts, telling


def _files_in(folder: Path) -> list[Path]:
    def walk() -> Iterator[Path]:
        for here, folders, files in os.walk(folder):
            if (MARKER in files and "logs" in folders) or "pyvenv.cfg" in files:
                folders.clear()
                continue
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_RESULTS)
            names = (name for name in sorted(files) if not name.startswith(".") and not name.endswith(".toml"))
            yield from filter(Path.is_file, (Path(here, name) for name in names))

    if len(files := list(islice(walk(), MOST_FILES + 1))) > MOST_FILES:
        raise InputError(f"it holds more than the limit of {MOST_FILES:,} files; give the folder of one campaign")
    return files


def _starts(stream: BinaryIO, path: Path, format: Format) -> list[Start]:
    readings = formats.read(stream, Source(format=format.name), None, str(path))
    ends = [*(each.first_line - 1 for each in readings[1:]), None]
    return [
        Start(path, format.name, {fact.name: fact.value for fact in each.facts}, each.first_line if at else 1, end)
        for at, (each, end) in enumerate(zip(readings, ends, strict=True))
    ]


def _tables_in_a_log(stream: BinaryIO, path: Path) -> Iterator[Result]:
    """A job's output may have what its benchmark printed too."""
    stream.seek(0)
    if any("Serving Benchmark Result" in line for _, line in text.lines(stream)):
        try:
            yield _result(stream, path, formats.format_named(VLLM_BENCH))
        except InputError:
            yield _result(stream, path, formats.format_named("sglang-bench"))


def _result(stream: BinaryIO, path: Path, format: Format) -> Result:
    readings = formats.read(stream, Source(format=format.name), None, str(path))
    *earlier, facts = ({fact.name: fact.value for fact in each.facts} for each in readings)
    if not format.is_generic:
        return results.of_known_format(path, format, [*earlier, facts])
    stream.seek(0)
    if format.name == "json":
        return results.of_plain_json(path, format, facts, json_values.read(stream))
    rows = (line.lstrip("\ufeff") for _, line in text.lines(stream))
    return results.of_plain_json(path, format, facts, [json_values.load(row, "") for row in rows if row.strip()])


def _names(setups: Sequence[Setup], root: Path) -> list[str]:
    """After its log. Where logs in several folders have that name, after the folder, or else after both."""
    logs = [next((start for start in each.starts if start.is_ready), each.starts[0]).path for each in setups]
    choices = [
        [intake.stem(log), *(f"{folder}{end}" for end in ("", f"/{intake.stem(log)}") if folder != ".")]
        for log in logs
        for folder in [str(log.parent.relative_to(root))]
    ]
    times = Counter(choice for each in choices for choice in each)
    names: list[str] = []
    for each in choices:
        name = as_name(next((choice for choice in each if times[choice] == 1), each[-1]), "log")
        names.append(unused(name, {*map(str.lower, names)}))
    return names


def _logs(draft: Draft, starts: list[Start], candidates: dict[int, str]) -> Iterator[owners.Log]:
    """One file, or a part for each setup that it holds in turn. A start that names no model goes with the next."""
    path, name, named = starts[0].path, None, list[str | None]()
    last = next(filter(None, (candidates.get(id(start)) for start in reversed(starts))), None)
    for start in reversed(starts):
        named.insert(0, name := candidates.get(id(start)) or name or last)
    if not last:
        failed = ", which failed" if starts[-1].facts.get("engine.outcome") == "failed" else ""
        draft.left_out.append(f"{path}: its start{failed} names no model; collect it for the candidate that it was of")
        return
    for candidate, pairs in groupby(zip(named, starts, strict=True), lambda pair: pair[0] or ""):
        own = [start for _, start in pairs]
        log = owners.Log(path, candidate, own)
        if len(own) == len(starts):
            yield log
        elif _reads_alike_alone(own):
            lines = shlex.join(["sed", "-n", f"{own[0].first_line},{own[-1].last_line or '$'}p"])
            yield replace(log, pipe=f"{_UNPACKS.get(path.suffix, 'cat')} < {shlex.quote(str(path))} | {lines}")
        else:
            draft.left_out.append(
                f"{path}: the starts of {candidate} cannot be parted from the others; save them apart"
            )


def _reads_alike_alone(starts: Sequence[Start]) -> bool:
    with intake.as_stored(starts[0].path) as stream:
        part = io.BytesIO(b"".join(islice(stream, starts[0].first_line - 1, starts[-1].last_line)))
    try:
        again = _starts(part, starts[0].path, formats.format_named(starts[0].engine))
    except InputError:
        return False
    return [_of_the_engine(each) for each in again] == [_of_the_engine(each) for each in starts]


def _of_the_engine(start: Start) -> list[object]:
    return [item for item in sorted(start.facts.items()) if re.match(r"engine\.|requested\.", item[0])]


def _context_gate(draft: Draft, ready: Sequence[Start]) -> Iterator[Section]:
    """In the form that most logs can be judged by. For the others it is then `missing`."""

    def stating(comparison: str) -> int:
        return sum(all(fact in start.facts for fact in re.findall(r"engine\.\w+", comparison)) for start in ready)

    has_vllm = any("engine" not in table for table in draft.candidates.values())
    best = max([checks.BY_CONCURRENCY, checks.BY_TOKENS] if has_vllm else [checks.BY_TOKENS], key=stating)
    if stating(best) or not ready:
        yield checks.context_gate(best)
    else:
        draft.left_out.append("a gate on the KV cache, since no log states both its size and the context")
