import os

import pytest

from tests.support.shared_data import FIXTURES


@pytest.mark.parametrize("command", [["verify", "--deep"], ["gates"]])
def test_a_ledger_is_read_without_the_calls_that_windows_lacks(workspace, monkeypatch, command):
    """Each job's log of the fleet is glanced at, and the end of every log is searched for a git conflict."""
    arguments = [*command, "--ledger", FIXTURES / "fleet", "--json"]
    for name in ("O_NONBLOCK", "pread"):
        monkeypatch.delattr(os, name)
    without = workspace.run(*arguments, code=None)
    monkeypatch.undo()
    assert without.json == workspace.run(*arguments, code=without.code).json
