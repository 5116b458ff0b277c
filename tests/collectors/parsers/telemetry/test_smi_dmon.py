import re

import pytest

from ledger.errors import InputError
from tests.collectors.parsers.telemetry.samples import DMON, DMON_HEADER, notes, read, values


def test_mem_is_no_memory_and_a_dash_is_no_zero():
    text = "# gpu  pwr  temp  sm  mem\n# Idx  W  C  %  %\n 0  90  50  70  35\n 0  -  52  75  40\n"
    assert values(text) == {
        "count": 1,
        **{"utilization_pct.min": 70, "utilization_pct.max": 75, "temperature_c.min": 50, "temperature_c.max": 52},
    }
    assert "mem is a share of bandwidth" in notes(text)


def test_headers_may_repeat_or_change_and_commas_may_part_the_cells():
    rows = DMON.removeprefix(DMON_HEADER).splitlines(keepends=True)
    assert values("".join(DMON_HEADER + row for row in rows)) == values(DMON)
    assert values(re.sub(r"(?<=\S) +(?=\S)", ", ", DMON)) == values(DMON)
    changed = values("# gpu  sm  fb\n 0  10  500\n# gpu  fb  pwr\n 0  900  70\n")
    assert changed == {"count": 1, "used_mib.min": 500, "used_mib.max": 900}


def test_a_time_without_its_date_is_no_time():
    text = "#Time  gpu  sm\n#HH:MM:SS  Idx  %\n 23:59:59  0  10\n 00:00:00  0  20\n"
    assert values(text) == {"count": 1, "utilization_pct.min": 10, "utilization_pct.max": 20}
    assert "run dmon with -o DT" in notes(text)


@pytest.mark.parametrize("prefix", ["0: ", "gpu-1  | ", "[pod/a-1] ", "2026-03-04T09:59:0{}.123456789Z "])
@pytest.mark.parametrize(
    "text", [DMON, "# gpu  sm  fb\n# Idx  %  MB\n 0  10  500\n 0  20  900\n"], ids=["dated", "not"]
)
def test_a_launchers_prefix_changes_nothing(prefix, text):
    prefixed = "".join(prefix.format(at) + line for at, line in enumerate(text.splitlines(keepends=True)))
    assert (values(prefixed), notes(prefixed)) == (values(text), notes(text))


def test_a_row_that_is_cut_off():
    fragment = " 20260304   10:00:05      0     70     50      -"
    assert values(DMON + fragment) == values(DMON + fragment + DMON_HEADER) == values(DMON)
    assert "passed over as cut off: line 9" in notes(DMON + fragment)
    assert values("# gpu  sm  fb\n 0  10  500\n 0  20  9") == {
        "count": 1,
        "utilization_pct.min": 10,
        "utilization_pct.max": 20,
    }


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("# gpu  sm  fb\n 0  10\n 0  10  500\n", "line 2: the row has 2 cells for 3 columns"),
        (" 0  99  900\n# gpu  sm  fb\n 0  10  500\n", "this first header comes after the row on line 1"),
        ("# gpu  pid  type  sm  mem  command\n 0  4242  C  80  20  python\n", "no header names"),
        ("a | 0  99  900\na | # gpu  sm  fb\n", "this first header comes after the row on line 1"),
        (DMON_HEADER, "no rows of samples"),
    ],
)
def test_what_is_refused(text, error):
    with pytest.raises(InputError, match=error):
        read(text)


def test_a_device_cannot_be_chosen_by_what_dmon_does_not_show():
    with pytest.raises(InputError, match="chooses by uuid, which this row does not give"):
        read(DMON, devices=["GPU-aaaa"])
