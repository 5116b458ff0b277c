import json
import re

import pytest

from ledger.events.encoding import encode_body
from tests.support.capsules import EXACT, SHA256, VERSIONED, WEIGHTS, capsule, pin, pin_model, with_arguments
from tests.support.live import SERVER
from tests.support.shared_data import FIXTURES, SHARED, needs_shared
from tests.support.workspace import (
    CANDIDATE,
    GOOD_SCORE,
    REVISION,
    SNAPSHOT,
    STARTED,
    cut_log,
    failed_log,
    good_log,
)


def test_a_run_gives_all_three_with_nothing_declared(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    made = capsule(workspace)
    assert made.release["release"]["version"] == REVISION
    assert "upper bound" in " ".join(made.release["model"]["notes"])
    assert made.profile["engine"]["version"] == "0.32.0"
    assert made.profile["resolved"] == {
        "dtype": "float32",
        "weight_quantization": "none",
        "kv_cache_dtype": "auto (float32)",
        "load_format": "safetensors",
        "context_tokens": 512,
        "parallelism": {"tensor": 1, "pipeline": 1, "data": 1, "expert": 1},
        "attention_backend": "left to the engine; not observed",
        "speculative_decoding": "disabled",
        "rope_overrides": "none requested",
    }
    assert (made.basis("dtype"), made.basis("attention_backend")) == ("Observed", "Neither")
    assert made.profile["hardware"]["accelerators"] == [{"model": "CPU; the log does not name its model", "count": 1}]
    assert "capsule.attention_backend" in made.left_out["profile"]
    assert "capsule.released_at" in made.left_out["release"]
    assert made.results.items() >= {"verdict": "qualified", "runs.asserted": "1", "score.value": "12"}.items()
    assert (made.told("failures"), made.left_out["evaluation"]) == ("", "")
    assert "A collected run" in made.told("exclusions")

    [fact] = workspace.run("explain", "out/trial/a/profile.json", "/resolved/context_tokens", "--json").json["facts"]
    assert (fact["name"], fact["citations"][0]["line"]) == ("engine.max_model_len", 20)
    workspace.run("project", "--out", "out", "--check")


def test_planned_and_pinned_gives_a_declared_profile(workspace):
    options = "--dtype=bfloat16 -tp 4 --data_parallel_size 2 --enable-expert-parallel --max-model-len 32K --seed 7"
    command = [*options.split(), "--speculative-config", '{"model": "/home/ada/draft", "num_speculative_tokens": 3}']
    workspace.plan(
        candidate=f'{EXACT}image = "vllm/vllm-openai:v0.9.1"\ncommand = {json.dumps(command)}\nlicense = "MIT"\n'
        'settings.kv_cache_dtype = "fp8"\nhardware = { gpu = "NVIDIA L4", gpu_count = 8 }'
    )
    pin_model(workspace, license="apache-2.0", architecture="LlamaForCausalLM", task="image-text-to-text")
    manifest = {"media_type": "application/vnd.oci.image.manifest.v1+json", "size": 700}
    image = {"source": "image", "name": "docker.io/vllm/vllm-openai", "asked": "v0.9.1", "sha256": "2" * 64}
    pin(workspace, locator="https://10.1.2.3:5000/v2/m", revision="sha256:" + "3" * 64, **image, **manifest)
    made = capsule(workspace)

    assert made.release["release"]["released_at"] == "2025-01-02T03:04:05Z"
    assert (made.release["model"]["modalities"], made.left_out["release"]) == (["text", "image"], "")
    assert made.release["terms"][0]["note"].count("MIT") == made.release["terms"][0]["note"].count("apache-2.0") == 1
    assert {each["role"]: each["identity_status"] for each in made.release["artifacts"]} == {
        "model-config": "descriptor-asserted",
        "weights": "publisher-claimed",
        "other": "unknown",
    }
    engine, resolved = made.profile["engine"], made.profile["resolved"]
    assert (engine["version"], engine["container"]) == ("image tag v0.9.1", manifest | {"digest": "sha256:" + "2" * 64})
    assert (resolved["dtype"], resolved["kv_cache_dtype"], resolved["context_tokens"]) == ("bfloat16", "fp8", 32768)
    assert resolved["parallelism"] == {"tensor": 4, "pipeline": 1, "data": 2, "expert": 8}
    assert resolved["speculative_decoding"] == "enabled; num_speculative_tokens 3"
    assert made.profile["determinism"]["seed"] == "7"
    assert made.profile["hardware"]["visibility"] == "declared"
    assert made.profile["hardware"]["accelerators"] == [{"model": "NVIDIA L4", "count": 8}]
    assert made.basis("dtype") == "Declared"
    assert not any(text in json.dumps(made.profile) for text in ("Observed", "/home/ada", "10.1.2.3"))
    assert (made.evaluation, made.left_out["evaluation"]) == (None, "the candidate has no run")


def test_what_nobody_supplied_is_named_and_the_named_keys_supply_it(workspace):
    workspace.plan()
    candidate, made = workspace.candidate()["id"], capsule(workspace)
    assert (made.release, made.profile) == (None, None)
    assert all(f"candidates.a.capsule.{key}" in made.left_out["release"] for key in ("version", "released_at"))
    assert all(
        f"candidates.a.capsule.{key}" in made.left_out["profile"] for key in ("engine_version", "context_tokens")
    )

    keys = 'engine_version = "0.9.1", context_tokens = 64, released_at = 2024-10-31'
    workspace.plan(candidate=f"{CANDIDATE}capsule = {{ {keys} }}")
    assert capsule(workspace).left_out["profile"] == "it names release.json, which is left out"
    workspace.plan(candidate=f'{CANDIDATE}capsule = {{ {keys}, version = "r2" }}')
    made = capsule(workspace)
    assert made.release["release"]["released_at"] == "2024-10-31T00:00:00Z"
    assert made.profile["resolved"]["context_tokens"] == 64
    assert workspace.candidate()["id"] == candidate


@pytest.mark.parametrize("typed", ["2024-10-31T09:00:00+02:00", '"2024-10-31T07:00:00Z"', "2024-10-31 07:00:00.5Z"])
def test_a_release_time_may_be_typed_in_any_zone(workspace, typed):
    workspace.plan(candidate=f"{EXACT}capsule.released_at = {typed}")
    assert capsule(workspace).release["release"]["released_at"] == "2024-10-31T07:00:00Z"


@pytest.mark.parametrize("typed", ["2024-10-31T09:00:00", '"autumn"', "2024"])
def test_a_release_time_that_is_not_one_moment_is_refused(workspace, typed):
    plan = f'name = "trial"\n[candidates.a]\n{EXACT}capsule.released_at = {typed}\n{STARTED}'
    assert "a time with its zone" in workspace.refused("plan", workspace.write(plan, "plan.toml"))


@pytest.mark.parametrize(
    ("keys", "field", "value"),
    [
        ("", "context_tokens", 8192),
        ('command = ["sh", "-c", "uv run -q vllm serve m --max-model-len 2k"]', "context_tokens", 2000),
        ('command = ["uv", "run", "-q", "vllm", "serve", "m"]', "weight_quantization", "awq"),
        ('command = ["vllm", "serve", "m", "--speculative-config.method", "mtp"]', "speculative_decoding", "enabled"),
        (
            'command = ["sh", "-c", "vllm serve m --dtype half & python client.py --attention-backend X"]',
            "attention_backend",
            "left to the engine; not observed",
        ),
        ('command = ["sh", "-c", "vllm serve m --dtype half & python client.py --dtype float32"]', "dtype", "half"),
        ('command = ["sh", "-c", "cd /srv && exec ./serve.sh --max-model-len 1.5k"]', "context_tokens", 1500),
        (
            'command = ["./serve", "--quantization", "fp8_x"]\nsettings.quantization = "fp8"',
            "weight_quantization",
            "fp8_x",
        ),
        ('command = ["sh", "-c", "vllm serve --max-model-len $N"]\nsettings.max_model_len = 9', "context_tokens", 9),
        ('engine = "sglang"\ncommand = ["sglang", "serve", "--context-length", "4096"]', "context_tokens", 4096),
        (
            'command = ["vllm", "serve", "--spec-method", "mtp", "--spec-tokens", "3"]',
            "speculative_decoding",
            "enabled; num_speculative_tokens 3",
        ),
        ('settings.dtype = "auto"', "dtype", "left to the engine; not observed"),
        ('expect."engine.attention_backend" = "FLASHINFER"', "attention_backend", "FLASHINFER"),
    ],
)
def test_what_is_derived_without_a_run(workspace, keys, field, value):
    workspace.plan(candidate=VERSIONED + keys)
    pin_model(workspace, context_tokens=8192, quantization="awq")
    assert capsule(workspace).profile["resolved"][field] == value


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ("settings.max_model_len = -1", "context_tokens"),
        ("settings.hf_overrides.rope_parameters.factor = 4", "context_tokens"),
        ('command = ["vllm", "serve", "--config", "serve.yaml"]', "parallelism.tensor"),
        ('command = ["sh", "-c", "vllm serve m -tp $GPUS"]', "parallelism.tensor"),
        ('command = ["sh", "-c", "./serve.sh -tp 2 & python client.py"]', "parallelism.tensor"),
        ('command = ["sh", "-c", "./serve.sh & python client.py --max-model-len 9"]', "context_tokens"),
        ("hardware.gpu_count = 8", "parallelism.tensor"),
    ],
)
def test_no_default_is_taken_where_another_value_may_hide(workspace, keys, key):
    workspace.plan(candidate=VERSIONED + keys)
    pin_model(workspace, context_tokens=8192)
    made = capsule(workspace)
    assert made.profile is None
    assert f"set candidates.a.capsule.{key}" in made.left_out["profile"]


def test_a_record_that_would_not_be_valid_is_left_out_with_those_that_name_it(workspace):
    workspace.plan(candidate=f'{CANDIDATE}capsule.engine_revision = "main"')
    workspace.collect(log=good_log())
    made = capsule(workspace)
    assert (bool(made.release), made.profile, made.evaluation) == (True, None, None)
    assert "/engine/source_revision: 'main' is not pinned" in made.left_out["profile"]
    assert "profile.json" in made.left_out["evaluation"]


def test_observed_outweighs_declared_only_in_runs_that_count(workspace):
    workspace.plan(candidate=f'{VERSIONED}capsule.dtype = "float16"\ncapsule.context_tokens = 64')
    pin_model(workspace)
    run = workspace.collect(log=good_log())
    assert capsule(workspace).profile["resolved"]["dtype"] == "float32"

    workspace.retract(run)
    made = capsule(workspace)
    assert (made.profile["resolved"]["dtype"], made.basis("dtype")) == ("float16", "Declared")
    assert (made.evaluation, made.left_out["evaluation"]) == (None, "every run is retracted")

    workspace.collect(log=good_log(1).replace("SmolLM2", "Other"), score={"value": 12})
    made = capsule(workspace)
    assert (made.profile["resolved"]["dtype"], made.profile["engine"]["version"]) == ("float16", "0.9.1")
    assert (made.results["verdict"], made.results["gate.identity"]) == ("rejected", "failed")
    assert "score.value" not in made.results


def test_runs_that_differ_give_no_observed_value(workspace):
    workspace.plan()
    workspace.collect(log=good_log())
    other = with_arguments("'speculative_config': {'method': 'ngram'}", 1)
    other = other.replace("speculative_config=None", "speculative_config=SpeculativeConfig(method='ngram')")
    workspace.collect(
        log=other.replace("torch.float32", "torch.float16").replace(" quantization=None", " quantization=fp8")
    )
    made = capsule(workspace)
    for field in ("dtype", "weight_quantization", "speculative_decoding"):
        assert (made.profile["resolved"][field], made.basis(field)) == ("differs between runs", "Not")
    assert "float" not in made.profile["resolved"]["kv_cache_dtype"]

    workspace.collect(log=good_log(2).replace("max_seq_len=512", "max_seq_len=256"))
    assert "context_tokens, and the runs differ" in capsule(workspace).left_out["profile"]


@pytest.mark.parametrize(
    ("argument", "field", "value"),
    [
        ("'speculative_config': Config(1)", "speculative_decoding", "none declared; not observed"),
        ("'hf_overrides': '{}'", "rope_overrides", "none requested"),
        (
            "'hf_overrides': {'rope_theta': 9}",
            "rope_overrides",
            "may be set by an override of the model's configuration",
        ),
        ("'pipeline_parallel_size': 2", "parallelism", {"tensor": 1, "pipeline": 2, "data": 1, "expert": 1}),
    ],
)
def test_the_logged_arguments_are_used_as_far_as_they_were_read(workspace, argument, field, value):
    workspace.plan()
    workspace.collect(log=re.sub(" speculative_config=None,| pipeline_parallel_size=1,", "", with_arguments(argument)))
    assert capsule(workspace).profile["resolved"][field] == value


def test_sampled_gpus_are_observed_hardware_and_nothing_private_is_published(workspace):
    workspace.plan(STARTED + "[gates.named]\nrequire = [\"score.model == 'a'\"]")
    uuids = [f"GPU-{digit * 8}-1111-2222-3333-444455556666" for digit in "ab"]
    rows = "".join(f"{at}, {uuid}, NVIDIA L4, 570.86.15, 100 MiB\n" for at, uuid in enumerate(uuids))
    log = with_arguments("'load_format': 'nas.corp/x', 'speculative_config': {'model': '/home/ada/draft'}")
    log = log.replace("device_config=cpu", "device_config=cuda").replace(
        "tensor_parallel_size=1", "tensor_parallel_size=2"
    )
    workspace.collect(
        log=log, gpu="index, uuid, name, driver_version, memory.free [MiB]\n" + rows, score={"model": "node7"}
    )
    made = capsule(workspace)
    hardware = made.profile["hardware"]
    assert (hardware["visibility"], hardware["driver"]) == ("observed", "570.86.15")
    assert hardware["accelerators"] == [{"model": "NVIDIA L4", "count": 2}]
    published = "".join(path.read_text() for path in (workspace.folder / "out/trial/a").iterdir())
    for private in (*uuids, "nas.corp", "/home/ada", "node7", "/cache/", "127.0.0.1", str(workspace.folder)):
        assert private not in published


@pytest.mark.parametrize(
    ("runs", "verdict", "cause"),
    [
        ([{"log": good_log(), "score": {"value": 3}}], "rejected", "score.value is 3, needs >= 10"),
        ([{"log": failed_log()}], "rejected", "Gate good, not run"),
        ([{"log": good_log()}], "incomplete", "Gate good, missing"),
        ([{"log": good_log(), "score": {"value": 12}}, {"log": cut_log(1)}], "incomplete", "is unfinished"),
        ([{"log": good_log(), "score": {"value": 12}}], "pruned", "Pruned: too dear"),
    ],
)
def test_an_evaluation_never_reads_as_a_pass_unless_it_is_one(workspace, runs, verdict, cause):
    workspace.plan()
    for files in runs:
        workspace.collect(**files)
    if verdict == "pruned":
        workspace.run("prune", "a", "--reason", "too dear")
    made = capsule(workspace)
    assert next(iter(made.results.items())) == ("verdict", verdict)
    assert made.told("failures").startswith(f"The candidate is not qualified: it is {verdict}.")
    assert cause in made.told("failures")


def test_retractions_and_amendments_stay_in_sight_however_they_are_worded(workspace):
    workspace.plan()
    workspace.retract(workspace.collect(log=failed_log()), "bad\tcable,\nper token: 4096bytes " + "and so on " * 200)
    workspace.collect(log=good_log(), score={"value": 3})
    workspace.plan(STARTED + GOOD_SCORE.replace(">= 10", ">= 2"))
    made = capsule(workspace)
    assert made.results.items() >= {"verdict": "qualified", "runs.retracted": "1", "amendments": "1"}.items()
    assert "was retracted: bad cable, per " in made.told("exclusions")
    assert '["score.value >= 10"] -> ["score.value >= 2"]' in made.told("exclusions")


def test_more_than_the_format_has_room_for_drops_no_failure_first(workspace):
    names = [f"{letter}{at}" for letter in "gG" for at in range(40)]
    workspace.plan(
        STARTED + "".join(f'[gates.{n}]\nrequire = ["score.value >= {1 if n < "g" else 99}"]\n' for n in names)
    )
    pin_model(workspace, shards=90)
    for start in range(17):
        workspace.collect(log=good_log(start), score={"value": 12 + start})
    made = capsule(workspace)
    assert [each["id"] for each in made.release["artifacts"]] == ["weights", "file-config.json", "file-notes.txt"]
    assert made.release["artifacts"][0]["identity_status"] == "publisher-claimed"
    assert (len(made.results), list(made.results.values()).count("failed")) == (64, 40)
    assert made.told("failures").endswith("10 more are in gates.json.")
    assert "more results" in made.told("exclusions")
    assert "3 older files" in made.told("exclusions")


def test_a_local_folder_is_identified_by_its_pin_and_its_path_is_not_told(workspace):
    folder = workspace.folder / "private-disk" / "tuned"
    folder.mkdir(parents=True)
    (folder / "model.safetensors").write_bytes(WEIGHTS)
    (folder / "config.json").write_text('{"architectures": ["LlamaForCausalLM"]}')
    workspace.plan(candidate=f'model = "{folder}"\nexpect."engine.model" = "{folder}"')
    workspace.run("pin", folder)
    workspace.collect(log=good_log().replace(SNAPSHOT, str(folder)).replace(f" revision={REVISION}", " revision=None"))
    made = capsule(workspace)
    identity = made.release["release"]
    assert (identity["publisher"], identity["name"], identity["version"][:7]) == ("unknown", "tuned", "sha256:")
    [weights] = [each for each in made.release["artifacts"] if each["role"] == "weights"]
    assert (weights["identity_status"], weights["descriptor"]["digest"]) == ("descriptor-asserted", f"sha256:{SHA256}")
    assert "private-disk" not in json.dumps([made.release, made.profile, made.evaluation])


@needs_shared
def test_the_live_cpu_plan_needs_nothing_added(workspace, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(workspace.folder / "no-cache"))
    plan = (SHARED / "cases/live-cpu/plan.toml").read_text()
    plan = plan.replace('"vllm", "serve"', json.dumps([*SERVER, "--model"])[1:-1])
    plan = plan.replace('"8388608"', json.dumps(["8388608", "--log", str(FIXTURES / "cache-8m.log")])[1:-1])
    workspace.run("run", workspace.write(plan, "plan.toml"), code=1)
    good, small = capsule(workspace, "live-cpu/cache-256m"), capsule(workspace, "live-cpu/cache-8m")
    assert good.results.items() >= {"runs.launched": "1", "gate.task": "passed", "smoke.passed": "3"}.items()
    assert "Advisory gate arithmetic, failed" in good.told("failures")
    assert good.profile["hardware"]["visibility"] == "observed"
    assert (small.results["verdict"], small.results["gate.started"]) == ("rejected", "failed")
    assert "The server became ready in none of those runs." in small.profile["determinism"]["known_nondeterminism"]


@needs_shared
def test_the_recorded_campaigns_give_what_their_logs_show(workspace):
    case, logs = SHARED / "cases/head-to-head", SHARED / "data/engine-logs/vllm"
    workspace.run("plan", case / "plan.toml")
    for log in ("first-attempt", "startup"):
        workspace.run("collect", "qwen-122b", f"log={case}/qwen-122b/{log}.log")
    workspace.run("plan", SHARED / "cases/thinkingcap/plan.toml")
    workspace.run("collect", "vision-offload", f"log={logs}/v0.29.0-thinkingcap-gdn-uva-offload-ready.log")
    qwen, offload = capsule(workspace, "head-to-head/qwen-122b"), capsule(workspace, "thinkingcap-128k/vision-offload")
    assert (qwen.profile["resolved"]["context_tokens"], qwen.results["engine.outcome"]) == (262144, "failed, ready")
    assert "GPU-" not in json.dumps([qwen.profile, qwen.evaluation])
    assert (offload.profile["resolved"]["attention_backend"], offload.results["verdict"]) == (
        "TRITON_ATTN",
        "incomplete",
    )


def test_an_event_that_cannot_be_read_keeps_the_evaluation_from_passing(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    candidate = workspace.candidate()["id"]
    with workspace.writer().commit() as commit:
        commit.add_encoded("run.foretold", [candidate], encode_body("run.foretold", 1, {}))
    made = capsule(workspace)
    assert made.results["verdict"] == "incomplete"
    assert "cannot be taken into account" in made.told("failures")


def test_a_pinned_snapshot_confirms_the_hubs_digests_or_is_said_to_differ(workspace):
    snapshot = workspace.folder / SNAPSHOT.lstrip("/")
    snapshot.mkdir(parents=True)
    (snapshot / "model-0.safetensors").write_bytes(WEIGHTS)
    (snapshot / "model-1.safetensors").write_bytes(WEIGHTS.upper())
    workspace.plan(candidate=EXACT)
    pin_model(workspace, shards=2)
    workspace.run("pin", snapshot, code=1)
    workspace.collect(log=good_log())
    made = capsule(workspace)
    weights = [each["identity_status"] for each in made.release["artifacts"] if each["role"] == "weights"]
    assert weights == ["descriptor-asserted", "publisher-claimed"]
    assert "differs from what was published" in made.told("exclusions")
