"""Ledgers of many candidates and of many plans. Each run has a log and a result of its own."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import FIXTURES, Bench
from collectors.ingest.asserted_runs import add_asserted_run
from collectors.ingest.observation import Observation, observe
from evidence_ledger import Ledger
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.base import File
from ledger.index.index import open_index
from ledger.plan.sources import Scope
from ledger.state.run import PlannedCandidate
from ledger.write.commit import Commit
from ledger.write.writer import Writer

_CACHE_BYTES = 268435456  # as in the recorded log
_RATES = ("request_throughput", "output_throughput", "total_token_throughput")
_PLAN = """
[defaults]
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
revision = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
{baseline}

[sources.bench]
format = "vllm-bench"

[gates.started]
require = ["engine.outcome == 'ready'"]

[gates.served]
after = ["started"]
require = ["bench.failed == 0"]
"""
_OBJECTIVE = 'objective = { maximize = "bench.output_throughput" }'
_AGAINST_THE_BASELINE = """
[gates.no_slower]
after = ["started"]
require = ["bench.output_throughput >= 0.8 * baseline.bench.output_throughput"]
runs = 3
"""


def plan_text(name: str, candidates: int, is_ranked: bool = False) -> str:
    """A ranked one has an objective, and its first candidate is the baseline of the others."""
    parts = [f'name = "{name}"', _PLAN.format(baseline='baseline = "c0"' if is_ranked else "")]
    if is_ranked:
        parts = [_OBJECTIVE, *parts, _AGAINST_THE_BASELINE]
    for at in range(candidates):
        settings = f'dtype = "float32", kv_cache_memory_bytes = {_CACHE_BYTES + at * 2**20}'
        parts.append(f"[candidates.c{at}]\nsettings = {{ {settings} }}")
    return "\n".join(parts)


def measured(bench: Bench, name: str, plans: list[str], runs: int) -> Path:
    """Every candidate of these plans has so many runs, and qualifies."""
    path, scratch, noise = bench.ledger(name), bench.fresh("files"), random.Random(0)
    for text in plans:
        (scratch / "plan.toml").write_text(text)
        Ledger(path).plan(scratch / "plan.toml")
    writer = Writer(LedgerFolder(path), Home())
    with writer.commit() as commit, open_index(writer.folder, writer.home) as index:
        for start, entry in enumerate([*index.history().entries().values()] * runs):
            texts = {"log": _log(entry, start), "bench": _result(noise.uniform(1, 1.1))}
            add_asserted_run(commit, entry, [*_observed(commit, entry, texts, scratch)])
    return path


def _log(entry: PlannedCandidate, start: int) -> str:
    text = (FIXTURES / "cache-256m.log").read_text()
    text = text.replace(str(_CACHE_BYTES), str(entry.candidate.settings["kv_cache_memory_bytes"]))
    return text.replace(" 12-25 11:", f" {start // 672 + 1:02}-{start // 24 % 28 + 1:02} {start % 24:02}:")


def _result(speed: float) -> str:
    result = json.loads((FIXTURES / "bench.json").read_text())
    faster = {"duration": result["duration"] / speed, **{key: result[key] * speed for key in _RATES}}
    return json.dumps({key: value for key, value in result.items() if not isinstance(value, list)} | faster)


def _observed(commit: Commit, entry: PlannedCandidate, texts: dict[str, str], scratch: Path) -> Iterator[Observation]:
    for role, text in texts.items():
        (scratch / role).write_text(text)
        file = File(name=role, object=commit.store_file(scratch / role))
        with commit.open(file.object) as stream:
            yield from observe(entry, "asserted", role, file, Scope(), stream, role)
