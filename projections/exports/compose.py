"""Launches as a Compose file, with a service for each."""

import math
import re
from collections.abc import Mapping
from typing import Any

import yaml

from ledger.errors import InputError
from ledger.plan.containers import CDI_NAME, device_files, parse_ulimit
from ledger.plan.server_address import host_in
from ledger.plan.wrappers import OFFICIAL_IMAGE
from ledger.state.history import History
from projections.exports.launch import Launch, is_named, launch_of, local, sealed
from projections.exports.variables import identifier, spelled, unused
from projections.judge.verdicts import Assessment

_SETS = ("group_add", "cap_add", "security_opt")
_WORD = re.compile(r"[A-Za-z][\w.-]*")
_OWN_NETWORKS = ("host", "bridge")
_ASK_HEALTH = "import sys, urllib.request as u; u.build_opener(u.ProxyHandler({})).open(sys.argv[1], timeout=5)"


class _Value(str):
    """Always in quotes: Compose's YAML takes some words for numbers, such as 1e3, that PyYAML leaves bare."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(_Value, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"'))


def services_of(history: History, assessments: Mapping[str, Assessment]) -> dict[str, Launch]:
    """By a service's name. No two have one port of the host."""
    services: dict[str, Launch] = {}
    stems: list[str] = []
    taken: dict[int, str] = {}
    for label, judged in assessments.items():
        stems.append(unused(identifier(label), stems))
        variable = f"{stems[-1]}_PORT" if len(assessments) > 1 else "PORT"
        launch = launch_of(history, judged, contained=True, variable=variable, taken=taken)
        for port in dict.fromkeys([launch.port, *(int(each.rsplit(":", 2)[1]) for each in launch.published[1:])]):
            if port in taken:
                raise InputError(f"{taken[port]} and {label} both publish port {port}; export them one by one")
            taken[port] = label
        services[unused(label.lower().replace("/", "-"), services, "-")] = launch
    if len(services) > 1:
        launch.notes.append("The services may need the same GPUs or memory. `docker compose up NAME` starts one.")
    return services


def as_compose(services: Mapping[str, Launch]) -> str:
    launches = services.values()
    volumes = sorted({source for launch in launches for source, _ in launch.volumes if is_named(source)})
    networks = sorted({launch.candidate.network or "host" for launch in launches}.difference(_OWN_NETWORKS))
    document = {
        "services": {name: _service(launch) for name, launch in services.items()},
        "volumes": {name: {"name": name} for name in volumes},  # or Compose would put its project's name in front
        "networks": {name: {"external": True} for name in networks},
    }
    text = yaml.dump(_escaped(_given(document)), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    return sealed(launches, text)


def _service(launch: Launch) -> dict[str, Any]:
    candidate, network = launch.candidate, launch.candidate.network
    which = {"count": "all"} if candidate.gpus == "all" else {"device_ids": [*map(str, candidate.gpus)]}
    gpus = {"driver": "nvidia", **which, "capabilities": ["gpu"]}
    mounts = [f"{source}:{rest}" for source, rest in launch.volumes]
    service = {
        "image": candidate.image,
        "entrypoint": launch.entrypoint,
        "command": launch.command,
        "working_dir": launch.folder,
        "environment": launch.environment,
        "env_file": [{"path": local(path), "format": "raw"} for path in candidate.env_file],  # as `docker run` reads it
        "ports": launch.published,
        "network_mode": network in _OWN_NETWORKS and network,
        "networks": network not in (None, *_OWN_NETWORKS) and [network],
        "volumes": [*dict.fromkeys(mounts)],
        "runtime": candidate.runtime,
        "ipc": candidate.ipc,
        "shm_size": (candidate.shm_size or "").strip(),
        "mem_limit": (candidate.memory_limit or "").strip(),
        # In full, since Compose would take the `rw` of `/dev/a:rw` for a path.
        "devices": [*dict.fromkeys((*device_files(candidate), *filter(CDI_NAME.fullmatch, candidate.devices)))],
        **{key: [*dict.fromkeys(getattr(candidate, key))] for key in _SETS},
        "ulimits": {name: {"soft": soft, "hard": hard} for name, soft, hard in map(parse_ulimit, candidate.ulimits)},
        "deploy": candidate.gpus and {"resources": {"reservations": {"devices": [gpus]}}},
        "healthcheck": _health_check(launch),
    }
    return _given(service)


def _health_check(launch: Launch) -> dict[str, Any] | None:
    """Only vLLM's own images are known to hold a program that can ask."""
    candidate = launch.candidate
    options = " ".join([*launch.command, *(candidate.config or {})])
    is_plain = host_in(candidate) in (None, "0.0.0.0", "127.0.0.1", "localhost") and "ssl" not in options
    if not (is_plain and OFFICIAL_IMAGE.fullmatch(candidate.image or "")):
        return None
    return {
        "test": ["CMD", "python3", "-c", _ASK_HEALTH, f"http://127.0.0.1:{launch.inner_port}/health"],
        "start_period": f"{math.ceil(candidate.startup_timeout_s)}s",
    }


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _escaped(value: Any) -> Any:
    """Compose fills in variables in every value, and in no key."""
    if isinstance(value, dict):
        return {key if _WORD.fullmatch(key) else _Value(key): _escaped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_escaped, value)]
    return _Value(spelled(value, lambda text: text.replace("$", "$$"), "${%s}")) if isinstance(value, str) else value
