"""The shape of each document that we write. Their JSON Schemas are generated from these models."""

from pydantic import BaseModel

from projections.documents.models.gates import Gates

MODELS: dict[str, type[BaseModel]] = {
    "gates.json": Gates,
}
