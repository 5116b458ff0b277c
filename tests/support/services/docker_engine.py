"""Real Docker engines of the tests' own, from the programs that .ci/install-docker unpacks.

Each runs in a mount namespace of its own, so that what it mounts, and what it keeps under /run, goes when it does.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import docker
import pytest

PROGRAMS = Path(os.environ.get("EVIDENCE_TEST_DOCKER", "/opt/evidence-test-docker"))
REPOSITORY = Path(__file__).resolve().parents[3]
IMAGE = "evidence-test/busybox:1"
PATIENCE_S = 60


@dataclass(frozen=True)
class Engine:
    host: str
    """For DOCKER_HOST."""
    client: docker.DockerClient
    enter: list[str]
    """Put before a command, runs it in the engine's network."""
    image: str = IMAGE

    @property
    def python_volumes(self):
        """With these a container can run `sys.executable` and read the repository, at the paths they have here."""
        folders = {sys.prefix, sys.base_prefix, str(REPOSITORY), "/usr/lib", "/lib", "/lib64"}
        return [f"{folder}:{folder}:ro" for folder in sorted(folders) if Path(folder).exists()]


@pytest.fixture(scope="session")
def docker_engine():
    """It has no bridge, so its containers share this machine's network."""
    if Path("/sys/class/net/docker0").exists():
        pytest.skip("an engine without a bridge would delete this machine's docker0; run the tests under `unshare -n`")
    with _engine(bridged=False) as engine:
        yield engine


@pytest.fixture(scope="session")
def bridged_docker_engine():
    """It has the usual bridge, in a network namespace of its own that leads nowhere."""
    with _engine(bridged=True) as engine:
        yield engine


@contextmanager
def _engine(bridged):
    if not (PROGRAMS / "usr/sbin/dockerd").exists() or os.geteuid() != 0:
        pytest.skip("needs root, and the Docker engine that .ci/install-docker unpacks")
    with ExitStack() as stack:
        # Not under pytest's own folder: a socket's path must be short.
        state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="docker-", dir="/tmp")))
        host, socket = f"unix://{state}/docker.sock", state / "containerd.sock"
        namespaces = ["--mount", "--net"] if bridged else ["--mount"]
        (state / "containerd.toml").write_text(
            'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n'
        )
        settings = {
            "hosts": [host],
            "containerd": str(socket),
            "data-root": f"{state}/data",
            "exec-root": f"{state}/exec",
            "pidfile": f"{state}/docker.pid",
            "deprecated-key-path": f"{state}/key.json",
            "storage-driver": "vfs",
            **dict.fromkeys(["iptables", "ip6tables", "ip-forward", "ip-masq"], False),
            **({} if bridged else {"bridge": "none"}),
        }
        (state / "daemon.json").write_text(json.dumps(settings))

        setup = "mount -t tmpfs tmpfs /run" + (" && busybox ip link set lo up" if bridged else "")
        command = ["unshare", *namespaces, "sh", "-c", f'{setup} && exec "$@"', "sh", "containerd", "-a", socket]
        command += ["-c", state / "containerd.toml", "--root", state / "root", "--state", state / "state"]
        containerd = stack.enter_context(_daemon(command, socket))
        enter = ["nsenter", f"--target={containerd.pid}"]
        command = [*enter, *namespaces, "dockerd", "--config-file", state / "daemon.json"]
        stack.enter_context(_daemon(command, state / "docker.sock"))

        client = stack.enter_context(closing(docker.DockerClient(host)))
        stack.callback(_remove_containers, client)
        repository, tag = IMAGE.split(":")
        client.api.import_image_from_data(_busybox(), repository, tag, changes=["ENV PATH=/bin"])
        yield Engine(host, client, [*enter, "--net"])


@contextmanager
def _daemon(command, socket):
    path = os.pathsep.join([*(str(PROGRAMS / folder) for folder in ("usr/sbin", "usr/bin", "bin")), os.environ["PATH"]])
    log = socket.with_suffix(".log")
    with log.open("wb") as output:
        daemon = subprocess.Popen(command, env={"PATH": path}, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not socket.exists():
            assert daemon.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield daemon
    finally:
        daemon.terminate()
        try:
            daemon.wait(PATIENCE_S)
        finally:
            daemon.kill()


def _remove_containers(client):
    for container in client.containers.list(all=True):
        container.remove(force=True)


def _busybox():
    program = PROGRAMS / "bin/busybox"
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(program, "bin/busybox")
        for name in set(subprocess.check_output([program, "--list"], text=True).split()) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(link)
        scratch = tarfile.TarInfo("tmp")
        scratch.type, scratch.mode = tarfile.DIRTYPE, 0o1777
        tar.addfile(scratch)
    return archive.getvalue()
