from types import SimpleNamespace

import pytest

from collectors.parsers.formats import layout_of
from ledger.events.excerpts import StoredLine
from ledger.events.facts import Citation, Fact
from projections.report.passages import Passages
from projections.report.screening import Screen


@pytest.mark.parametrize(
    ("format", "places", "cited"),
    [
        ("prometheus", "7 8 9", "[17, 4]"),
        ("nvidia-smi", "1 7 8 9", "[17, 4]"),
        ("host-samples", "1 7 8 9", "[17, 4]"),
        ("jsonl", "7 8 9", "[2 items]"),
        ("probe", "7 8 9", "[2 items]"),
        ("of-a-later-release", "7 8 9", "[withheld]"),
    ],
)
def test_lines_are_shown_as_their_format_lays_them_out(format, places, cited):
    stored = SimpleNamespace(
        layout=layout_of, lines=lambda ref, numbers, is_log: {n: StoredLine("[17, 4]") for n in numbers if n <= 9}
    )
    fact = Fact(name="a.b", value=4, citations=[Citation(line=9)])
    rows = Passages(stored, Screen([]), None, format, [fact]).of(fact)
    assert [row.place for row in rows] == places.split()
    assert [row.text for row in rows if row.cited] == [cited]
