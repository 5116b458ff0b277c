import re

import pytest

from ledger.errors import InputError
from tests.collectors.parsers.telemetry.samples import RULE, TABLES, cited, notes, read, smi_gpu, smi_table, values

OLD = """\
+------------------------------------------------------+
| NVIDIA-SMI 352.11     Driver Version: 352.11         |
|-------------------------------+----------------------+----------------------+
| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |
| Fan  Temp  Perf  Pwr:Usage/Cap|         Memory-Usage | GPU-Util  Compute M. |
|===============================+======================+======================|
|   3  Tesla K40m          Off  | 0000:82:00.0     Off |                    0 |
|100%   71C    P0   201W / 235W |  10240MiB / 11519MiB |    100%   E. Process |
+-------------------------------+----------------------+----------------------+
"""
MIG = """
| MIG devices:                                                                            |
|  0    1   0   0  |           22222MiB / 22333MiB    | 42      0 |  3   0    2    0    0 |
|                  |               2MiB / 32767MiB    |           |                       |
"""


def maxima(text):
    return {name.removesuffix(".max"): value for name, value in values(text).items() if name.endswith(".max")}


WHOLE = {"used_mib": 21000, "total_mib": 23034, "utilization_pct": 80, "power_w": 55, "temperature_c": 61}


def test_an_old_drivers_table():
    assert maxima(OLD) == {
        "used_mib": 10240,
        "total_mib": 11519,
        "utilization_pct": 100,
        "power_w": 201,
        "temperature_c": 71,
    }
    assert (values(OLD)["model"], values(OLD, devices=["00000000:82:00.0"])["driver"]) == ("Tesla K40m", "352.11")


def test_the_driver_is_the_kernels_and_not_the_tools():
    table = smi_table(driver="KMD Version: 610.10")
    assert (values(table)["driver"], "KMD" in cited(table, "driver")) == ("610.10", True)


@pytest.mark.parametrize(
    ("cells", "lost"),
    [
        ({"heat": "ERR!"}, ["temperature_c"]),
        ({"heat": "0C"}, ["temperature_c"]),
        ({"power": "N/A"}, ["power_w"]),
        ({"load": "N/A"}, ["utilization_pct"]),
        ({"memory": "Not Supported"}, ["used_mib", "total_mib"]),
        ({"memory": "N/A /  23034MiB"}, ["used_mib"]),
        ({"heat": "ERR!", "power": "ERR!", "load": "ERR!"}, ["temperature_c", "power_w", "utilization_pct"]),
    ],
)
def test_a_figure_that_one_gpu_lacks_is_absent_and_shifts_no_other(cells, lost):
    table = smi_table(smi_gpu(0), smi_gpu(1, **cells))
    assert maxima(table) == {name: value for name, value in WHOLE.items() if name not in lost}
    assert values(table, devices=[0]) == values(smi_table())


@pytest.mark.parametrize("name", ["NVIDIA A100-SXM...", "NVIDIA GeForce RTX 4070 ...", "ERR!", "Unknown Error"])
def test_a_name_that_is_cut_or_unread_is_no_model(name):
    table = smi_table(smi_gpu(name=name))
    assert ("model" in values(table), maxima(table)) == (False, WHOLE)
    assert ("cuts a GPU's name short" in notes(table)) == name.endswith("...")


def test_mig_instances_and_processes_are_no_gpus_and_free_memory_is_not_derived():
    table = smi_table(rest=MIG)
    assert (values(table)["count"], maxima(table), maxima(smi_table())) == (1, WHOLE, WHOLE)
    assert "not of their MIG instances" in notes(table)
    assert "gpu.free_mib is absent: nvidia-smi's table does not show it, and it is never derived" in notes(table)


@pytest.mark.parametrize("prefix", ["0: ", "server-1  | ", "2026-03-04T09:59:00.123456789Z "])
def test_a_launchers_prefix_changes_nothing(prefix):
    assert values(re.sub(r"(?m)^(?=.)", prefix, TABLES)) == values(TABLES)


def test_a_cut_off_gpu_is_passed_over_only_if_an_earlier_table_is_whole():
    two = smi_table(smi_gpu(0), smi_gpu(1), time="Wed Mar  4 10:00:09 2026")
    for end in ("|   1  NVIDIA ", "00000000:02:00.0 Off |                    0 |\n| N/A   61C"):
        cut = two[: two.index(end) + len(end)]
        with pytest.raises(InputError, match="line 13 is cut off within the only snapshot"):
            read(cut)
        assert "passed over as cut off" in notes(TABLES + cut)
        assert (values(TABLES + cut)["samples"], values(TABLES + cut)["max_gap_s"]) == (3, 5)


def test_tables_that_two_processes_wrote_at_once_are_refused():
    first, second, *_ = smi_gpu().splitlines(keepends=True)
    with pytest.raises(InputError, match="line 10: the GPU on line 9 has no figures"):
        read(smi_table(first + first + second + second + RULE))
    with pytest.raises(InputError, match="line 11 has the figures of a GPU that no table names"):
        read(smi_table(first + second + second + RULE))
