"""Reading a plan that is to be frozen: its text, with credentials masked, and the files that its probes name."""

import io
from pathlib import Path

from collectors.ingest.plan_file import PlanFile, secrets_in
from collectors.live.probes import registry
from collectors.parsers.plans.toml_plan import parse
from collectors.plans import checks
from collectors.privacy.credentials import mask_stream
from ledger import limits
from ledger.errors import InputError
from ledger.plan.probes import Probe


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
        registry.inputs(probe, lambda path: files.setdefault(path, _read(folder / path, limits.PROBE_INPUT_BYTES)))
    except InputError as error:
        raise InputError(f"probes.{name}.{error}") from None
    return files
