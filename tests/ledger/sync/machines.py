"""Machines that share a ledger through a remote."""

import json

from tests.support.workspace import Desk, files_under

MARKER = "a-customers-private-words"


def note(desk, *texts):
    """Returns the last event's id."""
    desk.run("append", stdin="".join(json.dumps({"kind": "x.note", "body": {"text": text}}) + "\n" for text in texts))
    return next(event["id"] for event in desk.events("x.note") if texts[-1] in json.dumps(event))


def put(desk, content):
    before = set(files_under(desk.ledger))
    desk.run("put", desk.write(content))
    [name] = [name for name in set(files_under(desk.ledger)) - before if name.startswith("objects/")]
    return "blake3:" + name.removeprefix("objects/").replace("/", "")


def redact(desk, what):
    desk.run("redact", what, "--reason", "a leak", "--yes")


def copy_of(owner, url, name):
    other = Desk(owner.folder.parent / name)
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


def sync(url, *desks):
    for command in ("push", "pull"):
        for desk in desks:
            desk.run(command, url)


def verifies(owner, path):
    return owner.run("verify", path, "--trust", owner.owner)


def holding_the_marker(root):
    """In ledgers, remotes and homes, temporary files included. What a user typed in lies beside a ledger."""
    paths = (path for path in root.rglob("*") if path.is_file() and path.parent.name != "desk")
    return [path for path in paths if MARKER.encode() in path.read_bytes()]
