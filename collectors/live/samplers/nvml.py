"""Samples of NVIDIA GPUs, written as `nvidia-smi --query-gpu --format=csv` writes them but with no identifier."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pynvml

from collectors.live.samplers.processes import ServerProcesses
from collectors.live.samplers.sampler import NOT_READ, Sample, Say, Unmeasurable, is_local, mib_cell
from collectors.live.servers.server import Server
from ledger.limits import MIB

T = TypeVar("T")

_LABELS: dict[str, Callable[[Any], str]] = {
    "name": lambda gpu: pynvml.nvmlDeviceGetName(gpu).replace(",", " "),
    "driver_version": lambda _: pynvml.nvmlSystemGetDriverVersion(),
}
_MEMORY = ("memory.total [MiB]", "memory.used [MiB]", "memory.free [MiB]")
_COUNTERS: dict[str, Callable[[Any], str]] = {
    "utilization.gpu [%]": lambda gpu: f"{pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu} %",
    "power.draw [W]": lambda gpu: f"{pynvml.nvmlDeviceGetPowerUsage(gpu) / 1000:.2f} W",
    "temperature.gpu": lambda gpu: str(pynvml.nvmlDeviceGetTemperature(gpu, pynvml.NVML_TEMPERATURE_GPU)),
}
_WHY_NO_START = {
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: "no NVIDIA driver is installed",
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: "the NVIDIA driver is not loaded",
}


class GpuSampler:
    role = "gpu"
    columns: Sequence[str] = ("index", *_LABELS, *_MEMORY, *_COUNTERS)

    def __init__(self, server: Server, say: Say) -> None:
        if not is_local(server):
            raise _no_gpu("the server's processes were not found on this machine")
        self._say, self._server = say, ServerProcesses(server.root_pid())
        self._used: frozenset[int] = frozenset()
        self._unlisted: frozenset[int] = frozenset()
        self._listed: set[tuple[int, int]] = set()
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError as error:
            raise _no_gpu(_WHY_NO_START.get(error.value) or f"NVML did not start ({error})") from None
        try:
            self._present = range(pynvml.nvmlDeviceGetCount())
            self._chosen = self._choose(server.gpus())
        except Exception:
            self.close()
            raise
        self._labels = {index: [str(index), *self._cells(index, _LABELS)] for index in self._chosen}
        self.hole = Sample([[*each, *[NOT_READ] * (len(_MEMORY) + len(_COUNTERS))] for each in self._labels.values()])

    def sample(self) -> Sample:
        self._find_server()
        if strays := self._used.difference(self._chosen):
            raise Unmeasurable(
                f"GPU samples are void: the server runs on GPU {min(strays)}, which it was not given; "
                "name its GPUs by UUID, or set CUDA_DEVICE_ORDER=PCI_BUS_ID so that CUDA numbers them as NVML does"
            )
        rows = []
        held: dict[int, int | None] = {}
        for index, labels in self._labels.items():
            total, held[index], free = self._ask(index, "memory", _memory_mib) or (None, None, None)
            rows.append([*labels, *map(mib_cell, (total, held[index], free)), *self._cells(index, _COUNTERS)])
        return Sample(rows, held)

    def devices(self) -> list[int]:
        used = self._used
        return sorted(used) if self._unlisted <= used <= set(self._chosen) else []

    def close(self) -> None:
        pynvml.nvmlShutdown()

    def _choose(self, wanted: Sequence[int | str] | None) -> list[int]:
        """All of them or none, since figures from some of a server's GPUs could pass for those of all."""
        if not self._present:
            raise _no_gpu("the NVIDIA driver finds none")
        if wanted is None:
            return list(self._present)
        if not wanted:
            raise _no_gpu("the server is given none")
        return sorted({self._index_of(str(each).strip().lower(), place) for place, each in enumerate(wanted, 1)})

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
        lists = {index: self._processes_on(index) for index in self._present if index not in self._used}
        self._unlisted |= {index for index, pids in lists.items() if pids is None and index in self._chosen}
        listed = {(index, pid) for index, pids in lists.items() for pid in pids or ()}
        if listed - self._listed:
            ours = {process.pid for process in self._server.members(sweep=True)}
            self._used |= {index for index, pid in listed if pid in ours}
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
