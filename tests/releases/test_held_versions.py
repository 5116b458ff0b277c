"""What has a version cannot change without it.

held_versions.json has a digest for each version of each thing. Where a test here fails, raise the version and add the
line that the failure shows. The line of a released version is never changed.
"""

import io
import json
from hashlib import sha256
from types import UnionType
from typing import Annotated, Union, get_args, get_origin

import pytest
from pydantic import BaseModel

from collectors.parsers import formats
from ledger.disk.folder import LedgerFolder
from ledger.events import versions
from ledger.events.bodies import KINDS
from ledger.model import Since
from ledger.plan.comparison import Comparison
from ledger.plan.plan import Gate
from ledger.plan.sources import Source
from ledger.verify.verification import verified_history
from projections.documents import catalog
from projections.documents.versions import VERSIONS
from tests.support.samples import SAMPLES
from tests.support.shared_data import FIXTURES, REPOSITORY

HELD = json.loads((REPOSITORY / "tests/releases/held_versions.json").read_bytes())
LEDGERS = [LedgerFolder(FIXTURES / name) for name in ("format-1", "live-run")]


def assert_held(name, version, value):
    key, digest = f"{name} {version}", sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
    advice = "raise its version" if key in HELD else f'add "{key}": "{digest}" to held_versions.json'
    assert HELD.get(key) == digest, advice


def files_in(format):
    """The samples, and what the recorded ledgers hold."""
    yield from ((Source(**source), content) for source, content in SAMPLES if source["format"] == format)
    for folder in LEDGERS:
        for run in verified_history(folder).runs.values():
            for body in (evidence.body for evidence in run.evidence.values()):
                if body.parser.name == format and body.file.object not in run.erased:
                    with folder.open_object(body.file.object) as stream:
                        yield run.entry.sources(run.mode)[body.role].within(body.scope), stream.read()


@pytest.mark.parametrize("name", formats.ALL_FORMATS)
def test_a_parser_reads_as_its_version_did(name):
    readings = [
        [[fact.stored() for fact in each.facts], each.fingerprint, each.first_line, each.notes, each.discrepancies]
        for source, content in files_in(name)
        for each in formats.read(io.BytesIO(content), source, None, name)
    ]
    assert formats.ALL_FORMATS[name].name == name
    assert readings, "add a file of this format to tests/support/samples.py"
    assert_held(f"parser {name}", formats.ALL_FORMATS[name].version, readings)


def test_the_documents_are_those_of_their_version():
    files = [
        {name: sha256(data).hexdigest() for name, data in catalog.project(history, strict).files().items()}
        for history in map(verified_history, LEDGERS)
        for strict in (False, True)
    ]
    assert_held("documents", VERSIONS["documents"], files)


def is_later(field, version):
    return any(isinstance(mark, Since) and mark.version > version for mark in field.metadata)


def shape(annotation, version):
    """A type as that version has it: its keys, defaults, words and bounds. None for what came later."""
    origin, members = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        if any(is_later(field, version) and field.is_required() for field in fields.values()):
            return None
        return {
            name: [shape(field.annotation, version), default_of(field), bounds(field.metadata)]
            for name, field in fields.items()
            if not is_later(field, version)
        }
    if origin is Annotated:
        return [shape(members[0], version), bounds(members[1:])]
    if origin in (Union, UnionType):
        return sorted(filter(None, (shape(member, version) for member in members)), key=repr)
    if origin:
        return [origin.__name__, *(shape(member, version) for member in members)]
    return getattr(annotation, "__name__", repr(annotation))


def default_of(field):
    return field.default.stored() if isinstance(field.default, BaseModel) else repr(field.default)


def bounds(marks):
    marks = [inner for mark in marks for inner in getattr(mark, "metadata", [mark])]
    keys = ("gt", "ge", "lt", "le", "min_length", "max_length", "pattern")
    return sorted(
        f"{key} {getattr(mark, key)}" for mark in marks for key in keys if getattr(mark, key, None) is not None
    )


@pytest.mark.parametrize("version", range(1, versions.NEWEST + 1))
@pytest.mark.parametrize("kind", KINDS)
def test_a_body_has_the_keys_of_its_version(kind, version):
    """A new key that is not marked `Since` would be written in a version that older releases call damaged."""
    held = shape(KINDS[kind], version)
    first = next(each for each in range(1, version + 1) if shape(KINDS[kind], each) == held)
    assert_held(f"body {kind}", first, held)


@pytest.mark.parametrize(
    "text",
    [
        "a.b >= 0.95 * c.d",
        "a.b >= c.d - 1",
        "(a.b) > 1",
        "a.b + 1 > 2",
        "a.b in [1]",
        "a.b =~ 'x'",
        "max(a.b) > 1",
        "1 < a.b",
    ],
)
def test_a_comparison_that_version_1_lacks_is_refused_or_takes_a_later_one(text):
    try:
        Comparison.parse(text)
    except ValueError as error:
        assert "is not" in str(error)
    else:
        assert Gate(require=[text]).lowest_version() > 1
