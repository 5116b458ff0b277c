"""What an auditor is handed, and jobs that write under a shared secret."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tests.support.team import answers
from tests.support.workspace import CANDIDATE, good_log

TWO = f"{CANDIDATE}\n[candidates.b]\n{CANDIDATE}settings.variant = 2\n"


def qualify(workspace, start=0, candidate="a"):
    return workspace.collect(candidate=candidate, log=good_log(start), score={"value": 12 + start})


def copied(workspace, name):
    return shutil.copytree(workspace.ledger, workspace.folder.parent / name)


def audit(workspace, *arguments, code=0):
    """`verify` by a stranger who has the owner's key. Returns the answers, and all their details as one text."""
    options = ("--trust", workspace.owner, "--json")
    result = workspace.run("verify", *arguments, *options, code=code, home=workspace.folder.parent / "auditor")
    details = [detail for question in answers(result) for detail in result.json[question]["details"]]
    return answers(result), "\n".join([*details, *result.json["notes"]])


def listed_secret(workspace, name, *options):
    """Lists a new key, and returns its private half."""
    made = workspace.run("writer", "new", "--json", home=workspace.folder.parent / f"home-of-{name}").json
    workspace.run("writer", "add", made["key"], "--name", name, *options)
    return Path(made["private_key"]).read_text()


@contextmanager
def holding(workspace, secret, name="job"):
    """The workspace's commands run with this key alone, on a machine that has never seen the ledger."""
    home = workspace.folder.parent / f"machine-of-{name}"
    with mock.patch.dict(os.environ, EVIDENCE_KEY=secret), mock.patch.object(workspace, "home", home):
        yield
