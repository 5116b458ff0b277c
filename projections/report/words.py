"""Which single words are harmless wherever they stand: figures, the engines' vocabulary, and code that is made of it.

A host's name is words with hyphens, dots or digits between, so those are allowed only in the forms below.
"""

import re
from collections.abc import Container
from functools import cache, lru_cache
from importlib import resources

FIGURE = re.compile(
    r"[+~-]?[0-9]{1,12}(?:\.[0-9]{1,20})?(?:e[+-]?[0-9]{1,3})?(?:[KMGT]i?B|[kKMGWCsx%]|ms|(?:it|tokens)/s|s/it)?"
    r"|[0-9]{1,9}(?:\.[0-9]{1,6})?/[0-9]{1,9}(?:\.[0-9]{1,6})?|[Vv][0-9]|(?:it|tokens|[KMG]i?B)/s|N/A|[+]Inf"
    r"|v?[0-9]{1,3}\.[0-9]{1,3}(?:\.[0-9]{1,3})?(?:(?:a|b|rc|\.dev|\.post)[0-9]{1,8}){0,3}"
    r"(?:\+(?:cpu|cu[0-9]{2,3}|rocm[0-9.]{1,5}|g[0-9a-f]{7,12}(?:\.d[0-9]{8})?))?"
    r"|(?:[0-9]{4}[-/])?[0-9]{2}[-/][0-9]{2}(?:T[0-9:.]{8,18}(?:Z|[+-][0-9]{2}:[0-9]{2})?)?|[0-9]{8}-[0-9]{6}"
    r"|[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?"
    r"|(?:torch\.)?(?i:b?float|u?int|[bf][fp]|mxfp|nvfp)[0-9]{1,2}(?:_e[0-9]m[0-9](?:fn)?)?|[\W_]{1,200}"
    r"|b?f(?:16|32)|I?[Qq][1-8](?:_[0-9A-Z]{1,3}){1,2}|(?:sm|SM|compute)_?[0-9]{2,3}[af]?|gfx[0-9a]{3,4}"
    r"|(?:VllmWorker-|(?:EngineCore|Worker|ApiServer)_(?:[DTPE]P)?|[DTPE]P|cuda:|CUDA|rank)[0-9]{1,3}"
    r"|[Pp][0-9]{1,3}(?:\.[0-9]{1,3})?|E2EL?|(?:req|tok)/s"
)
_PART = re.compile(r"[Ee]2[Ee][Ll]?(?![a-z])|[A-Z]{1,40}(?![a-z])|[A-Z]?[a-z]++")
_PLAIN = re.compile(r"[A-Za-z]++|(?i:non|sub|multi|re|pre|per|auto)-[A-Za-z]++")
_CODE = re.compile(
    r"--?[a-z][a-z._-]*+|vllm:\w++|[a-z_]++:(?:True|False)|\w++\.(?:py|cpp|cu|cc|hpp|h)(?::[0-9]{1,6})?|(?=[\w.]*_)[\w.]++"
    r"|(?:torch|vllm|sglang|transformers|triton|self|memory|power|utilization|temperature|pcie?|clocks|fan|ecc)\.[\w.]++"
    r"|(?:model\.)?layers\.[0-9]{1,3}\.[\w.]++|(?:[A-Z]++[a-z]*+[0-9]{0,3}+){2,}+(?:(?<![0-9])|(?<=[Ff][Pp][48]))"
    r"|[A-Z][A-Za-z]++\.[A-Z_]++|(?:std|c10|at|torch|vllm)(?:::\w++)++",
    re.ASCII,
)
_OF_A_CLASS = re.compile(
    r"(?:[a-z_][a-z0-9_]{0,30}+\.){0,8}+"
    r"[A-Z]\w{1,50}(?:For(?:CausalLM|ConditionalGeneration|SequenceClassification)|Error|Exception)",
    re.ASCII,
)
USUAL_FILE = re.compile(
    r"lib(?:cu|nv|nccl|torch|c10|stdc|gomp|iomp|tcmalloc|numa|amd|roc|hip|python)[a-z0-9_+.]{0,20}\.so(?:\.[0-9]{1,3})*"
    r"|(?:(?:generation_|tokenizer_|preprocessor_|adapter_)?config|tokenizer|params)\.json|tokenizer\.model"
    r"|(?:pytorch_)?model(?:-[0-9]{5}-of-[0-9]{5})?\.(?:safetensors|bin)(?:\.index\.json)?"
)
_CHOICE = re.compile(r"[A-Za-z][\w+-]{0,59}", re.ASCII)
_MAY_IDENTIFY = re.compile(
    r"[0-9]{5}|(?:[0-9]++[A-Za-z]{1,2}+){3}|(?:[0-9]++[._-]){2}[0-9]|[._-][0-9]++$"
    r"|\.(?:com|net|org|io|ai|dev|corp|internal|local|lan|svc|example|cluster)$"
)
_NUMBERED = re.compile(
    r"(?:(?<![A-Za-z])|(?=[A-Z]))(?i:b?float|u?int|[bfn]?f|(?:[bf]|mxf|nvf)p|sm|cu|top|sha|utf|fa|fc|conv|norm|mamba|eagle"
    r"|llama|qwen|gemma|glm|phi|olmo|gpt|v|deepseek_r|w[48]a|e[45]m|urllib|jinja|http|mixer|wna)[0-9]{1,3}+"
    r"(?:(?<=wen[0-9])_[0-9])?"
    r"|(?<![A-Za-z])(?:[pw][0-9]{1,3}(?:\.[0-9]{1,3})?_|c10|x86_64)|(?i:e2e|a2a|p2p)|(?<=\.)w?[0-9]{1,3}(?=\.)|:[0-9]{1,6}$"
)
"""The digits that code has. Any others may number a machine, as in `gpu_node7`."""
_ENDINGS = (("s", ""), ("es", ""), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e"), ("ly", ""))


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset((resources.files(__package__) / "vocabulary.txt").read_text(encoding="ascii").split())


def is_harmless(word: str, public: Container[str]) -> bool:
    if word in public or FIGURE.fullmatch(word) or word.lower() in _vocabulary():
        return True
    return is_made_of_known(word, public) if _PLAIN.fullmatch(word) else is_code(word, public)


def is_code(word: str, public: Container[str]) -> bool:
    """`qkv_proj` or `NoneType`, which is nobody's sentence even within quotation marks."""
    if USUAL_FILE.fullmatch(word):
        return True
    return bool(_CODE.fullmatch(word) or _OF_A_CLASS.fullmatch(word)) and is_made_of_known(word, public)


def is_choice(word: str, public: Container[str]) -> bool:
    """For a place that is known to hold one of a few words, such as the value of `dtype`."""
    return bool(_CHOICE.fullmatch(word)) and is_made_of_known(word, public)


def is_made_of_known(text: str, public: Container[str]) -> bool:
    if text in public:
        return True
    unlisted = _unlisted_parts(text)
    return unlisted is not None and all(each in public for each in unlisted)


@lru_cache(maxsize=4096)
def _unlisted_parts(text: str) -> tuple[str, ...] | None:
    """None for a text that may identify something, whatever its words."""
    if _MAY_IDENTIFY.search(text) or re.search("[0-9]", _NUMBERED.sub("", text)):
        return None
    return tuple(each for each in _PART.findall(text) if len(each) > 1 and not _is_listed(each))


def _is_listed(part: str) -> bool:
    word, known = part.lower(), _vocabulary()
    stems = [word.removesuffix(ending) + rest for ending, rest in _ENDINGS if word.endswith(ending)]
    stems.append(word.removeprefix("un"))
    return word in known or any(len(stem) > 3 and stem in known for stem in stems)
