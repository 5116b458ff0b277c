"""Samples of NVIDIA GPUs, written as `nvidia-smi --query-gpu --format=csv` writes them but with no identifier."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pynvml

from collectors.live.samplers.attribution import Attribution
from collectors.live.samplers.processes import ServerProcesses
from collectors.live.samplers.sampler import NOT_READ, Sample, Say, Unmeasurable, is_local, mib_cell
from collectors.live.servers.gpus import CudaIndex, Device
from collectors.live.servers.server import Server
from ledger.limits import MIB

T = TypeVar("T")

_LABELS: dict[str, Callable[[Any], str]] = {
    "name": lambda gpu: pynvml.nvmlDeviceGetName(gpu).replace(",", " "),
    "driver_version": lambda _: pynvml.nvmlSystemGetDriverVersion(),
}
_MEMORY = ("memory.total [MiB]", "memory.used [MiB]", "memory.free [MiB]")
_POWER = "power.draw [W]"
_COUNTERS: dict[str, Callable[[Any], str]] = {
    "utilization.gpu [%]": lambda gpu: f"{pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu} %",
    _POWER: lambda gpu: f"{pynvml.nvmlDeviceGetPowerUsage(gpu) / 1000:.2f} W",
    "temperature.gpu": lambda gpu: str(_celsius(gpu)),
}
_AMD_DRIVER = Path("/dev/kfd")
_WHY_NO_START = {
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: "no NVIDIA driver is installed",
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: "the NVIDIA driver is not loaded",
}


class GpuSampler:
    role = "gpu"
    columns: Sequence[str] = ("index", *_LABELS, *_MEMORY, *_COUNTERS)

    def __init__(self, server: Server, say: Say) -> None:
        if _AMD_DRIVER.exists():
            say("AMD GPUs are not sampled")
        if not is_local(server) and not server.is_on_our_gpus():
            raise _no_gpu("the server's processes were not found on this machine")
        self._say, self._server = say, ServerProcesses(server.root_pid())
        self._listed: set[tuple[int, int]] = set()
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError as error:
            raise _no_gpu(_WHY_NO_START.get(error.value) or f"NVML did not start ({error})") from None
        try:
            self._present = range(pynvml.nvmlDeviceGetCount())
            self._chosen, given = self._choose(server.gpus())
        except Exception:
            self.close()
            raise
        self._whose = Attribution(frozenset(self._chosen), frozenset(given), from_launch=server.mode == "launched")
        self._labels = {index: [str(index), *self._cells(index, _LABELS)] for index in self._chosen}
        self.hole = Sample([[*each, *[NOT_READ] * (len(_MEMORY) + len(_COUNTERS))] for each in self._labels.values()])

    def sample(self) -> Sample:
        self._find_server()
        if strays := self._whose.seen_on.difference(self._chosen):
            raise Unmeasurable(
                f"GPU samples are void: the server runs on GPU {min(strays)}, which it was not given; "
                "name its GPUs by UUID, or set CUDA_DEVICE_ORDER=PCI_BUS_ID so that CUDA numbers them as NVML does"
            )
        rows = []
        held: dict[int, int | None] = {}
        watts = {}
        for index, labels in self._labels.items():
            total, held[index], free = self._ask(index, "memory", _memory_mib) or (None, None, None)
            counters = dict(zip(_COUNTERS, self._cells(index, _COUNTERS), strict=True))
            rows.append([*labels, *map(mib_cell, (total, held[index], free)), *counters.values()])
            if counters[_POWER] != NOT_READ:
                watts[index] = float(counters[_POWER].removesuffix(" W"))
        self._whose.add(held)
        return Sample(rows, held, watts)

    def devices(self) -> list[int]:
        return self._whose.devices()

    def close(self) -> None:
        pynvml.nvmlShutdown()

    def _choose(self, wanted: Sequence[Device] | None) -> tuple[list[int], list[int]]:
        """Those to sample, and those that the server is known to be confined to.

        All of its GPUs or none, since figures from some of them could pass for those of all.
        """
        if not self._present:
            raise _no_gpu("the NVIDIA driver finds none")
        every = list(self._present)
        if wanted is None:
            return every, every if len(every) == 1 else []
        if not wanted:
            raise _no_gpu("the server is given none")
        given = sorted({self._index_of(str(each).strip().lower(), place) for place, each in enumerate(wanted, 1)})
        if given == every or not any(isinstance(each, CudaIndex) for each in wanted):
            return given, given
        models = {self._ask(index, "name", _LABELS["name"], quiet=True) for index in every} - {None}
        return every, given if len(models) == 1 else []

    def _index_of(self, name: str, place: int) -> int:
        if name.startswith("mig-") or ":" in name:
            raise _no_gpu("the server is given a MIG instance, and only whole GPUs can be sampled")
        if name.isdecimal():
            matches = [index for index in self._present if index == int(name)]
        else:
            uuids = {index: self._ask(index, "UUID", pynvml.nvmlDeviceGetUUID) or "" for index in self._present}
            matches = [index for index, uuid in uuids.items() if name and uuid.lower().startswith(name)]
        if len(matches) != 1:
            raise _no_gpu(f"entry {place} of the server's GPUs matches {len(matches)} of the {len(self._present)} here")
        return matches[0]

    def _find_server(self) -> None:
        """GPUs that it was not given are looked at too, because CUDA may number them otherwise than NVML."""
        whose = self._whose
        lists = {index: self._processes_on(index) for index in self._present if index not in whose.seen_on}
        whose.unlisted = frozenset(index for index, pids in lists.items() if pids is None)
        listed = {(index, pid) for index, pids in lists.items() for pid in pids or ()}
        # An id that was listed before a process of ours had it is a stranger's, in another namespace.
        if new := listed - self._listed:
            ours = {process.pid for process in self._server.members(sweep=True)}
            whose.seen_on |= {index for index, pid in new if pid in ours}
        self._listed = listed

    def _processes_on(self, index: int) -> set[int] | None:
        return self._ask(index, "process list", _compute_pids, quiet=index not in self._chosen)

    def _cells(self, index: int, fields: dict[str, Callable[[Any], str]]) -> list[str]:
        return [self._ask(index, column.split()[0], read) or NOT_READ for column, read in fields.items()]

    def _ask(self, index: int, what: str, read: Callable[[Any], T], *, quiet: bool = False) -> T | None:
        try:
            return read(pynvml.nvmlDeviceGetHandleByIndex(index))
        except (pynvml.NVMLError, Unmeasurable) as error:
            if not quiet:
                self._say(f"GPU {index}: {what} was not read: {error}")
            return None


def _memory_mib(gpu: Any) -> tuple[int, int, int]:
    """Total, used and free. What the driver reserves is in neither of the last two."""
    if _is_partitioned(gpu):
        raise Unmeasurable("it is in MIG mode, where a server has only a part of it")
    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(gpu, version=pynvml.nvmlMemory_v2)
    except pynvml.NVMLError_FunctionNotFound:
        # A driver without the second version counts reserved memory as used, and so does its nvidia-smi.
        memory = pynvml.nvmlDeviceGetMemoryInfo(gpu)
    return memory.total // MIB, math.ceil(memory.used / MIB), memory.free // MIB


def _celsius(gpu: Any) -> int:
    """CUDA 14 drops the first function for this, and older drivers lack the second."""
    try:
        return int(pynvml.nvmlDeviceGetTemperatureV(gpu, pynvml.NVML_TEMPERATURE_GPU))
    except (pynvml.NVMLError_FunctionNotFound, pynvml.NVMLError_NotSupported):
        if not hasattr(pynvml, "nvmlDeviceGetTemperature"):
            raise
        return int(pynvml.nvmlDeviceGetTemperature(gpu, pynvml.NVML_TEMPERATURE_GPU))


def _is_partitioned(gpu: Any) -> bool:
    try:
        current, _pending = pynvml.nvmlDeviceGetMigMode(gpu)
    except (pynvml.NVMLError_NotSupported, pynvml.NVMLError_FunctionNotFound):
        return False
    return bool(current == pynvml.NVML_DEVICE_MIG_ENABLE)


def _compute_pids(gpu: Any) -> set[int]:
    # On an older driver the unversioned name raises something that is no NVMLError.
    return {process.pid for process in pynvml.nvmlDeviceGetComputeRunningProcesses_v3(gpu)}


def _no_gpu(why: str) -> Unmeasurable:
    return Unmeasurable(f"no GPU is sampled: {why}")
