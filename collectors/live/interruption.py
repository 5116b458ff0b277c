"""Ctrl-C, SIGTERM and a closed terminal stop a run only while it waits, never while it commits or cleans up."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_LAG_S = 0.5


class Interrupted(KeyboardInterrupt):
    pass


class Interruption:
    def __init__(self, reaches_servers: bool = False) -> None:
        self.reaches_servers = reaches_servers
        """A scheduler signals every process of a job, where a terminal signals only ours."""
        self.requested = False
        self.untouched_until = math.inf
        """By the monotonic clock, until when no signal can have reached a server."""
        self._waiting = False

    @contextmanager
    def caught(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():  # no other thread may set a handler
            yield
            return
        numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, self._request) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Raises Interrupted, at once if a signal came earlier."""
        try:
            self._waiting = True
            if self.requested:
                raise Interrupted
            yield
        finally:
            self._waiting = False

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Inside `allowed`, for work that must not be left half done. A signal takes effect when it ends."""
        was_waiting, self._waiting = self._waiting, False
        yield
        self._waiting = was_waiting
        if was_waiting and self.requested:
            self._waiting = False
            raise Interrupted

    def await_signal(self) -> None:
        """Inside `allowed`, before a server is blamed: the signal that ended it may still be on its way to us."""
        if self.reaches_servers:
            time.sleep(_LAG_S)

    def _request(self, number: int, frame: FrameType | None) -> None:
        self.requested = True
        if self.reaches_servers:
            self.untouched_until = min(self.untouched_until, time.monotonic() - _LAG_S)
        if self._waiting:
            self._waiting = False
            raise Interrupted
