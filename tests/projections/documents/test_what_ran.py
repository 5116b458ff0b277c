"""The capsule says what the logs, the server and the pins state, and tells one recipe from another."""

import json
import re

import pytest

from ledger.events.bodies.pins import ModelFile
from tests.support import baselines
from tests.support.capsules import EXACT, VERSIONED, capsule, pin, pin_model, unexplained_gaps, with_arguments
from tests.support.live import live_plan
from tests.support.shared_data import FIXTURES, REPOSITORY, SHARED, needs_shared
from tests.support.timed import SERVER as TIMED_SERVER
from tests.support.traces import leaves
from tests.support.workspace import CANDIDATE, MODEL, REVISION, STARTED, good_log


def test_a_log_alone_gives_what_it_states(workspace):
    workspace.plan()
    workspace.collect(log=good_log())
    made = capsule(workspace)
    engine = made.profile["engine"]
    assert (engine["implementation"], engine["loader"]) == (
        "vLLM, LlamaForCausalLM, model runner V1",
        "vLLM's default loader, reading safetensors",
    )
    assert "rms_norm: native" in [kernel["name"] for kernel in engine["kernels"]]
    assert (made.profile["determinism"]["seed"], made.release["model"]["architecture"]) == ("0", "LlamaForCausalLM")
    assert "chat/completions" in made.profile["backend"]["endpoint_family"]
    assert made.profile["hardware"]["topology"] == "1 rank"
    assert made.settings["recipe"] == workspace.candidate()["id"]
    expected = {"kv_cache_memory_bytes": "268435456", "max_num_seqs": "4", "enable_prefix_caching": "true"}
    assert made.settings.items() >= (expected | {"enforce_eager": "true", "checkpoint_gib": "0.25"}).items()
    for field in ("seed", "load_format", "speculative_decoding", "parallelism.expert", "enforce_eager"):
        assert made.basis(field) == "Observed", field
    assert made.basis("max_num_seqs") == "From"
    assert made.results["engine.kv_cache_tokens"] == "5760"


def test_four_recipes_that_differ_in_cache_and_batch_do_not_read_alike(workspace):
    command = "vllm serve {model} --max-model-len 512 --kv-cache-memory-bytes {kv} --max-num-seqs {seqs}"
    workspace.plan(candidate=f'{VERSIONED}command = "{command}"\nmatrix = {{ kv = ["64M", "128M"], seqs = [4, 8] }}')
    pin_model(workspace)
    for cache, seqs in ((64, 4), (64, 8), (128, 4), (128, 8)):
        made = capsule(workspace, f"trial/a-{cache}M-{seqs}")
        del (settings := made.settings)["recipe"]
        assert settings == {"kv_cache_memory_bytes": str(cache * 2**20), "max_num_seqs": str(seqs)}
        assert made.basis("max_num_seqs") == "Declared"


def test_settings_past_the_formats_room_go_into_sentences_and_keep_their_basis(workspace):
    names = [f"a_rather_long_option_number_{at:02}" for at in range(70)]
    settings = "".join(f"settings.{name} = {at}\n" for at, name in enumerate([*names, "use_sha256"]))
    workspace.plan(candidate=f"{VERSIONED}capsule.context_tokens = 8\n{settings}")
    pin_model(workspace)
    made = capsule(workspace)
    sentences = made.profile["determinism"]["known_nondeterminism"]
    further = dict(re.findall(r"(\w+) (\d+)", " ".join(text for text in sentences if text.startswith("Further"))))
    assert len(made.settings) == 32
    assert (made.settings | further).items() >= {name: str(at) for at, name in enumerate(names)}.items()
    assert (further["use_sha256"], {made.basis(name) for name in names}) == ("70", {"Declared"})


def test_a_setting_in_which_runs_differ_has_no_value(workspace):
    workspace.plan()
    workspace.collect(log=good_log())
    workspace.collect(log=with_arguments("'cpu_offload_gb': 3.0", 1).replace("'max_num_seqs': 4", "'max_num_seqs': 8"))
    made = capsule(workspace)
    assert (made.settings["cpu_offload_gb"], made.settings["max_num_seqs"]) == ("differs between runs",) * 2


def test_gpus_that_were_sampled_beside_an_engine_on_the_cpu_are_not_its_hardware(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), gpu="index, name, memory.free [MiB]\n0, NVIDIA L4, 100 MiB\n")
    assert "L4" not in json.dumps(capsule(workspace).profile["hardware"])


@pytest.mark.parametrize(("ranks", "sampled"), [(1, 4), (4, 2)])
def test_the_devices_are_those_that_the_engine_used_and_not_those_sampled(workspace, ranks, sampled):
    workspace.plan()
    log = good_log().replace("device_config=cpu", "device_config=cuda")
    rows = "".join(f"{at}, NVIDIA L4, 100 MiB\n" for at in range(sampled))
    log = log.replace("tensor_parallel_size=1", f"tensor_parallel_size={ranks}")
    workspace.collect(log=log, gpu=f"index, name, memory.free [MiB]\n{rows}")
    hardware = capsule(workspace).profile["hardware"]
    assert hardware["accelerators"] == [{"model": "NVIDIA L4", "count": ranks}]
    assert hardware["topology"].endswith(f"; {sampled} GPUs sampled")


def test_an_engine_that_never_began_ran_on_no_device(workspace):
    workspace.plan(candidate=f"{EXACT}capsule.context_tokens = 8")
    log = good_log()
    workspace.collect(log=log[: log.index("(EngineCore")] + "ValueError: no\n")
    pin_model(workspace)
    made = capsule(workspace)
    assert made.basis("engine.version") == "Observed"
    assert (made.profile["hardware"]["interconnect"], made.profile["hardware"]["topology"]) == ("unknown", "unknown")


def test_a_route_counts_only_where_the_model_has_its_task(workspace):
    workspace.plan()
    workspace.collect(log=good_log().replace("Route: /load,", "Route: /v1/embeddings,"))
    assert "embeddings" not in capsule(workspace).profile["backend"]["endpoint_family"]


@pytest.mark.parametrize("name", ["cot", "reasoning_content", "model_hash", '"设置"'])
def test_a_name_that_the_format_refuses_costs_no_profile(workspace, name):
    workspace.plan(candidate=f"{VERSIONED}capsule.context_tokens = 8\nsettings.{name} = 7")
    pin_model(workspace)
    assert (
        f"Further settings: {name.strip(chr(34))} 7."
        in capsule(workspace).profile["determinism"]["known_nondeterminism"]
    )


def test_a_gpu_log_alone_gives_the_devices_and_the_stack(workspace):
    workspace.plan(candidate=f'{CANDIDATE}hardware.gpu = "NVIDIA L4"')
    log = good_log().replace("device_config=cpu", "device_config=cuda").replace("0.32.0", "0.32.0+cu129")
    workspace.collect(log=log.replace("tensor_parallel_size=1", "tensor_parallel_size=4"))
    hardware = capsule(workspace).profile["hardware"]
    assert (hardware["visibility"], hardware["accelerators"]) == ("declared", [{"model": "NVIDIA L4", "count": 4}])
    assert (hardware["compute_stack"], hardware["interconnect"]) == ("CUDA 12.9, by the engine's build", "unknown")


def test_a_logged_argument_is_shown_only_where_it_cannot_name_a_machine(workspace):
    workspace.plan()
    given = "'tool_call_parser': 'hermes', 'tokenizer': 'team/ours', 'worker_cls': 'node7', 'master_addr': 'node8'"
    workspace.collect(log=with_arguments(given).replace("Route: /load,", "Route: /node9/status,"))
    made = capsule(workspace)
    assert (made.settings["tool_call_parser"], made.settings["tokenizer"]) == ("hermes", "[withheld]")
    assert not re.search("node[789]|team/ours", json.dumps([made.profile, made.evaluation]))


def test_a_server_with_no_log_does_not_show_that_its_model_is_unquantized(workspace):
    empty = workspace.write("INFO:     Application startup complete.\n", "silent.log")
    workspace.run("run", live_plan(workspace, STARTED, ["--log", empty], f'revision = "{REVISION}"'))
    pin_model(workspace, quantization="awq")
    made = capsule(workspace)
    assert made.basis("kv_cache_dtype") == "Observed"
    assert (made.profile["resolved"]["weight_quantization"], made.basis("weight_quantization")) == ("awq", "Taken")


@pytest.mark.parametrize("before_the_break", [" quantiz", " quantization=", " quantization=awq_m"])
def test_a_quantization_that_a_line_break_runs_through_is_not_none(workspace, before_the_break):
    workspace.plan(candidate=VERSIONED)
    log = good_log().replace(" quantization=None", " quantization=awq_marlin")
    workspace.collect(log=log.replace(before_the_break, f"{before_the_break}\n", 1))
    assert capsule(workspace).profile["resolved"]["weight_quantization"].endswith(("awq_marlin", "not observed"))


def test_a_pin_gives_what_no_run_shows(workspace):
    workspace.plan(candidate=VERSIONED)
    pin_model(workspace, context_tokens=64, architecture="LlamaForCausalLM", dtype="bfloat16", parameters=9)
    made = capsule(workspace)
    resolved = made.profile["resolved"]
    assert (resolved["load_format"], resolved["weight_quantization"]) == ("safetensors", "none")
    assert resolved["dtype"] == "left to the engine; the checkpoint has bfloat16"
    assert made.release["model"]["weights"].items() >= {"format": "safetensors", "dtype": "bfloat16"}.items()
    assert "capsule.modalities" not in made.left_out["release"]


@pytest.mark.parametrize(("logged", "of_the_checkpoint"), [("None", "none"), ("fp8", "unknown")])
def test_a_log_speaks_for_the_checkpoint_only_where_it_shows_no_quantization(workspace, logged, of_the_checkpoint):
    workspace.plan(candidate=EXACT)
    pin_model(workspace)
    workspace.collect(log=good_log().replace(" quantization=None", f" quantization={logged}"))
    assert capsule(workspace).release["model"]["weights"]["quantization"] == of_the_checkpoint


@pytest.mark.parametrize("trusts", [True, False])
def test_the_models_own_code_is_named_where_it_may_have_run(workspace, trusts):
    workspace.plan(candidate=EXACT)
    files = [ModelFile(path="modeling.py", size=1, sha256="c" * 64)]
    locator = f"https://huggingface.co/{MODEL}/tree/{REVISION}"
    pin(workspace, source="hub", name=MODEL, locator=locator, revision=REVISION, sha256="1" * 64, size=9, files=files)
    workspace.collect(log=good_log().replace("trust_remote_code=False", f"trust_remote_code={trusts}"))
    assert capsule(workspace).profile["engine"].get("custom_code_revision") == (REVISION if trusts else None)


def test_the_evaluation_has_the_comparison_with_the_baseline(workspace):
    baselines.freeze(workspace, runs=3)
    baselines.measure(workspace, "old", 100, 101, 102)
    baselines.measure(workspace, "new", 200, 202, 204)
    expected = {
        "baseline": "upgrade/old: qualified",
        "versus.speed": "failed",
        "versus.speed.ratio": "2",
        "versus.speed.bounds": "1.961 to 2.04",
        "versus.speed.runs": "3 against 3",
        "perf.latency_ms": "200, 202, 204",
        "baseline.perf.latency_ms": "100, 101, 102",
    }
    assert capsule(workspace, "upgrade/new").results.items() >= expected.items()
    assert not any(name.startswith(("versus", "baseline")) for name in capsule(workspace, "upgrade/old").results)


def test_the_evaluation_has_a_load_tools_figures_though_no_gate_compares_them(workspace):
    workspace.plan(STARTED + '[sources.bench]\nformat = "vllm-bench"')
    workspace.collect(log=good_log(), bench=baselines.benchmark())
    made = capsule(workspace)
    assert float(made.results["bench.output_throughput"]) == baselines.benchmark()["output_throughput"]
    assert made.results["bench.failed"] == "0"
    assert "tokens/s" in [each["unit"] for each in made.evaluation["evaluation"]["results"]]


def test_the_evaluation_has_the_load_curve_and_the_capacity(workspace):
    command = json.dumps([*TIMED_SERVER, "--port", "{port}"])
    declared = 'capsule = { engine_version = "1.0", context_tokens = 512, released_at = 2025-01-01 }'
    probe = "concurrency = [1, 2]\nrequests = 12\ninput_tokens = 64\noutput_tokens = 8\n"
    probe += "slo = { ttft_ms = 20000, share = 0.5 }"
    candidate = f'{EXACT}command = {command}\nenv.PYTHONPATH = "{REPOSITORY}"\n{declared}'
    plan = f'name = "trial"\n[candidates.a]\n{candidate}\n[probes.load]\nkind = "load"\n{probe}\n{STARTED}'
    workspace.run("run", workspace.write(plan, "plan.toml"))
    results, [run] = capsule(workspace).results, workspace.candidate()["runs"]
    assert results["load.capacity.concurrency"] == "2"
    for level in run["load"]["load"]["levels"]:
        for name in ("output_tokens_per_s", "ttft_ms.p95", "failed", "slo"):
            assert results[f"load.{level['name']}.{name}"] == str(level["facts"][name])


def test_project_sums_up_its_notes(workspace):
    names = [f"c{at}" for at in range(4)]
    workspace.plan(STARTED + "".join(f'[candidates.{name}]\n{CANDIDATE}env.WHICH = "{name}"\n' for name in names))
    workspace.collect(log=good_log())
    wrote, left_out, unknown = workspace.run("project", "--out", "out").out.splitlines()
    assert wrote.startswith("Wrote 5 documents")
    assert re.fullmatch(r"Left out trial/c0/release.json: .* set candidates.c0.capsule.version; .* 11 more.", left_out)
    assert unknown.startswith("Some values are unknown in 2 documents. --verbose")
    in_full = workspace.run("project", "--out", "out", "--verbose").out
    assert all(text in in_full for text in ("wrote out/trial/gates.json", "capsule.attention_backend", "no task probe"))


def test_project_says_where_an_earlier_parser_left_something_out(workspace):
    assert "`evidence reparse`" in workspace.run("project", "--ledger", FIXTURES / "live-run", "--out", "old").err
    workspace.plan()
    workspace.collect(log=good_log())
    assert workspace.run("project", "--out", "out").err == ""


def live_documents(workspace):
    workspace.run("project", "--ledger", FIXTURES / "live-run", "--out", "out")
    folder = workspace.folder / "out/cpu"
    return [json.loads((folder / name).read_bytes()) for name in ("smollm/profile.json", "qualification.json")]


def test_the_manual_gives_a_reason_for_each_empty_field_of_the_live_fixture(workspace):
    profile, qualification = live_documents(workspace)
    assert unexplained_gaps(profile, qualification) == []
    profile["hardware"]["topology"] = "unknown"
    assert unexplained_gaps(profile, qualification) == ["/hardware/topology"]


@needs_shared
def test_and_for_each_field_that_only_the_published_documents_have(workspace):
    names = ("kingdom/kimi-k3-hf-9f62e4e9/local-reference-profile.json", "qualification/linux-x64-l4-vllm.json")
    for ours, name in zip(live_documents(workspace), names, strict=True):
        theirs = json.loads((SHARED / "data/documents" / name).read_bytes())
        held, published = ({re.sub(r"/\d+", "", pointer) for pointer, _ in leaves(each)} for each in (ours, theirs))
        lacking = {re.sub(r"(container|gpu)/.*", r"\1", pointer) for pointer in published - held}
        document = {}
        for pointer in lacking - {"/backend/observations"}:  # theirs is empty
            *_, parent, key = pointer.split("/")
            document.setdefault(parent, {})[key] = None
        assert document
        assert unexplained_gaps(document) == []


@needs_shared
def test_a_real_gpu_log_gives_its_kernels_offload_and_modalities(workspace):
    log = SHARED / "data/engine-logs/vllm/v0.29.0-thinkingcap-gdn-uva-offload-ready.log"
    workspace.run("plan", SHARED / "cases/thinkingcap/plan.toml")
    workspace.run("collect", "vision-offload", f"log={log}")
    made = capsule(workspace, "thinkingcap-128k/vision-offload")
    offload = {"gpu_memory_utilization": "0.93", "cpu_offload_gb": "1.0", "cpu_offload_params": "visual"}
    assert made.settings.items() >= (offload | {"offloaded_gib": "0.86", "max_num_batched_tokens": "1024"}).items()
    assert {"attention: TRITON_ATTN", "gdn_prefill: Triton/FLA"} <= {
        k["name"] for k in made.profile["engine"]["kernels"]
    }
    assert made.release["model"]["modalities"] == ["text", "image"]
    assert "[withheld]" not in json.dumps(made.profile)


@needs_shared
def test_sglangs_limits_are_told_and_a_switch_of_one_run_is_not_that_of_both(workspace):
    log = (SHARED / "data/engine-logs/sglang/v0.5.11-ready.log").read_text()
    model = re.search(r"model_path='(.*?)'", log)[1]
    declared = 'capsule = { engine_version = "0.5.11", version = "r1", context_tokens = 8 }'
    workspace.plan(STARTED, f'engine = "sglang"\nmodel = "{model}"\nexpect."engine.model" = "{model}"\n{declared}')
    workspace.collect(log=log.replace("disable_radix_cache=False", "disable_radix_cache=True"))
    settings = capsule(workspace).settings
    assert settings["mem_fraction_static"] == re.search(r"mem_fraction_static=([\d.]+)", log)[1]
    assert settings["enable_prefix_caching"] == "false"
    workspace.collect(log=re.sub(r"\[20\d\d-", "[2031-", log))
    assert capsule(workspace).settings["enable_prefix_caching"] == "differs between runs"
