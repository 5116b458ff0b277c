"""Work grows no faster than the runs do."""

import pytest

from tests.support.growth import lines_executed, steeper_than
from tests.support.workspace import Workspace, good_log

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
        ("verify", "--deep"),
    ],
    ids=" ".join,
)
def test_no_function_works_more_than_in_proportion_to_the_runs(workspaces, command):
    few, many = (lines_executed(workspace.run, *command) for workspace in workspaces)
    assert many.total() > 2 * few.total()
    assert steeper_than(TIMES, few, many) == {}
