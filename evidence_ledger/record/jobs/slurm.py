"""Slurm, through `sbatch` and `squeue`. Options are arguments of theirs, and never lines of a script."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from datetime import time
from pathlib import Path

from collectors.ingest.plan_file import PlanFile
from evidence_ledger.record.jobs.scheduler import Job, Listed, SchedulerError
from ledger.errors import InputError, nearest
from ledger.plan.labels import is_among

_PATIENCE_S = 120
_REFUSED = {
    ("wrap", "input"): "evidence writes the job's script",
    ("array",): "each start is a job of its own; use a matrix, or --repeat",
    ("dependency",): "evidence sets it, so that baselines go first",
    ("requeue",): "a second start of a job would hide how the first ended",
    ("export", "export-file", "get-user-env"): "a job gets your environment without your keys; add to it with `env`",
    ("output", "error"): "evidence sets it, and shows each job's output",
    ("chdir",): "a job works in the plan's folder",
    ("clusters", "uid", "gid"): "the jobs could not be followed from here",
    ("wait", "test-only", "parsable", "quiet", "help", "usage", "version"): "evidence needs the job's id at once",
}
_OVERRULED = re.compile(r"SBATCH_(ARRAY_INX|ERROR|EXPORT|GET_USER_ENV|INPUT|REQUEUE|WAIT)|SQUEUE_.*")
_OF_OUR_OWN_JOB = re.compile(r"(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|SLURM_(JOB|STEP)_GPUS")
_ASKS_FOR_GPUS = re.compile(r"--(gres=.*(gpu|shard|mps)|gpus|exclusive)|SBATCH_(GRES|GPUS|EXCLUSIVE)")
_OVER = (
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
)
# Slurm leaves the variable unset in a job without GPUs, where CUDA would then take any. Its indexes are the driver's.
_PREAMBLE = """#!/bin/sh
[ -n "${SLURM_JOB_GPUS-}" ] || export CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES-}"
export CUDA_DEVICE_ORDER=PCI_BUS_ID
"""

Options = dict[str, str | bool]


class Slurm:
    title = "Slurm"

    def __init__(self, loaded: PlanFile) -> None:
        table, self._plan = {} if loaded.slurm is None else loaded.slurm, loaded.plan.name
        if not isinstance(table, dict):
            raise InputError(f"{loaded.path}: slurm: it must be a table")
        inner = {label: value for label, value in table.items() if isinstance(value, dict)}
        self._common = _options(f"{loaded.path}: slurm", {k: v for k, v in table.items() if k not in inner})
        self._by_label = {label: _options(f"{loaded.path}: slurm.{label}", each) for label, each in inner.items()}
        for label in inner:
            if not any(is_among(label, self._plan, name) for name in loaded.plan.candidates):
                meant = nearest(label, loaded.plan.candidates)
                raise InputError(f"{loaded.path}: slurm.{label}: a table here is for a candidate or a pattern; {meant}")
        self._checked: set[tuple[str, ...]] = set()

    def options(self, candidate: str) -> list[str]:
        given = self._given(candidate).items()
        return [f"--{key}" if value is True else f"--{key}={value}" for key, value in given if value is not False]

    def check(self, job: Job) -> list[str]:
        if (options := tuple(self.options(job.candidate))) in self._checked:
            return []
        self._checked.add(options)
        for variable in filter(os.environ.get, ("SBATCH_CLUSTERS", "SLURM_CLUSTERS")):
            raise InputError(f"{variable} is set, and jobs on another cluster could not be followed from here")
        # An option that lacks its value would take the next one for it, unless it comes last.
        for tried in (*([flag] for flag in options if "=" not in flag), []):
            try:
                self._sbatch(job, ["--test-only"], tried)
            except SchedulerError as error:
                raise InputError(f"Slurm would not take a job for {job.candidate}: {error}") from None
        if any(map(_ASKS_FOR_GPUS.match, (*options, *job.environment))):
            return []
        return ['[slurm] asks for no GPU, and a server sees only those that its job is given: add gres = "gpu:1"']

    def submit(self, job: Job) -> str:
        printed = self._sbatch(job, [f"--dependency=afterany:{':'.join(job.after)}"] if job.after else [])
        if not (ids := re.findall(r"(?m)^([0-9]+)(?:;.*)?$", printed)):
            raise SchedulerError("sbatch printed no job id")
        return str(ids[-1])

    def jobs(self) -> dict[str, Listed]:
        columns = "--Format=JobID:|,State:|,exit_code:|,Reason:|,Name:"
        lines = _ask(["squeue", "--me", "--all", "--states=all", "--noheader", columns], os.environ).splitlines()
        rows = [row for line in lines if len(row := line.strip().split("|", 4)) == 5]
        listed = [(name.rpartition(".")[2], _listed(*row)) for *row, name in rows]
        # Of two with one tag, only the first to start can take the ticket, and the other ends at once.
        return dict(sorted(listed, key=lambda each: (not each[1].is_over, each[1].has_succeeded)))

    def cancelling(self, ids: Sequence[str]) -> str:
        return " ".join(["scancel", *ids])

    def _given(self, candidate: str) -> Options:
        own = [each for label, each in self._by_label.items() if is_among(label, self._plan, candidate)]
        return {key: value for each in (self._common, *own) for key, value in each.items()}

    def _sbatch(self, job: Job, first: Sequence[str], last: Sequence[str] = ()) -> str:
        name = self._given(job.candidate).get("job-name") or f"{self._plan}.{job.candidate}"
        ours = [f"--job-name={name}.{job.tag}", f"--chdir={job.folder}", f"--output={_as_a_pattern(job.output)}"]
        given = [each for each in self.options(job.candidate) if not each.startswith("--job-name")]
        environment = {key: value for key, value in job.environment.items() if not _OF_OUR_OWN_JOB.fullmatch(key)}
        command = ["sbatch", *first, "--parsable", "--no-requeue", "--export=ALL", *ours, *given, *last]
        return _ask(command, environment, _PREAMBLE + job.script)


def _options(place: str, table: Mapping[str, object]) -> Options:
    options: Options = {}
    for key, value in table.items():
        if not re.fullmatch(r"[a-z][a-z0-9-]+", option := key.replace("_", "-")):
            raise InputError(f"{place}.{key}: a key is one of sbatch's long options without the dashes, as `time`")
        for names, why in _REFUSED.items():
            if meant := next((name for name in names if name.startswith(option)), None):  # sbatch takes abbreviations
                raise InputError(f"{place}.{key}: --{meant} cannot be given: {why}")
        if option in options or (option != "job-name" and "job-name".startswith(option)):
            raise InputError(f"{place}.{key}: give each option once, and by its whole name")
        if not isinstance(value, str | int | float | time) or re.search(r"[\0-\x1f]", str(value)):
            raise InputError(f"{place}.{key}: it must be one line of text, a number, true or false")
        options[option] = value if isinstance(value, bool) else str(value)
    return options


def _as_a_pattern(path: Path) -> str:
    """In a name with a backslash Slurm replaces no `%`, and takes two backslashes for one."""
    return str(path).replace("\\", "\\\\") if "\\" in str(path) else str(path).replace("%", "%%")


def _listed(job: str, state: str, status: str, reason: str) -> Listed:
    """A cancelled job may exit with 0, so the state alone says how it ended. `status` is as `wait` gives it."""
    code, signal = divmod(int(status), 256) if status.isdecimal() else (0, 0)
    detail = reason if state in ("PENDING", "FAILED") and reason != "None" else ""
    if state == "FAILED" and bool(code) != bool(signal):
        detail = f"exit code {code}" if code else f"killed by signal {signal % 128}"
    words = f"{state} ({detail})" if detail else state
    return Listed(job, words, state in _OVER, has_succeeded=state == "COMPLETED", has_failed=state == "FAILED")


def _ask(command: Sequence[str], environment: Mapping[str, str], given: str = "") -> str:
    """In a session of its own, so that Ctrl-C does not cut a submission short."""
    if not shutil.which(program := command[0]):
        raise SchedulerError(f"{program} is not on the PATH; run this where you would submit a job")
    try:
        done = subprocess.run(
            command,
            input=given,
            env={key: value for key, value in environment.items() if not _OVERRULED.fullmatch(key)},
            capture_output=True,
            errors="surrogateescape",
            timeout=_PATIENCE_S,
            start_new_session=True,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise SchedulerError(f"{program} did not answer within {_PATIENCE_S} s") from None
    if done.returncode:
        said = [line for line in done.stderr.splitlines() if line.strip() and not line.startswith("Try ")]
        raise SchedulerError("; ".join(said) or f"{program} exited with {done.returncode}")
    return done.stdout
