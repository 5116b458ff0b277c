"""Our speed beside each reference, measured in the same run: python -m benchmarks.compare [WORK...]

It needs Linux and about 12 GB of disk, and exits 1 if an aim is missed.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.bench import HERE, Bench
from benchmarks.rows import print_rows
from benchmarks.works import bundles, commands, deep, documents, events, logs, objects, results

WORKS = {
    work.__name__: work
    for work in (
        events.verify,
        deep.deep,
        events.append,
        events.append_one,
        objects.put,
        objects.hashing,
        results.gpu_samples,
        results.detailed_result,
        logs.production_logs,
        bundles.bundle,
        logs.restarts,
        commands.one_candidate,
        commands.fleet,
        commands.start,
        commands.first_release,
        documents.project,
        documents.sweep,
        documents.shared_recipe,
    )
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
        return print_rows(row for name in options.works or WORKS for row in WORKS[name](bench))


if __name__ == "__main__":
    sys.exit(main())
