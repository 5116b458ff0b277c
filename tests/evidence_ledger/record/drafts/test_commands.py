"""A plan from a command line, a script or a --config file."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.parsers.plans import toml_plan
from evidence_ledger.record.drafts import checks
from evidence_ledger.record.drafts.draft import Draft, is_unedited, text_of
from tests.support.drafts import drafted, only_candidate

KEY, TOKEN = "k3y-of-the-0perator", "hf_" + "aB3" * 11 + "x"
PORT = ["--port", "{port}"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("vllm serve acme/m -tp 2", {"command": ["vllm", "serve", "{model}", "-tp", "2", *PORT]}),
        ("vllm serve --model=acme/m --port 81", {"command": ["vllm", "serve", "--model={model}", "--port", "81"]}),
        ("vllm serve --dtype half --seed=1 acme/m", {"model": "acme/m"}),
        (
            "uv run --with x vllm serve acme/m",
            {"command": ["uv", "run", "--with", "x", "vllm", "serve", "{model}", *PORT]},
        ),
        ("python -m vllm.entrypoints.openai.api_server --model acme/m", {"model": "acme/m"}),
        ("A=1 B= vllm serve acme/m", {"env": {"A": "1", "B": ""}}),
        ("env A=1 vllm serve acme/m", {"env": {"A": "1"}}),
        ("'A=1 vllm serve acme/m'", {"env": {"A": "1"}, "command": ["vllm", "serve", "{model}", *PORT]}),
        ("sh -c 'exec vllm serve acme/m --port 81'", {"command": ["sh", "-c", "exec vllm serve acme/m --port 81"]}),
        ("python -m sglang.launch_server --model-path acme/m", {"engine": "sglang", "model": "acme/m"}),
        ("llama-server -m m.gguf", {"engine": "llama.cpp", "model": "m.gguf"}),
        ("my-server --model acme/m --port 81", {"command": ["my-server", "--model", "{model}", "--port", "81"]}),
        ("vllm serve acme/m --stop {end}", {"command": ["vllm", "serve", "{model}", "--stop", "{end}", *PORT]}),
    ],
)
def test_a_line_becomes_a_candidate_that_can_be_frozen(newcomer, line, expected):
    candidate, _ = only_candidate(newcomer, "--out", "a.toml", "--", *shlex.split(line))
    assert {key: candidate.get(key) for key in expected} == expected
    newcomer.run("init")
    assert newcomer.run("plan", "a.toml").err == ""


@given(st.lists(st.text(st.characters(codec="utf-8")), min_size=1, max_size=6), st.text(st.characters(codec="utf-8")))
def test_any_words_are_read_back_as_they_were_and_a_remark_stays_a_comment(words, remark):
    table = {"model": "m", "command": ["vllm", *words], "env": {"A": remark}}
    text = text_of(Draft("a", {"a": table}, [checks.STARTED], left_out=[remark]), "a")
    candidate = toml_plan.parse(text.encode()).candidates["a"]
    assert (candidate.command, candidate.env, is_unedited(text)) == (table["command"], table["env"], True)


@pytest.mark.parametrize(
    ("line", "env"),
    [
        (f"vllm serve acme/m --api-key {KEY} second-{KEY} --seed 1", ["VLLM_API_KEY"]),
        (f"vllm serve acme/m --api_key={KEY} --hf-token {TOKEN}", ["VLLM_API_KEY", "HF_TOKEN"]),
        (f"HF_TOKEN={TOKEN} HTTPS_PROXY=http://me:{KEY}@proxy vllm serve acme/m", ["HF_TOKEN"]),
        (f"docker run -e HF_TOKEN={TOKEN} vllm/vllm-openai acme/m --api-key {KEY}", ["HF_TOKEN", "VLLM_API_KEY"]),
        (f"vllm serve --api-k {KEY} acme/m --hf-tok={KEY}", ["VLLM_API_KEY", "HF_TOKEN"]),
        (f"VLLM_API_KEY={KEY} docker run -e VLLM_API_KEY vllm/vllm-openai acme/m", ["VLLM_API_KEY"]),
        ("docker run -e VLLM_API_KEY -e HF_TOKEN vllm/vllm-openai acme/m", ["VLLM_API_KEY"]),
        (f"llama-server -m m.gguf --api-key {KEY}", ["LLAMA_API_KEY"]),
    ],
)
def test_a_credential_becomes_the_name_of_a_variable(newcomer, line, env):
    result = newcomer.run("new", "--out", "a.toml", "--", *shlex.split(line))
    text = (newcomer.folder / "a.toml").read_text()
    assert [each for each in (KEY, TOKEN) if each in text + result.out + result.err] == []
    candidate = toml_plan.parse(text.encode()).candidates["a"]
    assert (candidate.env, "{model}" in candidate.command) == ({name: f"${{{name}}}" for name in env}, True)


@pytest.mark.parametrize(
    "line",
    [
        f"sglang serve --model-path acme/m --api-key {KEY}",
        f"ssh node vllm serve acme/m --api-k {KEY}",
        """vllm serve acme/m --model-loader-extra-config '{"token": "s3cret"}'""",
        f"ssh node vllm serve acme/m --api-key {KEY}",
        f"sh -c 'vllm serve acme/m --api-key {KEY}'",
        f"vllm serve acme/m --otlp-traces-endpoint https://me:{KEY}@traces",
        f"vllm serve acme/m --api-key {KEY} --served-model-name {KEY}",
    ],
)
def test_a_credential_that_no_variable_can_carry_is_refused(newcomer, line):
    said = newcomer.refused("new", "--", *shlex.split(line))
    assert ("credential" in said, KEY in said, list(newcomer.folder.iterdir())) == (True, False, [])


def test_an_engines_variables_are_part_of_the_recipe(newcomer, monkeypatch):
    for name in ("VLLM_ATTENTION_BACKEND", "VLLM_HOST_IP", "VLLM_API_KEY", "VLLM_CACHE_ROOT", "EDITOR"):
        monkeypatch.setenv(name, "x")
    assert only_candidate(newcomer, "--", "vllm", "serve", "acme/m")[0]["env"] == {"VLLM_ATTENTION_BACKEND": "x"}


def test_the_checks_suit_the_server(newcomer):
    _, short = drafted(newcomer, "--", "vllm", "serve", "acme/a", "--max-model-len", "64")
    assert (short.probes["load"].input_tokens, short.probes["load"].output_tokens, short.identity) == (32, 16, "strict")
    output, pooling = drafted(newcomer, "--", "vllm", "serve", "acme/b", "--runner", "pooling")
    assert (list(pooling.gates), pooling.probes, len(output["left_out"])) == (["started"], {}, 1)
    _, sglang = drafted(newcomer, "--", "sglang", "serve", "--model-path", "acme/c")
    assert (list(sglang.probes), sglang.gates["context"].require) == (["answers", "load"], [checks.BY_TOKENS])


def test_paths_lead_to_the_same_files_from_the_plans_folder(newcomer):
    (newcomer.folder / "weights").mkdir()
    newcomer.write("{{ x }}", "chat.jinja")
    line = "vllm serve weights --chat-template=chat.jinja --served-model-name a.b"
    candidate, _ = only_candidate(newcomer, "--out", "plans/a.toml", "--", *line.split())
    assert candidate["model"] == "../weights"
    assert candidate["command"][3:6] == ["--chat-template=../chat.jinja", "--served-model-name", "a.b"]


def test_a_config_file_stays_the_source_of_its_options(newcomer):
    newcomer.write(f"model: acme/m\nmax-model-len: 64\napi-key: {KEY}\n", "vllm.yaml")
    output, plan = drafted(newcomer, "--from", "vllm.yaml")
    assert plan.candidates["m"].command == ["vllm", "serve", "{model}", "--config", "vllm.yaml", *PORT]
    assert (plan.probes["load"].input_tokens, output["next"]) == (32, ["evidence init", "evidence run m.toml"])


def test_a_script_is_run_as_it_is_and_a_line_alone_is_taken_in(newcomer):
    newcomer.write("#!/bin/bash\nM=acme/m\nulimit -n 4096\nvllm serve $M --port 8123\n", "serve.sh")
    assert only_candidate(newcomer, "--from", "serve.sh")[0] == {
        "model": "acme/m",
        "command": ["bash", "./serve.sh"],
        "port": 8123,
    }
    newcomer.write("vllm serve acme/n \\\r\n  --seed 1\r\n", "line.txt")
    assert only_candidate(newcomer, "--from", "line.txt")[0]["command"][3:] == ["--seed", "1", *PORT]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.yaml", "dtype: half\n", "it names no model"),
        ("a.yaml", "model: [\n", "not valid YAML"),
        ("a.yaml", "apiVersion: v1\nkind: Pod\n", "Kubernetes"),
        ("a.json", '{"a": 1}', "only a log shows"),
        ("a.txt", "", "is empty"),
        ("a.txt", "hello", "cannot tell what it is"),
        ("a.sh", "vllm serve a/b &\nvllm serve a/c\n", "several servers"),
        ("a.sh", "vllm serve $1\n", "cannot tell which model"),
    ],
)
def test_a_file_that_gives_no_plan_says_why(newcomer, name, content, said):
    assert said in newcomer.refused("new", "--from", newcomer.write(content, name))


def test_only_a_plan_that_nobody_edited_is_replaced(newcomer):
    file, new = newcomer.folder / "a.toml", ("new", "--out", "a.toml", "--", "vllm", "serve")
    newcomer.run(*new, "acme/m")
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert "is up to date" in newcomer.run(*new, "acme/m").out
    assert "is replaced" in newcomer.run(*new, "acme/n").err
    for content in (file.read_bytes() + b"# mine\n", b"", b"\xff\x00"):
        file.write_bytes(content)
        assert "give --out another name" in newcomer.refused(*new, "acme/n")
        assert file.read_bytes() == content
    newcomer.run("init")
    assert "outside the ledger" in newcomer.refused("new", "--out", "evidence/a.toml", "--", "vllm", "serve", "acme/m")


@pytest.mark.parametrize("verb", ["new", "new --", "run", "run --", "plan"])
@pytest.mark.parametrize("source", ["compose.yaml", "results"])
def test_a_source_in_place_of_a_command_or_a_plan_is_pointed_to_from(newcomer, verb, source):
    newcomer.write("services:\n  vllm:\n    image: vllm/vllm-openai\n", "compose.yaml")
    (newcomer.folder / "results").mkdir()
    newcomer.run("init")
    assert f"`evidence new --from {source}`" in newcomer.refused(*verb.split(), source)


def test_a_folder_with_a_compose_file_and_no_log_names_that_file(newcomer):
    newcomer.write("services: {}\n", "docker-compose.yml")
    assert "give --from docker-compose.yml" in newcomer.refused("new", "--from", ".")


@pytest.mark.parametrize(
    ("line", "engine"),
    [
        ("ollama serve", "Ollama"),
        ("docker run --gpus all ollama/ollama:0.5", "Ollama"),
        ("/opt/bin/trtllm-serve serve acme/m", "TensorRT-LLM"),
        ("docker run acme/own trtllm-serve acme/m", "TensorRT-LLM"),
        ("text-generation-launcher --model-id acme/m", "TGI"),
        ("lmdeploy serve api_server acme/m", "LMDeploy"),
    ],
)
def test_another_engines_command_is_refused_by_its_name(newcomer, line, engine):
    assert f"that starts {engine}," in newcomer.refused("new", "--", *line.split())


def test_only_a_program_that_is_not_recognised_is_said_to_be_taken_for_vllm(newcomer):
    assert "the server is not recognised" in newcomer.run("new", "--", "my-server", "--model", "acme/ollama").err
    assert "not recognised" not in newcomer.run("new", "--", "vllm", "serve", "ollama").err
