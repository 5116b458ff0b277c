"""The keys of a candidate that runs in a container, from a `docker run` line or for a Compose service."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from collectors.privacy.credentials import is_secret_name
from evidence_ledger.record.drafts.draft import Draft, Table
from evidence_ledger.record.drafts.servers import Folders
from ledger.errors import InputError
from ledger.plan.containers import PORT, VOLUME_NAME, check_container
from ledger.plan.plan import Candidate

_SHORT = {"-e": "--env", "-v": "--volume", "-p": "--publish", "-m": "--memory", "-l": "--label", "-w": "--workdir"}
_SWITCHES = (
    *(
        "--detach",
        "--interactive",
        "--tty",
        "--rm",
        "--privileged",
        "--init",
        "--read-only",
        "--publish-all",
        "--quiet",
    ),
    *("--no-healthcheck", "--oom-kill-disable", "--sig-proxy", "--disable-content-trust", "--use-api-socket"),
    *("--replace", "--help", "-d", "-i", "-t", "-P", "-q"),
)
# A run starts and removes a container of its own.
_NO_SETUP = ("--detach", "--interactive", "--tty", "--rm", "--name", "--quiet", "--replace", "-d", "-i", "-t", "-q")
_KEYS = {
    **{f"--{key.replace('_', '-')}": key for key in ("network", "shm_size", "ipc", "runtime", "env_file")},
    **{f"--{key.replace('_', '-')}": key for key in ("group_add", "cap_add", "security_opt")},
    **{"--net": "network", "--memory": "memory_limit", "--ulimit": "ulimits", "--device": "devices"},
    "--volume": "volumes",
}


class Container:
    def __init__(self, draft: Draft, folders: Folders, variables: Mapping[str, str], place: str = "") -> None:
        """`variables` are those that the user gives beside the shell's own."""
        self.table: Table = {"env": {}}
        self._draft, self._folders, self._place = draft, folders, place
        self._variables = variables
        self._ports: list[str] = []

    def leave_out(self, what: str) -> None:
        self._draft.left_out.append(self._place + what)

    def set(self, key: str, value: str, spelled: str) -> None:
        """A value that a plan would refuse is left out."""
        if key == "env_file":
            value = self._folders.rebased(value)
        elif key == "volumes":
            source, colon, rest = value.partition(":")
            source = source if VOLUME_NAME.fullmatch(source) else self._folders.rebased(source)
            value = source + colon + re.sub(r"[:,](?:cached|delegated|consistent)$", "", rest)
        is_list = Candidate.model_fields[key].default == []
        with suppress(InputError, ValueError):
            check_container(Candidate.model_validate({"model": "-", "image": "a", key: [value] if is_list else value}))
            self.table[key] = [*self.table.get(key, []), value] if is_list else value
            return
        self.leave_out(f"a value of {spelled} that a plan's `{key}` does not take")

    def variable(self, name: str, value: str | None) -> None:
        """Without a value, it has the user's own. A server's key that is not set yet is demanded when it starts."""
        value = self._variables.get(name) if value is None else value
        if value is None and is_secret_name(name) and (name in os.environ or is_servers_key(name)):
            value = f"${{{name}}}"
        if value is None and name not in os.environ:
            self.leave_out(f"the variable {name}, which is not set")
        else:
            self.table["env"][name] = os.environ[name] if value is None else value

    def mount(self, kind: str, source: str, target: str, is_read_only: bool, spelled: str) -> None:
        if kind not in ("bind", "volume"):
            self.leave_out(f"{spelled} of the type {kind}")
            return
        source = f"./{source}" if kind == "bind" and VOLUME_NAME.fullmatch(source) else source
        self.set("volumes", f"{source}:{target}{':ro' if is_read_only else ''}", spelled)

    def gpus(self, ids: Sequence[str], number: str) -> None:
        """Of a number of GPUs, Docker takes the first."""
        if ids:
            self.table["gpus"] = [int(each) if each.isdecimal() else each for each in ids]
        else:
            self.table["gpus"] = list(range(int(number))) if re.fullmatch(r"[0-9]{1,3}", number) else "all"

    def publish(self, mapping: str) -> None:
        self._ports.append(mapping)

    def finished(self, image: str, entrypoint: list[str] | None, command: list[str]) -> Table:
        """A run publishes the server's port itself, to this machine alone."""
        inner = [int(found["inner"]) if (found := PORT.fullmatch(each)) else 0 for each in self._ports]
        if len(inner) > 1:
            self.leave_out("the published ports other than the server's")
        elif inner and inner[0]:
            self.table["port"] = inner[0]
        if entrypoint == []:  # which takes the image's own away, as a plan's empty list does not
            entrypoint, command = command[:1], command[1:]
        return self.table | {"image": image, "entrypoint": entrypoint or [], "command": command}


def is_servers_key(name: str) -> bool:
    return name.endswith("API_KEY")


def from_docker_run(arguments: Sequence[str], draft: Draft, folders: Folders, variables: Mapping[str, str]) -> Table:
    """`arguments` are those after `run`."""
    container, rest, entrypoint = Container(draft, folders, variables), list(arguments), None
    for flag, value in _options(rest):
        parts = dict(each.partition("=")[::2] for each in value.split(","))
        if flag in _KEYS and value:
            container.set(_KEYS[flag], value, flag)
        elif flag == "--entrypoint":
            entrypoint = [value] if value else []
        elif flag == "--env":
            name, equals, given = value.partition("=")
            container.variable(name, given if equals else None)
        elif flag == "--publish":
            container.publish(value)
        elif flag == "--gpus":
            ids = re.search(r"device=([^=\"']+?)(?:,\w+=|[\"']|$)", value)
            number = parts.get("count") or value.partition(",")[0]
            container.gpus(ids[1].split(",") if ids and ids[1] != "all" else [], number)
        elif flag == "--mount":
            source, target = (
                next(filter(None, map(parts.get, keys)), "")
                for keys in (("source", "src"), ("target", "dst", "destination"))
            )
            is_read_only = any(parts.get(key, "0") in ("", "1", "true") for key in ("readonly", "ro"))
            container.mount(parts.get("type", "volume"), source, target, is_read_only, flag)
        elif flag not in _NO_SETUP:
            container.leave_out(f"docker's {flag}")
    if not rest:
        raise InputError("the `docker run` line names no image")
    return container.finished(rest[0], entrypoint, rest[1:])


def _options(rest: list[str]) -> Iterator[tuple[str, str]]:
    """Takes them off the front of the list, up to the image."""
    while rest and rest[0].startswith("-"):
        word = rest.pop(0)
        flag, equals, value = word.partition("=") if word.startswith("--") else (word[:2], word[2:], word[2:])
        if flag == "--":
            return
        if flag in _SWITCHES and not word.startswith("--") and value[:1].isalpha():
            rest.insert(0, f"-{value}")
        elif flag not in _SWITCHES and not equals:
            value = rest.pop(0) if rest else ""
        yield _SHORT.get(flag, flag), value if word.startswith("--") else value.removeprefix("=")
