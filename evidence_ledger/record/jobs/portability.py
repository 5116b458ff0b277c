"""What can be seen to be wrong with a launch before it is known which node, and which GPUs, it will get."""

import os
import re
from collections.abc import Iterator, Sequence

from collectors.ingest.plan_file import PlanFile
from collectors.live.servers import gpus
from collectors.live.servers.launch_command import fixed_port
from collectors.live.servers.process import require_program
from evidence_ledger.record.live import launches
from ledger.errors import InputError
from ledger.plan.plan import Candidate

_CHOOSES = re.compile(r"(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL")
_ASSIGNS = re.compile(rf"\b({_CHOOSES.pattern})=(?![\"']?\$(\1\b|\{{\1\}})[\"']?(\s|;|$))")
_REMOVES = re.compile(
    rf"(\bunset\b[\w \t-]*?|-u[ =]*|--unset[ =])({_CHOOSES.pattern})|\benv\s+(-i|--ignore-environment|-)\s"
)
_STARTS_A_CONTAINER = re.compile(r"\b(docker|podman|nerdctl)\s+(container\s+)?run\b")
_WITH_GPUS = re.compile(r"--gpus|--runtime[ =]nvidia|nvidia\.com/gpu|/dev/(nvidia|kfd|dri)")
_ANY_GPU = re.compile(r"/dev/(nvidia[0-9]|dri|kfd).*|nvidia\.com/gpu=(?!all$).*|amd\.com/gpu=.*")


def preflight(loaded: PlanFile, names: Sequence[str]) -> Iterator[str]:
    """Yields warnings. A program that only the nodes have can be named by its absolute path."""
    launches.require_programs(loaded, here=False)
    for name in names:
        candidate = loaded.as_written.candidates[name]
        with launches.about(name):
            if candidate.url:
                raise InputError("url: a job starts a server of its own; run this candidate without --on")
            launches.server_of(loaded, name)
            for key, mend in _choices_of_gpus(candidate, [file.data for file in loaded.files[name].files.values()]):
                raise InputError(f"{key}: it chooses GPUs, which the scheduler may have given to another job; {mend}")
            try:
                if not candidate.image:
                    require_program(candidate, loaded.folder)
            except InputError as error:
                if not os.path.isabs(candidate.command[0]):  # noqa: PTH117
                    raise
                yield f"{name}: {error} here, so its jobs fail unless the nodes have it"
        if port := fixed_port(candidate):
            yield f"{name}: jobs that share a node take turns on the port {port}; with {{port}} they would not wait"


def _choices_of_gpus(candidate: Candidate, files: Sequence[bytes]) -> Iterator[tuple[str, str]]:
    """Each key that does, with what to do. Inside a container there are only the job's to choose from."""
    all_of_them = """write gpus = "all", which means all of the job's"""
    if gpus.declared_gpus(candidate):
        yield "gpus", all_of_them
    if candidate.image:
        if any(map(_ANY_GPU.fullmatch, candidate.devices)):
            yield "devices", all_of_them
        if candidate.env.get("NVIDIA_VISIBLE_DEVICES", "") not in ("", "all", "none", "void"):
            yield "env.NVIDIA_VISIBLE_DEVICES", all_of_them
        return
    for name, value in candidate.env.items():
        if (_CHOOSES.fullmatch(name) and value) or (name == gpus.ORDER and value != gpus.NVML_ORDER):
            yield f"env.{name}", "take it out"
    for key, texts in (("command", candidate.command), ("a file of its command", gpus.without_comments(files))):
        text = " ".join(texts)
        if gpus.set_in_command(texts) or _ASSIGNS.search(text) or _REMOVES.search(text):
            yield key, f"leave {gpus.VISIBLE} as the job has it"
        if _STARTS_A_CONTAINER.search(text) and _WITH_GPUS.search(text):
            yield key, f"name the container as `image`, and {all_of_them}"
