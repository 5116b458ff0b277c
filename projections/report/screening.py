"""What a report may repeat of the lines and JSON values around a citation.

As in projections/privacy.py, text is shown only where it is known to be harmless: numbers, the words of which engines
make their messages (vocabulary.txt), and what is published anyway. Any other word becomes GAP. Since a prompt can be
made of harmless words, quoted text, a request's line and a line that is not the engine's own are withheld whole.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import resources

from pydantic import JsonValue

from ledger.events.excerpts import StoredLine
from ledger.plan.hub_names import hub_identity
from projections.privacy import WITHHELD

GAP = "[…]"
LONGEST_LINE = 12_000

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
_NAME_FOLLOWS = re.compile(r"(?i)((?<![a-z])(?:host(?:name)?|addr(?:ess)?|ip|user(?:name)?|pod) ?[=:] ?)[\w.:-]++")
_PIECE = re.compile(
    r"""(?P<quoted>(?:(?<!\w)|(?<=\W[bfru]))(?P<mark>['"])(?P<inside>(?:\\.|(?!(?P=mark)(?!\w)).)*+)(?P=mark)?)"""
    r"(?P<key>(?=: ))?|(?P<token>[\w.:/\\@%~+-]++)"
)
_FIGURE = re.compile(
    r"[+~-]?[0-9]{1,12}(?:\.[0-9]{1,20})?(?:e[+-]?[0-9]{1,3})?(?:[KMGT]i?B|[kKMGWsx%]|ms|(?:it|tokens)/s|s/it)?"
    r"|[0-9.]{1,9}/[0-9.]{1,9}|v?[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}|[Vv][0-9]|(?:it|tokens|[KMG]i?B)/s|N/A"
    r"|(?:[0-9]{4}[-/])?[0-9]{2}[-/][0-9]{2}(?:T[0-9:.]{8,18}Z?)?|[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?"
    r"|(?:torch\.)?(?:b?float|u?int|[bf][fp]|mxfp|nvfp)[0-9]{1,2}(?:_e[0-9]m[0-9](?:fn)?)?|[\W_]{1,200}"
    r"|(?:VllmWorker-|(?:EngineCore|Worker|ApiServer)_(?:[DTPE]P)?|[DTPE]P|cuda:)[0-9]{1,3}|non-default"
    r"|P[0-9]{1,2}(?:\.[0-9]{1,3})?|E2EL?|(?:req|tok)/s"
    r"|(?:p[0-9]{1,2}|mean|median|std)_(?:ttft|tpot|itl|e2el|e2e_latency)_ms"
)
_CAMEL = re.compile(r"[A-Z]{1,40}(?![a-z])|[A-Z]?[a-z]++")
# A host's name is words with hyphens, dots or digits between, so those are allowed only in these forms.
_CODE = re.compile(
    r"[A-Za-z_]++|--[a-z-]++|vllm:[a-z_]++|[a-z_]++\.(?:py|cpp|cu)(?::[0-9]{1,6})?|[A-Za-z]++_[A-Za-z_.]++"
    r"|(?:torch|vllm|sglang|self|memory|power|utilization|temperature|pci)\.[A-Za-z_.]++"
)
_IN_A_LIBRARY = re.compile(r"(?:site|dist)-packages/((?:v1/|[a-z_/]){1,200}\.py(?::[0-9]{1,6})?)$")
_MEMBERS_SHOWN = 16


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset((resources.files(__package__) / "vocabulary.txt").read_text(encoding="ascii").split())


def texts_in(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from texts_in(part)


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
        return self._token(text) if len(text) <= 400 else GAP

    def value(self, value: JsonValue, depth: int = 1) -> str:
        """As JSON. A list is only counted, since a list of numbers may be a prompt's tokens."""
        if isinstance(value, str):
            return f'"{self._quoted(value)}"'
        if isinstance(value, list):
            return f"[{len(value):,} items]"
        if not isinstance(value, dict):
            return json.dumps(value)
        if not depth:
            return f"{{{len(value):,} keys}}"
        members = [f'"{self.name(key)}": {self.value(value[key], depth - 1)}' for key in [*value][:_MEMBERS_SHOWN]]
        return "{" + ", ".join([*members, *[GAP] * (len(value) > _MEMBERS_SHOWN)]) + "}"

    def _piece(self, piece: re.Match[str]) -> str:
        if token := piece["token"]:
            bare = token.rstrip(".:")
            return self._token(bare) + token[len(bare) :]
        inside = self.name(piece["inside"]) if piece["key"] is not None else self._quoted(piece["inside"])
        return f"{piece['mark']}{inside}{piece['mark']}"

    def _quoted(self, text: str) -> str:
        return text if not text or text in self._public else self._path(text) or GAP

    def _screened_token(self, token: str) -> str:
        if not token or token in self._public or _FIGURE.fullmatch(token):
            return token
        return token if _CODE.fullmatch(token) and self._is_known(token) else self._path(token) or GAP

    def _path(self, text: str) -> str | None:
        """The end of a path, where that names a library's module or a public model."""
        if len(text) > 400:
            return None
        if (module := _IN_A_LIBRARY.search(text)) and self._is_known(module[1]):
            return f"{GAP}/{module[1]}"
        model, revision = hub_identity(text)
        return f"{GAP}/{model}@{revision}" if revision and model in self._public else None

    def _is_known(self, code: str) -> bool:
        known = _vocabulary()
        return code.lower() in known or all(
            len(word) == 1 or word.lower() in known or word in self._public for word in _CAMEL.findall(code)
        )
