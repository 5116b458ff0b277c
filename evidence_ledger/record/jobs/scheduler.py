"""All that is asked of a scheduler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ledger.errors import LedgerError


class SchedulerError(LedgerError):
    """It refused, or did not answer. That says nothing of any job."""


@dataclass(frozen=True)
class Job:
    candidate: str
    tag: str
    """What `Scheduler.jobs` lists it under, so that it is found even if nobody learnt its id."""
    script: str
    folder: Path
    output: Path
    environment: Mapping[str, str]
    after: Sequence[str] = ()
    """The ids of the jobs that must end first, in whatever way."""


@dataclass(frozen=True)
class Listed:
    id: str
    state: str
    """In the scheduler's own words."""
    is_over: bool
    has_succeeded: bool
    has_failed: bool
    """By itself, and not by being stopped."""


class Scheduler(Protocol):
    title: str

    def options(self, candidate: str) -> list[str]:
        """Those that the plan gives to this candidate's jobs. The scheduler is not asked."""

    def check(self, job: Job) -> list[str]:
        """Raise InputError if it would not be taken, and return any warnings. Nothing is submitted."""

    def submit(self, job: Job) -> str:
        """Returns its id. It is started at most once, and sees only the GPUs that it is given."""

    def jobs(self) -> dict[str, Listed]:
        """This user's, by tag. One that has ended may be forgotten."""

    def cancelling(self, ids: Sequence[str]) -> str:
        """The command for it."""
