import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.parsers.telemetry import nvidia_smi
from collectors.parsers.telemetry.host_series import FORMAT
from ledger.errors import InputError
from ledger.plan.sources import Source

HEADER = "timestamp, server.ram [MiB], host.available [MiB]\n"


def row(second, ram="1024 MiB", available="8192 MiB"):
    return f"2026-03-01T10:00:{second:06.3f}Z, {ram}, {available}\n"


SERIES = HEADER + row(0) + row(0.5, ram="4097 MiB") + row(2.25, available="2047 MiB") + row(2.75)


def read(series, encoding="utf-8"):
    [reading] = FORMAT.parse(io.BytesIO(series.encode(encoding)), Source(format=FORMAT.name))
    return reading


def values(series):
    return {fact.name: fact.value for fact in read(series).facts}


def test_facts_cite_their_lines_and_are_rounded_against_the_server():
    cited = {fact.name: (fact.value, [(c.line, c.last_line) for c in fact.citations]) for fact in read(SERIES).facts}
    assert cited == {
        "host.samples": (4, [(2, 5)]),
        "host.max_gap_s": (1.75, [(3, None), (4, None)]),
        "host.peak_ram_gib": (4.001, [(3, None)]),
        "host.available_gib.min": (1.999, [(4, None)]),
    }
    assert set(cited) == set(FORMAT.facts)


@pytest.mark.parametrize(
    ("series", "encoding"),
    [(SERIES.replace("\n", "\r\n"), "utf-16"), (SERIES.replace(", ", ",") + "\n", "utf-8-sig"), (SERIES[:-1], "utf-8")],
)
def test_it_reads_the_same_however_it_was_saved(series, encoding):
    assert read(series, encoding) == read(SERIES)


@pytest.mark.parametrize("bad", [row(3, "[N/A]", "[N/A]"), row(3, "-5 MiB", "9 GiB"), row(3)[:27], "noise\n"])
def test_an_unreadable_row_voids_both_extremes_and_is_no_sample(bad):
    facts = values(SERIES + bad)
    assert facts["host.samples"] == 4
    assert facts.keys() <= {"host.samples", "host.max_gap_s"}
    assert "host.peak_ram_gib is absent: it is N/A or unreadable on line 6" in read(SERIES + bad).notes


@pytest.mark.parametrize("last", [row(3, available="[N/A]"), row(3)[:-7]])
def test_an_unreadable_cell_loses_its_own_fact_only(last):
    assert values(SERIES + last).keys() == set(FORMAT.facts) - {"host.available_gib.min"}


@pytest.mark.parametrize("read_at", [(0, 1, 9), (0, 1), (8, 9)])
def test_rows_that_were_not_read_are_a_gap_wherever_they_are(read_at):
    rows = [row(second) if second in read_at else row(second, "[N/A]") for second in range(10)]
    assert values(HEADER + "".join(rows))["host.max_gap_s"] == 8


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        (row(0), "it needs two samples"),
        (row(5) + row(4), "time runs backwards at line 3"),
        (row(0) + row(1).replace("Z", ""), "line 3 has no timestamp with a zone"),
    ],
)
def test_a_gap_that_cannot_be_known_is_absent(rows, why):
    assert read(HEADER + rows).notes == [f"host.max_gap_s is absent: {why}"]


@pytest.mark.parametrize("series", ["", HEADER, row(0), "timestamp, memory.used [MiB]\n" + row(0)])
def test_what_is_not_a_series_is_refused(series):
    with pytest.raises(InputError):
        read(series)


def test_it_and_the_gpu_format_leave_each_others_files_alone():
    assert FORMAT.recognises(SERIES)
    assert not nvidia_smi.recognises(SERIES)
    assert not FORMAT.recognises("timestamp, memory.used [MiB], memory.free [MiB]\n" + row(0))


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(len(HEADER + row(0)), len(SERIES)), st.text())
def test_damage_never_raises(place, noise):
    assert 1 <= values(SERIES[:place] + noise + SERIES[place:])["host.samples"] <= 4
