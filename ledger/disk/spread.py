"""Work on many stored files, shared out among the machine's cores by their sizes."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ledger import limits
from store.cores import in_processes

T = TypeVar("T")
R = TypeVar("R")


def spread(
    work: Callable[[T], R], items: Sequence[T], size_of: Callable[[T], int], share: int = limits.MIB, most: int = 8
) -> list[R]:
    """In the items' order. A worker takes about `share` bytes at a time, and fewer than that start no worker.

    The default suits parsing. The largest go first, so that no core is left with one at the end.
    """
    sizes, shares, room = list(map(size_of, items)), list[list[int]](), 0
    for at in sorted(range(len(items)), key=lambda at: -sizes[at]):
        if room <= 0:
            shares.append([])
            room = share
        shares[-1].append(at)
        room -= sizes[at]
    parts = in_processes(lambda part: {at: work(items[at]) for at in part}, shares, least=2, most=most)
    results = {at: result for part in parts for at, result in part.items()}
    return [results[at] for at in range(len(items))]
