import json
import shutil
from unittest import mock

import pytest

from ledger.disk.folder import LedgerFolder
from ledger.verify.verification import verified_history
from projections.documents import catalog
from projections.documents.gate_document import GateDocument
from tests.support.shared_data import FIXTURES
from tests.support.workspace import CANDIDATE, good_log


@pytest.fixture
def two_plans(workspace):
    workspace.plan(candidate=f'{CANDIDATE}[candidates.b]\nmodel = "org/other"\n')
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.plan(candidate='model = "org/third"', name="second")
    return workspace


@pytest.fixture
def gate_documents():
    """Gives the plan of each gate document that has been built since it was last called."""
    with mock.patch.object(GateDocument, "of", autospec=True, side_effect=GateDocument.of) as built:

        def plans():
            found = [next(iter(call.args[1].values())).plan.name for call in built.call_args_list]
            built.reset_mock()
            return found

        yield plans


def test_a_plans_gate_document_is_built_once_for_all_of_its_documents(two_plans, gate_documents):
    two_plans.run("project", "--out", "out")
    assert gate_documents() == ["second", "trial"]


def test_a_plans_packet_is_built_once_for_all_the_candidates_of_a_bundle(two_plans, gate_documents):
    two_plans.run("bundle", "trial/a", "trial/b", "--dry-run")
    assert gate_documents() == ["trial"]


def test_explain_builds_only_the_plan_that_the_path_names(two_plans, gate_documents):
    two_plans.run("project", "--out", "out")
    gate_documents()
    told = two_plans.run("explain", "out/trial/gates.json", "/candidates/a/verdict", "--json").json
    assert (told["value"], gate_documents()) == ("qualified", ["trial"])


@pytest.mark.parametrize("options", [[], ["--strict"]])
def test_explain_follows_a_packet_of_either_dialect_even_once_it_is_renamed(two_plans, options):
    two_plans.run("project", "--out", "out", *options)
    shutil.copy(two_plans.folder / "out/trial/packet.json", two_plans.folder / "moved.json")
    packet = json.loads((two_plans.folder / "moved.json").read_bytes())
    pointer = "/targets/a/verdict" if isinstance(packet["targets"], dict) else "/targets/0/verdict"
    for path in ("out/trial/packet.json", "moved.json"):
        told = two_plans.run("explain", path, pointer, "--json").json
        assert (told["value"], told["agrees"]) == ("qualified", True)


@pytest.mark.parametrize("name", ["format-1", "live-run"])
def test_a_path_gives_the_same_document_as_the_whole_projection(name):
    history = verified_history(LedgerFolder(FIXTURES / name))
    whole = catalog.project(history)
    files = whole.files()
    assert {path.rpartition("/")[2] for path in files} <= catalog.FILE_NAMES
    for path in whole.documents:
        assert catalog.project_for(history, f"/results/{path}").files()[path] == files[path]
