"""Storing, pinning and verifying large files."""

import hashlib
import os
import shutil
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from benchmarks.bench import EVIDENCE, HERE, Bench
from benchmarks.rows import Row, memory, within


@cache
def _weights(bench: Bench, mib_each: int, parts: int = 4) -> list[Path]:
    folder = bench.fresh(f"weights-{mib_each}-{parts}")
    (folder / "config.json").write_text("{}")
    paths = [folder / f"model-{part}.safetensors" for part in range(parts)]
    for path in paths:
        with path.open("wb") as file:
            file.writelines(os.urandom(2**20) for _ in range(mib_each))
    return paths


def _sha256(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _on_all_cores(files: list[Path]) -> float:
    """In this process, so with no start. One file's SHA-256 cannot be shared among cores."""
    began = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(_sha256, files))
    return time.perf_counter() - began


def _require_recorded(ledger: Path, files: list[Path]) -> None:
    events = b"".join(segment.read_bytes() for segment in ledger.glob("logs/*/*.events"))
    for file in files:
        if _sha256(file).encode() not in events:
            raise SystemExit(f"{ledger} does not record the digest of {file}")


def _putting(bench: Bench, work: str, files: list[Path]) -> Generator[Row, None, float]:
    ours, copying, hashing = bench.medians(
        lambda: bench.run(EVIDENCE, "put", *files, "--ledger", bench.ledger("stored")),
        lambda: bench.run("cp", *files, bench.fresh("copy")) + bench.run("sync"),
        partial(_on_all_cores, files),
    )
    _require_recorded(bench.folder / "stored", files)
    bench.run(EVIDENCE, "verify", bench.folder / "stored")
    reference = f"the slower of `cp` with `sync` ({copying:.3g} s) and SHA-256 on all cores ({hashing:.3g} s)"
    yield within(work, ours, reference, max(copying, hashing), 1.3)
    return ours


def put(bench: Bench) -> Iterator[Row]:
    files, dvc = _weights(bench, 256), bench.of_peers("dvc")

    def dvc_add() -> float:
        project = bench.fresh("copy")
        bench.run(dvc, "init", "--no-scm", cwd=project)
        for option, value in (("check_update", "false"), ("site_cache_dir", bench.fresh("dvc-cache"))):
            bench.run(dvc, "config", f"core.{option}", value, cwd=project)
        copies = [shutil.copy(file, project) for file in files]
        os.sync()
        return bench.run(dvc, "add", *copies, cwd=project)

    ours = yield from _putting(bench, "`put`, 1 GiB in four files", files)
    yield within("the same", ours, "`dvc add`", *bench.medians(dvc_add), 1)
    yield from _putting(bench, "`put`, 1 GiB in one file", _weights(bench, 1024, parts=1))
    for name in ("stored", "copy"):
        bench.fresh(name)


def hashing(bench: Bench) -> Iterator[Row]:
    files, stored = _weights(bench, 1024), bench.ledger("copy")
    bench.run(EVIDENCE, "put", *files, "--ledger", stored)
    bench.run(EVIDENCE, "verify", stored)  # `put` goes past the page cache, in which the others find their files
    pin = EVIDENCE, "pin", files[0].parent, "--ledger"
    pinning, verifying, openssl, signing = bench.medians(
        lambda: bench.run(*pin, bench.ledger("pinned")),
        partial(bench.run, EVIDENCE, "verify", stored),
        partial(bench.run, "openssl", "dgst", "-sha256", *files),
        partial(bench.run, bench.of_peers("python"), HERE / "peer.py", "model_signing", files[0].parent),
    )
    _require_recorded(bench.folder / "pinned", files)
    yield within("`pin`, a 4 GiB folder", pinning, "`openssl dgst -sha256`", openssl, 1)
    yield within("the same", pinning, "model-signing's `hashing.hash`, in a process of its own", signing, 1)
    yield memory("the same", bench.peak_mb(*pin, bench.ledger("pinned")))
    yield within("`verify`, 4 GiB of objects", verifying, "`openssl dgst -sha256`", openssl, 1)
    yield memory("the same", bench.peak_mb(EVIDENCE, "verify", stored))
