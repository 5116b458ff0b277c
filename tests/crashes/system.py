"""Standing between the product and the system calls that change files, and killing real processes."""

import errno
import os
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from unittest import mock

WRITES = ("write", "pwrite")
SYNCS = ("fsync", "fdatasync")
_PATIENCE_S = 120
_ON_DESCRIPTORS = (*WRITES, *SYNCS, "writev", "ftruncate")
_ON_PATHS = ("open", "mkdir", "replace", "rename", "link", "truncate", "unlink", "remove", "rmdir")


@dataclass(frozen=True)
class Call:
    number: int
    name: str
    path: str
    arguments: tuple
    real: Callable

    def __str__(self):
        return f"call {self.number}, {self.name} of {self.path}"

    def make(self):
        return self.real(*self.arguments)

    def make_half(self):
        descriptor, data, *offset = self.arguments
        return self.real(descriptor, data[: (len(data) + 1) // 2], *offset)

    def make_rest(self, written):
        descriptor, data, *offset = self.arguments
        return self.real(descriptor, data[written:], *(each + written for each in offset))

    def fail(self, number):
        raise OSError(number, os.strerror(number), *([self.path] if self.name in _ON_PATHS else []))


@contextmanager
def intercepted(handle):
    """`handle` is given each call, one at a time, and returns its result. Yields the calls so far."""
    calls, paths, turn = [], {}, threading.Lock()

    def stand_in(name, real, *arguments, **options):
        with turn:
            path = paths.get(arguments[0], "a stream") if name in _ON_DESCRIPTORS else str(arguments[0])
            calls.append(Call(len(calls), name, path, arguments, partial(real, **options)))
            result = handle(calls[-1])
            if name == "open":
                paths[result] = path
            return result

    names = [name for name in (*_ON_DESCRIPTORS, *_ON_PATHS) if hasattr(os, name)]
    with mock.patch.multiple(os, **{name: partial(stand_in, name, getattr(os, name)) for name in names}):
        yield calls


def io_error(at, call):
    return call.fail(errno.EIO) if call.number == at else call.make()


def full_disk(at, call):
    """A write takes the last of the room. Whatever needs room after that fails too, the cleaning up included."""
    if call.number == at and call.name in WRITES:
        return call.make_half()
    if call.number == at or (call.number > at and call.name in WRITES):
        call.fail(errno.ENOSPC)
    return call.make()


def lost_disk(at, call):
    """Leaves the files as a kill would, in a process that lives on."""
    return call.fail(errno.EIO) if call.number >= at else call.make()


def kill(at, call):
    if call.number == at:
        if call.name in WRITES:
            call.make_half()
        os.kill(os.getpid(), signal.SIGKILL)
    return call.make()


def left_by_kills(work, look, wanted=lambda call: True):
    """By call, what `look` sees where a kill would strike: before it, or in the middle of a write.

    A kill leaves the files as they are at that moment, so one attempt shows what all of them would leave.
    """
    seen = []

    def noting(call):
        written = call.make_half() if call.name in WRITES else None
        if wanted(call):
            seen.append((call, look()))
        return call.make() if written is None else written + call.make_rest(written)

    with intercepted(noting):
        work()
    return seen


def forked(work):
    """Starts `work` in a child, and returns its process id. It exits with 0 unless `work` raises."""
    if child := os.fork():
        return child
    try:
        signal.alarm(_PATIENCE_S)  # so that it ends, whatever becomes of the test
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
