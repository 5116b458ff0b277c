"""A candidate's server before it is started: what it would be, and what can be seen to be wrong with it."""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager

from pydantic import ConfigDict, JsonValue

from collectors.ingest.plan_file import PlanFile
from collectors.live.probes import registry
from collectors.live.runs import environment, schedule
from collectors.live.servers.choice import server_for
from collectors.live.servers.server import Server
from collectors.plans.reachable import require_reachable
from collectors.privacy.credentials import mask_text
from evidence_ledger.base.output import Output
from ledger import limits
from ledger.errors import prefixed
from ledger.plan import load
from ledger.plan.probes import Load


class Launch(Output):
    """What would be started or attached to, with credentials masked. The keys depend on `kind`."""

    model_config = ConfigDict(extra="allow")

    mode: str
    kind: str
    entrypoint: list[str] = []
    command: list[str] = []
    env: dict[str, str] = {}
    folder: str = ""
    volumes: list[str] = []
    ports: list[str] = []
    image: str = ""
    gpus: JsonValue = None
    network: str = ""
    shm_size: JsonValue = None
    memory_limit: JsonValue = None
    ipc: str = ""
    ulimits: list[str] = []
    runtime: str = ""
    devices: list[str] = []
    group_add: list[str] = []
    cap_add: list[str] = []
    security_opt: list[str] = []
    env_file: list[str] = []
    url: str
    probes: list[str]


class LoadBounds(Output):
    """The most that a load probe does to each candidate. `max_requests` includes those that are not measured."""

    max_levels: int
    max_requests: int
    max_in_flight: int
    max_duration_s: float


def described(loaded: PlanFile, name: str) -> Launch:
    with about(name):
        server, plan = server_of(loaded, name), loaded.as_written
        told = json.dumps({"mode": server.mode, **server.describe(), "probes": schedule.in_order(plan)})
        masked = mask_text(told, environment.secrets(loaded, environment.with_env_files(loaded, name)))
        return Launch.model_validate(json.loads(masked))


def bounds(probe: Load) -> LoadBounds:
    in_flight = int(probe.levels[-1]) if probe.axis == "concurrency" else limits.LOAD_STREAMS
    return LoadBounds(
        max_levels=load.most_steps(probe),
        max_requests=load.most_requests(probe),
        max_in_flight=min(in_flight, load.most_requests(probe)),
        max_duration_s=probe.max_duration_s,
    )


def preflight(loaded: PlanFile, names: Iterable[str]) -> None:
    """What can be seen to fail is refused before anything is written."""
    require_programs(loaded)
    for name in names:
        with about(name):
            server_of(loaded, name).prepare()


def require_programs(loaded: PlanFile, here: bool = True) -> None:
    for name, probe in loaded.as_written.probes.items():
        registry.require_programs(name, probe, here)


def about(name: str) -> AbstractContextManager[None]:
    return prefixed(f"cannot run {name}: ")


def server_of(loaded: PlanFile, name: str) -> Server:
    candidate = loaded.as_written.candidates[name]
    environment.require_credentials(candidate)
    environment.api_key(environment.with_env_files(loaded, name))
    server = server_for(candidate, loaded.folder, [file.data for file in loaded.files[name].files.values()])
    require_reachable(candidate, loaded.files[name])
    return server
