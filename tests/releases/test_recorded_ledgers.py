"""Ledgers that were written once, and must open in every release."""

import json
from contextlib import nullcontext

import pytest

from ledger.events.bodies import KINDS
from tests.support.releases import next_parsers
from tests.support.shared_data import FIXTURES
from tests.support.workspace import Workspace, files_under


@pytest.mark.parametrize("parsers", [nullcontext, next_parsers], ids=["these parsers", "every parser raised"])
@pytest.mark.parametrize("name", ["format-1", "live-run"])
def test_it_verifies_and_its_documents_still_hold(tmp_path, name, parsers):
    auditor, ledger = Workspace(tmp_path), FIXTURES / name
    before = files_under(ledger)
    with parsers():
        auditor.run("verify", ledger, "--deep", "--trust", (FIXTURES / f"{name}.key").read_text())
        auditor.run("project", "--ledger", ledger, "--out", FIXTURES / f"{name}-documents", "--check")
    assert files_under(ledger) == before


@pytest.mark.parametrize("name", ["format-1", "live-run"])
def test_its_documents_lose_no_file_and_no_key(tmp_path, name):
    auditor = Workspace(tmp_path)
    auditor.run("project", "--ledger", FIXTURES / name, "--out", "out")
    written = files_under(auditor.folder / "out")
    for path, released in files_under(FIXTURES / f"{name}-documents").items():
        old, new = json.loads(released), json.loads(written[path])
        if str(path).endswith(".trace.json"):  # its own keys are the document's leaves, and a list may grow or shrink
            old, new = list(old.values()), list(new.values())
        assert keys_in(old) <= keys_in(new), path


def keys_in(node, place=""):
    if isinstance(node, list):
        return {key for item in node for key in keys_in(item, place)}
    members = node.items() if isinstance(node, dict) else ()
    return {place, *(inner for key, value in members for inner in keys_in(value, f"{place}/{key}"))}


def events_of(tmp_path, name):
    return Workspace(tmp_path).run("log", "--ledger", FIXTURES / name, "--json").json["events"]


def test_the_samples_have_every_kind_of_event_and_a_body_that_is_erased(tmp_path):
    first, fleet = events_of(tmp_path, "format-1"), events_of(tmp_path, "fleet")
    assert {event["kind"] for event in (*first, *fleet)} == {*KINDS, "x.note"}
    assert [event["kind"] for event in first if event["body"] is None] == ["x.note"]


def test_the_fleets_ledger_verifies_and_keeps_its_verdicts(tmp_path):
    auditor, ledger = Workspace(tmp_path), FIXTURES / "fleet"
    roots = ("--trust", (FIXTURES / "fleet.key").read_text(), "--tsa-root", FIXTURES / "fleet.tsa.pem")
    assert "the plan fleet came first" in auditor.run("verify", ledger, "--deep", *roots).out
    judged = auditor.run("gates", "--ledger", ledger, "--json", code=1).json["candidates"]
    assert {name: (each["verdict"], each["promoted"]) for name, each in judged.items()} == {
        "seqs-8": ("qualified", True),
        "seqs-16": ("rejected", False),
        "seqs-32": ("incomplete", False),
    }
