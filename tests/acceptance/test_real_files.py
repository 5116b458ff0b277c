"""Files in the shape of public ones that were once misread, or not read at all."""

import json

import pytest

from tests.support.shared_data import SHARED, needs_shared

pytestmark = needs_shared
FOLDER = SHARED / "cases/real-files"
EXPECTED = json.loads((FOLDER / "expected.json").read_bytes()) if FOLDER.is_dir() else {}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_gives_its_facts_or_is_refused_by_name(workspace, name):
    if program := EXPECTED[name].get("refused_as"):
        assert f"log of {program}" in workspace.refused("parse", FOLDER / name)
        return
    parsed = workspace.run("parse", FOLDER / name, "--json").json
    found = parsed | {name: fact["value"] for name, fact in parsed["facts"].items()}
    assert {name: found.get(name) for name in EXPECTED[name]["facts"]} == EXPECTED[name]["facts"]
