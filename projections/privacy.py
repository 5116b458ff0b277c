"""What a published document may repeat of the text found in evidence.

No pattern can tell a host name or a prompt from harmless text, so text is shown only where it is known to be
harmless, and is withheld otherwise. The trace still leads to it, for whoever has the ledger.
"""

import json
import re

from pydantic import JsonValue

from ledger.events.facts import MASK
from ledger.patterns import LazyPattern
from ledger.plan.comparison import KERNELS
from ledger.plan.hub_names import hub_identity
from ledger.plan.values import texts_in
from ledger.state.run import Observed
from projections.judge.identity.declared import Commanded

WITHHELD = "[withheld]"

_OWN_WORDS = LazyPattern(r"[a-z_]{1,20}|[0-9a-f]{64}")
_PRODUCT_WORDS = LazyPattern(r"[\w .,+()-]{1,80}|sha256:[0-9a-f]{64}")
STANDARD_ROUTE = LazyPattern(r"/v[12](?:/[a-z_{}]{1,30}){1,4}|/(?:health|metrics|version|load|ping|(?:de)?tokenize)")
_KERNEL_NAMES = LazyPattern(r"\w[\w ,/+()>-]{0,399}")
# A host's name is a word too, so a word is shown only under a name that says that it is one of a few choices.
_CHOICE = LazyPattern(
    r"(?:.*[._])?(?:algo|algorithm|backend|connector|convert|device|dtype|effort|format|impl|kernel|layout|len|level"
    r"|method|mode|ops|params|parser|policy|quantization|role|runner|strategy|task|type|revision|architectures"
    r"|generation_config|alloc_conf|threads_bind|device_order|flash_attn|fa|ctv|cache_type_v|p2p_level|proto)",
    re.IGNORECASE,
)
_WORD = LazyPattern(r"[\w.,:+|-]{1,80}")
IDENTIFIES = LazyPattern(
    r"\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]{8}-[0-9a-f]{4}-|(?<![\w.-])[a-z0-9.-]+:\d{2,5}\b|(?:[0-9a-f]{0,4}:){3}"
    r"|\b[0-9a-f]{1,4}::[0-9a-f]{0,4}(?!\w)|\.(?:com|net|org|io|ai|dev|corp|internal|local|lan|svc|example)\b",
    re.IGNORECASE,
)
_USUAL_FOLDER = LazyPattern(r"(?:model|checkpoint|ckpt|weight|tokenizer|draft|output|out|run|data|cache|tmp|work)s?/.*")
NAMES_A_MODEL = LazyPattern(r"(?:.*[._])?(?:model|tokenizer)")
_NAME_PRODUCTS = {
    "engine.version",
    "engine.revision",
    "engine.dtype",
    "engine.quantization",
    "engine.kv_cache_dtype",
    "engine.attention_backend",
    "engine.device",
    "engine.gpu_model",
    "engine.outcome",
    "engine.failure",
    *(f"engine.{name}" for name in ("architecture", "commit", "model_runner", "cudagraph_mode", "kv_cache_layout")),
    *(f"engine.{name}" for name in ("load_format", "checkpoint_format", "loader", "speculative_method")),
    *(f"engine.{name}" for name in ("tasks", "modalities")),
    *(
        f"requested.{name}"
        for name in ("revision", "dtype", "quantization", "kv_cache_dtype", "load_format", "attention_backend")
    ),
    "server.image_digest",
    "server.os",
    "server.arch",
    "server.cpu",
    "gpu.model",
    "gpu.driver",
}


def in_full(observed: Observed | Commanded, declared: JsonValue = None) -> JsonValue:
    """For the terminal of someone who has the ledger anyway."""
    return observed.value


def published(observed: Observed | Commanded, declared: JsonValue = None) -> JsonValue:
    """Numbers, what the plan itself says, a model's public name, and the engine's and driver's own words."""
    if isinstance(observed, Commanded):
        is_shown = all(setting_text(observed.name, text) == text for text in texts_in(observed.value))
        return observed.value if is_shown else WITHHELD
    name, value = observed.fact.name, observed.value
    if not _has_text(value) or value == declared:
        return value
    if observed.evidence.body.parser.name in ("load", "drift") and _OWN_WORDS.fullmatch(str(value)):
        return value
    if name == "engine.model":
        model, revision = hub_identity(value)
        if model and revision:
            return f"{model}@{revision}"
        return WITHHELD  # `team/model` is also what a relative path looks like
    items = value if isinstance(value, list) else [value]
    if name == "engine.routes":  # a plugin or a root path may add others
        shown = [each for each in items if each == declared or STANDARD_ROUTE.fullmatch(str(each))]
        return shown if len(shown) == len(items) else [*shown, WITHHELD]
    if name.startswith(KERNELS):
        return value if _KERNEL_NAMES.fullmatch(str(value)) else WITHHELD
    return value if name in _NAME_PRODUCTS and all(_PRODUCT_WORDS.fullmatch(str(each)) for each in items) else WITHHELD


def setting_text(name: str, value: JsonValue) -> str:
    """Numbers and switches, a choice's word, and a public model's name. Any other text is withheld."""
    if isinstance(value, list):
        return ",".join(setting_text(name, each) for each in value) or "[]"
    if not isinstance(value, str | dict):
        return json.dumps(value)
    if isinstance(value, str) and MASK not in value:
        if _CHOICE.fullmatch(name) and _WORD.fullmatch(value) and not IDENTIFIES.search(value):
            return value
        model, commit = hub_identity(value)
        if model and "/" in model and NAMES_A_MODEL.fullmatch(name) and not _USUAL_FOLDER.fullmatch(model):
            return f"{model}@{commit}" if commit else model
    return WITHHELD


def _has_text(value: JsonValue) -> bool:
    return any(map(_has_text, value)) if isinstance(value, list) else isinstance(value, str | dict)
