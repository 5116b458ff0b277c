"""What a report may repeat of the lines and JSON values around a citation, and of a recipe.

As in projections/privacy.py, text is shown only where it is known to be harmless: what words.py allows, and what is
published anyway. Any other word becomes GAP. Since a prompt can be made of harmless words, quoted text, a request's
line and a line that is not the engine's own are withheld whole.
"""

import json
import re
from collections.abc import Iterable
from functools import cache

from pydantic import JsonValue

from ledger.events.excerpts import StoredLine
from ledger.events.locator import DOCKER_HUB, GITHUB_HOST, HUB_HOST, Locator
from ledger.plan.hub_names import hub_identity
from ledger.wording import count
from projections.privacy import STANDARD_ROUTE, WITHHELD
from projections.report import words

GAP = "[…]"
LONGEST_LINE = 12_000
PUBLIC_HOSTS = (DOCKER_HUB, GITHUB_HOST, HUB_HOST, "ghcr.io", "quay.io", "nvcr.io", "public.ecr.aws")
"""Any other registry or site may be somebody's own machine."""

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
_NAME_FOLLOWS = re.compile(
    r"""(?i)((?<![a-z])(?:(?:host(?:name)?|addr(?:ess)?|ip|user(?:name)?|pod)['"]? ?[=:]"""
    r"""|(?:instance|node|container)=) ?['"]?)[\w.:-]++"""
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
_MODEL_TYPE = re.compile(r"[a-z][a-z0-9_]{1,30}")
_REQUEST_LINE = re.compile(r"(?:GET|POST) (\S++) HTTP/1\.[01]")
_SETTING_FOLLOWS = re.compile(r"""\w['"]?(?:=|: )$""")
_LITERAL = re.compile(r"True|False|None|true|false|inf|\[\]|\{\}")
_HOLDS_CONTENT = re.compile(r"(?i)prompt|content|text|input|output|response|answer|expect|guess|target|label|result")
_TELLS_OF_AN_ERROR = re.compile(r"(?i)error|exception|message|failure")
_KIND_OF_ERROR = re.compile(r"HTTP [1-5][0-9]{2}\b|(?:[A-Z][a-z]{1,20}){1,5}(?:Error|Exception)\b")
_IN_A_LIBRARY = re.compile(r"(?:site|dist)-packages/((?:v1/|[a-z0-9_/]){1,200}\.py(?::[0-9]{1,6})?)$")
_ON_THE_HUB = re.compile(rf"https://{re.escape(HUB_HOST)}/(?:api/models/)?([\w.-]+/[\w.-]+)(/.*)?")
_MEMBERS_SHOWN = 16
_LONGEST_WORD = 400


def image(reference: str) -> str:
    """Of one in a registry that may be private, the last part of its name and its tag or digest."""
    if not (found := Locator.image(reference)):
        return GAP
    return reference if found.name.partition("/")[0] in PUBLIC_HOSTS else f"{GAP}/{reference.rpartition('/')[2]}"


class Screen:
    def __init__(self, public: Iterable[str]) -> None:
        """`public` are the texts that the report shows elsewhere, such as a model's name."""
        self._public = frozenset(public)
        self._token = cache(self._screened_token)

    def log_line(self, line: StoredLine, cited: bool) -> str:
        is_own = line.level in _LEVELS or (not line.level and (line.clock or _OWN_WITHOUT_A_LOGGER.match(line.text)))
        shown = (is_own or cited) and not _OF_A_CLIENT.search(line.text[:LONGEST_LINE])
        head = (line.process and f"({self.text(line.process)})", _LEVELS.get(line.level), line.clock)
        return " ".join(filter(None, [*head, self.text(line.text) if shown else WITHHELD]))

    def text(self, text: str) -> str:
        """Whatever follows a word such as `prompt:` is left out, for nothing says where it ends."""
        kept = text[:LONGEST_LINE]
        if content := _CONTENT_FOLLOWS.search(kept):
            kept = kept[: content.end()]
        elif len(text) > LONGEST_LINE:
            kept = kept.rpartition(" ")[0]
        screened = _PIECE.sub(self._piece, _NAME_FOLLOWS.sub(rf"\1{GAP}", kept))
        return screened + GAP * (len(kept) < len(text))

    def name(self, text: str) -> str:
        """A JSON key, or an argument of a command."""
        return ",".join(map(self._token, text.split(","))) if len(text) <= _LONGEST_WORD else GAP

    def value(self, value: JsonValue, depth: int = 1, key: str = "", is_ours: bool = False) -> str:
        """As JSON. A list is only counted, since a list of numbers may be a prompt's tokens.

        `key` is the one that holds the value. `is_ours` is for the record of a probe, whose `detail` is in our words.
        """
        if isinstance(value, str):
            return f'"{self._string(value, key, is_ours)}"'
        if isinstance(value, list):
            return f"[{count(len(value), 'item')}]" if value else "[]"
        if not isinstance(value, dict):
            return json.dumps(value)
        if not depth:
            return f"{{{count(len(value), 'key')}}}"
        shown = [*value][:_MEMBERS_SHOWN]
        members = [f'"{self.name(name)}": {self.value(value[name], depth - 1, name, is_ours)}' for name in shown]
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
        shown = self._string(value, key, False)
        return WITHHELD if shown == GAP else shown

    def _string(self, text: str, key: str, is_ours: bool) -> str:
        if is_ours and key == "detail":
            return self.text(text)
        is_setting = bool(key) and not _HOLDS_CONTENT.search(key)
        if is_setting and (_LITERAL.fullmatch(text) or words.FIGURE.fullmatch(text)):
            return text
        if is_setting and _CODED_KEY.fullmatch(key) and self._is_choice(text):
            return text
        if _TELLS_OF_AN_ERROR.search(key) and (kind := _KIND_OF_ERROR.match(text)):  # the rest may repeat a prompt
            return kind[0] if kind[0] == text else f"{kind[0]} {GAP}"
        return self._public_part(text) or GAP * bool(text)

    def _piece(self, piece: re.Match[str]) -> str:
        if token := piece["token"]:
            if piece.string.endswith("model type `", 0, piece.start()) and _MODEL_TYPE.fullmatch(token):
                return token
            bare = token.rstrip(".:")
            return self._token(bare) + token[len(bare) :]
        inside = self.name(piece["inside"]) if piece["key"] is not None else self._quoted(piece)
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
        if words.FIGURE.fullmatch(text) and _SETTING_FOLLOWS.search(before[-4:]):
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
