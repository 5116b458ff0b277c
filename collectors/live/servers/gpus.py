"""Which GPUs a server may use, named as NVML names them. None stands for all of them."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from ledger.errors import InputError
from ledger.plan.plan import Candidate

VISIBLE = "CUDA_VISIBLE_DEVICES"
ORDER = "CUDA_DEVICE_ORDER"
NVML_ORDER = "PCI_BUS_ID"
DEVICE = re.compile(r"[0-9]{1,4}|(?:GPU|MIG)-[\w/-]+")
_ASSIGNMENT = re.compile(rf"\b{VISIBLE}(?:[\"']\] *= *|=)(?![\"']?\$\{{?{VISIBLE}|=)[\"']?([^\s\"';&|)]*)")
"""In a shell or in Python. One that hands the variable on, or prints it, chooses nothing."""

Device = int | str


class CudaIndex(int):
    """An index as CUDA counts by default, from the fastest GPU. It is NVML's too where all GPUs are of one model."""


def declared_gpus(candidate: Candidate) -> list[Device] | None:
    if candidate.gpus == "all":
        return None
    for device in candidate.gpus:
        if not DEVICE.fullmatch(str(device)):
            raise InputError(f'gpus: {device!r} is neither an index nor a UUID; write [0, 1], ["GPU-..."] or "all"')
    return list(dict.fromkeys(devices_in(",".join(map(str, candidate.gpus)))))


def visible_gpus(environment: Mapping[str, str]) -> list[Device] | None:
    if VISIBLE not in environment:
        return None
    devices = devices_in(environment[VISIBLE])
    if environment.get(ORDER) == NVML_ORDER:
        return devices
    return [CudaIndex(device) if isinstance(device, int) else device for device in devices]


def set_in_command(words: Sequence[str]) -> list[list[Device]]:
    """Each list that a script or `env` assigns to the variable. One that the shell works out is empty here."""
    return [devices_in(value) for word in words for value in _ASSIGNMENT.findall(word)]


def set_in_files(files: Sequence[bytes]) -> list[list[Device]]:
    """The same for the files that the command names, outside their comments."""
    return set_in_command(without_comments(files))


def without_comments(files: Sequence[bytes]) -> list[str]:
    return [re.sub(r"(?m)(?:^|\s)#.*", "", data.decode(errors="replace")) for data in files]


def devices_in(listed: str) -> list[Device]:
    """CUDA reads a list up to its first bad entry."""
    entries = takewhile(DEVICE.fullmatch, (entry.strip() for entry in listed.split(",")))
    return [int(entry) if entry.isdigit() else entry for entry in entries]
