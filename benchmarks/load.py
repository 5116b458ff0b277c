"""The load probe beside `vllm bench serve`, against a loopback server whose timings are known.

python -m benchmarks.load [--vllm FOLDER]. It exits 1 if an aim is missed.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import EVIDENCE, Bench
from benchmarks.rows import Row, print_rows
from tests.support.real_vllm import ENVIRONMENT, snapshot
from tests.support.timed import timed_server, truth_of
from tests.support.workspace import MODEL

STREAMS, TTFT_MS, TPOT_MS, INPUT_TOKENS, OUTPUT_TOKENS = 256, 50, 20, 256, 100
FEW, MANY = STREAMS, 8 * STREAMS
PLAN = """
name = "bench"
candidates.a = {{ model = "{model}", url = "{url}" }}
gates.whole.require = ["load.failed == 0"]
[probes.load]
kind = "load"
concurrency = [{streams}]
requests = {requests}
input_tokens = {input}
output_tokens = {output}
"""


class Measured(NamedTuple):
    ttft_ms: float
    true_ttft_ms: float
    """From when the server had read a request to when it wrote the first token."""
    cpu_s: float
    chunks: int


def our_command(bench: Bench, url: str, streams: int, requests: int, output: int) -> list[str | Path]:
    plan = bench.folder / "plan.toml"
    plan.write_text(
        PLAN.format(model=MODEL, url=url, streams=streams, requests=requests, input=INPUT_TOKENS, output=output)
    )
    return [EVIDENCE, "run", plan, "--ledger", bench.ledger("ledger")]


def our_fact(bench: Bench, name: str) -> float:
    command = [EVIDENCE, "explain", "a", name, "--json", "--ledger", bench.folder / "ledger"]
    return float(json.loads(subprocess.check_output(command))["facts"][0]["value"])


def measure(bench: Bench, command: Callable[[str], list[str | Path]], ttft_ms: Callable[[], float]) -> Measured:
    """The CPU time is that of the client's whole process tree."""
    with timed_server("--ttft-ms", TTFT_MS, "--tpot-ms", TPOT_MS) as url:
        words, before = command(url), resource.getrusage(resource.RUSAGE_CHILDREN)
        bench.run(*words)
        after, truth = resource.getrusage(resource.RUSAGE_CHILDREN), truth_of(url)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Measured(ttft_ms(), statistics.median(truth["ttft_ms"]), cpu_s, truth["chunks"])


def ours(bench: Bench, requests: int) -> Measured:
    return measure(
        bench,
        lambda url: our_command(bench, url, STREAMS, requests, OUTPUT_TOKENS),
        lambda: our_fact(bench, f"load.c{STREAMS}.ttft_ms.p50"),
    )


def theirs(bench: Bench, requests: int) -> Measured:
    tokenizer = snapshot()
    options = (
        f"--model {MODEL} --dataset-name random --random-input-len {INPUT_TOKENS} --random-output-len {OUTPUT_TOKENS} "
        f"--ignore-eos --max-concurrency {STREAMS} --num-prompts {requests} --num-warmups {STREAMS} --disable-tqdm "
        "--save-result --result-filename result.json"
    ).split()
    return measure(
        bench,
        lambda url: [bench.peers / "bin/vllm", "bench", "serve", "--base-url", url, "--tokenizer", tokenizer, *options],
        lambda: float(json.loads((bench.folder / "result.json").read_bytes())["median_ttft_ms"]),
    )


def streams(bench: Bench) -> Iterator[Row]:
    """The CPU for a chunk is what more requests add, so that neither client pays for its start."""
    rounds = [[(client(bench, FEW), client(bench, MANY)) for client in (ours, theirs)] for _ in range(bench.rounds)]
    (our_error, our_cpu), (their_error, their_cpu) = (
        (
            statistics.median(abs(many.ttft_ms / many.true_ttft_ms - 1) for _, many in runs),
            statistics.median((many.cpu_s - few.cpu_s) / (many.chunks - few.chunks) for few, many in runs),
        )
        for runs in zip(*rounds, strict=True)
    )
    work, peer = f"median TTFT at {STREAMS} streams", "`vllm bench serve`"
    yield Row(work, "the server's own clock", f"off by {our_error:.1%}", "at most 10%", our_error <= 0.1)
    measured = f"{our_error / their_error:.2f} times its error of {their_error:.1%}"
    yield Row("the same", peer, measured, "under 1", our_error < their_error)
    measured = f"{our_cpu / their_cpu:.2f} times its CPU: {our_cpu * 1e6:.0f} µs"
    yield Row("a chunk, at as many streams", peer, measured, "at most 1", our_cpu <= their_cpu)


def memory(bench: Bench) -> Iterator[Row]:
    with timed_server("--ttft-ms", 50, "--tpot-ms", 10) as url:
        peak = bench.peak_mb(*our_command(bench, url, 64, 100_000, 4))
    passed = our_fact(bench, "load.c64.passed")
    yield Row("100,000 requests", "", f"{peak:.0f} MB, and {passed:,.0f} passed", "under 200 MB", peak < 200)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vllm", type=Path, default=Path("/opt/evidence-test-vllm"), help="as .ci/install-vllm makes")
    parser.add_argument("--rounds", type=int, default=3, help="how many times to take the median of")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(ENVIRONMENT, EVIDENCE_HOME=f"{scratch}/home")
        bench = Bench(Path(scratch), options.vllm.absolute(), options.rounds)
        return print_rows(row for work in (streams, memory) for row in work(bench))


if __name__ == "__main__":
    sys.exit(main())
