"""The samplers' share of one core at 2 Hz: python -m benchmarks.samplers [--container NAME]

It exits 1 if a share is 2% or more. Without a GPU, NVML's stand-in is used, which needs gcc.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import psutil
import pynvml

from collectors.live.samplers import machine
from collectors.live.samplers.recorder import Recorder
from collectors.live.servers.server import Server

BUDGET = 0.02
BYSTANDERS = 300
STAND_IN_GPUS = 4

# An API server, an engine and four workers, each with 256 MiB and 64 threads, as a tensor-parallel vLLM is laid out.
SERVER = """
import os, threading
if not os.fork():
    for _ in range(4):
        if not os.fork():
            break
held = b"x" * 2**28
for _ in range(64):
    threading.Thread(target=threading.Event().wait).start()
os.write(1, b"up\\n")
"""
SERVER_PROCESSES = 6
# Idle processes, and five new ones a second, since a process costs most when it is first seen.
CROWD = f"for each in $(seq {BYSTANDERS}); do sleep 86400 & done; echo up; while sleep 0.2; do :; done"


@dataclass
class Watched:
    """As much of a server as the samplers ask for."""

    pid: int | None
    docker: Any = None
    mode = "launched"

    def root_pid(self) -> int | None:
        return self.pid

    def container(self) -> Any:
        return self.docker

    def gpus(self) -> None:
        return None


@contextmanager
def running(command: list[str], lines: int) -> Iterator[int]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            assert process.stdout
            for _ in range(lines):
                process.stdout.readline()
            yield process.pid
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def provide_gpus(stack: ExitStack) -> str:
    try:
        pynvml.nvmlInit()
        return f"{pynvml.nvmlDeviceGetCount()} GPUs through the real NVML"
    except pynvml.NVMLError:
        import pytest

        from tests.support.services.nvml_stand_in import NvmlStandIn

    stand_in = NvmlStandIn(Path(stack.enter_context(tempfile.TemporaryDirectory())) / "driver")
    stand_in.install(stack.enter_context(pytest.MonkeyPatch.context()))
    for _ in range(STAND_IN_GPUS):
        stand_in.add_gpu(pids=os.getpid())
    return f"{STAND_IN_GPUS} GPUs of the NVML stand-in"


def measure(name: str, server: Watched, seconds: float) -> bool:
    """All of this process's CPU time counts, from before the first sample. Docker's daemon is not in it."""
    lines: Counter[str] = Counter()
    with tempfile.TemporaryFile(buffering=0) as series:

        def write(role: str, data: bytes) -> None:
            series.write(data)
            lines[role] += data.count(b"\n")

        recorder = Recorder(cast(Server, server), write)
        began, cpu = time.monotonic(), time.process_time()
        recorder.start()
        time.sleep(seconds)
        recorder.stop()
        share = (time.process_time() - cpu) / (time.monotonic() - began)
    rows = " and ".join(f"{count - 1} {role} rows" for role, count in sorted(lines.items()))
    peaks = recorder.peaks_since(began)
    print(f"{name}: {share:.2%} of one core; {rows} in {seconds:g} s; peak RAM {peaks.ram_gib} GiB")
    if peaks.ram_gib is None:
        print("samples failed, so the share proves nothing:", *recorder.statements(), sep="\n  ")
    return share < BUDGET and peaks.ram_gib is not None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--container", help="a running container of the engine that DOCKER_HOST names")
    options = parser.parse_args()
    with ExitStack() as stack:
        gpus = provide_gpus(stack)
        stack.enter_context(running(["sh", "-c", CROWD], 1))
        root = stack.enter_context(running([sys.executable, "-c", SERVER], SERVER_PROCESSES))
        servers = {f"a tree of {SERVER_PROCESSES} processes": Watched(root)}
        if options.container:
            import docker

            container = docker.from_env().containers.get(options.container)
            servers["a container"] = Watched(container.attrs["State"]["Pid"], container)
        hardware = "{cpu}, {cpu_count} CPUs, {ram_gib} GiB, {os} {arch}".format_map(machine.describe())
        print(f"{hardware}; {len(psutil.pids())} processes; {gpus}")
        within_budget = [measure(name, server, options.seconds) for name, server in servers.items()]
    return 0 if all(within_budget) else 1


if __name__ == "__main__":
    sys.exit(main())
