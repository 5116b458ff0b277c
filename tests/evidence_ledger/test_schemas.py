"""The committed JSON Schemas: they are the models', and what the commands really print fits them."""

import json
import shutil

import click
import pytest
from jsonschema import Draft202012Validator

from cli.main import evidence
from schemas import generate
from tests.support import baselines
from tests.support.fitting import DENSE
from tests.support.live import live_plan
from tests.support.reviews import BLOCKER, review_file
from tests.support.shared_data import FIXTURES
from tests.support.workspace import Workspace, failed_log, good_log, plan_text

COMMITTED = {path: path.read_text(encoding="utf-8") for path in generate.FOLDER.glob("*/*.json")}


def validator(name):
    return Draft202012Validator(json.loads(COMMITTED[generate.FOLDER / f"{name}.schema.json"]))


def test_the_files_are_what_the_models_give():
    generated = generate.schemas()
    differing = [path.name for path in generated | COMMITTED if generated.get(path) != COMMITTED.get(path)]
    assert differing == [], "run `make schemas`"


def test_each_is_a_schema_that_takes_the_keys_of_a_later_release():
    for path, text in COMMITTED.items():
        Draft202012Validator.check_schema(json.loads(text))
        assert '"additionalProperties": false' not in text, path
    promote = validator("commands/promote")
    assert promote.is_valid({"event": "e", "gate_state": "g", "changed": True, "later": 1})
    assert not promote.is_valid({"event": "e", "gate_state": "g"})
    assert not promote.is_valid({"event": "e", "gate_state": "g", "changed": "yes"})


def names_with_json(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from (f"{name}-{inner}" for inner in names_with_json(command))
        elif any("--json" in parameter.opts for parameter in command.params):
            yield name


def test_every_command_with_json_has_a_schema():
    names = list(names_with_json(evidence))
    assert {"gates", "writer-add"} <= set(names)
    assert [name for name in names if not any(f"{shape}-".startswith(f"{name}-") for shape in generate.OUTPUTS)] == []


def recording(workspace, printed):
    printed("new", "--from", FIXTURES / "cache-8m.log")
    printed("init")
    printed("plan", workspace.write(plan_text(), "plan.toml"))
    printed("collect", "a", f"log={workspace.write(good_log())}", f"score={workspace.write({'value': 11})}")
    printed("plan", workspace.write(plan_text().replace("$.model", "$.value"), "plan.toml"))
    assert printed("reparse")["reparsed"][0]["changes"]
    assert printed("gates")["plans"]["trial"]["amendments"]
    (workspace.folder / "model").mkdir()
    workspace.write(DENSE, "model/config.json")
    printed("pin", "./model")
    printed("pin", "--check")
    printed("import", "model", shape="import-folder")
    printed("import", FIXTURES / "live-run-documents/cpu/packet.json", shape="import-document")
    printed("append", workspace.write({"kind": "x.note", "body": {"text": "fans at full speed"}}))


def judging(workspace, printed):
    assert printed("status")["plans"]["trial"]["candidates"]
    assert printed("check", "a", "--log", workspace.write(good_log(1)))["same"]
    assert printed("explain", "a", "good")["gate"]
    assert printed("explain", "a", "engine.kv_cache_tokens")["facts"]
    assert len(printed("parse", workspace.write(failed_log() + good_log(1)))["starts"]) == 2
    printed("parse", FIXTURES / "bench.json")
    printed("fit", "--config", "model/config.json", "--context", "4k", "--kv-gib", "1.5", shape="fit-recipe")
    printed(
        "fit", "--config", workspace.write({"model_type": "new"}), "--context", 8, "--kv-bytes", 9, shape="fit-recipe"
    )
    printed("fit", "--config", "model/config.json")
    printed("digest", FIXTURES / "live-run-documents/cpu/smollm/profile.json")
    assert printed("digest", workspace.write({"schema": "kingdom.model-execution-profile/v1"}))["digest"]


def publishing(workspace, printed):
    promotion = printed("promote", "a")["event"]
    printed("project", "--out", "results")
    workspace.write("{}", "results/trial/packet.json")
    assert printed("project", "--out", "results", "--check", shape="project-check")["drift"]
    printed("explain", "results/trial/gates.json", "/candidates/a/verdict", shape="explain-document")
    printed("report", "--out", "report.html")
    printed("export", "--out", "facts.csv")
    printed("bundle", "a", "--dry-run")
    printed("bundle", "a", "--out", "a.zip")
    printed("proof", promotion, "--out", "proof")
    printed("attest", "a")
    for arguments in (["--deep"], ["a.zip"], ["proof"]):
        printed("verify", *arguments)


def deciding(workspace, printed):
    assert printed("review", review_file(workspace, {**BLOCKER, "references": ["plan.toml:1-2"]}))["references"]
    pruning = printed("prune", "a", "--reason", "too slow")["event"]
    assert list(printed("retract", pruning, "--reason", "it was not")) == ["pruning", "event", "changed"]
    run = workspace.events("run.started")[0]["id"]
    assert list(printed("retract", run, "--reason", "a mistake")) == ["run", "event", "changed"]
    assert len(printed("retract", run, pruning, "--reason", "again", shape="retract-several")["retractions"]) == 2
    [stored] = printed("put", workspace.write("a prompt"))["objects"]
    printed("redact", stored, "--reason", "private", "--yes")
    printed("log")


def sharing(workspace, printed):
    key = printed("writer", "new", shape="writer-new", home=workspace.home.with_name("other"))["key"]
    printed("writer", "add", key, "--name", "bench", shape="writer-add")
    printed("writer", "revoke", "bench", "--reason", "retired", shape="writer-revoke")
    printed("writer", "list", shape="writer-list")
    printed("owner", "rotate", shape="owner-rotate")
    printed("writer", "pem", shape="writer-pem")
    safe = workspace.home.with_name("safe")
    key = printed("writer", "new", shape="writer-new", home=safe)["key"]
    printed("owner", "add-recovery", key, shape="owner-add-recovery")
    printed("push", "remote")
    printed("pull", "remote", "--ledger", "copy")
    printed("owner", "recover", "--ledger", "copy", shape="owner-recover", home=safe)


def running(workspace, printed):
    printed("init", "--ledger", "live")
    printed("run", live_plan(workspace), "--dry-run", shape="run-dry-run")
    container = plan_text(candidate='model = "m/a"\nimage = "vllm/vllm-openai"\ngpus = "all"\nshm_size = "8g"')
    printed("run", workspace.write(container), "--dry-run", shape="run-dry-run")
    printed("run", "plan.toml", "--ledger", "live")


def comparing(workspace, printed):
    baselines.freeze(workspace, runs=3, top='objective = { minimize = "perf.latency_ms" }')
    for name in ("old", "new"):
        baselines.measure(workspace, name, 100, 101, 102)
    assert printed("compare", "old", "new")["facts"]["perf.latency_ms"]["bounds"]
    assert printed("gates", "new")["candidates"]["new"]["baseline"]
    assert printed("status", "upgrade")["plans"]["upgrade"]["best"]


def test_what_each_command_prints_fits_its_schema(tmp_path, authority):
    workspace, seen = Workspace(tmp_path), set()

    def printed(*arguments, shape=None, home=None):
        shape = shape or arguments[0]
        result = workspace.run(*arguments, "--json", code=None, home=home)
        assert result.out, result.err
        validator(f"commands/{shape}").validate(result.json)
        seen.add(shape)
        return result.json

    for steps in (recording, judging, publishing, deciding, comparing, sharing, running):
        steps(workspace, printed)
    printed("stamp", "--tsa", authority.url)
    assert seen == generate.OUTPUTS.keys()


@pytest.mark.parametrize("strict", [False, True])
def test_what_project_writes_fits_its_schema(workspace, strict):
    shutil.copytree(FIXTURES / "live-run", workspace.folder / "recorded")
    options = ["--strict"] if strict else []
    files = workspace.run("project", "--ledger", "recorded", "--out", "out", "--json", *options).json["files"]
    assert len(files) >= 10
    for file in files:
        name = file.rpartition("/")[2].split(".")[-2]
        shape = "packet-strict" if strict and name == "packet" else name
        validator(f"documents/{shape}").validate(json.loads((workspace.folder / "out" / file).read_bytes()))
