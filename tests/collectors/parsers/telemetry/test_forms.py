"""What holds for every form of GPU file, from reading it to an audit of the ledger."""

import io
import re
from dataclasses import replace
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.ingest import observation
from collectors.parsers import formats
from collectors.parsers.telemetry.dcgm import Scrapes
from collectors.parsers.telemetry.series import read_series
from ledger.errors import InputError
from ledger.events.bodies.runs import Parser
from ledger.plan.sources import Source
from tests.collectors.parsers.telemetry.samples import (
    DCGM,
    DMON,
    FORMS,
    TABLES,
    cited,
    notes,
    read,
    rocm_concise,
    rocm_lines,
    smi_gpu,
    smi_table,
    values,
)
from tests.collectors.parsers.telemetry.test_nvidia_smi import CLEAN
from tests.support.releases import COMMITS, EarlierRelease, next_parser
from tests.support.shared_data import FIXTURES
from tests.support.workspace import CANDIDATE, STARTED, good_log

SHARED_FACTS = {
    "count": 2,
    "samples": 3,
    "max_gap_s": 3,
    "first_time": "2026-03-04T10:00:00",
    "last_time": "2026-03-04T10:00:04",
    "utilization_pct.min": 0,
    "utilization_pct.max": 97,
    "power_w.min": 16,
    "power_w.max": 71,
    "temperature_c.min": 38,
    "temperature_c.max": 67,
}
USED, TOTAL = {"used_mib.min": 1100, "used_mib.max": 21300}, {"total_mib.min": 23034, "total_mib.max": 23034}
L4, MI210 = {"model": "NVIDIA L4", "driver": "570.86.10"}, {"model": "AMD Instinct MI210", "driver": "6.10.5"}
OWN_FACTS = {
    "table": USED | TOTAL | L4,
    "dmon": USED,
    "dcgm": USED | L4 | {"free_mib.min": 1200, "free_mib.max": 21400},
    "rocm concise": {},
}
POWER = '[gates.power]\nrequire = ["gpu.power_w.max <= {}"]\n'
every_form = pytest.mark.parametrize("form", FORMS)


def facts_of(form):
    return SHARED_FACTS | OWN_FACTS.get(form, USED | TOTAL | MI210)


def recognised(text):
    found = formats.recognise(io.BytesIO(text.encode()))
    return found and found.name


def untimed(text):
    text = re.sub(r"(?m)^(?:Wed Mar|2026-03-04T).*\n", "", text)
    return re.sub(r"(?<=#)(?:Date +Time|YYYYMMDD +HH:MM:SS) +| 20260304   \S+", " ", text)


def gpu_log(start=0):
    """A start on a GPU, on the day of the samples."""
    text = good_log(start).replace(" 11-01 ", " 03-04 ").replace("device_config=cpu", "device_config=cuda")
    return text.replace("detected platform cpu", "detected platform cuda")


@every_form
def test_one_run_gives_the_same_facts_in_every_form(form):
    name, text = FORMS[form]
    assert values(text) == facts_of(form)
    assert recognised(text) == recognised(untimed(text)) == name
    assert formats.FORMATS[name].role == "gpu"
    assert "71" in cited(text, "power_w.max")
    assert "10:00:04" in cited(text, "last_time")


@every_form
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: "$ ./watch-gpus.sh\n" + text.replace("\n", "  \n\n").replace(" ", "\xa0"),
        lambda text: re.sub(r"(?m)^(.+)$", "\x1b[1m\\1\x1b[0m", text),
        lambda text: re.sub(r"(?m)^(?=.)", "    ", text),
    ],
    ids=["windows", "pasted", "coloured", "indented"],
)
def test_how_it_was_saved_changes_nothing(form, saved):
    text = FORMS[form][1]
    assert (values(saved(text)), read(saved(text)).fingerprint) == (facts_of(form), read(text).fingerprint)


@every_form
def test_a_window_and_a_device_choose_rows(form):
    text = FORMS[form][1]
    late = values(text, since="2026-03-04T09:00:02Z", zone="+01:00", devices=[0])
    assert (late["count"], late["samples"], late["power_w.min"], late["power_w.max"]) == (1, 1, 55, 55)
    assert values(text, until="2026-03-04T10:00:30")["max_gap_s"] == 26
    with pytest.raises(InputError, match=r"device 2 has no row.*the file has 0, 1"):
        read(text, devices=[2])


@every_form
def test_a_file_without_times_shows_no_coverage_and_has_no_window(form):
    text = untimed(FORMS[form][1])
    of_time = ("samples", "max_gap_s", "first_time", "last_time")
    assert values(text) == {name: value for name, value in facts_of(form).items() if name not in of_time}
    assert re.search(r"gpu.samples is absent: line \d+ has no time; \w+", notes(text))
    for option in ({"since": "2026-03-04"}, {"until": "2026-03-04"}, {"zone": "UTC"}):
        with pytest.raises(InputError, match="need a time, and it has none; "):
            read(text, **option)


@every_form
def test_a_file_joined_to_itself_is_no_more_samples(form):
    assert values(FORMS[form][1] * 2).keys() == facts_of(form).keys() - {"samples", "max_gap_s"}


def test_a_snapshot_is_one_moment_however_often_it_is_pasted():
    assert (values(smi_table() * 5)["samples"], "max_gap_s" in values(smi_table() * 5)) == (1, False)
    assert "shows one moment, not the run's least or most" in notes(smi_table() * 5)


@every_form
def test_wherever_a_file_is_cut_no_figure_is_part_of_a_number(form):
    """Every value is one that the whole file has, though a peak in the lost part is lost."""
    text = FORMS[form][1]
    whole = {
        "power_w": {16, 17, 18, 31, 55, 71},
        "temperature_c": {38, 39, 40, 45, 58, 67},
        "utilization_pct": {0, 3, 12, 64, 97},
        "used_mib": {1100, 1150, 20100, 21000, 21300},
        "free_mib": {21400, 21350, 2400, 1500, 1200},
        "total_mib": {23034},
    } | {name: {value} for name, value in facts_of(form).items() if name in ("model", "driver")}
    checked = 0
    for end in (found.end() for found in re.finditer(r"(?<=[ ,\"])[0-9](?=[0-9])|L(?=4)|MI21", text)):
        try:
            found = values(text[:end])
        except InputError:
            continue
        checked += 1
        assert {
            name: value for name, value in found.items() if value not in whole.get(name.split(".")[0], [value])
        } == {}
    assert checked > 10


@settings(max_examples=300, deadline=None)
@given(st.sampled_from(list(FORMS.values())), st.data())
def test_a_damaged_file_is_read_or_refused(sample, data):
    name, text = sample
    start = data.draw(st.integers(0, len(text)))
    damaged = (
        text[:start]
        + data.draw(st.text('09.,:|{}[]"=# -\ne', max_size=6))
        + text[start + data.draw(st.integers(0, 90)) :]
    )
    try:
        assert values(damaged).keys() <= {fact.removeprefix("gpu.") for fact in formats.FORMATS[name].facts}
    except InputError as error:
        assert str(error).startswith("cannot read the file")


@every_form
def test_the_report_plots_the_same_rows(form):
    source = Source(format="nvidia-smi", devices=[0])
    [series] = read_series(io.BytesIO(FORMS[form][1].encode()), source, ["gpu.power_w"]).values()
    assert (list(series.values), series.times[2] - series.times[0]) == ([31, 71, 55], 4)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Wed Mar  4 22:00:01 UTC 2026", "2026-03-04T22:00:01"),
        ("Wed Mar  4 10:00:01 PM CET 2026", "2026-03-04T22:00:01"),
        ("Wed 04 Mar 2026 12:00:01 AM +03", "2026-03-03T21:00:01"),
        ("Every 1.0s: rocm-smi     box: Wed Mar  4 22:00:01 2026", "2026-03-04T22:00:01"),
        ("=== 2026-03-04T23:00:01,123456789+01:00 ===", "2026-03-04T22:00:01"),
        ("# 1772661601", "2026-03-04T22:00:01"),
        ("Mon Feb 30 22:00:01 2026", None),
        ("Wed Mar  4 22:00:01 2026" + "\nsome hours of work" * 6, None),
    ],
)
def test_the_time_before_a_snapshot(written, meant):
    assert values(written + "\n" + rocm_concise(("40.0°C", "90.0W", "5%"))).get("first_time") == meant


def test_of_two_forms_in_a_file_neither_is_chosen_unless_one_is_csv():
    with pytest.raises(InputError, match="both nvidia-smi's table on line 6 and nvidia-smi dmon on line 20"):
        read(smi_table() + DMON)
    assert read(smi_table() + CLEAN).fingerprint == read(CLEAN).fingerprint
    with pytest.raises(InputError, match="name the fields in order"):
        read(smi_table() + CLEAN.partition("\n")[2])


def test_the_screen_of_watch_is_refused_since_its_later_frames_are_only_changes():
    with pytest.raises(InputError, match="saves only what changes"):
        read("\x1b[?1049h\x1b[2JEvery 1.0s: rocm-smi\r\x1b[3dGPU[0]\t: GPU use (%): 20\r\x1b[3;25H95\n")


def test_a_log_with_a_table_is_a_log_and_a_scrape_of_vllm_is_no_gpu_file():
    metrics = (FIXTURES / "metrics.prom").read_text()
    assert recognised(smi_table() + good_log()) == recognised(FORMS["rocm lines"][1] + good_log()) == "vllm"
    assert recognised(smi_table() + "[TensorRT-LLM] Engine version 1.0\n") is None
    assert recognised(metrics) == recognised(DCGM + metrics) == "prometheus"
    assert recognised('{"output": "%s"}' % TABLES.replace("\n", "\\n")) == "json"  # noqa: UP031
    assert values(smi_table() + good_log()) == values(smi_table())


def test_parse_calls_no_file_by_another_tools_name(workspace):
    file = workspace.write(FORMS["rocm json"][1])
    assert workspace.run("parse", file, "--json").json["format"] == "rocm-smi"
    assert "it looks like rocm-smi" in workspace.refused("parse", file, "--format", "nvidia-smi")
    assert "it looks like rocm-smi" in workspace.refused("parse", file, "--format", "dcgm")


@every_form
@pytest.mark.parametrize(
    "table", ["", '[sources.gpu]\nformat = "nvidia-smi"\ndevices = [0]\n'], ids=["default", "table"]
)
def test_every_command_takes_every_form(workspace, form, table):
    name, text = FORMS[form]
    workspace.plan(table + STARTED + POWER.format(71))
    workspace.collect(log=gpu_log(), gpu=text)
    assert workspace.verdict() == "qualified"
    assert workspace.candidate()["runs"][0]["sources"]["gpu"]["parser"].startswith(f"{name} ")
    workspace.run("verify", "--deep")
    assert cited(text, "power_w.max").split()[0] in workspace.run("explain", "a", "gpu.power_w.max").out
    workspace.run("project", "--out", "documents")
    workspace.run("report", "--out", "report.html")
    page = (workspace.folder / "report.html").read_text()
    assert ("GPU power, W" in page, "machine-1" in page, "aaaa000" in page) == (True, False, False)

    before = len(workspace.events())
    workspace.run("reparse")
    workspace.collect(log=gpu_log(), gpu=text)
    assert len(workspace.events()) == before
    with next_parser(name):
        workspace.run("verify", "--deep")
        workspace.run("reparse")
        workspace.run("verify", "--deep")
    assert len(workspace.events()) == before + 1
    workspace.run("verify", "--deep", code=3)


def test_two_candidates_bring_two_forms(workspace):
    other = f"[candidates.b]\n{CANDIDATE}hardware = {{ gpu_count = 1 }}\n"
    workspace.plan(other + STARTED + POWER.format(60))
    workspace.collect(log=gpu_log(), gpu=DCGM)
    workspace.collect("--device", "1", candidate="b", log=gpu_log(), gpu=FORMS["rocm csv"][1])
    assert (workspace.verdict("a"), workspace.verdict("b")) == ("rejected", "qualified")
    workspace.run("verify", "--deep")


def test_a_plan_may_name_the_tool_or_select_from_a_scrape(workspace):
    scrape = DCGM.split("2026-03-04T10:00:01\n")[0].partition("\n")[2]
    selecting = '[sources.raw]\nformat = "prometheus"\n'
    selecting += 'facts.heat = { path = "$.DCGM_FI_DEV_GPU_TEMP[*].value", take = "max" }\n'
    gate = '[gates.cool]\nrequire = ["raw.heat == 45", "gpu.temperature_c.max == 45"]\n'
    workspace.plan('[sources.gpu]\nformat = "dcgm"\n' + selecting + STARTED + gate)
    assert "it looks like nvidia-smi" in workspace.refused("collect", "a", f"gpu={workspace.write(DMON)}")
    workspace.collect(log=gpu_log(), gpu=scrape, raw=scrape)
    assert workspace.verdict() == "qualified"


@pytest.mark.parametrize(
    ("form", "hardware", "state"),
    [
        ("table", 'gpu = "L4", gpu_count = 2, driver = "570.86.10"', "passed"),
        ("table", 'gpu = "L40S"', "failed"),
        ("dmon", "gpu_count = 4", "failed"),
        ("dcgm", 'driver = "550.54.15"', "failed"),
        ("rocm lines", 'gpu = "MI210", gpu_count = 2, driver = "6.10.5"', "passed"),
        ("rocm lines", 'gpu = "AMD Instinct MI300X"', "failed"),
        ("rocm json", 'gpu = "NVIDIA L4"', "failed"),
    ],
)
def test_declared_hardware_is_held_to_each_form(workspace, form, hardware, state):
    workspace.plan(STARTED, CANDIDATE + f"hardware = {{ {hardware} }}\n")
    workspace.collect(log=gpu_log(), gpu=FORMS[form][1])
    assert workspace.states()["identity"] == state


@pytest.mark.parametrize(
    "snapshot",
    [smi_table(smi_gpu(memory="1MiB /  23034MiB")), rocm_lines({"Average Graphics Package Power (W)": 40})],
    ids=["table", "rocm-smi"],
)
def test_what_a_job_printed_before_its_server_shows_the_hardware_and_passes_no_ceiling(workspace, snapshot):
    counted, job = CANDIDATE + "hardware = { gpu_count = 1 }\n", snapshot + gpu_log()
    workspace.plan(STARTED, counted)
    workspace.collect(log=job, gpu=job)
    assert "never seen" not in workspace.run("gates").out
    workspace.plan(STARTED + POWER.format(60), counted)
    assert workspace.states()["power"] == "missing"
    assert "is not of the start that its log shows" in workspace.run("gates", code=3).out


@pytest.mark.parametrize(("used", "state"), [(4, "missing"), (21000, "passed")])
def test_a_gpu_that_cannot_have_held_the_weights_passes_no_ceiling(workspace, used, state):
    loaded = "[default_loader.py:501] Loading weights took 0.68 seconds"
    log = gpu_log().replace(loaded, "[gpu_model_runner.py:1] Model loading took 15.0 GiB memory and 9.1 seconds")
    workspace.plan(STARTED + POWER.format(60))
    workspace.collect(log=log, gpu=smi_table(smi_gpu(memory=f"{used}MiB /  23034MiB")))
    assert workspace.states()["power"] == state


@pytest.mark.parametrize(
    ("samples", "state"),
    [
        ("# gpu  pwr  sm\n 0  50  0\n 0  50  0\n", "missing"),
        ("# gpu  pwr  sm\n 0  50  0\n 0  50  1\n", "passed"),
        ("# gpu  pwr  sm  fb\n 0  50  0  21000\n", "passed"),
        ("power.draw [W], utilization.gpu [%], memory.free [MiB]\n50.00 W, 0 %, 900 MiB\n", "passed"),
        (rocm_lines({"GPU use (%)": 0, "Average Graphics Package Power (W)": 40}), "missing"),
    ],
    ids=["idle dmon", "busy once", "memory in use", "free memory", "idle rocm-smi"],
)
def test_samples_without_memory_that_are_always_idle_pass_no_ceiling(workspace, samples, state):
    workspace.plan(STARTED + POWER.format(60))
    workspace.collect(log=gpu_log(), gpu=samples)
    assert workspace.states()["power"] == state


@pytest.mark.service
@pytest.mark.parametrize("commit", COMMITS)
@pytest.mark.parametrize(
    ("form", "table"),
    [("table", ""), ("dmon", ""), ("dcgm", ""), ("rocm csv", ""), ("dcgm", '[sources.gpu]\nformat = "dcgm"')],
)
def test_an_earlier_release_finds_no_damage_and_judges_by_the_recorded_facts(tmp_path, workspace, commit, form, table):
    earlier = EarlierRelease(tmp_path, commit)
    workspace.plan(table + STARTED + POWER.format(70))
    workspace.collect(log=gpu_log(), gpu=FORMS[form][1])
    earlier.run("verify")
    assert "which this release does not have" in earlier.run("verify", "--deep", code=3).out
    assert earlier.verdict() == workspace.verdict() == "rejected"


def test_facts_in_a_gpu_format_of_a_later_release_are_unsettled_and_not_wrong(workspace):
    workspace.plan(STARTED)
    later = replace(formats.FORMATS["dcgm"], name="later-smi")
    with mock.patch.dict(formats.ALL_FORMATS, {later.name: later}), mock.patch.object(Scrapes, "format", later.name):
        workspace.collect(log=gpu_log(), gpu=DCGM)
    assert "read by later-smi 1, which this release does not have" in workspace.run("verify", "--deep", code=3).out


def test_facts_that_name_another_tool_than_their_files_are_wrong(workspace):
    workspace.plan(STARTED)
    with mock.patch.object(observation, "Parser", lambda name, version: Parser(name="rocm-smi", version=1)):
        workspace.collect(gpu=DCGM)
    assert "its parser and what" in workspace.run("verify", "--deep", code=1).out


def test_a_scrape_is_replaced_by_a_copy_without_its_hosts(workspace):
    workspace.plan(STARTED + POWER.format(71))
    workspace.collect(log=gpu_log(), gpu=DCGM)
    stored = workspace.candidate()["runs"][0]["sources"]["gpu"]["object"]
    cleaned = workspace.write(DCGM.replace("machine-1", "[host]"))
    workspace.run("redact", stored, "--reason", "a host's name", "--replace", cleaned, "--yes")
    workspace.run("verify", "--deep")
    assert workspace.verdict() == "qualified"
