"""Which GPUs a container gets, by any of the ways to ask for them, and how its engine is told."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from docker.types import DeviceRequest

from collectors.live.servers.allocation import for_another_process, require_allocated
from collectors.live.servers.docker.engine import Engine
from collectors.live.servers.gpus import Device, declared_gpus
from ledger.errors import InputError
from ledger.plan.containers import CDI_NAME, NVIDIA_CDI
from ledger.plan.plan import Candidate

_RUNTIME_VISIBLE = "NVIDIA_VISIBLE_DEVICES"
_GPU_NODE = re.compile(r"/dev/nvidia[0-9]+(:.*)?")


@dataclass(frozen=True)
class GpuAccess:
    gpus: Sequence[Device] | None
    """None stands for any of the machine's."""
    requests: list[DeviceRequest]
    environment: dict[str, str]


def gpu_access(candidate: Candidate, environment: Mapping[str, str], engine: Engine) -> GpuAccess:
    """The engine knows nothing of a job's allocation, so "all" is narrowed to it here."""
    names = [device for device in candidate.devices if CDI_NAME.fullmatch(device)]
    others = [name for name in names if not name.startswith(NVIDIA_CDI)]
    asked = _asked_of_the_toolkit(candidate, environment, engine)
    gpus = for_another_process(asked)
    ids = None if gpus is None else [str(device) for device in gpus]
    requests = []
    if names != others or (candidate.gpus and engine.podman is not None):
        names = [*others, *(NVIDIA_CDI + each for each in ids or ["all"])]
    elif candidate.gpus:
        requests.append(DeviceRequest(count=0 if ids else -1, device_ids=ids or [], capabilities=[["gpu"]]))
    if names:
        requests.append(DeviceRequest(driver="cdi", device_ids=names))
    narrowed = {_RUNTIME_VISIBLE: ",".join(ids or ["void"])} if gpus != asked else {}
    if any(map(_GPU_NODE.fullmatch, candidate.devices)):
        if for_another_process(None) is not None:
            raise InputError("devices: a GPU's device file may lie outside this job's GPUs; ask with `gpus` instead")
        gpus = gpus or None
    return GpuAccess(gpus, requests, narrowed)


def _asked_of_the_toolkit(candidate: Candidate, environment: Mapping[str, str], engine: Engine) -> list[Device] | None:
    by_cdi = [device.removeprefix(NVIDIA_CDI) for device in candidate.devices if device.startswith(NVIDIA_CDI)]
    if candidate.gpus:
        key, asked = "gpus", declared_gpus(candidate)
    elif by_cdi:
        key, asked = "devices", _named(by_cdi)
    elif "nvidia" not in (candidate.runtime or engine.default_runtime):
        return []
    elif _RUNTIME_VISIBLE in environment:
        key, asked = "env", _named(environment[_RUNTIME_VISIBLE].split(","))
    elif candidate.runtime:
        key, asked = "runtime", None
    else:
        return None  # it is up to the image, and a CUDA image asks for all
    require_allocated(key, asked)
    return asked


def _named(names: Sequence[str]) -> list[Device] | None:
    named = [name for name in map(str.strip, names) if name not in ("", "none", "void")]
    return None if "all" in named else [int(name) if name.isdecimal() else name for name in named]
