"""Storing, pinning and verifying large files."""

import os
import shutil
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from benchmarks.bench import EVIDENCE, Bench
from benchmarks.rows import Row, memory, unaimed, within


@cache
def _weights(bench: Bench, mib_each: int) -> list[Path]:
    folder = bench.fresh(f"weights-{mib_each}")
    (folder / "config.json").write_text("{}")
    paths = [folder / f"model-{part}.safetensors" for part in range(4)]
    for path in paths:
        with path.open("wb") as file:
            file.writelines(os.urandom(2**20) for _ in range(mib_each))
    return paths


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
