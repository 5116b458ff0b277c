"""How a load tool's result is described: tables of fact, path and unit, and the few steps that no table can hold."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from collectors.parsers.results.aggregations import Location
from collectors.parsers.results.load_tools.level import Level
from collectors.parsers.results.load_tools.printed import Table


class At(NamedTuple):
    """Keys joined by dots. Of several paths parted by spaces, the first that has a value is taken."""

    paths: str
    unit: str = ""
    """As the tool writes it. A `unit` that the file states beside the value comes first."""


class Printed(NamedTuple):
    """A tool's table on the console."""

    claims: Callable[[Table], bool]
    keys: Mapping[str, str] = {}
    """The tool's own key for a row, where that is not vLLM's."""


class Rows(NamedTuple):
    """A tool's other file, with one line for each request."""

    claims: Callable[[dict[str, Any]], bool]
    summarise: Callable[[Level], None]
    start: Callable[[dict[str, Any]], object]
    """When a request started. That of the first line tells the benchmark, however far its file has grown."""


def _one_level(result: dict[str, Any]) -> Mapping[str, Location]:
    return {"": ()}


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    claims: Callable[[dict[str, Any]], bool]
    """Whether a JSON object can be read as its result."""
    marks: Sequence[re.Pattern[str]]
    """What the start of a file must have to be taken for its result unasked."""
    texts: Mapping[str, str]
    """Sought in each level, and then at the top."""
    usual: Mapping[str, At]
    """Figures whose absence is worth a note."""
    optional: Mapping[str, At]
    finish: Callable[[Level], None]
    """Checks what the tables found, and adds the `derived` facts."""
    date: str = ""
    """The path of the time when a level ended."""
    derived: Sequence[str] = ()
    latencies: Mapping[str, At] = field(default_factory=dict)
    """Each is an object of statistics."""
    flat_latencies: Mapping[str, str] = field(default_factory=dict)
    """For a tool that writes keys such as `p99_ttft_ms`: its word for each latency."""
    levels: Callable[[dict[str, Any]], Mapping[str, Location]] = _one_level
    printed: Printed | None = None
    rows: Rows | None = None
    same_in_every_form: Sequence[str] = ()
    """Figures by which the forms of one benchmark are known for copies."""
    version: int = 1

    @property
    def has_levels(self) -> bool:
        return self.levels is not _one_level
