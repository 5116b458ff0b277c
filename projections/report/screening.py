"""What a report may repeat of the lines and JSON values around a citation, and of a recipe.

As in projections/privacy.py, text is shown only where it is known to be harmless: what words.py allows, and what is
published anyway. Any other word becomes GAP. Since a prompt can be made of harmless words, quoted text, a request's
line and a line that is not the engine's own are withheld whole.
"""

import json
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Literal

from pydantic import JsonValue

from ledger.events.excerpts import StoredLine
from ledger.events.locator import DOCKER_HUB, GITHUB_HOST, HUB_HOST, Locator
from ledger.plan.comparison import is_number
from ledger.plan.hub_names import hub_identity
from ledger.plan.values import texts_in
from ledger.wording import count
from projections.privacy import STANDARD_ROUTE, WITHHELD
from projections.report import words

Holder = Literal["settings", "record", "our record"]
"""What a JSON value is part of. A record is of one request or case, and in a probe's the `detail` is in our words."""

GAP = "[…]"
LONGEST_LINE = 12_000
PUBLIC_HOSTS = (DOCKER_HUB, GITHUB_HOST, HUB_HOST, "ghcr.io", "quay.io", "nvcr.io", "public.ecr.aws")
"""Of upstream pins, whose addresses documents publish. Any other registry or site may be somebody's own machine."""

_PUBLISHERS = (
    *(f"{DOCKER_HUB}/{name}/" for name in ("vllm", "lmsysorg", "nvidia", "rocm", "intel")),
    *(f"ghcr.io/{name}/" for name in ("vllm-project", "ggml-org", "ggerganov", "huggingface", "llm-d")),
    *("nvcr.io/nvidia/", "nvcr.io/nim/", "quay.io/vllm/", "public.ecr.aws/q9t5s3a7/"),  # the last is vLLM's
)
"""Any other namespace may be private, on a public registry too."""
_LEVELS = {"I": "INFO", "W": "WARNING", "E": "ERROR", "C": "CRITICAL", "F": "FATAL"}
_OF_A_CLIENT = re.compile(r"Receive(?:d request |: obj=)|Generated response|[Rr]equest \S{1,200} (?:details|failed)")
_OWN_WITHOUT_A_LOGGER = re.compile(
    r'Traceback \(most|  File "|  Value error, |    +[\w^~]|[\w.]{1,120}(?:Error|Exception|Warning|Interrupt)(?::|$)'
    r"|(?:[a-z]{1,20}_\w{1,60}|main|build) {0,20}: |(?:srv|slot) {1,20}\w|Loading \w{1,20} checkpoint shards"
)
_CONTENT_FOLLOWS = re.compile(
    r"(?i)(?<![a-z])(?<!mm_per_)(?:prompt|content|text|input|output|response|message|answer|query|body"
    r"|(?:token|input)_id)s?\\?['\"]? ?[:=] ?(?!None|True|False|[0-9.]{1,12}(?:,|$))"
)
_PRIVATE = (
    r"(?:host(?:name)?|addr(?:ess)?|ip|pod|user(?:name)?|(?:user|account|customer)[_-]?id|account|phone|serial"
    r"|pass(?:word|wd)|secret|(?:api|access|secret)[_-]?key|(?:hf|api|access|auth)[_-]token)"
)
"""The keys whose value is withheld even if it is a number."""
_PRIVATE_KEY = re.compile(rf"(?i)(?:.*[^a-z])?{_PRIVATE}|-*token")
_NAME_FOLLOWS = re.compile(
    rf"""(?i)((?<![a-z])(?:{_PRIVATE}['"]? ?[=:]|(?:instance|node|container|(?<!_)token)=) ?['"]?)(?!None\b)[\w.:-]++"""
)
_PIECE = re.compile(
    r"""(?P<quoted>(?:(?<!\w)|(?<=\W[bfru]))(?P<mark>['"])(?P<inside>(?:\\.|(?!(?P=mark)(?!\w)).)*+)(?P=mark)?)"""
    r"(?P<key>(?=: ))?|(?P<token>[\w.:/\\@%~+-]++)"
)
# The keys whose value is one of a few words: in our own records, in load tools' results and among an engine's options.
_CODED = (
    r"(?:\w*_)?(?:algo|backend|cause|check|dtype|finish_reason|format|impl|kind|layout|line|method|modality|mode"
    r"|parser|phase|policy|purpose|quantization|runner|startup|status|strategy|test|type|unit)"
)
_CODED_KEY = re.compile(_CODED)
_CHOICE_FOLLOWS = re.compile(rf"""\b{_CODED}['"]?(?:=|: )$""")
_NAME_IN_CODE_FOLLOWS = re.compile(
    r"\b(?:(?:attribute|module named|argument|import name|[Tt]ype|KeyError:|dtype) "
    r"|(?:NameError: name|backends:|tasks:|choose from|operand type\(s\) for \S{1,3}:) [\[(]?"
    r"(?:'\w{1,60}'(?:,| and) ){0,40})$"
)
_A_TYPE_PRECEDES = re.compile(r" object\b")
_A_WORKERS_ERROR = "Worker failed with error "
_REQUEST_LINE = re.compile(r"(?:GET|POST) (\S++) HTTP/1\.[01]")
# The keys under which digits in quotation marks are a setting. Under any other they may be an id, a date or an answer.
_SETTING = (
    r"(?:(?:max|min|num)_\w+|\w+_(?:len|size|rate|utilization|fraction|version|bytes|gb|gib|ms|override|space|window)"
    r"|device|engine|le|quantile|status|burstiness|concurrency|seed|temperature|version)"
)
_SETTING_KEY = re.compile(_SETTING)
_SETTING_FOLLOWS = re.compile(rf"""\b{_SETTING}['"]?(?:=|: )$""")
_TIME_KEY = re.compile(r"date|timestamp|(?:start|end)_time")
_HAS_A_TIME_OF_DAY = re.compile(r"T[0-9]{2}:|-[0-9]{6}$")
_MAY_BE_AN_ID = re.compile(r"[0-9]{7}|[0-9]{4}[-/][0-9]{2}[-/]")
_LITERAL = re.compile(r"True|False|None|true|false|inf|\[\]|\{\}")
_HOLDS_CONTENT = re.compile(r"(?i)prompt|content|text|input|output|response|answer|expect|guess|target|label|result")
_TELLS_OF_AN_ERROR = re.compile(r"(?i)error|exception|message|failure")
_KIND_OF_ERROR = re.compile(r"HTTP [1-5][0-9]{2}\b|(?:[A-Z][a-z]{1,20}){1,5}(?:Error|Exception)\b")
_IN_A_LIBRARY = re.compile(r"(?:site|dist)-packages/((?:v1/|[a-z0-9_/]){1,200}\.py(?::[0-9]{1,6})?)$")
_ON_THE_HUB = re.compile(rf"https://{re.escape(HUB_HOST)}/(?:api/models/)?([\w.-]+/[\w.-]+)(/.*)?")
_MEMBERS_SHOWN = 16
_LONGEST_WORD = 400


def image(reference: str) -> str:
    """Of one that may be private, its tag or digest, and the last part of its name if that is made of known words."""
    if not (found := Locator.image(reference)):
        return GAP
    if found.name.startswith(_PUBLISHERS):
        return reference
    namespace, _, last = reference.rpartition("/")
    name = found.name.rpartition("/")[2]
    if not words.is_made_of_known(name, ()):
        return GAP + last.removeprefix(name)
    return f"{GAP}/{last}" if namespace else last


@lru_cache(maxsize=4096)
def is_private(key: str) -> bool:
    return _PRIVATE_KEY.fullmatch(key[-_LONGEST_WORD:]) is not None


def _is_setting(text: str, key: str) -> bool:
    """Whether the text is a switch, or a figure under a key that is known to hold one."""
    if _LITERAL.fullmatch(text):
        return bool(key) and not _HOLDS_CONTENT.search(key)
    is_a_moment = _TIME_KEY.fullmatch(key) and _HAS_A_TIME_OF_DAY.search(text)
    return bool((is_a_moment or _SETTING_KEY.fullmatch(key[:_LONGEST_WORD])) and words.FIGURE.fullmatch(text))


class Screen:
    def __init__(self, public: Iterable[str]) -> None:
        """`public` are the texts that the report shows elsewhere, such as a model's name."""
        self._public = frozenset(public)
        self._token = cache(self._screened_token)
        self._string = cache(self._screened_string)
        self.key = cache(self._screened_key)
        self.text = cache(self._screened_text)

    def log_line(self, line: StoredLine, cited: bool) -> str:
        is_own = line.level in _LEVELS or (not line.level and (line.clock or _OWN_WITHOUT_A_LOGGER.match(line.text)))
        shown = (is_own or cited) and not _OF_A_CLIENT.search(line.text[:LONGEST_LINE])
        head = (line.process and f"({self.text(line.process)})", _LEVELS.get(line.level), line.clock)
        return " ".join(filter(None, [*head, self.text(line.text) if shown else WITHHELD]))

    def _screened_text(self, text: str) -> str:
        """Whatever follows a word such as `prompt:` is left out, for nothing says where it ends."""
        kept = text[:LONGEST_LINE]
        if content := _CONTENT_FOLLOWS.search(kept):
            kept = kept[: content.end()]
        elif len(text) > LONGEST_LINE:
            kept = kept.rpartition(" ")[0]
        screened = _PIECE.sub(self._piece, _NAME_FOLLOWS.sub(rf"\1{GAP}", kept))
        return screened + GAP * (len(kept) < len(text))

    def name(self, text: str) -> str:
        """An option, or an argument of a command."""
        return ",".join(map(self._token, text.split(","))) if len(text) <= _LONGEST_WORD else GAP

    def _screened_key(self, text: str) -> str:
        """Records may be kept under a person's number."""
        return GAP if _MAY_BE_AN_ID.search(text) and text not in self._public else self.name(text)

    def declared(self, value: JsonValue) -> JsonValue:
        """What the plan declares, unless it has that only in a command."""
        return value if self._public.issuperset(texts_in(value)) else None

    def value(self, value: JsonValue, depth: int = 1, key: str = "", holder: Holder = "settings") -> str:
        """As JSON. A list is only counted, since a list of numbers may be a prompt's tokens.

        `key` is the one that holds the value.
        """
        if isinstance(value, str):
            return f'"{self._string(value, key, holder)}"'
        if isinstance(value, list):
            return f"[{count(len(value), 'item')}]" if value else "[]"
        if not isinstance(value, dict):
            return f'"{GAP}"' if is_number(value) and is_private(key) else json.dumps(value)
        if not depth:
            return f"{{{count(len(value), 'key')}}}"
        shown = [*value][:_MEMBERS_SHOWN]
        members = [f'"{self.key(name)}": {self.value(value[name], depth - 1, name, holder)}' for name in shown]
        return "{" + ", ".join([*members, *[GAP] * (len(value) > _MEMBERS_SHOWN)]) + "}"

    def fact(self, name: str, value: JsonValue) -> JsonValue:
        """Of a fact that documents withhold, as much as the line that states it would show."""
        key = name.rpartition(".")[2]
        if isinstance(value, list):
            items = [self.fact(name, each) for each in value]
            return items if any(each != WITHHELD for each in items) else WITHHELD
        if isinstance(value, dict):
            return self.value(value, depth=3) if name.startswith("requested.") else WITHHELD
        if not isinstance(value, str) or (key.endswith("_time") and all(map(words.FIGURE.fullmatch, value.split()))):
            return value
        shown = self._string(value, key, "settings")
        return WITHHELD if shown == GAP else shown

    def _screened_string(self, text: str, key: str, holder: Holder) -> str:
        if holder == "our record" and key == "detail":
            return self.text(text)
        if holder == "settings" and _is_setting(text, key):
            return text
        if _CODED_KEY.fullmatch(key) and not _HOLDS_CONTENT.search(key) and self._is_choice(text):
            return text
        kind = _KIND_OF_ERROR.match(text) if _TELLS_OF_AN_ERROR.search(key) else None
        if kind and self.text(kind[0]) == kind[0]:  # the rest may repeat a prompt
            return kind[0] if kind[0] == text else f"{kind[0]} {GAP}"
        return self._public_part(text) or GAP * bool(text)

    def _piece(self, piece: re.Match[str]) -> str:
        if token := piece["token"]:
            is_a_model_type = piece.string.endswith("model type `", 0, piece.start()) and token.isidentifier()
            if is_a_model_type and self._is_choice(token):
                return token
            bare = token.rstrip(".:")
            return self._token(bare) + token[len(bare) :]
        inside = self.key(piece["inside"]) if piece["key"] is not None else self._quoted(piece)
        return f"{piece['mark']}{inside}{piece['mark']}"

    def _quoted(self, piece: re.Match[str]) -> str:
        """One word of code is no prompt, and nor is a word where the message wants the name of something."""
        text, line = piece["inside"], piece.string
        before = line[max(0, piece.start() - 2 * _LONGEST_WORD) : piece.start()]
        if before.endswith(_A_WORKERS_ERROR):
            return _PIECE.sub(self._piece, text.replace(_A_WORKERS_ERROR, " "))
        if len(text) > _LONGEST_WORD:
            return GAP
        if words.is_code(text, self._public) or _LITERAL.fullmatch(text):
            return text
        if (request := _REQUEST_LINE.fullmatch(text)) and STANDARD_ROUTE.fullmatch(request[1]):
            return text
        if words.FIGURE.fullmatch(text) and _SETTING_FOLLOWS.search(before[-60:]):
            return text
        if self._is_choice(text):
            names_code = _A_TYPE_PRECEDES.match(line, piece.end()) or _NAME_IN_CODE_FOLLOWS.search(before)
            if (names_code and text.isalpha()) or _CHOICE_FOLLOWS.search(before[-60:]):
                return text
        return self._public_part(text) or GAP * bool(text)

    def _is_choice(self, text: str) -> bool:
        return words.is_choice(text, self._public)

    def _screened_token(self, token: str) -> str:
        if len(token) > _LONGEST_WORD:
            return GAP
        return token if not token or words.is_harmless(token, self._public) else self._public_part(token) or GAP

    def _public_part(self, text: str) -> str | None:
        """Of a path, its end, where that names a library's module, a public model or a file that every model has."""
        if text in self._public or STANDARD_ROUTE.fullmatch(text) or text == f"https://{HUB_HOST}/models":
            return text
        if len(text) > _LONGEST_WORD or "/" not in text:
            return None
        if (module := _IN_A_LIBRARY.search(text)) and words.is_made_of_known(module[1].partition(":")[0], self._public):
            return f"{GAP}/{module[1]}"
        if (page := _ON_THE_HUB.fullmatch(text)) and page[1] in self._public:
            return text[: page.end(1)] + (f"/{GAP}" if page[2] else "")
        model, revision = hub_identity(text)
        if revision and model in self._public:
            return f"{GAP}/{model}@{revision}"
        return f"{GAP}/{file}" if words.USUAL_FILE.fullmatch(file := text.rpartition("/")[2]) else None
