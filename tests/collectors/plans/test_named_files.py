"""The files that a command names are part of its recipe."""

import json
import shutil
from pathlib import Path

import pytest

from collectors.plans import named_files
from ledger.events.bodies.plans import PlanFrozen
from tests.support import live
from tests.support.releases import COMMITS, EarlierRelease
from tests.support.workspace import CANDIDATE, REVISION, STARTED, Workspace, files_under, good_log, plan_text

AS_LOGGED = f"""
revision: {REVISION}
dtype: float32
enforce-eager: true
max-num-seqs: 4
kv-cache-memory-bytes: 256M
max-model-len: 512
override-generation-config:
  temperature: 0
"""
SERVE = "vllm serve {model} --config c.yaml"
SECRET = "s3cr3t-0f-the-0perat0r"
IMAGE = 'image = "vllm/vllm-openai:v0.9.0"\n'


def command(text):
    return f"command = {json.dumps(text.split())}\n"


def script(text):
    return f"command = {json.dumps(['sh', '-c', text])}\n"


def put(workspace, files):
    for name, content in files.items():
        (workspace.folder / name).parent.mkdir(parents=True, exist_ok=True)
        workspace.write(content, name)


def freeze(workspace, recipe, files=()):
    put(workspace, dict(files))
    return workspace.plan(STARTED, CANDIDATE + recipe)


def frozen(workspace):
    return workspace.events("plan.frozen")[-1]["body"]["plan"]["candidates"]["a"].get("files", {})


def stored(workspace):
    return b"".join(files_under(workspace.ledger).values()).decode(errors="replace")


@pytest.mark.parametrize(
    ("recipe", "edited", "others"),
    [
        (command(SERVE), "c.yaml", {}),
        (command("vllm serve {model} --config=c.yaml"), "c.yaml", {}),
        ('engine = "sglang"\n' + command("python -m sglang.launch_server --config c.yaml"), "c.yaml", {}),
        ('engine = "llama.cpp"\n' + command("llama-server --chat-template-file t.jinja"), "t.jinja", {}),
        (command("vllm serve {model} --chat-template=./t/t.jinja"), "t/t.jinja", {}),
        (command("vllm serve {model} --log-config-file l.json"), "l.json", {}),
        (command("""vllm serve {model} -cc {"inductor":"p.py"}"""), "p.py", {}),
        (command(SERVE), "t.jinja", {"c.yaml": "chat-template: t.jinja\n"}),
        (command("./serve"), "serve", {}),
        (command("python -O serve.py"), "serve.py", {}),
        (command("bash s/serve.sh"), "c.yaml", {"s/serve.sh": f"exec {SERVE}\n"}),
        (command("s/serve.sh"), "s/c.yaml", {"s/serve.sh": 'cd "$(dirname "$0")"\n' + SERVE}),
        (command("vllm serve {model}") + 'env.VLLM_LOGGING_CONFIG_PATH = "l.json"', "l.json", {}),
        (script(f"cd conf && {SERVE}"), "conf/c.yaml", {"c.yaml": "seed: 0"}),
        (script('C=c.yaml; vllm serve {model} --config "$C"'), "c.yaml", {}),
        (script("vllm serve {model} $(cat more.txt)"), "more.txt", {}),
        (script(". ./.env; vllm serve {model}"), ".env", {}),
        (script(f"envsubst < t.yaml > c.yaml; {SERVE}"), "t.yaml", {}),
        (script(f"cp t.yaml c.yaml; {SERVE}"), "t.yaml", {}),
        (script("docker run -v $PWD/d:/c vllm/vllm-openai --config /c/c.yaml"), "d/c.yaml", {}),
        (command("docker run --env-file e --mount type=bind,src=./d,dst=/c vllm/vllm-openai"), "e", {}),
        (IMAGE + command("--config /c/c.yaml") + 'volumes = ["./x:/", "./d:/c:ro"]', "d/c.yaml", {}),
        (IMAGE + command("--config c.yaml") + 'volumes = ["./mine.yaml:/app/c.yaml"]', "mine.yaml", {}),
        (IMAGE + 'volumes = ["./patch.py:/vllm/llama.py"]', "patch.py", {}),
        (IMAGE + 'env_file = ["secrets.env"]', "secrets.env", {}),
    ],
)
def test_an_edit_makes_another_candidate_and_undoing_it_the_first_again(workspace, recipe, edited, others):
    ids = []
    for seed in (1, 2, 1):
        assert "not frozen" not in freeze(workspace, recipe, others | {edited: f"seed: {seed}\n"}).err.replace(
            "c.yaml is not frozen, so an edit to it will go unnoticed: it lies in the image", ""
        )
        ids.append(workspace.candidate()["id"])
    assert ids[0] == ids[2] != ids[1]
    workspace.run("verify", "--deep")


@pytest.mark.parametrize(
    ("recipe", "name", "content"),
    [
        (command("vllm serve {model} --log-file server.txt"), "server.txt", "a line\n"),
        (command("./absent --to run.log"), "run.log", "a line\n"),
        (script("vllm serve {model} 2>&1 | tee seen.txt"), "seen.txt", "a line\n"),
        (script("vllm serve {model} > seen.txt & cat seen.txt"), "seen.txt", "a line\n"),
        (command("vllm serve {model} --ssl-keyfile k --ssl-certfile k"), "k", f"a {SECRET}\n"),
        (command("llama-server --api-key-file k"), "k", f"# ours\n{SECRET}\n"),
        (command("./absent k"), "k", f"{SECRET}\n"),
        (command("./absent k"), "k", f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n"),
        (script("K=$(cat k); vllm serve {model} --api-key $K"), "k", f"a {SECRET}\n"),
        (script("HF_TOKEN=$(cat k) vllm serve {model}"), "k", f"a {SECRET}\n"),
        (IMAGE + 'volumes = ["./token:/run/t"]', "token", f"a {SECRET}\n"),
        (IMAGE + command("--chat-template t.jinja"), "t.jinja", "not mounted\n"),
        (command("ssh node vllm serve {model} --chat-template t.jinja"), "t.jinja", "not the node's\n"),
        (command("venv/bin/vllm serve {model}"), "venv/bin/vllm", "#!/this/machines/python\nimport vllm\n"),
        (command("./program"), "program", "\x7fELF\0 \0"),
    ],
)
def test_outputs_keys_and_installed_programs_are_no_part_of_a_recipe(workspace, recipe, name, content):
    freeze(workspace, recipe, {name: content})
    assert (frozen(workspace), workspace.events("plan.newer")) == ({}, [])
    assert SECRET not in stored(workspace)


@pytest.mark.parametrize(
    ("recipe", "name", "content"),
    [
        (command(SERVE), "c.yaml", "api-key: KEY\nseed: 1\n"),
        (command(SERVE), "c.yaml", "api_key:\n  - KEY\n  - 'KEY2'\nhf-token: KEY3 # ours\n"),
        (command(SERVE), "c.yaml", 'api-key: [KEY, "KEY2"]\n'),
        (command(SERVE), "c.yaml", "api-key: >\n  KEY\nmodel-loader-extra-config: {password: KEY2}\n"),
        (command("./serve.sh"), "serve.sh", 'K=KEY\nexport HF_TOKEN="KEY2"\nvllm serve m --api-key "$K"\n'),
        (IMAGE + 'env_file = ["e"]', "e", "HF_TOKEN=KEY\nDB_PASSWORD=a long KEY2\nA=b\n"),
    ],
)
def test_a_credential_is_not_stored_and_a_new_one_is_no_edit(workspace, recipe, name, content):
    freeze(workspace, recipe, {name: content.replace("KEY", SECRET)})
    assert list(frozen(workspace)) == [name]
    assert SECRET not in stored(workspace)
    assert "unchanged" in freeze(workspace, recipe, {name: content.replace("KEY", "an0ther-one-altogether")}).out
    workspace.run("verify", "--deep")


@pytest.mark.parametrize(
    "recipe",
    [
        script(f"HF_TOKEN={SECRET} vllm serve m --seed 1"),
        script(f"vllm serve m --seed 1 --api-key 'x'\"{SECRET}\""),
        script(f'K={SECRET}; vllm serve m --api-key "${{K}}" --seed 1'),
        script("vllm serve m --api-key $K --seed 1") + f'env.K = "{SECRET}"',
        script(f"sh -c 'export K={SECRET} && vllm serve m --hf-token=$K --seed 1'"),
    ],
)
def test_a_scripts_credentials_are_masked_and_the_rest_of_it_is_kept(workspace, recipe):
    freeze(workspace, recipe)
    assert SECRET not in stored(workspace)
    assert "--seed 1" in stored(workspace)


def test_a_hidden_file_leaves_only_its_digest(workspace):
    freeze(workspace, script(". ./.profile; vllm serve {model}"), {".profile": f"alias db='connect {SECRET}'\n"})
    assert list(frozen(workspace)) == [".profile"]
    assert SECRET not in stored(workspace)


def test_a_configs_comments_order_and_spelling_are_no_edit(workspace):
    freeze(workspace, command(SERVE), {"c.yaml": "max-num-seqs: 4\nseed: 1\n"})
    assert "unchanged" in freeze(workspace, command(SERVE), {"c.yaml": "# ours\r\nseed: 1\r\nmax_num_seqs: 4\r\n"}).out


def test_values_that_json_lacks_are_kept_as_text(workspace):
    freeze(workspace, command(SERVE), {"c.yaml": f"a: 2026-01-02\nb: .inf\nc: {2**60}\nd: {{1: null}}\ne: []\n"})
    assert frozen(workspace) == {
        "c.yaml": {"options": {"a": "2026-01-02", "b": "inf", "c": str(2**60), "d": {"1": None}}}
    }
    workspace.run("verify", "--deep")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"seed: 1\napi-key: {SECRET}: x\n", "c.yaml: it is not valid YAML at line 2"),
        ("", "it must hold one `option: value`"),
        ("a: &a [*a]", "too many values"),
        ("port: 70000", "--port must be from 1 to 65535"),
    ],
)
def test_a_config_that_the_engine_could_not_take_is_refused(workspace, content, message):
    put(workspace, {"c.yaml": content})
    said = workspace.refused("plan", workspace.write(plan_text(STARTED, CANDIDATE + command(SERVE))))
    assert message in said
    assert SECRET not in said


def test_files_are_no_key_of_a_plan(workspace):
    text = plan_text(STARTED, CANDIDATE + "files.c.options.seed = 1")
    assert "files: unknown key" in workspace.refused("plan", workspace.write(text))


@pytest.mark.parametrize(
    ("recipe", "files", "message"),
    [
        (command(SERVE), {}, "c.yaml is not frozen, so an edit to it will go unnoticed: it is not on this machine"),
        (command("./serve.sh"), {"serve.sh": "# x\n" * 2**19}, "serve.sh is not frozen"),
        (IMAGE + command("--config /c.yaml"), {}, "it lies in the image"),
        (script("vllm serve {model} --config $C"), {}, "only the shell knows its path"),
        (command("vllm serve {model} --config=c.yaml"), {"c.yaml": "seed: 1"}, "does not read the file"),
    ],
    ids=range(5),
)
def test_a_file_that_is_not_read_is_named(workspace, recipe, files, message):
    assert message in freeze(workspace, recipe, files).err


def test_a_log_is_held_to_the_config(workspace):
    freeze(workspace, command(SERVE), {"c.yaml": AS_LOGGED})
    workspace.collect(log=good_log())
    assert workspace.verdict() == "qualified"
    said = freeze(workspace, command(SERVE), {"c.yaml": AS_LOGGED.replace("512", "8192")}).out
    assert "files.c.yaml.options.max_model_len  512 -> 8192" in said
    assert workspace.verdict() == "incomplete"
    workspace.collect(log=good_log())
    assert workspace.states()["identity"] == "failed"


def test_a_machine_without_the_file_keeps_the_candidate_and_cannot_run_it(workspace):
    freeze(workspace, command(SERVE), {"c.yaml": AS_LOGGED})
    (workspace.folder / "c.yaml").unlink()
    workspace.collect(log=good_log())
    assert "stays as it was frozen" in workspace.plan(STARTED + "allowed_failures = 1", CANDIDATE + command(SERVE)).err
    assert workspace.verdict() == "qualified"
    workspace.run("verify", "--deep")
    assert "c.yaml was frozen with the plan, and is not here" in workspace.refused("run", "plan.toml")


@pytest.mark.parametrize("edit", [AS_LOGGED + "seed: 1\n", "a: b: c", "# x\n" * 2**19], ids=range(3))
def test_collect_refuses_after_an_edit_wherever_the_plan_lies(workspace, edit):
    put(workspace, {"p/c.yaml": AS_LOGGED, "p/plan.toml": plan_text(STARTED, CANDIDATE + command(SERVE))})
    workspace.run("plan", "p/plan.toml")
    put(workspace, {"c.yaml": "seed: 7\n"})
    workspace.collect(log=good_log())
    put(workspace, {"p/c.yaml": edit})
    said = workspace.refused("collect", "a", f"log={workspace.write(good_log(1))}")
    assert "c.yaml has changed since the plan was frozen" in said
    assert "p/plan.toml`" in said


def test_collect_sees_an_edit_in_a_colleagues_copy(workspace):
    freeze(workspace, command(SERVE), {"c.yaml": AS_LOGGED})
    shutil.rmtree(workspace.home / "plans")
    put(workspace, {"c.yaml": "seed: 7\n"})
    assert "c.yaml has changed" in workspace.refused("collect", "a", f"log={workspace.write(good_log())}")


def test_run_refuses_after_an_edit_until_the_plan_is_amended(workspace):
    put(workspace, {"t.jinja": "{{ one }}"})
    plan = live.live_plan(workspace, STARTED, ["--chat-template", "t.jinja"])
    workspace.run("run", plan)
    put(workspace, {"t.jinja": "{{ other }}"})
    said = workspace.refused("run", plan)
    assert "cannot run a: t.jinja has changed" in said
    assert "`evidence plan plan.toml`" in said
    workspace.run("plan", plan)
    assert workspace.verdict() == "incomplete"
    workspace.run("run", plan)


def test_a_file_that_is_edited_while_another_candidate_runs_stops_its_own(workspace):
    put(workspace, {"t.jinja": "{{ one }}"})
    edit = json.dumps(["sh", "-c", f"echo '{{{{ other }}}}' > {workspace.folder}/t.jinja"])
    second = json.dumps([*live.SERVER, "--port", "{port}", "--chat-template", "t.jinja"])
    rest = (
        f'[candidates.b]\n{CANDIDATE}command = {second}\n[probes.t]\nkind = "task"\noracle = ["true"]\ncommand = {edit}'
    )
    done = workspace.run("run", live.live_plan(workspace, STARTED + rest), code=3)
    assert "cannot run b: t.jinja has changed" in done.err
    assert workspace.candidate("b")["runs"] == []


def test_no_document_has_a_files_folder_or_its_private_values(workspace):
    recipe = command(f"vllm serve {{model}} --config {workspace.folder}/private/c.yaml")
    for host in ("one", "two"):
        freeze(workspace, recipe, {"private/c.yaml": AS_LOGGED + f"download-dir: /home/ada/{host}\n"})
        workspace.collect(log=good_log())
    workspace.run("project", "--out", "out")
    workspace.run("report", "--out", "out/report.html")
    published = b"".join(files_under(workspace.folder / "out").values()).decode()
    assert "c.yaml" in published
    assert "private/" not in published
    assert "/home/ada" not in published


def test_a_bundle_has_the_files_and_a_redacted_one_is_no_damage(workspace):
    freeze(workspace, command(SERVE), {"c.yaml": AS_LOGGED + "# a name\n"})
    workspace.collect(log=good_log())
    workspace.run("bundle", "a", "--out", "b.zip")
    workspace.run("verify", "b.zip", "--deep", "--trust", workspace.owner)
    file = workspace.events("plan.frozen")[0]["body"]["files"]["a"]["c.yaml"]
    workspace.run("redact", file["object"]["blake3"], "--reason", "a name", "--yes")
    workspace.run("verify", "--deep")


@pytest.mark.parametrize("forge", [lambda body: body.pop("files"), lambda body: None], ids=["no file", "another"])
def test_the_deep_check_derives_the_options_from_the_stored_file(workspace, forge):
    freeze(workspace, command(SERVE), {"c.yaml": "seed: 1\n"})
    [event] = workspace.events("plan.frozen")
    body = event["body"] | {"amends": event["id"]}
    body["plan"]["candidates"]["a"]["files"]["c.yaml"]["options"]["seed"] = 2
    forge(body)
    with workspace.writer().commit() as commit:
        commit.add(PlanFrozen.model_validate_json(json.dumps(body)))
    assert " of a " in workspace.run("verify", "--deep", code=1).out


@pytest.mark.service
def test_a_first_release_plan_keeps_its_id_until_it_is_frozen_again_and_then_says_so(tmp_path):
    earlier = EarlierRelease(tmp_path, COMMITS[0])
    earlier.run("init")
    freeze(earlier, command(SERVE), {"c.yaml": AS_LOGGED})
    earlier.collect(log=good_log())
    before, upgraded = earlier.candidate(), Workspace(tmp_path)
    assert (upgraded.candidate()["id"], upgraded.verdict()) == (before["id"], "qualified")
    assert "a is now a new candidate with no runs: nothing shows what c.yaml" in upgraded.run("plan", "plan.toml").err
    assert upgraded.verdict() == "incomplete"
    upgraded.collect(log=good_log())
    assert upgraded.verdict() == "qualified"
    upgraded.run("verify", "--deep")
    assert earlier.run("gates", code=None).code != 0


@pytest.mark.parametrize("name", ["serve.sh", "serve-8k-tokens.sh"])
def test_a_wrapper_and_its_config_are_read_for_the_servers_options(workspace, name):
    wrapper = f'#!/bin/sh\nexec vllm serve "$1" --api-key {SECRET} --config c.yaml\n'
    for length, verdict in (("1024", "rejected"), ("512", "qualified")):
        freeze(workspace, command(f"sh {name} {{model}}"), {name: wrapper, "c.yaml": AS_LOGGED.replace("512", length)})
        workspace.collect(log=good_log(int(length) % 7))
        assert workspace.verdict() == verdict
    assert SECRET not in stored(workspace)
    workspace.run("verify", "--deep")


def test_the_files_that_compose_reads_unasked_are_frozen(workspace):
    freeze(workspace, command("docker compose up"), {"compose.yaml": "services: {}\n", ".env": "LEN=512\n"})
    assert sorted(frozen(workspace)) == [".env", "compose.yaml"]


def test_a_file_in_shared_memory_is_the_users_own():
    assert not named_files._is_of_the_system(Path("/dev/shm/t.jinja"))
    assert named_files._is_of_the_system(Path("/dev/stdin"))
