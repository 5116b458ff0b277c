"""`verify --deep` of a long campaign, on one core and on two."""

import json
import os
import random
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from benchmarks.bench import EVIDENCE, FIXTURES, Bench
from benchmarks.rows import Row, faster
from collectors.ingest.asserted_runs import add_asserted_run
from collectors.ingest.observation import Observation
from collectors.parsers import formats
from collectors.parsers.base import ParseResult
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.base import File
from ledger.events.bodies.runs import Parser
from ledger.index.index import open_index
from ledger.plan.sources import Scope
from ledger.write.writer import Writer
from store.cores import in_processes

RUNS = 10_000
_PER_COMMIT = 2000
_SECONDS = ("duration", "ttfts", "itls", "latencies", "start_times", "queue_times")


def deep(bench: Bench, runs: int = RUNS) -> Iterator[Row]:
    """One round, as each takes long enough to even out the machine's drift."""
    path, facts = real_runs(bench, runs)
    cores, seconds = sorted(os.sched_getaffinity(0)), []
    if len(cores) < 2:
        raise SystemExit("this benchmark needs two cores")
    for allowed in (f"{cores[0]},{cores[1]}", f"{cores[0]}"):
        command = f'taskset -c {allowed} "$0" verify --deep --json "$1" > verified.json'
        seconds.append(bench.run("sh", "-c", command, EVIDENCE, path))
        told = json.loads((bench.folder / "verified.json").read_text())["supported"]["details"]
        if told != [f"facts derived again from their bytes: {facts:,}; could not be checked: 0"]:
            raise SystemExit(f"not all of the {facts:,} facts were derived again: {told}")
    yield faster(f"`verify --deep`, {runs:,} runs, on two cores", seconds[0], "the same on one", seconds[1], 1.6)


def real_runs(bench: Bench, runs: int) -> tuple[Path, int]:
    """Each has a log and a result of its own. Also returns how many facts they give."""
    path = bench.ledger(f"real-{runs}")
    bench.run(EVIDENCE, "plan", FIXTURES / "plan.toml", "--ledger", path)
    writer = Writer(LedgerFolder(path), Home())
    with open_index(writer.folder, writer.home) as index:
        entry = index.history().entry("cache-256m")
    sources, facts = entry.sources("asserted"), 0
    parsers = {
        role: Parser(name=s.format, version=formats.format_named(s.format).version) for role, s in sources.items()
    }

    def files_of(run: int) -> list[tuple[str, bytes, ParseResult]]:
        made = {"log": _log(run), "bench": _result(run)}
        return [(role, data, formats.read(BytesIO(data), sources[role], role, role)[0]) for role, data in made.items()]

    for first in range(0, runs, _PER_COMMIT):
        with writer.commit() as commit:
            for files in in_processes(files_of, range(first, min(runs, first + _PER_COMMIT))):
                read = []
                for role, data, reading in files:
                    file = File(name=role, object=commit.store([data]))
                    read.append(Observation(entry, "asserted", role, file, Scope(), parsers[role], reading))
                    facts += len(reading.facts)
                add_asserted_run(commit, entry, read)
    return path, facts


def _began(run: int) -> datetime:
    return datetime.fromisoformat("2026-03-01") + timedelta(minutes=10 * run)


def _log(run: int) -> bytes:
    """The recorded start at another time, with other processes, ports and durations."""
    text, chance = (FIXTURES / "cache-256m.log").read_bytes().decode(), random.Random(run)
    text = re.sub(
        r"12-25 11:(\d\d)", lambda at: f"{_began(run) + timedelta(minutes=int(at[1]) - 29):%m-%d %H:%M}", text
    )
    text = re.sub(r"\b(5497|7502|7715)\b", lambda pid: str(int(pid[1]) + 7 * run), text)
    text = re.sub(r"(?<=127\.0\.0\.1:)\d{5}", lambda _: str(chance.randrange(32768, 61000)), text)
    return re.sub(r"(?<=took )\d+\.\d+", lambda took: f"{float(took[0]) * chance.uniform(1, 2):.2f}", text).encode()


def _result(run: int) -> bytes:
    """The recorded result, from a server that is faster or slower throughout."""
    result, factor = json.loads((FIXTURES / "bench.json").read_bytes()), random.Random(run).uniform(0.5, 1.5)
    for key, value in result.items():
        if key in _SECONDS or key.endswith("_ms"):
            result[key] = _scaled(factor, value)
        elif key.endswith("_throughput"):
            result[key] = value / factor
    return json.dumps(result | {"date": f"{_began(run) + timedelta(minutes=2):%Y%m%d-%H%M%S}"}).encode()


def _scaled(factor: float, value: Any) -> Any:
    return list(map(partial(_scaled, factor), value)) if isinstance(value, list) else value * factor
