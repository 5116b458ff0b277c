"""A plan from logs and results, and the verdicts that its printed lines lead to."""

import gzip
import json

import pytest

from evidence_ledger.record.drafts import folder
from tests.collectors.parsers.logs.composed import API, HEAD, SITE, logged, saved
from tests.collectors.parsers.telemetry.test_nvidia_smi import CLEAN
from tests.support import load_tools
from tests.support.drafts import drafted, follow
from tests.support.shared_data import FIXTURES, SHARED, needs_shared
from tests.support.workspace import MODEL, failed_log, good_log

BENCH = {
    key: each for key, each in json.loads((FIXTURES / "bench.json").read_bytes()).items() if type(each) is not list
}


def with_seqs(seqs, start=0):
    return good_log(start).replace("'max_num_seqs': 4", f"'max_num_seqs': {seqs}")


def bench(date, **changes):
    return BENCH | {"date": f"2026010{date}-000000", "p99_ttft_ms": 9000.0 + date} | changes


def from_files(user, files):
    for name, content in files.items():
        (user.folder / "results" / name).parent.mkdir(parents=True, exist_ok=True)
        user.write(content, f"results/{name}")
    return drafted(user, "--from", "results")


def collected(output):
    return [line.replace("results/", "").partition(" collect ")[2] for line in output["next"] if " collect " in line]


def test_a_folder_comes_to_verdicts_with_no_line_written_by_hand(newcomer):
    files = {"big.log.gz": gzip.compress(good_log().encode()), "big-again.log": good_log(1), "small.log": failed_log()}
    output, plan = from_files(newcomer, files | {"bench.json": BENCH, "notes.md": "# Notes", ".hidden": "x"})
    assert plan.candidates["small"].stored() == {
        "model": MODEL,
        "revision": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        "engine_version": "0.32.0",
        "settings": {
            **{"dtype": "float32", "enforce_eager": True, "kv_cache_memory_bytes": 8 * 2**20, "max_model_len": 512},
            **{"max_num_seqs": 4, "override_generation_config": {"temperature": 0}},
        },
    }
    assert (len(output["left_out"]), "notes.md" in output["left_out"][0]) == (1, True)
    assert follow(newcomer, output["next"]) == {"big-again": "qualified", "small": "rejected"}
    assert len(newcomer.candidate("big-again")["runs"]) == 2
    newcomer.run("verify", "--deep")


@pytest.mark.parametrize(
    ("logs", "results", "names"),
    [
        (("seqs-4.log", "seqs-8.log"), ("bench-seqs-4.json", "bench_8.json"), ("seqs-4", "seqs-8")),
        (("a/vllm.log", "b/vllm.log"), ("a/out/r.json", "b/r.json"), ("a", "b")),
        (("logs/fp8.log", "logs/fp8-big.log"), ("bench/fp8.json", "bench/fp8-big.json"), ("fp8", "fp8-big")),
        (("a b.log", "c=d.log"), ("a b.json", "c=d.json"), ("a-b", "c-d")),
    ],
)
def test_a_result_goes_with_the_log_of_its_folder_or_name(newcomer, logs, results, names):
    contents = (with_seqs(4), with_seqs(8, 1), bench(1), bench(2, num_prompts=9, failed=1))
    output, _ = from_files(newcomer, dict(zip((*logs, *results), contents, strict=True)))
    assert follow(newcomer, output["next"]) == dict(zip(names, ("qualified", "rejected"), strict=True))


def test_a_result_that_may_be_anyones_or_is_nobodys_is_named_and_passes_nobody(newcomer):
    files = {"a.log": with_seqs(4), "b.log": with_seqs(8, 1), "bench.json": bench(1)}
    output, _ = from_files(newcomer, files | {"a.json": bench(2, model_id="acme/other")})
    assert collected(output) == ["a log=a.log", "b log=b.log"]
    assert ["which no log serves" in output["left_out"][0], "cannot tell which" in output["left_out"][1]] == [True] * 2
    assert follow(newcomer, output["next"]) == {"a": "incomplete", "b": "incomplete"}


def test_each_kind_of_result_has_a_source_and_several_of_one_kind_are_runs(newcomer):
    rows = "".join(json.dumps({"ok": ok, "ttft_ms": 5}) + "\n" for ok in (True, False))
    files = {"vllm.log": good_log(), "one.json": bench(1), "two.json": bench(2), "gpu.csv": CLEAN, "calls.jsonl": rows}
    files |= {"smoke.json": {"passed": True, "max_errors": 3, "p95_ms": 2}, "config.json": {"hidden_size": 4}}
    output, plan = from_files(newcomer, files | {"m.prom": (FIXTURES / "metrics.prom").read_bytes()})
    formats = {role: source.format for role, source in plan.sources.items()}
    assert formats == {"bench": "vllm-bench", "calls": "jsonl", "metrics": "prometheus", "smoke": "json"}
    assert plan.gates["smoke"].require == ["smoke.passed == true"]
    assert collected(output) == [
        "vllm log=vllm.log bench=one.json calls=calls.jsonl gpu=gpu.csv metrics=m.prom smoke=smoke.json",
        "vllm log=vllm.log bench=two.json",
    ]
    follow(newcomer, output["next"])
    assert [gate for gate, state in newcomer.states("vllm").items() if state != "passed"] == ["calls"]


def test_the_setups_of_one_file_are_collected_apart(newcomer):
    output, _ = from_files(newcomer, {"all.log": failed_log() + good_log(1) + good_log(2)})
    assert follow(newcomer, output["next"]) == {"all": "rejected", "all-2": "qualified"}
    assert [len(newcomer.candidate(name)["runs"]) for name in ("all", "all-2")] == [1, 2]


def test_what_took_effect_parts_setups_with_the_same_arguments(newcomer):
    logs = [good_log(start).replace("'dtype': 'float32', ", "") for start in range(3)]
    files = {"a.log": logs[0], "b.log": logs[1].replace("torch.float32", "torch.float16")}
    output, plan = from_files(newcomer, files | {"c.log": logs[2].replace("0.32.0", "0.33.0")})
    assert (plan.candidates["b"].settings["dtype"], len(plan.candidate_ids)) == ("float16", 3)
    assert follow(newcomer, output["next"]) == dict.fromkeys("abc", "qualified")


def test_a_failure_that_names_no_model_and_a_damaged_file_are_named(newcomer):
    died = saved(
        [logged("vLLM API server version 0.21.0", API), HEAD, f'  File "{SITE}/vllm/a.py", line 1', "ImportError: x"]
    )
    output, _ = from_files(newcomer, {"a.log": good_log(), "died.log": died, "broken.log.gz": b"\x1f\x8b\x08"})
    broken, failed = output["left_out"]
    assert ("broken.log.gz" in broken, "died.log: its start, which failed" in failed) == (True, True)


def test_the_lines_name_the_plan_where_the_ledger_has_others(workspace):
    workspace.plan()
    output, _ = from_files(workspace, {"a.log": with_seqs(8)})
    assert follow(workspace, output["next"]) == {"results/a": "qualified"}
    assert drafted(workspace, "--from", ".")[0]["candidates"] == ["a"]  # and not from the ledger's own objects


def test_a_folder_without_a_log_or_with_too_much_is_refused(newcomer, monkeypatch):
    newcomer.write(BENCH)
    assert "only a log shows" in newcomer.refused("new", "--from", ".")
    monkeypatch.setattr(folder, "MOST_FILES", 1)
    newcomer.write(good_log())
    assert "more than the limit" in newcomer.refused("new", "--from", ".")


@needs_shared
def test_every_public_log_is_a_run_of_the_candidate_made_from_it(newcomer):
    output, _ = drafted(newcomer, "--from", SHARED / "data/engine-logs")
    verdicts = follow(newcomer, output["next"])
    assert len(verdicts) > 20
    assert {newcomer.states(name)["identity"] for name in verdicts} == {"passed"}


@needs_shared
def test_a_public_campaign_is_judged_by_what_its_files_report(newcomer):
    output, plan = drafted(newcomer, "--from", SHARED / "cases/head-to-head")
    assert list(plan.sources) == ["capacity", "multimodal", "preflight"]
    assert follow(newcomer, output["next"]) == {"agents-a1": "rejected", "qwen-122b": "rejected"}
    assert [gate for gate, state in newcomer.states("agents-a1").items() if state != "passed"] == ["multimodal"]


@pytest.mark.parametrize(
    ("log", "result", "is_its"),
    [
        ("bf16/server.log", "fp8/bench.json", False),
        ("monday/server.log", "tuesday/bench.json", False),
        ("bf16.log", "bench-fp8.json", False),
        ("vllm.log", "bench-tp2.json", False),
        ("logs/vllm.log", "results/bench-c16.json", True),
        ("bf16.log", "smoke/SmolLM2-135M.json", True),
    ],
)
def test_the_only_log_does_not_get_a_result_that_is_named_for_another_setup(newcomer, log, result, is_its):
    output, _ = from_files(newcomer, {log: good_log(), result: BENCH})
    assert list(follow(newcomer, output["next"]).values()) == ["qualified" if is_its else "incomplete"]


def test_a_server_that_died_later_may_have_given_the_result(newcomer):
    died = with_seqs(8, 1).partition("Application startup complete.\n")
    files = {"a.log": good_log(), "b.log": died[0] + died[1] + "srun: error: node1: task 0: Killed\n", "r.json": BENCH}
    assert follow(newcomer, from_files(newcomer, files)[0]["next"]) == {"a": "incomplete", "b": "rejected"}


@pytest.mark.parametrize(
    "bad",
    [
        [{"latency_ms": 3, "success": False}, {"error": "timeout"}],
        [{"latency_ms": 3, "error": None}, {"latency_ms": 3, "error": "no answer in time"}],
        [{"latency_ms": 3, "status": 200}, {"latency_ms": 3, "status": 503}],
        [{"latency_ms": 3, "status": "ok"}, {"latency_ms": 3, "status": "failed"}],
        {"num_requests": 100, "completed": 40, "ttft_ms": 3},
        {"summary": {"Failed requests": 2}},
        {"success_rate": 0.4},
        {"errors": ["boom"], "ttft_ms": 3},
        {"status": "failed"},
        {"error": "CUDA ran out of memory"},
        {"requests": [{"ok": True}, {"ok": False, "ms": 1}, {}]},
    ],
    ids=str,
)
@pytest.mark.parametrize("sibling", [{}, {"smoke-1.json": {"passed": True, "ttft_ms": 3}}], ids=["alone", "beside"])
def test_a_failure_that_plain_json_reports_rejects(newcomer, bad, sibling):
    output, _ = from_files(newcomer, {"a.log": good_log(), "smoke-2.json": bad, **sibling})
    assert follow(newcomer, output["next"]) == {"a": "rejected"}


@pytest.mark.parametrize(
    "files",
    [
        {"r-1.json": {"passed": True}, "r-2.json": {"note": "stopped"}},
        {"r-1.json": BENCH, "r-2.json": bench(2, completed=3, failed=5)},
        {"r-2.json": bench(2, completed=3, failed=5)},
    ],
)
def test_a_result_that_says_nothing_or_contradicts_itself_does_not_drop_out(newcomer, files):
    output, _ = from_files(newcomer, {"a.log": good_log(), **files})
    assert follow(newcomer, output["next"], codes=(0, 1))["a"] in ("incomplete", "rejected")


def test_an_argument_that_cannot_be_read_is_named(newcomer):
    logs = [good_log(at).replace("'max_num_seqs': 4", f"'lora_modules': [LoRA(path='/{at}')]") for at in (0, 1)]
    [said] = from_files(newcomer, {"a.log": logs[0], "b.log": logs[1]})[0]["left_out"]
    assert said.endswith("lora_modules; starts that differ only there are taken for one setup")


@pytest.mark.parametrize("form", load_tools.MAKERS)
@pytest.mark.parametrize(("failed", "verdict"), [(0, "qualified"), (2, "rejected")])
def test_every_load_tools_result_is_gated_on_its_failures(newcomer, form, failed, verdict):
    output, plan = from_files(newcomer, {"a.log": good_log(), "result": load_tools.MAKERS[form][1](failed=failed)})
    if list(plan.gates.values())[-1].require == ["sglang_bench.completed > 0"]:
        assert "does not say how many requests failed" in newcomer.run("new", "--from", "results").err
    else:
        assert follow(newcomer, output["next"]) == {"a": verdict}


@pytest.mark.parametrize(("failed", "verdict"), [(0, "qualified"), (2, "rejected")])
@pytest.mark.parametrize("shape", ["appended", "levels", "in the log"])
def test_a_failure_anywhere_in_a_file_rejects(newcomer, shape, failed, verdict):
    first, last = load_tools.vllm(failed=failed), load_tools.vllm(1)
    levels = [load_tools.guidellm_level(failed=failed, concurrency=1), load_tools.guidellm_level(1)]
    files = {
        "appended": {"r.json": load_tools.lines(first, last)},
        "levels": {"r.json": load_tools.report(*levels)},
        "in the log": {"a.log": good_log() + load_tools.console(first)},
    }
    assert follow(newcomer, from_files(newcomer, {"a.log": good_log()} | files[shape])[0]["next"]) == {"a": verdict}
