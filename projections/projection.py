"""Documents by their path under the output folder, and why others are left out."""

from dataclasses import dataclass, field

from projections.judge.trace import Traced, files_of


@dataclass(frozen=True)
class Projection:
    documents: dict[str, Traced] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """By path, why a document or a part of it cannot be written truthfully."""

    def include(self, other: "Projection", folder: str = "") -> None:
        self.documents.update({folder + path: document for path, document in other.documents.items()})
        self.left_out.update({folder + path: reasons for path, reasons in other.left_out.items() if reasons})

    def files(self) -> dict[str, bytes]:
        """The documents and their traces."""
        return {name: data for path, each in self.documents.items() for name, data in files_of(path, each).items()}
