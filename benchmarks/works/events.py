"""Appending and verifying users' own events."""

import json
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.bench import EVIDENCE, Bench
from benchmarks.ledgers import MILLION, metric, million
from benchmarks.rows import Row, faster, memory, unaimed
from evidence_ledger import Ledger


def verify(bench: Bench) -> Iterator[Row]:
    key, message = Ed25519PrivateKey.generate(), bytes(300)
    public, signature = key.public_key(), key.sign(message)

    def signatures(sample: int = 20_000) -> float:
        began = time.perf_counter()
        for _ in range(sample):
            public.verify(signature, message)
        return (time.perf_counter() - began) * MILLION / sample

    command = EVIDENCE, "verify", million(bench)
    ours, theirs = bench.medians(partial(bench.run, *command), signatures)
    yield faster("`verify`, 1,000,000 events", ours, "an Ed25519 signature for each", theirs, 15)
    yield memory("the same", bench.peak_mb(*command))


def append(bench: Bench) -> Iterator[Row]:
    lines = bench.folder / "metrics.jsonl"
    lines.write_text("".join(json.dumps({"kind": "x.metric", "body": metric(step)}) + "\n" for step in range(100_000)))
    ours, theirs = bench.medians(
        lambda: bench.run(EVIDENCE, "append", lines, "--ledger", bench.ledger("appended")),
        lambda: bench.peer("log_batch", bench.fresh("mlflow"), 100_000),
    )
    yield faster("`append`, 100,000 events", ours, "MLflow's `log_batch`", theirs, 5)


def append_one(bench: Bench, count: int = 500) -> Iterator[Row]:
    def appending() -> float:
        ledger = Ledger(bench.ledger("appended"))
        ledger.append("x.metric", metric(0))
        began = time.perf_counter()
        for step in range(count):
            ledger.append("x.metric", metric(step))
        return time.perf_counter() - began

    ours, theirs, least = bench.medians(
        appending,
        lambda: bench.peer("log_metric", bench.fresh("mlflow"), count),
        lambda: _bare_commits(bench.fresh("bare"), count),
        times=3,
    )
    yield faster("one `Ledger.append`", ours / count, "MLflow's `log_metric`", theirs / count, 3)
    yield unaimed("the same", ours / count, "its signature, writes, syncs and rename alone", least / count)


def _bare_commits(folder: Path, count: int) -> float:
    """What the format demands of the disk and the key, with no lock, check or encoding."""
    key, log, tmp = Ed25519PrivateKey.generate(), f"{folder}/log", f"{folder}/tmp"
    for made in (log, tmp):
        Path(made).mkdir()

    def write(path: str, flags: int, size: int, sync: Callable[[int], None]) -> None:
        descriptor = os.open(path, flags)
        if size:
            os.write(descriptor, bytes(size))
        sync(descriptor)
        os.close(descriptor)

    began = time.perf_counter()
    for step in range(count):
        write(f"{log}/events", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 330, os.fsync)
        key.sign(bytes(100))
        write(f"{tmp}/{step}", os.O_WRONLY | os.O_CREAT, 220, os.fsync)
        os.replace(f"{tmp}/{step}", f"{log}/checkpoint")  # noqa: PTH105
        write(log, os.O_RDONLY, 0, os.fsync)
        write(f"{folder}/signed", os.O_WRONLY | os.O_CREAT, 4096, os.fdatasync)
    return time.perf_counter() - began
