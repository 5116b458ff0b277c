"""Reading a plan that is to be frozen: its text, with credentials masked, and the files that it names."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from collectors.ingest.plan_file import FilesRead, PlanFile
from collectors.live.probes import registry
from collectors.live.runs import environment
from collectors.parsers.plans import toml_plan
from collectors.parsers.plans.messages import Origin, as_typed
from collectors.plans import checks, engine_versions, masking, named_files, placeholders
from ledger import limits
from ledger.errors import InputError, prefixed
from ledger.plan.plan import Candidate
from ledger.plan.probes import Probe

_NO_PLAN = (".yaml", ".yml", ".sh", ".log", ".out", ".gz", ".zst")


def load(
    path: Path, written: bytes | None = None, variables: Mapping[str, str] = os.environ, with_inputs: bool = True
) -> PlanFile:
    """Read and check a plan that is to be frozen. `written` stands for a file that is not there yet.

    A plan that is only to be compared is read without the inputs of its probes, which may be on the test machine alone.
    """
    origins: Mapping[str, Origin] = {}
    written, typed = _typed(path, written)
    try:
        data, lines = masking.masked(written, typed)
        plan, version, origins, literal, *_ = toml_plan.read(data)
        # A cell is named after its values as they are stored, so that no name holds a credential.
        filled = (environment.with_credentials(each, variables) for each in typed.plan.candidates.values())
        candidates = dict(zip(plan.candidates, filled, strict=True))
        as_written = typed.plan.model_copy(update={"candidates": candidates})
        doubt = None
        for message, is_plain in placeholders.unfilled(plan, literal):
            if is_plain or version > 1:  # the first release took any braces for text
                raise InputError(message)
            doubt = doubt or message
        for problem in engine_versions.problems(plan):
            raise InputError(problem)
        checks.check(plan)
        files = {name: _files(path.absolute().parent, name, each) for name, each in plan.candidates.items()}
        plan = plan.with_files({name: {at: f.frozen for at, f in each.files.items()} for name, each in files.items()})
        as_written = as_written.with_files(
            {name: {at: f.as_written for at, f in each.files.items()} for name, each in files.items()}
        )
        if any(candidate.files for candidate in plan.candidates.values()):
            checks.check(plan)  # again, now that the files have given their options
        probes = as_written.probes if with_inputs else {}
        inputs = {name: _inputs(path.parent, name, probe) for name, probe in probes.items()}
        return PlanFile(path, plan, data, lines, as_written, inputs, files, version, doubt, written, typed.slurm)
    except InputError as error:
        raise InputError(f"{path}: {as_typed(str(error), origins, names_it=True)}") from None


def _typed(path: Path, written: bytes | None) -> tuple[bytes, toml_plan.Typed]:
    """What is no plan at all may be something to write one from."""
    from_it = f"`evidence new --from {shlex.quote(str(path))}` writes a plan from it"
    if written is None and path.is_dir():
        raise InputError(f"{path} is a folder, not a plan; if it holds logs and results, {from_it}")
    try:
        written = _read(path, limits.PLAN_BYTES) if written is None else written
        return written, toml_plan.read(written)
    except InputError as error:
        advice = f"; if it is a Compose file, a script or a log, {from_it}" if path.suffix in _NO_PLAN else ""
        raise InputError(f"{path}: {error}{advice}") from None


def _read(path: Path, most_bytes: int) -> bytes:
    with path.open("rb") as stream:
        data = stream.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise InputError(f"{path.name} is larger than the limit of {most_bytes // 1024:,} KiB")
    return data


def _files(folder: Path, name: str, candidate: Candidate) -> FilesRead:
    with prefixed(f"candidates.{name}."):
        return named_files.read(candidate, folder)


def _inputs(folder: Path, name: str, probe: Probe) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    with prefixed(f"probes.{name}."):
        registry.inputs(probe, lambda path: files.setdefault(path, _read(folder / path, limits.PROBE_INPUT_BYTES)))
    return files
