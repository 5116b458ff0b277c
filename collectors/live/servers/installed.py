"""The version of the engine that a command would start, from its package's metadata. The engine is not imported."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from ledger.plan.engines import engine_named
from ledger.plan.plan import Candidate

_SECONDS = 10
_PYTHON = re.compile(r"python[\d.]*")
_PLAIN_OPTION = re.compile(r"-[BEIOPSsu]+")
_VERSION = re.compile(r"\d[\w.+!-]{0,99}")
# Where a checkout comes first on the path, the metadata is not that of the code which would run.
_ASK = """
import sys
if sys.path[0] == "":
    del sys.path[0]
    first = sys.argv[2:]
else:
    first = []
import importlib.metadata, importlib.util, os
sys.path[:0] = first
package, spec = importlib.metadata.distribution(sys.argv[1]), importlib.util.find_spec(sys.argv[1])
if not (spec and spec.origin) or os.path.samefile(spec.origin, package.locate_file(sys.argv[1] + "/__init__.py")):
    print(package.version)
"""


def installed_version(candidate: Candidate, plan_folder: Path) -> str | None:
    """None unless the command is the engine's console script or `python -m` with one of its modules."""
    if candidate.image or not candidate.command:
        return None
    package, folder = engine_named(candidate.engine).program, plan_folder.absolute()
    environment = {**os.environ, **candidate.env}
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if found := _python_of(candidate.command, package, folder, environment):
            python, first_on_path = found
            printed = subprocess.check_output(
                [*python, "-c", _ASK, package, str(first_on_path)],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_SECONDS,
            )
            return version if _VERSION.fullmatch(version := printed.decode().strip()) else None
    return None


def _python_of(
    command: list[str], package: str, folder: Path, environment: dict[str, str]
) -> tuple[list[str], Path] | None:
    """The interpreter with its options, and the folder in which it would look for modules first."""
    program, first_on_path = command[0], folder
    if Path(program).name == package:
        path = os.pathsep.join(str(folder / entry) for entry in os.get_exec_path(environment))
        if not (script := shutil.which(folder / program if os.sep in program else program, path=path)):
            return None
        with Path(script).open("rb") as stream:
            line = os.fsdecode(stream.readline(4096))
        python = line.removeprefix("#!").removeprefix("/usr/bin/env ").split() if line.startswith("#!") else []
        first_on_path = Path(script).resolve().parent
    else:
        at = command.index("-m") if "-m" in command[:-1] else 0
        python = command[:at] if at and command[at + 1].partition(".")[0] == package else []
    is_plain = python and _PYTHON.fullmatch(Path(python[0]).name) and all(map(_PLAIN_OPTION.fullmatch, python[1:]))
    return (python, first_on_path) if is_plain else None
