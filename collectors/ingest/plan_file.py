"""A plan file that has been read, and the credentials in it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue

from collectors.privacy.credentials import MASK, is_secret_name, secret_variables, secrets_in_command
from collectors.privacy.credentials.vocabulary import is_ambiguous_name, is_placeholder, looks_generated
from ledger.plan.plan import Candidate, NamedFile, Plan


@dataclass(frozen=True)
class FileRead:
    """A file that a candidate names."""

    frozen: NamedFile
    as_written: NamedFile
    data: bytes
    """With its credentials masked."""
    masked_lines: list[int]
    is_stored: bool


@dataclass(frozen=True)
class FilesRead:
    """By path."""

    files: dict[str, FileRead] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    """With the reason, in words."""
    unfit: set[str] = field(default_factory=set)
    """Those that are here, but are too large, are no text, or hold a key."""


@dataclass(frozen=True)
class PlanFile:
    path: Path
    plan: Plan
    """As it is stored, with no credential left in it. `data` is its text."""
    data: bytes
    masked_lines: list[int]
    as_written: Plan
    """With its credentials, for starting a server. It is never stored."""
    inputs: dict[str, dict[str, bytes]]
    """By probe, the files that it names."""
    files: dict[str, FilesRead]
    """By candidate."""
    version: int = 1
    """Of the first bodies whose release can read its text."""
    unfilled: str | None = None
    """A warning of the first braces that may be a placeholder."""
    written: bytes = b""
    """Its text with its credentials, for a job. It is never stored."""
    slurm: object = None
    """That table, not yet checked."""

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent

    @cached_property
    def secrets(self) -> list[str]:
        return [*secrets_in(self.as_written)]


def commands_in(plan: Plan) -> list[list[str]]:
    return [
        *(words for candidate in plan.candidates.values() for words in _commands_of(candidate)),
        *(getattr(probe, key, []) for probe in plan.probes.values() for key in ("command", "oracle")),
    ]


def secrets_in(plan: Plan) -> Iterator[str]:
    tables = [table for candidate in plan.candidates.values() for table in (candidate.env, candidate.settings)]
    named = [value for table in tables for name, value in table.items() if is_secret_name(name)]
    named += [each.env.get(each.api_key_env or "") for each in plan.candidates.values()]
    for each in plan.candidates.values():
        named += [*map(each.env.get, sorted(secret_variables(each.whole_command)))]
        named += secrets_in_options(each.config or {})
    for secret in (*named, *(secret for command in commands_in(plan) for secret in secrets_in_command(command))):
        if isinstance(secret, str) and secret and MASK not in secret:
            yield secret


def secrets_in_options(value: JsonValue, name: str = "") -> Iterator[str]:
    """Those of a `--config` file, at any depth."""
    if isinstance(value, dict):
        yield from (secret for key, each in value.items() for secret in secrets_in_options(each, key))
    elif isinstance(value, list):
        yield from (secret for each in value for secret in secrets_in_options(each, name))
    elif is_secret_name(name):
        text = str(value).strip()
        if not is_placeholder(text) and MASK not in text and (looks_generated(text) or not is_ambiguous_name(name)):
            yield text


def _commands_of(candidate: Candidate) -> tuple[list[str], list[str]]:
    """A flag that ends the entrypoint has its value in the command. A list of keys does not run on into it."""
    open_flag = [word for word in candidate.entrypoint[-1:] if word.startswith("-")]
    return list(candidate.entrypoint), [*open_flag, *candidate.command]
