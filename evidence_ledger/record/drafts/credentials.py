"""Taking the credentials out of a candidate. The plan names a variable in place of each."""

import re
from collections.abc import Mapping
from itertools import takewhile

from pydantic import JsonValue

from collectors.live.runs.environment import REFERENCE
from collectors.privacy.credentials import is_secret_name, mask_text, secrets_in_command
from collectors.privacy.credentials.vocabulary import is_placeholder
from evidence_ledger.record.drafts.draft import Draft, Table
from ledger.errors import InputError
from ledger.plan.command_line import options_in

# The options that an engine also reads from its environment.
_VARIABLES = {
    "vllm": {"--api-key": "VLLM_API_KEY", "--hf-token": "HF_TOKEN"},
    "llama.cpp": {"--api-key": "LLAMA_API_KEY", "--hf-token": "HF_TOKEN", "-hft": "HF_TOKEN"},
}
_CLEARS_VARIABLES = re.compile(r"(?:.*/)?(?:ssh|sudo|su|kubectl|docker|podman)")


def take_out(table: Table, draft: Draft) -> None:
    env: dict[str, str] = table.setdefault("env", {})
    variables = _VARIABLES.get(table.get("engine", "vllm"), {})
    if not any(map(_CLEARS_VARIABLES.fullmatch, table.get("command", []))):
        for key in table.keys() & {"entrypoint", "command"}:
            table[key] = _without_options(table[key], variables, table, draft)
    for name, value in list(env.items()):
        if is_secret_name(name) and value and not REFERENCE.fullmatch(value):
            draft.credentials[name], env[name] = value, f"${{{name}}}"
        elif not is_secret_name(name) and mask_text(value) != value:
            draft.left_out.append(f"the variable {name}, whose value holds a credential")
            del env[name]
    if "LLAMA_API_KEY" in env:
        table["api_key_env"] = "LLAMA_API_KEY"
    words = [*table.get("entrypoint", []), *table.get("command", [])]
    is_shortened = any(
        _variable_for(word, _VARIABLES["vllm"])
        for word in " ".join(words).split()[:-1]
        if word.partition("=")[0] not in _VARIABLES["vllm"]
    )
    if secrets_in_command(words) or is_shortened or any(map(_has_a_credential, options_in(words).items())):
        raise InputError(
            "the command holds a credential that this server would not read from a variable, and none is written "
            "into a plan; leave it out here, and add it to the plan yourself if the server needs it"
        )


def _has_a_credential(option: tuple[str, JsonValue]) -> bool:
    """In a key of a JSON value. A log's masking leaves a short `token` alone, but a plan has no reason to."""
    name, value = option
    _, dot, key = name.rpartition(".")
    return bool(dot) and is_secret_name(key) and isinstance(value, str) and not is_placeholder(value)


def _variable_for(word: str, variables: Mapping[str, str]) -> str | None:
    """vLLM takes any start of an option that is no other's."""
    flag = word.partition("=")[0].replace("_", "-")
    return next(
        (each for name, each in variables.items() if flag == name or (len(flag) > 6 and name.startswith(flag))), None
    )


def _without_options(words: list[str], variables: Mapping[str, str], table: Table, draft: Draft) -> list[str]:
    kept, rest = [], list(words)
    while rest:
        flag, equals, attached = (word := rest.pop(0)).partition("=")
        if not (variable := _variable_for(word, variables)) or not (equals or (rest and rest[0][:2] != "--")):
            kept.append(word)
            continue
        table["env"][variable] = attached if equals else rest.pop(0)
        more = list(takewhile(lambda each: each[:1] != "-" and each != table["model"], rest))
        if variable == "VLLM_API_KEY" and not equals and more:
            draft.left_out.append(f"all but the first value of {flag}, since {variable} holds one key")
            del rest[: len(more)]
    return kept
