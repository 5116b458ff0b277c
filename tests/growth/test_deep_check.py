"""`verify --deep` and `reparse` work in proportion to the starts, whether those are in one log or in many."""

import shutil
from contextlib import nullcontext

import pytest

from tests.support.growth import lines_executed, steeper_than
from tests.support.releases import next_parser
from tests.support.workspace import STARTED, Workspace

FEW, TIMES = 12, 4
START = """INFO {0} [api_server.py:1] vLLM API server version 0.11.0
INFO {0} [core.py:1] Initializing a V1 LLM engine (v0.11.0) with config: model='m', dtype=torch.float32
INFO:     Started server process [{1}]
INFO:     Application startup complete.
INFO:     Shutting down
"""


def restarts(folder, starts, in_a_log):
    workspace = Workspace(folder)
    workspace.run("init")
    workspace.plan(STARTED, 'model = "m"')
    for first in range(0, starts, in_a_log):
        workspace.collect(
            log="".join(START.format(f"12-25 10:{at:02}:00", at) for at in range(first, first + in_a_log))
        )
    assert len(workspace.events("run.started")) == starts
    return workspace


@pytest.fixture(scope="module", params=[None, 3], ids=["one log", "many logs"])
def workspaces(request, tmp_path_factory):
    sizes = FEW, TIMES * FEW
    return [restarts(tmp_path_factory.mktemp("restarts"), starts, request.param or starts) for starts in sizes]


def verify(workspace):
    workspace.run("verify", "--deep")


def reparse(workspace):
    copy = workspace.folder / f"copy-{len(list(workspace.folder.iterdir()))}"
    shutil.copytree(workspace.ledger, copy)
    shutil.copytree(workspace.home, home := copy.with_suffix(".home"))
    workspace.run("reparse", "--ledger", copy, home=home)


@pytest.mark.xdist_group("growth of restarts")
@pytest.mark.parametrize(("work", "is_upgraded"), [(verify, False), (verify, True), (reparse, True)])
def test_no_function_works_more_than_in_proportion_to_the_starts(workspaces, work, is_upgraded):
    with next_parser("vllm") if is_upgraded else nullcontext():
        few, many = (lines_executed(work, workspace) for workspace in workspaces)
    assert many.total() > 2 * few.total()
    assert steeper_than(TIMES, few, many) == {}
