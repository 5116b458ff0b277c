"""Work on a matrix grows no faster than its cells."""

import sys

import pytest

from tests.support.growth import lines_executed, steeper_than
from tests.support.workspace import CANDIDATE, STARTED, Workspace

FEW, TIMES = 3, 4


def planned(folder, cells):
    workspace = Workspace(folder)
    workspace.run("init")
    command = f'command = ["{sys.executable}", "serve", "--port", "{{port}}", "--max-num-seqs", "{{seqs}}"]\n'
    workspace.plan(STARTED, f"{CANDIDATE}{command}matrix.seqs = {[*range(1, cells + 1)]}")
    return workspace


@pytest.mark.parametrize("command", [("run", "plan.toml", "--dry-run"), ("plan", "plan.toml")], ids=" ".join)
def test_no_function_works_more_than_in_proportion_to_the_cells(tmp_path, command):
    few, many = (lines_executed(planned(tmp_path / str(n), n).run, *command) for n in (FEW, TIMES * FEW))
    assert many.total() > 2 * few.total()
    assert steeper_than(TIMES, few, many) == {}
