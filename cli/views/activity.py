"""A line on the terminal that shows long work getting on. Short work, and a pipe, see nothing."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from store import progress

_QUIET_S = 1.0
_EVERY_S = 0.2


class _Line:
    def __init__(self) -> None:
        self._done: Counter[str] = Counter()
        self._next, self._shown, self._lock = time.monotonic() + _QUIET_S, False, threading.Lock()

    def advance(self, unit: progress.Unit, amount: int) -> None:
        with self._lock:
            self._done[unit] += amount
            if (now := time.monotonic()) >= self._next:
                parts = {
                    f"{self._done['events']:,} events": "events",
                    f"{self._done['bytes'] / 2**30:.2f} GiB": "bytes",
                }
                self._write("working: " + ", ".join(text for text, unit in parts.items() if self._done[unit]))
                self._next, self._shown = now + _EVERY_S, True

    def clear(self) -> None:
        with self._lock:
            if self._shown:
                self._write("")
            self._shown = False

    def _write(self, text: str) -> None:
        sys.stderr.write(f"\x1b[K{text}\r")
        sys.stderr.flush()


_line: _Line | None = None


@contextmanager
def shown() -> Iterator[None]:
    global _line
    if not sys.stderr.isatty():
        yield
        return
    _line = _Line()
    progress.listeners.append(_line.advance)
    try:
        yield
    finally:
        progress.listeners.remove(_line.advance)
        clear()


def clear() -> None:
    """Before anything else is printed."""
    if _line:
        _line.clear()
