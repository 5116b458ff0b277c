"""Taking the credentials out of a candidate. The plan names a variable in place of each."""

import re
from itertools import takewhile

from collectors.live.runs.environment import REFERENCE
from collectors.privacy.credentials import is_secret_name, mask_text, secrets_in_command
from evidence_ledger.record.drafts.draft import Draft, Table
from ledger.errors import InputError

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
            table[key] = _without_options(table[key], variables, env, draft)
    for name, value in list(env.items()):
        if is_secret_name(name) and value and not REFERENCE.fullmatch(value):
            draft.credentials[name], env[name] = value, f"${{{name}}}"
        elif not is_secret_name(name) and mask_text(value) != value:
            draft.left_out.append(f"the variable {name}, whose value holds a credential")
            del env[name]
    if "LLAMA_API_KEY" in env:
        table["api_key_env"] = "LLAMA_API_KEY"
    if secrets_in_command([*table.get("entrypoint", []), *table.get("command", [])]):
        raise InputError(
            "the command holds a credential that this server would not read from a variable, and none is written "
            "into a plan; leave it out here, and add it to the plan yourself if the server needs it"
        )


def _without_options(words: list[str], variables: dict[str, str], env: dict[str, str], draft: Draft) -> list[str]:
    kept, rest = [], list(words)
    while rest:
        flag, equals, attached = (word := rest.pop(0)).partition("=")
        following = list(takewhile(lambda each: not each.startswith("--"), rest[:1]))
        if not (variable := variables.get(flag.replace("_", "-"))) or not (equals or following):
            kept.append(word)
            continue
        env[variable] = attached if equals else rest.pop(0)
        if variable == "VLLM_API_KEY" and not equals and (more := [*takewhile(lambda each: each[:1] != "-", rest)]):
            draft.left_out.append(f"all but the first value of {flag}, since {variable} holds one key")
            del rest[: len(more)]
    return kept
