"""Handing runs to jobs: each gets a key that may record that run and nothing else."""

from collections.abc import Sequence
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.events.bodies.runs import RunStarted
from ledger.events.bodies.trust import Job, JobsSubmitted
from ledger.state.trust import job_origin
from ledger.tlog.note import VerifierKey
from ledger.write.commit import Commit

_JOBS_PER_EVENT = 2048
"""Under half of what a body can hold."""


class Submitted(NamedTuple):
    run: str
    key: VerifierKey
    private: Ed25519PrivateKey


def submit(commit: Commit, starts: Sequence[RunStarted]) -> list[Submitted]:
    """From this commit on, each run keeps its candidate from qualifying until its job completes it."""
    privates = [Ed25519PrivateKey.generate() for _ in starts]
    publics = zip(starts, (private.public_key().public_bytes_raw() for private in privates), strict=True)
    keys = [VerifierKey(job_origin(commit.origin, start.candidate, public), public) for start, public in publics]
    jobs = [Job(key=str(key), candidate=start.candidate) for key, start in zip(keys, starts, strict=True)]
    for first in range(0, len(jobs), _JOBS_PER_EVENT):
        commit.add(JobsSubmitted(jobs=jobs[first : first + _JOBS_PER_EVENT]))
    return [
        Submitted(commit.add(start.changed(job=str(key))), key, private)
        for start, key, private in zip(starts, keys, privates, strict=True)
    ]
