import pytest

from ledger import limits


@pytest.fixture(autouse=True)
def short_segments(monkeypatch):
    monkeypatch.setattr(limits, "EVENTS_PER_SEGMENT", 4)


@pytest.fixture
def remote(tmp_path):
    return tmp_path / "remote"
