"""A load probe as an operator meets it: the plan's warnings, the dry run, the tables, Ctrl-C."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from cli.views import progress
from tests.support.campaigns import audit, values
from tests.support.live import wait_for
from tests.support.shared_data import REPOSITORY
from tests.support.timed import SERVER, timed_server, truth_of
from tests.support.workspace import MODEL, STARTED

WHOLE = '[gates.whole]\nrequire = ["load.failed == 0"]\n'
CAPACITY = '[gates.capacity]\nrequire = ["load.capacity.concurrency >= 2"]\n'
USUAL = {"concurrency": "[2, 4]", "requests": 12, "input_tokens": 64, "output_tokens": 8}
SLO = "{ ttft_ms = 20000, share = 0.5 }"


def plan(workspace, server='url = "http://127.0.0.1:9"', gates=WHOLE, **keys):
    table = "".join(f"{key} = {value}\n" for key, value in (USUAL | keys).items() if value is not None)
    text = f'name = "trial"\n[candidates.a]\nmodel = "{MODEL}"\n{server}\n[probes.load]\nkind = "load"\n{table}'
    return workspace.write(text + STARTED + gates, "plan.toml")


def launched(*options):
    command = [*SERVER, "--port", "{port}", *map(str, options)]
    return f"command = {json.dumps(command)}\nenv.PYTHONPATH = {json.dumps(str(REPOSITORY))}"


def record_of(workspace):
    [run] = workspace.candidate()["runs"]
    return [json.loads(line) for line in workspace.run("cat", run["sources"]["load"]["object"]).out.splitlines()]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"concurrency": None}, "probes.load: it needs either concurrency or rate"),
        ({"rate": "[1]"}, "probes.load: it needs either concurrency or rate"),
        *(
            ({"concurrency": given}, "probes.load.concurrency: it must be up to 32 levels such as [1, 4, 16], or {")
            for given in ("[]", "[0]", "[1.5]", "[9000]", '"4"', "{ serch = [1, 4] }", "{ search = [1] }", [1] * 33)
        ),
        ({"concurrency": None, "rate": "[inf]"}, "probes.load.rate: it must be"),
        ({"concurrency": "{ search = [1, 8] }"}, "probes.load: a search needs an slo"),
        ({"requests": 10**9}, "probes.load.requests: it must be less than or equal to 100000"),
        ({"slo": "{ share = 0.9 }"}, "probes.load.slo: it needs a limit"),
        ({"slo": "{ ttft = 5 }"}, "probes.load.slo.ttft: unknown key; the nearest is 'ttft_ms'"),
        ({"slo": "{ ttft_ms = 5, share = 95 }"}, "probes.load.slo.share: it must be"),
        ({"slo": "{ ttft_ms = 5, share = 1 }"}, "probes.load.slo.share: it must be"),
        ({"slo": "{ tpot_ms = 5 }", "output_tokens": 1}, "probes.load.slo.tpot_ms: an answer of one token"),
        ({"input_tokens": None}, "probes.load.input_tokens: give either"),
        ({"cases_file": '"c"'}, "probes.load.input_tokens: give either"),
        ({"cases_file": '"c"', "input_tokens": None}, 'cases_file: line 2: "images": a load probe sends only'),
        ({"shared_prefix": 60}, "probes.load.shared_prefix: it is a part of input_tokens"),
        ({"shared_prefix": '"system"'}, "probes.load.shared_prefix: with input_tokens it is a number"),
        ({"shared_prefix": "true"}, 'probes.load.shared_prefix: it must be a number of tokens, or "system"'),
        ({"request": "{ max_tokens = 1 }"}, "probes.load.request.max_tokens: the probe sets that itself"),
        ({"gates": WHOLE.replace("load.", "load.c3.")}, "nothing in the plan produces 'load.c3.failed'"),
        ({"gates": CAPACITY}, "load.capacity.concurrency needs an slo in probes.load"),
        ({"slo": SLO, "gates": CAPACITY.replace(".concurrency", "")}, "is load.capacity.concurrency"),
        ({"gates": WHOLE.replace("failed == 0", "pass_rate >= 90")}, "load.pass_rate is a share from 0 to 1"),
        ({"num_prompts": 5}, "probes.load.num_prompts: unknown key; the nearest is 'requests'"),
        ({"slo": SLO, "gates": "[gates.g]\nrequire = [\"load.c2.slo == 'passed'\"]"}, "with 'met', 'missed', not"),
    ],
    ids=str,
)
def test_a_bad_load_probe_is_refused(workspace, keys, message):
    workspace.write('{"prompt": "a"}\n{"prompt": "a", "images": ["b.png"]}\n', "c")
    assert message in workspace.refused("plan", plan(workspace, **keys))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"slo": "{ ttft_ms = 5 }", "requests": 58},
            "58 requests can never show a share of 0.95, so no level can be met; it takes 59 if none misses, "
            "and 124 to allow for two: raise requests, or lower slo.share",
        ),
        ({"slo": "{ tpot_ms = 5, share = 0.5 }"}, "however long it waits in the queue"),
        ({"concurrency": None, "rate": "[0.001]", "gates": WHOLE}, "its arrivals take 12,000 s or more"),
        ({"slo": SLO, "gates": CAPACITY.replace("2", "3")}, "holds only if 4 is met, since load does not list 3"),
        ({"slo": SLO, "gates": WHOLE}, "no required gate reads its slo"),
        ({"slo": SLO, "gates": CAPACITY + "advisory = true"}, "no required gate reads its slo"),
        ({"slo": SLO, "gates": CAPACITY.replace("2", "5")}, "can never hold: the highest level of load is 4"),
        (
            {"slo": SLO, "concurrency": "{ search = [2, 9] }", "gates": CAPACITY + WHOLE.replace("load.", "load.c3.")},
            "reads a level that the search may never try; it doubles through c2, c4, c8, c9",
        ),
        (
            {"gates": '[gates.g]\nrequire = ["load.c2.pass_rate_low >= 0.99"]'},
            "can never hold with 12 requests; it takes 299",
        ),
    ],
    ids=str,
)
def test_what_can_never_be_decided_is_said_beforehand(workspace, keys, message):
    file = plan(workspace, **{"gates": CAPACITY} | keys)
    for arguments in (["plan", file], ["run", file, "--dry-run"]):
        [warning] = workspace.run(*arguments).err.splitlines()
        assert message in warning


def test_enough_requests_get_no_warning_and_one_level_needs_no_list(workspace):
    keys = {"slo": "{ ttft_ms = 5 }", "requests": 59, "gates": CAPACITY}
    assert workspace.run("plan", plan(workspace, concurrency="[2]", **keys)).err == ""
    assert not workspace.run("plan", plan(workspace, concurrency=2, **keys), "--json").json["changed"]


def test_a_dry_run_gives_the_bounds(workspace):
    """Each level may have a warm-up and a cool-down request for each stream."""
    bounds = {"max_levels": 2, "max_requests": 2 * 12 + 2 * (2 + 4), "max_in_flight": 4, "max_duration_s": 90}
    file = plan(workspace, max_duration_s=90)
    assert workspace.run("run", file, "--dry-run", "--json").json["load"] == {"load": bounds}
    said = "The probe load sends each candidate at most 36 requests in 2 levels, 4 at a time, and ends within 90 s."
    assert said in workspace.run("run", file, "--dry-run").out


def test_the_curve_is_shown_while_it_runs_and_afterwards(workspace, nvml_stand_in):
    nvml_stand_in.add_gpu(power_mw=300_000)
    server = launched("--slots", 2, "--ttft-ms", 250, "--keep-bodies")
    ran = workspace.run("run", plan(workspace, server, CAPACITY, slo=SLO, shared_prefix=32))
    assert "concurrency 4: TTFT p50/95 " in ran.err
    for shown in (ran, *(workspace.run("explain", "a", claim) for claim in ("load", "capacity", "load.c2.passed"))):
        assert "holds concurrency 4 with 50% within TTFT 20,000 ms" in shown.out
        [row] = [line for line in shown.out.splitlines() if line.split()[:1] == ["4"]]
        assert "12/12" in row
        assert len(row) <= 80
        assert re.search(r"at 4 .*queue 2; 4\d% prefix-cache hits", shown.out)
    assert "| streams | TTFT p50/95 |" in workspace.run("gates", "--format", "markdown").out
    [tokens], [joules] = (values(workspace, "a", f"load.c4.{n}") for n in ("output_tokens_per_s", "joules_per_token"))
    assert joules == pytest.approx(300 / tokens, rel=1e-3)
    assert "in load" not in workspace.run("verify", "--deep").out
    workspace.run("report", "--out", "report.html")
    audit(workspace)


def test_a_busy_host_is_told_beside_the_figures(workspace):
    spin = [sys.executable, "-c", "import time\nend = time.time() + 120\nwhile time.time() < end: pass"]
    script = f"import subprocess as s; [p.wait() for p in [s.Popen({spin!r}) for _ in range({os.cpu_count()})]]"
    with subprocess.Popen(["nice", sys.executable, "-c", script], start_new_session=True) as neighbours:
        try:
            ran = workspace.run("run", plan(workspace, launched("--ttft-ms", 400), concurrency="[2]"), code=None)
        finally:
            os.killpg(neighbours.pid, signal.SIGKILL)
    assert re.search(r"busy host  other processes took up to \d+% of its CPU, at concurrency 2\n", ran.out)


def test_a_terminal_shows_a_table_of_the_levels_so_far(workspace):
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", "COLUMNS": "120"}
    process = workspace.start("run", plan(workspace, launched("--ttft-ms", 200)), stderr=theirs, env=environment)
    os.close(theirs)
    drawn = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
        while piece := terminal.read(4096):
            drawn += piece
    process.communicate()
    assert b"TTFT p50/95" in drawn
    assert b"concurrency 4: " in drawn


def test_away_from_a_terminal_a_long_level_says_how_far_it_has_got(workspace, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_S", 0)
    ran = workspace.run("run", plan(workspace, launched(), concurrency="[2]"))
    assert "concurrency 2: warm-up\n" in ran.err
    assert "concurrency 2: 5 of 12 requests done\n" in ran.err


def test_a_failure_under_an_earlier_probe_stands_and_says_so(workspace):
    gates, strict = CAPACITY.replace('2"', '2", "load.c2.within_slo >= 1"'), "{ ttft_ms = 1, share = 0.5 }"
    keys = {"server": launched("--ttft-ms", 400), "gates": gates, "concurrency": "[2]"}
    assert "earlier version" not in workspace.run("run", plan(workspace, **keys, slo=strict), code=1).out
    [run] = workspace.candidate()["runs"]
    workspace.run("plan", plan(workspace, **keys, slo=SLO))
    assert workspace.states()["capacity"] == "failed"
    assert (
        f"(run {run['id'][:8]}, made under an earlier version of the probe load: "
        "retract it, or give the plan a new name)"
    ) in " ".join(workspace.run("status").out.split())


def test_a_death_under_load_rejects_the_candidate(workspace):
    ran = workspace.run("run", plan(workspace, launched("--fault", "die", "--after", 5)), code=1)
    assert "load: the probe ended early: the server had stopped answering" in ran.err
    assert workspace.states()["started"] == "failed"
    assert " (unreachable)" in ran.out
    assert values(workspace, "a", "load.c2.failed")[0] >= 8
    workspace.run("verify", "--deep")


@pytest.fixture
def under_load(workspace):
    """A run whose first level has ended, and whose second hangs with four requests open."""
    with timed_server("--fault", "hang", "--after", 13) as url:
        file = plan(workspace, f'url = "{url}"', concurrency="[1, 4]")
        process = workspace.start("run", file, start_new_session=True)
        try:
            wait_for(lambda: truth_of(url)["now_in_flight"] == 4)
            yield process, url
        finally:
            process.kill()
            process.communicate()


def test_ctrl_c_stops_the_load_and_keeps_the_levels_that_had_ended(workspace, under_load):
    process, url = under_load
    [client] = psutil.Process(process.pid).children()
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, client.is_running(), workspace.verdict()) == (3, False, "incomplete")
    wait_for(lambda: truth_of(url)["now_in_flight"] == 0)
    assert [values(workspace, "a", f"load.{fact}") for fact in ("c1.passed", "c4.caveat")] == [[12], ["cut_off"]]
    requests = [line for line in record_of(workspace) if line.get("line") == "request"]
    assert [line.get("cause") for line in requests] == [None] * 13 + ["cancelled"] * 4
    workspace.run("verify", "--deep")


def test_the_load_ends_when_evidence_is_killed(under_load):
    process, url = under_load
    process.kill()
    assert "Traceback" not in process.communicate()[1]
    wait_for(lambda: truth_of(url)["now_in_flight"] == 0)
    assert len(truth_of(url)["arrivals"]) == 17


def test_a_client_that_dies_fails_nothing(workspace, under_load):
    process, _ = under_load
    psutil.Process(process.pid).children()[0].kill()
    assert "the process that made the load died" in process.communicate()[1]
    assert (process.returncode, workspace.states()["whole"]) == (3, "missing")
