import pytest

from collectors.pins.origins import fetching, github
from tests.collectors.pins.sites import FIRST, publish, serving
from tests.support.services.registry import registry  # noqa: F401


@pytest.fixture
def site():
    with serving() as site:
        yield site


@pytest.fixture
def elsewhere():
    """A server on another host."""
    with serving("127.0.0.2") as site:
        yield site


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """Every default leads to a server or a folder of the test's, and no credential of the user's is found."""
    from huggingface_hub import constants

    with serving() as hub:
        publish(hub, FIRST)
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "GITHUB_TOKEN", "GH_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no.sock")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        (tmp_path / "config.json").write_text('{"auths": {}}')
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
        monkeypatch.setattr(github, "API", f"{hub.url}/github")
        monkeypatch.setattr(github, "RAW", f"{hub.url}/raw")
        monkeypatch.setattr(fetching, "RETRY_AFTER_S", 0)
        yield hub
