"""When requests are sent: as soon as a stream is free, or at Poisson arrivals.

Unmeasured requests come before and after the measured ones, which would otherwise meet a server that is half idle.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from itertools import accumulate

from collectors.live.probes.attempt import Record
from collectors.live.probes.load.bodies import Body
from ledger import limits
from ledger.plan.load import ramp_requests
from ledger.plan.probes import Load

_START_GAP_S = 0.002  # between streams, so that the client's own burst is not taken for the server's time
_ARRIVALS_AT_ONCE = 32
_FAILURES_ENDING_WARMUP = 8

Exchange = Callable[[Body, str, float], Awaitable[bool]]


class Arrivals:
    def __init__(self, probe: Load, bodies: Iterator[Body], exchange: Exchange) -> None:
        self._probe, self._bodies, self._exchange = probe, bodies, exchange
        self.draining = asyncio.Event()
        self._answered = asyncio.Event()
        self._unsent, self._open, self._failures = probe.requests, 0, 0
        self._clocks: list[tuple[float, float]] = []

    def use(self) -> Record:
        """The client's CPU time, from the first measured request to the end of the last."""
        first, last = self._clocks or [(0, 0), (0, 0)]
        return {
            "line": "client",
            "cpu_us": round((last[0] - first[0]) * 1e6),
            "wall_us": round((last[1] - first[1]) * 1e6),
        }

    async def closed_loop(self, streams: int) -> None:
        more_warmup = iter(range(self._probe.warmup - streams))

        async def stream() -> None:
            await self._send("warmup")
            while next(more_warmup, None) is not None and not self.draining.is_set():
                await self._send("warmup")
            while self._unsent and not self.draining.is_set():
                await self._send("measured")
            if self._open and not self.draining.is_set():
                await self._send("cooldown")

        began = time.monotonic()
        async with asyncio.TaskGroup() as group:
            for at in range(streams):
                await _until(began + at * _START_GAP_S, self._answered)
                group.create_task(stream())

    async def poisson(self, rate: float) -> None:
        await self._send("warmup")  # alone, so that a slow first answer leaves no queue behind
        self._answered.clear()
        room = asyncio.Semaphore(limits.LOAD_STREAMS)
        async with asyncio.TaskGroup() as group:
            for at, (due, phase) in enumerate(self._schedule(rate)):
                body = next(self._bodies)
                await _until(due, self.draining)
                if at % _ARRIVALS_AT_ONCE == 0:
                    await asyncio.sleep(0)
                await room.acquire()
                if self.draining.is_set():
                    return
                group.create_task(self._send(phase, body, due)).add_done_callback(lambda _: room.release())

    def _schedule(self, rate: float) -> Iterator[tuple[float, str]]:
        """The measured gaps are scaled to the rate, since by chance 200 may come a tenth too slowly."""
        gaps = [random.expovariate(rate) for _ in range(self._probe.requests)]
        scale, due = len(gaps) / rate / sum(gaps), time.monotonic()
        for sent in range(ramp_requests(self._probe)):
            if self._answered.is_set() and sent >= self._probe.warmup:
                break
            yield due, "warmup"
            due += random.expovariate(rate)
        *offsets, whole = accumulate(gaps, initial=0.0)
        yield from ((due + scale * offset, "measured") for offset in offsets)
        due += scale * whole
        for _ in range(ramp_requests(self._probe)):
            yield due, "cooldown"
            due += random.expovariate(rate)

    async def _send(self, phase: str, body: Body | None = None, due: float | None = None) -> None:
        due, is_measured = due or time.monotonic(), phase == "measured"
        if is_measured:
            self._unsent, self._open = self._unsent - 1, self._open + 1
            self._clocks = self._clocks or [(time.process_time(), time.monotonic())] * 2
        is_answered = await self._exchange(body or next(self._bodies), phase, due)
        self._failures += not is_answered
        if is_answered or self._failures >= _FAILURES_ENDING_WARMUP:
            self._answered.set()
        if is_measured:
            self._open -= 1
            self._clocks[1] = time.process_time(), time.monotonic()
            if not self._unsent and not self._open:
                self.draining.set()


async def _until(moment: float, sooner: asyncio.Event) -> None:
    """The loop's timers count whole milliseconds, and may come early."""
    while (left := moment - time.monotonic()) > 0 and not sooner.is_set():
        with suppress(TimeoutError):
            async with asyncio.timeout(max(left, 0.001)):
                await sooner.wait()
