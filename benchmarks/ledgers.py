"""Ledgers that several benchmarks use."""

from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path

from benchmarks.bench import EVIDENCE, FIXTURES, Bench
from collectors.ingest.asserted_runs import add_asserted_run
from collectors.ingest.observation import observe
from evidence_ledger import Ledger
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.base import File
from ledger.index.index import open_index
from ledger.plan.sources import Scope
from ledger.write.writer import Writer

MILLION = 1_000_000


def metric(step: int) -> dict[str, object]:
    return {"key": "loss", "value": 1 / (step + 1), "timestamp": 1_700_000_000_000 + step, "step": step}


def campaign(bench: Bench, name: str, other_events: int) -> Path:
    """One qualified candidate, whose events lie in the middle of the others."""
    path = bench.ledger(name)
    for done in range(0, other_events or 1, 100_000):
        if done == other_events // 2:
            bench.run(EVIDENCE, "plan", FIXTURES / "plan.toml", "--ledger", path)
            files = f"log={FIXTURES}/cache-256m.log", f"bench={FIXTURES}/bench.json"
            bench.run(EVIDENCE, "collect", "cache-256m", *files, "--ledger", path)
        Ledger(path).extend(("x.metric", metric(step)) for step in range(done, min(done + 100_000, other_events)))
    return path


@cache
def million(bench: Bench) -> Path:
    return campaign(bench, "million", MILLION)


def with_runs(bench: Bench, runs: int) -> Path:
    """The recorded start stands for each of them, under another fingerprint."""
    path = campaign(bench, f"runs-{runs}", 0)
    writer = Writer(LedgerFolder(path), Home())
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        entry = index.history().entry("cache-256m")
        file = File(name="vllm.log", object=commit.store_file(FIXTURES / "cache-256m.log"))
        with commit.open(file.object) as stream:
            [start] = observe(entry, "asserted", "log", file, Scope(), stream, file.name)
        for run in range(runs - 1):
            reading = replace(start.reading, fingerprint=sha256(b"%d" % run).hexdigest())
            add_asserted_run(commit, entry, [replace(start, reading=reading)])
    bench.run(EVIDENCE, "project", "--ledger", path, "--out", f"{path}-out")
    return path
