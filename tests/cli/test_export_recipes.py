"""`evidence export` as a script, which is really run, and as a Compose file."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from tests.support.shared_data import FIXTURES
from tests.support.workspace import MODEL, REVISION, STARTED, failed_log, good_log

ECHO = f"""#!{sys.executable}
import json, os, sys
print(json.dumps({{"argv": sys.argv[1:], "env": dict(os.environ), "pid": os.getpid()}}))
"""
AWKWARD = ["a b", "it's", '"q"', "x\ntouch ran", "$(touch ran)", "`touch ran`", "# no", "$HOME", "", "*", "~", "é\\"]
SECRET = "s3cr3tV4lue0123456789"
NEW_SECRET = 'n\'ew "$(touch ran)" `touch ran`;'
SERVE = ["vllm", "serve", "{model}"]
LOGGED = [
    *("--dtype", "float32", "--enforce-eager", "--kv-cache-memory-bytes", "268435456", "--max-model-len", "512"),
    *("--max-num-seqs", "4", "--override-generation-config", '{"temperature": 0}', "--revision", REVISION),
]


def plan(workspace, **candidates):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {toml(each)}" for key, each in value.items()) + "}"
        return json.dumps(value, ensure_ascii=False)

    tables = (
        f"[candidates.{name}]\n" + "".join(f"{key} = {toml(each)}\n" for key, each in ({"model": MODEL} | keys).items())
        for name, keys in candidates.items()
    )
    workspace.run("plan", workspace.write('name = "trial"\n' + "".join(tables) + STARTED, "plan.toml"))


def script(workspace, *names):
    text = workspace.run("export", *names, "--format", "command").out
    assert SECRET not in text and "[masked]" not in text
    return text


def started(workspace, text, fails=False, **variables):
    """What the program was given. `vllm` and `docker` are programs that only print that."""
    programs = workspace.folder.parent / "bin"
    programs.mkdir(exist_ok=True)
    for name in ("vllm", "docker"):
        (programs / name).write_text(ECHO)
        (programs / name).chmod(0o755)
    environment = {"PATH": f"{programs}:{os.defpath}", "HOME": "/home/some one", **variables}
    command, pipe = ["sh", workspace.write(text)], subprocess.PIPE
    with subprocess.Popen(command, cwd=workspace.folder, env=environment, stdout=pipe, stderr=pipe, text=True) as shell:
        out, err = shell.communicate()
    assert not (workspace.folder / "ran").exists()
    assert bool(shell.returncode) == (not out) == fails, err
    return err if fails else json.loads(out) | {"shell": shell.pid}


def composed(workspace, *names):
    text = workspace.run("export", *names, "--format", "compose").out
    assert SECRET not in text and "[masked]" not in text
    return yaml.safe_load(text)


def test_the_plans_text_stays_text_and_the_server_takes_the_shells_place(workspace):
    model, env = " ".join(AWKWARD) + "${port}", {f"V{at}": text for at, text in enumerate(AWKWARD)} | {"a.b c": "$(x)"}
    command = [*SERVE, "--revision", "{revision}", "--port", "{port}", "--x", *AWKWARD]
    plan(workspace, a={"model": model, "revision": "r1", "command": command, "env": env, "gpus": [1, 0]})
    seen = started(workspace, script(workspace))
    assert seen["argv"] == ["serve", model, "--revision", "r1", "--port", "8000", "--x", *AWKWARD]
    assert seen["env"].items() >= (env | {"CUDA_VISIBLE_DEVICES": "1,0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}).items()
    assert seen["pid"] == seen["shell"]


@pytest.mark.parametrize(
    ("keys", "usual"),
    [
        ({"command": SERVE}, "8000"),
        ({"command": [*SERVE, "--port", "8123"]}, "8123"),
        ({"command": [*SERVE, "--port", "{port}"], "port": 9001}, "9001"),
        ({"command": ["sh", "-c", "exec vllm serve {model} --port {port}"]}, "8000"),
    ],
)
def test_the_port_is_the_candidates_own_unless_it_is_overridden(workspace, keys, usual):
    plan(workspace, a=keys)
    text = script(workspace)
    assert started(workspace, text)["argv"] == ["serve", MODEL, "--port", usual]
    assert started(workspace, text, PORT="7")["argv"] == ["serve", MODEL, "--port", "7"]


def test_each_credential_is_a_variable_that_must_be_set(workspace):
    command = [*SERVE, "--api-key", SECRET, SECRET + "2", f"--hf-token={SECRET}3", "--to", f"https://u:{SECRET}4@h/p"]
    plan(workspace, a={"command": command, "env": {"HF_TOKEN": SECRET + "5", "PROXY": f"http://u:{SECRET}6@h"}})
    text = script(workspace)
    names = re.search(r"Set these to its credentials: (.*)\.", text)[1].split(", ")
    assert names == ["HF_TOKEN", "PROXY_SECRET", "API_KEY", "API_KEY_2", "HF_TOKEN_2", "TO_SECRET"]
    given = {name: NEW_SECRET + name for name in names}
    seen = started(workspace, text, **given)
    assert seen["argv"][2:8] == [
        *("--api-key", given["API_KEY"], given["API_KEY_2"], f"--hf-token={given['HF_TOKEN_2']}"),
        *("--to", f"https://u:{given['TO_SECRET']}@h/p"),
    ]
    assert (seen["env"]["HF_TOKEN"], seen["env"]["PROXY"]) == (given["HF_TOKEN"], f"http://u:{given['PROXY_SECRET']}@h")
    for name in names:
        assert name in started(workspace, text, fails=True, **given | {name: ""})


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_a_credential_in_a_script_is_never_taken_for_code(workspace, quote):
    inner = f"# it's ours\nHF_TOKEN={quote}{SECRET}{quote} exec vllm serve m --api-key {quote}{SECRET}2{quote}"
    plan(workspace, a={"model": "m", "command": ["sh", "-ec", inner]})
    text = script(workspace)
    seen = started(workspace, text, HF_TOKEN=NEW_SECRET, API_KEY=NEW_SECRET * 2)
    assert (seen["env"]["HF_TOKEN"], seen["argv"][-1]) == (NEW_SECRET, NEW_SECRET * 2)
    assert "API_KEY" in started(workspace, text, fails=True, HF_TOKEN="x")


def test_a_credential_in_a_here_document_is_refused(workspace):
    plan(workspace, a={"command": ["sh", "-c", f"cat > k <<'E'\nHF_TOKEN={SECRET}\nE\nvllm serve {{model}}"]})
    assert "move that to `env`" in workspace.refused("export", "--format", "command")


def test_an_inherited_key_is_asked_for(workspace):
    plan(workspace, a={"command": SERVE, "api_key_env": "VLLM_API_KEY"})
    assert "VLLM_API_KEY" in started(workspace, script(workspace), fails=True)


def test_a_frozen_config_can_be_fetched_and_its_key_is_overridden(workspace):
    workspace.write(f"max-num-seqs: 4\napi-key: {SECRET}\n", "my config.yaml")
    plan(workspace, a={"command": [*SERVE, "--config", "my config.yaml"]})
    text = script(workspace)
    digest = re.search(r"evidence cat (\S+) > 'my config.yaml'", text)[1]
    assert "max-num-seqs: 4" in workspace.run("cat", digest).out
    assert started(workspace, text, API_KEY="k")["argv"][-2:] == ["--api-key", "k"]
    assert "API_KEY" in started(workspace, text, fails=True)


def test_a_wrapper_does_not_start_with_the_mask_for_its_key(workspace):
    workspace.write(f"#!/bin/sh\nexec vllm serve {MODEL} --api-key {SECRET}\n", "serve.sh")
    plan(workspace, a={"command": ["sh", "serve.sh"]})
    text = script(workspace)
    assert started(workspace, text)["argv"][-1] == SECRET
    workspace.write(workspace.run("cat", re.search(r"evidence cat (\S+)", text)[1]).out, "serve.sh")
    assert "serve.sh lacks its credentials" in started(workspace, text, fails=True)


def test_a_candidate_with_no_command_gets_the_arguments_that_its_log_showed(workspace):
    plan(workspace, a={"settings": {"--max-num-seqs": 4, "seed": 0, "trust_remote_code": False}})
    workspace.collect(log=good_log())
    text = script(workspace)
    assert "trial/a: qualified" in text and workspace.candidate()["id"] in text and "built from its settings" in text
    assert started(workspace, text)["argv"] == [
        *("serve", MODEL, "--port", "8000", "--dtype", "float32", "--enforce-eager", "--host", "127.0.0.1"),
        *("--kv-cache-memory-bytes", "268435456", "--max-model-len", "512", "--max-num-seqs", "4"),
        *("--override-generation-config", '{"temperature": 0}', "--revision", REVISION, "--seed", "0"),
    ]


@pytest.mark.parametrize(
    ("keys", "logs", "said"),
    [
        ({"engine": "sglang"}, [], "only for vLLM"),
        ({}, [good_log().replace("'max_num_seqs': 4", "'x': X(a=1)")], "no plain value for x"),
        ({}, [good_log(), good_log(1).replace("'max_num_seqs': 4", "'max_num_seqs': 8")], "different arguments"),
    ],
    ids=["engine", "unread", "differing"],
)
def test_no_command_is_made_up(workspace, keys, logs, said):
    plan(workspace, a=keys)
    for log in logs:
        workspace.collect(log=log)
    assert said in workspace.refused("export", "--format", "command")


def test_a_command_is_of_one_candidate_and_warns_unless_that_qualified(workspace):
    plan(workspace, a={"env": {"A": "1"}}, b={})
    assert "none is qualified" in workspace.refused("export", "trial", "--format", "command")
    workspace.collect(candidate="a", log=failed_log())
    workspace.collect(candidate="b", log=good_log())
    assert "warning: a: It is rejected, not qualified" in workspace.run("export", "a", "--out", "a.sh").err
    assert "WARNING: It is rejected" in script(workspace, "a")
    assert "trial/b: qualified" in script(workspace, "trial")
    assert "2 candidates (qualified: b)" in workspace.refused("export", "a", "b", "--format", "command")


CONTAINER = {
    "image": "vllm/vllm-openai:v0.32.0",
    "entrypoint": ["vllm", "serve"],
    "command": ["{model}", "--port", "{port}", "--x", "$HOME ${a}", "1e3"],
    "env": {"HF_TOKEN": SECRET, "PATH": "/opt/$bin"},
    "gpus": [0, 1],
    "volumes": ["~/.cache:/c", "data/x:/d:ro", "models:/m"],
    "ports": ["9090", "0.0.0.0:91:90/udp"],
    "network": "inner",
    "shm_size": "16g",
    "memory_limit": "64g",
    "ipc": "host",
    "ulimits": ["memlock=-1", "nofile=1024:4096"],
    "runtime": "nvidia",
    "devices": ["/dev/kfd:rw"],
    "group_add": ["44"],
    "cap_add": ["SYS_PTRACE"],
    "security_opt": ["seccomp=unconfined"],
    "env_file": [".env"],
}


def test_the_docker_line_has_every_key_of_the_recipe(workspace):
    plan(workspace, a=CONTAINER)
    text = script(workspace)
    seen = started(workspace, text, HF_TOKEN="t", PORT="7")
    assert seen["argv"] == [
        *("run", "--rm", "--gpus", '"device=0,1"', "--network", "inner", "--shm-size", "16g", "--ipc", "host"),
        *("--runtime", "nvidia", "--group-add", "44", "--cap-add", "SYS_PTRACE"),
        *("--security-opt", "seccomp=unconfined", "--memory", "64g"),
        *("--ulimit", "memlock=-1", "--ulimit", "nofile=1024:4096", "--device", "/dev/kfd:rw"),
        *("--publish", "127.0.0.1:7:7", "--publish", "127.0.0.1:9090:9090", "--publish", "0.0.0.0:91:90/udp"),
        *("--volume", "/home/some one/.cache:/c", "--volume", f"{workspace.folder}/data/x:/d:ro"),
        *("--volume", "models:/m", "--env-file", ".env"),
        *("--env", "HF_TOKEN", "--env", "PATH=/opt/$bin", "--env", "PYTHONUNBUFFERED=1", "--entrypoint", "vllm"),
        *("vllm/vllm-openai:v0.32.0", "serve", MODEL, "--port", "7", "--x", "$HOME ${a}", "1e3"),
    ]
    assert "is not pinned" in text and "HF_TOKEN" in started(workspace, text, fails=True)


def test_the_compose_file_has_every_key_of_the_recipe(workspace):
    plan(workspace, a=CONTAINER)
    document = composed(workspace)
    assert document["services"]["a"].pop("healthcheck")["test"][-1] == "http://127.0.0.1:${PORT:-8000}/health"
    gpus = {"driver": "nvidia", "device_ids": ["0", "1"], "capabilities": ["gpu"]}
    same = ("image", "entrypoint", "shm_size", "ipc", "runtime", "group_add", "cap_add", "security_opt")
    service = {key: CONTAINER[key] for key in same} | {
        "command": [MODEL, "--port", "${PORT:-8000}", "--x", "$$HOME $${a}", "1e3"],
        "environment": {"HF_TOKEN": "${HF_TOKEN:?}", "PATH": "/opt/$$bin", "PYTHONUNBUFFERED": "1"},
        "env_file": [{"path": "./.env", "format": "raw"}],
        "ports": ["${PUBLISH_ON:-127.0.0.1}:${PORT:-8000}:${PORT:-8000}", "127.0.0.1:9090:9090", "0.0.0.0:91:90/udp"],
        "networks": ["inner"],
        "volumes": ["~/.cache:/c", "./data/x:/d:ro", "models:/m"],
        "mem_limit": "64g",
        "devices": ["/dev/kfd:/dev/kfd:rw"],
        "ulimits": {"memlock": {"soft": -1, "hard": -1}, "nofile": {"soft": 1024, "hard": 4096}},
        "deploy": {"resources": {"reservations": {"devices": [gpus]}}},
    }
    assert document == {
        "services": {"a": service},
        "volumes": {"models": {"name": "models"}},
        "networks": {"inner": {"external": True}},
    }


def test_compose_takes_no_name_for_a_number_and_no_size_with_spaces(workspace):
    keys = {"image": "own:1", "volumes": ["0o7:/m"], "env": {"08": "x"}, "shm_size": " 1g ", "ports": ["[::1]:90:80"]}
    plan(workspace, **{"1e3": keys})
    text = workspace.run("export", "--format", "compose").out
    assert [each for each in ('"1e3":', '"0o7":', '"08":', 'shm_size: "1g"', '"[::1]:90:80"') if each not in text] == []


def test_a_script_can_be_run_by_its_name_after_each_export(workspace):
    plan(workspace, a={"command": SERVE})
    for _ in range(2):
        workspace.run("export", "--out", "serve.sh")
        assert os.access(workspace.folder / "serve.sh", os.X_OK)


def test_no_two_services_have_one_port(workspace):
    fixed = {"image": "own:1", "command": ["serve"]}
    plan(workspace, a=fixed, b=fixed | {"ipc": "host"}, c=fixed | {"network": "host"})
    ports = [service["ports"] for service in composed(workspace, "a", "b")["services"].values()]
    assert ports == [[f"${{PUBLISH_ON:-127.0.0.1}}:${{{each}}}:8000"] for each in ("A_PORT:-8000", "B_PORT:-8001")]
    assert "another service has port 8000" in workspace.refused("export", "--format", "compose")


def test_vllms_own_image_stands_in_at_the_version_and_on_the_device_that_ran(workspace):
    workspace.write("{{ messages }}", "chat.jinja")
    options = [*LOGGED, "--chat-template", "chat.jinja"]
    command = [*SERVE, "--host", "127.0.0.1", *options]
    plan(workspace, a={"command": command, "env": {"LD_PRELOAD": "/lib/x.so"}})
    assert "shows vLLM's version" in workspace.refused("export", "--format", "compose")
    workspace.collect(log=good_log().replace("'max_num_seqs': 4", "'max_num_seqs': 4, 'chat_template': 'chat.jinja'"))
    service = composed(workspace)["services"]["a"]
    assert (service["image"], "deploy" in service) == ("vllm/vllm-openai-cpu:v0.32.0", False)
    assert service["command"] == [MODEL, *options, "--host", "0.0.0.0", "--port", "${PORT:-8000}"]
    assert f"./chat.jinja:{service['working_dir']}/chat.jinja:ro" in service["volumes"]
    said = workspace.run("export", "--out", "compose.yaml").err
    assert "not what was tested" in said and "LD_PRELOAD" in said and "LD_PRELOAD" not in service["environment"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"command": ["sh", "-c", "vllm serve {model}"]}, "a plain `vllm serve`"),
        ({"model": "/models/m"}, "would not see /models/m"),
        ({"command": [*SERVE, "--tokenizer=/models/t"]}, "would not see /models/t"),
        ({"engine_version": "0.33.0.dev4+gabc"}, "no release with an image"),
        ({"hardware": "AMD Instinct MI300X"}, "an NVIDIA GPU or a CPU"),
    ],
)
def test_no_image_stands_in_where_it_would_be_wrong(workspace, keys, said):
    plan(workspace, a={"command": SERVE, "engine_version": "0.32.0", "hardware": "H100"} | keys)
    assert said in workspace.refused("export", "--format", "compose")


def test_a_device_that_no_run_shows_is_not_guessed(workspace):
    assert "nothing shows" in workspace.refused("export", "--format", "compose", "--ledger", FIXTURES / "live-run")
