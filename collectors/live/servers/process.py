"""A server that is started as a process on this machine."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from collectors.live.servers import gpus
from collectors.live.servers.allocation import require_allocated
from collectors.live.servers.launch_command import CommandLine
from collectors.live.servers.listeners import Instances, first_listener, listen_alone
from collectors.live.servers.orphan_lookup import note_leader
from collectors.live.servers.process_tree import MARK, ProcessTree
from collectors.live.servers.server import STOP_GRACE_S, Ending
from ledger.errors import InputError, LedgerError
from ledger.plan.plan import Candidate


def require_program(candidate: Candidate, folder: Path) -> None:
    program = CommandLine.of(candidate).command[0]
    path = os.pathsep.join(str(folder / entry) for entry in os.get_exec_path({**os.environ, **candidate.env}))
    if os.sep in program and not shutil.which(folder / program):
        raise InputError(f"command: {folder / program} is not an executable file")
    if os.sep not in program and not shutil.which(program, path=path):
        advice = "write each argument as an item of the list" if " " in program else "install it, or give its path"
        raise InputError(f"command: '{program}' is not on the PATH; {advice}")


class ProcessServer:
    mode: Literal["launched", "attached"] = "launched"

    def __init__(
        self, candidate: Candidate, plan_folder: Path, grace_s: float = STOP_GRACE_S, files: Sequence[bytes] = ()
    ) -> None:
        self._line = CommandLine.of(candidate)
        self.url = self._line.address.url
        self._folder = plan_folder.absolute()
        self._grace_s = grace_s
        self._added = {**candidate.env, "PYTHONUNBUFFERED": "1"}
        if devices := gpus.declared_gpus(candidate):
            self._added |= {gpus.VISIBLE: ",".join(map(str, devices)), gpus.ORDER: gpus.NVML_ORDER}
        self._environment = {**os.environ, **self._added}
        self._picked = gpus.set_in_command(self._line.command) + gpus.set_in_files(files)
        self._candidate = candidate
        self._process: subprocess.Popen[bytes] | None = None
        self._tree: ProcessTree | None = None
        self._instances = Instances()

    def describe(self) -> dict[str, JsonValue]:
        return {
            "kind": "process",
            "command": [*self._line.command],
            "env": {**self._added},
            "folder": str(self._folder),
            "url": self.url,
        }

    def prepare(self) -> None:
        require_program(self._candidate, self._folder)
        require_allocated("gpus", gpus.declared_gpus(self._candidate))
        require_allocated("env", gpus.visible_gpus(self._candidate.env) or [])
        for devices in gpus.set_in_command(self._line.command):
            require_allocated("command", devices)
        self._line.address.require_free()

    def trace(self) -> dict[str, str]:
        return {"kind": "process"}

    def start(self, run: str, log: Path) -> None:
        log = log.resolve()
        self._tree = ProcessTree(mark=log)  # all there is to go by if we are interrupted inside Popen
        try:
            with log.open("ab") as output:
                self._process = subprocess.Popen(
                    self._line.command,
                    cwd=self._folder,
                    env={**self._environment, MARK: str(log)},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
        except OSError as error:
            raise LedgerError(f"cannot start {self._line.command[0]}: {error.strerror}") from None
        self._tree = ProcessTree(self._process, log)
        note_leader(log, self._process.pid)

    def ended(self) -> Ending | None:
        if self._process is None or self._process.poll() is None:
            return None
        return Ending(exit_code=self._process.returncode)

    def instance(self) -> str | None:
        """That of the process which listens, since a wrapper script outlives the servers that it restarts."""
        members = self._tree.members() if self._tree else []
        return self._instances.of(first_listener(members, self._line.port) or members[0]) if members else None

    def owns_port(self) -> bool | None:
        return listen_alone(self._tree.members() if self._tree else [], self._line.address)

    def root_pid(self) -> int | None:
        return self._process.pid if self._process and self._process.poll() is None else None

    def container(self) -> None:
        return None

    def gpus(self) -> Sequence[int | str] | None:
        """Not known where a script picks its own, unless the plan lists them too."""
        declared = set(gpus.declared_gpus(self._candidate) or ())
        if any(not declared or not declared.issuperset(devices) for devices in self._picked):
            return None
        return gpus.visible_gpus(self._environment)

    def is_on_our_gpus(self) -> bool:
        return True

    def stop(self) -> Ending:
        if self._tree:
            self._tree.end(self._grace_s)
            self._tree = None
        return self.ended() or Ending()
