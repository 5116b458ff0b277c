"""The options that a candidate declares and those that a log lists, each under its usual name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

from pydantic import JsonValue

from ledger.events.facts import MASK
from ledger.events.locator import declared_revision
from ledger.plan.command_line import aliases_for, possible_servers, server_options, spread, typed
from ledger.plan.plan import Candidate
from ledger.plan.values import texts_in
from ledger.plan.wrappers import OFFICIAL_IMAGE, unwrapped
from ledger.state.run import Observed, PlannedCandidate
from projections.judge.run_view import Check, RunView

# Where a server listens, what it is called, whom it lets in and what it logs. The model is compared elsewhere.
NOT_THE_SETUP = re.compile(
    r"model|model_tag|model_path|m|hf|hf_repo|alias|served_model_name|revision|download_dir|config|subparser|headless"
    r"|host|uds|root_path|\w*port|\w*_addr(?:ess)?|api_key|hf_token|\w*ssl\w*|allow(?:ed)?_(?:or|me[t]|he|cr)\w+"
    r"|(?:\w+_)?(?:log|logging|tqdm|otlp)(?:_\w+)?|api_server_count|asc|node_rank|r|dp[a-z]|dp_supervisor_\w+"
    r"|data_parallel_(?!size$)\w+|device_ids"
)
_FILLED_IN = re.compile(rf"[$`]|\{{\w+\}}|{re.escape(MASK)}")
_NAMING = ("served_model_name", "alias", "a", "lora_modules", "lora_paths")
_MOST_NON_DEFAULT_ARGUMENTS = 60


class Option(NamedTuple):
    name: str
    """As the plan has it."""
    value: JsonValue
    parts: Mapping[str, JsonValue]
    """By usual name, with one for each key of a JSON value."""
    origin: Literal["settings", "command", "wrapper", "overridable"]


class Declared(NamedTuple):
    options: list[Option]
    names: frozenset[str]
    """Of every option, also those whose value a shell fills in."""
    is_whole: bool
    """Whether a command is seen to give the engine these and no others."""
    revision: str | None
    """Where the engine is seen to be given one."""
    served_names: list[str]
    """What it tells the server to call its model and its adapters."""
    image_tag: str | None
    """Of vLLM's own image."""


@dataclass(frozen=True)
class _Recipe:
    id: str
    port: int | None
    candidate: Candidate = field(compare=False)


def declared_by(candidate: Candidate) -> Declared:
    return _declared(_Recipe(candidate.id, candidate.port, candidate))


@lru_cache(maxsize=4096)
def _declared(recipe: _Recipe) -> Declared:
    candidate = unwrapped(recipe.candidate)
    command, aliases = server_options(candidate), aliases_for(candidate.engine)
    options = [
        Option(name, value, dict(spread(name, value, aliases)) or {name: None}, "settings")
        for name, value in candidate.settings.items()
    ]
    for name, value in command.own.items():
        if level := re.fullmatch(r"O([0-3])?", name):
            name, value = "optimization_level", level[1] or value
        is_anyones = len(name) == 1 and not command.is_engine  # as the -c of `srun -c 16 ./serve`
        if not (NOT_THE_SETUP.fullmatch(name) or _FILLED_IN.search(str(value)) or is_anyones):
            is_final = name in command.final or level is not None
            origin: Literal["command", "wrapper"] = "command" if command.is_engine else "wrapper"
            options.append(Option(name, value, {name: value}, origin if is_final else "overridable"))
    server = possible_servers(candidate)[0].words
    # Another image's entrypoint may add options.
    words = " ".join(candidate.whole_command)
    is_known = not candidate.image or candidate.entrypoint or "vllm-openai" in candidate.image or "serve" in words
    names = frozenset((*command.own, *(name for option in options for name in option.parts)))
    revision = declared_revision(candidate.with_command(server)) if "revision" in command.final else None
    images = map(OFFICIAL_IMAGE.fullmatch, (recipe.candidate.image or "", *server))
    return Declared(
        options,
        names,
        command.complete and bool(is_known and words),
        revision if command.is_engine and not _FILLED_IN.search(revision or "") else None,
        list(_served_names(server, candidate.config or {})),
        next((found["tag"] for found in images if found), None),
    )


def _served_names(words: Sequence[str], config: Mapping[str, JsonValue]) -> Iterator[str]:
    """Each of these options takes several values, and an adapter is `NAME=PATH` or a JSON object."""
    values = [each for value in map(config.get, _NAMING) for each in (value if isinstance(value, list) else [value])]
    for at, word in enumerate(words):
        flag, equals, attached = word.partition("=")
        if flag.startswith("-") and flag.lstrip("-").replace("-", "_") in _NAMING:
            following = list(takewhile(lambda each: not each.startswith("-"), words[at + 1 :]))
            values += [attached] if equals else following
    for value in values:
        adapter = typed(str(value)) if str(value).startswith('{"') else value
        if isinstance(name := adapter.get("name") if isinstance(adapter, dict) else adapter, str):
            yield from name.partition("=")[0].split(",")


class Commanded(NamedTuple):
    """An option with text that the plan has only in a command, where it may be a private path."""

    name: str
    value: JsonValue


def commanded(check: Check, entry: PlannedCandidate) -> Commanded | None:
    """What the check requires, if that is such an option."""
    if not check.subject.startswith("requested.") or not (texts := set(texts_in(check.required))):
        return None
    candidate, limits = entry.candidate, [limit.value for gate in entry.plan.gates.values() for limit in gate.limits]
    public = texts_in([candidate.model, candidate.revision, candidate.settings, candidate.expect, limits])
    return None if texts.issubset(public) else Commanded(check.subject.removeprefix("requested."), check.required)


class Argument(NamedTuple):
    value: JsonValue
    observed: Observed


def arguments_in(view: RunView) -> dict[str, Argument]:
    return dict(_arguments(view))


def _arguments(view: RunView) -> Iterator[tuple[str, Argument]]:
    log, aliases = view.run.evidence.get("log"), aliases_for(view.entry.candidate.engine)
    for fact in log.body.facts if log else ():
        if fact.name.startswith("requested.") and (observed := view.fact(fact.name)):
            name = fact.name.removeprefix("requested.")
            for part, value in list(spread(name, observed.value, aliases)) or [(name, None)]:
                yield part, Argument(value, observed)


def lists_everything(arguments: Mapping[str, Argument]) -> bool:
    return lists_all_of({each.observed.fact.name: each.observed.value for each in arguments.values()})


def lists_all_of(listed: Mapping[str, JsonValue]) -> bool:
    """SGLang and older vLLM list every argument, given or not."""
    return len(listed) > _MOST_NON_DEFAULT_ARGUMENTS or None in listed.values()
