"""Documents of many runs, candidates and plans."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import EVIDENCE, Bench
from benchmarks.campaigns import measured, plan_text
from benchmarks.ledgers import with_runs
from benchmarks.rows import Row, within

CANDIDATES, RUNS_OF_EACH, PLANS = 200, 5, 100


def project(bench: Bench) -> Iterator[Row]:
    ledgers = [with_runs(bench, runs) for runs in (10_000, 1000)]
    checks = (
        partial(bench.run, EVIDENCE, "project", "--check", "--ledger", path, "--out", f"{path}-out") for path in ledgers
    )
    large, small = bench.medians(*checks)
    yield within("`project --check`, 10,000 runs", large, "the same at 1,000", small, 12)


def sweep(bench: Bench) -> Iterator[Row]:
    """Each is written once, since its size is the same every time."""
    reference = f"the same at {CANDIDATES // 10 * RUNS_OF_EACH} of {CANDIDATES // 10}"
    for is_ranked, kind in ((False, "all recommended"), (True, "with a baseline and an objective")):
        work = f"`project`, {CANDIDATES * RUNS_OF_EACH:,} runs of {CANDIDATES} candidates, {kind}"
        (large, large_s), (small, small_s) = (_written(bench, n, is_ranked) for n in (CANDIDATES, CANDIDATES // 10))
        sizes = f"{large / small:.2f} times its size ({large / 1e6:.0f} MB, {small / 1e6:.1f} MB)"
        yield Row(work, reference, sizes, "at most 11", large <= 11 * small)
        yield within("the same", large_s, reference, small_s, 12)


def _written(bench: Bench, candidates: int, is_ranked: bool) -> tuple[int, float]:
    """The bytes of the documents and their traces, and the seconds that they took."""
    path = measured(bench, "sweep", [plan_text("sweep", candidates, is_ranked)], RUNS_OF_EACH)
    out = bench.fresh("documents")
    seconds = bench.run(EVIDENCE, "project", "--ledger", path, "--out", out)
    judged = json.loads((out / "sweep" / "gates.json").read_bytes())["candidates"].values()
    qualified = sum(each["verdict"] == "qualified" and len(each["runs"]) == RUNS_OF_EACH for each in judged)
    if not qualified == len([*out.glob("sweep/*/evaluation.trace.json")]) == candidates:
        raise SystemExit(f"not each of the {candidates} candidates is qualified and has an execution profile")
    return sum(file.stat().st_size for file in out.rglob("*.json")), seconds


def shared_recipe(bench: Bench) -> Iterator[Row]:
    sizes = PLANS, PLANS // 10
    ledgers = [measured(bench, f"plans-{n}", [plan_text(f"night-{at}", 1) for at in range(n)], 1) for n in sizes]
    many, few = map(_lines_of_gates, ledgers, sizes)
    work, reference = f"`gates`, {PLANS} plans that share a recipe", f"the same with {PLANS // 10}"
    yield Row(work, reference, f"{many / few:.2f} times its lines ({many:,}, {few})", "at most 11", many <= 11 * few)
    large, small = bench.medians(*(partial(bench.run, EVIDENCE, "gates", "--ledger", path) for path in ledgers))
    yield within("the same", large, reference, small, 10)


def _lines_of_gates(path: Path, plans: int) -> int:
    shown = subprocess.run([EVIDENCE, "gates", "--ledger", path], check=True, capture_output=True, text=True).stdout
    if shown.count(f"qualified in {plans - 1} (") != plans:
        raise SystemExit(f"`gates` does not count the other {plans - 1} plans beside each candidate")
    return shown.count("\n")
