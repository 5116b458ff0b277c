"""A container's volumes, ports, sizes and other options, as `docker run` spells them."""

import os
import re
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from ledger.errors import InputError
from ledger.plan.plan import Candidate

LOOPBACK = "127.0.0.1"
VOLUME = re.compile(r"(?P<source>[^:\0]+):(?P<target>/[^:\0]*)(?::(?P<mode>(?:ro|rw|z|Z)(?:,(?:ro|rw|z|Z))?))?")
VOLUME_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]+")
PORT = re.compile(
    r"(?:(?:(?P<ip>[0-9.]+|\[[0-9A-Fa-f:]+\]):)?(?P<outer>[0-9]{1,5}):)?(?P<inner>[0-9]{1,5})(?:/(?P<protocol>tcp|udp))?"
)
SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?:([kmgt])(?:i?b)?|b)?", re.IGNORECASE | re.ASCII)
IMAGE = re.compile(r"[A-Za-z0-9][\w.:/@-]*", re.ASCII)
ULIMIT = re.compile(r"[a-z]+=(?:-1|[0-9]{1,18})(?::(?:-1|[0-9]{1,18}))?")
DEVICE_FILE = re.compile(r"(?P<host>/[^:\0]+)(?::(?P<inner>/[^:\0]+))?(?::(?P<mode>[rwm]{1,3}))?")
CDI_NAME = re.compile(r"[A-Za-z][\w.-]*/[A-Za-z][\w.-]*=[\w.:-]+", re.ASCII)
NVIDIA_CDI = "nvidia.com/gpu="
SHOWN_AS_WRITTEN = (
    *("network", "shm_size", "memory_limit", "ipc", "ulimits", "runtime"),
    *("devices", "group_add", "cap_add", "security_opt", "env_file"),
)

_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_SPELLINGS = {
    "ipc": (re.compile(r"host|private|shareable|none|container:[\w.-]+"), "host, private or shareable"),
    "ulimits": (ULIMIT, "memlock=-1 or nofile=1024:4096"),
    "runtime": (_NAME, "nvidia"),
    "devices": (re.compile(f"{DEVICE_FILE.pattern}|{CDI_NAME.pattern}"), f"/dev/kfd or {NVIDIA_CDI}0"),
    "group_add": (_NAME, "video or 44"),
    "cap_add": (re.compile(r"[A-Za-z_]+"), "SYS_PTRACE"),
    # `docker run` itself reads a seccomp profile's file, which would then be no part of the recipe.
    "security_opt": (
        re.compile(r"seccomp[=:](unconfined|builtin)|(apparmor|label)[=:][^\0]+|no-new-privileges([=:](true|false))?"),
        "seccomp=unconfined or label=disable",
    ),
    "env_file": (re.compile(r"[^\0]+"), "a path"),
}


class Volume(NamedTuple):
    source: Path | str
    """A path on this machine, or the name of one of the engine's volumes."""
    target: str
    mode: str

    def __str__(self) -> str:
        return f"{self.source}:{self.target}:{self.mode}"


class Port(NamedTuple):
    ip: str
    outer: int
    inner: int
    protocol: str = "tcp"

    def __str__(self) -> str:
        return f"{self.ip}:{self.outer}:{self.inner}/{self.protocol}"


def parse_volume(text: str, plan_folder: Path) -> Volume:
    if not (match := VOLUME.fullmatch(text)):
        raise InputError(f"volumes: {text!r} must look like HOST:/CONTAINER or HOST:/CONTAINER:ro")
    source = match["source"]
    if "$" in source:
        raise InputError(f"volumes: variables are not expanded in {text!r}; write ~, or a path from the plan's folder")
    if not VOLUME_NAME.fullmatch(source):
        source = (plan_folder / os.path.expanduser(source)).absolute()  # noqa: PTH111 (Path's raises for ~unknown)
    return Volume(source, match["target"], match["mode"] or "rw")


def parse_port(text: str) -> Port:
    """Unlike Docker's, a port without an address is published to this machine only."""
    malformed = InputError(f"ports: {text!r} must look like 9090, 9090:80 or 0.0.0.0:9090:80, with ports up to 65535")
    if not (match := PORT.fullmatch(text)):
        raise malformed
    try:
        ip = ip_address((match["ip"] or LOOPBACK).strip("[]"))
    except ValueError:
        raise malformed from None
    port = Port(str(ip), int(match["outer"] or match["inner"]), int(match["inner"]), match["protocol"] or "tcp")
    if not (1 <= port.outer <= 65535 and 1 <= port.inner <= 65535):
        raise malformed
    return port


def parse_size(key: str, text: str | None) -> int | None:
    """In bytes. As for Docker, every unit is a power of 1,024."""
    if text is None:
        return None
    match = SIZE.fullmatch(text.strip())
    size = int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower())) if match else 0
    if not 0 < size < 2**63:
        raise InputError(f"{key}: {text!r} is not a size such as 512m or 16g")
    return size


def parse_ulimit(text: str) -> tuple[str, int, int]:
    """Its name, and its soft and hard limit."""
    name, _, limits = text.partition("=")
    soft, _, hard = limits.partition(":")
    return name, int(soft), int(hard or soft)


def device_files(candidate: Candidate) -> list[str]:
    """Each as HOST:CONTAINER:MODE. CDI names are left out."""
    matches = filter(None, map(DEVICE_FILE.fullmatch, candidate.devices))
    return [f"{each['host']}:{each['inner'] or each['host']}:{each['mode'] or 'rwm'}" for each in matches]


def check_container(candidate: Candidate) -> None:
    if not IMAGE.fullmatch(candidate.image or ""):
        raise InputError(f"image: {candidate.image!r} must look like NAME:TAG or NAME@sha256:DIGEST")
    for volume in candidate.volumes:
        parse_volume(volume, Path())
    for port in candidate.ports:
        parse_port(port)
    parse_size("shm_size", candidate.shm_size)
    parse_size("memory_limit", candidate.memory_limit)
    for key, (spelling, example) in _SPELLINGS.items():
        given = getattr(candidate, key) or []
        for text in [given] if isinstance(given, str) else given:
            if not spelling.fullmatch(text):
                raise InputError(f"{key}: {text!r} must look like {example}")
    if candidate.gpus and any(device.startswith(NVIDIA_CDI) for device in candidate.devices):
        raise InputError("gpus: `devices` asks for NVIDIA GPUs too; keep only one")
    if (candidate.network or "").partition(":")[0] in ("none", "container"):
        raise InputError(f"network: the server could not be reached on {candidate.network!r}; leave the key out")
    if candidate.ports and candidate.network == "host":
        raise InputError("ports: nothing is published on the host's network; remove `ports` or `network`")
