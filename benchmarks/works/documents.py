"""Documents of many runs."""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import EVIDENCE, Bench
from benchmarks.ledgers import with_runs
from benchmarks.rows import Row, within


def project(bench: Bench) -> Iterator[Row]:
    ledgers = [with_runs(bench, runs) for runs in (10_000, 1000)]
    checks = (
        partial(bench.run, EVIDENCE, "project", "--check", "--ledger", path, "--out", f"{path}-out") for path in ledgers
    )
    large, small = bench.medians(*checks)
    yield within("`project --check`, 10,000 runs", large, "the same at 1,000", small, 12)
