"""Every sampler, run beside one server."""

import threading
import time
from collections.abc import Callable, Sequence

from pydantic import JsonValue

from collectors.live.samplers import host, machine, nvml
from collectors.live.samplers.sampler import Opener, Peaks, is_local
from collectors.live.samplers.track import Track, statement_of
from collectors.live.servers.server import Server

# A new sampler is one module, and one line here. Of several for one role, the first that starts is used.
SAMPLERS: Sequence[Opener] = (
    nvml.GpuSampler,
    host.HostSampler,
)


class Recorder:
    """`write` is given a role and whole CSV lines, the header first: from any thread, but one call at a time."""

    def __init__(self, server: Server, write: Callable[[str, bytes], None], interval_s: float = 0.5) -> None:
        self._server, self._write, self._interval_s = server, write, interval_s
        self._writing = threading.Lock()
        self._tracks: dict[str, Track] = {}
        self._statements: dict[str, None] = {}
        self._local = False

    def start(self) -> None:
        """Returns once the first samples are written."""
        self._local, started = is_local(self._server), time.monotonic()
        for role in dict.fromkeys(opener.role for opener in SAMPLERS):
            self._open([opener for opener in SAMPLERS if opener.role == role])
        for track in self._tracks.values():
            track.wait(started)

    def stop(self) -> None:
        """Nothing is written after it returns. Safe at any time, and more than once."""
        for track in self._tracks.values():
            track.stop()

    def peaks_since(self, monotonic: float) -> Peaks:
        """Takes one more sample, so that the shortest stretch has one. The count is that of the slower sampler."""
        asked = time.monotonic()
        for track in self._tracks.values():
            track.ask()
        counts, peaks = [], {}
        for role, track in self._tracks.items():
            answered = track.wait(asked)
            count, peak = track.peak_since(monotonic)
            counts.append(count)
            peaks[role] = peak if answered else None
        return Peaks(min(counts, default=0), peaks.get("host"), peaks.get("gpu"))

    def latest(self) -> Peaks:
        """The memory in the last samples, for showing progress. It takes none itself."""
        held = {role: track.latest() for role, track in list(self._tracks.items())}
        return Peaks(1, held.get("host"), held.get("gpu"))

    def latest_watts(self) -> float | None:
        return self._tracks["gpu"].latest_watts() if "gpu" in self._tracks else None

    def devices(self) -> list[int]:
        """The NVML indexes of the server's GPUs. Empty where they cannot be told from the others."""
        return self._tracks["gpu"].sampler.devices() if "gpu" in self._tracks else []

    def statements(self) -> list[str]:
        """What was not measured, and why."""
        statements = list(self._statements)
        if "gpu" in self._tracks and not self.devices():
            advice = "list them in `gpus`, and let no script pick others"
            statements.append(f"no GPU counts: which ones the server used could not be told; {advice}")
        return statements

    def machine(self) -> dict[str, JsonValue]:
        """Empty where the server is not known to be on this machine."""
        return machine.describe() if self._local or is_local(self._server) else {}

    def _open(self, openers: Sequence[Opener]) -> None:
        """Why one did not start is said only if none did."""
        refusals = []
        for open_sampler in openers:
            try:
                sampler = open_sampler(self._server, self._say)
            except Exception as error:
                refusals.append(statement_of(error, "a sampler did not start"))
            else:
                self._tracks[sampler.role] = Track(sampler, self._write_in_turn, self._say, self._interval_s)
                return
        for refusal in refusals:
            self._say(refusal)

    def _say(self, statement: str) -> None:
        self._statements.setdefault(statement)

    def _write_in_turn(self, role: str, lines: bytes) -> None:
        with self._writing:
            self._write(role, lines)
