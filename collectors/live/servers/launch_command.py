"""A candidate's command with its placeholders filled in, and the address that it will listen at."""

import os
import re
from dataclasses import dataclass
from typing import Self

from collectors.live.servers.address import Address, free_port
from ledger.errors import InputError
from ledger.plan import shell
from ledger.plan.command_line import PLACEHOLDER, server_options
from ledger.plan.containers import LOOPBACK
from ledger.plan.engines import engine_named
from ledger.plan.plan import Candidate
from ledger.plan.server_address import host_in, port_in

REACHED_AT = {"0.0.0.0": LOOPBACK, "::": "::1"}


@dataclass(frozen=True)
class CommandLine:
    entrypoint: list[str]
    command: list[str]
    port: int
    host: str | None
    """What the command tells the server to bind, if it says."""

    @classmethod
    def of(cls, candidate: Candidate) -> Self:
        port = fixed_port(candidate) or free_port()
        values = {"model": candidate.model, "revision": candidate.revision or "", "port": str(port)}

        def filled(words: list[str]) -> list[str]:
            return [PLACEHOLDER.sub(lambda match: values[match[1]], word) for word in words]

        host = host_in(candidate) or _from_variables(candidate, "host")
        return cls(filled(candidate.entrypoint), filled(candidate.command), port, host)

    @property
    def address(self) -> Address:
        """Where it answers when it shares this machine's network."""
        return Address(REACHED_AT.get(self.host, self.host) if self.host else LOOPBACK, self.port)


def check_command(candidate: Candidate) -> None:
    for key, words in (("entrypoint", candidate.entrypoint), ("command", candidate.command)):
        if any("\0" in word for word in words):
            raise InputError(f"{key}: an argument cannot hold a NUL character")
        if candidate.revision is None and any("{revision}" in word for word in words):
            raise InputError(f"{key}: it has {{revision}}, but the candidate has none; add `revision`")
    for name, value in candidate.env.items():
        if not name or "=" in name or "\0" in name + value:
            raise InputError(f"env: {name!r} cannot be set; a name has no '=', and neither it nor its value a NUL")
    fixed_port(candidate)


def own_port(candidate: Candidate) -> str | None:
    """The digits of the port that the server is told to listen on."""
    port = port_in(candidate) or _from_variables(candidate, "port")
    return port if port and port.isascii() and port.isdigit() else None


def _from_variables(candidate: Candidate, option: str) -> str | None:
    """What the shell will make of `--port $PORT`, where the script or the environment says."""
    if "$" not in (word := str(server_options(candidate).own.get(option))):
        return None
    variables = candidate.env if candidate.image else {**os.environ, **candidate.env}
    for words in shell.programs(candidate.whole_command):
        variables = shell.assigned(words, variables)
    return value if re.fullmatch(r"[\w.:-]+", value := shell.expanded(word, variables)) else None


def fixed_port(candidate: Candidate) -> int | None:
    """None where any free port will do."""
    if candidate.port or any("{port}" in word for word in candidate.whole_command):
        return candidate.port
    if own := own_port(candidate):
        if len(own) > 5 or not 1 <= int(own) <= 65535:
            raise InputError("command: --port must be from 1 to 65535; write {port} to have a free one chosen")
        return int(own)
    if not (usual := engine_named(candidate.engine).port):
        raise InputError(f"port: {candidate.engine} has no known default; add `port`, or put {{port}} in the command")
    return usual
