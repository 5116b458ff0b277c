import shutil

import pytest

from tests.ledger.sync.machines import copy_of, enlist, note, sync, verifies
from tests.support.team import answers
from tests.support.workspace import Workspace, files_under


def twin_of(workspace):
    twin = Workspace(workspace.folder.parent.with_name("twin"))
    shutil.copytree(workspace.folder.parent, twin.folder.parent, dirs_exist_ok=True)
    return twin


@pytest.mark.parametrize("command", ["push", "pull"])
@pytest.mark.parametrize("rival_events", [1, 2, 7])
def test_a_fork_is_kept_and_stops_only_its_log(workspace, remote, command, rival_events):
    first, second = enlist(workspace, remote, "first"), enlist(workspace, remote, "second")
    note(first, *"abcd")
    sync(remote, first, second)
    twin = twin_of(first)
    note(first, "e", "f")
    first.run("push", remote)
    note(twin, *(f"rival {number}" for number in range(rival_events)))
    note(second, "unconcerned")
    if command == "push":
        twin.run("pull", second.ledger)
    else:
        second.run("push", remote)
    held = [files_under(path / "logs" / first.origin) for path in (remote, twin.ledger)]

    told = twin.run(command, remote, "--json", code=1).json
    assert told["events"] == {second.origin: 1}
    assert "share 5 events" in told["forks"][first.origin]
    assert [files_under(path / "logs" / first.origin) for path in (remote, twin.ledger)] == held
    [rival] = (twin.ledger / "forks" / first.origin).iterdir()
    assert rival.read_bytes() == held[0]["checkpoint"] and rival.name.startswith("7-")

    assert f"fork: logs/{first.origin}" in twin.run("push", remote, code=1).err
    workspace.run("pull", remote, code=1)
    for path in (remote, twin.ledger, workspace.ledger):
        found = answers(workspace.run("verify", path, "--json", code=1))
        assert (found["authentic"], found["complete"], found["consistent"]) == ("yes", "yes", "no")

    workspace.run("writer", "revoke", "first", "--at", 5, "--reason", "it forked")
    sync(remote, workspace, first)
    for path in (remote, first.ledger, copy_of(workspace, remote, "auditor").ledger):
        verifies(workspace, path)
    assert "the owner chose the other history" in twin.run("pull", remote, code=1).err
    assert files_under(twin.ledger / "logs" / first.origin) == held[1]


def test_once_the_owner_has_chosen_a_history_what_others_saw_of_the_rival_travels(workspace, remote):
    workspace.plan()
    first, witness = enlist(workspace, remote, "first"), enlist(workspace, remote, "witness")
    twin = twin_of(first)
    note(first, "one history")
    note(twin, "another")
    witness.run("pull", twin.ledger)
    witness.run("bundle", "a", "--out", "a.zip")
    sync(remote, first, workspace)
    assert list(witness.run("push", remote, "--json", code=1).json["held_back"]) == [witness.origin]
    workspace.run("pull", remote, code=1)
    workspace.run("writer", "revoke", "first", "--reason", "it forked")
    workspace.run("push", remote)
    assert witness.run("push", remote, "--json").json["events"] == {witness.origin: 1}
    verifies(workspace, copy_of(workspace, remote, "auditor").ledger)


def test_a_log_that_rests_on_the_other_history_is_held_back(workspace, remote):
    workspace.plan()
    first = enlist(workspace, remote, "first")
    twin = twin_of(first)
    note(first, "one history")
    first.run("push", remote)
    note(twin, "another")
    workspace.run("pull", twin.ledger)
    workspace.run("bundle", "a", "--out", "a.zip")
    told = workspace.run("push", remote, "--json", code=1).json
    assert (told["events"], list(told["held_back"])) == ({}, [workspace.log_folder.name])
    assert list(first.run("pull", workspace.ledger, "--json", code=1).json["held_back"]) == [workspace.log_folder.name]
    for path in (remote, first.ledger):
        assert answers(workspace.run("verify", path, "--json", code=1))["complete"] == "yes"
