"""The shape of each document that we write. Their JSON Schemas are generated from these models."""

from pydantic import BaseModel

from ledger.schemas.dsse import Envelope
from projections.documents.models.gates import Gates
from projections.documents.models.statement import Statement

MODELS: dict[str, type[BaseModel]] = {
    "gates.json": Gates,
    "statement.json": Statement,
    "envelope.json": Envelope,
}
