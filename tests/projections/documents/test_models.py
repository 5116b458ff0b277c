import json

import pytest
from pydantic import ValidationError

from projections.documents import gate_document, qualification
from projections.documents.models.gates import Check, Gates
from projections.documents.packet import review_dialect, strict_dialect
from projections.judge import trace
from tests.support.shared_data import FIXTURES
from tests.support.workspace import good_log

GATE_FILES = sorted(FIXTURES.glob("*-documents/*/gates.json"))


@pytest.mark.parametrize("path", GATE_FILES, ids=lambda path: path.parent.name)
def test_a_released_gate_document_comes_back_byte_for_byte(path):
    text = path.read_text(encoding="utf-8")
    assert json.dumps(Gates.model_validate(json.loads(text)).as_json(), indent=2, ensure_ascii=False) + "\n" == text


@pytest.mark.parametrize("value", [None, 1, 1.0, True, 2**70, "1", "caf\udce9", [1, 1.0, {"b": None, "a": False}]])
def test_a_value_keeps_its_type_and_an_absent_key_stays_absent(value):
    check = {"require": "caf\udce9 == 1", "holds": None, "value": value}
    assert json.dumps(Check.model_validate(check).as_json()) == json.dumps(check)


@pytest.mark.parametrize("change", [{"verdict": "passed"}, {"promoted": 1}, {"note": ""}, {"gate_state": "0227edf0"}])
def test_a_gate_document_that_strays_is_refused(change):
    document = json.loads(GATE_FILES[0].read_bytes())
    next(iter(document["candidates"].values())).update(change)
    with pytest.raises(ValidationError, match=next(iter(change))):
        Gates.model_validate(document)


def stray(monkeypatch, module, builder):
    """Makes a builder write a key that no model has."""
    honest = getattr(module, builder)

    def strayed(*arguments):
        built = honest(*arguments)
        if isinstance(built, str):
            return json.dumps(json.loads(built) | {"stray": 1})
        (built.value if isinstance(built, trace.Traced) else built)["stray"] = 1
        return built

    monkeypatch.setattr(module, builder, strayed)


@pytest.mark.parametrize(
    ("module", "builder", "options", "model"),
    [
        (gate_document, "_sources", [], "Gates"),
        (review_dialect, "_request", [], "ReviewPacket"),
        (strict_dialect, "_tool", ["--strict"], "StrictPacket"),
        (qualification, "_hardware", [], "Qualification"),
        (trace, "_trace_entry", [], "Trace"),
    ],
)
def test_a_builder_that_strays_publishes_nothing(workspace, monkeypatch, module, builder, options, model):
    stray(monkeypatch, module, builder)
    monkeypatch.delenv("EVIDENCE_DEBUG")
    result = workspace.run("project", "--ledger", FIXTURES / "live-run", "--out", "out", *options, code=None)
    assert result.code not in (0, 1, 2, 3)
    assert "a fault in evidence-ledger" in result.err
    assert f" for {model}" in result.err
    assert not (workspace.folder / "out").exists()


def test_a_statement_that_strays_is_not_signed(workspace, monkeypatch):
    workspace.plan()
    workspace.collect(log=good_log())
    stray(monkeypatch, gate_document, "_sources")
    with pytest.raises(ValidationError, match="stray"):
        workspace.run("attest", "a", "--out", "a.json")
    assert not (workspace.folder / "a.json").exists()
