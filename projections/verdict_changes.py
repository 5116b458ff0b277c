"""Where two readings of one ledger's files are judged differently."""

from collections.abc import Iterator

from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from projections.judge.verdicts import assess


def verdict_changes(recorded: History, reread: History) -> Iterator[str]:
    """Another verdict, under any revision, is a change. So is a gate that would fail, or lose its pass."""
    said = set()
    for revision in recorded.revisions.values():
        for name, candidate in revision.body.plan.candidates.items():
            entry = PlannedCandidate(revision, name)
            if not recorded.holds(candidate.id) or not recorded.runs_of(entry) or entry.label in said:
                continue
            before, after = assess(recorded, entry), assess(reread, entry)
            states = {each: (gate.state, after.gates[each].state) for each, gate in before.gates.items()}
            lost = [each for each, (was, now) in states.items() if was != now and (was == "passed" or now == "failed")]
            if before.verdict != after.verdict:
                yield f"{entry.label} would be {after.verdict}, not {before.verdict}"
                said.add(entry.label)
            elif lost:
                yield f"{entry.label} would not pass {', '.join(lost)}"
                said.add(entry.label)
