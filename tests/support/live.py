"""Plans that launch the stand-in server."""

import json
import sys
import time
from contextlib import suppress

import psutil

from tests.support.shared_data import REPOSITORY
from tests.support.workspace import MODEL, STARTED

SERVER = [sys.executable, str(REPOSITORY / "tests/support/services/stand_in_server.py")]
SCORING_SERVER = [sys.executable, str(REPOSITORY / "tests/support/services/scoring_server.py")]

DRIFT = """
[probes.outputs]
kind = "drift"
prompts = 8
tokens = 16
"""
CHAT = """
[probes.smoke]
kind = "chat"
repeat = 2
cases = [{ prompt = "Say: hello", equals = "hello" }]
"""
SMOKE = """
[gates.smoke]
after = ["started"]
require = ["smoke.passed == smoke.planned"]
"""
TASK = """
[probes.task]
kind = "task"
command = ["sh", "-c", "echo done > answer"]
oracle = ["grep", "-q", "done", "answer"]
"""
TASK_GATE = """
[gates.task]
after = ["started"]
require = ["task.passed == task.planned", "task.cold_ms <= 600000"]
"""


def live_plan(workspace, rest=STARTED + SMOKE + CHAT, options=(), candidate=""):
    command = [
        *SERVER,
        "--port",
        "{port}",
        "--model",
        "{model}",
        "--workspace",
        str(workspace.folder),
        *map(str, options),
    ]
    text = f'name = "trial"\n[candidates.a]\nmodel = "{MODEL}"\ncommand = {json.dumps(command)}\n{candidate}\n{rest}'
    return workspace.write(text, "plan.toml")


def drift_plan(workspace, rest=STARTED + DRIFT, **candidates):
    """The candidate `base`, and others that have it as their baseline: by name, their options of scoring_server.py."""
    text = 'name = "trial"\n'
    for name, options in {"base": (), **candidates}.items():
        command = [*SCORING_SERVER, "--port", "{port}", "--model", "{model}", "--label", name, *map(str, options)]
        text += f'[candidates.{name}]\nmodel = "{MODEL}"\ncommand = {json.dumps(command)}\n'
        text += "" if name == "base" else 'baseline = "base"\n'
    return workspace.write(text + rest, "plan.toml")


def servers_of(workspace):
    """The processes that were started from this workspace's plan, and their children, which all work in its folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(workspace.folder) and "from cli.main" not in " ".join(process.cmdline()):
                found.append(process)
    return [process for process in found if process != psutil.Process()]


def has_launched(workspace):
    """`servers_of` also finds a process that is still being executed, such as `evidence` itself."""
    with suppress(psutil.Error):
        return any(SERVER[1] in process.cmdline() for process in servers_of(workspace))
    return False


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
