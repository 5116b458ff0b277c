"""A real OCI registry of the tests' own, from the program that .ci/install-registry unpacks."""

import hashlib
import json
import os
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

PROGRAM = Path(os.environ.get("EVIDENCE_TEST_REGISTRY", "/opt/evidence-test-registry")) / "usr/bin/docker-registry"
PATIENCE_S = 30
MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
INDEX = "application/vnd.docker.distribution.manifest.list.v2+json"


def descriptor(media_type, data):
    return {"mediaType": media_type, "digest": f"sha256:{hashlib.sha256(data).hexdigest()}", "size": len(data)}


@dataclass(frozen=True)
class Registry:
    host: str
    client: httpx.Client

    def push_image(self, name, tag, platform="linux/amd64", note=""):
        """An image with no layer. Returns its entry for an index."""
        built_for = dict(zip(("os", "architecture", "variant"), platform.split("/"), strict=False))
        config = json.dumps({**built_for, "comment": note, "rootfs": {"type": "layers", "diff_ids": []}}).encode()
        blob = descriptor("application/vnd.docker.container.image.v1+json", config)
        upload = httpx.URL(self.client.post(f"/v2/{name}/blobs/uploads/").headers["location"])
        self.client.put(upload.copy_add_param("digest", blob["digest"]), content=config).raise_for_status()
        return {**self._put(name, tag, MANIFEST, config=blob, layers=[]), "platform": built_for}

    def push_index(self, name, tag, platforms):
        """Returns the index's descriptor, and each platform's."""
        images = {platform: self.push_image(name, "part", platform) for platform in platforms}
        return self._put(name, tag, INDEX, manifests=list(images.values())), images

    def _put(self, name, tag, media_type, **keys):
        data = json.dumps({"schemaVersion": 2, "mediaType": media_type, **keys}, indent=3).encode()
        headers = {"Content-Type": media_type}
        self.client.put(f"/v2/{name}/manifests/{tag}", content=data, headers=headers).raise_for_status()
        return descriptor(media_type, data)


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    if not PROGRAM.exists():
        pytest.skip("needs the registry that .ci/install-registry unpacks")
    state = tmp_path_factory.mktemp("registry")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(state)}}, "http": {"addr": host}}
    (state / "config.yml").write_text(json.dumps(settings))
    with (state / "log").open("wb") as log:
        server = subprocess.Popen([PROGRAM, "serve", state / "config.yml"], env={}, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE_S
        while b"listening on" not in (state / "log").read_bytes():
            assert server.poll() is None and time.monotonic() < deadline, (state / "log").read_text()
            time.sleep(0.02)
        with httpx.Client(base_url=f"http://{host}", trust_env=False) as client:
            yield Registry(host, client)
    finally:
        server.kill()
        server.wait()
