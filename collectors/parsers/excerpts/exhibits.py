"""The exhibit for a fact of any format."""

from typing import BinaryIO

from collectors.parsers.excerpts import load, recorded, selected
from ledger.errors import InputError
from ledger.events.exhibits import Exhibit, Question
from ledger.plan.benchmarks import BENCHMARKS

_BY_FORMAT = {
    "probe": recorded.of_probe,
    "drift": recorded.of_drift,
    "load": load.of_load,
    **dict.fromkeys(BENCHMARKS, load.of_load_tool),
}


def exhibit(stream: BinaryIO, question: Question) -> Exhibit | None:
    """None where there is nothing to add to the fact's citations, or the file is not as this release reads it."""
    find = selected.of_selected if question.selector else _BY_FORMAT.get(question.reading.parser.name)
    try:
        return find(stream, question) if find else None
    except (InputError, ValueError, LookupError, RecursionError):
        return None
