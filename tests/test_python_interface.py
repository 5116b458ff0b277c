import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import evidence_ledger
from evidence_ledger import Ledger, LedgerError
from ledger import strict_json
from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.workspace import files_under, good_log


def test_what_is_appended_is_read_back_and_verifies(workspace):
    ledger = Ledger(workspace.ledger)
    body = {"v": 2, "salt": "mine", "text": "é\u2028\t\n", "clock_ns": 2**62}
    first = ledger.append("x.note", body)
    more = ledger.extend(("x.metric", {"step": step}) for step in range(3))
    assert [(event.id, event.body) for event in ledger.events("x.note")] == [(first, body)]
    assert [event.id for event in ledger.events("x.m*")] == more
    assert [event.index for event in ledger.events()] == [0, 1, 2, 3, 4]
    workspace.run("verify", "--trust", ledger.owner)


def test_objects_come_back_exactly(workspace):
    ledger, data = Ledger(workspace.ledger), bytes(range(256))
    digest = ledger.put(workspace.folder / workspace.write(data))
    assert ledger.read(digest) == ledger.read(digest[:15]) == data
    workspace.object_path(digest).write_bytes(b"other")
    with pytest.raises(LedgerError, match="do not hash"):
        ledger.read(digest)


def test_reading_while_appending_ends(workspace):
    ledger = Ledger(workspace.ledger)
    for event in ledger.events():
        ledger.append("x.seen", {"id": event.id})
    assert len(list(ledger.events())) == 2


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("run.retracted", {}),
        ("x.Upper", {}),
        ("x.note\n", {}),
        ("x.note", []),
        ("x.note", {"a": float("nan")}),
        ("x.note", {1: "a", "1": "b"}),
        ("x.note", {"a": b"bytes"}),
        ("x.note", {"a": "\ud800"}),
        ("x.note", {"\ud800": 1}),
        ("x.note", {"a": 10**5000}),
        ("x.note", {"a": "x" * 2**20}),
    ],
    ids=range(11),
)
def test_a_bad_event_raises_and_takes_its_batch_with_it(workspace, kind, body):
    before = files_under(workspace.ledger)
    with pytest.raises(LedgerError):
        Ledger(workspace.ledger).extend([("x.fine", {}), (kind, body)])
    assert files_under(workspace.ledger) == before


def test_every_failure_is_a_ledger_error(workspace):
    with pytest.raises(LedgerError, match="not a ledger"):
        Ledger(workspace.folder)
    with pytest.raises(LedgerError, match="No such file"):
        Ledger(workspace.ledger).put(workspace.folder / "absent")


def test_the_manuals_example_runs_and_the_manual_names_everything_public(tmp_path, monkeypatch, capsys):
    page = (REPOSITORY / "docs" / "python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    printed = capsys.readouterr().out
    assert "x.ambient {'celsius': 21.5}" in printed
    assert printed == re.search(r"```text\n(.*?)```", page, re.DOTALL)[1]
    public = [*evidence_ledger.__all__, *(name for name in vars(Ledger) if not name.startswith("_"))]
    assert [name for name in public if name not in page] == []


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)))
def test_any_json_value_is_stored_so_that_it_reads_back_the_same(value):
    stored = strict_json.dumps(value)
    assert b"\n" not in stored
    assert repr(strict_json.loads(stored.decode())) == repr(value)


def test_an_event_that_is_no_pair_is_refused(workspace):
    with pytest.raises(LedgerError, match="pair"):
        Ledger(workspace.ledger).extend(["x.note"])


def test_facts_gives_the_rows_of_export(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 11})
    rows = Ledger(workspace.ledger).facts("trial")
    assert rows == workspace.run("export", "--json").json["facts"]
    assert [row["value"] for row in rows if row["fact"] == "score.value"] == [11]
