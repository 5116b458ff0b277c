"""Work that is repeated beside a run."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def repeated(work: Callable[[], object]) -> Iterator[None]:
    """While the block lasts: each second at first, then after a tenth of the time so far, and at least every 30 s."""
    done, began = threading.Event(), time.monotonic()

    def keep_up() -> None:
        while not done.wait(min(max((time.monotonic() - began) / 10, 1), 30)):
            work()

    thread = threading.Thread(target=keep_up, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
