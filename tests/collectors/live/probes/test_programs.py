import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from collectors.live.interruption import Interrupted
from collectors.live.probes import registry
from collectors.live.samplers.sampler import Peaks
from collectors.live.servers.process_tree import ProcessTree
from ledger.errors import InputError
from tests.collectors.live.probes.probing import facts, probe, run, serving, target
from tests.collectors.live.servers.waiting import until

KEY = "k7-quiet-otter-29"


def task(script, oracle="true", **keys):
    return probe("task", command=["sh", "-c", script], oracle=["sh", "-c", oracle], **{"warm": 1} | keys)


def harness(script, *arguments, **keys):
    return probe("command", command=["sh", "-c", script, "sh", *arguments], output="out.json", source="bench", **keys)


def runs(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_task_reaches_the_server():
    script = """
import json, os, urllib.request as web
body = json.dumps({"model": os.environ["OPENAI_MODEL"], "prompt": "The capital of France is"}).encode()
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
open("answer", "wb").write(web.urlopen(web.Request(os.environ["OPENAI_BASE_URL"] + "/completions", body, key)).read())
"""
    asking = probe("task", command=[sys.executable, "-c", script], oracle=["grep", "-q", "Paris", "answer"], warm=1)
    with serving("--api-key", KEY) as url:
        [repetition], found = run(asking, target(url, api_key=KEY))
    assert found["repetitions"] == [repetition]
    assert found["warm_ms"] == repetition.pop("ms")
    assert repetition == {
        "kind": "warm",
        "attempt": 1,
        "exit_code": 0,
        "ok": True,
        "oracle": True,
        "passed": True,
        "peak_ram_gib": 1.5,
        "peak_vram_gib": None,
        "samples": 3,
        "stderr_tail": "",
    }


def test_the_cold_repetition_comes_first_and_runs_from_the_launch(tmp_path):
    asked, launch = [], time.monotonic() - 1000
    launched = target(launched_at=launch, peaks_since=lambda start: asked.append(start) or Peaks(1, 2.0, 3.0))
    fresh = task(f'test -z "$(ls -A)" && touch mark && pwd >> {tmp_path}/folders', "test -e mark", warm=2)
    records = registry.records(fresh, launched)
    assert registry.cold_records(fresh, launched) == 2
    head = next(records)
    assert (head["planned"], asked) == (3, [])
    cold = next(records)
    assert asked == [launch]
    assert cold["ms"] > 1_000_000  # the launch was that long before the probe began
    warm = list(records)
    assert [(each["kind"], each["attempt"]) for each in (cold, *warm)] == [("cold", 1), ("warm", 1), ("warm", 2)]
    found = facts([head, cold, *warm])
    assert (found["passed"], found["cold_ms"], found["peak_vram_gib"]) == (3, cold["ms"], 3.0)
    assert not any(Path(folder).exists() for folder in (tmp_path / "folders").read_text().split())


def test_an_attached_server_has_no_cold_repetition():
    assert registry.cold_records(task("true"), target()) == 0
    assert registry.cold_records(task("true", cold=0), target(launched_at=1.0)) == 0
    assert registry.cold_records(probe("boundary"), target(launched_at=1.0)) == 0
    assert "cold_ms" not in run(task("true"), target())[1]
    assert run(task("true", warm=0), target())[1] == {"planned": 0}


@pytest.mark.parametrize(
    ("failing", "expected"),
    [
        (task("exit 3"), (3, False, True)),
        (task("true", "false"), (0, True, False)),
        (task("kill -9 $$"), (-9, False, True)),
        (probe("task", command=["./absent"], oracle=["./absent"], warm=1), (127, False, False)),
    ],
)
def test_a_failed_repetition_gives_no_time(failing, expected):
    [repetition], found = run(failing, target())
    assert (repetition["exit_code"], repetition["ok"], repetition["oracle"]) == expected
    assert (found["passed"], found["failed"]) == (0, 1)
    assert "warm_ms" not in found


def test_a_time_out_counts_in_the_time():
    [repetition], found = run(task("sleep 600", timeout_s=0.2), target())
    assert (repetition["exit_code"], repetition["ok"], repetition["passed"]) == (None, False, False)
    assert found["warm_ms"] == repetition["ms"]


def test_stragglers_are_ended(tmp_path):
    leave = "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True, stdout=s.DEVNULL).pid)"
    script = f'{sys.executable} -c "{leave}" > {tmp_path}/left; sleep 600 & echo $! > {tmp_path}/stayed'
    assert run(task(script), target())[1]["passed"] == 1
    assert not runs(tmp_path / "left")
    assert not runs(tmp_path / "stayed")


def interrupted(script):
    aimed = target()
    with aimed.interruption.caught(), pytest.raises(Interrupted), aimed.interruption.allowed():
        run(task(script), aimed)


def test_an_interrupt_passes_through_and_ends_the_task(tmp_path):
    interrupted(f"sleep 600 & echo $! > {tmp_path}/child; kill -USR1 {os.getpid()}; wait")
    assert not runs(tmp_path / "child")


@pytest.mark.parametrize(("made", "script"), [(subprocess.Popen, "wait"), (ProcessTree, "true")])
def test_an_interrupt_as_a_task_is_started_or_ended_leaves_nothing(tmp_path, monkeypatch, made, script):
    real, child = made.__init__, tmp_path / "child"

    def then_a_signal(*arguments, **options):
        real(*arguments, **options)
        until(lambda: child.exists() and child.read_text())
        signal.raise_signal(signal.SIGUSR1)

    monkeypatch.setattr(made, "__init__", then_a_signal)
    interrupted(f"sleep 600 & echo $! > {child}; {script}")
    assert not runs(child)


def test_the_users_own_openai_settings_are_withheld(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_API_BASE", "KEPT"):
        monkeypatch.setenv(name, "theirs")
    monkeypatch.setenv("no_proxy", "internal")
    dump = f"import json, os, sys; json.dump([sys.argv[1], dict(os.environ)], open('{tmp_path}/seen', 'w'))"
    command = [sys.executable, "-c", dump, "{url} $KEPT"]
    run(probe("task", command=command, oracle=["true"], warm=1), target(model="m"))
    argument, seen = json.loads((tmp_path / "seen").read_text())
    assert argument == "{url} $KEPT"
    assert {name: value for name, value in seen.items() if name.startswith("OPENAI_")} == {
        "OPENAI_BASE_URL": "http://127.0.0.1:8000/v1",
        "OPENAI_API_KEY": "none",
        "OPENAI_MODEL": "m",
    }
    assert (seen["KEPT"], seen["EVIDENCE_PLAN_DIR"], seen["no_proxy"]) == ("theirs", "/plans", "internal,127.0.0.1")


def test_the_tail_is_cleaned(monkeypatch):
    monkeypatch.setenv("TEAM_PASSWORD", "plain-words-here")
    script = r"""seq 50000 >&2; printf '\377 ' >&2; echo "$OPENAI_API_KEY $TEAM_PASSWORD $PWD $OPENAI_BASE_URL" >&2"""
    [repetition], _ = run(task(script, "echo checked >&2"), target(api_key=KEY))
    assert repetition["stderr_tail"].endswith("50000\n\ufffd [masked] [masked] [path] [url]\nchecked")
    assert len(repetition["stderr_tail"]) == 1000


def test_a_harness_gets_three_replacements_and_no_other(tmp_path):
    writing = harness('printf "%s\\n" "$@" > out.json', "{url}/v1", "{model}", "{port}", '{"a": "{revision}"}')
    records = list(registry.harness_records(writing, target(model="{port}"), tmp_path))
    assert registry.output_of(writing, tmp_path).read_text().splitlines() == [
        "http://127.0.0.1:8000/v1",
        "{port}",
        "8000",
        '{"a": "{revision}"}',
    ]
    rates = {"pass_rate": 1, "pass_rate_low": 0.05, "pass_rate_high": 1}
    assert facts(records) == {"planned": 1, "passed": 1, "failed": 0, **rates, "exit_code": 0, "ms": records[1]["ms"]}


@pytest.mark.parametrize(
    ("failing", "code"),
    [
        (harness("true"), 0),
        (harness("mkdir out.json"), 0),
        (harness('ln -s "$1" out.json', __file__), 0),
        (harness("touch out.json; exit 2"), 2),
        (harness("touch out.json; sleep 600", timeout_s=0.2), None),
    ],
)
def test_a_harness_must_end_well_and_write_its_output(failing, code):
    _, found = run(failing, target())
    assert (found["passed"], found["failed"], found.get("exit_code")) == (0, 1, code)


@pytest.mark.parametrize(
    ("output", "written", "told"),
    [
        ("results_*.json", ["results_2026-01-05T10-00-00.json"], None),
        ("out/**/results_*.json", ["out/acme__base/results_2026.json", "out/acme__base/samples_arc_2026.jsonl"], None),
        ("run[1].json", ["run[1].json", "run1.json"], None),
        ("results_*.json", ["results_1.json", "results_2.json"], "wrote 2 files that match"),
        ("results.json", ["results_2026.json"], 'a file matches output = "results*.json"'),
        ("results_*.json", ["other.json"], "did not write results_*.json"),
    ],
)
def test_an_output_may_be_a_pattern_that_one_file_matches(tmp_path, output, written, told):
    script = 'for name; do mkdir -p "$(dirname "$name")"; touch "$name"; done'
    writing = probe("command", command=["sh", "-c", script, "sh", *written], output=output, source="bench")
    assert facts(list(registry.harness_records(writing, target(), tmp_path)))["passed"] == (not told)
    assert registry.output_of(writing, tmp_path) == (None if told else tmp_path / written[0])
    assert not told or told in registry.why_no_output(writing, tmp_path)


def test_a_pattern_takes_no_file_from_outside_the_folder(tmp_path):
    linking = probe("command", command=["ln", "-s", __file__, "results_1.json"], output="results_*", source="bench")
    assert facts(list(registry.harness_records(linking, target(), tmp_path)))["passed"] == 0


@pytest.mark.parametrize("output", ["out/**", "results**.json"])
def test_a_pattern_that_cannot_match_a_file_is_refused(output):
    with pytest.raises(InputError, match="whole folders"):
        registry.inputs(probe("command", command=["true"], output=output, source="bench"), None)
