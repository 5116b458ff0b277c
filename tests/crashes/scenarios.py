"""The commands that are cut short, and what must hold afterwards."""

import re
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from random import Random
from unittest import mock

from collectors.pins.origins import time_authority
from ledger import limits
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.disk.last_signed import last_signed
from ledger.tlog.timestamp import Token
from ledger.write import creation
from tests.crashes import system
from tests.crashes.disk import image_of, restore
from tests.support.services.time_authority import Authority
from tests.support.workspace import Workspace, good_log

SECRET = "the words of a customer"
_DISPOSABLE = re.compile(r"/\.staged-|/lock$|\.holder$|^home/(locks|index)|/tmp/[^/]+/")


class Violation(AssertionError):
    """Its first argument names the promise that was broken."""


def notes(count, text="a note"):
    return "".join(f'{{"kind": "x.note", "body": {{"n": {n}, "text": "{text}"}}}}\n' for n in range(count))


def init(workspace):
    return ["init"]


def collect(workspace):
    workspace.run("init")
    workspace.plan()
    return ["collect", "a", f"log={workspace.write(good_log())}", f"score={workspace.write({'value': 11})}"]


def append(workspace):
    """Into a new segment."""
    workspace.run("init")
    workspace.run("append", stdin=notes(2))
    return ["append", workspace.write(notes(limits.EVENTS_PER_SEGMENT, "new"))]


def append_over_leftovers(workspace):
    """A dead writer's events lie past the checkpoint, in the last segment and in the next."""
    command = append(workspace)
    signed = {
        path: path.read_bytes() for path in (workspace.log_folder / "checkpoint", *workspace.home.glob("signed/*"))
    }
    workspace.run("append", stdin=notes(limits.EVENTS_PER_SEGMENT, "never signed"))
    for path, data in signed.items():
        path.write_bytes(data)
    return command


def stamp(workspace):
    """The authority is asked once for each digest, so that its own writes are not among those that fail."""
    workspace.run("init")
    workspace.plan()
    authority = Authority(workspace.folder.parent.parent / "authority")
    ask = cache(lambda address, data: Token.over(data, authority.reply_to(data)))
    workspace.run = mock.patch.object(time_authority, "timestamp", ask)(workspace.run)
    return ["stamp", "--tsa", "http://127.0.0.1"]


def redact_object(workspace):
    workspace.run("init")
    workspace.plan()
    leaky = workspace.write({"value": 11, "prompt": SECRET})
    workspace.run("collect", "a", f"score={leaky}")
    [digest] = workspace.run("put", leaky, "--json").json["objects"]
    _leave_copies(workspace)
    return ["redact", digest, "--reason", "private", "--yes"]


def replace_object(workspace):
    return [*redact_object(workspace), "--replace", workspace.write({"value": 11})]


def redact_event(workspace):
    workspace.run("init")
    workspace.run("append", stdin=notes(1, SECRET) + notes(1))
    _leave_copies(workspace)
    return ["redact", workspace.events("x.note")[0]["id"], "--reason", "private", "--yes"]


def pull_anew(workspace):
    return ["pull", _remote(workspace)[1]]


def pull_onward(workspace):
    """Brings objects, events that run into a new segment, and a tombstone for an object that is here."""
    far, remote = _remote(workspace)
    [digest] = far.run("put", far.write(SECRET), "--json").json["objects"]
    far.run("push", remote)
    workspace.run("pull", remote)
    far.run("redact", digest, "--reason", "private", "--yes")
    far.run("put", far.write("a later object"))
    far.run("append", stdin=notes(limits.EVENTS_PER_SEGMENT))
    far.run("push", remote)
    return ["pull", remote]


def _remote(workspace):
    """Another machine's ledger, and the folder that it has pushed to. Both lie beside the disk that fails."""
    far, remote = Workspace(workspace.folder.parent.parent / "far"), workspace.folder.parent.parent / "remote"
    far.run("init")
    far.run("put", far.write("an object"))
    far.run("push", remote)
    workspace.home.mkdir(parents=True)
    shutil.copy(Home(far.home).key_path, workspace.home)  # so that there can be a next write
    return far, remote


def _leave_copies(workspace):
    """As a dead writer and an unfinished pull do."""
    (workspace.ledger / "tmp" / "unfinished").mkdir()
    for name in ("unfinished/copy", ".staged-0"):
        (workspace.ledger / "tmp" / name).write_text(SECRET)


def holding_the_secret(workspace):
    return [name for name, data in image_of(workspace.ledger).items() if SECRET.encode() in (data or b"")]


SCENARIOS = [init, collect, append, append_over_leftovers, replace_object, redact_event, pull_anew, pull_onward, stamp]


@dataclass(frozen=True)
class State:
    ids: list
    story: list
    """The events without what differs from one attempt to the next."""


class Trial:
    """One command, with the disk as it is before it. The ledger and the home both lie under `root`."""

    def __init__(self, folder, scenario):
        self.root, self.workspace = folder / "disk", Workspace(folder / "disk")
        self.command = scenario(self.workspace)
        self._before = self._state()
        self._start = image_of(self.root)
        self.workspace.run(*self.command)
        self._after = self._state()
        assert self._after.story != self._before.story
        self.verdicts, self._now = {}, datetime.now(UTC)
        self.reset()

    def reset(self):
        restore(self.root, self._start)
        self._random = Random(0)

    def run(self):
        """With the same salts and time after each reset, so that attempts that get equally far leave equal bytes."""
        with (
            mock.patch("os.urandom", self._random.randbytes),
            mock.patch("secrets.token_bytes", self._random.randbytes),
            mock.patch("ledger.write.commit.datetime", **{"now.return_value": self._now}),
        ):
            return self.workspace.run(*self.command, code=None)

    def calls(self):
        """Those of an attempt that nothing disturbs."""
        self.reset()
        with system.intercepted(lambda call: call.make()) as calls:
            assert self.run().code == 0
        assert any(call.name in system.SYNCS for call in calls)
        return calls

    def violation_in(self, image, acknowledged=False, refused=False):
        """None if the command happened whole or not at all, and work can go on.

        Unless it was acknowledged, one image stands for all that differ from it only in disposable files.
        """
        essence = frozenset(each for each in image.items() if acknowledged or not _DISPOSABLE.search(each[0]))
        if (case := (acknowledged, refused, essence)) not in self.verdicts:
            restore(self.root, image)
            try:
                self.verdicts[case] = self._check(acknowledged, refused)
            except Violation as violation:
                self.verdicts[case] = violation.args
        return self.verdicts[case]

    def _check(self, acknowledged, refused):
        found = self._state()
        done = found.story == self._after.story
        if not set(self._before.ids) <= set(found.ids) or (acknowledged and not done):
            raise Violation("an acknowledged event is lost", found.story)
        if not done and found != self._before:
            raise Violation("half a commit shows", found.story)
        if refused and done:
            raise Violation("a command that said it wrote nothing has written")
        if acknowledged:
            self._check_finished()
        elif not done or self.command[0] != "append":
            self._write(*self.command)
        self._write("append", stdin=notes(1, "next"))
        self._check_finished()
        later = self._state()
        if not set(found.ids) < set(later.ids) or ("x.note", "next") not in later.story:
            raise Violation("the next write loses events", later.story)
        if any(text == "never signed" for _, text in later.story):
            raise Violation("bytes past the checkpoint were signed")

    def _state(self):
        if not creation.exists(self.workspace.ledger):
            return State([], [])
        if (verified := self.workspace.run("verify", code=None)).code:
            raise Violation("the ledger does not verify", verified.out + verified.err)
        events = self.workspace.events()
        return State([each["id"] for each in events], [(e["kind"], (e["body"] or {}).get("text")) for e in events])

    def _write(self, *command, **options):
        if (result := self.workspace.run(*command, code=None, **options)).code:
            raise Violation("the next write fails", result.err)

    def _check_finished(self):
        folder = LedgerFolder(self.workspace.ledger)
        last, checkpoint = (
            last_signed(Home(self.workspace.home), folder.founder),
            folder.log(folder.founder.name).checkpoint(folder.founder),
        )
        if self.command[0] != "pull" and (not last or last.checkpoint != checkpoint):
            raise Violation("the key's record is behind, so an old copy would be signed")
        if held := holding_the_secret(self.workspace):
            raise Violation("erased bytes are on disk", held)
