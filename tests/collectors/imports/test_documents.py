import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.deep_check.documents import rederive
from collectors.imports import names
from ledger.events.bodies.documents import Declared, DocumentImported, FactsDeclared
from ledger.index.index import open_index
from ledger.schemas import kingdom
from ledger.state.imported_documents import put_together, take_apart
from ledger.verify.verification import verified_history
from projections.documents.imported import FILE_NAMES, imported
from tests.support.documents import QUALIFICATION, REVIEW_PACKET, STRICT_PACKET, changed
from tests.support.live import TASK, TASK_GATE, live_plan
from tests.support.shared_data import SHARED, needs_shared
from tests.support.traces import check_traces
from tests.support.workspace import STARTED, files_under

DOCUMENTS = SHARED / "data/documents"
KIMI = DOCUMENTS / "kingdom/kimi-k3-hf-9f62e4e9"
QWEN = DOCUMENTS / "kingdom/qwen3-0.6b-hf-c1899de2"

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text("~/01a", max_size=3), inner))


def take_in(workspace, document, name="old", code=0):
    path = workspace.write(document) if isinstance(document, dict | bytes) else document
    return workspace.run("import", path, "--as", name, "--json", code=code).json


def projected(workspace, path):
    workspace.run("project", "--out", "out")
    return json.loads((workspace.folder / "out" / path).read_bytes())


def history_of(workspace):
    return verified_history(workspace.writer().folder)


def support(workspace):
    return rederive(workspace.writer().folder, history_of(workspace))


def load(path):
    return json.loads(path.read_bytes())


@given(VALUES)
def test_any_value_is_put_together_as_it_was_taken_apart(value):
    assert json.dumps(put_together(take_apart(value))) == json.dumps(value)


@pytest.mark.parametrize(
    "facts",
    [[], [("/a", 1)], [("", []), ("/1", 1)], [("", {}), ("/a", 1), ("/a", 2)], [("", {"a": 1})], [("", {}), ("a", 1)]],
)
def test_facts_that_no_document_gives_are_not_put_together(facts):
    with pytest.raises(ValueError, match=r"declared|no place"):
        put_together(Declared(pointer=pointer, value=value) for pointer, value in facts)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_order_emptiness_and_the_types_of_numbers_survive(workspace, encoding):
    odd = {"z": [{}, [], ""], "0": {"": None, "a/~b": "é\u2028"}, "n": [1, 1.0, -0.0, 1e300, 2**80, True]}
    packet = {**REVIEW_PACKET, "odd": odd}
    data = json.dumps(packet, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    told = workspace.run("import", workspace.write(data, "My review (2).json"), "--json").json
    assert (told["path"], workspace.run("cat", told["object"]).raw) == ("My-review-2/packet.json", data)
    assert json.dumps(projected(workspace, told["path"])) == json.dumps(packet)
    assert (check_traces(workspace, workspace.folder / "out"), support(workspace)) == ([], ([], []))
    [fact] = workspace.run("explain", f"out/{told['path']}", "/odd/0/a~1~0b", "--json").json["facts"]
    assert (fact["basis"], fact["citations"]) == ("declared", [{"object": told["object"], "pointer": "/odd/0/a~1~0b"}])
    assert "> /odd/n/4 | " in workspace.run("explain", f"out/{told['path']}", "/odd/n/4").out


def test_a_large_document_takes_several_events_and_needs_them_all(workspace):
    packet = {**REVIEW_PACKET, "notes": [f"{number} " + "é" * 100_000 for number in range(12)]}
    take_in(workspace, packet)
    history = history_of(workspace)
    assert (len(history.of(FactsDeclared)), projected(workspace, "old/packet.json")) == (3, packet)
    workspace.run("redact", history.of(FactsDeclared)[1].id, "--reason", "private", "--yes")
    partial = imported(history_of(workspace))
    assert (partial.documents, "absent" in partial.left_out["old/packet.json"][0]) == ({}, True)
    wrong, [unsettled] = support(workspace)
    assert (wrong, "absent" in unsettled) == ([], True)


def test_a_document_whose_bytes_were_redacted_is_not_published(workspace):
    workspace.run("redact", take_in(workspace, STRICT_PACKET)["object"], "--reason", "private", "--yes")
    projection = imported(history_of(workspace))
    assert (projection.documents, "redacted" in projection.left_out["old/packet.json"][0]) == ({}, True)


def test_a_contradiction_is_recorded_and_reported_each_time_and_nothing_is_run_or_passed(workspace):
    workspace.plan()
    wrong = changed(QUALIFICATION, {"/qualifications/0/measured/warmMs": 9})
    said = ["/qualifications/0/measured/warmMs: it is 9, and the repetitions give 300"]
    assert [take_in(workspace, wrong, code=1)[key] for key in ("changed", "discrepancies")] == [True, said]
    assert [take_in(workspace, wrong, code=1)[key] for key in ("changed", "discrepancies")] == [False, said]
    assert "/promoted" in workspace.run("import", workspace.write({**STRICT_PACKET, "promoted": True}), code=1).err
    assert projected(workspace, "old/qualification.json") == wrong
    assert (workspace.verdict(), workspace.candidate()["promoted"], support(workspace)) == (
        "incomplete",
        False,
        ([], []),
    )
    assert not (workspace.folder / "oracle-was-run").exists()


def test_a_name_holds_one_document_of_each_kind(workspace):
    workspace.plan()
    take_in(workspace, STRICT_PACKET)
    take_in(workspace, QUALIFICATION)
    assert not take_in(workspace, dict(reversed(STRICT_PACKET.items())))["changed"]
    for name, message in {
        "old": "another packet",
        "Old": "letter case",
        "Trial": "a plan has",
        "../x": "a name",
    }.items():
        assert message in workspace.refused("import", workspace.write(REVIEW_PACKET), "--as", name)
    assert [projected(workspace, f"old/{kind}.json") for kind in ("packet", "qualification")] == [
        STRICT_PACKET,
        QUALIFICATION,
    ]
    writer = workspace.writer()
    with open_index(writer.folder, writer.home) as index:
        assert [names.import_named(index, name) for name in ("OLD", "trial")] == ["old", None]


def signed_again(workspace, header=(), facts=lambda facts: facts):
    """The first import once more, as a writer would sign it who had not seen it, or who lies."""
    history = history_of(workspace)
    with workspace.writer().commit() as commit:
        event = commit.add(history.of(DocumentImported)[0].body.model_copy(update=dict(header)))
        commit.add(FactsDeclared(document=event, part=0, facts=facts(history.of(FactsDeclared)[0].body.facts)))


def test_copies_count_once_and_rivals_are_both_left_out(workspace):
    take_in(workspace, STRICT_PACKET)
    signed_again(workspace)
    assert projected(workspace, "old/packet.json") == STRICT_PACKET
    workspace.plan()
    take_in(workspace, REVIEW_PACKET, "new")
    signed_again(workspace, {"name": "new"})
    signed_again(workspace, {"name": "trial"})
    projection = imported(history_of(workspace))
    assert list(projection.documents) == ["old/packet.json"]
    assert "different documents" in projection.left_out["new/packet.json"][0]
    assert "name of a plan" in projection.left_out["trial/packet.json"][0]


@pytest.mark.parametrize(
    ("header", "facts", "message"),
    [
        ({}, lambda facts: facts[:-1], "differ at '/promoted'"),
        ({}, lambda facts: [*facts[:-1], Declared(pointer="/promoted", value=1)], "differ at '/promoted'"),
        ({"discrepancies": []}, list, "its discrepancies are others"),
        ({"document": "qualification"}, list, "it is no qualification"),
        ({"fingerprint": "0" * 64}, list, "fingerprint"),
    ],
)
def test_a_deep_check_finds_what_the_bytes_do_not_give(workspace, header, facts, message):
    take_in(workspace, {**STRICT_PACKET, "promoted": True}, code=1)
    signed_again(workspace, {"name": "forged", **header}, facts)
    [problem], _ = support(workspace)
    assert message in problem


def test_a_credential_is_masked_in_the_bytes_and_the_facts(workspace):
    token = "hf_" + "aB3d" * 9
    told = take_in(workspace, {**STRICT_PACKET, "request": f"use {token}"})
    assert "masked" in told["notes"][0]
    assert token.encode() not in b"".join(files_under(workspace.ledger).values())
    assert projected(workspace, "old/packet.json")["request"] == "use [masked]"
    wrong, [unsettled] = support(workspace)
    assert (wrong, "could not be checked" in unsettled) == ([], True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("[1]", "not a JSON object"),
        ('{"value": 1}', "names no schema"),
        ('{"schema": 3, "qualifications": []}', "its schema is 3"),
        ('{"schema": "operator-workflow/v1"', "cut off"),
        ('{"schema": "operator-workflow/v1", "promoted": true, "promoted": false}', "repeated"),
        ('{"schema": "operator-workflow/v1", "n": NaN}', "NaN"),
        ('{"schema": "operator-workflow/v1", "n": "\\ud800"}', "surrogate"),
        (json.dumps({**REVIEW_PACKET, "long": "x " * 600_000}), "/long: a value and its pointer"),
        (json.dumps({**REVIEW_PACKET, "k " * 400_000: [0] * 100}), "64 MiB"),
    ],
    ids=range(10),
)
def test_what_is_no_document_is_refused(workspace, content, message):
    assert message in workspace.refused("import", workspace.write(content))


@pytest.mark.parametrize(
    ("gates", "code", "result"),
    [("", 0, "pass"), ('[gates.more]\nrequire = "engine.kv_cache_tokens > 9999"\n', 1, "fail")],
)
def test_our_own_qualification_imports_cleanly(workspace, gates, code, result):
    workspace.run("run", live_plan(workspace, STARTED + TASK + TASK_GATE + gates), code=code)
    ours = projected(workspace, "trial/qualification.json")
    assert ours["qualifications"][0]["result"] == result
    assert take_in(workspace, "out/trial/qualification.json")["discrepancies"] == []
    assert projected(workspace, "old/qualification.json") == ours


@needs_shared
def test_every_public_document_imports_and_is_built_again_as_it_was(workspace):
    paths = {
        take_in(workspace, path, f"d{at}")["path"]: path for at, path in enumerate(sorted(DOCUMENTS.rglob("*.json")))
    }
    workspace.run("project", "--out", "out")
    for name, path in paths.items():
        assert json.dumps(load(workspace.folder / "out" / name)) == json.dumps(load(path))
        assert name.partition("/")[2] in FILE_NAMES
    [profile] = (
        workspace.folder / "out" / name for name, path in paths.items() if path.stem == "local-reference-profile"
    )
    assert kingdom.digest(load(profile)) == "sha256:4c7db259e57e23daf31fa694e11415d7b554a5db620f83ef751d499e432f7293"
    assert support(workspace) == ([], [])


@needs_shared
@pytest.mark.parametrize("order", [1, -1])
def test_a_whole_set_stands_under_one_name_in_any_order(workspace, order):
    for path in sorted(QWEN.rglob("*.json"))[::order]:
        take_in(workspace, path)
    assert (len(imported(history_of(workspace)).documents), support(workspace)) == (10, ([], []))


@needs_shared
def test_records_that_are_not_about_each_other_are_reported(workspace):
    assert "not checked as a set" in take_in(workspace, QWEN / "release.json", "a")["notes"][0]
    [said] = take_in(workspace, KIMI / "local-reference-profile.json", "a", code=1)["discrepancies"]
    assert said.startswith("/subject/release_digest: ")
    found = take_in(workspace, QWEN / "evaluation-attestation.json", "a", code=1)["discrepancies"]
    assert any(each.startswith("/evaluation/execution_profile_digest: ") for each in found)
    take_in(workspace, KIMI / "local-reference-profile.json", "b")
    [said] = take_in(workspace, QWEN / "release.json", "b", code=1)["discrepancies"]
    assert said.startswith("the profile under this name differs at /subject/release_digest")
    assert support(workspace) == ([], [])


@needs_shared
def test_a_broken_kingdom_rule_is_recorded_with_its_pointer(workspace):
    profile = load(KIMI / "local-reference-profile.json")
    [said] = take_in(workspace, changed(profile, {"/engine/version": "latest"}), "a", code=1)["discrepancies"]
    assert said.startswith("/engine/version: ")
    [said] = take_in(workspace, json.dumps(profile).encode("utf-8-sig"), "b", code=1)["discrepancies"]
    assert "byte-order mark" in said
    take_in(workspace, json.dumps(profile, indent=2).replace("\n", "\r\n").encode(), "c")
    assert projected(workspace, "b/profile.json") == projected(workspace, "c/profile.json") == profile


@needs_shared
def test_a_receipt_is_checked_against_its_source_wherever_that_is(workspace):
    receipt = shutil.copy(KIMI / "receipts/release.receipt.json", workspace.folder)
    assert take_in(workspace, receipt, "alone")["notes"][0].startswith("unchecked")
    assert (
        "the receipt under this name" in take_in(workspace, QWEN / "release.json", "alone", code=1)["discrepancies"][0]
    )
    workspace.write((KIMI / "release.json").read_bytes() + b"\n", "release.json")
    assert take_in(workspace, receipt, "edited", code=1)["discrepancies"] == ["/source: is not that of the source"]
    assert take_in(workspace, KIMI / "receipts/release.receipt.json", "filed")["notes"][0].startswith("checked against")
    take_in(workspace, KIMI / "release.json", "source")
    assert take_in(workspace, receipt, "elsewhere")["notes"][0].startswith("checked against")
    assert support(workspace) == ([], [])
