"""A candidate's recipe as a document may publish it: every setting by name, without what identifies a machine."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import PurePosixPath
from typing import TypeGuard

from pydantic import JsonValue

from ledger.events.facts import MASK
from ledger.events.locator import Locator
from ledger.plan.command_line import (
    Options,
    aliases_for,
    options_in,
    possible_servers,
    server_options,
    spread_all,
    stated,
    typed,
)
from ledger.plan.plan import Candidate
from ledger.plan.wrappers import unwrapped
from ledger.wording import short
from projections.fit.arguments import variables_of
from projections.judge.identity.declared import NOT_THE_SETUP, declared_by
from projections.privacy import IDENTIFIES, NAMES_A_MODEL, WITHHELD, setting_text

_NAMES_A_PLACE = re.compile(r"(?:.*[._])?(?:ip|host|hostname|addr|address|endpoint|peer|node|server)(?:e?s)?")
_DOMAIN = re.compile(r"[a-z][\w-]*\.(?:[\w-]+\.)+[a-z]{2,}\b", re.IGNORECASE)
_OF_THE_ENGINE = re.compile(
    r"(?:VLLM|SGLANG|SGL|LLAMA_ARG|GGML|CUDA|NCCL|HIP|HSA|ROCM|PYTORCH|TORCH|TORCHINDUCTOR|TRITON|FLASHINFER|OMP|MKL)_\w+"
)
_NO_SETTING = re.compile(r".*(?:_PORT|_IP|_HOST|_IFNAME|_KEY|_STATS)")
_OF_DATA_PARALLELISM = tuple(f"data_parallel_{end}" for end in ("backend", "size_local", "hybrid_lb", "external_lb"))
_OF_A_CONTAINER = ("shm_size", "memory_limit", "ipc", "runtime", "ulimits")


def declared_options(candidate: Candidate) -> Options:
    """Those of its settings, its command, and a script or `--config` file that was frozen, each by its usual name."""
    inner, aliases = unwrapped(candidate), aliases_for(candidate.engine)
    command, settings = server_options(inner).own, spread_all(candidate.settings, aliases)
    command = command | {name: values for name, values in _with_all_values(inner).items() if name in command}
    # A setting says what the shell is to fill in for `$NAME`.
    own = {name: value for name, value in command.items() if name not in settings or "$" not in str(value)}
    return {name: each.value for name, each in stated(settings, own, aliases).items()}


def _with_all_values(candidate: Candidate) -> Options:
    """An option's first value is all that identity needs, but `--cudagraph-capture-sizes 1 2 4` has three."""
    server, aliases = possible_servers(candidate)[0], aliases_for(candidate.engine)
    words, found = server.words[server.start :], Options()
    for at, flag in enumerate(words):
        for name, alone in options_in([flag], aliases).items():
            following = [] if "=" in flag else list(takewhile(lambda word: not options_in([word]), words[at + 1 :]))
            values = [typed(word) for word in following if word not in ("{model}", candidate.model)]
            found.pop(name, None)
            if len(values) > 1 or (following and not values and not NAMES_A_MODEL.fullmatch(name)):
                found[name] = values or alone
    return found


def is_setting(name: str) -> bool:
    """As against where the server listens, whom it lets in and what it logs."""
    head = name.partition(".")[0]
    is_elsewhere = NOT_THE_SETUP.fullmatch(head) and head not in _OF_DATA_PARALLELISM
    return not is_elsewhere and not IDENTIFIES.search(name) and not re.search(r"[/\\@]", name)


def recipe_settings(candidate: Candidate) -> dict[str, str]:
    """By name: the server's options, then its variables as `env.NAME`, its container and its files."""
    labels = spread_all(candidate.settings, aliases_for(candidate.engine))
    settings = {
        name: value if _is_label(value, name) and labels.get(name) == value else setting_text(name, value)
        for name, value in sorted(declared_options(candidate).items())
        if is_setting(name)
    }
    return settings | dict(_surroundings(candidate))


def _is_label(value: JsonValue, name: str) -> TypeGuard[str]:
    """What someone wrote in `settings` is there to be read, unless it is a path or an address."""
    if not isinstance(value, str) or not value or _NAMES_A_PLACE.fullmatch(name) or _DOMAIN.search(value):
        return False
    return not (re.search(r"[/\\@]", value) or IDENTIFIES.search(value) or MASK in value)


def _surroundings(candidate: Candidate) -> Iterator[tuple[str, str]]:
    for name, value in sorted(variables_of(candidate).items()):
        if _OF_THE_ENGINE.fullmatch(name) and not _NO_SETTING.fullmatch(name):
            is_numbers = re.fullmatch(r"[0-9]{1,9}(?:[,|-][0-9]{1,4})*", value)
            yield f"env.{name}", value if is_numbers else setting_text(name, typed(value))
    if candidate.engine_version:
        yield "engine_version", candidate.engine_version
    reference = Locator.image(candidate.image or "")
    if tag := (reference and reference.asked) or declared_by(candidate).image_tag:  # its registry may be private
        yield "image_tag", tag
    if gpus := candidate.gpus:
        yield "gpus", "all" if gpus == "all" else setting_text("gpus", [*gpus])
    for key in _OF_A_CONTAINER:
        if given := getattr(candidate, key):
            text = ",".join(given) if isinstance(given, list) else given
            yield f"container.{key}", WITHHELD if text.startswith("container:") else text
    for path, file in sorted(candidate.files.items()):
        if file.sha256:
            yield f"file.{PurePosixPath(path).name}", short(file.sha256)


def recipe_text(candidate: Candidate) -> str:
    """One line. It ends with the candidate's id, for two recipes may differ only in what is withheld."""
    settings = (f"{name}={value}" for name, value in recipe_settings(candidate).items())
    return ", ".join([*settings, f"recipe {short(candidate.id)}"])
