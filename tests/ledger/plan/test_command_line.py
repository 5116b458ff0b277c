import pytest

from ledger.plan.command_line import server_options, stated
from ledger.plan.plan import Candidate, NamedFile
from ledger.plan.server_address import api_key_in, host_in, port_in

SERVERS = [
    ("vllm", "vllm serve m"),
    ("vllm", "CUDA_VISIBLE_DEVICES=0 uv run -q /opt/bin/vllm serve m"),
    ("vllm", "python3 -m vllm.entrypoints.openai.api_server"),
    ("sglang", "python -m sglang.launch_server"),
    ("sglang", "exec sglang serve"),
    ("llama.cpp", "./build/bin/llama-server"),
]
OWN = "--port 8001 --host 127.0.0.2 --api-key own --seed 1"
OTHER = "python client.py --port 9 --host elsewhere --api-key other --attention-backend X"
SPLIT = {"tensor_parallel_size": 2}


def script(text, *arguments, **keys):
    return Candidate(model="m", command=["sh", "-c", text, *arguments], **keys)


def address_and_key(candidate):
    return port_in(candidate), host_in(candidate), api_key_in(candidate)


@pytest.mark.parametrize(("engine", "server"), SERVERS)
@pytest.mark.parametrize("operator", [" & ", "&", "; ", " && ", " | ", "\n"])
def test_a_second_programs_options_are_not_the_servers(engine, server, operator):
    for order in ([server, OTHER], [OTHER, server]):
        bare = script(operator.join(order), engine=engine)
        assert address_and_key(bare) == (None, None, None)
        assert not {"port", "attention_backend"} & {*server_options(bare).own, *server_options(bare).doubtful}
        full = script(operator.join(order).replace(server, f"{server} {OWN}"), engine=engine)
        assert address_and_key(full) == ("8001", "127.0.0.2", "own")
        options = server_options(full).own
        assert options == {"port": 8001, "host": "127.0.0.2", "api_key": "own", "seed": 1}


@pytest.mark.parametrize(
    "candidate",
    [
        script(f"vllm serve $(cat model) >log 2>&1 {OWN} & {OTHER}"),
        script(f"vllm serve --help; vllm serve {OWN} & vllm bench serve --port 9; pkill -f vllm serve"),
        script(f"echo vllm serve --port 9; pip install vllm; vllm serve {OWN}"),
        script(f'ARGS="{OWN}"; {OTHER} & vllm serve $ARGS'),
        script(f'ARGS=({OWN}); vllm serve "${{ARGS[@]}}" & {OTHER}'),
        script(f'CMD=(vllm serve m); CMD+=({OWN}); "${{CMD[@]}}" & {OTHER}'),
        script(f'vllm serve "$@" & {OTHER}', "sh", *OWN.split()),
        script(f"vllm serve {OWN} & llama-server --port 9 --api-key other"),
        script(f"vllm serve {OWN} & vllm serve embedder --port 9", port=8001),
        script(f"cmake --target llama-server -j; llama-server {OWN} & which llama-server", engine="llama.cpp"),
        Candidate(model="m", image="i", entrypoint=["bash", "-l", "-c"], command=[f"vllm serve {OWN} & {OTHER}"]),
    ],
)
def test_the_server_is_found_among_what_resembles_it(candidate):
    assert address_and_key(candidate) == ("8001", "127.0.0.2", "own")


@pytest.mark.parametrize(
    "candidate",
    [
        script(f"./prepare && ./serve.sh {OWN}"),
        script(f"brew install llama-server; ./serve.sh {OWN}", engine="llama.cpp"),
        Candidate(model="m", command=["ssh", "node", f"./serve.sh {OWN}"]),
        Candidate(model="m", image="i", command=OWN.split()),
    ],
)
def test_without_a_known_server_the_whole_command_gives_the_address_and_the_key(candidate):
    assert address_and_key(candidate) == ("8001", "127.0.0.2", "own")


def test_a_wrappers_options_are_its_own_only_if_nothing_else_could_be_the_server():
    assert server_options(script("set -e; cd /srv; exec ./serve.sh -tp 2")) == (SPLIT, {}, False, SPLIT, False)
    assert server_options(script("./serve.sh & ./client --seed 2")) == ({}, {"seed": 2}, False, {}, False)


@pytest.mark.parametrize(
    ("engine", "words", "options"),
    [
        ("vllm", "vllm serve -ep --max-model-len 32K", {"enable_expert_parallel": True, "max_model_len": 32768}),
        ("sglang", "sglang serve --ep 4 --tp 8", {"expert_parallel_size": 4, "tensor_parallel_size": 8}),
        ("llama.cpp", "llama-server -ctk q8_0 -c 4096", {"kv_cache_dtype": "q8_0", "c": 4096}),
    ],
)
def test_an_option_has_its_usual_name(engine, words, options):
    assert server_options(Candidate(engine=engine, model="m", command=words.split())).own == options


def test_the_command_outweighs_the_settings_in_any_spelling():
    assert stated({"tensor_parallel_size": 2, "seed": 1}, {"tp": 4}) == {
        "tensor_parallel_size": (4, "command"),
        "seed": (1, "settings"),
    }


def test_the_judge_reads_no_second_program():
    assert server_options(script(f"{OTHER} & vllm serve m -tp 2; {OTHER}")) == (SPLIT, {}, True, SPLIT, True)


SEEDED = "vllm serve m --seed 3"


@pytest.mark.parametrize(
    "candidate",
    [
        script(f"{SEEDED} >log --api-key $KEY --port=$PORT"),
        script(f"{SEEDED} --port 8000 & vllm serve embedder --port 8001 --seed 4"),
        script(f"vllm serve embedder --port 8001 --seed 4 & {SEEDED}"),
        script(f"PID=$({SEEDED} >log & echo $!); wait $PID"),
        script(f"PID=$({SEEDED} >log-$(date +%s) & echo $!); wait $PID"),
        script(f"{SEEDED} || vllm serve m --enforce-eager"),
        script(f"{SEEDED} --port 8001 || vllm serve m --port 8001 --seed 4"),
        script("docker rm -f vllm; ./prepare; docker run --name vllm vllm/vllm-openai:v0.9.0 --model m --seed 3"),
        script("./prepare && vllm bench throughput --model m --seed 3"),
        script("./prepare; vllm run-batch --model m --seed 3"),
        Candidate(model="m", command=[*SEEDED.split(), "--served-model-name", "flash", "-cc", '{"level": 3}']),
        script(f"ssh node vllm serve m --headless & {SEEDED}"),
        script("python -m vllm.entrypoints.grpc_server --seed 3 --served-model-name bench & python client.py"),
        *(
            Candidate(model="m", command=[*shell.split(), "-c", SEEDED])
            for shell in ("fish", "tcsh", "/opt/entrypoint.sh", "bash -euo pipefail", "su me", "bash a.sh srun -c 8 sh")
        ),
        Candidate(model="m", command=["bash", "wrap.sh", *SEEDED.split(), "-cc", '{"level": 3}']),
        Candidate(model="m", image="i", command=["--seed", "3", "--served-model-name", "serve"]),
    ],
)
def test_the_options_that_a_log_is_held_to_are_found(candidate):
    found = server_options(candidate)
    assert (found.own["seed"], found.complete) == (3, True)


def configured(command, options, engine="vllm"):
    words = ["sh", "-c", command] if "$" in command else command.split()
    return Candidate(engine=engine, model="m", command=words, files={"c.yaml": NamedFile(options=options)})


@pytest.mark.parametrize(
    ("command", "config", "options"),
    [
        ("vllm serve m --config c.yaml", {}, {}),
        ("vllm serve m --config c.yaml", {"max_model_len": "32K"}, {"max_model_len": 32768}),
        ("vllm serve m -tp 2 --config c.yaml", {"tensor_parallel_size": 4, "seed": 1}, SPLIT | {"seed": 1}),
        ("vllm serve m --config c.yaml --no-enforce-eager", {"enforce_eager": True}, {"enforce_eager": False}),
        ("vllm serve m --config c.yaml", {"model": "other"}, {}),
        ("vllm serve --config c.yaml", {"model": "other"}, {"model": "other"}),
        ("vllm serve m --config c.yaml", {"served_model_name": ["a", "b"]}, {"served_model_name": ["a", "b"]}),
        ("vllm serve m --config c.yaml", {"hf_overrides": {"a": 1}}, {"hf_overrides.a": 1}),
        ("vllm serve m --config c.yaml -cc.mode 0", {"compilation_config": {"a": 1}}, {"compilation_config.mode": 0}),
    ],
)
def test_a_frozen_configs_options_are_the_commands_unless_that_overrides_them(command, config, options):
    assert server_options(configured(command, config)) == (options, {}, True, options, True)


def test_sglangs_config_has_the_usual_names():
    assert server_options(configured("sglang serve --config c.yaml", {"tp_size": 2}, "sglang")).own == SPLIT


def test_a_config_that_was_not_frozen_leaves_the_options_open():
    found = server_options(script("vllm serve --config main.yaml --seed 3 & vllm serve embedder --port 8001 --seed 4"))
    assert (found.own, found.complete) == ({"config": "main.yaml", "seed": 3}, False)


def test_what_a_shell_fills_in_may_override_the_config_wherever_it_stands():
    found = server_options(configured("vllm serve m $MORE --config c.yaml -tp 2", {"seed": 1}))
    assert (found.own, found.final, found.complete) == (SPLIT | {"seed": 1}, SPLIT, False)


@pytest.mark.parametrize("server", ["vllm serve m", "./serve.sh"])
def test_the_address_and_the_key_come_from_the_config_unless_the_command_has_them(server):
    config = {"port": 9001, "host": "::1", "api_key": ["007", "second"]}
    assert address_and_key(configured(f"{server} --config c.yaml", config)) == ("9001", "::1", "007")
    assert address_and_key(configured(f"{server} {OWN} --config c.yaml", config)) == ("8001", "127.0.0.2", "own")
    assert port_in(configured(f"{server} --port $PORT --config c.yaml", config)) is None
