"""The table that `nvidia-smi` prints without options, wherever it stands in a file and behind whatever prefix."""

import re
from typing import ClassVar

from collectors.parsers.telemetry.snapshots import SnapshotReader
from ledger.errors import InputError

SIGN = re.compile(r"Pwr:Usage/Cap\s*+\|\s++Memory-Usage\s*+\|\s++GPU-Util[^|\n]{0,40}+\|\s*?$", re.MULTILINE)

_BANNER = re.compile(r"\|\s*+NVIDIA-SMI\s(?:.{0,80}?(?:Driver|KMD) Version:\s++(?P<driver>\S++)\s)?")
_DEVICE = re.compile(
    r"\|\s*+(?P<index>[0-9]{1,4})\s++(?P<name>[^|]{1,80}?)\s++\S++\s*+"
    r"\|\s*+(?P<bus>[0-9A-Fa-f]{4,8}:[0-9A-Fa-f:.]{7}|N/A|ERR!)[^|]*+\|[^|]*+\|\Z"
)
_FIGURES = re.compile(r"\|(?P<board>[^|/]*+/[^|]*+)\|(?P<memory>[^|]*+)\|(?P<load>[^|]*+)\|\Z")
_START_OF_A_ROW = re.compile(r"\s*+\|\s{1,3}[0-9]{1,4}(?:\s|\Z)")
_DRAW_AND_CAP = re.compile(r"(?:[0-9]W|N/A|ERR!)\s++/\s++(?:[0-9]++W|N/A|ERR!)\s*+\|")
_MIG_SECTION = re.compile(r"\|\s*+MIG devices:")
_PROCESSES = re.compile(r"\|\s*+(?:Compute p|P)rocesses:")
_OUT_OF_REACH = re.compile("Unable to determine the device handle|NVIDIA-SMI has failed|Failed to initialize NVML")
_ONE_AT_A_TIME = "save whole tables, from one process at a time"
# Each figure is known by its unit and its place, so that `N/A`, `ERR!` or `Not Supported` beside it shifts nothing.
_PLACES = {
    "temperature.gpu": ("board", re.compile(r"\s([1-9][0-9]*+)C\s")),  # a sensor that has failed shows 0C
    "power.draw": ("board", re.compile(r"\s([0-9]++)W\s++/")),
    "memory.used": ("memory", re.compile(r"\A\s*+([0-9]++)MiB\s*+/")),
    "memory.total": ("memory", re.compile(r"/\s*+([0-9]++)MiB\s*+\Z")),
    "utilization.gpu": ("load", re.compile(r"\A\s*+([0-9]++)%")),
}


class PlainTable(SnapshotReader):
    title = "nvidia-smi's table"
    how_to_time = "keep the date that nvidia-smi prints above each table"
    figures: ClassVar = frozenset(_PLACES)

    def __init__(self) -> None:
        super().__init__()
        self._driver: tuple[int, str] | None = None
        self._named: tuple[int, re.Match[str]] | None = None
        """A GPU's first line, while its second is awaited."""
        self._among_gpus = False

    def read(self, number: int, line: str, *, ended: bool) -> None:
        if _OUT_OF_REACH.search(line):
            self.clock.unanswered_at = number
        if "|" not in line:
            return
        if banner := _BANNER.search(line):
            self.read_the_end()
            self.end_snapshot()
            self.take_time()
            self._driver, self._among_gpus = (number, banner["driver"] or ""), False
        elif SIGN.search(line):
            self._among_gpus = True
        elif named := _DEVICE.search(line):
            if self._named:
                raise InputError(f"line {number}: the GPU on line {self._named[0]} has no figures; {_ONE_AT_A_TIME}")
            self._named = (number, named) if self._among_gpus else None
        elif self._named and (figures := _FIGURES.search(line)):
            self._read_gpu(*self._named, number, figures)
            self._named = None
        elif _DRAW_AND_CAP.search(line) and not self._named:
            raise InputError(f"line {number} has the figures of a GPU that no table names; {_ONE_AT_A_TIME}")
        elif _MIG_SECTION.search(line):
            self._among_gpus = False
            self.remark("the figures are those of whole GPUs, not of their MIG instances")
        elif _PROCESSES.search(line):
            self._among_gpus = False
        elif self._among_gpus and not self._named and _START_OF_A_ROW.match(line):
            self.cut(number)

    def read_the_end(self) -> None:
        if self._named:
            number, named = self._named
            self.cut(number)
            which = {"timestamp": self.time(), "index": named["index"], "pci.bus_id": named["bus"]}
            self.stray(number, which | dict.fromkeys(_PLACES, ""))
            self._named = None

    def _read_gpu(self, first_line: int, named: re.Match[str], number: int, figures: re.Match[str]) -> None:
        index, name = named["index"], named["name"]
        if name.endswith("..."):
            self.remark("the table cuts a GPU's name short; `nvidia-smi --query-gpu=name --format=csv` gives it whole")
        if self.held(index):  # a table without its banner
            self.end_snapshot()
        is_a_name = not name.endswith(("...", "Unknown Error"))
        self.state(index, first_line, {"index": index, "pci.bus_id": named["bus"], "name": name if is_a_name else ""})
        found = {field: pattern.search(figures[cell]) for field, (cell, pattern) in _PLACES.items()}
        self.state(index, number, {field: each[1] if each else "" for field, each in found.items()})
        if self._driver:
            self.state(index, self._driver[0], {"driver_version": self._driver[1]})
