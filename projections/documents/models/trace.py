"""`X.trace.json`, which stands beside each `X.json`."""

from typing import Literal

from pydantic import ConfigDict, Field, RootModel

from ledger.events.facts import Citation
from projections.documents.models.base import Part
from projections.documents.models.gates import EventId, Object


class Place(Citation):
    """A line, a range of lines or a JSON pointer in a stored file. Lines count from 1."""

    object: Object


class Grounds(Part):
    events: list[EventId] = Field(min_length=1)
    citations: list[Place] = Field(description="Empty for a value that was not read from a file.")
    also: str | None = Field(
        default=None,
        description="The pointer of another leaf, on all of whose events this one rests too. "
        "Only a run's part in a gate against a baseline has it.",
    )


class Constant(Part):
    """A fixed word of the document's format."""

    constant: Literal[True]


class Trace(RootModel[dict[str, Grounds | Constant]]):
    """By JSON pointer, what each leaf of a document rests on. An empty list or object is a leaf."""

    model_config = ConfigDict(strict=True, defer_build=True)
