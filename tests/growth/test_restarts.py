"""A log is read as often with many starts in it as with few."""

from pathlib import Path

import pytest

from tests.support.growth import lines_executed, steeper_than
from tests.support.workspace import Workspace, failed_log, good_log

FEW, TIMES = 3, 3
TRAFFIC = 'INFO:     127.0.0.1:49782 - "POST /v1/completions HTTP/1.1" 200 OK\n' * 300


def bytes_read():
    """By this process and the workers that it has waited for."""
    return int(Path("/proc/self/io").read_text().split()[1])


def restarted(folder, starts):
    """A third of them fail."""
    workspace = Workspace(folder)
    workspace.run("init")
    workspace.plan()
    workspace.collect(log="".join(failed_log(at) if at % 3 == 2 else good_log(at) + TRAFFIC for at in range(starts)))
    return workspace


@pytest.fixture(scope="module")
def workspaces(tmp_path_factory):
    return [restarted(tmp_path_factory.mktemp("restarts"), starts) for starts in (FEW, TIMES * FEW)]


def measured(workspace, command):
    """The lines executed and the bytes read, once the imports are done."""
    sizes = []

    def work():
        before = bytes_read()
        assert workspace.run(*command, code=None).code in (0, 1)
        sizes.append(bytes_read() - before)

    return lines_executed(work), sizes[-1]


@pytest.mark.parametrize(
    "command",
    [
        ("verify", "evidence", "--deep"),
        ("explain", "a", "started"),
        ("explain", "a", "engine.kv_cache_tokens"),
        ("report", "--out", "report.html"),
    ],
    ids=" ".join,
)
def test_work_and_reading_are_in_proportion_to_the_starts(workspaces, command):
    (few_lines, few_bytes), (many_lines, many_bytes) = (measured(each, command) for each in workspaces)
    assert steeper_than(TIMES, few_lines, many_lines) == {}
    assert few_bytes < many_bytes < 1.1 * TIMES * few_bytes
