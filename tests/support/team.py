"""Several machines that share one ledger through git."""

import subprocess
from contextlib import contextmanager
from unittest import mock

from ledger.write.commit import Commit
from tests.support.workspace import Desk, files_under


def git(desk, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *map(str, arguments)], cwd=desk.folder, check=True, capture_output=True)


def save(desk):
    git(desk, "init", "--initial-branch=main")
    git(desk, "add", "evidence")
    git(desk, "commit", "--allow-empty", "-m", "Record")


def merge(desk, *others):
    """Fails on a conflict."""
    save(desk)
    for other in others:
        save(other)
        git(desk, "pull", "--no-rebase", "--no-edit", other.folder, "main")


def clone(desk, name):
    save(desk)
    other = Desk(desk.folder.parent / name)
    git(other, "clone", desk.folder, ".")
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


def projected(desk, *options):
    out = desk.write("") + "-out"
    desk.run("project", "--out", out, *options)
    return files_under(desk.folder / out)


def answers(result):
    return {key: value["answer"] for key, value in result.json.items() if isinstance(value, dict) and "answer" in value}


@contextmanager
def unscrupulous():
    """A program that signs whatever it is asked to."""
    with mock.patch.object(Commit, "require", lambda *given: None):
        yield
