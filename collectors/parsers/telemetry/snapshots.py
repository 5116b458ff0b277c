"""Rows from the forms that spread one device's figures over several lines, with many snapshots one after another."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from typing import BinaryIO, ClassVar

from collectors.parsers.telemetry.coverage import check_devices
from collectors.parsers.telemetry.rows import Reader, Row, cut_short, printed_lines
from collectors.parsers.telemetry.stamps import Stamps

Stated = dict[str, tuple[int, str]]
"""What a snapshot says of one device: by field, the line and the cell."""


class SnapshotReader(Reader):
    """A snapshot ends at a time, or where a figure of one of its devices comes a second time."""

    how_to_time = "print `date -Ins` before each snapshot"
    figures: ClassVar[frozenset[str]]
    """The fields that are measured anew each time. Any other ends a snapshot only by changing."""

    def __init__(self) -> None:
        super().__init__()
        self._stamps = Stamps(self.clock)
        self._stamp: tuple[int, str] | None = None
        self._devices: dict[Hashable, tuple[int, Stated]] = {}
        self._finished: list[Row] = []
        self._snapshots = 0

    @abstractmethod
    def read(self, number: int, line: str, *, ended: bool) -> None:
        """Calls `state` for what the line says."""

    def read_the_end(self) -> None:
        """For a reader that waits for the rest of something."""

    def completed(self, devices: dict[Hashable, Stated]) -> dict[Hashable, Stated]:
        """The devices of a whole snapshot that become rows, in nvidia-smi's fields."""
        return devices

    def rows(self, stream: BinaryIO) -> Iterator[Row]:
        for number, line, ended in printed_lines(stream):
            if self._stamps.see(number, line):
                self.end_snapshot()
            else:
                self.read(number, line, ended=ended)
            yield from self._finished
            self._finished.clear()
        self.read_the_end()
        self.end_snapshot()
        yield from self._finished

    def state(self, device: Hashable, number: int, cells: Mapping[str, str]) -> None:
        held = self.held(device)
        if any(field in held and (field in self.figures or held[field][1] != cell) for field, cell in cells.items()):
            self.end_snapshot()
        self.take_time()
        if device not in self._devices:
            check_devices(len(self._devices), number)
        stated = self._devices.setdefault(device, (number, {}))[1]
        for field, cell in cells.items():
            stated.setdefault(field, (number, cell))

    def held(self, device: Hashable) -> Stated:
        return self._devices[device][1] if device in self._devices else {}

    def take_time(self) -> None:
        """Says that a snapshot is under way, for its first figure may lie far from its time."""
        if not self._devices:
            self._stamp = self._stamps.take() or self._stamp

    def end_snapshot(self) -> None:
        stamp: Stated = {"timestamp": self._stamp} if self._stamp else {}
        for device, stated in self.completed({device: each for device, (_, each) in self._devices.items()}).items():
            cells = {field: cell for field, (_, cell) in (stamp | stated).items()}
            lines = {field: line for field, (line, _) in (stamp | stated).items()}
            self._finished.append(Row(self._devices[device][0], cells, lines=lines))
        self._snapshots += bool(self._devices)
        self._devices, self._stamp = {}, None

    def time(self) -> str:
        """Of the snapshot that is under way, or blank."""
        return self._stamp[1] if self._stamp else ""

    def cut(self, number: int) -> None:
        """A fragment is passed over where an earlier snapshot has shown which devices there are."""
        if not self._snapshots:
            raise cut_short(number)
        self.cut_off.append(number)
