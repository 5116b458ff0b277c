"""A server that is started as a container, on a Docker engine on this machine."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import psutil
from docker import DockerClient
from docker.errors import APIError, NotFound
from docker.models.containers import Container
from docker.types import Ulimit
from pydantic import JsonValue

from collectors.live.servers.address import Address
from collectors.live.servers.docker import client
from collectors.live.servers.docker.client import FAILURES, LAUNCH_LABEL, RUN_LABEL, engine_errors, retried
from collectors.live.servers.docker.engine import Engine
from collectors.live.servers.docker.env_files import variables_in_files
from collectors.live.servers.docker.gpu_access import GpuAccess, gpu_access
from collectors.live.servers.docker.log import LOG_CONFIG, LogCopy
from collectors.live.servers.gpus import VISIBLE, set_in_command, set_in_files
from collectors.live.servers.launch_command import CommandLine
from collectors.live.servers.listeners import listen_alone
from collectors.live.servers.process_tree import ProcessTree
from collectors.live.servers.server import STOP_GRACE_S, Ending, NoAnswer
from ledger.errors import InputError, nearest
from ledger.model import digest_of
from ledger.plan.containers import (
    LOOPBACK,
    SHOWN_AS_WRITTEN,
    Port,
    device_files,
    parse_port,
    parse_size,
    parse_ulimit,
    parse_volume,
)
from ledger.plan.plan import Candidate

ENGINE_TIMEOUT_S = 60
KILLED = 137


class ContainerServer:
    """The server has the same port inside the container and outside."""

    mode: Literal["launched", "attached"] = "launched"

    def __init__(
        self, candidate: Candidate, plan_folder: Path, grace_s: int = STOP_GRACE_S, files: Sequence[bytes] = ()
    ) -> None:
        self._candidate = candidate
        self._grace_s = grace_s
        self._line = CommandLine.of(candidate)
        self._address = self._line.address if candidate.network == "host" else Address(LOOPBACK, self._line.port)
        self._environment = {**candidate.env, "PYTHONUNBUFFERED": "1"}
        self._from_files = variables_in_files(candidate, plan_folder)
        self._set_in_files = set_in_files(files)
        self._volumes = [parse_volume(volume, plan_folder) for volume in candidate.volumes]
        own_port = Port(LOOPBACK, self._line.port, self._line.port)
        extra_ports = [parse_port(port) for port in candidate.ports]
        self._ports = extra_ports if own_port._replace(ip="0.0.0.0") in extra_ports else [own_port, *extra_ports]
        self._settings = client.engine_settings()
        self._launch = secrets.token_hex(16)
        self._asked_to_create = False
        self._container: Container | None = None
        self._log: LogCopy | None = None
        self._last_seen: dict[str, Any] | None = None
        self._starts: set[str] = set()
        self._ending: Ending | None = None

    @property
    def url(self) -> str:
        return self._address.url

    def describe(self) -> dict[str, JsonValue]:
        described: dict[str, JsonValue] = {
            "kind": "container",
            "entrypoint": [*self._line.entrypoint],
            "command": [*self._line.command],
            "env": {**self._environment},
            "volumes": [str(volume) for volume in self._volumes],
            "ports": [str(port) for port in self._ports if self._candidate.network != "host"],
            **self._candidate.model_dump(include={"image", "gpus", *SHOWN_AS_WRITTEN}),
            "url": self.url,
        }
        return {key: value for key, value in described.items() if value}

    def prepare(self) -> str:
        """The pull comes last, as it can take minutes."""
        for volume in self._volumes:
            if isinstance(volume.source, Path) and not volume.source.exists():
                raise InputError(f"volumes: {volume.source} does not exist; make it, or correct the path")
        if not client.is_local(self._client):
            raise InputError("image: the Docker engine is on another machine; run `evidence` there, or attach by `url`")
        if self._network == "host":
            self._address = self._line.address
            if self._candidate.ports:
                raise InputError("ports: this Docker engine has no bridge to publish ports from; remove `ports`")
        elif self._line.host and Address(self._line.host, 0).resolved() & {LOOPBACK, "::1"}:
            raise InputError(f"command: --host {self._line.host} cannot be reached outside the container; use 0.0.0.0")
        self._engine.require_able(self._candidate)
        self.gpus()  # refuses those outside a job's allocation
        self._address.require_free()
        return self._image[1]

    def trace(self) -> dict[str, str]:
        return {"kind": "container", "launch": self._launch, **self._settings}

    def start(self, run: str, log: Path) -> None:
        self._asked_to_create = True
        try:
            with engine_errors(f"cannot start a container of {self._candidate.image}"):
                self._log = LogCopy(self._started(run), log)
            with suppress(NoAnswer):
                self._inspect()
        except BaseException:
            self.stop()
            raise

    def ended(self) -> Ending | None:
        if self._ending or not self._container:
            return self._ending
        try:
            details = self._inspect()
        except NoAnswer:
            return None
        if details is None:
            return Ending()
        state = details["State"]
        if state["Running"]:
            return None
        # The engine counts only the restarts that its own policy made.
        restarts = max(details["RestartCount"], len(self._starts) - 1)
        return Ending(state["ExitCode"], state["OOMKilled"], restarts)

    def instance(self) -> str | None:
        details = self._running()
        return "container:" + digest_of([details["Id"], details["State"]["StartedAt"]])[:16] if details else None

    def owns_port(self) -> bool | None:
        if not (details := self._running()):
            return False
        if self._network != "host":
            published = details["NetworkSettings"]["Ports"].get(f"{self._line.port}/tcp") or []
            return any(binding["HostPort"] == str(self._line.port) for binding in published)
        with suppress(psutil.Error):
            if pid := self.root_pid():
                return listen_alone(ProcessTree(known=[psutil.Process(pid)]).members(), self._address)
        return None

    def root_pid(self) -> int | None:
        """An engine in a virtual machine, as on a desktop, gives an id that here is some other process's."""
        with suppress(NoAnswer):
            self._inspect()
        if self._container and (details := self._last_seen) and details["State"]["Running"]:
            pid: int = details["State"]["Pid"]
            with suppress(OSError):
                if details["Id"] in Path(f"/proc/{pid}/cgroup").read_text():
                    return pid
        return None

    def container(self) -> Container | None:
        return self._container

    def gpus(self) -> Sequence[int | str] | None:
        """Not known where the server picks among those that its container has."""
        gpus, words = self._gpu_access.gpus, [*self._line.entrypoint, *self._line.command]
        picks = VISIBLE in self._from_files | self._environment or set_in_command(words) or self._set_in_files
        return None if picks and gpus and len(gpus) > 1 else gpus

    def is_on_our_gpus(self) -> bool:
        return self._engine.is_in_our_wsl

    def stop(self) -> Ending:
        """If the engine has stopped answering, the container stays for `leftovers` to name."""
        if not self._asked_to_create:
            return self._ending or Ending()
        try:
            if self._container and self._log:
                with suppress(*FAILURES):
                    self._container.stop(timeout=self._grace_s)
                    self._ending = ending = self.ended()
                    if ending and ending.exit_code == KILLED and not ending.oom_killed:
                        oom_killed = client.had_oom_event(self._client, self._launch)
                        self._ending = replace(ending, oom_killed=oom_killed)
                with suppress(*FAILURES):
                    self._log.finish()
        finally:
            self._ending = self._ending or Ending()
            self._container = self._log = None
            with suppress(*FAILURES):
                for container in client.launched_as(self._client, self._launch):
                    self._client.api.remove_container(container, v=True, force=True)
                self._asked_to_create = False
            self._client.close()
        return self._ending

    @cached_property
    def _client(self) -> DockerClient:
        return client.connect(self._settings, ENGINE_TIMEOUT_S)

    @cached_property
    def _engine(self) -> Engine:
        return Engine.of(self._client)

    @cached_property
    def _gpu_access(self) -> GpuAccess:
        return gpu_access(self._candidate, self._from_files | self._environment, self._engine)

    @cached_property
    def _image(self) -> tuple[str, str]:
        """Resolved once, so that a tag which moves after `prepare` changes nothing."""
        return client.resolve_image(self._client, self._candidate.image or "")

    @cached_property
    def _network(self) -> str:
        with engine_errors("network: Docker cannot list its networks", InputError):
            drivers = {network["Name"]: network["Driver"] for network in self._client.api.networks()}
        name = self._candidate.network or ("bridge" if "bridge" in drivers else "host")
        if name not in drivers:
            raise InputError(f"network: Docker has none called '{name}'; {nearest(name, drivers)}")
        return name

    def _started(self, run: str) -> Container:
        """A refusal is an APIError. The SDK's own `create` inspects what it made, and would fail if that did."""
        try:
            self._container = Container(self._create(run), self._client, self._client.containers)
            self._container.start()
        except APIError:
            raise
        except FAILURES:
            raise NoAnswer("the Docker engine did not answer when it was asked to start the container") from None
        return self._container

    def _create(self, run: str) -> dict[str, Any]:
        candidate, api, published = self._candidate, self._client.api, defaultdict(list)
        for port in dict.fromkeys(self._ports) if self._network != "host" else ():
            published[port.inner, port.protocol].append((port.ip, port.outer))
        ulimits = map(parse_ulimit, candidate.ulimits)
        host_config = api.create_host_config(
            device_requests=self._gpu_access.requests,
            devices=device_files(candidate),
            binds=[str(volume) for volume in self._volumes],
            network_mode=self._network,
            port_bindings={f"{inner}/{protocol}": outer for (inner, protocol), outer in published.items()},
            shm_size=parse_size("shm_size", candidate.shm_size),
            mem_limit=parse_size("memory_limit", candidate.memory_limit),
            ipc_mode=candidate.ipc,
            ulimits=[Ulimit(name=name, soft=soft, hard=hard) for name, soft, hard in ulimits],
            runtime=candidate.runtime,
            group_add=candidate.group_add,
            cap_add=candidate.cap_add,
            security_opt=candidate.security_opt,
            log_config=LOG_CONFIG,
        )
        created: dict[str, Any] = api.create_container(
            self._image[0],
            entrypoint=self._line.entrypoint or None,
            command=self._line.command or None,
            environment=self._from_files | self._environment | self._gpu_access.environment,
            labels={RUN_LABEL: run, LAUNCH_LABEL: self._launch},
            ports=list(published),
            host_config=host_config,
            detach=True,
        )
        return created

    def _inspect(self) -> dict[str, Any] | None:
        """None if the container is gone."""
        if self._container is None or (container := self._container.id) is None:
            return None
        try:
            self._last_seen = details = retried(lambda: self._client.api.inspect_container(container))
        except NotFound:
            self._last_seen = None
        except FAILURES:
            raise NoAnswer("the Docker engine stopped answering, so the server could not be checked") from None
        else:
            self._starts.add(details["State"]["StartedAt"])
        return self._last_seen

    def _running(self) -> dict[str, Any] | None:
        details = self._inspect()
        return details if details and details["State"]["Running"] else None
