"""A plan from a `docker run` line or a Compose file."""

import shlex

import pytest

from tests.support.drafts import drafted, only_candidate

IMAGE = "vllm/vllm-openai:v0.32.0"
PORT = ["--port", "{port}"]
COMPOSE = """
x-shared: &shared
  image: vllm/vllm-openai:${TAG:-v0.32.0}
  ipc: host
services:
  chat:
    <<: *shared
    container_name: chat
    command: >
      --model ${MODEL} --port 8000
      --hf-overrides '{"a": 1}' --api-key ${MY_API_KEY} --served-model-name $$x
    environment:
      HUGGING_FACE_HUB_TOKEN: ${HF_TOKEN}
      VLLM_USE_V1: 1
      MODE: off
      ABSENT: ${NOT_SET}
    volumes:
      - ./models:/models:ro
      - { type: bind, source: cache, target: /cache }
      - { type: tmpfs, target: /scratch }
    ports: ["8001:8000"]
    shm_size: 2gb
    ulimits: { memlock: -1, nofile: { soft: 1024, hard: 4096 } }
    restart: always
    deploy:
      replicas: 2
      resources:
        limits: { memory: 64g }
        reservations:
          devices: [{ driver: nvidia, device_ids: ["0", "1"], capabilities: [gpu] }]
  embed:
    <<: *shared
    command: [acme/small, --gpu-memory-utilization, 0.10]
    gpus: all
  proxy:
    image: nginx
"""


def docker(newcomer, options, image=IMAGE, command="acme/m"):
    return only_candidate(newcomer, "--", *shlex.split(f"docker run {options} {image} {command}"))


def test_a_docker_line_keeps_all_that_shapes_the_server_and_names_the_rest(newcomer, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "not-for-the-plan")
    monkeypatch.setenv("VLLM_USE_V1", "0")
    options = (
        "-itd --rm --name x --runtime nvidia --gpus all --ipc=host -p8001:8000 -v /data:/data:ro -v cache:/c:cached "
        "-e HF_TOKEN -eA=b=c --env VLLM_USE_V1 -e UNSET --shm-size 2g -m 64g --ulimit memlock=-1 --privileged --cpus 4 "
        "--mount type=bind,src=/a,dst=/b,readonly -v /anonymous"
    )
    candidate, left_out = docker(newcomer, options, command="--model acme/m --port=8000")
    assert candidate == {
        **{"model": "acme/m", "image": IMAGE, "command": ["--model", "{model}", *PORT]},
        **{"runtime": "nvidia", "gpus": "all", "ipc": "host", "shm_size": "2g", "memory_limit": "64g"},
        "env": {"HF_TOKEN": "${HF_TOKEN}", "A": "b=c", "VLLM_USE_V1": "0"},
        "volumes": ["/data:/data:ro", "cache:/c", "/a:/b:ro"],
        "ulimits": ["memlock=-1"],
    }
    assert [
        next(word for word in ("UNSET", "--privileged", "--cpus", "--volume") if word in each) for each in left_out
    ] == [*("UNSET", "--privileged", "--cpus", "--volume")]


@pytest.mark.parametrize(
    ("value", "gpus"),
    [
        ("2", [0, 1]),
        ("count=1", [0]),
        ("device=3", [3]),
        ('"device=1,2"', [1, 2]),
        ('"device=1,2",capabilities=compute', [1, 2]),
        ("device=GPU-3a23c669-1f69", ["GPU-3a23c669-1f69"]),
        ("all,capabilities=utility", "all"),
    ],
)
def test_the_gpus_are_those_that_docker_would_give(newcomer, value, gpus):
    assert docker(newcomer, f"--gpus {shlex.quote(value)}")[0]["gpus"] == gpus


def test_an_entrypoint_and_an_unknown_image(newcomer):
    candidate, _ = docker(newcomer, "--entrypoint vllm", "acme/image", "serve acme/m")
    assert (candidate["entrypoint"], candidate["command"]) == (["vllm"], ["serve", "{model}", *PORT])
    candidate, _ = docker(newcomer, "-p 81:9000", "acme/image", "--model acme/n")
    assert (candidate["command"], candidate["port"]) == (["--model", "{model}"], 9000)
    candidate, _ = docker(newcomer, "-p 81:9000 --entrypoint sh", IMAGE, "-c 'vllm serve acme/o --port 9000'")
    assert (candidate["model"], candidate["command"]) == ("acme/o", ["-c", "vllm serve acme/o --port 9000"])


@pytest.mark.parametrize(("line", "said"), [("docker compose up", "new --from"), ("docker run -it", "names no image")])
def test_other_docker_lines_are_refused(newcomer, line, said):
    assert said in newcomer.refused("new", "--", *line.split())


def test_each_service_with_an_engine_is_a_candidate(newcomer):
    (newcomer.folder / "stack").mkdir()
    newcomer.write(COMPOSE, "stack/compose.yaml")
    newcomer.write('MODEL="acme/m"\nMY_API_KEY=k3y-of-the-0perator\n', "stack/.env")
    output, plan = drafted(newcomer, "--from", "stack/compose.yaml")
    assert (output["file"], output["candidates"]) == ("stack.toml", ["chat", "embed"])
    assert plan.candidates["chat"].stored() == {
        **{"model": "acme/m", "image": IMAGE, "ipc": "host", "shm_size": "2gb", "memory_limit": "64g", "gpus": [0, 1]},
        "command": ["--model", "{model}", "--hf-overrides", '{"a": 1}', "--served-model-name", "$x", *PORT],
        "env": {
            **{"HUGGING_FACE_HUB_TOKEN": "${HF_TOKEN}", "VLLM_API_KEY": "${MY_API_KEY}"},
            **{"VLLM_USE_V1": "1", "MODE": "off"},
        },
        "volumes": ["./stack/models:/models:ro", "./stack/cache:/cache"],
        "ulimits": ["memlock=-1", "nofile=1024:4096"],
    }
    assert plan.candidates["embed"].command == ["{model}", "--gpu-memory-utilization", "0.10", *PORT]
    for said, word in zip(output["left_out"], ("NOT_SET", "tmpfs", "replicas", "restart", "proxy"), strict=True):
        assert word in said


def service(newcomer, keys):
    return only_candidate(newcomer, "--from", newcomer.write(f"services:\n  a: {{ {keys} }}\n", "compose.yml"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("VLLM_A=1\nDB_PW=secret\n", {"env_file": ["vars"]}),
        ('VLLM_A="1"\nDB_PW="secret"\n', {"env_file": ["vars"], "env": {"VLLM_A": "1"}}),
        ("export VLLM_A=1\nDB_PW=secret\n", {"env": {"VLLM_A": "1"}}),
    ],
)
def test_of_an_env_file_only_an_engines_variables_that_docker_would_misread_are_copied(newcomer, content, expected):
    newcomer.write(content, "vars")
    candidate, left_out = service(newcomer, f"image: {IMAGE}, command: acme/m, env_file: vars")
    assert {key: candidate[key] for key in candidate.keys() & {"env", "env_file"}} == expected
    assert ["DB_PW" in each for each in left_out] == [True] * ("env" in expected)


@pytest.mark.parametrize("environment", ["[VLLM_API_KEY]", "{ VLLM_API_KEY: '${VLLM_API_KEY:-}' }"])
@pytest.mark.parametrize("beside", ["", "VLLM_API_KEY=k3y-of-the-0perator"])
def test_a_server_is_never_planned_without_its_key(newcomer, environment, beside):
    newcomer.write(beside, ".env")
    candidate, _ = service(newcomer, f"image: {IMAGE}, command: acme/m, environment: {environment}")
    assert candidate["env"] == {"VLLM_API_KEY": "${VLLM_API_KEY}"}


def test_other_forms_of_a_service(newcomer):
    candidate, _ = service(newcomer, f"image: {IMAGE}, entrypoint: '', command: vllm serve acme/m $EXTRA_ARGS")
    assert (candidate["entrypoint"], candidate["command"]) == (["vllm"], ["serve", "{model}", *PORT])
    candidate, _ = service(
        newcomer, "image: 'acme/llama.cpp:server', environment: { LLAMA_ARG_MODEL: /x.gguf, true: 1 }"
    )
    assert (candidate["engine"], candidate["model"]) == ("llama.cpp", "/x.gguf")


def test_a_pooling_service_takes_no_check_from_the_others(newcomer):
    output, plan = drafted(
        newcomer,
        "--from",
        newcomer.write(
            f"""services:
  chat: {{ image: {IMAGE}, command: acme/m }}
  embed: {{ image: {IMAGE}, command: acme/n --task embed }}
""",
            "compose.yml",
        ),
    )
    assert (output["candidates"], "answers" in plan.gates, "embed" in output["left_out"][0]) == (["chat"], True, True)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (f"{{ image: {IMAGE}, command: 'acme/m --seed $SEED_OF_MINE' }}", "SEED_OF_MINE is not set"),
        (f"{{ image: {IMAGE}, command: '$MODEL_OF_MINE' }}", "MODEL_OF_MINE is not set"),
        (f"{{ image: {IMAGE}, command: 'acme/m --stop $HF_TOKEN' }}", "HF_TOKEN is a credential"),
        (f"{{ image: {IMAGE}, command: acme/m, ulimits: [1] }}", "not in Compose's form"),
        (f'{{ image: {IMAGE}, command: "acme/m \'" }}', "never closed"),
        ("{ build: ., command: vllm serve acme/m }", "no `image`"),
        ("{ extends: b }", "docker compose config"),
        (f"{{ image: {IMAGE}, command: acme/m, ports: ['99999'] }}", "port: input should be less"),
        ("{ image: nginx }", "none of its services"),
    ],
)
def test_a_service_that_cannot_be_carried_over_says_why(newcomer, keys, said):
    assert said in newcomer.refused("new", "--from", newcomer.write(f"services:\n  a: {keys}\n", "compose.yaml"))
