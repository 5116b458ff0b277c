"""Forked processes that take one item after another. None outlives the work, or the process that started it."""

import gc
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn, TypeVar

from store import progress

T = TypeVar("T")
R = TypeVar("R")

_LOST = "a worker process ended before its work was done, as when memory runs out: `taskset` gives it fewer cores"


def results(work: Callable[[T], R], items: Sequence[T], count: int) -> Iterator[R]:
    """An item that raises in a worker is done again here, so it raises just what it would on one core."""
    with ExitStack() as stack:
        idle = _start(count, lambda at: work(items[at]), stack)
        if not idle:
            yield from map(work, items)
            return
        waiting = iter(range(len(items)))
        busy: dict[Connection, int] = {}
        done: dict[int, list[R]] = {}
        for at, item in enumerate(items):
            try:
                while True:
                    while idle and (following := next(waiting, None)) is not None:
                        idle[-1].send(following)
                        busy[idle.pop()] = following
                    if at in done:
                        break
                    ready = wait(busy)
                    for worker in [each for each in busy if each in ready]:
                        done[busy.pop(worker)] = _receive(worker)
                        idle.append(worker)
            except (EOFError, OSError):
                raise ChildProcessError(_LOST) from None
            yield from done.pop(at) or [work(item)]


def _receive(worker: Connection) -> list[Any]:
    """The item's result, or nothing if it raised."""
    result, advances = worker.recv()
    for unit, amount in advances.items():
        progress.advance(unit, amount)
    return list(result)


def _start(count: int, work: Callable[[int], object], stack: ExitStack) -> list[Connection]:
    """As many as the system allows. Ctrl-C is this process's to take, so it stays blocked in them."""
    workers = []
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with suppress(OSError):
            held, watched = map(stack.enter_context, Pipe())
            for _ in range(count):
                ours, theirs = map(stack.enter_context, Pipe())
                if not (pid := os.fork()):
                    _serve(work, theirs, held, watched)
                stack.callback(_end, pid)
                theirs.close()
                workers.append(ours)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return workers


def _end(pid: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # a program that embeds us may reap its children itself
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _serve(work: Callable[[int], object], parent: Connection, held: Connection, watched: Connection) -> NoReturn:
    def end_with_parent() -> None:
        """A worker holds its parent's locks, so it must not outlive one that was killed."""
        wait([watched])
        os._exit(1)

    try:
        gc.freeze()  # a collection would copy every page of the parent's, and clean up what is the parent's to clean
        held.close()
        threading.Thread(target=end_with_parent, daemon=True).start()
        advances: Counter[progress.Unit] = Counter()
        progress.listeners[:] = [lambda unit, amount: advances.update({unit: amount})]
        while True:
            at, result = parent.recv(), []
            with suppress(Exception):
                result.append(work(at))
            parent.send((result, advances))
            advances.clear()
    finally:
        os._exit(1)
