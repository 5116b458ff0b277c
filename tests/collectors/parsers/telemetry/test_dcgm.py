import re

import pytest

from ledger.errors import InputError
from tests.collectors.parsers.telemetry.samples import DCGM, dcgm_labels, dcgm_scrape, notes, read, values


def scrape(**figures):
    return dcgm_scrape((dcgm_labels(), figures))


@pytest.mark.parametrize("metric", ["FB_FREE", "FB_FREE_BYTES"])
@pytest.mark.parametrize("blank", [2147483632, 2147483634, 9223372036854775794, "1.40737488355328e+14", "NaN", -1])
def test_a_blank_is_absent(metric, blank):
    found = values(scrape(GPU_TEMP=40, **{metric: 900}) + scrape(GPU_TEMP=41, **{metric: blank}))
    assert ("free_mib.max" in found, found["temperature_c.max"]) == (False, 41)


def test_a_gpu_whose_series_the_exporter_left_out_lacks_the_figure():
    text = dcgm_scrape((dcgm_labels(0), {"SM_CLOCK": 1, "GPU_UTIL": 50}), (dcgm_labels(1), {"SM_CLOCK": 1}))
    assert (values(text)["count"], "utilization_pct.max" in values(text)) == (2, False)
    assert values(text, devices=["GPU-aaaa0000"])["utilization_pct.max"] == 50


def test_no_memory_figure_is_derived_from_the_others():
    assert "free_mib.min" not in values(scrape(FB_TOTAL=23034, FB_USED=1000))
    assert "total_mib.min" not in values(scrape(FB_FREE=22000, FB_USED=1000, FB_RESERVED=34))


def test_the_names_with_units_give_the_same_facts():
    old = scrape(FB_FREE=2047, FB_USED=20001, FB_TOTAL=23034, GPU_UTIL=57, POWER_USAGE=4.222, GPU_TEMP=60)
    memory = {
        "FB_FREE_BYTES": 2**31 - 4096,
        "FB_USED_BYTES": (20000 << 20) + 1,
        "FB_CAPACITY_BYTES": "2.4152899584e+10",
    }
    assert values(scrape(**memory, GPU_UTIL_RATIO=0.57, BOARD_POWER_WATTS=4.222, GPU_TEMP_CELSIUS=60)) == values(old)
    assert values(old)["power_w.max"] == 4.222


def test_the_gpus_of_several_hosts_are_counted_and_a_renamed_exporter_is_no_new_host():
    hosts = "".join(dcgm_scrape((dcgm_labels(host=host), {"FB_USED": host})) for host in (1, 2, 3))
    found = values(f"1772661601\n{hosts}1772661631\n{hosts.replace('machine-', 'pod-')}")
    assert (found["count"], found["samples"], found["max_gap_s"], found["used_mib.max"]) == (3, 2, 30, 3)
    assert values(re.sub(r'UUID="[^"]+"', 'UUID="[uuid]"', hosts))["count"] == 3


def test_mig_instances_have_their_own_memory_and_their_gpus_power():
    instances = [(dcgm_labels(GPU_I_ID=at), {"FB_FREE": free}) for at, free in ((3, 200), (5, 9000))]
    text = dcgm_scrape((dcgm_labels(), {"FB_FREE": 60000, "POWER_USAGE": 210}), *instances)
    found = values(f"1772661601\n{text}")
    assert [found[name] for name in ("count", "samples", "free_mib.min", "free_mib.max", "power_w.max")] == [
        1,
        1,
        200,
        9000,
        210,
    ]
    assert values(text, devices=["0/5"])["free_mib.min"] == 9000
    assert "memory is that of each MIG instance" in notes(text)


def test_a_gpu_that_pods_share_is_one_sample():
    text = dcgm_scrape(*((dcgm_labels(pod=pod), {"GPU_TEMP": 50, "FB_USED": 700}) for pod in "ab"))
    assert values(f"1772661601\n{text}") == values("1772661601\n" + scrape(GPU_TEMP=50, FB_USED=700))


def test_scraping_faster_than_the_exporter_measures_gives_no_more_samples():
    text = "".join(
        f"{1772661600 + at}\n" + scrape(FB_USED=700, TOTAL_ENERGY_CONSUMPTION=5 + at // 30) for at in range(61)
    )
    assert (values(text)["samples"], values(text)["max_gap_s"]) == (3, 30)
    assert "repeats its figures" in notes(re.sub(".*ENERGY.*\n", "", text))


def test_samples_may_have_their_own_times():
    text = scrape(FB_USED="700 1772661601000") + scrape(FB_USED="900 1772661616500")
    assert (values(text)["max_gap_s"], values(text, until="2026-03-04T22:00:10Z")["used_mib.max"]) == (15.5, 700)


def test_a_cut_off_or_garbled_line():
    assert "used_mib.max" not in values(DCGM[:-2])
    assert "may be cut off; if it is whole, add one" in notes(DCGM[:-2])
    with pytest.raises(InputError, match="line 3 is cut off within the only snapshot"):
        read(scrape(FB_USED=1)[:-20])
    with pytest.raises(InputError, match="line 3 is not a sample"):
        read(scrape(FB_USED=1)[:-20] + scrape(FB_USED=2))
