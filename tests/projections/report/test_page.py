import json
import re
import shutil

import pytest

from collectors.ingest.asserted_runs import add_asserted_run
from collectors.ingest.collecting import collect
from ledger.plan.sources import Scope
from ledger.verify.full_scan import full_scan
from projections.report import plots
from tests.projections.report.pages import ROOM, UUID, Page, gpu_file, with_gpu
from tests.support.live import CHAT, SMOKE, TASK, TASK_GATE, live_plan
from tests.support.shared_data import SHARED, needs_shared
from tests.support.workspace import CANDIDATE, MODEL, STARTED, failed_log, good_log

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "hidden_size": 576,
    "max_position_embeddings": 8192,
}


def test_a_failed_gate_leads_to_its_event_and_line(workspace):
    workspace.plan()
    workspace.collect(log=failed_log())
    page = Page(workspace)
    [told] = workspace.run("explain", "a", "engine.outcome", "--json").json["facts"]
    fact = page.fact("engine.outcome")
    source = page.data["sources"][fact["source"]]
    assert [page.data["chains"][gate]["state"] for gate in fact["gates"]] == ["failed"]
    assert (page.data["events"][source["event"]]["id"], source["mode"]) == (told["event"], "asserted")
    assert "larger than the available KV cache" in page.cited("engine.outcome")[str(told["citations"][0]["line"])]


def test_the_same_bytes_come_from_a_copy_without_a_key_in_another_process(workspace, tmp_path):
    with_gpu(workspace, [5000, 900, 4000])
    shutil.copytree(workspace.ledger, tmp_path / "copy")
    env = {"EVIDENCE_HOME": str(tmp_path / "nobody"), "PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}
    workspace.start("report", "--ledger", tmp_path / "copy", "--out", "again.html", env=env).communicate()
    assert Page(workspace).path.read_bytes() == (workspace.folder / "again.html").read_bytes()


def test_a_bundle_is_reported_and_never_overwritten(workspace):
    with_gpu(workspace, [5000, 900])
    workspace.run("bundle", "a", "--out", "a.zip")
    assert "900 MiB" in Page(workspace, "--ledger", "a.zip").cited("gpu.free_mib.min")["3"]
    assert "overwrite" in workspace.refused("report", "--ledger", "a.zip", "--out", "a.zip")
    assert "folder" in workspace.refused("report", "--out", ".")
    assert "unknown candidate" in workspace.refused("report", "b", "--out", "report.html")


def test_a_changed_object_gives_no_report(workspace):
    with_gpu(workspace, [5000])
    page = Page(workspace)
    stored = workspace.object_path(page.data["sources"][0]["object"])
    stored.chmod(0o644)
    stored.write_bytes(b"other")
    workspace.run("report", "--out", "other.html", code=1)
    assert not (workspace.folder / "other.html").exists()


def test_a_ledger_without_a_plan_or_a_run_says_so(workspace):
    assert "no plan yet" in Page(workspace).html
    workspace.plan()
    assert "no run has been recorded" in Page(workspace).html


def test_decisions_are_told_and_redacted_bytes_are_not(workspace):
    run = with_gpu(workspace, [5000, 4321, 4000])
    workspace.run("promote", "a", "--reason", "good enough")
    page = Page(workspace)
    assert "4321 MiB" in page.html
    workspace.run(
        "redact", page.data["sources"][page.fact("gpu.samples")["source"]]["object"], "--reason", "a leak", "--yes"
    )
    workspace.plan(STARTED + ROOM.replace("1024", "512"))
    workspace.retract(run, "the wrong card")
    workspace.run("prune", "a", "--reason", "too slow")
    page = Page(workspace)
    for said in ("stale promotion", "good enough", "a leak", "gates.room.require", "the wrong card", "too slow"):
        assert said in page.html
    assert "4321 MiB" not in page.html
    assert "samples were redacted" in page.html


def test_a_live_run_has_plots_repetitions_and_a_forecast(workspace, nvml_stand_in):
    nvml_stand_in.add_gpu(used_mib=2048)
    room = ROOM.replace("gpu.", "gpu.workload.")
    candidate = "gpus = [0]\nsettings = { max_model_len = 512, kv_cache_memory_bytes = 268435456 }\n"
    candidate += 'env = { X = "/a/quiet-place" }'
    plan = live_plan(workspace, STARTED + room + SMOKE + CHAT + TASK + TASK_GATE, candidate=candidate)
    workspace.run("plan", plan)
    workspace.run("fit", "a", "--config", workspace.write(CONFIG, "config.json"), code=None)
    workspace.run("run", plan, code=None)
    page = Page(workspace)
    for said in (
        "Free GPU memory",
        "RAM, GiB",
        "workload shaded",
        'class="limit met"',
        'class="modeled"',
        "run launched",
    ):
        assert said in page.html
    assert '"kind": "cold"' in page.cited("task, cold 1: ms")["2"]
    assert [
        private
        for private in (str(workspace.folder), "127.0.0.1", "GPU-0a", "hello", "quiet-place")
        if private in page.html
    ] == []
    assert set(re.findall(r'href="#([cf][0-9]+)"', page.html)) <= page.data["chains"].keys()


PRIVATE = [
    "INFO 11-01 10:00:00 [a.py:1] Connecting to zanzibar and gpu-node-7 at 10.1.2.3:80 or fd00::17, as quentin",
    "Nov 01 10:00:00 zanzibar vllm[7]: INFO 11-01 10:00:00 [a.py:1] Loading /home/quentin/model host=worker",
    f"WARNING 11-01 10:00:00 [a.py:1] device {UUID} serial 1324567890123 is at https://cache.local/x",
    "INFO 11-01 10:00:00 [a.py:1] Received request x: prompt: 'please transfer the budget', params: x",
    "INFO 11-01 10:00:00 [a.py:1] Received request x: prompt: 'one\n    please transfer the budget', params: x",
    "ERROR 11-01 10:00:00 [a.py:1] ValueError: invalid prompt: please transfer the budget",
    "ERROR 11-01 10:00:00 [a.py:1] ValueError: 'please transfer the budget",
    "please transfer the budget",
    '{"log": "quentin@zanzibar:~$ please transfer the budget\\n", "stream": "stdout"}',
]
TELLING = [
    "zanzibar",
    "gpu-node",
    "10.1.2.3",
    "fd00:",
    "quentin",
    "=worker",
    UUID[4:],
    "1324567",
    "cache.local",
    "budget",
]


@pytest.mark.parametrize("line", PRIVATE)
def test_private_text_beside_a_cited_line_is_withheld(workspace, line):
    log = good_log()
    at = log.index("\n", log.index("KV cache size:")) + 1
    workspace.plan()
    workspace.collect(log=log[:at] + line + "\n" + log[at:], gpu=gpu_file([1]))
    page = Page(workspace)
    rows = [page.data["rows"][at] for at in page.fact("engine.kv_cache_tokens")["rows"]]
    assert str(log[:at].count("\n") + 1) in [place for place, _, _ in rows]
    assert [word for word in TELLING if word in json.dumps(rows) or word in page.html.replace("budget", "")] == []


def test_private_json_beside_a_cited_value_is_withheld(workspace):
    workspace.plan()
    score = {"answer": "the budget", "ids": [77123, 5], "value": 12, "zanzibar": {"by": "quentin"}, "model": MODEL}
    workspace.collect(log=good_log(), score=score)
    page = Page(workspace)
    assert page.cited("score.value") == {"/value": "12"}
    assert [word for word in ("the budget", "77123,", "zanzibar", "quentin") if word in page.html] == []


def test_private_parts_of_two_recipes_are_seen_to_differ(workspace):
    first = CANDIDATE + 'command = ["serve", "--max-model-len=512", "--download-dir", "/home/quentin/a"]\n'
    workspace.plan(candidate=first + "[candidates.b]\n" + first.replace("/a", "/b"))
    html = Page(workspace).html
    numbers = {
        name: re.findall(r'data-n="(\d)"', cells) for name, cells in re.findall(r">command (\S+)</th>(.*)", html)
    }
    assert numbers == {"--max-model-len": ["0", "0"], "--download-dir": ["0", "1"]}
    assert "quentin" not in html


def test_private_text_in_the_cited_line_is_withheld(workspace):
    workspace.plan()
    workspace.collect(log=failed_log().replace("See https:", f"On zanzibar, {UUID} and '{UUID}' at https:"))
    page = Page(workspace)
    assert "On […], […] and '[…]' at […] for more" in "".join(page.cited("engine.outcome").values())
    assert [word for word in ("zanzibar", UUID[4:12]) if word in page.html] == []


@needs_shared
def test_the_gpu_uuid_of_a_public_campaign_is_withheld(workspace):
    case = SHARED / "cases/head-to-head"
    log = (case / "qwen-122b/first-attempt.log").read_text()
    workspace.run("plan", case / "plan.toml")
    workspace.collect(candidate="qwen-122b", log=log)
    page = Page(workspace)
    assert "Error" in "".join(page.cited("engine.outcome").values())
    assert log[log.index("GPU-") :][4:12] not in page.html


@pytest.mark.parametrize("at", [0, 1, 4999, 33_333, 99_999])
def test_thinning_keeps_a_lone_peak_and_trough(at):
    values = [50.0] * 100_000
    values[at], values[at - 1] = 99, 1
    columns = list(plots.thinned(range(len(values)), values))
    assert len(columns) <= plots.COLUMNS
    assert (min(column.low for column in columns), max(column.high for column in columns)) == (1, 99)


def test_a_trough_is_drawn_below_its_threshold(workspace):
    with_gpu(workspace, [5000] * 700 + [300] + [5000] * 299)
    html = Page(workspace).html
    threshold = float(re.search(r'class="limit broken" d="M[\d.]+,([\d.]+)', html)[1])
    deepest = max(map(float, re.findall(r",([\d.]+)", re.search(r'class="band" d="([^"]*)', html)[1])))
    assert threshold < deepest == float(re.search(r'<circle cx="70.1%" cy="([\d.]+)', html)[1])


@pytest.mark.parametrize("least", [0, 900, 1500, 60_000])
def test_a_small_threshold_stands_clear_of_the_axis(workspace, least):
    workspace.plan(STARTED + ROOM)
    workspace.collect(log=good_log(), gpu=gpu_file([97_000, least, 70_000]))
    html = Page(workspace).html
    threshold = float(re.search(r'class="limit \w+" d="M[\d.]+,([\d.]+)', html)[1])
    trough = float(re.search(r'<circle cx="50.0%" cy="([\d.]+)', html)[1])
    assert "log scale" in html
    assert 50 < threshold < 90
    assert trough - threshold > 1 if least < 1024 else threshold - trough > 1


def test_a_forecast_that_a_run_refuted_is_still_shown_as_it_was_made(workspace):
    workspace.plan(STARTED, CANDIDATE + "settings = { max_model_len = 512, kv_cache_memory_bytes = 8388608 }\n")
    told = workspace.run("fit", "a", "--config", workspace.write(CONFIG, "config.json"), "--json", code=None)
    workspace.collect(log=failed_log())
    heading = re.search(r"<h4>Forecast.*", Page(workspace).html)[0]
    shown = dict(re.findall(r'class="(\w+)" href="#\w+">([\w-]+)<', heading))
    assert shown["observed"] == "empirically-disqualified"
    assert shown["modeled"] != shown["observed"]
    assert f'"{shown["modeled"]}"' in told.out


def test_a_page_does_not_grow_with_samples_and_200_runs_fit_in_10_mb(workspace):
    """The runs share their objects, whose facts are derived once."""
    workspace.plan(STARTED + ROOM)
    files = {"log": good_log(), "gpu": gpu_file(2000 + at * 7919 % 9000 for at in range(1000))}
    writer, paths = workspace.writer(), {role: workspace.folder / workspace.write(text) for role, text in files.items()}
    collected = collect(writer, full_scan(writer.folder).history, "a", paths, Scope())
    one = Page(workspace)
    assert re.search(r'class="band" d="([^"]*)', one.html)[1].count(",") == 2 * plots.COLUMNS
    with workspace.writer().commit() as commit:
        for _ in range(199):
            add_asserted_run(commit, collected.entry, collected.added[collected.run])
    page = Page(workspace)
    assert page.html.count('class="band"') == 200
    # As if no two runs had a line in common.
    assert page.path.stat().st_size + 199 * len(json.dumps(one.data["rows"])) < 10_000_000
