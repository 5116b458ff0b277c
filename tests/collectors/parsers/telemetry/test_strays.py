"""A reading on a line that gives no sample is never lost while a ceiling passes."""

import re

import pytest

from ledger.errors import InputError
from tests.collectors.parsers.telemetry.samples import (
    DCGM,
    DMON,
    DMON_HEADER,
    FORMS,
    TABLES,
    notes,
    smi_gpu,
    smi_table,
    values,
)

CSV = (
    "timestamp, index, memory.used [MiB], power.draw [W]\n"
    "2026/03/04 10:00:00.000, 0, 1000 MiB, 10.00 W\n"
    "2026/03/04 10:00:02.000, 0, {} MiB, {}.00 W\n"
)
LOW, HIGH = CSV.format(2000, 60), CSV.format(22000, 72)


def lost(text, whole, **options):
    found, expected = values(text, **options), values(whole, **options)
    assert found.items() <= expected.items()
    return expected.keys() - found.keys()


@pytest.mark.parametrize("form", ["table", "dmon", "dcgm", "rocm lines", "rocm json"])
def test_another_form_voids_the_extremes_of_csv_that_it_goes_beyond(form):
    other, one_row = FORMS[form][1], "name, memory.used [MiB]\nNVIDIA L4, 1000 MiB\n"
    for text in (other + one_row, one_row + "# and then\n" + other):
        assert "used_mib.max" not in values(text)
    assert lost(other + LOW, LOW) == {"used_mib.max", "power_w.max"}
    assert lost(other + HIGH, HIGH) == set()


def test_the_note_names_the_line_that_goes_beyond():
    assert lost(LOW + smi_table(), LOW) == {"used_mib.max"}
    assert "gpu.used_mib.max is absent: line 13 of nvidia-smi's table may go beyond" in notes(LOW + smi_table())


def test_a_table_voids_nothing_from_outside_the_window_or_the_devices_or_with_no_figure():
    assert lost(LOW + smi_table(time="Wed Mar  4 09:00:00 2026"), LOW, since="2026-03-04T10:00:00") == set()
    assert lost(LOW + smi_table(time=""), LOW, since="2026-03-04T10:00:00") == {"used_mib.max"}
    assert lost(LOW + smi_table(smi_gpu(1)), LOW, devices=[0]) == set()
    assert lost(HIGH + smi_table(smi_gpu(power="N/A")), HIGH) == set()


@pytest.mark.parametrize(("free", "void"), [(9000, {"free_mib.min"}), (1000, set())])
def test_a_table_that_leaves_less_room_voids_the_least_free_memory(free, void):
    csv = f"name, memory.free [MiB]\nNVIDIA L4, {free} MiB\n"
    assert lost(csv + TABLES, csv) == void


def test_a_table_beside_csv_that_cannot_be_read_voids_every_extreme():
    broken = smi_table(smi_gpu().partition("\n")[2])
    assert lost(HIGH + broken, HIGH) == {"used_mib.min", "used_mib.max", "power_w.min", "power_w.max"}


BAR = "Loading: 50%|###| "
METER = "\r100  1000    0  1000    0     0   976k      0 --:--:-- --:--:-- --:--:--  976k"


def behind(text, other):
    """With other text before each line that has the peak of power or of memory."""
    changed = re.sub(rf"(?m)^(?=.*\b(?:71|71W|21300|{21300 << 20})\b)", other, text)
    assert changed != text
    return changed


@pytest.mark.parametrize("form", ["table", "dmon", "dcgm", "rocm lines"])
@pytest.mark.parametrize("other", ["node1 | ", BAR, "#" * 70_000], ids=["prefix", "bar", "long"])
def test_a_sample_behind_other_text_is_read(form, other):
    assert values(behind(FORMS[form][1], other)) == values(FORMS[form][1])


@pytest.mark.parametrize("form", ["rocm json", "rocm csv", "rocm concise"])
def test_a_row_of_rocm_smi_behind_other_text_voids_what_it_may_have_held(form):
    text = behind(FORMS[form][1], BAR)
    assert not {"power_w.max", "used_mib.max", "temperature_c.max"} & values(text).keys()
    assert re.search(r"gpu.power_w.max is absent: line \d+ is no whole row", notes(text))


def test_a_scrape_is_read_behind_a_prefix_or_curls_meter_and_refused_where_that_parts_a_number():
    assert values(re.sub("(?m)^(?=DCGM|#)", "node1 | ", DCGM)) == values(behind(DCGM, METER)) == values(DCGM)
    with pytest.raises(InputError, match="progress meter breaks the sample on line"):
        values(DCGM.replace(" 21300", f" 21{METER}300"))


@pytest.mark.parametrize("row", [f"{BAR} 0  20  900", f"{BAR} 0  20  900 done", "[out]0  20  900"])
def test_a_row_of_dmon_that_cannot_be_parted_from_other_text_voids_its_columns(row):
    text = "# gpu  sm  fb\n 0  10  500\n"
    assert values(f"{text}{row}\n") == {"count": 1}
    assert values(f"{text}INFO 03-04 10:00:00 sizes [1, 2, 4, 8]\n") == values(text)


@pytest.mark.parametrize("rest", ["", DMON_HEADER], ids=["last", "started again"])
def test_a_cut_row_of_dmon_voids_what_it_goes_beyond_and_what_it_ends_in(rest):
    fragment = " 20260304   10:00:05      0     99     5"
    assert lost(DMON + fragment + rest, DMON) == {"power_w.max", "temperature_c.min", "temperature_c.max"}
    assert lost(DMON + fragment + rest, DMON, devices=[1]) == set()


def test_a_table_cut_within_a_gpus_figures_voids_that_gpus_extremes():
    last = smi_table(smi_gpu(0), smi_gpu(1, memory="23000MiB /  23034MiB"), time="Wed Mar  4 10:00:09 2026")
    text = TABLES + last[: last.index("23000MiB") + 22]
    assert "used_mib.max" not in values(text)
    assert (
        values(text, devices=[0])["used_mib.max"] == values(text, until="2026-03-04T10:00:05")["used_mib.max"] == 21300
    )


@pytest.mark.parametrize("form", FORMS)
def test_wherever_a_file_is_cut_after_its_peak_no_lower_one_is_given(form):
    text = FORMS[form][1]
    peak = re.search(r"(?<![\d.])71(?!\d)", text)
    line_end = text.index("\n", peak.end())
    found = set()
    for end in range(peak.end(), line_end + 2):
        found.add(values(text[:end]).get("power_w.max"))
    assert found <= {71, None}
