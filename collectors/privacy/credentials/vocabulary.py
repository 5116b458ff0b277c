"""Which names hold a credential, and which values only stand in for one."""

import re
from functools import lru_cache
from typing import NamedTuple

from ledger.events.facts import MASK


class Span(NamedTuple):
    """Where a credential stands in a text, and what takes its place."""

    start: int
    end: int
    mask: str = MASK


# Names are compared as lower-case words joined by "_", so that hfToken, HF_TOKEN and --hf-token are one name.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_VARIANT = r"(?:_(?:[0-9]+|value|b_64|base|prod|dev|test|staging|read|write|old|new))?"
_SERVICES = "anthropic|aws|azure|gh|github|gitlab|hf|hub|huggingface|modelscope|ngc|npm|openai|slack|vault|vllm|wandb"
_CERTAIN = re.compile(
    rf"""(?: password | passwd | passphrase | (?:^|_)secret | access_key_id
         | (?:^|_)(?:db|database|smtp|proxy|admin|user|root|mysql|redis|auth)_(?:pass|pwd)
         | (?:^|_)api_?keys
         | (?:^|_)(?:access|account|admin|api|auth|client|encryption|license|master|private|secret|signing
                    |subscription|{_SERVICES})_?key
         | (?:^|_)(?:access|admin|api|auth|bearer|bot|id|oauth|private|refresh|sas|secret|security|session
                    |{_SERVICES})_?token
         ){_VARIANT}$""",
    re.VERBOSE,
)
_POSSIBLE = re.compile(rf"(?:^|_)(?:token|secrets|credentials?|authorization|cookie){_VARIANT}$")
_SWITCH = re.compile(r"(?:^|_)(?:allow|disable|enable|has|is|no|num|requires?|skip)_")
_MODEL_TOKEN = re.compile(
    r"(?:^|_)(?:add|audio|bos|cached|cls|decoded|draft|end|eos|eot|first|image|input|last|mask|max|min|new|next|output"
    r"|pad|pending|per|prompt|sep|special|start|stop|think|top|unk|video)_token"
)
_PLACEHOLDER = re.compile(
    r"""(?i:none|null|nil|true|false|unset|undefined|n/a|not[ _]set|redacted|masked|hidden)?
      | \*+ | \*{3}.* | \.{3} | <[^<>]*> | \[(?i:masked|redacted|hidden|filtered)\]
      | \$[A-Z_][A-Z0-9_]* | \$\{\w+(?::?-|:?\?[^}]*)?\} | \$\(.* | \$?\{\{.* | \{\w*\} | %\w+% | %s""",
    re.VERBOSE,
)
_GENERATED = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[A-Za-z0-9_][A-Za-z0-9._~+/=%-]{15,}")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether an environment variable, flag or key of this name holds a credential."""
    words = _words(name)
    if _SWITCH.search(words):
        return False
    return bool(_CERTAIN.search(words) or (_POSSIBLE.search(words) and not _MODEL_TOKEN.search(words)))


@lru_cache(maxsize=4096)
def is_ambiguous_name(name: str) -> bool:
    """Whether a secret name also has innocent uses, as "token" has in logprobs. No flag or variable has."""
    return not (name.startswith("--") or name.isupper() or _CERTAIN.search(_words(name)))


def takes_several_values(flag: str) -> bool:
    return _words(flag) in ("api_key", "api_keys")


def is_placeholder(value: str) -> bool:
    """Whether a value says that a credential is absent, hidden or kept elsewhere."""
    return _PLACEHOLDER.fullmatch(value) is not None


def looks_generated(value: str) -> bool:
    return _GENERATED.fullmatch(value) is not None


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    return "_".join(_WORD.findall(name)).lower()
