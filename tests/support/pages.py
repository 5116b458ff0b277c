"""The commands that a page of the manual shows, and what it says they print."""

import os
import re
import shlex
from typing import NamedTuple

from tests.support.shared_data import REPOSITORY
from tests.support.workspace import COMMAND

EVIDENCE = f'PYTHONPATH={shlex.quote(str(REPOSITORY))} exec {shlex.join(COMMAND)} "$@"'


class Step(NamedTuple):
    command: str
    code: int
    shown: str


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def steps_of(session):
    """A command follows `$ `, and may end in `# exits N`."""
    found = re.findall(r"^\$ ((?:.*\\\n)*.*?)(?: +# exits (\d).*)?\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE)
    return [Step(command, int(code or 0), shown) for command, code, shown in found]


def as_pattern(shown):
    """In a page's output, `...` stands for any text within a line, or alone for any number of lines."""
    lines = (".*".join(map(re.escape, line.split("..."))) + "\n" for line in shown.splitlines())
    return "".join("(?:.*\n)*?" if line == ".*\n" else line for line in lines)


def on_path(folder, monkeypatch, name="evidence", script=EVIDENCE):
    (program := folder / "bin" / name).parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
