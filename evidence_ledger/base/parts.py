"""Parts that several commands' outputs have."""

from pydantic import JsonValue

from evidence_ledger.base.output import Output


class Place(Output):
    """A line, a range of lines, a JSON pointer, or a pointer into the JSON value on one line."""

    line: int | None = None
    last_line: int | None = None
    pointer: str | None = None


class CitedPlace(Place):
    """A place in a stored object."""

    object: str


class ChangedValue(Output):
    """Null stands for a key that is not there, or that has its default."""

    key: str
    before: JsonValue
    after: JsonValue
