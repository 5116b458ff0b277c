"""What operations return: the model of a command's `--json`, and whether what was asked holds."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Outcome = Literal["holds", "failed", "inconclusive"]


class Output(BaseModel):
    """A key whose field has a default is absent unless it was given. Docstrings go into the published schemas."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, validate_by_name=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_unset=True)


def failed_if(problems: object) -> Outcome:
    return "failed" if problems else "holds"
