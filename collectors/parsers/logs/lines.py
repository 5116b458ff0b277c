"""The forms that logs are saved in: from a file's lines to the messages that an engine wrote."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from collectors.text import CONTROL_SEQUENCE

Record = tuple[int, str]
"""A line's number in the file, and its text with the line end."""


class Line(NamedTuple):
    number: int
    message: str
    origin: str
    """The container, pod or service, in a file that may mix several."""
    process: str
    """As the engine or Ray labels it: `EngineCore_DP1 pid=7`, `TP0`, `rank3`."""
    level: str
    """The first letter of the logger's level. Empty for what was printed past the logger."""
    time: str
    """By the engine's own clock, so that it is the same in every saved form."""
    whole: bool
    """False where the file ends in this line, or a terminal has carried its last token over to the next."""
    folded: bool
    """Ray printed this line in place of several, whose numbers may differ."""
    stamp: str = ""
    """The time that a container runtime or the journal put in front."""
    logger: str = ""
    """The file or module that the logger names."""
    prefixes: str = ""
    """All that stood before the message."""


WORDS = re.compile(r"[A-Za-z0-9]")

_LEVEL = r"(?:DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL|FATAL)"
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_DATE = r"\d{4}[-/]\d\d[-/]\d\d"
_ISO_TIME = rf"{_DATE}T{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
_LABEL = r"[\w.:-]{1,80}(?:\ [\w.:=-]{1,40})?\ pid=\d{1,10}"
_VLLM_HEADER = rf"{_LEVEL}\ \d\d-\d\d\ {_CLOCK}\ "
_SGLANG_TIME = rf"(?:{_DATE}\ )?{_CLOCK}"
_LOGGER = r"\[?(?:(?:vllm|sglang|uvicorn|root)[a-z0-9_.]{0,100}|\w{1,60}\.py)(?:(?::\w{1,60})?:\d{1,6})?\]?"
_GAP = r"(?:\ {0,8}(?:[-|:]|::|[-=]>|>{1,3})\ |\ {1,8}|:)"
_THREAD = r"\[?(?:Main(?:Thread|Process)|(?:Thread|SpawnProcess|ForkProcess)-\d{1,6})\]?"

# Each prefix takes one space with it, so that a traceback keeps its indentation.
_PREFIXES = re.compile(
    rf"""
    (?:(?:
        (?P<journal_time>[A-Za-z]{{3}}\ [ \d]\d\ {_CLOCK}|{_ISO_TIME})(?:\ [\w.-]{{1,255}})?
            \ (?P<unit>[\w.@/-]{{1,100}})\[\d{{1,10}}\]:                                # journald, syslog
      | (?P<runtime_time>{_ISO_TIME})(?:\ std(?:out|err)\ [FP])?                        # Docker, Kubernetes, CI
      | (?!{_LEVEL})(?P<service>[A-Za-z][\w.-]{{0,99}})\ {{1,60}}\|                     # Compose
      | \[(?P<pod>pod/[\w./-]{{1,400}}|\ ?\d{{4,5}})\]                                  # kubectl, llama.cpp's router
      | \((?P<label>{_LABEL})(?:,\ ip=[\w.:]{{1,45}})?\)                                # vLLM, Ray
      | \[(?P<rank>(?:rank|default)\d{{1,5}})\]:                                        # PyTorch
      | \[(?P<sglang_time>{_SGLANG_TIME})(?:\ (?P<sglang_rank>[A-Z][\w ]{{0,60}}))?\]
      | \[(?P<torch>[EF])\d{{3,4}}\ {_CLOCK}\ [\w.:]{{1,80}}\](?=\ )                    # PyTorch's C++
      | \ {{0,4}}\d{{1,5}}:(?=\ |$)                                                     # srun --label
      | (?P<wrapper_time>{_DATE}\ {_CLOCK})(?:\ [-|])?
      | (?!\[{_LEVEL}\]|\[Errno)[\[(][\w .:=/+-]{{1,80}}[\])](?=\ )                     # a wrapper's tag
    )\ ?){{0,12}}
    (?:
        (?P<vllm>{_LEVEL})\ (?P<vllm_time>\d\d-\d\d\ {_CLOCK})\ (?:\[?(?P<file>[\w./-]{{1,200}}):\d{{1,6}}\]\ ?)?
      | (?P<glog>[IWEF])\d{{4}}\ {_CLOCK}\ [^\]]{{1,200}}\]\ ?
      | (?P<llama_time>\d{{1,8}}\.\d\d\.\d{{3}}\.\d{{3}})\ (?P<llama>[DIWE])\ ?
      | (?P<uvicorn>{_LEVEL}):\ {{1,8}}
      | (?:{_LOGGER}{_GAP})?\[?(?P<custom>{_LEVEL})\]?{_GAP}                            # a logging config
            (?:(?P<custom_time>{_DATE}\ {_CLOCK}){_GAP})?(?P<logger>(?:(?:{_LOGGER}|{_THREAD}){_GAP}){{0,3}})
    )?
    """,
    re.VERBOSE,
)
# A logging config may put any fields in any order. A level and a logger of the engine's among them show them a header.
_FIELD = re.compile(
    rf"""
    (?!\[Errno)
    (?:
        \[?(?P<time>{_DATE}[\ T]{_CLOCK})(?:Z|[+-]\d\d:?\d\d)?\]?
      | \[?\ {{0,4}}(?P<level>{_LEVEL})(?:\ {{0,4}}\])?
      | [\[(]?(?P<logger>(?:vllm|sglang)\.[a-z0-9_.]{{1,100}}|\w{{1,60}}\.py)(?::\w{{1,60}}){{0,2}}[\])]?
      | {_THREAD} | [\[(][\w .:=/-]{{1,60}}[\])] | (?:pid=)?\d{{1,10}}
    )
    (?:{_GAP}|\||(?<=\])(?=\[))
    """,
    re.VERBOSE,
)
_MOST_FIELDS = 10
# Behind a progress bar or a prefix of unknown form. Never behind a quotation mark, where a client's words may stand.
_LATE_PREFIX = re.compile(
    rf"""[^'"`]{{1,400}}?
    (?=\({_LABEL}[,)]|{_VLLM_HEADER}|\[{_DATE}\ {_CLOCK}[\] ]|(?<=\ )INFO:\ {{5}}|(?<=\])\[rank\d{{1,5}}\]:)""",
    re.VERBOSE,
)
# A search is several times faster where every alternative starts with a fixed character.
_ESCAPE = re.compile(
    rf"\x1b{CONTROL_SEQUENCE}|#033{CONTROL_SEQUENCE}|\^\[{CONTROL_SEQUENCE}"
    r"|\x1b\][^\x07\x1b]{0,200}\x07|\x00|\x08|\ufeff"
)
_PROGRESS_BAR = re.compile(r"[^'\"]{0,600}(?:it/s|s/it|toks/s)\]")
_RAY_FOLD = re.compile(r"\[repeated \d+x across cluster\]")
# No line of a log looks like this, so it is the rest of the one before: one token, a token and a comma, or a few words.
_REST_OF_A_LINE = re.compile(r"(?=\W{0,9}\w)(?:[\w.+/\\@~-]++(?:,|\s*+$)|[\w() -]{1,24}+\s*+$)")
_CRI_PIECE = re.compile(rf"{_ISO_TIME} (?P<stream>std(?:out|err)) (?P<tag>[FP]) ")
_MOST_PIECES = 64
_JSON_STREAM = re.compile('"stream"')
_JSON_PIECE = re.compile(r'"stream"(?<![^\\]\\n","stream")')
DISGUISES = (
    "std(?:out|err) P ",  # a runtime's piece
    r"\\/",
    r"(?i)\\u00(?:2[^6]|3[^ce]|[4-7])",  # JSON's escapes, but for Docker's &, < and >, which no cue has
    r"(?m)\x00.?$",  # UTF-16 with no mark, as PowerShell appends it to a file
)
"""Found in a line where a search of the file may miss a word."""


def numbered(head: str) -> Iterator[Record]:
    return enumerate((f"{line}\n" for line in head.split("\n")), start=1)


def with_plain_spaces(text: str) -> str:
    return text.replace("\N{NO-BREAK SPACE}", " ")  # as a web page or a chat pastes it


def records(numbered: Iterable[Record]) -> Iterator[Record]:
    return Unwrapping().records(numbered)


class Unwrapping:
    """Takes lines out of their JSON, and joins those that a container runtime stored in pieces."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[Record]] = {}
        self._keeps_line_ends = False
        """Docker does, and marks a piece by leaving it out. Log shippers drop them all."""

    @property
    def holds_pieces(self) -> bool:
        return bool(self._pieces)

    def first_piece(self, block: str, begin: int, end: int) -> int:
        """Where the first JSON entry may be that is not a whole line, or else `end`."""
        found = (_JSON_PIECE if self._keeps_line_ends else _JSON_STREAM).search(block, begin, end)
        return found.start() if found else end

    def records(self, numbered: Iterable[Record]) -> Iterator[Record]:
        pieces = self._pieces
        for number, text in numbered:
            text = with_plain_spaces(text)
            if text[0] == "{":
                stream, text = _from_json(text)
                self._keeps_line_ends |= bool(stream) and text.endswith("\n")
                if stream is not None and not text.endswith("\n") and not (stream and self._keeps_line_ends):
                    text += "\n"
            elif (pieces or " P " in text[:48]) and (piece := _CRI_PIECE.match(text)):
                stream, text = piece["stream"], text[piece.end() :]
                text = text.rstrip("\r\n") if piece["tag"] == "P" else text
            else:
                stream = None
            if not stream:
                yield number, text
                continue
            held = pieces.setdefault(stream, [])
            held.append((number, text))
            if text.endswith("\n") or len(held) == _MOST_PIECES:
                yield _joined(pieces.pop(stream))
        yield from map(_joined, pieces.values())


def _joined(pieces: list[Record]) -> Record:
    return pieces[0][0], "".join(text for _, text in pieces)


def _from_json(text: str) -> tuple[str | None, str]:
    """The stream that an entry names, and its text. None for a line that is no entry."""
    try:
        entry = json.loads(text)
    except (ValueError, RecursionError):
        return None, text
    match entry:
        case {"log": str(piece), "stream": "stdout" | "stderr" as stream}:
            return stream, piece
        case {"log": str(message)} | {"MESSAGE": str(message)} | {"message": str(message)} | {"msg": str(message)}:
            return "", message
    return None, text


def messages(number: int, text: str, following: str) -> Iterator[Line]:
    """What one record holds. A progress bar's carriage returns put several messages on one line."""
    *ended, last = _ESCAPE.sub("", text).replace("\n", "\r").split("\r")
    wrapped = _REST_OF_A_LINE.match(following) is not None
    origin = ""
    for index, part in enumerate((*ended, last)):
        if part:
            whole = index < len(ended) and not wrapped
            line = _behind_prefixes(Line(number, part, origin, "", "", "", whole, folded=False))
            if bar := _open_bar(line):
                yield line._replace(message=bar)
                line = _behind_prefixes(line._replace(message=line.message[len(bar) :].lstrip()))
            line = _cleaned(line)
            origin = line.origin
            if line.message:
                yield line


def _open_bar(line: Line) -> str:
    """A progress bar leaves its line open, so that what is printed next lands on it."""
    bar = _PROGRESS_BAR.match(line.message) if "/" in line.message and not line.level else None
    return bar[0] if bar else ""


def _cleaned(line: Line) -> Line:
    if not line.level and not line.time and (late := _LATE_PREFIX.match(line.message)):
        line = _behind_prefixes(line._replace(message=line.message[late.end() :]))
    if not line.logger and ("vllm." in (head := line.message[:200]) or "sglang." in head or ".py:" in head):
        line = _behind_fields(line)
    if fold := _RAY_FOLD.search(line.message):
        line = line._replace(message=line.message[: fold.start()].rstrip(), folded=True)
    return line


def _behind_fields(line: Line) -> Line:
    fields: dict[str, str] = {}
    end = 0
    for _ in range(_MOST_FIELDS):
        if not (found := _FIELD.match(line.message, end)):
            break
        if "logger" in fields and (line.level or "level" in fields) and found.lastgroup in (None, "level"):
            break  # the message may begin with a number or a tag
        fields |= {name: text for name, text in found.groupdict().items() if text}
        end = found.end()
    level = line.level or fields.get("level", "")[:1]
    if not level or "logger" not in fields:
        return line
    time, prefixes = line.time or fields.get("time", line.stamp), line.prefixes + line.message[:end]
    return line._replace(message=line.message[end:], level=level, time=time, logger=fields["logger"], prefixes=prefixes)


def _behind_prefixes(line: Line) -> Line:
    found = _PREFIXES.match(line.message)
    assert found, "every part of the pattern is optional"
    return Line(
        line.number,
        line.message[found.end() :].rstrip(),
        found["pod"] or found["service"] or found["unit"] or line.origin,
        found["sglang_rank"] or found["label"] or found["rank"] or line.process,
        (
            found["vllm"]
            or found["uvicorn"]
            or found["custom"]
            or found["llama"]
            or found["glog"]
            or found["torch"]
            or ""
        )[:1],
        found["vllm_time"]
        or found["llama_time"]
        or found["sglang_time"]
        or (found["custom"] and (found["custom_time"] or found["wrapper_time"]))
        or "",
        line.whole,
        line.folded,
        found["journal_time"] or found["runtime_time"] or found["wrapper_time"] or line.stamp,
        found["file"] or found["logger"] or "",
        line.prefixes + found[0],
    )
