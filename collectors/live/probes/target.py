"""What a probe is told of the server and the run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from collectors.live.interruption import Interruption
from collectors.live.probes.attempt import AttemptError, Record
from collectors.live.samplers.sampler import Peaks
from ledger.plan.draws import Draws

if TYPE_CHECKING:
    from collectors.parsers.records.load_record import Reading


@dataclass(frozen=True)
class Target:
    url: str
    """Without a trailing `/` or `/v1`."""
    model: str
    """The name that requests must give."""
    context_tokens: int | None
    api_key: str | None
    secrets: Sequence[str]
    """Literal credentials, which no record may hold."""
    launched_at: float | None
    """On the clock of `time.monotonic`. None for a server that was already running."""
    peaks_since: Callable[[float], Peaks]
    plan_folder: Path
    inputs: Mapping[str, bytes]
    """The files that the probe names, as they were frozen with the plan."""
    interruption: Interruption
    mark: Path
    """What the programs that a probe starts are known by, should this process be killed."""
    is_serving: Callable[[], bool]
    surroundings: Callable[[], Record]
    """A sample of the server's counters, the host's CPU time and the GPUs' power. Any thread may take one."""
    show_load: Callable[["Reading"], None]
    """Told of each line that a load probe has added."""
    reference: bytes | None = None
    """For a drift probe: the stored record to compare with. Without one, it makes a recording of its own."""
    draws: Draws = field(default_factory=Draws.unstamped)
    overhear: Callable[[str], None] = lambda said: None
    """Told what the server said of the failure that the next line holds. It may repeat a prompt, and is not stored."""

    @property
    def credentials(self) -> list[str]:
        return [*self.secrets, *filter(None, [self.api_key])]

    def outcome(self, failure: AttemptError | None) -> Record:
        """What a record keeps of it."""
        if not failure:
            return {"passed": True}
        self.overhear(failure.complaint)
        return {"passed": False, "cause": failure.cause, "detail": failure.detail}
