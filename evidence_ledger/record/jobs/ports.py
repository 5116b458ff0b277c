"""Keeping jobs on one node off each other's ports. A server binds its port minutes after it was chosen, and vLLM
would share one that is taken."""

import errno
import socket
from collections.abc import Iterable
from contextlib import ExitStack


def reserve(held: ExitStack, ports: Iterable[int]) -> bool:
    """All of them until `held` closes, or none. Linux frees an abstract socket's name however its process ends."""
    with ExitStack() as taken:
        for port in sorted(set(ports)):
            try:
                taken.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0evidence-ledger/port/{port}")
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                return False
        held.enter_context(taken.pop_all())
    return True
