"""Documents by their path under the output folder, and why others are left out."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from projections.judge.trace import Traced, files_of


@dataclass(frozen=True)
class Projection:
    documents: dict[str, Traced] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """By path, why a document or a part of it cannot be written truthfully."""
    models: dict[str, type[BaseModel]] = field(default_factory=dict)
    """By path, the model that a document or a trace must follow."""

    def include(self, other: "Projection", folder: str = "") -> None:
        self.documents.update({folder + path: document for path, document in other.documents.items()})
        self.left_out.update({folder + path: reasons for path, reasons in other.left_out.items() if reasons})
        self.models.update({folder + path: model for path, model in other.models.items()})

    def files(self) -> dict[str, bytes]:
        """The documents and their traces. If one strays from its model, that is our fault, and this raises."""
        files = {name: data for path, each in self.documents.items() for name, data in files_of(path, each).items()}
        for path, model in self.models.items():
            model.model_validate_json(files[path])
        return files
