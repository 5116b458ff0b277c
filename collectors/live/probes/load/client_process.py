"""Starting the process that makes one level of load, and hearing from it."""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from collectors.live.probes.attempt import Record
from collectors.live.probes.load.job import DRAIN, Job

_POLL_S = 0.1
_CANCEL_S = 10
_SAMPLE_EVERY_S = (0.25, 2.0)  # a scrape takes the server's time, so they thin out as a level goes on


class ClientProcess:
    def __init__(self, process: "subprocess.Popen[bytes]", orders: IO[bytes]) -> None:
        self._process, self._orders = process, orders
        self._heard: queue.SimpleQueue[Record | bytes] = queue.SimpleQueue()
        self._kill_at: float | None = None
        self._ended = threading.Event()

    @classmethod
    @contextmanager
    def started(cls, job: Job, sample: Callable[[], Record]) -> Iterator["ClientProcess"]:
        """The job goes through a pipe, as it may hold a key. If this process dies, that pipe's end stops the load."""
        command = [sys.executable, "-P", "-m", __package__]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        assert process.stdin and process.stdout
        self = cls(process, process.stdin)
        try:
            threading.Thread(target=self._listen, args=[process.stdout], daemon=True).start()
            threading.Thread(target=self._sample, args=[sample], daemon=True).start()
            self._tell(job.model_dump_json().encode() + b"\n")
            yield self
        finally:
            self._ended.set()
            self.cancel()
            process.kill()
            process.wait()

    def lines(self) -> Iterator[Record | None]:
        """Until the process ends. None comes when there has been nothing for a moment."""
        while True:
            if self._kill_at and time.monotonic() > self._kill_at:
                self._process.kill()
            try:
                heard = self._heard.get(timeout=_POLL_S)
            except queue.Empty:
                yield None
                continue
            if isinstance(heard, bytes) and not heard.endswith(b"\n"):
                return
            yield json.loads(heard) if isinstance(heard, bytes) else heard

    def drain(self) -> None:
        self._tell(DRAIN)

    def cancel(self) -> None:
        self._kill_at = self._kill_at or time.monotonic() + _CANCEL_S
        with suppress(BrokenPipeError):
            self._orders.close()

    def _tell(self, order: bytes) -> None:
        if not self._orders.closed:
            with suppress(BrokenPipeError):
                self._orders.write(order)
                self._orders.flush()

    def _listen(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                self._heard.put(line)
        self._heard.put(b"")

    def _sample(self, sample: Callable[[], Record]) -> None:
        began, (least, most) = time.monotonic(), _SAMPLE_EVERY_S
        while not self._ended.wait(min(max((time.monotonic() - began) / 4, least), most)):
            self._heard.put(sample())
