"""Reading the small text files that a candidate names, with their credentials masked."""

import io
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from collectors.ingest.plan_file import FileRead, FilesRead, secrets_in_options
from collectors.parsers.plans import named_file
from collectors.plans import named_paths
from collectors.plans.named_paths import NamedPath
from collectors.privacy.credentials import mask_stream, secret_variables, secrets_in_command
from ledger import limits
from ledger.errors import InputError
from ledger.plan.command_line import server_options
from ledger.plan.engines import ENGINES, engine_named
from ledger.plan.plan import Candidate
from ledger.plan.shell import SCRIPT_ENDINGS
from ledger.wording import spell_size

ABSENT = "it is not on this machine"
_YAML = (".yaml", ".yml")
_INPUTS = (*_YAML, ".jinja", ".jinja2", ".j2", ".json", ".toml", ".sh", ".py", ".env")
_OUTPUTS = (".log", ".out", ".err", ".pid", ".lock", ".csv", ".jsonl", ".prom")
_KEY_FILE = re.compile(
    r"id_(?:rsa|dsa|ecdsa|ed25519).*|\.netrc|.*\.(?:pem|key|crt|cer|p12|pfx|jks)"
    r"|(?:.*[._-])?(?:keys?|tokens?|secrets?|credentials?|passwords?)(?:\.(?:txt|json|ya?ml|env|sh))?",
    re.IGNORECASE,
)
_KEY = re.compile(rb"PRIVATE KEY[ A-Z]*-----|\A(?![0-9]{1,7}\s*\Z)(?:\s*+\w[\w.~+/:-]*+=*+[ \t]*+(?:\r?\n|\Z))++\s*\Z")
_SHELL_SCRIPT = re.compile(rb"#![^\n]*sh\b")


def read(candidate: Candidate, folder: Path | None) -> FilesRead:
    """Also the files that those name. Without the plan's folder, only absolute paths lead anywhere."""
    found, seen = FilesRead(), {candidate.model}
    waiting = deque(named_paths.paths_of(candidate, folder))
    while waiting:
        named = waiting.popleft()
        if named.path in seen:
            continue
        seen.add(named.path)
        if (data := _content(named, found)) is None:
            continue
        if len(found.files) == limits.NAMED_FILES:
            raise InputError(f"command: it names more than the limit of {limits.NAMED_FILES} files")
        try:
            file = found.files[named.path] = _masked(candidate, named, data)
        except InputError as error:
            raise InputError(f"command: cannot read the --config file {named.path}: {error}") from None
        waiting += _named_in(file, named, engine_named(candidate.engine).reads_config)
    return found


def _content(named: NamedPath, found: FilesRead) -> bytes | None:
    """None for what is no part of a recipe, and for what cannot be read, of which `found` is told."""
    path, local = PurePosixPath(named.path), named.local
    is_input = named.is_config or named.is_env_file or named.is_wrapper
    if not is_input and (path.suffix in _OUTPUTS or _KEY_FILE.fullmatch(path.name)):
        return None
    if local is None or not os.path.isfile(local):  # noqa: PTH113 (Path's raises for a long name)
        # Any other file in an image is covered by the image's digest.
        looks_read = local and (named.is_wrapper or path.suffix in _INPUTS) and not os.path.isdir(local)  # noqa: PTH112
        if named.is_config or named.is_env_file or looks_read:
            found.unread[named.path] = _why_unseen(named)
        return None
    if not is_input and (_is_of_the_system(local) or _KEY_FILE.fullmatch(local.name)):
        return None
    try:
        with local.open("rb") as stream:
            data = stream.read(limits.NAMED_FILE_BYTES + 1)
    except OSError as error:
        found.unread[named.path] = f"it cannot be read ({error.strerror})"
        return None
    if not is_input and (b"\0" in data or (_KEY.search(data) and not _is_script(named, data))):
        found.unfit.add(named.path)
        return None
    if len(data) > limits.NAMED_FILE_BYTES:
        found.unread[named.path] = f"it is larger than the limit of {spell_size(limits.NAMED_FILE_BYTES)}"
        found.unfit.add(named.path)
        return None
    return data


def _why_unseen(named: NamedPath) -> str:
    if "$" in named.path:
        return "only the shell knows its path"
    return ABSENT if named.local else "it lies in the image or on another machine, or the script writes it"


def _is_of_the_system(local: Path) -> bool:
    """An installed program differs from one machine to the next, and the engine's version is in its log."""
    is_installed = local.parent.name == "bin" and any(
        (local.parent.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta")
    )
    is_engine = local.name in (engine.program for engine in ENGINES.values()) and local.parent.name == "bin"
    is_the_kernels = local.parts[1] in ("dev", "proc", "sys") and not local.is_relative_to("/dev/shm")
    return is_installed or is_engine or is_the_kernels or "profile.d" in local.parts


def _masked(candidate: Candidate, named: NamedPath, data: bytes) -> FileRead:
    """By what the file itself shows, so that `collect`, which has no plan file, gets the same bytes."""
    is_config = named.is_config and named.path.endswith(_YAML)
    try:
        written = named_file.parse(data, is_config)
    except InputError:
        if server_options(candidate).is_engine:
            raise
        written = named_file.parse(data, is_config := False)  # a wrapper's config may have any form
    known = list(secrets_in_options(written.options or {}))
    if named.is_env_file:  # a value runs to the end of its line, quotes and spaces included
        keys = {candidate.api_key_env, *secret_variables(candidate.whole_command)}
        for line in map(str.strip, data.decode("utf-8-sig", errors="replace").splitlines()):
            variable, _, value = line.partition("=")
            known += [value] if value and variable in keys else secrets_in_command([line])
    elif _is_script(named, data) or named.path.endswith("env"):
        known += secrets_in_command(["sh", "-c", data.decode(errors="replace") + "\n"])
    lines: list[int] = []
    masked = b"".join(mask_stream(io.BytesIO(data), lines, known))
    name = PurePosixPath(named.path).name
    is_private = name.startswith(".") or (_KEY_FILE.fullmatch(name) and not named.is_wrapper)
    frozen = named_file.parse(masked, is_config, named.is_wrapper and not is_private)
    if any(secrets_in_options(frozen.options or {})):
        raise InputError("a credential in it cannot be masked; write it on the line of its name, without escapes")
    return FileRead(frozen, written, masked, lines, is_stored=is_config or not is_private)


def _is_script(named: NamedPath, data: bytes) -> bool:
    return named.path.endswith(SCRIPT_ENDINGS) or bool(_SHELL_SCRIPT.match(data))


def _named_in(file: FileRead, named: NamedPath, reads_config: bool) -> Iterator[NamedPath]:
    if file.frozen.options is not None:
        yield from named_paths.in_options(file.frozen.options, named.place)
    elif _is_script(named, file.data) and file.is_stored:
        yield from named_paths.in_script(
            file.data.decode(errors="replace"), named, reads_config and bool(file.frozen.server)
        )
