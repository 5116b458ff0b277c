"""What a live run takes from its surroundings: the server's API key, credentials to mask, and a few settings."""

import os
import re
from collections.abc import Mapping

from collectors.ingest.plan_file import PlanFile, secrets_in
from collectors.live.servers.docker.env_files import variables_in_files
from collectors.privacy.credentials import is_secret_name
from collectors.privacy.credentials.vocabulary import is_placeholder
from ledger.errors import InputError
from ledger.plan.plan import Candidate
from ledger.plan.server_address import api_key_in, every_api_key_in

# An allow-list: a variable that is not named here is never recorded.
_RECORDED = re.compile(
    r"CUDA_DEVICE_ORDER|OMP_NUM_THREADS|HF_HUB_OFFLINE|PYTORCH_(CUDA_)?ALLOC_CONF"
    r"|VLLM_(ATTENTION_BACKEND|USE_V1|USE_V2_MODEL_RUNNER|ALLOW_LONG_MAX_MODEL_LEN|CPU_KVCACHE_SPACE|CPU_OMP_THREADS_BIND)"
)
_SHORTEST_SECRET = 8  # of those that merely lie around in the environment
REFERENCE = re.compile(r"\$\{(\w+)\}")
"""As the value of a credential in `env`, it stands for that variable of the user's."""


def with_credentials(candidate: Candidate, variables: Mapping[str, str]) -> Candidate:
    """For starting it. A variable that is not set stays, and `require_credentials` refuses it."""
    found = {name: variables[variable] for name, variable in _references(candidate) if variables.get(variable)}
    return candidate.model_copy(update={"env": candidate.env | found}) if found else candidate


def require_credentials(candidate: Candidate) -> None:
    for name, variable in _references(candidate):
        raise InputError(f"env.{name}: the environment variable {variable} is not set; set it, or take {name} out")


def _references(candidate: Candidate) -> list[tuple[str, str]]:
    found = {name: REFERENCE.fullmatch(value) for name, value in candidate.env.items() if is_secret_name(name)}
    return [(name, match[1]) for name, match in found.items() if match]


def _of(candidate: Candidate) -> Mapping[str, str]:
    return candidate.env if candidate.image else {**os.environ, **candidate.env}


def with_env_files(loaded: PlanFile, name: str) -> Candidate:
    """For finding its key and its credentials. It is never stored."""
    candidate = loaded.as_written.candidates[name]
    variables = variables_in_files(candidate, loaded.folder)
    return candidate.model_copy(update={"env": variables | candidate.env})


def api_key(candidate: Candidate) -> str | None:
    """Never OPENAI_API_KEY unasked: that is most likely a key for somebody else's service."""
    if name := candidate.api_key_env:
        if not (key := candidate.env.get(name) or os.environ.get(name)):
            raise InputError(f"api_key_env: the environment variable {name} is not set")
        return key
    if (key := api_key_in(candidate)) and not is_placeholder(key):
        return key
    return _of(candidate).get("VLLM_API_KEY") or None


def secrets(loaded: PlanFile, candidate: Candidate) -> list[str]:
    inherited = [value for name, value in os.environ.items() if is_secret_name(name) and len(value) >= _SHORTEST_SECRET]
    own = secrets_in(loaded.as_written.model_copy(update={"candidates": {"": candidate}}))  # it may have more in `env`
    return [*loaded.secrets, *own, *inherited, *every_api_key_in(candidate), *filter(None, [api_key(candidate)])]


def recorded(candidate: Candidate) -> dict[str, str]:
    """Of a server that we start. Ours says nothing of one that was already running."""
    return (
        {}
        if candidate.url
        else {name: value for name, value in sorted(_of(candidate).items()) if _RECORDED.fullmatch(name)}
    )
