"""Spreading work over the machine's cores. Results come in the items' order."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_ITEMS_WORTH_FORKING = 16
_MOST_PROCESSES = 8


def in_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """For hashing and copying files, which leave the interpreter free."""
    if len(items) < 2:
        return list(map(work, items))
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor()
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """For Python's own work, at some thousands of events an item. A process with threads cannot safely fork."""
    if len(items) < _ITEMS_WORTH_FORKING or sys.platform != "linux" or threading.active_count() > 1:
        yield from map(work, items)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(
        min(len(os.sched_getaffinity(0)), _MOST_PROCESSES), get_context("fork"), _end_with_parent
    )
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """A worker holds its parent's locks, so it must not outlive one that was killed. Ctrl-C is the parent's to take."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
