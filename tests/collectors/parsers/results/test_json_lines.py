import pytest

from collectors.parsers.results.json_lines import FORMAT
from ledger.errors import InputError

ROWS = '{"model": "m", "ok": true, "ms": 5}\n\n{"ok": true, "ms": 9}\n{"ok": true, "ms": 7}\n'
SELECTORS = {
    "model": "$[0].model",
    "last": "$[-1].ms",
    "slowest": ("$[*].ms", "max"),
    "failures": ("$[?@.ok==false]", "count"),
}


def test_a_citation_has_the_line_and_the_place_in_the_row(read):
    outcome = read(FORMAT, ROWS, **SELECTORS)
    assert outcome.values == {"model": "m", "last": 7, "slowest": 9, "failures": 0}
    assert outcome.cited["slowest"] == [{"line": 3, "pointer": "/ms"}]
    assert outcome.cited["failures"] == [{"line": 1, "last_line": 4}]


def test_many_matches_are_cited_together(read):
    assert read(FORMAT, "{}\n" + '{"a": 1}\n' * 70, x=("$..a", "sum")).cited["x"] == [{"line": 2, "last_line": 71}]
    assert read(FORMAT, f'{{}}\n{{"a": {[1] * 70}}}', x=("$..a[*]", "sum")).cited["x"] == [{"line": 2, "pointer": "/a"}]


@pytest.mark.parametrize(
    "content",
    [ROWS.rstrip(), ROWS.replace("\n", "\r\n").encode("utf-16"), ROWS.replace("\n{", "\n\ufeff{") + " \n"],
    ids=["no last line end", "PowerShell", "joined files"],
)
def test_another_way_of_saving_changes_nothing(read, content):
    assert read(FORMAT, content, **SELECTORS).reading == read(FORMAT, ROWS, **SELECTORS).reading


def test_wherever_the_last_row_is_cut_only_a_fixed_row_gives_facts(read):
    last = '{"ok": false, "ms": 1200}'
    for length in range(1, len(last)):
        outcome = read(FORMAT, ROWS + last[:length], **SELECTORS)
        assert outcome.values == {"model": "m"}
        assert "line 5 is cut off" in outcome.notes
        assert "failures is absent" in outcome.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "empty"),
        ('{}\n{"a" 1}\n{}\n', "line 2, column 6"),
        ('{}\n{"a": 1, "a": 2}', "line 2: .*repeated"),
        ('{\n  "a": 1\n}\n', 'use the format "json"'),
        ("{}{}\n", "a line of its own"),
    ],
)
def test_a_bad_row_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(FORMAT, content)
