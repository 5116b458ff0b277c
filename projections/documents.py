"""Every document that a ledger gives, by its path under the output folder."""

from ledger.history import Entry, History
from projections import privacy
from projections.gate_document import GateDocument
from projections.trace import Traced, files_of

NAMES = ("gates",)


def documents(history: History) -> dict[str, Traced]:
    gates = GateDocument(history, privacy.published)
    return {
        f"{plan}/gates.json": gates.of(
            {name: Entry(revisions[-1], name) for name in revisions[-1].body.plan.candidates}
        )
        for plan, revisions in sorted(history.plans.items())
    }


def files(history: History) -> dict[str, bytes]:
    """The documents and their traces."""
    return {
        name: data for path, document in documents(history).items() for name, data in files_of(path, document).items()
    }
