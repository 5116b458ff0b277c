"""Work grows no faster than the runs do. It is counted in lines executed, which no busy machine changes."""

import sys
from collections import Counter

import pytest

from tests.support.shared_data import REPOSITORY
from tests.support.workspace import Workspace, good_log

PACKAGES = tuple(f"{REPOSITORY}/{name}/" for name in ("cli", "collectors", "ledger", "projections"))
FEW, TIMES = 12, 4


def campaign(folder, runs):
    """A third of its runs are retracted."""
    workspace = Workspace(folder)
    workspace.run("init")
    workspace.plan()
    for at in range(runs):
        run = workspace.collect(log=good_log().replace(" 11:29:", f" 10:{at:02}:"), score={"value": 10 + at})
        if at % 3 == 0:
            workspace.retract(run)
    return workspace


@pytest.fixture(scope="module")
def workspaces(tmp_path_factory):
    return [campaign(tmp_path_factory.mktemp("growth"), runs) for runs in (FEW, TIMES * FEW)]


def lines_executed(workspace, command):
    counts, earlier = Counter(), sys.gettrace()

    def count(frame, event, argument):
        counts[frame.f_code] += 1
        return count

    workspace.run(*command)  # so that imports and the index are not counted
    sys.settrace(lambda frame, *_: count if frame.f_code.co_filename.startswith(PACKAGES) else None)
    try:
        workspace.run(*command)
    finally:
        sys.settrace(earlier)
    return counts


@pytest.mark.xdist_group("growth")
@pytest.mark.parametrize(
    "command",
    [
        ("gates",),
        ("gates", "--json"),
        ("explain", "a", "good"),
        ("project", "--out", "documents"),
        ("report", "--out", "report.html"),
        ("verify",),
    ],
    ids=" ".join,
)
def test_no_function_works_more_than_in_proportion_to_the_runs(workspaces, command):
    few, many = (lines_executed(workspace, command) for workspace in workspaces)
    assert many.total() > 2 * few.total()
    steeper = {code: (few[code], lines) for code, lines in many.items() if lines > 1.5 * TIMES * few[code] + 300}
    assert steeper == {}
