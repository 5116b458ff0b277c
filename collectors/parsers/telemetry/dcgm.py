"""The /metrics of NVIDIA's DCGM exporter: one scrape, or several joined, of one host or of many."""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import ClassVar, NamedTuple

from collectors.parsers.telemetry.smi_fields import COUNTERS, in_mib
from collectors.parsers.telemetry.snapshots import SnapshotReader, Stated
from collectors.parsers.telemetry.tallies import gpu_format
from ledger.errors import InputError

SIGN = re.compile(r'^[ \t]*+DCGM_FI_\w++\{|DCGM_FI_\w{1,100}+\{\w{1,100}+="', re.MULTILINE)

# From version 4.9, the exporter's default names end in a unit, and have other units.
_METRICS = {
    "DCGM_FI_DEV_FB_FREE": "memory.free",
    "DCGM_FI_DEV_FB_USED": "memory.used",
    "DCGM_FI_DEV_FB_TOTAL": "memory.total",
    "DCGM_FI_DEV_GPU_UTIL": "utilization.gpu",
    "DCGM_FI_DEV_POWER_USAGE": "power.draw",
    "DCGM_FI_DEV_GPU_TEMP": "temperature.gpu",
    "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION": "energy",
    "DCGM_FI_DEV_FB_FREE_BYTES": "memory.free",
    "DCGM_FI_DEV_FB_USED_BYTES": "memory.used",
    "DCGM_FI_DEV_FB_CAPACITY_BYTES": "memory.total",
    "DCGM_FI_DEV_GPU_UTIL_RATIO": "utilization.gpu",
    "DCGM_FI_DEV_BOARD_POWER_WATTS": "power.draw",
    "DCGM_FI_DEV_GPU_TEMP_CELSIUS": "temperature.gpu",
    "DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL": "energy",
}
_LABELS = {
    "gpu": "index",
    "UUID": "uuid",
    "uuid": "uuid",
    "pci_bus_id": "pci.bus_id",
    "modelName": "name",
    "DCGM_FI_DRIVER_VERSION": "driver_version",
    "DCGM_FI_SYSTEM_DRIVER_VERSION": "driver_version",
    "GPU_I_ID": "mig",
    "instance": "hostname",
    "hostname": "hostname",
    "Hostname": "hostname",
}
_OF_THE_WHOLE_GPU = ("power.draw", "temperature.gpu", "energy")
_BLANKS = (0x7FFFFFF0, 0x7FFFFFFF)
"""Between these, DCGM says that it has no value. Its blanks of 64 bits are beyond any GPU in any unit."""
# The library's parser is quadratic in a line's length.
_SAMPLE = re.compile(r"(?P<metric>\w++)(?P<labels>\{.{0,16384}\})?\s++(?P<value>\S++)(?:\s++(?P<time>[0-9.]++))?")
_START = re.compile(r"\A\s*+(?=DCGM_FI_)|(?<!HELP )(?<!TYPE )(?=DCGM_FI_\w{1,100}+(?:\{\w|\s++[0-9]))")
_CURLS_METER = re.compile(r"(?:[0-9-]{1,2}:[0-9-]{2}:[0-9-]{2} ++){2}")
_WHOLE_UUID = re.compile(r"GPU-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Device(NamedTuple):
    hostname: str | None
    gpu: str | None
    uuid: str | None
    mig: str | None


class Scrapes(SnapshotReader):
    format = "dcgm"
    title = "the DCGM exporter's text"
    names: ClassVar = {field: metric for metric, field in reversed(_METRICS.items())}
    figures: ClassVar = frozenset(_METRICS.values())

    def __init__(self) -> None:
        super().__init__()
        self._metric = ""
        self._last_line = 0
        self._listed: dict[Device, tuple[str, str]] = {}
        """Since the metric last changed, each device's first labels and value."""
        self._previous: dict[Hashable, dict[str, str]] = {}

    def read(self, number: int, line: str, *, ended: bool) -> None:
        if number == self._last_line and _CURLS_METER.search(line):
            raise InputError(f"curl's progress meter breaks the sample on line {number}; correct it, and use curl -s")
        if "DCGM_FI_" not in line or not (start := _START.search(line)):
            return
        sample, self._last_line = _SAMPLE.fullmatch(line, start.end()), number
        if not sample or not (labelled := _labelled(sample["labels"] or "")):
            if ended:
                raise InputError(f'line {number} is not a sample like name{{gpu="0"}} 1.5; remove it')
            self.cut(number)
            return
        device, cells = labelled
        if sample["metric"] != self._metric:
            self._metric, self._listed = sample["metric"], {}
        if not (field := _METRICS.get(self._metric)):
            if device.gpu and device.uuid and not self.held(device):  # a GPU that has none of the figures lacks them
                self.state(device, number, cells)
            return
        if self._is_for_another_pod(device, sample):
            return
        cell = _cell(self._metric, sample["value"]) if ended or sample["time"] else self.unended(number)
        self.state(device, number, {**cells, field: cell})
        if sample["time"] and "timestamp" not in self.held(device):
            self.state(device, number, {"timestamp": sample["time"] if ended else ""})

    def _is_for_another_pod(self, device: Device, sample: re.Match[str]) -> bool:
        """A GPU that pods share is listed once for each of them."""
        labels, value = self._listed.setdefault(device, (sample["labels"], sample["value"]))
        is_held = _METRICS[self._metric] in self.held(device)
        return is_held and labels != sample["labels"] and value == sample["value"] and not sample["time"]

    def completed(self, devices: dict[Hashable, Stated]) -> dict[Hashable, Stated]:
        """A GPU that is split into MIG instances is those instances, each with the whole GPU's power and heat."""
        rows = dict(devices)
        for device, stated in devices.items():
            if isinstance(device, Device) and device.mig:
                self.remark("memory is that of each MIG instance, and gpu.count counts the GPUs that they lie on")
                rows.pop(whole := device._replace(mig=None), None)
                shared = {field: each for field, each in devices.get(whole, {}).items() if field in _OF_THE_WHOLE_GPU}
                rows[device] = shared | stated
        return {device: stated for device, stated in rows.items() if self._is_measured_anew(device, stated)}

    def _is_measured_anew(self, device: Hashable, stated: Stated) -> bool:
        """The exporter serves its last figures until it measures again. A GPU's energy rises even when it is idle."""
        figures = {field: cell for field, (_, cell) in stated.items() if field in self.figures}
        previous, self._previous[device] = self._previous.get(device), figures
        if figures != previous:
            return True
        if float(figures.get("energy") or 0):
            self.remark("a scrape that only repeats the exporter's last figures is not counted as a sample")
            return False
        self.remark("the exporter repeats its figures until it measures again, every 30 s unless it is told otherwise")
        return True


@lru_cache(maxsize=4096)
def _labelled(written: str) -> tuple[Device, dict[str, str]] | None:
    from prometheus_client.parser import text_string_to_metric_families

    try:
        [family] = text_string_to_metric_families(f"metric{written} 0")
    except (ValueError, IndexError):
        return None
    labels = family.samples[0].labels
    cells = {field: labels[name] for name, field in _LABELS.items() if labels.get(name)}
    if _WHOLE_UUID.fullmatch(cells.get("uuid", "")):  # the host is often the exporter's pod, which a restart renames
        cells.pop("hostname", None)
    return Device(*map(cells.get, ("hostname", "index", "uuid", "mig"))), cells


def _cell(metric: str, written: str) -> str:
    try:
        value, field = float(written), _METRICS[metric]
    except ValueError:
        return ""
    if not 0 <= value < 2**47 or _BLANKS[0] <= value <= _BLANKS[1]:
        return ""
    if metric.endswith("_BYTES"):
        value = in_mib(field, value)
    elif metric.endswith("_RATIO"):
        value *= 100
    return f"{value:f}" if field not in COUNTERS or value <= COUNTERS[field].ceiling else ""


def recognises(head: str) -> bool:
    return bool(SIGN.search(head))


FORMAT = gpu_format("dcgm", 1, lambda stream, source: Scrapes(), recognises)
