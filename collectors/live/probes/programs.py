"""Running a user's program against the server, and leaving nothing of it behind."""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from collectors.live.probes.cleaning import clean_tail
from collectors.live.probes.target import Target
from collectors.privacy.credentials import is_secret_name, secrets_in_command
from ledger.errors import InputError

NO_KEY = "none"  # OpenAI's clients refuse to start without one

_NOT_STARTED = 127  # as a shell reports it
_GRACE_S = 2
_READ_BYTES = 2**17


@dataclass(frozen=True)
class ProgramExit:
    code: int | None
    """None if it ran out of time; minus the signal's number if one ended it."""
    at: float


def check_command(key: str, command: Sequence[str]) -> None:
    if not command[0].strip():
        raise InputError(f"{key}: its first word, the program, is empty")
    if any("\0" in word for word in command):
        raise InputError(f"{key}: it has a NUL character, which no program can be given")


def require_installed(key: str, command: Sequence[str]) -> None:
    """A relative path is left alone: it leads into the probe's own folder, where a task may put its oracle."""
    program = command[0]
    if (os.sep not in program or Path(program).is_absolute()) and not shutil.which(program):
        raise InputError(f"{key}: '{program}' is not a program on this machine; install it, or give its full path")


def run(command: Sequence[str], folder: Path, target: Target, timeout_s: float, stderr: IO[bytes]) -> ProgramExit:
    from collectors.live.servers.process_tree import MARK, end_tree

    with target.interruption.deferred():  # a signal inside Popen, or while the tree is ended, would leave it running
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=_environment(target, folder) | {MARK: str(target.mark)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            os.write(stderr.fileno(), f"cannot start the program: {error}\n".encode(errors="replace"))
            return ProgramExit(_NOT_STARTED, time.monotonic())
        try:
            with target.interruption.allowed():
                return ProgramExit(process.wait(timeout_s), time.monotonic())
        except subprocess.TimeoutExpired:
            return ProgramExit(None, time.monotonic())
        finally:
            end_tree(process, _GRACE_S, target.mark)


def tail_of(stderr: IO[bytes], target: Target, *commands: Sequence[str]) -> str:
    start = stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _READ_BYTES))
    text = stderr.read(_READ_BYTES).decode(errors="replace")
    if start:  # the first word may be the rest of a credential
        text = "".join(text.split(maxsplit=1)[1:])
    inherited = [value for name, value in os.environ.items() if is_secret_name(name)]
    return clean_tail(text, target, [*inherited, *(secret for each in commands for secret in secrets_in_command(each))])


def _environment(target: Target, folder: Path) -> dict[str, str]:
    """The user's own, less whatever could lead a client to OpenAI or through a proxy instead of to the server."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    exempt = inherited.get("no_proxy") or inherited.get("NO_PROXY")
    direct = exempt if exempt == "*" else ",".join(filter(None, (exempt, urlsplit(target.url).hostname)))
    return inherited | {
        "OPENAI_BASE_URL": f"{target.url}/v1",
        "OPENAI_API_KEY": target.api_key or NO_KEY,
        "OPENAI_MODEL": target.model,
        "EVIDENCE_PLAN_DIR": str(target.plan_folder.absolute()),
        "PWD": str(folder.absolute()),
        "no_proxy": direct,
        "NO_PROXY": direct,
    }
