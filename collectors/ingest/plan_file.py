"""A plan file that has been read, and the credentials in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from collectors.privacy.credentials import MASK, is_secret_name, secrets_in_command
from ledger.plan.plan import Candidate, Plan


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


def secrets_in(plan: Plan) -> Iterator[str]:
    tables = [table for candidate in plan.candidates.values() for table in (candidate.env, candidate.settings)]
    commands = [
        *(words for candidate in plan.candidates.values() for words in _commands_of(candidate)),
        *(getattr(probe, key, []) for probe in plan.probes.values() for key in ("command", "oracle")),
    ]
    named = [value for table in tables for name, value in table.items() if is_secret_name(name)]
    named += [each.env.get(each.api_key_env or "") for each in plan.candidates.values()]
    for secret in (*named, *(secret for command in commands for secret in secrets_in_command(command))):
        if isinstance(secret, str) and secret and MASK not in secret:
            yield secret


def _commands_of(candidate: Candidate) -> tuple[list[str], list[str]]:
    """A flag that ends the entrypoint has its value in the command. A list of keys does not run on into it."""
    open_flag = [word for word in candidate.entrypoint[-1:] if word.startswith("-")]
    return list(candidate.entrypoint), [*open_flag, *candidate.command]
