"""The manual's recipe for git history, run as it is printed."""

import gzip
import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.pages import blocks
from tests.support.shared_data import REPOSITORY
from tests.support.team import git, join, merge, save
from tests.support.workspace import COMMAND, Workspace, failed_log, files_under, good_log

SECRET = "quince-orchard-7731"
SCRIPT = REPOSITORY / "examples/scrub_history.py"


def shell(workspace, script):
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    environment = {**os.environ, **identity, "EVIDENCE_HOME": str(workspace.home), "PYTHONPATH": str(REPOSITORY)}
    programs = f'evidence() {{ {shlex.join(COMMAND)} "$@"; }}; python() {{ {shlex.quote(sys.executable)} "$@"; }}\n'
    return subprocess.run(
        ["sh", "-ec", programs + script], cwd=workspace.folder, env=environment, capture_output=True, text=True
    )


def test_the_secret_leaves_every_commit_and_the_ledger_stays_whole_and_current(workspace, tmp_path):
    workspace.plan()
    other = join(workspace, "bench")
    git(workspace, "tag", "-a", "-m", "data 5\nblob", "before")
    workspace.collect(log=f"{SECRET}\n{good_log()}", score={"value": 12})
    packed = gzip.compress(SECRET.encode() * 9)
    [digest] = workspace.run("put", workspace.write(packed, "a file.gz"), "--json").json["objects"]
    git(workspace, "add", "a file.gz")
    save(workspace)
    git(workspace, "rm", "a file.gz")
    other.run("append", stdin=json.dumps({"kind": "x.note", "body": {"token": SECRET}}))
    save(other)
    other.collect(log=failed_log())
    merge(workspace, other)
    workspace.run("verify", "--pin", tmp_path / "seen.pin")
    (tmp_path / "secret.txt").write_text(f"{SECRET}\n")
    shutil.copy(SCRIPT, workspace.folder)

    recipe = blocks(REPOSITORY / "docs/redaction.md", "sh")[-1]
    done = shell(workspace, recipe)
    assert (done.returncode, "No file or commit in it holds the text" in done.stdout) == (0, True), done
    everything = "git -C {} cat-file --batch-all-objects --batch | grep -a -c -F -f ../secret.txt"
    before, after = (int(shell(workspace, everything.format(each)).stdout) for each in (".", "../clean.git"))
    assert (before > 1, after) == (True, 0)

    clean = Workspace(tmp_path)
    clean.folder, clean.ledger = tmp_path / "clean", tmp_path / "clean/evidence"
    assert files_under(clean.ledger) == files_under(workspace.ledger)
    assert shell(clean, "git rev-list --count HEAD").stdout == shell(workspace, "git rev-list --count HEAD").stdout
    names = shell(clean, "git log --all --format= --name-only").stdout
    assert ("a file.gz" in names, digest[-62:] in names, "checkpoint" in names) == (False, False, True)
    assert clean.run("verify", "--deep", "--pin", tmp_path / "seen.pin", "--json").json["notes"] == []
    assert (clean.verdict(), clean.run("gates", code=1).err) == ("rejected", "")
    clean.run("bundle", "a", "--out", "a.zip")
    git(clean, "checkout", "--force", "before")
    clean.run("verify", "--trust", workspace.owner)


@pytest.mark.parametrize("state", ["redacted nothing", "commit evidence first", "exists", "shallow", "would be lost"])
def test_it_refuses_where_the_new_history_would_mislead(workspace, tmp_path, state):
    [digest] = workspace.run("put", workspace.write(SECRET, "secret.txt"), "--json").json["objects"]
    save(workspace)
    if state == "would be lost":
        git(workspace, "add", "secret.txt")
    if state != "redacted nothing":
        workspace.run("redact", digest, "--reason", "a leak", "--yes")
    if state in ("exists", "shallow", "would be lost"):
        save(workspace)
    secret = workspace.folder / "secret.txt"
    first = (
        f"git clone -q --depth 1 file://{workspace.folder} ../shallow; cd ../shallow\n" if state == "shallow" else ""
    )
    done = shell(workspace, f"{first}python {SCRIPT} evidence {'.' if state == 'exists' else '../clean.git'} {secret}")
    assert (done.returncode, state in done.stderr, (tmp_path / "clean.git").exists()) == (1, True, False)


def test_it_names_what_still_holds_the_text_however_that_was_saved(workspace, tmp_path):
    workspace.plan()
    workspace.collect(log=f"{SECRET}\n{good_log()}")
    workspace.run("bundle", "a", "--out", "a.zip")
    save(workspace)
    git(workspace, "add", "a.zip", workspace.write(f"TOKEN={SECRET}\n", "notes.env"))
    (tmp_path / "secret.txt").write_bytes(f"{SECRET} \r\n".encode())
    shutil.copy(SCRIPT, workspace.folder)
    done = shell(workspace, blocks(REPOSITORY / "docs/redaction.md", "sh")[-1])
    assert (done.returncode, SECRET in done.stdout + done.stderr) == (1, False)
    assert done.stderr.endswith("a.zip: it holds the text\nnotes.env: it holds the text\n")
