"""Handing a candidate's evidence to an auditor."""

import json
import subprocess
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import CANDIDATE, EVIDENCE, FIRST_RELEASE, Bench
from benchmarks.engine_logs import production_log
from benchmarks.rows import Row, within

MEGABYTES = 100


def bundle(bench: Bench) -> Iterator[Row]:
    log, release = production_log(bench.fresh("bundled") / "vllm.log", MEGABYTES), bench.first_release()
    ours, theirs = log.with_name("ours.zip"), log.with_name("theirs.zip")
    commands = _bundling(bench, EVIDENCE, log, ours), _bundling(bench, release, log, theirs)
    now, then = bench.medians(*(partial(bench.run, *command) for command in commands))

    bench.run(release, "verify", ours)
    with zipfile.ZipFile(ours) as archive:
        if log.stat().st_size not in (member.file_size for member in archive.infolist()):
            raise SystemExit("the bundle does not hold the log")
    listed = subprocess.run([*commands[0], "--dry-run", "--json"], capture_output=True, check=True).stdout
    if len(json.loads(listed)["identifiers"]["addresses"]) < 100:
        raise SystemExit("`bundle` did not list the addresses of the log's clients")

    reference = f"release {FIRST_RELEASE}"
    yield within(f"`bundle` with a production log of {MEGABYTES} MB", now, reference, then, 0.25)
    size, earlier = ours.stat().st_size, theirs.stat().st_size
    measured = f"{size / earlier:.2f} times its size ({size / 1e6:.3g} MB)"
    yield Row("the same", reference, measured, "at most 1.1", size <= 1.1 * earlier)


def _bundling(bench: Bench, evidence: Path, log: Path, out: Path) -> list[str | Path]:
    bench.run(*bench.collecting(name := f"bundled-{out.stem}", f"log={log}", evidence))
    return [evidence, "bundle", CANDIDATE, "--out", out, "--ledger", bench.folder / name]
