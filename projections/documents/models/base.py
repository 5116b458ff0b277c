"""The base of the documents' models."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Part(BaseModel):
    """A document, or an object in one. Fields stand in written order, and one with a default may be absent."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)

    def as_json(self) -> dict[str, Any]:
        """The JSON that it was read from. An absent key stays absent, and a null stays null."""
        return self.model_dump(by_alias=True, exclude_unset=True)
