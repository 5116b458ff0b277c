"""Folders that cannot be written to."""

import os
import shutil
import subprocess

import pytest

from tests.support.shared_data import REPOSITORY
from tests.support.workspace import COMMAND


def read_only(*folders):
    """The start of a command that finds these folders unwritable, even for root, whom mode bits do not stop."""
    mounts = "".join(f'mount --bind -o ro "${n}" "${n}" && ' for n in range(1, len(folders) + 1))
    start = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{mounts}shift {len(folders)} && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*start, *folders, "true"], capture_output=True).returncode:
        if os.geteuid() == 0:
            pytest.skip("root can write anywhere, and no read-only mount can be made here")
        subprocess.run(["chmod", "-R", "a-w", *folders], check=True)
        return []
    return [*start, *folders]


def run_read_only(workspace, *arguments, code=0):
    """Runs a command that can write to neither the ledger nor the home. Returns what it says on standard error."""
    command = [*read_only(workspace.ledger, workspace.home), *COMMAND, *arguments]
    variables = os.environ | {"EVIDENCE_HOME": str(workspace.home), "PYTHONPATH": str(REPOSITORY)}
    done = subprocess.run(command, cwd=workspace.folder, env=variables, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stderr
