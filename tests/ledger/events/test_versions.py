"""A kind's second version, with keys that this release does not have."""

from typing import Annotated, Literal

import pytest

from ledger.events import versions
from ledger.events.bodies import KINDS
from ledger.events.bodies.base import Body
from ledger.events.encoding import encode, encode_body
from ledger.events.event import decode
from ledger.events.facts import Citation, Fact
from ledger.model import Model, Since


class Old(Model):
    kind: Literal["old"]
    seed: Annotated[int, Since(2)] = 0


class New(Model):
    kind: Annotated[Literal["new"], Since(3)]


class Trial(Body):
    kind = "trial.made"

    parts: dict[str, list[Old | New]] = {}
    remark: Annotated[str | None, Since(2)] = None

    def summary(self):
        return ""


@pytest.fixture(autouse=True)
def third_version(monkeypatch):
    monkeypatch.setitem(KINDS, Trial.kind, Trial)
    monkeypatch.setattr(versions, "NEWEST", 3)


def read(version, content):
    body = encode_body(Trial.kind, version, content)
    return decode(encode("log-0", 1, "2026-01-01T00:00:00.000Z", Trial.kind, (), body)[1])


@pytest.mark.parametrize(
    ("content", "lowest"),
    [
        ({}, 1),
        ({"parts": {"a": [{"kind": "old"}]}}, 1),
        ({"parts": {"a": [{"kind": "old", "seed": 0}]}}, 1),
        ({"remark": ""}, 2),
        ({"parts": {"a": [{"kind": "old"}, {"kind": "old", "seed": 7}]}}, 2),
        ({"remark": "", "parts": {"a": [{"kind": "new"}]}}, 3),
    ],
)
def test_a_body_is_written_in_the_lowest_version_that_holds_it_and_read_in_that_or_any_later(content, lowest):
    body = Trial.model_validate(content)
    assert (versions.to_write(body), versions.to_write(body, at_least=2)) == (lowest, max(lowest, 2))
    for version in range(1, lowest):
        with pytest.raises(ValueError, match=f"no trial.made of version {version}"):
            read(version, body.stored())
    assert [read(version, body.stored()).body for version in range(lowest, 4)] == [body] * (4 - lowest)


def test_a_later_version_is_kept_unread_whatever_it_holds():
    event = read(4, {"parts": 7})
    assert (event.body, event.is_newer, event.version, event.content) == (None, True, 4, {"parts": 7})


def test_a_key_of_a_version_that_this_release_does_not_claim_is_never_written(monkeypatch):
    monkeypatch.setattr(versions, "NEWEST", 1)
    with pytest.raises(AssertionError, match="takes version 2: raise NEWEST"):
        versions.to_write(Trial(remark=""))


def test_facts_are_passed_over_only_while_no_version_has_added_to_them():
    fields = [*Fact.model_fields.values(), *Citation.model_fields.values()]
    assert [mark for field in fields for mark in field.metadata if isinstance(mark, Since)] == []
    assert Citation.lowest_version is Model.lowest_version
