"""What kind of engine answers on Docker's socket, and whether it can do what a candidate asks."""

import os
import re
from dataclasses import dataclass
from typing import Self

from docker import DockerClient

from collectors.live.servers.docker.client import engine_errors, retried
from ledger.errors import InputError, nearest
from ledger.plan.containers import CDI_NAME
from ledger.plan.plan import Candidate

_FIRST_PODMAN_WITH_CDI = (5, 4)


@dataclass(frozen=True)
class Engine:
    podman: tuple[int, ...] | None
    """Its major and minor version, if it is Podman."""
    is_desktop: bool
    has_our_kernel: bool
    runtimes: list[str]
    default_runtime: str

    @classmethod
    def of(cls, client: DockerClient) -> Self:
        with engine_errors("image: the Docker engine does not say what it is", InputError):
            info, version = retried(client.info), retried(client.version)
        podman = [part for part in version.get("Components") or [] if part["Name"] == "Podman Engine"]
        return cls(
            podman=tuple(map(int, re.findall("[0-9]+", podman[0]["Version"])[:2])) if podman else None,
            is_desktop=info.get("OperatingSystem", "").startswith("Docker Desktop"),
            has_our_kernel=info.get("KernelVersion") == os.uname().release,
            runtimes=list(info.get("Runtimes") or ()),
            default_runtime=info.get("DefaultRuntime", ""),
        )

    @property
    def is_in_our_wsl(self) -> bool:
        """Docker Desktop is then another distribution on the same kernel, with the same GPUs and other process ids."""
        return self.is_desktop and self.has_our_kernel

    def require_able(self, candidate: Candidate) -> None:
        """Podman accepts what it does not know, and would start the server with no GPU."""
        names = [device for device in candidate.devices if CDI_NAME.fullmatch(device)]
        if self.podman is not None and self.podman < _FIRST_PODMAN_WITH_CDI and (candidate.gpus or names):
            raise InputError(
                f"{'gpus' if candidate.gpus else 'devices'}: Podman before 5.4 ignores a request for GPUs on its "
                "socket; upgrade it, or start the container yourself and attach by `url`"
            )
        if candidate.runtime and self.podman is not None:
            raise InputError("runtime: Podman ignores it on its socket; remove it, and ask for GPUs with `gpus`")
        if candidate.runtime and candidate.runtime not in self.runtimes:
            raise InputError(
                f"runtime: Docker has none called '{candidate.runtime}'; {nearest(candidate.runtime, self.runtimes)}"
            )
        for path in (device.partition(":")[0] for device in candidate.devices if device not in names):
            if not self.is_desktop and not os.path.exists(path):  # noqa: PTH110 (Path's raises for a long name)
                raise InputError(f"devices: {path} does not exist; install its driver, or correct the path")
