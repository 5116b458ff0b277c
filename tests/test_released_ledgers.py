"""Ledgers that were written once, and must open in every release."""

import pytest

from ledger.events.bodies import KINDS
from tests.support.shared_data import FIXTURES
from tests.support.workspace import Workspace, files_under


@pytest.mark.parametrize("name", ["format-1", "live-run"])
def test_it_verifies_and_gives_the_same_documents(tmp_path, name):
    auditor, ledger = Workspace(tmp_path), FIXTURES / name
    before = files_under(ledger)
    auditor.run("verify", ledger, "--trust", (FIXTURES / f"{name}.key").read_text())
    auditor.run("project", "--ledger", ledger, "--out", "out")
    assert files_under(auditor.folder / "out") == files_under(FIXTURES / f"{name}-documents")
    assert files_under(ledger) == before


def test_the_sample_of_format_1_has_every_kind_and_a_body_that_is_erased(tmp_path):
    events = Workspace(tmp_path).run("log", "--ledger", FIXTURES / "format-1", "--json").json["events"]
    assert {event["kind"] for event in events} == {*KINDS, "x.note"}
    assert [event["kind"] for event in events if event["body"] is None] == ["x.note"]
