"""Several machines that share one ledger through git."""

import os
import re
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ledger.actions import jobs
from ledger.disk.folder import LedgerFolder
from ledger.disk.job_logs import opened_here
from ledger.events.bodies.runs import RunStarted
from ledger.verify.full_scan import full_scan
from ledger.write.commit import Commit
from tests.support.workspace import Workspace, files_under


def git(workspace, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *map(str, arguments)], cwd=workspace.folder, check=True, capture_output=True)


def save(workspace):
    git(workspace, "init", "--initial-branch=main")
    git(workspace, "add", "evidence")
    git(workspace, "commit", "--allow-empty", "-m", "Record")


def merge(workspace, *others):
    """Fails on a conflict."""
    save(workspace)
    for other in others:
        save(other)
        git(workspace, "pull", "--no-rebase", "--no-edit", other.folder, "main")


def clone(workspace, name):
    save(workspace)
    other = Workspace(workspace.folder.parent / name)
    git(other, "clone", workspace.folder, ".")
    return other


def join(owner, name, role="operator"):
    """Another machine, with a key that the owner has listed."""
    other = clone(owner, name)
    made = other.run("writer", "new", "--json").json
    other.key, other.origin = made["key"], made["log"]
    merge(owner, other)
    owner.run("writer", "add", other.key, "--role", role, "--name", name)
    merge(other, owner)
    return other


def projected(workspace, *options):
    out = workspace.write("") + "-out"
    workspace.run("project", "--out", out, *options)
    return files_under(workspace.folder / out)


def answers(result):
    return {key: value["answer"] for key, value in result.json.items() if isinstance(value, dict) and "answer" in value}


@contextmanager
def unscrupulous():
    """A program that signs whatever it is asked to."""
    with mock.patch.multiple(Commit, require=lambda *given: None, require_suited=lambda *given: None):
        yield


def conflict(workspace, *arguments):
    """Runs a git command that must stop at a conflict."""
    with pytest.raises(subprocess.CalledProcessError) as stopped:
        git(workspace, *arguments)
    assert b"CONFLICT" in stopped.value.stdout, stopped.value.stderr


def follow(workspace, advice, **commits):
    """Runs the commands that a message gives, with these commits for its own. Returns what the pull printed."""
    commands = re.findall("`(.*?)`", advice.partition("at the top of the repository")[2].partition("Only if")[0])
    for command in commands:
        program, *words = shlex.split(re.sub(r"\w*HEAD", lambda name: commits.get(name[0], name[0]), command))
        if program == "git":
            git(workspace, *words)
        else:
            pulled = workspace.run(*words, code=None)
    return pulled


class Job(Workspace):
    """A CI runner: a fresh clone and home, with a key's text in EVIDENCE_KEY."""

    def __init__(self, origin, name, secret):
        save(origin)
        super().__init__(origin.folder.parent / name)
        git(self, "clone", origin.folder, ".")
        self.secret = secret

    def run(self, *arguments, **options):
        with mock.patch.dict(os.environ, EVIDENCE_KEY=self.secret):
            return super().run(*arguments, **options)

    def writer(self):
        with mock.patch.dict(os.environ, EVIDENCE_KEY=self.secret):
            return super().writer()

    @property
    def origin(self):
        """Of the log that it opened last."""
        return opened_here(LedgerFolder(self.ledger))[0]


def key_elsewhere(owner, name):
    """A verifier key whose log is in the owner's ledger, and its secret's text, which is not in the owner's home."""
    made = owner.run("writer", "new", "--json", home=owner.folder.parent / f"home-of-{name}").json
    return made["key"], Path(made["private_key"]).read_text()


def delegate(owner, name="ci", role="operator"):
    """Lists a delegating key, and returns its secret."""
    key, secret = key_elsewhere(owner, name)
    owner.run("writer", "add", key, "--delegating", "--name", name, "--role", role)
    return secret


def submit(submitter, *names):
    """Hands a run of each candidate to a job. Returns each run's id, and its job's secret."""
    writer = submitter.writer()
    with writer.commit() as commit:
        history = full_scan(writer.folder).history
        entries = map(history.entry, names)
        starts = [RunStarted(candidate=each.candidate.id, plan=each.revision.id, mode="launched") for each in entries]
        submitted = jobs.submit(commit, starts)
    as_text = (Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return [(each.run, each.private.private_bytes(*as_text).decode()) for each in submitted]


def strip_body(workspace, origin, kind):
    """Of each event of this kind in that log, with no tombstone. The checkpoint still holds."""
    path = workspace.ledger / "logs" / origin / "000000000000.events"
    path.write_bytes(re.sub(rb'("kind":"%s"[^\t]*)\t.*' % kind.encode(), rb"\1", path.read_bytes()))
