"""A review as it is written, in TOML or JSON, with errors that name the key."""

import io
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import AfterValidator, StringConstraints, ValidationError

from collectors import text
from collectors.parsers.results import json_values
from collectors.privacy.credentials import mask_text
from collectors.reviews import published_shape
from ledger import limits
from ledger.errors import InputError, LimitError, nearest
from ledger.events.bodies.reviews import Severity
from ledger.model import Model, Name

MOST_BYTES = limits.BODY_BYTES // 2

Given = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Prose = Annotated[Given, AfterValidator(lambda prose: mask_text(prose))]


class WrittenFinding(Model):
    id: Name | None = None
    severity: Severity
    classification: Prose
    finding: Prose
    concrete_input_or_state: Prose | None = None
    wrong_result_if_ignored: Prose | None = None
    references: list[Given] = []
    disposition: Prose | None = None


class WrittenProbe(Model):
    axis: Prose
    concrete_input_or_state: Prose
    wrong_result: Prose | None = None
    classification: Prose
    result: Prose | None = None
    references: list[Given] = []


class WrittenReview(Model):
    plan: Given | None = None
    candidates: list[Given] = []
    implementer: Prose
    reviewer: Prose
    scope: Prose | None = None
    supersedes: Given | None = None
    findings: list[WrittenFinding] = []
    breakage_probes: list[WrittenProbe] = []
    advisory_priors: list[Prose] = []
    reviewed: list[Given] = []
    primary_sources: list[Given] = []
    notes: dict[str, Any] = {}


class ReviewFile(NamedTuple):
    written: WrittenReview
    places: Mapping[str, str]
    """Where the file has a key under another name, as a review in the published shape does."""

    def place(self, key: str, *within: object) -> str:
        return ".".join(map(str, (self.places.get(key, key), *within)))


_TABLES: dict[Any, type[Model]] = {"findings": WrittenFinding, "breakage_probes": WrittenProbe}
_MESSAGES = {
    "missing": "this key is required",
    "model_type": "it must be a table",
    "dict_type": "it must be a table",
    "string_too_short": "it must not be blank",
    "string_pattern_mismatch": "an id is letters, digits, `.`, `_` and `-`, and starts with a letter or digit",
}


def load(path: Path) -> ReviewFile:
    with path.open("rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise LimitError(f"it is larger than the limit of {MOST_BYTES // 1024:,} KiB: make several reviews of it")
    content = "".join(text.decode(io.BytesIO(data)))
    is_json = path.suffix.lower() == ".json" or content.lstrip().startswith("{")
    try:
        document = json_values.load(content, "a file holds one review") if is_json else tomllib.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None
    if not isinstance(document, dict):
        raise InputError("it must be a table")
    review, places = published_shape.reshaped(document)
    try:
        return ReviewFile(WrittenReview.model_validate(review), places)
    except ValidationError as error:
        raise InputError(_describe(error, places)) from None


def _describe(error: ValidationError, places: Mapping[str, str]) -> str:
    # A misspelt key also shows as a missing one, and is the better thing to be told.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    location = [*map(str, problem["loc"])]
    match problem["type"]:
        case "extra_forbidden" if location[1:]:
            message = f"unknown key; {nearest(location[-1], _TABLES[location[0]].model_fields)}"
        case "extra_forbidden":
            known = [*WrittenReview.model_fields, *published_shape.NOTED]
            message = f"unknown key; {nearest(location[-1], known)}, and keys of your own go under `notes`"
        case "literal_error":
            choices = get_args(Severity)
            message = f"it must be one of {', '.join(choices)}; {nearest(str(problem['input'])[:100], choices)}"
        case other:
            message = _MESSAGES.get(other) or problem["msg"].replace("Input should", "it must")
    return f"{'.'.join([places.get(location[0], location[0]), *location[1:]])}: {message}" if location else message
