"""Commands on one candidate, in a small ledger and in a large one."""

import itertools
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import EVIDENCE, FIRST_RELEASE, FIXTURES, Bench
from benchmarks.ledgers import campaign, million
from benchmarks.rows import Row, unaimed, within
from collectors.ingest.asserted_runs import add_asserted_run
from collectors.ingest.observation import observe
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.base import File
from ledger.index.index import open_index
from ledger.plan.sources import Scope
from ledger.write import creation
from ledger.write.writer import Writer

_LIBRARIES_ALONE = """
import gc, os
gc.disable()
os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
import blake3, click, hashlib, json, pydantic, rfc8785, sqlite3
import cryptography.hazmat.primitives.asymmetric.ed25519
pydantic.create_model("One", field=(int, ...))
gc.freeze()
"""


def one_candidate(bench: Bench) -> Iterator[Row]:
    yield from _one_among(bench, "1,000,000 events", million(bench), campaign(bench, "small", 0), 2)


def fleet(bench: Bench) -> Iterator[Row]:
    ledgers = [_with_jobs(bench, jobs) for jobs in (1000, 0)]
    yield from _one_among(bench, "1,000 jobs' logs", ledgers[0], ledgers[1], 1.5)


def _with_jobs(bench: Bench, jobs: int) -> Path:
    """In a git repository. Each job has recorded a failed start of another candidate, under one delegating key."""
    path, home = campaign(bench, f"jobs-{jobs}/evidence", 0), Home(bench.folder / f"runner-{jobs}")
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


def start(bench: Bench) -> Iterator[Row]:
    ours, theirs = bench.medians(
        partial(bench.run, EVIDENCE, "--help"), partial(bench.run, sys.executable, "-c", "import click"), times=7
    )
    yield within("`evidence --help`", ours, '`python -c "import click"`', theirs, 2.5)


def first_release(bench: Bench) -> Iterator[Row]:
    """That release has no `status`, so both commands are held to its `gates`, on a ledger that it wrote."""
    earlier = bench.first_release()
    ledger = bench.ledger("first-release", earlier)
    bench.run(earlier, "plan", FIXTURES / "plan.toml", "--ledger", ledger)
    files = f"log={FIXTURES}/cache-256m.log", f"bench={FIXTURES}/bench.json"
    bench.run(earlier, "collect", "cache-256m", *files, "--ledger", ledger)
    commands = (earlier, "gates"), (EVIDENCE, "gates"), (EVIDENCE, "status")
    contenders = [partial(bench.run, *command, "cache-256m", "--ledger", ledger) for command in commands]
    contenders.append(partial(bench.run, sys.executable, "-c", _LIBRARIES_ALONE))
    for contender in contenders:  # builds each index, and `gates` exits 0 only if the candidate has qualified
        contender()
    theirs, gates, status, libraries = bench.medians(*contenders, times=7)
    reference = f"`gates` of release {FIRST_RELEASE}"
    yield within("`gates` for one candidate", gates, reference, theirs, 0.5)
    yield within("`status` for one candidate", status, reference, theirs, 0.5)
    yield unaimed("the libraries that both load, with one model and none of our code", libraries, reference, theirs)
