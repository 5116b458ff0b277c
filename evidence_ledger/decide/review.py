"""Recording a reviewer's findings and breakage probes."""

from dataclasses import dataclass
from pathlib import Path

from collectors.reviews import recording
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output
from evidence_ledger.base.parts import CitedPlace
from ledger.events.bodies.reviews import ReviewRecorded


class CitedFile(CitedPlace):
    name: str


class ReviewOutput(Output):
    """`evidence review --json`. `blocking` has the ids of the findings that stand against promotion.

    `references` has all that is fixed to stored bytes, and `unchecked_links` the links to a commit that no pin holds.
    """

    event: str
    changed: bool
    plan: str
    candidates: list[str]
    independent: bool
    blocking: list[str]
    references: list[CitedFile]
    unchecked_links: list[str]


@dataclass(frozen=True)
class Reviewed:
    output: ReviewOutput
    body: ReviewRecorded


def review(ledger: Handle, file: Path) -> Reviewed:
    done = recording.record(ledger.writer, file)
    output = ReviewOutput(
        event=done.event,
        changed=done.changed,
        plan=done.entries[0].plan.name,
        candidates=[entry.name for entry in done.entries],
        independent=done.body.independent,
        blocking=[finding.id for finding in done.body.findings if finding.blocks],
        references=[
            CitedFile(object=str(each.file.object), **each.model_dump(exclude={"file"}, exclude_none=True))
            for each in done.body.cited
            if each.file
        ],
        unchecked_links=done.body.unchecked_links,
    )
    return Reviewed(output, done.body)
