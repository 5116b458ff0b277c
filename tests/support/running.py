"""How the suite itself is run: a pytest plugin, which conftest.py names."""

import gc
import os
import signal
import tempfile
from pathlib import Path

import pytest


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(100_000)  # as the command line does


def pytest_xdist_auto_num_workers():
    """More than the cores, since a test that launches a server spends most of its time waiting."""
    return os.cpu_count() + 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests go to one worker, so that what they share is built once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    """pytest numbers a folder by listing those before it, which for thousands of tests takes minutes."""
    return lambda name: Path(tempfile.mkdtemp(prefix=f"{name}-", dir=tmp_path_factory.getbasetemp()))


@pytest.fixture
def tmp_path(new_folder):
    return new_folder("test")
