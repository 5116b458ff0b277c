"""Which way to a server a candidate asks for. Importing this loads none of the libraries that the ways need."""

from collections.abc import Sequence
from pathlib import Path

from collectors.live.servers.gpus import VISIBLE, declared_gpus
from collectors.live.servers.launch_command import check_command
from collectors.live.servers.server import Server
from collectors.live.servers.url import parse_url
from ledger.errors import InputError
from ledger.plan.containers import SHOWN_AS_WRITTEN, check_container
from ledger.plan.plan import Candidate

LAUNCH_KEYS = ("command", "image", "port")
CONTAINER_KEYS = ("entrypoint", "volumes", "ports", *SHOWN_AS_WRITTEN)


def check(candidate: Candidate) -> None:
    """Raise InputError, starting with the key, for what can be seen to be wrong on any machine."""
    for key in LAUNCH_KEYS:
        if candidate.url and getattr(candidate, key):
            raise InputError(f"url: it attaches to a running server, while `{key}` is for starting one; keep only one")
    for key in CONTAINER_KEYS:
        if getattr(candidate, key) and not candidate.image:
            raise InputError(f"{key}: that is for a container; add `image`, or remove it")
    declared_gpus(candidate)
    if candidate.url:
        parse_url(candidate.url)
    elif candidate.image:
        check_command(candidate)
        check_container(candidate)
    elif candidate.command:
        check_command(candidate)
        if candidate.gpus and VISIBLE in candidate.env:
            raise InputError(f"gpus: it sets {VISIBLE}, which `env` sets too; keep only one")


def server_for(candidate: Candidate, plan_folder: Path, files: Sequence[bytes] = ()) -> Server:
    """`files` are the contents of those that its command names."""
    check(candidate)
    if candidate.url:
        from collectors.live.servers.attach import AttachedServer

        return AttachedServer(candidate)
    if candidate.image:
        from collectors.live.servers.docker.container import ContainerServer

        return ContainerServer(candidate, plan_folder, files=files)
    if candidate.command:
        from collectors.live.servers.process import ProcessServer

        return ProcessServer(candidate, plan_folder, files=files)
    raise InputError("command: there is nothing to run; add `command`, `image` or `url`, or bring files to `collect`")
