"""Our speed beside each reference, measured in the same run: python -m benchmarks.compare [WORK...]

It needs Linux and about 12 GB of disk, and exits 1 if an aim is missed.
"""

import argparse
import itertools
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.bench import EVIDENCE, HERE, Bench, Row, print_rows
from collectors.ingest.asserted_runs import add_asserted_run
from collectors.ingest.observation import observe
from evidence_ledger import Ledger
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.base import File
from ledger.index.index import open_index
from ledger.plan.sources import Scope
from ledger.write import creation
from ledger.write.writer import Writer

FIXTURES = HERE.parent / "fixtures"
MILLION = 1_000_000


def faster(work: str, ours: float, reference: str, theirs: float, least: float) -> Row:
    measured = f"{theirs / ours:.2f} times its rate ({ours:.3g} s, {theirs:.3g} s)"
    return Row(work, reference, measured, f"at least {least:g}", theirs / ours >= least)


def within(work: str, ours: float, reference: str, theirs: float, most: float) -> Row:
    measured = f"{ours / theirs:.2f} times its time ({ours:.3g} s, {theirs:.3g} s)"
    return Row(work, reference, measured, f"at most {most:g}", ours / theirs <= most)


def unaimed(work: str, ours: float, reference: str, theirs: float) -> Row:
    return replace(within(work, ours, reference, theirs, 1), aim="none", is_met=True)


def memory(work: str, megabytes: float) -> Row:
    return Row(work, "", f"{megabytes:.0f} MB", "under 200 MB", megabytes < 200)


def _metric(step: int) -> dict[str, object]:
    return {"key": "loss", "value": 1 / (step + 1), "timestamp": 1_700_000_000_000 + step, "step": step}


def _campaign(bench: Bench, name: str, other_events: int) -> Path:
    """One qualified candidate, whose events lie in the middle of the others."""
    path = bench.ledger(name)
    for done in range(0, other_events or 1, 100_000):
        if done == other_events // 2:
            bench.run(EVIDENCE, "plan", FIXTURES / "plan.toml", "--ledger", path)
            files = f"log={FIXTURES}/cache-256m.log", f"bench={FIXTURES}/bench.json"
            bench.run(EVIDENCE, "collect", "cache-256m", *files, "--ledger", path)
        Ledger(path).extend(("x.metric", _metric(step)) for step in range(done, min(done + 100_000, other_events)))
    return path


@cache
def _million(bench: Bench) -> Path:
    return _campaign(bench, "million", MILLION)


@cache
def _weights(bench: Bench, mib_each: int) -> list[Path]:
    folder = bench.fresh(f"weights-{mib_each}")
    (folder / "config.json").write_text("{}")
    paths = [folder / f"model-{part}.safetensors" for part in range(4)]
    for path in paths:
        with path.open("wb") as file:
            file.writelines(os.urandom(2**20) for _ in range(mib_each))
    return paths


def verify(bench: Bench) -> Iterator[Row]:
    key, message = Ed25519PrivateKey.generate(), bytes(300)
    public, signature = key.public_key(), key.sign(message)

    def signatures(sample: int = 20_000) -> float:
        began = time.perf_counter()
        for _ in range(sample):
            public.verify(signature, message)
        return (time.perf_counter() - began) * MILLION / sample

    command = EVIDENCE, "verify", _million(bench)
    ours, theirs = bench.medians(partial(bench.run, *command), signatures)
    yield faster("`verify`, 1,000,000 events", ours, "an Ed25519 signature for each", theirs, 15)
    yield memory("the same", bench.peak_mb(*command))


def append(bench: Bench) -> Iterator[Row]:
    lines = bench.folder / "metrics.jsonl"
    lines.write_text("".join(json.dumps({"kind": "x.metric", "body": _metric(step)}) + "\n" for step in range(100_000)))
    ours, theirs = bench.medians(
        lambda: bench.run(EVIDENCE, "append", lines, "--ledger", bench.ledger("appended")),
        lambda: bench.peer("log_batch", bench.fresh("mlflow"), 100_000),
    )
    yield faster("`append`, 100,000 events", ours, "MLflow's `log_batch`", theirs, 5)


def append_one(bench: Bench, count: int = 500) -> Iterator[Row]:
    def appending() -> float:
        ledger = Ledger(bench.ledger("appended"))
        ledger.append("x.metric", _metric(0))
        began = time.perf_counter()
        for step in range(count):
            ledger.append("x.metric", _metric(step))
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


def put(bench: Bench) -> Iterator[Row]:
    files, dvc = _weights(bench, 256), bench.peers / "bin" / "dvc"

    def dvc_add() -> float:
        project = bench.fresh("copy")
        bench.run(dvc, "init", "--no-scm", cwd=project)
        for option, value in (("check_update", "false"), ("site_cache_dir", bench.fresh("dvc-cache"))):
            bench.run(dvc, "config", f"core.{option}", value, cwd=project)
        copies = [shutil.copy(file, project) for file in files]
        os.sync()
        return bench.run(dvc, "add", *copies, cwd=project)

    ours, copying, adding = bench.medians(
        lambda: bench.run(EVIDENCE, "put", *files, "--ledger", bench.ledger("copy")),
        lambda: bench.run("cp", *files, bench.fresh("copy")) + bench.run("sync"),
        dvc_add,
    )
    yield within("`put`, 1 GiB in four files", ours, "`cp` and `sync`", copying, 1.3)
    yield within("the same", ours, "`dvc add`", adding, 1)


def hashing(bench: Bench) -> Iterator[Row]:
    files, stored = _weights(bench, 1024), bench.ledger("copy")
    bench.run(EVIDENCE, "put", *files, "--ledger", stored)
    pin = EVIDENCE, "pin", files[0].parent, "--ledger"
    pinning, verifying, openssl, signing = bench.medians(
        lambda: bench.run(*pin, bench.ledger("pinned")),
        partial(bench.run, EVIDENCE, "verify", stored),
        partial(bench.run, "openssl", "dgst", "-sha256", *files),
        partial(bench.peer, "model_signing", files[0].parent),
    )
    yield within("`pin`, a 4 GiB folder", pinning, "`openssl dgst -sha256`", openssl, 1)
    yield unaimed("the same", pinning, "model-signing, without its start", signing)
    yield memory("the same", bench.peak_mb(*pin, bench.ledger("pinned")))
    yield within("`verify`, 4 GiB of objects", verifying, "`openssl dgst -sha256`", openssl, 1)
    yield memory("the same", bench.peak_mb(EVIDENCE, "verify", stored))


def one_candidate(bench: Bench) -> Iterator[Row]:
    yield from _one_among(bench, "1,000,000 events", _million(bench), _campaign(bench, "small", 0), 2)


def fleet(bench: Bench) -> Iterator[Row]:
    ledgers = [_with_jobs(bench, jobs) for jobs in (1000, 0)]
    yield from _one_among(bench, "1,000 jobs' logs", ledgers[0], ledgers[1], 1.5)


def _with_jobs(bench: Bench, jobs: int) -> Path:
    """In a git repository. Each job has recorded a failed start of another candidate, under one delegating key."""
    path, home = _campaign(bench, f"jobs-{jobs}/evidence", 0), Home(bench.folder / f"runner-{jobs}")
    key, aside = creation.open_log(LedgerFolder(path), home), bench.fresh("aside")
    bench.run(EVIDENCE, "writer", "add", str(key), "--delegating", "--ledger", path)
    for _ in range(jobs):
        writer = Writer(LedgerFolder(path), home)
        with writer.commit() as commit, open_index(writer.folder, home) as index:
            entry = index.history().entry("cache-8m")
            file = File(name="vllm.log", object=commit.store_file(FIXTURES / "cache-8m.log"))
            with commit.open(file.object) as stream:
                add_asserted_run(commit, entry, observe(entry, "asserted", "log", file, Scope(), stream, file.name))
        shutil.move(path / "logs" / commit.origin, aside)  # as on a branch of its own
    shutil.copytree(aside, path / "logs", dirs_exist_ok=True)
    for words in (["init"], ["add", "."], ["-c", "user.name=n", "-c", "user.email=n@example.invalid", "commit", "-mn"]):
        bench.run("git", *words, cwd=path.parent)
    return path


def _one_among(bench: Bench, others: str, full: Path, bare: Path, most: float) -> Iterator[Row]:
    ledgers, starts = (full, bare), itertools.count(1)

    def another_log() -> str:
        log = (FIXTURES / "cache-256m.log").read_bytes().replace(b" 11:29:04 ", b" 10:00:%02d " % next(starts))
        (bench.folder / "another.log").write_bytes(log)
        return f"log={bench.folder}/another.log"

    for ledger in ledgers:
        first = bench.run(EVIDENCE, "gates", "cache-256m", "--ledger", ledger)
        print(
            f"the first `gates` in {ledger.relative_to(bench.folder)}, which builds the index: {first:.2g} s",
            file=sys.stderr,
        )
    rests: dict[str, Callable[[], list[str]]] = {
        "gates": list,
        "status": list,
        "explain": lambda: ["context"],
        "collect": lambda: [another_log()],
    }
    for command, rest in rests.items():

        def timed(ledger: Path, command: str = command, rest: Callable[[], list[str]] = rest) -> float:
            return bench.run(EVIDENCE, command, "cache-256m", *rest(), "--ledger", ledger)

        large, small = bench.medians(*(partial(timed, ledger) for ledger in ledgers), times=2)
        yield within(f"`{command}` among {others}", large, "the same in a new ledger", small, most)


def _with_runs(bench: Bench, runs: int) -> Path:
    """The recorded start stands for each of them, under another fingerprint."""
    path = _campaign(bench, f"runs-{runs}", 0)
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


def project(bench: Bench) -> Iterator[Row]:
    ledgers = [_with_runs(bench, runs) for runs in (10_000, 1000)]
    checks = (
        partial(bench.run, EVIDENCE, "project", "--check", "--ledger", path, "--out", f"{path}-out") for path in ledgers
    )
    large, small = bench.medians(*checks)
    yield within("`project --check`, 10,000 runs", large, "the same at 1,000", small, 12)


def start(bench: Bench) -> Iterator[Row]:
    ours, theirs = bench.medians(
        partial(bench.run, EVIDENCE, "--help"), partial(bench.run, sys.executable, "-c", "import click"), times=7
    )
    yield within("`evidence --help`", ours, '`python -c "import click"`', theirs, 2.5)


WORKS = {
    work.__name__: work for work in (verify, append, append_one, put, hashing, one_candidate, fleet, project, start)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"of {', '.join(WORKS)}; all by default")
    parser.add_argument("--rounds", type=int, default=3, help="how many times to take the median of")
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to be measured")
    parser.add_argument("--peers", type=Path, default=HERE / ".venv", help="the peers' environment, made if absent")
    options = parser.parse_args()
    if unknown := set(options.works) - WORKS.keys():
        parser.error(f"unknown work: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        os.environ["EVIDENCE_HOME"] = f"{scratch}/home"
        bench = Bench(Path(scratch).absolute(), options.peers.absolute(), options.rounds)
        bench.install_peers()
        return print_rows(row for name in options.works or WORKS for row in WORKS[name](bench))


if __name__ == "__main__":
    sys.exit(main())
