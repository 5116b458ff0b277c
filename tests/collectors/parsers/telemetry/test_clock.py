"""The time in which a sampler runs and a GPU does not answer is a gap."""

import pytest

from tests.collectors.parsers.telemetry.samples import (
    DMON,
    FORMS,
    TABLES,
    dcgm_labels,
    dcgm_scrape,
    notes,
    read,
    smi_gpu,
    smi_table,
    values,
)

LOST = "Unable to determine the device handle for GPU0: 0000:01:00.0: Unknown Error\n"


@pytest.mark.parametrize("form", [form for form in FORMS if form != "dmon"])
def test_times_with_no_samples_under_them_are_a_gap_at_either_end(form):
    text = FORMS[form][1]
    late = text + "".join(f"Wed Mar  4 10:00:{second} 2026\n{LOST}" for second in range(10, 51))
    assert values(late) == values(text) | {"max_gap_s": 46}
    assert values(late, until="2026-03-04T10:00:05")["max_gap_s"] == 3
    early = f"2026-03-04T09:59:00\n{LOST}{text}"
    assert (values(early)["max_gap_s"], values(early, since="2026-03-04T10:00:00")["max_gap_s"]) == (60, 3)


def test_the_gap_cites_the_last_sample_and_the_last_time():
    text = f"{TABLES}Wed Mar  4 10:00:50 2026\n{LOST}"
    [gap] = (fact for fact in read(text).facts if fact.name == "gpu.max_gap_s")
    sample, time = (text.split("\n")[citation.line - 1] for citation in gap.citations)
    assert ("NVIDIA L4" in sample, time) == (True, "Wed Mar  4 10:00:50 2026")


@pytest.mark.parametrize(
    ("lines", "gap"),
    [
        ("2026-03-04T10:00:50+01:00\n", 46),
        ("Wed Mar  4 10:00:50 UTC 2026\n", 46),
        ("gpu-1 | Wed Mar  4 10:00:40 2026\ngpu-1 | Wed Mar  4 10:00:50 2026\n", 46),
        ("Last login: Mon Mar  2 08:00:00 2026\n", 3),
    ],
)
def test_which_times_are_the_samplers(lines, gap):
    assert values(TABLES + lines)["max_gap_s"] == gap


def test_a_chosen_gpu_that_drops_out_while_another_goes_on():
    table = TABLES + smi_table(smi_gpu(1), time="Wed Mar  4 10:00:50 2026")
    dmon = DMON + " 20260304   10:00:50      1     18     40      -      3     99   1150      5\n"
    assert values(table, devices=[0])["max_gap_s"] == values(dmon, devices=[0])["max_gap_s"] == 46


def test_an_exporter_that_stops_measuring():
    text = "".join(
        f"{1772661600 + at}\n" + dcgm_scrape((dcgm_labels(), {"TOTAL_ENERGY_CONSUMPTION": 5 + min(at, 2)}))
        for at in range(61)
    )
    assert (values(text)["samples"], values(text)["max_gap_s"]) == (3, 58)


def test_tables_that_end_in_errors_without_a_time_have_no_known_gap():
    assert values(TABLES + LOST).keys() == values(TABLES).keys() - {"max_gap_s"}
    assert "shows a GPU lost, with no time" in notes(TABLES + LOST)
    assert values(TABLES + LOST, until="2026-03-04T10:00:50")["max_gap_s"] == 46
