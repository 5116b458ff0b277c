import itertools
import secrets
import shutil
import socket
from unittest import mock

import pytest

from store import bucket
from store.bucket import Bucket
from store.remote import ConflictError, RemoteError
from tests.ledger.sync.machines import MARKER, copy_of, enlist, holding_the_marker, note, put, redact, sync, verifies
from tests.support.read_only import run_read_only
from tests.support.services.seaweed import (
    ACCESS_KEY,
    BUCKET,
    SECRET_KEY,
    point_at,
    seaweed,  # noqa: F401
)
from tests.support.workspace import Workspace, files_under


@pytest.fixture
def nobody_listens(monkeypatch):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        point_at(monkeypatch, f"http://127.0.0.1:{held.getsockname()[1]}")
        yield


@pytest.fixture
def no_client(nobody_listens):
    with mock.patch.object(bucket, "S3Store", side_effect=AssertionError("a client was made")):
        yield


@pytest.mark.parametrize(
    "url",
    ["", "s3://", "s3:/b/x", "s3://me:hunter2@b/x", "s3://bucket/a/../b", "https://me:hunter2@a.invalid", "file://a/b"],
)
def test_a_bad_url_is_refused_and_not_repeated(workspace, no_client, url):
    assert "hunter2" not in workspace.refused("push", url) + workspace.refused("pull", url)


@pytest.mark.parametrize(
    ("variable", "value", "told"),
    [
        ("AWS_SECRET_ACCESS_KEY", "", "no S3 credentials"),
        ("AWS_ACCESS_KEY_ID", "hunter2\r", "AWS_ACCESS_KEY_ID holds"),
        ("AWS_ENDPOINT_URL", "http://storage.invalid", "AWS_ALLOW_HTTP=true"),
        ("AWS_ENDPOINT_URL_S3", "http://127.0.0.1.invalid", "AWS_ALLOW_HTTP=true"),
        ("AWS_ENDPOINT_URL", "http://me:hunter2@127.0.0.1", "is not of the form"),
        ("AWS_ENDPOINT_URL", "", "is not of the form"),
    ],
)
def test_bad_settings_are_refused_before_there_is_a_client(workspace, no_client, monkeypatch, variable, value, told):
    monkeypatch.setenv(variable, value)
    refusal = workspace.refused("push", "s3://bucket/x")
    assert told in refusal and "hunter2" not in refusal


def test_a_remote_out_of_reach_is_one_line(workspace, nobody_listens, monkeypatch):
    monkeypatch.setattr(bucket, "_RETRIES", 0)
    for command in ("push", "pull"):
        assert "s3://bucket/x: no connection could be made" in workspace.refused(command, "s3://bucket/x")


@pytest.mark.service
@pytest.mark.xdist_group("seaweed")
class TestSeaweed:
    @pytest.fixture(autouse=True)
    def prefix(self, seaweed, monkeypatch):  # noqa: F811
        point_at(monkeypatch, seaweed.endpoint)
        prefix = f"team {secrets.token_hex(4)}/evidence"
        self.url, self.files = f"s3://{BUCKET}/{prefix}", lambda: seaweed.files(prefix)

    def test_a_read_only_ledger_is_pushed(self, workspace):
        put(workspace, "an object")
        run_read_only(workspace, "push", self.url)
        assert self.files() == files_under(workspace.ledger)

    def check(self, workspace):
        """Returns the remote's files, once a plain download of them has verified."""
        folder = workspace.folder.parent / "download"
        for name, content in (files := self.files()).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        verifies(workspace, folder)
        shutil.rmtree(folder)
        return files

    def test_writes_are_conditional(self, workspace):
        remote, one, two = (
            Bucket(self.url[5:]),
            workspace.folder / workspace.write("one"),
            workspace.folder / workspace.write("two"),
        )
        remote.put("file", one, None)
        first = remote.get("file").version
        remote.put("file", two, first)
        for stale in (None, first):
            with pytest.raises(ConflictError):
                remote.put("file", one, stale)
        assert self.files() == {"file": b"two"}

    def test_three_machines_agree_and_a_redacted_marker_is_nowhere(self, workspace, tmp_path, monkeypatch):
        monkeypatch.setattr(bucket, "_ONE_REQUEST_BYTES", 2**20)
        first, second = enlist(workspace, self.url, "first"), enlist(workspace, self.url, "second")
        leaks = [put(first, MARKER), note(first, *"abc", MARKER)]
        put(second, "large " * 2**20)
        sync(self.url, first, second, workspace)
        assert sum(MARKER.encode() in content for content in self.files().values()) == 2
        for leak in leaks:
            redact(workspace, leak)
        note(first, "unaware")
        sync(self.url, workspace, first, second)
        assert holding_the_marker(tmp_path) == []
        assert (
            self.check(workspace)
            == files_under(workspace.ledger)
            == files_under(first.ledger)
            == files_under(second.ledger)
        )

    def test_a_push_that_fails_at_every_write_in_turn_leaves_it_valid(self, workspace):
        leaks = [put(workspace, MARKER), note(workspace, MARKER)]
        workspace.run("push", self.url)
        put(workspace, "kept")
        for leak in leaks:
            redact(workspace, leak)
        allowed = []

        def once(write):
            def guard(*arguments):
                if not allowed:
                    raise RemoteError("cut off")
                allowed.pop()
                write(*arguments)

            return guard

        with mock.patch.multiple(Bucket, put=once(Bucket.put), delete=once(Bucket.delete)):
            for attempt in itertools.count(1):
                allowed.append(True)
                code, files = workspace.run("push", self.url, code=None).code, self.check(workspace)
                if code == 0 or attempt > 10:
                    break
        assert (attempt, files) == (6, files_under(workspace.ledger))

    def race(self, slow, before, interloper, code=0):
        """Something else happens just before `slow` writes a name with `before` in it."""
        write, pending = Bucket.put, [interloper]

        def late(remote, name, *rest):
            if before in name and pending:
                pending.pop()()
            write(remote, name, *rest)

        with mock.patch.object(Bucket, "put", late):
            result = slow.run("push", self.url, code=code)
        assert not pending
        return result

    @pytest.mark.parametrize("before", ["objects/", "0.events", "checkpoint"])
    @pytest.mark.parametrize("is_older_slow", [True, False])
    def test_an_older_copy_never_rolls_a_log_back(self, workspace, before, is_older_slow):
        workspace.run("push", self.url)
        older = copy_of(workspace, self.url, "older")
        put(workspace, "shared")
        older.run("pull", workspace.ledger)
        note(workspace, *"abcd")
        slow, quick = (older, workspace) if is_older_slow else (workspace, older)
        self.race(slow, before, lambda: (quick.run("push", self.url), self.check(workspace)))
        assert self.check(workspace) == files_under(workspace.ledger)

    def test_a_push_that_races_a_redaction_erases_what_it_sent(self, workspace):
        first = enlist(workspace, self.url, "first")
        leak = put(first, MARKER)
        workspace.run("pull", first.ledger)
        redact(workspace, leak)
        self.race(first, "objects/", lambda: workspace.run("push", self.url))
        assert self.check(workspace) == files_under(workspace.ledger)

    def test_two_histories_pushed_at_once_do_not_mix(self, workspace, tmp_path):
        workspace.run("push", self.url)
        twin = Workspace(tmp_path / "twin")
        shutil.copytree(workspace.ledger, twin.ledger)
        shutil.copytree(workspace.home, twin.home)
        note(workspace, "one history")
        note(twin, "another")
        told = []
        self.race(workspace, "checkpoint", lambda: told.append(twin.run("push", self.url, code=1).err))
        assert "an unfinished push of another history" in told[0]
        assert self.check(workspace) == files_under(workspace.ledger)
        assert "fork: " in twin.run("push", self.url, code=1).err
        assert "fork: " in workspace.run("pull", self.url, code=1).err

    def test_refusals_name_the_cause_and_no_credential(self, workspace, monkeypatch):
        assert "no such bucket" in workspace.refused("pull", "s3://absent/x")
        assert "there is no ledger at" in workspace.refused("pull", self.url)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
        refusal = workspace.refused("push", self.url)
        assert "does not accept the credentials" in refusal
        assert not any(secret in refusal for secret in ("hunter2", ACCESS_KEY, SECRET_KEY))
