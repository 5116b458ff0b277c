"""Collecting a day of GPU samples, and a benchmark's result with every request in it."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import bare_readers
from benchmarks.bench import Bench
from benchmarks.result_files import write_result, write_samples
from benchmarks.rows import Row, memory, within
from collectors.parsers import formats
from evidence_ledger import Ledger
from ledger.plan.sources import Source

DAY = 86_400
REQUESTS = 4200


def gpu_samples(bench: Bench) -> Iterator[Row]:
    path = bench.fresh("results") / "gpu.csv"
    for form, reader in (("with units", bare_readers.with_units), ("without units", bare_readers.without_units)):
        facts = write_samples(path, DAY, has_units=reader is bare_readers.with_units)
        work = f"`collect`, a day of nvidia-smi CSV from 8 GPUs, {form}"
        yield from _rows(bench, work, path, "nvidia-smi", facts, "a bare `csv.reader` loop", reader, most=3)


def detailed_result(bench: Bench) -> Iterator[Row]:
    path = bench.fresh("results") / "bench.json"
    facts = write_result(path, REQUESTS)
    work = f"`collect`, a detailed benchmark result of {path.stat().st_size / 1e6:.0f} MB"
    yield from _rows(bench, work, path, "vllm-bench", facts, "`json.load`", bare_readers.document, most=4)


def _rows(
    bench: Bench,
    work: str,
    path: Path,
    format: str,
    facts: dict[str, object],
    reference: str,
    reader: Callable[[Path], None],
    most: int,
) -> Iterator[Row]:
    """The file's stem is its role."""

    collect = partial(bench.collecting, "collected", f"{path.stem}={path}")

    def parse() -> None:
        with path.open("rb") as stream:
            [reading] = formats.read(stream, Source(format=format), None if path.stem == "gpu" else path.stem, work)
        _check(facts, {fact.name: fact.value for fact in reading.facts})

    bare = sys.executable, bare_readers.__file__, reader.__name__, path
    whole, script, parser, loop = bench.medians(
        lambda: bench.run(*collect()),
        partial(bench.run, *bare),
        partial(_seconds, parse),
        partial(_seconds, partial(reader, path)),
    )
    _check(facts, _recorded(bench.folder / "collected"))
    yield within(work, whole, reference, script, most)
    yield within("the same, the parser alone", parser, "the same, without Python's start", loop, most)
    ours = bench.peak_mb(*collect())
    if reader is bare_readers.document:
        theirs = bench.peak_mb(*bare)
        measured = f"{ours / theirs:.2f} times its memory ({ours:.0f} MB, {theirs:.0f} MB)"
        yield Row("the same", reference, measured, f"at most {most}", ours <= most * theirs)
    else:
        yield memory("the same", ours)


def _seconds(work: Callable[[], None]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _recorded(ledger: Path) -> dict[str, object]:
    bodies = (event.body for event in Ledger(ledger).events("facts.observed"))
    return {fact["name"]: fact["value"] for body in bodies for fact in body["facts"]}


def _check(expected: dict[str, object], found: dict[str, object]) -> None:
    if wrong := {name: found.get(name) for name, value in expected.items() if found.get(name) != value}:
        raise SystemExit(f"the file was not read as it was written: {wrong}")
