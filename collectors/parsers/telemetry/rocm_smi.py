"""What `rocm-smi` prints: its concise table, its `GPU[0] : key: value` lines, and the same keys as JSON or CSV."""

import csv
import json
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import BinaryIO, ClassVar

from collectors.parsers.telemetry.rows import Reader, Row
from collectors.parsers.telemetry.smi_fields import in_mib
from collectors.parsers.telemetry.snapshots import SnapshotReader, Stated
from collectors.parsers.telemetry.tallies import gpu_format
from ledger.errors import InputError

_EDGE, _JUNCTION = "temperature.gpu", "junction"
# In lower case, for versions differ in it. `GPU memory use (%)` and `VRAM%` are shares, and give no MiB.
_KEYS = {
    "gpu use (%)": "utilization.gpu",
    "average graphics package power (w)": "power.draw",
    "current socket graphics package power (w)": "power.draw",
    "temperature (sensor edge) (c)": _EDGE,
    "temperature (sensor junction) (c)": _JUNCTION,
    "vram total memory (b)": "memory.total",
    "vram total used memory (b)": "memory.used",
    "card series": "name",
    "device name": "device name",
    "pci bus": "pci.bus_id",
}
_CONCISE_COLUMNS = {"Temp": _EDGE, "AvgPwr": "power.draw", "Power": "power.draw", "GPU%": "utilization.gpu"}
_BYTES = ("memory.used", "memory.total")
_FIGURES = frozenset({"utilization.gpu", "power.draw", _EDGE, _JUNCTION, *_BYTES})

_A_KEY = rf"(?i:{'|'.join(map(re.escape, _KEYS))})"
_CONCISE_HEADER = re.compile(
    r"\b(?:GPU|Device)\s[^\n]{0,60}?\bTemp\s[^\n]{0,20}?\b(?:AvgPwr|Power)\s[^\n]{0,40}?SCLK.*"
)
_CSV_HEADER = re.compile(r'^[ \t]*+"?(?i:device) *+"?(?P<delimiter>[,;\t])', re.MULTILINE)
_CSV_ROW = re.compile(r'\s*+"?(?:card[0-9]{1,4}|system)\b')
_WITH_A_KEY = (
    rf"GPU\[[0-9]++\]\s*+:\s*+{_A_KEY}:",
    rf'(?<!\\)"{_A_KEY}"\s*+:\s*+"',
    rf"{_CSV_HEADER.pattern}.*?{_A_KEY}",
)
SIGN = re.compile("|".join([*_WITH_A_KEY, _CONCISE_HEADER.pattern]), re.MULTILINE)
_CARD = re.compile(r'^[ \t]*+(?:\{|"system".*)?\s*+"(?:card[0-9]++|system)"\s*+:\s*+\{', re.MULTILINE)
_FIGURE_KEY = re.compile(
    rf"(?<!\w)({'|'.join(re.escape(key) for key, field in _KEYS.items() if field in _FIGURES)})\W{{0,3}}:",
    re.IGNORECASE,
)
_LIKE_A_ROW = re.compile(r'card[0-9]{1,4}"?[,;\t] ?"?[0-9A-Z]|[0-9]\.[0-9]\S?[Cc]\s++(?:[0-9.]++W|N/A)')
_KEYED = re.compile(r"GPU\[(?P<index>[0-9]{1,4})\]\s*+:\s*+(?P<key>[^:]*+)(?::\s*+(?P<value>.*))?")
_DRIVER = re.compile(r"(?:^|\s)Driver version:\s++(\S++)\Z")
# A cell in brackets is cut at 20 characters, so it ends where the temperature begins.
_CONCISE_CELL = re.compile(
    r"\[.{0,24}?(?=\s++(?:Temp|N/A|[0-9.]++\S?[Cc])\s)|(?:[^\s,]++,\s*+){0,3}\S++(?: OD\b| \([A-Za-z ]++\))?"
)
_NUMBER = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,20})?)(?:%|W|\S?C|c)?")
_VERSION = re.compile(r"[0-9]{1,3}\.[0-9]{1,3}[\w.+-]{0,60}")
# The name comes from the machine's list of PCI devices, so it may be a chip's, a number, or several products' at once.
_ONE_PRODUCT = re.compile(r"(?!.*(?:/|MI[23]00\b))(?=.*\b(?:Instinct|Radeon)\b).*(?:[0-9]{2}|\bVII\b).*", re.IGNORECASE)


class RocmSmi(SnapshotReader):
    format = "rocm-smi"
    title = "rocm-smi's output"
    names: ClassVar = {
        "memory.used": "memory in bytes, which --showmeminfo vram adds",
        "memory.total": "memory in bytes, which --showmeminfo vram adds",
        "utilization.gpu": "GPU use, which --showuse adds",
        "power.draw": "power, which --showpower adds",
        "temperature.gpu": "temperature, which --showtemp adds",
    }
    figures = _FIGURES

    def __init__(self) -> None:
        super().__init__()
        self._driver: Stated = {}
        self._descriptions: dict[Hashable, Stated] = {}
        self._has_figures = False
        self._have_an_edge: set[Hashable] = set()
        self._concise: list[str] = []
        self._concise_has_rows = False
        self._concise_from = 0
        self._csv: list[str] = []
        self._delimiter = ","
        self._json: list[tuple[int, str]] = []
        self._depth = 0

    @staticmethod
    def label(field: str, cell: str) -> str | None:
        if field == "driver_version":
            return cell if _VERSION.fullmatch(cell) else None
        return Reader.label(field, cell)

    def rows(self, stream: BinaryIO) -> Iterator[Row]:
        """What was asked once, before a loop, describes the loop's rows and is not a row itself."""
        descriptions: dict[str, Row] = {}
        for row in super().rows(stream):
            if self._has_figures:
                yield row
            else:
                descriptions[row.cells["index"]] = row
        if not self._has_figures:
            yield from descriptions.values()

    def read(self, number: int, line: str, *, ended: bool) -> None:
        if line.strip() == "{" or (line.lstrip().startswith("{") and _CARD.match(line)):
            self.read_the_end()
            self.take_time()
            self._read_json(number, line)
        elif self._json and (len(self._json) > 1 or _CARD.match(line)):
            self._read_json(number, line)
        elif keyed := _KEYED.search(line):
            value = keyed["value"] or ""
            is_whole = ended or keyed["key"].lower() not in _KEYS
            self._state_keys(keyed["index"], number, {keyed["key"]: value if is_whole else self.unended(number)})
        elif header := _CONCISE_HEADER.search(line):
            self._concise, self._concise_has_rows = _CONCISE_CELL.findall(header[0]), False
            self._concise_from = len(line[: header.start()].rstrip())
        elif header := _CSV_HEADER.match(line):
            self._delimiter = header["delimiter"]
            self._csv = self._split(line)
        elif self._csv and _CSV_ROW.match(line):
            self._read_csv(number, self._split(line), ended=ended)
        elif driver := _DRIVER.search(line):
            self._state_keys("system", number, {"Driver version": driver[1] if ended else self.unended(number)})
        elif not (self._concise and self._read_concise(number, line[self._concise_from :].lstrip(), ended=ended)):
            if not ended and "GPU[" in line:
                self.cut(number)
            self._pass_over(number, line)

    def _pass_over(self, number: int, line: str) -> None:
        keyed = {_KEYS.get(key.lower()) for key in _FIGURE_KEY.findall(line)}
        if fields := _FIGURES if _LIKE_A_ROW.search(line) else keyed:
            self._lose(number, fields)

    def _lose(self, number: int, fields: Iterable[str | None]) -> None:
        self.stray(number, {_EDGE if field == _JUNCTION else field: "" for field in fields if field})

    def read_the_end(self) -> None:
        if self._json and any('"card' in line for _, line in self._json):
            self.end_snapshot()
            self.cut(self._json[-1][0])
        for number, line in self._json:
            self._pass_over(number, line)
        self._json, self._depth = [], 0

    def _read_json(self, number: int, line: str) -> None:
        """One line as rocm-smi writes it, or many as a formatter does."""
        self._json.append((number, line))
        self._depth += line.count("{") - line.count("}")
        if self._depth > 0:
            return
        try:
            document = json.loads("".join(line for _, line in self._json))
        except (ValueError, RecursionError):
            raise InputError(f"the JSON that ends on line {number} is not valid; correct it or remove it") from None
        for card, values in document.items():
            if isinstance(values, dict) and re.fullmatch(r"card[0-9]{1,4}|system", card):
                first = next((at for at, line in self._json if f'"{card}"' in line), number)
                for key, value in values.items():
                    at = next((at for at, line in self._json if at >= first and f'"{key}"' in line), first)
                    self._state_keys(card.removeprefix("card"), at, {key: str(value)})
        self._json, self._depth = [], 0

    def _split(self, line: str) -> list[str]:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True))]

    def _read_csv(self, number: int, cells: list[str], *, ended: bool) -> None:
        if self._fits(number, cells, [_KEYS.get(name.lower()) for name in self._csv], ended=ended):
            if not ended and self._csv[-1].lower() in _KEYS:
                cells[-1] = self.unended(number)
            self._state_keys(cells[0].removeprefix("card"), number, dict(zip(self._csv, cells, strict=True)))

    def _read_concise(self, number: int, line: str, *, ended: bool) -> bool:
        """Whether the line is a row."""
        cells = _CONCISE_CELL.findall(line)
        if "(Junction)" in line:
            self._concise = [_JUNCTION if name == "Temp" else name for name in self._concise]
        elif self._concise_has_rows and line.startswith("="):
            self._concise = []
        if not re.match(r"[0-9]{1,4}(?:\s|\Z)", line):
            return False
        fields = [_CONCISE_COLUMNS.get(name.partition(" (")[0], name) for name in self._concise]
        if self._fits(number, cells, fields, ended=ended):
            if not ended and not cells[-1].endswith("%"):
                cells[-1] = self.unended(number)
            named = dict(zip(fields, cells, strict=True))
            figures = {field: _cell(field, cell) for field, cell in named.items() if field in _FIGURES}
            self.state(cells[0], number, {"index": cells[0], **figures})
            self._concise_has_rows = True
        return True

    def _fits(self, number: int, cells: Sequence[str], header: Sequence[str | None], *, ended: bool) -> bool:
        if len(cells) < len(header) and not ended:
            self.cut(number)
            self._lose(number, header[: len(cells)])
        elif len(cells) != len(header):
            raise InputError(f"line {number} has {len(cells)} cells for {len(header)} columns; correct it or remove it")
        return len(cells) == len(header)

    def _state_keys(self, index: str, number: int, values: dict[str, str]) -> None:
        keyed = {key.strip().lower(): value.strip() for key, value in values.items()}
        if index != "system":
            cells = {field: _cell(field, value) for key, value in keyed.items() if (field := _KEYS.get(key))}
            self.state(index, number, {"index": index, **cells})
        elif (version := keyed.get("driver version")) is not None:
            _, first = self._driver.setdefault("driver_version", (number, version))
            if version != first:
                self._driver["driver_version"] = number, ""

    def completed(self, devices: dict[Hashable, Stated]) -> dict[Hashable, Stated]:
        self._has_figures |= not all(map(_FIGURES.isdisjoint, devices.values()))
        return {index: self._completed(index, stated) for index, stated in devices.items()}

    def _completed(self, index: Hashable, stated: Stated) -> Stated:
        description = self._descriptions.setdefault(index, {})
        description |= {field: each for field, each in stated.items() if field not in _FIGURES}
        row = self._driver | description | stated
        if row.get(_EDGE, (0, "N/A"))[1] != "N/A":
            self._have_an_edge.add(index)
        elif _JUNCTION in row and index not in self._have_an_edge:
            self.remark("where a GPU gives no edge temperature, gpu.temperature_c is its junction's, which is hotter")
            row[_EDGE] = row[_JUNCTION]
        if written := [row[field] for field in ("name", "device name") if field in row]:
            names = ((line, re.sub(r".*\[(.+)\]\Z", r"\1", name[:200])) for line, name in written)
            row["name"] = next((each for each in names if _ONE_PRODUCT.fullmatch(each[1])), (written[0][0], ""))
            if not row["name"][1]:
                self.remark("rocm-smi names a GPU by its chip or its family, which is not one product's name")
        return row


def _cell(field: str, written: str) -> str:
    """A failed reading is printed as N/A, None or -1, and the power of a card's second die as 0."""
    if field not in _FIGURES or written == "N/A":
        return written
    if not (number := _NUMBER.fullmatch(written)) or (field == "power.draw" and not float(number[1])):
        return ""
    return str(in_mib(field, float(number[1]))) if field in _BYTES else number[1]


def recognises(head: str) -> bool:
    found = SIGN.search(head)
    return bool(found and (not found[0].endswith('"') or _CARD.search(head)))


FORMAT = gpu_format("rocm-smi", 1, lambda stream, source: RocmSmi(), recognises)
