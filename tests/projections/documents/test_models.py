import json

import pytest
from pydantic import ValidationError

from projections.documents.models.gates import Check, Gates
from tests.support.shared_data import FIXTURES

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
