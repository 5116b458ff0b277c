"""What a draft can be made from, and which of those a path is."""

import io
import re
from pathlib import Path
from typing import Any

import yaml

from collectors import text
from collectors.ingest import intake
from collectors.parsers import formats
from collectors.parsers.plans import named_file
from evidence_ledger.record.drafts import command, compose, folder
from evidence_ledger.record.drafts.draft import Draft, as_name
from evidence_ledger.record.drafts.servers import Folders
from ledger import limits
from ledger.errors import InputError
from ledger.plan import shell
from ledger.plan.wrappers import starts_a_server

_CHOICES = "a Compose file, a vLLM --config file, a script that starts the server, a log, or a folder of results"


def add(draft: Draft, path: Path, plan_folder: Path) -> None:
    if path.is_dir():
        folder.add(draft, path)
        return
    if path == intake.STDIN or (path.exists() and not path.is_file()):
        raise InputError("it can be read only once, and the plan or `collect` needs it again: save it as a file")
    head = intake.head_of(path)
    written, folders = "".join(text.decode(head)), Folders(path.parent, plan_folder)
    format = formats.recognise(head)
    if path.suffix in (".yaml", ".yml") or re.search(r"^services:", written, re.MULTILINE):
        _from_yaml(draft, path, written, folders)
    elif format and format.role == "log" and not path.name.endswith(shell.SCRIPT_ENDINGS):
        folder.add(draft, path)
    elif (
        not format and (programs := list(shell.split(written.replace("\r\n", "\n")))) and any(map(_is_start, programs))
    ):
        _from_script(draft, path, programs, Folders(Path(), plan_folder))
    elif format:
        raise InputError(
            f"it is in the format {format.name}, and only a log shows which setup was run: give its folder"
        )
    else:
        raise InputError(formats.not_recognised(head, "it", f"give {_CHOICES}"))


def _is_start(words: list[str]) -> bool:
    return starts_a_server(words) or command.is_docker_run(words)


def _from_script(draft: Draft, path: Path, programs: list[list[str]], folders: Folders) -> None:
    """A line alone is taken in. A script with more in it is run as it is, and frozen with the plan."""
    starts = list(filter(_is_start, programs))
    if len(starts) > 1:
        raise InputError("it starts several servers: give one's line after `evidence new --`")
    is_plain = len(programs) == 1 and not re.search(r"[$`]", " ".join(starts[0]))
    if not is_plain and command.is_docker_run(starts[0]):
        raise InputError(
            "only a shell can fill in or run the rest: paste the `docker run` line after `evidence new --`"
        )
    script = str(path) if path.is_absolute() else f"./{path}"
    command.add(draft, starts[0] if is_plain else ["bash", script], folders)


def _from_yaml(draft: Draft, path: Path, written: str, folders: Folders) -> None:
    if path.stat().st_size > limits.NAMED_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {limits.NAMED_FILE_BYTES // 1024:,} KiB")
    if re.search(r"^apiVersion:", written, re.MULTILINE):
        raise InputError("a Kubernetes manifest is not read: give its container's command after `evidence new --`")
    options = named_file.options_in(written.encode())  # which refuses what is no YAML, or has too many values
    if "services" in options:
        document: Any = yaml.load(io.StringIO(written), _AsCompose)
        if not isinstance(document["services"], dict):
            raise InputError("`services` must hold a table for each service")
        compose.add(draft, document, path, folders)
        if len(draft.candidates) > 1:
            draft.name = as_name(path.resolve().parent.name, "plan")
    elif not options.get("model"):
        raise InputError(f"it names no model: add `model:`, or use `evidence new -- vllm serve MODEL --config {path}`")
    else:
        command.add(
            draft, ["vllm", "serve", str(options["model"]), "--config", str(path)], Folders(Path(), folders.plan)
        )


class _AsCompose(yaml.SafeLoader):
    """Numbers and switches stay as they are typed: YAML 1.1 would make 8000:80 a number, and `on` a switch."""


for _tag in ("int", "float", "timestamp"):
    _AsCompose.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
_AsCompose.add_constructor(
    "tag:yaml.org,2002:bool", lambda _, node: {"true": True, "false": False}.get(node.value.lower(), node.value)
)
