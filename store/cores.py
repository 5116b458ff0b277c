"""Spreading work over the machine's cores. Results come in the items' order."""

import os
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """How many processes can work at once. A process with threads cannot safely fork, and a worker has one."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" and threading.active_count() == 1 else 1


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


def in_processes(work: Callable[[T], R], items: Sequence[T], least: int = 16, most: int = 8) -> Generator[R]:
    """For Python's own work, where there are at `least` so many items, in at `most` so many processes.

    Workers see all that this process holds, and only results are sent. `work` must change nothing that it does not
    return, and open its own files. Raises ChildProcessError if a worker is lost.

    Workers hold this process's locks, and a traceback keeps a generator alive: close it if you may stop early.
    """
    if len(items) < least or (count := min(cores(), len(items), most)) < 2:
        yield from map(work, items)
        return
    from store.workers import results

    yield from results(work, items, count)
