"""TOML to a plan, with errors that name the key."""

import io
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from collectors import text
from collectors.credentials import MASK, is_secret_name, mask_stream, secrets_in_command
from collectors.plans import checks
from collectors.plans.messages import describe
from collectors.plans.spelling import usual_spelling
from collectors.probes import kinds
from ledger import limits
from ledger.errors import InputError
from ledger.plan.plan import Plan
from ledger.plan.probes import Probe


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


def load(path: Path) -> PlanFile:
    """Read and check a plan that is to be frozen."""
    try:
        written = _read(path, limits.PLAN_BYTES)
        as_written = parse(written)
        lines: list[int] = []
        data = b"".join(mask_stream(io.BytesIO(written), lines))
        # The plan's structure may show credentials that its text alone does not.
        data = b"".join(mask_stream(io.BytesIO(data), lines, list(secrets_in(parse(data)))))
        plan = parse(data)
        checks.check(plan)
        inputs = {name: _inputs(path.parent, name, probe) for name, probe in as_written.probes.items()}
        return PlanFile(path, plan, data, sorted(set(lines)), as_written, inputs)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read(path: Path, most_bytes: int) -> bytes:
    with path.open("rb") as stream:
        data = stream.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise InputError(f"{path.name} is larger than the limit of {most_bytes // 1024:,} KiB")
    return data


def _inputs(folder: Path, name: str, probe: Probe) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    try:
        kinds.inputs(probe, lambda path: files.setdefault(path, _read(folder / path, limits.PROBE_INPUT_BYTES)))
    except InputError as error:
        raise InputError(f"probes.{name}.{error}") from None
    return files


def secrets_in(plan: Plan) -> Iterator[str]:
    tables = [table for candidate in plan.candidates.values() for table in (candidate.env, candidate.settings)]
    commands = [
        *(candidate.command for candidate in plan.candidates.values()),
        *(getattr(probe, key, []) for probe in plan.probes.values() for key in ("command", "oracle")),
    ]
    named = [value for table in tables for name, value in table.items() if is_secret_name(name)]
    named += [each.env.get(each.api_key_env or "") for each in plan.candidates.values()]
    for secret in (*named, *(secret for command in commands for secret in secrets_in_command(command))):
        if isinstance(secret, str) and secret and MASK not in secret:
            yield secret


def parse(data: bytes) -> Plan:
    try:
        document = tomllib.loads("".join(text.decode(io.BytesIO(data))))
        plan = Plan.model_validate(usual_spelling(document))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except ValidationError as error:
        raise InputError(describe(error)) from None
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}") from None
    return plan
