import io
from unittest import mock

import pytest

from collectors.parsers.telemetry import series
from collectors.parsers.telemetry.smi_samples import samples
from collectors.parsers.telemetry.smi_table import Table
from collectors.parsers.telemetry.window import Window
from ledger.plan.sources import Source

HEADER = "timestamp, index, memory.free [MiB]\n"
ROWS = "".join(f"2026/03/01 10:00:{at // 2:02}.250, {at % 2}, {900 + at * 37 % 50} MiB\n" for at in range(40))
FILES = {
    "plain": HEADER + ROWS,
    "crlf": (HEADER + ROWS).replace("\n", "\r\n"),
    "semicolons": (HEADER + ROWS).replace(", ", ";"),
    "zoned": HEADER + ROWS.replace("/", "-").replace(" 10:", "T10:").replace(".250", ".250Z"),
    "no last line end": HEADER + ROWS[:-1],
    "cut off": HEADER + ROWS[:-6],
    "unreadable": HEADER + ROWS.replace("900 MiB", "[N/A]"),
    "header again": HEADER + ROWS + HEADER + ROWS,
    "comment": HEADER + "# 2026/03/01 10:00:00.250, 0, 1 MiB\n" + ROWS,
    "totals": HEADER + ROWS + "max, 1, 5000\n",
    "day first": HEADER + ROWS.replace("2026/03/01", "01.03.2026"),
}
SCOPES = [{}, {"devices": [1]}, {"since": "2026-03-01T10:00:03.250", "until": "2026-03-01T10:00:09.250", "zone": "+02"}]


def read(text, **keys):
    found = series.read_series(io.BytesIO(text.encode()), Source(**keys), ["gpu.free_mib", "host.ram_gib"])
    return {name: list(zip(*each, strict=True)) for name, each in found.items()}


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("name", FILES)
def test_the_points_are_the_parsers_samples(name, scope):
    scope = scope | {"zone": "UTC"} if name == "zoned" else scope
    source = Source(format="nvidia-smi", **scope)
    window = Window.of(source)
    with mock.patch.object(Table, "_plain_rows", return_value=None):
        one_by_one = list(samples(io.BytesIO(FILES[name].encode()), Table(()), window, source))
    expected = [
        (window.instant(sample.time).total_seconds(), sample.counters["memory.free"])
        for sample in one_by_one
        if sample.counters["memory.free"] is not None
    ]
    assert read(FILES[name], format="nvidia-smi", **scope) == {"gpu.free_mib": expected}


def test_of_a_long_plain_file_only_the_first_lines_are_weighed_one_by_one():
    with mock.patch.object(Table, "_row", autospec=True, side_effect=Table._row) as weigh:
        found = read(HEADER + ROWS * 1000, format="nvidia-smi", devices=[0])
    assert len(found["gpu.free_mib"]) == 20_000
    assert weigh.call_count < 15


def test_a_host_row_that_was_not_read_gives_no_point():
    rows = ["00Z, 512 MiB, 9 MiB", "01Z, [N/A], 9 MiB", "02Z, 2048 MiB, 9 MiB", "03Z, 20"]
    text = "timestamp, server.ram [MiB], host.available [MiB]" + "".join(f"\n1970-01-01T00:00:{row}" for row in rows)
    assert read(text, format="host-samples") == {"host.ram_gib": [(0, 0.5), (2, 2)]}
