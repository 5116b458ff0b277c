"""The services of a Compose file that start an engine."""

import io
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from collectors import text
from collectors.live.servers.docker.env_files import variables_in_files
from collectors.parsers.plans.matrix import texts_in
from collectors.privacy.credentials import is_secret_name
from evidence_ledger.record.drafts import servers
from evidence_ledger.record.drafts.containers import Container, is_servers_key
from evidence_ledger.record.drafts.draft import Draft, Table, as_name, unused
from evidence_ledger.record.drafts.servers import Folders
from ledger.errors import InputError, prefixed
from ledger.plan.plan import Candidate
from ledger.wording import first_few

_VARIABLE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)(?:(:?)([-+?])((?:[^{}]|\{[^{}]*\})*))?\})")
_UNFILLED = re.compile(r"\0(\w+)\0")
"""A variable that is not set, or is a credential."""
_AS_THEY_ARE = {
    **{key: key for key in ("runtime", "ipc", "shm_size", "group_add", "cap_add", "security_opt", "devices")},
    **{"network_mode": "network", "mem_limit": "memory_limit"},
}
_NO_SETUP = ("container_name", "tty", "stdin_open")
_READ_BY_A_SERVER = re.compile(
    r"VLLM_|SGLANG_|LLAMA_|HF_|HUGGING_|CUDA_|NVIDIA_|NCCL_|(PY)?TORCH|OMP_|TRITON_|ROC|HIP_"
)
_RESOLVE = "give the output of `docker compose config`"
_OTHER_FILES = ("compose.override", "docker-compose.override")


def add(draft: Draft, document: Mapping[str, Any], path: Path, folders: Folders) -> None:
    beside = {name: value for name, value in _dotenv(path.parent / ".env", {}).items() if name not in os.environ}
    variables, tables = {**beside, **os.environ}, dict[str, Table]()
    for name, written in document["services"].items():
        with prefixed(f"services.{name}: "):
            service = _filled(written, variables)
            if not isinstance(service, dict) or not _starts_an_engine(service, folders):
                advice = f"; it extends another, so {_RESOLVE}" if "extends" in (service or ()) else ""
                draft.left_out.append(f"the service {name}, in which no engine's server was found{advice}")
                continue
            container = Container(draft, folders, beside, f"of the service {name}, ")
            try:
                table = _table(service, container, folders, variables)
            except (AttributeError, KeyError, TypeError):
                raise InputError("a value is not in Compose's form; `docker compose config` shows which") from None
            for variable in _UNFILLED.findall(" ".join(texts_in(table))):
                why = "is a credential, and none is written into a plan" if is_secret_name(variable) else "is not set"
                raise InputError(f"the variable {variable} {why}")
            tables[unused(as_name(str(name), "server"), {*map(str.lower, tables)})] = table
    if not tables:
        advice = f"; where one extends another, {_RESOLVE}" if any("extends" in each for each in draft.left_out) else ""
        raise InputError(f"none of its services starts vLLM, SGLang or llama.cpp with an `image`{advice}")
    others = [each.name for name in _OTHER_FILES for each in path.parent.glob(f"{name}.y*ml") if each != path]
    for other in [*others, *(["the files under `include`"] if "include" in document else [])]:
        draft.left_out.append(f"{other}; to take that in, {_RESOLVE}")
    servers.add_all(draft, tables, folders)


def _starts_an_engine(service: Mapping[str, Any], folders: Folders) -> bool:
    words = {key: _words(service.get(key)) for key in ("entrypoint", "command")}
    image = str(service.get("image") or "built")
    is_named = "vllm" in image and any(word.partition("=")[0] in ("--model", "serve") for word in words["command"])
    is_server = is_named or servers.find({"image": _UNFILLED.sub("x", image), **words}, folders.plan).is_known
    if is_server and "extends" in service:
        raise InputError(f"it extends another; {_RESOLVE}")
    if is_server and not service.get("image"):
        raise InputError("it has no `image`; build it, and give it one")
    return is_server


def _table(service: Table, container: Container, folders: Folders, variables: Mapping[str, str]) -> Table:
    image, entrypoint = service.pop("image"), service.pop("entrypoint", None)
    command = list(_without_empty(_words(service.pop("command", None)), container))
    for each in _listed(service.pop("env_file", None)):
        _env_file(container, each if isinstance(each, dict) else {"path": each}, folders, variables)
    for name, value in _pairs(service.pop("environment", None)):
        if value and (only := _UNFILLED.fullmatch(value)) and not is_secret_name(name):
            container.leave_out(f"the variable {name}, since {only[1]} is a credential or is not set")
        else:
            container.variable(name, value)
    for each in _listed(service.pop("volumes", None)):
        if isinstance(each, dict):
            source, target = each.get("source", ""), each["target"]
            container.mount(each.get("type", "volume"), source, target, bool(each.get("read_only")), "volumes")
        else:
            container.set("volumes", each, "volumes")
    for each in _listed(service.pop("ports", None)):
        container.publish(str(each["target"] if isinstance(each, dict) else each))
    for name, limit in (service.pop("ulimits", None) or {}).items():
        both = f"{limit['soft']}:{limit['hard']}" if isinstance(limit, dict) else limit
        container.set("ulimits", f"{name}={both}", "ulimits")
    _resources(container, service)
    for key, value in service.items():
        if key in _AS_THEY_ARE:
            for each in _listed(value):
                container.set(_AS_THEY_ARE[key], str(each), key)
        elif key not in _NO_SETUP and not key.startswith("x-"):
            container.leave_out(f"`{key}`")
    table = container.finished(image, None if entrypoint is None else _words(entrypoint), command)
    # What stands alone in a credential's place is read from the same variable when the server starts.
    table["env"] = {name: _referred(name, value) for name, value in table["env"].items()}
    for key in ("entrypoint", "command"):
        table[key] = [_referred(before, word) for before, word in zip(["", *table[key]], table[key], strict=False)]
    return table


def _without_empty(words: list[str], container: Container) -> Iterator[str]:
    """A variable for further options may well be unset. Any other leaves an option without its value."""
    for word in words:
        if (only := _UNFILLED.fullmatch(word)) and re.search("ARG|OPT|FLAG|EXTRA", only[1]) and words[1:]:
            container.leave_out(f"the options in {only[1]}, which is not set")
        else:
            yield word


def _referred(name: str, value: str) -> str:
    flag, equals, rest = value.partition("=") if value.startswith("--") else ("", "", value)
    only = _UNFILLED.fullmatch(rest)
    return f"{flag}{equals}${{{only[1]}}}" if only and is_secret_name(flag or name) else value


def _resources(container: Container, service: Table) -> None:
    deploy = service.pop("deploy", None) or {}
    resources = deploy.pop("resources", None) or {}
    limits, reserved = (resources.get(key) or {} for key in ("limits", "reservations"))
    for request in (*_listed(service.pop("gpus", None)), *_listed(reserved.pop("devices", None))):
        request = request if isinstance(request, dict) else {"count": request}
        ids = [str(each) for each in _listed(request.get("device_ids"))]
        if request.get("driver") == "cdi":
            for each in ids:
                container.set("devices", each, "device_ids")
        else:
            container.gpus(ids, str(request.get("count")))
    if memory := limits.pop("memory", None):
        container.set("memory_limit", str(memory), "memory")
    for place, rest in (("", deploy), ("resources.limits.", limits), ("resources.reservations.", reserved)):
        for key in rest:
            container.leave_out(f"`deploy.{place}{key}`")


def _env_file(container: Container, entry: Table, folders: Folders, variables: Mapping[str, str]) -> None:
    """Compose takes quotes off and fills variables in, and `docker run` does neither."""
    path = folders.source / Path(entry["path"]).expanduser()
    if not path.is_file():
        container.leave_out(f"the env_file {entry['path']}, which is not here")
        return
    values, raw = _dotenv(path, variables), {}
    with suppress(InputError):
        raw = variables_in_files(Candidate(model="-", env_file=[str(path.absolute())]), folders.plan)
        container.set("env_file", entry["path"], "env_file")
        for name in raw:  # a later file outweighs an earlier one, and `env` outweighs both
            container.table["env"].pop(name, None)
    differing = [name for name in values if raw.get(name) != values[name] and entry.get("format") != "raw"]
    # Any other may be a credential under a name that does not show it.
    container.table["env"] |= {name: values[name] for name in differing if _READ_BY_A_SERVER.match(name)}
    if others := [name for name in differing if not _READ_BY_A_SERVER.match(name)]:
        container.leave_out(f"{first_few(others, 6)} of {entry['path']}, which `docker run` would read otherwise")


def _dotenv(path: Path, variables: Mapping[str, str]) -> dict[str, str]:
    if not path.is_file():
        return {}
    with path.open("rb") as stream:
        values = dotenv_values(stream=io.StringIO("".join(text.decode(stream))))
    given = {name: variables.get(name) if value is None else value for name, value in values.items()}
    return {name: value for name, value in given.items() if value is not None}


def _filled(value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(each, variables) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, variables) for each in value]

    def fill(found: re.Match[str]) -> str:
        if not (name := found[1] or found[2]):
            return "$"
        is_set = bool(variables.get(name)) if found[3] else name in variables
        if found[4] == "+":
            return str(_filled(found[5], variables)) if is_set else ""
        if found[4] == "-" and not is_set and not (is_servers_key(name) or (is_secret_name(name) and found[5])):
            return str(_filled(found[5], variables))
        return variables[name] if is_set and not is_secret_name(name) else f"\0{name}\0"

    return _VARIABLE.sub(fill, value) if isinstance(value, str) else value


def _words(value: Any) -> list[str]:
    try:
        return shlex.split(value) if isinstance(value, str) else [_text(each) for each in _listed(value)]
    except ValueError:
        raise InputError("a quote in its command is never closed") from None


def _pairs(environment: Any) -> Iterator[tuple[str, str | None]]:
    if isinstance(environment, dict):
        yield from ((_text(name), None if value is None else _text(value)) for name, value in environment.items())
        return
    for name, equals, value in (str(each).partition("=") for each in _listed(environment)):
        yield name, value if equals else None


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]
