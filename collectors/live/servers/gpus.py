"""Which GPUs a server may use, named as NVML names them. None stands for all of them."""

import re
from collections.abc import Mapping
from itertools import takewhile

from ledger.errors import InputError
from ledger.plan.plan import Candidate

VISIBLE = "CUDA_VISIBLE_DEVICES"
ORDER = "CUDA_DEVICE_ORDER"
NVML_ORDER = "PCI_BUS_ID"
DEVICE = re.compile(r"[0-9]{1,4}|(?:GPU|MIG)-[\w/-]+")


def declared_gpus(candidate: Candidate) -> list[int | str] | None:
    if candidate.gpus == "all":
        return None
    for device in candidate.gpus:
        if not DEVICE.fullmatch(str(device)):
            raise InputError(f'gpus: {device!r} is neither an index nor a UUID; write [0, 1], ["GPU-..."] or "all"')
    return list(dict.fromkeys(_device(str(device)) for device in candidate.gpus))


def visible_gpus(environment: Mapping[str, str]) -> list[int | str] | None:
    """CUDA reads the list up to its first bad entry, and by default counts from the fastest GPU, not as NVML does."""
    if VISIBLE not in environment:
        return None
    entries = (entry.strip() for entry in environment[VISIBLE].split(","))
    devices = [_device(entry) for entry in takewhile(DEVICE.fullmatch, entries)]
    if environment.get(ORDER) != NVML_ORDER and any(isinstance(device, int) for device in devices):
        return None
    return devices


def _device(entry: str) -> int | str:
    return int(entry) if entry.isdigit() else entry
