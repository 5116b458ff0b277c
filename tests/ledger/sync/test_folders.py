import shutil
import zipfile
from unittest import mock

import pytest

from store.remote import FolderRemote
from tests.ledger.sync.machines import MARKER, copy_of, enlist, holding_the_marker, note, put, redact, sync, verifies
from tests.support.team import projected, unscrupulous
from tests.support.workspace import Workspace, files_under, good_log


def spy(method):
    return mock.patch.object(FolderRemote, method, autospec=True, side_effect=getattr(FolderRemote, method))


def names(spied):
    return sorted(call.args[1].rpartition("/")[2] for call in spied.call_args_list)


def test_a_remote_and_a_copy_are_the_ledger_byte_for_byte(workspace, remote):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    pushed = workspace.run("push", remote.as_uri(), "--json").json
    assert (pushed["events"], pushed["objects"]) == ({workspace.log_folder.name: len(workspace.events())}, 3)
    other = copy_of(workspace, remote, "other")
    assert files_under(remote) == files_under(workspace.ledger) == files_under(other.ledger)
    assert projected(other) == projected(workspace)
    assert not list(other.home.rglob("*.key"))
    assert {path.name for path in (other.ledger / "tmp").iterdir()} <= {"lock", "sync.lock"}
    assert "nothing new" in workspace.run("push", remote).out
    assert "nothing new" in other.run("pull", remote).out


def test_only_what_is_new_moves(workspace, remote):
    put(workspace, "old")
    note(workspace, *"abcdefg")
    workspace.run("push", remote)
    other, new = copy_of(workspace, remote, "other"), put(workspace, "new")[9:]
    with spy("put") as written:
        workspace.run("push", remote)
    assert names(written) == sorted(["000000000008.events", "checkpoint", new])
    with spy("get") as read:
        other.run("pull", remote)
    assert set(names(read)) == {"000000000008.events", "checkpoint", "ledger.json", new}


def test_writers_join_and_all_copies_come_to_agree(workspace, remote):
    first, second = enlist(workspace, remote, "first"), enlist(workspace, remote, "second")
    for each in (workspace, first, second):
        note(each, *(f"{each.folder} {number}" for number in range(5)))
    workspace.run("owner", "rotate")
    sync(remote, second, workspace, first)
    assert (
        files_under(remote) == files_under(workspace.ledger) == files_under(first.ledger) == files_under(second.ledger)
    )
    verifies(workspace, remote)
    workspace.run("push", remote.with_name("fresh"))
    assert files_under(copy_of(workspace, remote.with_name("fresh"), "auditor").ledger) == files_under(remote)


def test_bytes_past_a_checkpoint_travel_neither_way(workspace, remote):
    clean = files_under(workspace.ledger)
    with workspace.segment.open("ab") as stream:
        stream.write(b"never committed\n")
    workspace.run("push", remote)
    assert files_under(remote) == clean
    shutil.copy(workspace.segment, remote / workspace.segment.relative_to(workspace.ledger))
    other = copy_of(workspace, remote, "other")
    assert files_under(other.ledger) == clean
    note(workspace, "later")
    workspace.run("push", remote)
    assert files_under(remote) == files_under(workspace.ledger)


def test_a_restored_backup_pulls_and_goes_on(workspace, remote, tmp_path):
    shutil.copytree(workspace.ledger, tmp_path / "backup")
    note(workspace, *"abcde")
    workspace.run("push", remote)
    shutil.rmtree(workspace.ledger)
    shutil.copytree(tmp_path / "backup", workspace.ledger)
    assert "old copy" in workspace.refused("put", workspace.write("x"))
    assert "`evidence pull` fetches them" in workspace.run("push", remote).err
    workspace.run("pull", remote)
    note(workspace, "going on")
    assert workspace.run("push", remote, "--json").json["events"] == {workspace.log_folder.name: 1}


def test_a_lost_object_is_restored_on_either_side(workspace, remote):
    path = workspace.object_path(put(workspace, "some bytes"))
    workspace.run("push", remote)
    (remote / path.relative_to(workspace.ledger)).write_text("some")
    workspace.run("push", remote)
    path.unlink()
    assert "the file is absent" in workspace.run("push", remote, code=1).err
    workspace.run("pull", remote)
    assert path.read_text() == "some bytes"


def rewrite(pattern, change):
    def damage(remote):
        path = sorted(remote.glob(pattern))[-1]
        path.unlink() if change is None else path.write_bytes(change(path.read_bytes()))

    return damage


@pytest.mark.parametrize("is_new_copy", [False, True])
@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (rewrite("logs/*/*4.events", lambda data: data.replace(b'"last"', b'"lost"')), "line 2: the body does not"),
        (rewrite("logs/*/*4.events", lambda data: data.rpartition(b"\t")[0] + b"\n"), "line 2: the body is absent"),
        (rewrite("logs/*/*4.events", lambda data: data.replace(b'"time":"2', b'"time":"1')), "a header was changed"),
        (rewrite("logs/*/*4.events", lambda data: data[:-9]), "line 2: the line is cut off"),
        (rewrite("logs/*/*4.events", None), "4.events: the file is absent"),
        (rewrite("logs/*/checkpoint", lambda data: data.replace(b"\n6\n", b"\n7\n")), "checkpoint: its signature"),
        (rewrite("logs/*/checkpoint", lambda data: data * 1000), "checkpoint: it is longer than 65,536"),
        (rewrite("objects/*/*", lambda data: data.upper()), "its bytes are not the ones recorded"),
        (rewrite("objects/*/*", lambda data: data * 2), "it is longer than 10 bytes"),
        (rewrite("objects/*/*", None), "the file is absent"),
        (rewrite("ledger.json", lambda data: b"[]"), "ledger.json: it does not state"),
    ],
)
def test_nothing_is_taken_from_a_remote_that_does_not_verify(workspace, remote, damage, told, is_new_copy):
    workspace.run("push", remote)
    other = Workspace(workspace.folder.parent / "other") if is_new_copy else copy_of(workspace, remote, "other")
    put(workspace, "some bytes")
    note(workspace, "a", "b", "c", "last")
    workspace.run("push", remote)
    damage(remote)
    before = files_under(other.ledger)
    refusal = other.run("pull", remote, code=1).err
    assert told in refusal and f"at {remote}, " in refusal and refusal.count("\n") == 1
    assert files_under(other.ledger) == before
    assert other.ledger.exists() != is_new_copy
    assert not [path for path in other.ledger.glob("tmp/*") if path.is_dir()]


def test_a_remote_that_withholds_a_listed_log_is_refused(workspace, remote):
    shutil.rmtree(remote / "logs" / enlist(workspace, remote, "first").origin)
    assert "and it is absent" in Workspace(workspace.folder.parent / "other").run("pull", remote, code=1).err
    workspace.run("push", remote)
    verifies(workspace, remote)


def test_an_event_beyond_its_role_travels_only_once_its_log_is_closed(workspace, remote):
    first = enlist(workspace, remote, "first")
    with unscrupulous():
        redact(first, put(first, "a failure"))
    assert "it takes the role approver" in first.run("push", remote, code=1).err
    shutil.copytree(first.ledger / "logs" / first.origin, remote / "logs" / first.origin, dirs_exist_ok=True)
    assert "it takes the role approver" in workspace.run("pull", remote, code=1).err
    workspace.run("writer", "revoke", "first", "--reason", "it overstepped")
    sync(remote, workspace)
    verifies(workspace, remote)


def test_names_outside_the_layout_are_passed_over_and_links_are_not_written_through(workspace, remote, tmp_path):
    workspace.run("push", remote)
    for name in ("logs/stray/checkpoint", "objects/zz/x", "run.sh", f"forks/{workspace.log_folder.name}/1-{'0' * 64}"):
        (remote / name).parent.mkdir(parents=True, exist_ok=True)
        (remote / name).write_text("stray")
    assert files_under(copy_of(workspace, remote, "other").ledger) == files_under(workspace.ledger)
    (tmp_path / "elsewhere").mkdir()
    (remote / "objects" / put(workspace, "x")[7:9]).symlink_to(tmp_path / "elsewhere")
    assert "symbolic link" in workspace.refused("push", remote)
    assert not files_under(tmp_path / "elsewhere")


def test_another_ledger_or_owner_is_refused(workspace, remote):
    stranger, twin = Workspace(workspace.folder.parent / "stranger"), Workspace(workspace.folder.parent / "twin")
    stranger.run("init")
    ledger_id = workspace.writer().folder.id
    with mock.patch("ledger.write.creation.secrets") as secrets:
        secrets.token_hex.side_effect = [ledger_id, "0" * 32]
        twin.run("init")
    workspace.run("push", remote)
    before = files_under(remote)
    for other in (stranger, twin):
        assert "another ledger" in other.refused("push", remote)
        assert "another ledger" in other.refused("pull", remote)
    assert files_under(remote) == before
    auditor = Workspace(workspace.folder.parent / "auditor")
    assert "not the one given" in auditor.run("pull", remote, "--trust", stranger.owner, code=1).err
    assert not auditor.ledger.exists()
    assert workspace.owner in auditor.run("pull", remote).err


def test_bundles_and_other_peoples_folders_are_left_alone(workspace, remote, tmp_path):
    workspace.plan()
    workspace.run("push", remote)
    workspace.run("bundle", "a", "--out", "a.zip")
    with zipfile.ZipFile(workspace.folder / "a.zip") as archive:
        archive.extractall(workspace.folder / "unpacked")
    for command in ("push", "pull"):
        for bundle in ("a.zip", "unpacked"):
            assert "bundle" in workspace.refused(command, bundle)
            assert "bundle" in workspace.refused(command, remote, "--ledger", bundle)
        assert "is this ledger" in workspace.refused(command, "evidence")
        assert "there is no folder" in workspace.refused(command, tmp_path / "unmounted" / "remote")
    (tmp_path / "theirs" / "tmp").mkdir(parents=True)
    (tmp_path / "theirs" / "tmp" / "notes").write_text("mine")
    assert "holds files" in workspace.refused("push", tmp_path / "theirs")
    assert "holds files" in workspace.refused("pull", remote, "--ledger", tmp_path / "theirs")
    assert [path.name for path in (tmp_path / "theirs").rglob("*")] == ["tmp", "notes"]
    assert "there is no ledger at" in workspace.refused("pull", tmp_path / "vacant")


@pytest.mark.parametrize("commands", [("push", "pull"), ("pull", "push", "pull")])
@pytest.mark.parametrize("is_redactor_first", [True, False])
def test_a_redacted_marker_is_in_no_file_after_sync(workspace, remote, tmp_path, commands, is_redactor_first):
    first, second = enlist(workspace, remote, "first"), enlist(workspace, remote, "second")
    leaks = [
        note(first, f"{MARKER} 1"),
        put(first, MARKER),
        note(first, "x", f"{MARKER} 2"),
        note(workspace, f"{MARKER} 3"),
    ]
    sync(remote, first, workspace, second)
    assert {remote, workspace.ledger, first.ledger, second.ledger} <= {
        parent for path in holding_the_marker(tmp_path) for parent in path.parents
    }
    for leak in leaks:
        redact(workspace, leak)
    note(first, "unaware")
    for command in commands:
        for each in (workspace, first, second)[:: 1 if is_redactor_first else -1]:
            each.run(command, remote)
            verifies(workspace, remote)
            verifies(workspace, each.ledger)
        assert command == "pull" or holding_the_marker(remote) == []
    assert holding_the_marker(tmp_path) == []
    note(first, "it can still write")


def test_a_stale_remote_brings_nothing_back_and_a_stale_copy_sends_nothing(workspace, remote, tmp_path):
    first = enlist(workspace, remote, "first")
    leaks = [put(first, MARKER), note(first, MARKER)]
    first.run("push", stale := tmp_path / "stale")
    workspace.run("pull", stale)
    for leak in leaks:
        redact(workspace, leak)
    workspace.run("pull", stale)
    assert holding_the_marker(workspace.ledger) == []
    workspace.run("push", remote)
    with spy("put") as written:
        first.run("push", remote)
    assert (names(written), holding_the_marker(remote)) == ([], [])
    verifies(workspace, remote)
    assert workspace.run("push", stale, "--json").json["erased"] == 2


def test_a_commit_during_a_pull_is_kept(workspace, remote):
    first = enlist(workspace, remote, "first")
    leak = put(first, MARKER)
    sync(remote, first, workspace)
    note(first, "theirs")
    first.run("push", remote)
    get, pending = FolderRemote.get, [leak]

    def interrupted(self, name):
        if name.endswith(".events") and pending:
            redact(workspace, pending.pop())
        return get(self, name)

    with mock.patch.object(FolderRemote, "get", interrupted):
        assert workspace.run("pull", remote, "--json").json["events"] == {first.origin: 1}
    assert (pending, holding_the_marker(workspace.ledger)) == ([], [])
    verifies(workspace, workspace.ledger)
