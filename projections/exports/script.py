"""A launch as a POSIX shell script."""

import re
import shlex
from collections.abc import Iterator, Sequence

from ledger.events.facts import MASK
from projections.exports.launch import Launch, sealed
from projections.exports.variables import required, spelled

_DOCKER_FLAGS = {
    **{key: f"--{key.replace('_', '-')}" for key in ("network", "shm_size", "ipc", "runtime")},
    **{key: f"--{key.replace('_', '-')}" for key in ("group_add", "cap_add", "security_opt")},
    "memory_limit": "--memory",
    "ulimits": "--ulimit",
    "devices": "--device",
}


def as_script(launch: Launch) -> str:
    lines = [
        f"if grep -qs {shlex.quote(re.escape(MASK))} {_quoted(_absolute(path))}; then "
        f"printf '%s lacks its credentials\\n' {shlex.quote(path)} >&2; exit 2; fi"
        for path in launch.masked_files
    ]
    environment = launch.environment
    if launch.candidate.image:
        # A credential that is only named does not show in the list of processes.
        exported = {name: value for name, value in environment.items() if value == required(name)}
        parts = [["docker", "run", "--rm"], *_docker_options(launch), [launch.candidate.image]]
        parts += _by_flag([*launch.entrypoint[1:], *launch.command])
    else:
        exported = {name: value for name, value in environment.items() if name.isascii() and name.isidentifier()}
        odd = [f"{name}={value}" for name, value in environment.items() if name not in exported]
        parts = _by_flag(["env", "--", *odd, *launch.command] if odd else launch.command)
    lines += [f"export {name}={_quoted(value)}" for name, value in exported.items()]
    lines.append("exec " + " \\\n  ".join(" ".join(map(_quoted, part)) for part in parts))
    return sealed([launch], "\n".join(lines) + "\n", "#!/bin/sh\n")


def _docker_options(launch: Launch) -> Iterator[list[str]]:
    candidate = launch.candidate
    if gpus := candidate.gpus:
        yield ["--gpus", "all" if gpus == "all" else f'"device={",".join(map(str, gpus))}"']  # Docker reads it as CSV
    for key, flag in _DOCKER_FLAGS.items():
        given = getattr(candidate, key) or []
        yield from ([flag, value.strip()] for value in ([given] if isinstance(given, str) else given))
    yield from (["--publish", port] for port in launch.published)
    for source, rest in launch.volumes:
        yield ["--volume", f"{_absolute(source)}:{rest}"]
    yield from (["--env-file", _absolute(path)] for path in candidate.env_file)
    for name, value in launch.environment.items():
        yield ["--env", name if value == required(name) else f"{name}={value}"]
    yield from (["--entrypoint", program] for program in launch.entrypoint[:1])


def _absolute(path: str) -> str:
    return re.sub(r"^~(?=/|$)", "\0HOME\0", re.sub(r"^\.(?=/)", "\0PWD\0", path))


def _by_flag(words: Sequence[str]) -> list[list[str]]:
    parts: list[list[str]] = []
    for word in words:
        if not parts or re.match(r"--\w", word):
            parts.append([])
        parts[-1].append(word)
    return parts


def _quoted(word: str) -> str:
    return spelled(word, shlex.quote, '"${%s}"') or "''"
