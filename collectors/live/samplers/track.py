"""One sampler at work in a thread of its own, so that one that is slow or stuck holds up nothing else."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from collectors.live.samplers.sampler import Sample, Sampler, Say, Unmeasurable
from collectors.parsers.telemetry.host_series import peak_gib

PATIENCE_S = 5.0


class _Taken(NamedTuple):
    began: float
    held_mib: Mapping[int, int | None]


class Track:
    def __init__(self, sampler: Sampler, write: Callable[[str, bytes], None], say: Say, interval_s: float) -> None:
        self.sampler, self._write, self._say, self._interval_s = sampler, write, say, interval_s
        self._header = ", ".join(["timestamp", *sampler.columns]) + "\n"
        self._lost = ""
        self._taken: list[_Taken] = []
        self._watts: Mapping[int, float] = {}
        self._asked = self._stopping = False
        self._open = True
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name=f"{sampler.role} sampler", daemon=True)
        self._thread.start()

    def ask(self) -> None:
        """For a sample now, besides those on the schedule."""
        with self._changed:
            self._asked = True
            self._changed.notify_all()

    def wait(self, asked: float) -> bool:
        """Whether a sample that began no earlier than `asked` came in good time."""

        def answered() -> bool:
            return bool(self._taken) and self._taken[-1].began >= asked

        with self._changed:
            self._changed.wait_for(lambda: answered() or self._stopping, PATIENCE_S)
            return answered() or self._stopping

    def peak_since(self, monotonic: float) -> tuple[int, float | None]:
        """How many samples were read, and the most GiB in one. A sample that failed may have held more."""
        with self._changed:
            stretch = [taken for taken in self._taken if taken.began >= monotonic]
        devices = self.sampler.devices()
        totals = [_total(taken.held_mib, devices) for taken in stretch]
        read = [total for total in totals if total is not None]
        samples = sum(bool(taken.held_mib) for taken in stretch)
        return samples, peak_gib(max(read)) if read and len(read) == len(totals) else None

    def latest(self) -> float | None:
        total = _total(self._taken[-1].held_mib, self.sampler.devices()) if self._taken else None
        return None if total is None else peak_gib(total)

    def latest_watts(self) -> float | None:
        """Of all the server's devices, unless the sampler has stalled."""
        devices, watts = self.sampler.devices(), self._watts
        is_fresh = bool(self._taken) and time.monotonic() - self._taken[-1].began < PATIENCE_S
        return (
            round(sum(watts[each] for each in devices), 2)
            if is_fresh and devices and watts.keys() >= {*devices}
            else None
        )

    def stop(self) -> None:
        with self._changed:
            if not self._open:
                return
            self._stopping = True
            self._changed.notify_all()
        self._thread.join(PATIENCE_S)
        with self._changed:
            # A series that simply ended early would show no gap.
            if self._thread.is_alive():
                self._say(f"the {self.sampler.role} sampler stopped answering")
                self._record(self.sampler.hole)
                self._taken.append(_Taken(time.monotonic(), {}))
            elif self._lost:
                self._record(Sample())
            self._open = False

    def _run(self) -> None:
        due = time.monotonic()
        while self._is_time(due):
            began = time.monotonic()
            sample = self._sample()
            ended = time.monotonic()
            with self._changed:
                self._record(sample)
                self._watts = sample.watts
                self._taken.append(_Taken(began, sample.held_mib if ended - began < PATIENCE_S else {}))
                self._changed.notify_all()
            if due <= ended:
                # Turns that were missed are not made up.
                due += ((ended - due) // self._interval_s + 1) * self._interval_s
        with suppress(Exception):
            self.sampler.close()

    def _is_time(self, due: float) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._asked or self._stopping, due - time.monotonic())
            self._asked = False
            return not self._stopping

    def _sample(self) -> Sample:
        try:
            return self.sampler.sample()
        except Exception as error:
            self._say(statement_of(error, f"a {self.sampler.role} sample failed"))
            return self.sampler.hole

    def _record(self, sample: Sample) -> None:
        if not self._open or not (lines := self._lost + _lines(sample)):
            return
        try:
            self._write(self.sampler.role, (self._header + lines).encode())
            self._header = self._lost = ""
        except Exception as error:
            self._say(statement_of(error, f"a {self.sampler.role} sample was not saved"))
            self._lost = self._lost or _lines(self.sampler.hole)


def statement_of(error: Exception, failure: str) -> str:
    """A library's own message may name a host or a path, so only its kind is told."""
    return str(error) if isinstance(error, Unmeasurable) else f"{failure}: {type(error).__name__}"


def _total(held_mib: Mapping[int, int | None], devices: list[int]) -> int | None:
    parts = [held_mib.get(device) for device in devices]
    return sum(filter(None, parts)) if parts and None not in parts else None


def _lines(sample: Sample) -> str:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return "".join(", ".join([now, *row]) + "\n" for row in sample.rows)
