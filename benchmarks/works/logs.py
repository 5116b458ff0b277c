"""A server's log from production: a long one, and one with many restarts."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import CANDIDATE, EVIDENCE, FIRST_RELEASE, Bench, Word
from benchmarks.engine_logs import production_log
from benchmarks.rows import Row, memory, within
from evidence_ledger import Ledger

SIZES = {"100 MB": 100, "1 GB": 1000}
STARTS = 100
_MB_A_START = 1
_CACHE = "engine.kv_cache_tokens"


def production_logs(bench: Bench) -> Iterator[Row]:
    release = bench.first_release()
    for size, megabytes in SIZES.items():
        log = production_log(bench.fresh("logs") / "vllm.log", megabytes)
        theirs, ours = bench.medians(*(partial(_timed, bench, each, log) for each in (release, EVIDENCE)))
        _require_starts(bench.folder / "collected", 1)
        yield within(f"`collect`, a production log of {size}", ours, f"release {FIRST_RELEASE}", theirs, 0.33)
        yield memory("the same", bench.peak_mb(*bench.collecting("collected", f"log={log}")), 100)
    for name in ("logs", "collected"):
        bench.fresh(name)


def _timed(bench: Bench, evidence: Path, log: Path) -> float:
    return bench.run(*bench.collecting("collected", f"log={log}", evidence))


def restarts(bench: Bench) -> Iterator[Row]:
    ledgers = [_restarted(bench, starts) for starts in (STARTS, STARTS // 10)]
    commands: dict[str, tuple[Word, ...]] = {
        "verify --deep": ("verify", "--deep"),
        "explain": ("explain", CANDIDATE, _CACHE, "--ledger"),
        "report": ("report", "--out", "report.html", "--ledger"),
    }
    for name, words in commands.items():
        many, few = bench.medians(*(partial(bench.run, EVIDENCE, *words, ledger) for ledger in ledgers))
        work = f"`{name}`, a log of {STARTS} starts in {STARTS * _MB_A_START} MB"
        yield within(work, many, "the same with a tenth of both", few, 10)


def _restarted(bench: Bench, starts: int) -> Path:
    log = production_log(bench.fresh("logs") / "vllm.log", starts * _MB_A_START, starts=starts)
    bench.run(*bench.collecting(name := f"restarts-{starts}", f"log={log}"))
    _require_starts(bench.folder / name, starts)
    return bench.folder / name


def _require_starts(ledger: Path, starts: int) -> None:
    bodies = (event.body for event in Ledger(ledger).events("facts.observed"))
    if (found := sum(fact["name"] == _CACHE for body in bodies for fact in body["facts"])) != starts:
        raise SystemExit(f"{found} of the log's {starts} starts gave the size of their cache")
