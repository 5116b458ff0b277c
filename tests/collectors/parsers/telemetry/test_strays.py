"""A reading on a line that gives no sample is never lost while a ceiling passes."""

import pytest

from tests.collectors.parsers.telemetry.samples import FORMS, TABLES, notes, smi_gpu, smi_table, values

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
