import pytest

from ledger.errors import InputError
from tests.collectors.parsers.telemetry.samples import notes, read, rocm_concise, rocm_json, rocm_lines, values

USE, POWER = "GPU use (%)", "Current Socket Graphics Package Power (W)"
EDGE, JUNCTION = (f"Temperature (Sensor {sensor}) (C)" for sensor in ("edge", "junction"))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "Temp  AvgPwr  SCLK  MCLK  Fan  Perf  PwrCap  SCLK OD  MCLK OD  GPU%",
            "52.0c  4.125W  9Mhz  9Mhz  20.5%  auto  250.0W  1%  2%  33%",
        ),
        (
            "Temp (DieEdge)  AvgPwr  SCLK  MCLK  Fan  Perf  PwrCap  VRAM%  GPU%",
            "52.0c  4.125W  None  9Mhz  0%  auto  Unsupported  90%  33%",
        ),
        (
            "[Model : Revision]  Temp  Power  Partitions  SCLK  VRAM%  GPU%",
            "[0x1234 : 0xc1]  52.0°C  4.125W  N/A, N/A  9Mhz  90%  33%",
        ),
        (
            "[Model : Revision]  Temp  Power  Partitions  SCLK  VRAM%  GPU%",
            "[Radeon PRO W6800 : 0  52.0°C  4.125W  N/A, N/A  9Mhz  90%  33%",
        ),
    ],
)
def test_the_concise_tables_of_earlier_versions(header, row):
    found = values(
        f"GPU  {header}\nERROR: 2 GPU[0]: sclk: not supported\n0  {row}\n     0x744c\n=====\n4242  python  1\n"
    )
    assert [found[f"{name}.max"] for name in ("temperature_c", "power_w", "utilization_pct")] == [52, 4.125, 33]
    assert (found["count"], "used_mib.max" in found) == (1, False)


@pytest.mark.parametrize("unread", ["N/A", "N/A (Secondary die)", "-1", "None", "0.0"])
def test_power_that_one_gpu_lacks_is_absent(unread):
    text = rocm_lines({POWER: 300, USE: 5}, {POWER: unread, USE: 6})
    assert ("power_w.max" in values(text), values(text, devices=[0])["power_w.max"]) == (False, 300)


def test_a_gpu_that_only_reports_an_error_counts_and_lacks_the_figure():
    text = rocm_lines({"get_power_avg, Not supported on the given system": ""}, {POWER: 300})
    assert values(text) == {"count": 2, "driver": "6.10.5"}


def test_the_junction_stands_in_where_there_is_no_edge():
    for text in (rocm_lines({EDGE: "N/A", JUNCTION: 77}), rocm_concise(("77.0°C", "9.0W", "1%"), sensor="(Junction)")):
        assert (values(text)["temperature_c.max"], "its junction's" in notes(text)) == (77, True)


def test_an_edge_that_fails_once_is_absent_and_not_the_junction():
    assert "temperature_c.max" not in values(
        rocm_lines({EDGE: 50, JUNCTION: 70}) + rocm_lines({EDGE: "N/A", JUNCTION: 77})
    )
    assert "temperature_c.max" not in values(rocm_lines({EDGE: "#VALUE!", JUNCTION: 77}))


def test_csv_as_a_spreadsheet_saves_it():
    found = values(f'"Device";"{USE}";"{POWER}"\r\n"card0";"20";"4,125"\r\n')
    assert found == {"count": 1, "utilization_pct.min": 20, "utilization_pct.max": 20}


def test_bytes_are_rounded_against_a_pass():
    found = values(
        rocm_lines({"VRAM Total Memory (B)": (4096 << 20) - 1, "VRAM Total Used Memory (B)": (100 << 20) + 1})
    )
    assert (found["total_mib.min"], found["used_mib.max"], "free_mib.min" in found) == (4095, 101, False)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("\t\tAMD Instinct MI300X OAM", "AMD Instinct MI300X OAM"),
        ("Aldebaran/MI200 [Instinct MI210]", "Instinct MI210"),
        ("Radeon RX 7900 XTX", "Radeon RX 7900 XTX"),
        ("Navi 31 [Radeon RX 7900 XT/7900 XTX]", None),
        ("AMD Instinct MI200 (MCM)", None),
        ("AMD Radeon Graphics", None),
        ("0x74a1", None),
    ],
)
def test_only_one_products_name_is_a_model(name, model):
    assert values(rocm_lines({"Card series": name})).get("model") == model
    assert values(rocm_json({"Device Name": name, "Card Series": "N/A"})).get("model") == model


def test_what_was_asked_before_a_loop_describes_its_rows():
    named = rocm_lines({"Card Series": "AMD Instinct MI210", "PCI Bus": "0000:C1:00.0"})
    text = named + "".join(f"177266160{at}\n" + rocm_concise(("40.0°C", "90.0W", f"{at}%")) for at in (1, 2))
    found = values(text, devices=["0000:c1:00.0"])
    assert (found["model"], found["samples"], found["utilization_pct.max"]) == ("AMD Instinct MI210", 2, 2)


def test_two_drivers_in_one_file_are_no_driver():
    one = rocm_lines({USE: 5})
    assert "driver" not in values(one + one.replace("6.10.5", "6.12.1"))


def test_what_is_cut_off_gives_no_smaller_figure():
    assert values("GPU[0]\t: GPU use (%): 20\nGPU[1]\t: GPU use (%): 9") == {"count": 2}
    document = rocm_json({USE: 20}, {USE: 95})
    with pytest.raises(InputError, match="line 1 is cut off within the only snapshot"):
        read(document[:60])
    assert "passed over as cut off: line 2" in notes(document + document[:60])
    with pytest.raises(InputError, match="the JSON that ends on line 2 is not valid"):
        read(document + document.replace('"95"', '"95",'))
    with pytest.raises(InputError, match="line 2 has 2 cells for 3 columns"):
        read(f"device,{USE},{POWER}\ncard0,20\ncard1,30,100\n")
