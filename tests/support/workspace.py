"""The command line as an operator uses it, and variations of the recorded logs."""

import io
import json
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from cli import main
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.write.writer import Writer
from tests.support.shared_data import FIXTURES, REPOSITORY

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
SNAPSHOT = f"/cache/huggingface/hub/models--HuggingFaceTB--SmolLM2-135M-Instruct/snapshots/{REVISION}"
COMMAND = [sys.executable, "-c", "from cli.main import main; main()"]

CANDIDATE = f'model = "{MODEL}"\n'
SCORE = """
[sources.score]
format = "json"
facts.value = { path = "$.value" }
facts.model = { path = "$.model" }
"""
STARTED = """
[gates.started]
require = ["engine.outcome == 'ready'"]
"""
GOOD_SCORE = """
[gates.good]
after = ["started"]
require = ["score.value >= 10"]
"""


def plan_text(gates=STARTED + GOOD_SCORE, candidate=CANDIDATE, name="trial", top=""):
    return f'name = "{name}"\n{top}\n[candidates.a]\n{candidate}\n{SCORE}\n{gates}'


def good_log(start=0):
    """The recorded good start. Each number gives another start of the same setup."""
    return _another_start("cache-256m.log", start)


def failed_log(start=0):
    return _another_start("cache-8m.log", start)


def cut_log(start=0):
    """A good start whose log stops after the cache's size, and before the server is ready."""
    text = good_log(start)
    return text[: text.index("\n", text.index("KV cache size:")) + 1]


def _another_start(name, start):
    return (FIXTURES / name).read_bytes().decode().replace(" 12-25 ", f" 11-{start + 1:02} ")


def files_under(folder):
    """Every file's bytes, without what is disposable."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        name: path.read_bytes()
        for path in paths
        if not (name := path.relative_to(folder).as_posix()).startswith("tmp/")
    }


@dataclass
class Result:
    code: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        return json.loads(self.raw)


class Workspace:
    def __init__(self, folder):
        self.folder = folder / "workspace"
        self.home = folder / "home"
        self.ledger = self.folder / "evidence"
        self.folder.mkdir(parents=True, exist_ok=True)
        self._files = 0

    def run(self, *arguments, code=0, stdin="", home=None):
        """Runs a command in this process, and checks its exit code unless `code` is None."""
        out, err, given = (io.TextIOWrapper(io.BytesIO(data), encoding="utf-8") for data in (b"", b"", stdin.encode()))
        with (
            chdir(self.folder),
            pytest.MonkeyPatch.context() as patched,
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            patched.setenv("EVIDENCE_HOME", str(home or self.home))
            patched.setattr(sys, "stdin", given)
            returned = main.run([str(argument) for argument in arguments])
            out.flush()
            err.flush()
        result = Result(returned, out.buffer.getvalue(), err.buffer.getvalue().decode())
        assert code in (None, result.code), f"exit {result.code}\n{result.raw.decode(errors='replace')}{result.err}"
        return result

    def start(self, *arguments, env=None, **options):
        """Starts a command in a process of its own."""
        environment = {**os.environ, "EVIDENCE_HOME": str(self.home), "PYTHONPATH": str(REPOSITORY), **(env or {})}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        return subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=self.folder, env=environment, **options)

    def refused(self, *arguments, **options):
        """Checks for exit 2, one line, and a ledger that is as it was. Returns the line."""
        before = files_under(self.ledger)
        result = self.run(*arguments, code=2, **options)
        assert (result.out, result.err.count("\n")) == ("", 1), result
        assert files_under(self.ledger) == before
        return result.err

    def write(self, content, name=None):
        """Saves text, bytes or a JSON value, and returns the file's name."""
        self._files += 1
        name = name or f"file-{self._files}"
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (self.folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return name

    def plan(self, *arguments, **keys):
        return self.run("plan", self.write(plan_text(*arguments, **keys), "plan.toml"))

    def collect(self, *options, candidate="a", **contents):
        """Returns the run's id."""
        files = [f"{role}={self.write(content)}" for role, content in contents.items()]
        return self.run("collect", candidate, *files, *options, "--json").json["run"]

    def retract(self, run, reason="a mistake"):
        self.run("retract", run, "--reason", reason)

    def candidate(self, name="a"):
        [candidate] = self.run("gates", name, "--json", code=None).json["candidates"].values()
        return candidate

    def states(self, name="a"):
        return {gate: held["state"] for gate, held in self.candidate(name)["gates"].items()}

    def verdict(self, name="a"):
        return self.candidate(name)["verdict"]

    def events(self, kind="*"):
        return self.run("log", "--kind", kind, "--json").json["events"]

    def writer(self):
        return Writer(LedgerFolder(self.ledger), Home(self.home))

    @property
    def owner(self):
        return str(LedgerFolder(self.ledger).founder)

    @property
    def log_folder(self):
        return self.ledger / "logs" / LedgerFolder(self.ledger).founder.name

    @property
    def segment(self):
        return self.log_folder / "000000000000.events"

    def object_path(self, digest):
        name = digest.removeprefix("blake3:")
        return self.ledger / "objects" / name[:2] / name[2:]
