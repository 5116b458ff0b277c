import os
import sys

import pytest

from ledger import limits

# Elsewhere a sync is another call, and a fork is unsafe or absent.
collect_ignore_glob = [] if sys.platform == "linux" else ["*.py"]


@pytest.fixture(autouse=True)
def quick_disk(monkeypatch):
    """Short segments put a boundary within reach. No real power is cut, so no sync need wait for the real disk."""
    monkeypatch.setattr(limits, "EVENTS_PER_SEGMENT", 8)
    for name in ("fsync", "fdatasync"):
        monkeypatch.setattr(os, name, lambda descriptor: None)
