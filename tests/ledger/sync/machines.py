"""Machines that share a ledger through a remote."""

import json

from tests.support.workspace import Workspace, files_under

MARKER = "a-customers-private-words"


def note(workspace, *texts):
    """Returns the last event's id."""
    workspace.run(
        "append", stdin="".join(json.dumps({"kind": "x.note", "body": {"text": text}}) + "\n" for text in texts)
    )
    return next(event["id"] for event in workspace.events("x.note") if texts[-1] in json.dumps(event))


def put(workspace, content):
    before = set(files_under(workspace.ledger))
    workspace.run("put", workspace.write(content))
    [name] = [name for name in set(files_under(workspace.ledger)) - before if name.startswith("objects/")]
    return "blake3:" + name.removeprefix("objects/").replace("/", "")


def redact(workspace, what):
    workspace.run("redact", what, "--reason", "a leak", "--yes")


def copy_of(owner, url, name):
    other = Workspace(owner.folder.parent / name)
    other.run("pull", url, "--trust", owner.owner)
    return other


def enlist(owner, url, name, role="operator"):
    owner.run("push", url)
    other = copy_of(owner, url, name)
    made = other.run("writer", "new", "--json").json
    other.origin = made["log"]
    other.run("push", url)
    owner.run("pull", url)
    owner.run("writer", "add", made["key"], "--role", role, "--name", name)
    owner.run("push", url)
    other.run("pull", url)
    return other


def sync(url, *workspaces):
    for command in ("push", "pull"):
        for workspace in workspaces:
            workspace.run(command, url)


def verifies(owner, path):
    return owner.run("verify", path, "--trust", owner.owner)


def holding_the_marker(root):
    """In ledgers, remotes and homes, temporary files included. What a user typed in lies beside a ledger."""
    paths = (path for path in root.rglob("*") if path.is_file() and path.parent.name != "workspace")
    return [path for path in paths if MARKER.encode() in path.read_bytes()]
