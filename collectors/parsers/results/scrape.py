"""One scrape in Prometheus's text format, as a JSON value whose every series knows its line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from collectors import text
from collectors.parsers.results import json_values
from collectors.parsers.results.aggregations import Location
from ledger import limits
from ledger.errors import InputError
from ledger.events.facts import Citation

# The library's parser is quadratic in a line's length. vLLM's longest line has about 1,200 characters.
SERIES_CHARACTERS = 16_384

_NAME = re.compile(r"([A-Za-z_:][A-Za-z0-9_:]*+)[{\s]")
_SUFFIX = re.compile(r"_(bucket|count|sum|created)\Z")


@dataclass
class Scrape:
    metrics: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """For each name as the file writes it, its series: {"labels": {...}, "value": ...}."""
    cut_at: int | None = None
    incomplete: list[str] = field(default_factory=list)
    """The metrics that the cut may have taken digits or series from."""
    _lines: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def read(cls, stream: BinaryIO) -> "Scrape":
        json_values.check_size(stream)
        scrape, latest = cls(), ""
        seen: dict[tuple[str, frozenset[tuple[str, str]]], int] = {}
        for number, line in text.lines(stream):
            if not (content := line.strip()) or content.startswith("#"):
                continue
            sample = _sample(number, content)
            if not line.endswith("\n") and (sample or seen):
                scrape.cut_at = number
                latest = named[1] if (named := _NAME.match(content)) else latest
            elif sample is None:
                raise InputError(
                    f'line {number} is not a sample like name{{label="x"}} 1.5; remove it, or start it with #'
                )
            if sample:
                latest, labels, value = sample
                if (first := seen.setdefault((latest, frozenset(labels.items())), number)) != number:
                    raise InputError(f"line {number} repeats the series of line {first}; give each scrape its own file")
                scrape.metrics.setdefault(latest, []).append({"labels": labels, "value": value})
                scrape._lines.setdefault(latest, []).append(number)
        if not seen:
            raise InputError("the file has no samples")
        if scrape.cut_at:
            family = _SUFFIX.sub("", latest)
            scrape.incomplete = [name for name in scrape.metrics if _SUFFIX.sub("", name) == family]
        return scrape

    def cite(self, locations: Sequence[Location]) -> list[Citation]:
        lines = sorted({line for location in locations for line in self._lines_under(location)})
        if len(lines) > limits.CITATIONS_PER_FACT:
            return [Citation(line=lines[0], last_line=lines[-1])]
        return [Citation(line=line) for line in lines]

    def _lines_under(self, location: Location) -> list[int]:
        if not location:
            return [line for lines in self._lines.values() for line in lines]
        lines = self._lines[str(location[0])]
        return lines if len(location) == 1 else [lines[int(location[1])]]


def _sample(number: int, line: str) -> tuple[str, dict[str, str], int | float] | None:
    """Each line goes to the library alone, since its samples do not say where they came from."""
    from prometheus_client.parser import text_string_to_metric_families

    if len(line) > SERIES_CHARACTERS:
        raise InputError(f"line {number} is longer than the limit of {SERIES_CHARACTERS:,} characters for a sample")
    try:
        [family] = text_string_to_metric_families(line)
    except (ValueError, IndexError, OverflowError):
        return None
    [sample] = family.samples
    # The library takes "name1" for a sample whose value is 1.
    if len(line.split()) < 2:
        return None
    whole = isinstance(sample.value, float) and sample.value.is_integer() and abs(sample.value) < 2**53
    return sample.name, sample.labels, int(sample.value) if whole else sample.value
