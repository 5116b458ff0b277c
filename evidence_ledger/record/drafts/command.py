"""A draft from the command line that starts a server."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from itertools import takewhile

from collectors.parsers.plans import command_text
from collectors.privacy.credentials import is_secret_name
from evidence_ledger.record.drafts import containers, servers
from evidence_ledger.record.drafts.draft import AS_THE_PLAN, Draft, Table
from evidence_ledger.record.drafts.servers import Folders
from ledger.errors import InputError, prefixed
from ledger.plan import shell

_DOCKER = re.compile(r"(?:sudo (?:-\w+ )*)?(?:\S*/)?(?:docker|podman|nerdctl)(?:[ -](compose)| container)?(?: (\S+)|$)")
# An engine's own variables change what is tested, apart from those for its addresses, folders and reports.
_OF_AN_ENGINE = re.compile(r"(?:VLLM|SGLANG|LLAMA_ARG)_\w+")
_NO_SETUP = re.compile(r"_(?:IP|HOST|PORT|ROOT|PATH|DIR|HOME|USAGE|TRACK|LOGGING|URL)(?:_|$)")


def add(draft: Draft, words: Sequence[str], folders: Folders) -> None:
    if len(words) == 1 and os.path.lexists(words[0]) and not shutil.which(words[0]):
        raise InputError(f"{words[0]} is no command: use `evidence new --from {shlex.quote(words[0])}`")
    env, words = _split(words)
    if (docker := _DOCKER.match(" ".join(words))) and not is_docker_run(words):
        raise InputError("give a `docker run` line; for a Compose file, use `evidence new --from FILE`")
    table: Table
    if docker:
        table = containers.from_docker_run(words[len(docker[0].split()) :], draft, folders, env)
        unused = sorted(env.keys() - table["env"].keys())
        draft.left_out += [f"the variable {name}, which is docker's and not the container's" for name in unused]
    else:
        inherited = {name: value for name, value in sorted(os.environ.items()) if _is_a_setting(name)}
        table = {"command": words, "env": inherited | env}
    servers.add_all(draft, {AS_THE_PLAN: table}, folders)


def is_docker_run(words: Sequence[str]) -> bool:
    return bool((docker := _DOCKER.match(" ".join(words))) and not docker[1] and docker[2] == "run")


def _is_a_setting(name: str) -> bool:
    return bool(_OF_AN_ENGINE.fullmatch(name)) and not _NO_SETUP.search(name) and not is_secret_name(name)


def _split(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The variables in front of the program, and the rest. A line may have been pasted between quotes."""
    if len(words) == 1 and re.search(r"\s", words[0].strip()) and not os.path.lexists(words[0]):
        with prefixed("the command: "):
            return command_text.split(words[0], "")
    rest = list(words[1:] if words[0] == "env" and not "".join(words[1:2]).startswith("-") else words)
    assignments = list(takewhile(shell.ASSIGNMENT.fullmatch, rest))
    if len(assignments) == len(rest):
        raise InputError("the command has no program: give one such as `vllm serve MODEL`")
    return dict(each.partition("=")[::2] for each in assignments), rest[len(assignments) :]
