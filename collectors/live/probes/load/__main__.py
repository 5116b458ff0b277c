"""The process that makes one level of load. It reads a job on standard input, and writes lines of the record."""

import asyncio
import gc
import json
import os
import resource
import signal
import sys
from contextlib import suppress

import aiohttp
import uvloop

from collectors.live.probes import client
from collectors.live.probes.attempt import Record
from collectors.live.probes.load.arrivals import Arrivals
from collectors.live.probes.load.bodies import bodies
from collectors.live.probes.load.exchange import Exchanges
from collectors.live.probes.load.job import Job
from collectors.live.probes.responses import Chunk
from ledger import limits

_KEEP_ALIVE_S = 2  # vLLM closes an idle connection after 5, and a request sent at that moment would be lost


def _write(line: Record) -> None:
    with suppress(BrokenPipeError):  # whoever read it has died, and the end of the input is about to say so
        os.write(sys.stdout.fileno(), json.dumps(line, separators=(",", ":")).encode() + b"\n")


async def _load(job: Job) -> None:
    tls = client.tls() if job.url.startswith("https") else True
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S, ssl=tls),
        headers=client.headers(job.api_key),
        timeout=aiohttp.ClientTimeout(total=None),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    ) as session:
        arrivals = Arrivals(job.probe, bodies(job), Exchanges(job, session, _write).make)
        is_closed_loop = job.probe.axis == "concurrency"
        work = asyncio.create_task(
            arrivals.closed_loop(int(job.level)) if is_closed_loop else arrivals.poisson(job.level)
        )
        loop, orders = asyncio.get_running_loop(), sys.stdin.fileno()

        def obey() -> None:
            arrivals.draining.set()
            if not os.read(orders, 64):
                loop.remove_reader(orders)
                work.cancel()

        loop.add_reader(orders, obey)
        with suppress(asyncio.CancelledError):
            await work
        _write(arrivals.use())


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches it through the end of its input
    job = Job.model_validate_json(sys.stdin.buffer.readline())
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = max(allowed, 2 * limits.LOAD_STREAMS)
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if most == resource.RLIM_INFINITY else min(wanted, most), most)
        )
    Chunk.model_rebuild()  # now, and not at the first token
    gc.freeze()  # a collection that walked the imports would stall every stream
    uvloop.run(_load(job))  # with the standard loop, a chunk takes two thirds more CPU


if __name__ == "__main__":
    main()
