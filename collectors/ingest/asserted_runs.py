"""Committing a run that is known only from files."""

from collections.abc import Sequence
from dataclasses import replace

from collectors.ingest.observation import Observation
from ledger.events.bodies.runs import RunFinished, RunStarted
from ledger.state.run import PlannedCandidate
from ledger.write.commit import Commit


def add_asserted_run(commit: Commit, entry: PlannedCandidate, observations: Sequence[Observation]) -> str:
    candidate = entry.candidate.id
    run = commit.add(RunStarted(candidate=candidate, plan=entry.revision.id, mode="asserted"))
    for observation in observations:
        commit.add(replace(observation, mode="asserted").body(run), entry.version)
    commit.add(RunFinished(candidate=candidate, run=run, status="completed"))
    return run
