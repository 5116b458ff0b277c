"""Reading an outside document that may have more keys than we know, and saying where it has the wrong shape."""

from pydantic import BaseModel, ConfigDict, ValidationError

from ledger.events.bodies.documents import Discrepancy


class Open(BaseModel):
    """A model with no unions in it, so that the place of an error is a path through the document."""

    model_config = ConfigDict(extra="allow", frozen=True, strict=True, defer_build=True)


def misshapen(error: ValidationError, under: str = "") -> list[Discrepancy]:
    words = {"missing": "this key is required", "model_type": "it must be an object"}
    return [
        Discrepancy(
            pointer=under + "".join(f"/{step}" for step in problem["loc"]),
            message=words.get(problem["type"]) or problem["msg"].replace("Input should", "it must"),
        )
        for problem in error.errors()
    ]
