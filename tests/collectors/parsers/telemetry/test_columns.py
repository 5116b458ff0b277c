"""A CSV file read a column at a time gives what it gives when each line is weighed."""

import io
import random
from datetime import datetime, timedelta
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.parsers.telemetry import smi_blocks, smi_fields
from collectors.parsers.telemetry.nvidia_smi import FORMAT
from collectors.parsers.telemetry.series import read_series
from collectors.parsers.telemetry.smi_table import Table
from ledger.errors import InputError
from ledger.plan.sources import Source

START = datetime.fromisoformat("2026-10-25 01:59:50")  # ten seconds before the hour that Paris has twice
TIMES = {
    "nvidia-smi": lambda time: time.isoformat(" ", "milliseconds").replace("-", "/"),
    "seconds": lambda time: time.isoformat(" ", "seconds"),
    "ours": lambda time: time.isoformat(timespec="milliseconds") + "Z",
    "microseconds": lambda time: time.isoformat(timespec="microseconds"),
    "offset": lambda time: time.isoformat(timespec="seconds") + "+02:00",
    "unix": lambda time: str(1_790_000_000 + (time - START) // timedelta(seconds=1)),
}
CELLS = {
    "index": lambda gpu, chance: gpu,
    "uuid": lambda gpu, chance: f"GPU-aaaa{gpu}111",
    "name": lambda gpu, chance: "NVIDIA L4",
    "driver_version": lambda gpu, chance: "570.86",
    "pcie.link.gen0": lambda gpu, chance: 4,
    "memory.total [MiB]": lambda gpu, chance: f"{24_000 + gpu // 2} MiB",
    "memory.used [MiB]": lambda gpu, chance: f"{chance.randint(995, 1003)} MiB",
    "memory.free [GiB]": lambda gpu, chance: chance.randint(1, 9),
    "temperature.gpu": lambda gpu, chance: chance.randint(30, 33),
    "power.draw [W]": lambda gpu, chance: f"{chance.randint(1990, 2010) / 20:.2f} W",
}
ODD_CELLS = (
    *(
        "[N/A]",
        "",
        "[Unknown Error]",
        "max",
        "1.234",
        "0",
        "99999",
        "7 W",
        "07.50 W",
        "0.00",
        "1.50,2.50",
        "00",
        '"5"',
        "# 5",
        "GPU-aaaa",
        "Tesla T4",
    ),
    *("2026/13/01 10:00:00.000", "2026/10/25 24:00:00.000", "2026-10-25T02:00:00Z", "\x1b[0m5", "5\r", "五", "\0"),
)
ODD_LINES = ("", " ", "# again", "// 1, 2", "Killed", ",,,", "index, memory.used", "| 0 | 5MiB / 9MiB |", "\ufeff")
FAULTS = {
    "cell": lambda line, header, chance: with_cell(line, chance.choice(ODD_CELLS), chance),
    "unreadable": lambda line, header, chance: with_cell(line, "[N/A]", chance),
    "no unit": lambda line, header, chance: line.removesuffix(" W").removesuffix(" MiB"),
    "short": lambda line, header, chance: line[: chance.randint(0, len(line))],
    "long": lambda line, header, chance: line + chance.choice((",", ", 5")),
    "twice": lambda line, header, chance: f"{line}\n{line}",
    "lost": lambda line, header, chance: "",
    "aside": lambda line, header, chance: f"{chance.choice(ODD_LINES)}\n{line}",
    "header": lambda line, header, chance: f"{header}\n{line}",
    "other header": lambda line, header, chance: f"{header.replace('0', '1').replace('GiB', 'MiB')}\n{line}",
    "killed": lambda line, header, chance: line[: chance.randint(0, len(line))] + chance.choice(("", "\n")) + header,
}
SCOPES = (
    *({}, {}, {}, {"decimal": "."}, {"devices": [1]}, {"devices": ["GPU-aaaa0", 2]}, {"zone": "Europe/Paris"}),
    {"since": "2026-10-25T01:59:53", "until": "2026-10-25T01:59:58"},
    {"since": "2026-10-25T01:59:53", "zone": "UTC", "devices": [0]},
    {"until": "2026-10-25T00:00:03Z", "zone": "Europe/Paris"},
    {"since": "2026-10-25T01:59:55", "zone": "Europe/Paris"},
)


def with_cell(line, cell, chance):
    cells = line.split(", ")
    cells[chance.randrange(len(cells))] = cell
    return ", ".join(cells)


def file_of(chance, faults, scope):
    columns = chance.sample([*CELLS], chance.randint(1, len(CELLS)))
    if chance.random() < 0.9:
        columns.insert(chance.choice((0, 0, len(columns))), "timestamp")
    header, lines, now = ", ".join(columns), [], START
    spell, gpus = TIMES[chance.choice([*TIMES, "nvidia-smi"])], chance.randint(1, 3)
    for _ in range(chance.randint(2, 16)):
        now += timedelta(milliseconds=chance.choices((1000, 3000, 0, 10, -2000, 3_600_000), (60, 8, 1, 1, 1, 1))[0])
        for gpu in range(gpus):
            time = spell(now + timedelta(milliseconds=4 * gpu))
            lines.append(", ".join(str(CELLS[name](gpu, chance)) if name in CELLS else time for name in columns))
    for fault in faults:
        at = chance.randrange(len(lines))
        lines[at] = FAULTS[fault](lines[at], header, chance)
    if chance.random() < 0.15:
        scope = scope | {"columns": columns}
    else:
        lines.insert(0, header)
    text = "".join(f"{line}\n" for line in lines).replace(", ", chance.choice((", ", ", ", ",", ";", "\t")))
    text = text.replace("\n", chance.choice(("\n", "\r\n")))
    if chance.random() < 0.4:
        text = text.replace(" MiB", "").replace(" W", "")
    return text[: -chance.randint(1, 40)] if chance.random() < 0.3 else text, Source(format="nvidia-smi", **scope)


class InPieces(io.BytesIO):
    """So that a short file has several blocks."""

    def read(self, size=-1):
        return super().read(700)


def outcome(stream, source):
    try:
        return repr((FORMAT.parse(stream, source), read_series(stream, source, ["gpu.used_mib", "gpu.power_w"])))
    except InputError as error:
        return str(error)


@settings(max_examples=200, deadline=None)
@given(st.integers(0, 2**32), st.lists(st.sampled_from([*FAULTS]), max_size=4), st.sampled_from(SCOPES))
def test_columns_give_the_facts_citations_notes_and_points_of_rows(seed, faults, scope):
    assert_columns_read_as_rows(*file_of(random.Random(seed), faults, scope))


@pytest.mark.parametrize(
    "odd",
    [
        "0, 4, 7",
        "max, 4, 7 W",
        "[N/A], 4, 7 W",
        "0, 4, [N/A]\n0, 4, 7",
        "index, link1, power.draw [W]\n0, 4, 7 W\n0, 4, 7 W\n0, link1, power.draw [W]",
        "0, 4\nindex, link0, power.draw [W]",
        "index, link1, power.draw [W]\n" + "0, 4, 7 W\n" * 30 + "0, link0, power.draw [W]",
    ],
)
@pytest.mark.parametrize("after", ["0, 4, 50.00 W\n" * 40, "0, 4, 50.00\n" * 40 + "0, 4, 9"])
def test_an_odd_line_among_many_plain_ones_is_weighed(odd, after):
    text = "index, link0, power.draw [W]\n" + "0, 4, 50.00 W\n" * 40 + f"{odd}\n{after}"
    assert_columns_read_as_rows(text, Source(format="nvidia-smi"))


def test_the_hour_that_clocks_skip_is_no_gap():
    times = [f"2026/03/29 {minute}:{second:02}.000" for minute in ("01:59", "03:00") for second in range(60)]
    text = "timestamp, memory.used [MiB]\n" + "".join(f"{time}, 5 MiB\n" for time in times)
    (reading,) = FORMAT.parse(io.BytesIO(text.encode()), Source(format="nvidia-smi", zone="Europe/Paris"))
    assert [fact.value for fact in reading.facts if fact.name == "gpu.max_gap_s"] == [1]


def assert_columns_read_as_rows(text, source):
    with mock.patch.object(smi_blocks, "_FEWEST_TO_HALVE", 100):
        in_columns = outcome(InPieces(text.encode()), source)
    with (
        mock.patch.object(Table, "_plain_rows", return_value=None),
        mock.patch.object(smi_blocks, "_FEWEST_TO_HALVE", 10**9),
    ):
        assert in_columns == outcome(io.BytesIO(text.encode()), source)


@given(
    st.from_regex(r"[0-9]{1,10}(\.[0-9]{1,2})? ?(MiB|W|%|)", fullmatch=True),
    st.sampled_from([*smi_fields.COUNTERS.values()]),
    st.sampled_from([None, ".", ","]),
)
def test_a_usual_number_is_read_as_any_other(cell, counter, decimal):
    read = smi_fields.quantity.__wrapped__
    usual = read(cell, counter, decimal)
    with mock.patch.object(smi_fields, "_USUAL", mock.Mock(**{"fullmatch.return_value": None})):
        assert repr(usual) == repr(read(cell, counter, decimal))
