"""Drift records in a ledger: what the deep check holds them to, and what is published of them."""

import json
from dataclasses import replace

import pytest

from collectors.live.probes import registry
from collectors.live.probes.kinds import drift
from tests.support.campaigns import values
from tests.support.drift_records import written
from tests.support.live import DRIFT, drift_plan
from tests.support.workspace import STARTED, files_under

GATE = '[gates.same]\nadvisory = true\nrequire = ["outputs.top1_agreement >= 0.97", "outputs.failed == 0"]\n'


def recorded(workspace, monkeypatch=None, forge=None, options=("--drift", 1)):
    """What `run` printed of the candidate `other`, whose record's lines pass through `forge`."""
    plan = drift_plan(workspace, STARTED + GATE + DRIFT, other=options)
    workspace.run("run", plan, "base", code=None)
    if forge:
        kind = registry.Kind(drift.inputs, lambda probe, target: (forge(each) for each in drift.records(probe, target)))
        monkeypatch.setitem(registry.KINDS, "drift", kind)
    return workspace.run("run", plan, "other", code=None)


def objects(workspace):
    bodies = (event["body"] for event in workspace.events("facts.observed"))
    return [body["file"]["object"] for body in bodies if body["role"] == "outputs"]


def test_an_honest_record_is_confirmed_and_no_token_id_is_published(workspace):
    recorded(workspace)
    first, second = objects(workspace)
    assert values(workspace, "other", "outputs.reference") == [first["sha256"]]
    assert 0 < values(workspace, "other", "outputs.top1_agreement")[0] < 0.97
    assert "could not be checked: 0" in workspace.run("verify", "--deep").out

    workspace.run("project", "--out", "out")
    workspace.run("report", "--out", "out/report.html")
    published = "".join(path.read_text() for path in (workspace.folder / "out").rglob("*") if path.is_file())
    assert "top1_agreement" in published
    for line in map(json.loads, workspace.object_path(second["blake3"]).read_bytes().splitlines()[2:]):
        assert [key for key in ("prompt", "answer", "own") if line[key][:13] in published] == []


def test_a_redacted_reference_is_remarked_on(workspace):
    recorded(workspace)
    workspace.run("redact", objects(workspace)[0]["blake3"], "--reason", "private", "--yes")
    assert "its reference was redacted, or is not in this ledger" in workspace.run("verify", "--deep").out


def scores_of_its_own(line):
    return line | {"reference": line["own"]} if line.get("line") in ("prompt", "setup") else line


def another_prompt(line):
    return line | {"prompt": "1 2 3"} if "prompt" in line else line


def more_tokens(line):
    return line | {"probe": line["probe"] | {"tokens": 17}} if "probe" in line else line


@pytest.mark.parametrize(
    ("forge", "options", "problem"),
    [
        (scores_of_its_own, ("--drift", 1), "repeats of its reference is not what"),
        (scores_of_its_own, ("--template", "other"), "repeats of its reference is not what"),
        (another_prompt, (), "repeats of its reference is not what"),
        (more_tokens, (), "is the record of another probe than the plan's outputs"),
    ],
)
def test_a_forged_record_is_found(workspace, monkeypatch, forge, options, problem):
    recorded(workspace, monkeypatch, forge, options)
    assert values(workspace, "other", "outputs.failed") == [0]
    assert problem in workspace.run("verify", "--deep", code=1).out


def test_a_run_says_why_it_compared_nothing(workspace):
    done = recorded(workspace, options=("--vocabulary", "x"))
    assert "outputs: not compared: this server gives the same texts other token ids" in done.out + done.err


def test_a_short_credential_is_not_masked_into_the_record(workspace, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "answer")
    recorded(workspace)
    assert values(workspace, "other", "outputs.positions") == [8 * 16]


OWN = 'cases_file = "own.jsonl"\nkeep_text = true\n'


def with_own_prompts(workspace):
    workspace.write(written({"prompt": f"quokka {number}"} for number in range(8)), "own.jsonl")
    return drift_plan(workspace, STARTED + GATE + DRIFT + OWN, other=())


def test_a_record_of_other_cases_is_found_on_either_side(workspace, monkeypatch):
    others = {"own.jsonl": written({"prompt": f"easy {number}"} for number in range(8))}
    kind = registry.Kind(drift.inputs, lambda probe, target: drift.records(probe, replace(target, inputs=others)))
    monkeypatch.setitem(registry.KINDS, "drift", kind)
    workspace.run("run", with_own_prompts(workspace))
    assert workspace.run("verify", "--deep", code=1).out.count("is the record of another probe") == 2


def test_ones_own_prompts_are_published_neither_as_text_nor_as_ids(workspace):
    workspace.run("run", with_own_prompts(workspace))
    workspace.run("verify", "--deep")
    workspace.run("project", "--out", "out")
    workspace.run("report", "--out", "out/report.html")
    published = b"".join(files_under(workspace.folder / "out").values()).decode()
    published += "".join(workspace.run(*each).out for each in (("gates", "--format", "markdown"), ("log", "--json")))
    line = json.loads(workspace.object_path(objects(workspace)[1]["blake3"]).read_bytes().splitlines()[2])
    assert [text for text in ("quokka", line["prompt"][:13], line["answer"][:13]) if text in published] == []


def test_redacting_names_what_else_holds_the_prompts_until_nothing_does(workspace):
    def redact(address):
        return workspace.run("redact", address, "--reason", "private", "--yes", "--json")

    workspace.run("run", with_own_prompts(workspace))
    [cases] = (file["object"] for file in workspace.events("plan.frozen")[0]["body"]["inputs"]["outputs"].values())
    cases, first, second = (f"blake3:{each['blake3']}" for each in (cases, *objects(workspace)))
    ids = json.loads(workspace.object_path(first).read_bytes().splitlines()[2])["prompt"].encode()
    done = redact(first)
    assert done.json["copies_left"] == [cases, second]
    assert "the file of cases own.jsonl stays" in done.err
    assert "the record outputs of trial/other, run " in done.err
    assert redact(cases).json["copies_left"] == [second]
    assert redact(second).json["copies_left"] == []
    assert not any(ids in data or b"quokka" in data for data in files_under(workspace.ledger).values())


def test_a_cleaned_copy_may_leave_the_prompts_out(workspace):
    recorded(workspace)
    record = objects(workspace)[1]["blake3"]
    cleaned = written(
        another_prompt(json.loads(each)) for each in workspace.object_path(record).read_bytes().splitlines()
    )
    workspace.run("redact", record, "--reason", "private", "--replace", workspace.write(cleaned), "--yes")
    workspace.run("verify", "--deep")
