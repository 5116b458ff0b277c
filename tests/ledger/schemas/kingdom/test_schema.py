"""Our models against the format's own schema, as the jsonschema package reads it."""

import json

import pytest
from jsonschema import Draft202012Validator

from ledger.schemas import kingdom
from ledger.schemas.kingdom.records import KINDS
from ledger.schemas.kingdom.walk import values
from tests.ledger.schemas.kingdom.samples import GONE, RECORDS, edited
from tests.support.shared_data import SHARED, needs_shared

pytestmark = needs_shared

REAL = SHARED / "data/documents/kingdom"
LENGTHS = (80, 160, 200, 500, 1000)


@pytest.fixture(scope="module")
def schema():
    return json.loads((REAL / "schema.json").read_bytes())


def mutations(value):
    yield from (GONE, None)
    match value:
        case bool():
            yield from (int(value), not value)
        case int():
            yield from (-1, 0, True, "1", "unknown")
        case str():
            yield from ("", "A b", 1, *(value.ljust(most + more, "a") for most in LENGTHS for more in (0, 1)))
        case list():
            yield from ([], {}, value * 2)
        case dict():
            yield from ([], "unknown", value | {"surplus": 1})


@pytest.mark.parametrize("name", ["release", "hosted", "evaluation", "build", "signature", "correction", "receipt"])
def test_every_mutation_gets_the_schemas_verdict(schema, name):
    record, verdicts = RECORDS[name], set()
    # A mutation lies within one key of the root, so jsonschema need look only at that key, and at the root's own rules.
    root = schema["$defs"][kingdom.kind_of(record)]
    for path, value in values(record):
        if not path or any(isinstance(step, int) and step > 0 for step in path):
            continue
        parts = dict.fromkeys(root["properties"], True) | {path[0]: root["properties"][path[0]]}
        theirs = Draft202012Validator(root | {"properties": parts, "$defs": schema["$defs"]})
        for mutation in mutations(value):
            mutant = edited(record, {"".join(f"/{step}" for step in path): mutation})
            verdicts.add(valid := theirs.is_valid(mutant))
            assert (not kingdom.check_shape(mutant)) == valid, (path, mutation)
    assert verdicts == {True, False}


def test_the_real_records_and_the_samples_are_valid_for_both(schema):
    real = [kingdom.parse(path.read_bytes()) for path in REAL.rglob("*.json")]
    records = [record for record in real if kingdom.kind_of(record)]
    assert len(records) == 17
    for record in (*records, *RECORDS.values()):
        assert Draft202012Validator(schema).is_valid(record)
        assert kingdom.check(record) == []


def choices_and_sizes(node, definitions, path=()):
    """By place, each list of words and each bound on an array, which mutations of a sample cannot reach."""
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]]
    if "enum" in node and path[-1] not in ("context_tokens", "parallelism"):
        yield path, frozenset(node["enum"])
    if "maxItems" in node:
        yield path, (node.get("minItems", 0), node["maxItems"])
    for option in node.get("oneOf", node.get("anyOf", [])):
        yield from choices_and_sizes(option, definitions, path)
    for key, child in (node.get("properties", {}) | ({"-": node["items"]} if "items" in node else {})).items():
        yield from choices_and_sizes(child, definitions, (*path, key))


@pytest.mark.parametrize("kind", KINDS)
def test_the_words_and_the_sizes_of_arrays_are_the_schemas(schema, kind):
    ours, theirs = KINDS[kind].model_json_schema(), dict(choices_and_sizes(schema["$defs"][kind], schema["$defs"]))
    assert theirs
    assert dict(choices_and_sizes(ours, ours["$defs"])) == theirs
