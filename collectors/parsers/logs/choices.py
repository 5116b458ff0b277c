"""What an engine chose for one start. These lines have no part in where a start begins or how it ends."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from collectors.parsers.logs import arguments
from collectors.parsers.logs.engine import (
    Authority,
    Choice,
    Cited,
    Keep,
    LogSyntax,
    Stage,
    chosen_fact,
    compiled,
    loosely,
)
from collectors.parsers.logs.lines import Line
from collectors.parsers.logs.wrapped import Rest
from ledger import limits
from ledger.events.unread_arguments import UNREAD_ARGUMENTS

_COUNTS = ("seed", "expert_parallel", "decode_context_parallel", "speculative_tokens", "max_num_batched_tokens")
_SWITCHES = ("prefix_caching", "chunked_prefill", "eager", "trust_remote_code")
_COMMIT = re.compile(r"\+g([0-9a-f]{7,40})(?:\.|$)")
_ROUTE = re.compile(r"Route: (/[\w./{}:-]{0,200}), (?:Methods|Endpoint): ")
_GAP = re.compile(r"(?i)\.\.\.|…|snip|truncated|omitted|skipped|Methods:|^\W+$")
_LEFT_OUT = re.compile(
    r"(?i)[^\w.…]*+(?:\.\.\.|…)[^\w.]*+$|(?=.{1,100}$)(?:\W|[\w,]++\W){0,8}?(?:snip(?:ped)?|truncated|omitted|elided)\b"
    r"|\W*+(?:\w++ )?[\d,]++ (?:more )?lines\b"
)
_DROPPED_BY_A_LOGGER = re.compile(r"(?:Suppressed|Missed) \d+ messages|im(?:journal|uxsock)\b.* rate-limiting")
_MOST_ROUTES = 1000


def stands_for_left_out_lines(line: Line) -> bool:
    return not line.level and _LEFT_OUT.match(line.message) is not None


def lines_were_dropped(line: Line) -> bool:
    """The journal and rsyslog say so under their own name, whichever service's lines they were."""
    return not line.level and _DROPPED_BY_A_LOGGER.match(line.message) is not None


class _Held(NamedTuple):
    authority: Authority
    keep: Keep
    values: dict[str, int]
    """As printed, each with its first line."""


class Choices:
    def __init__(self, engine: LogSyntax) -> None:
        self._engine = engine
        self._stage = Stage.HEADLESS
        self._held: dict[str, _Held] = {}
        self._why_absent: dict[str, str] = {}
        self._gap: tuple[int, str] | None = None
        """The last line at which something may have been lost, and why."""

    def open(self) -> None:
        if self._stage is Stage.HEADLESS:
            self._stage = Stage.OPENED

    def mark_a_gap(self, line: Line) -> None:
        if self._stage in Stage.LOADING | Stage.DRAFT:
            self._gap = line.number, f"lines are missing at line {line.number}"

    def read(self, line: Line) -> None:
        if line.level in ("E", "C", "F") or not self._engine.tells_a_choice.match(line.message):
            return
        if lead := compiled(self._engine.config).match(line.message):
            text = line.message[lead.end() :]
            listed = arguments.spans(text)
            self._configure((f"{name}={text[at:end]}{'' if end is None else ','}" for name, at, end in listed), line)
            return
        self._match(self._engine.choices, line)
        may_have_a_draft = "speculative_method" not in self._held or self._value("speculative_method") != "none"
        if self._stage is Stage.LOADING and may_have_a_draft and compiled(self._engine.loaded).match(line.message):
            self._stage = Stage.DRAFT

    def read_rest(self, rest: Rest) -> None:
        if compiled(loosely(self._engine.config)).match(rest.lead):
            self._configure((f"{name}={text}," for name, text in rest.settings if text), rest.line)
            self._gap = rest.line.number, "the log is wrapped, and a line that overrides it may be too"

    def facts(self, stated: Sequence[Cited]) -> Iterator[Cited]:
        absent = self._absent()
        values = {name: self._value(name) for name in self._held if name not in absent}
        budget = self._held.get("max_num_batched_tokens")
        if budget and budget.authority is Authority.BANNER and values.get("chunked_prefill") is not True:
            values.pop("max_num_batched_tokens", None)  # it was stated for chunks, and is raised if they are turned off
        for name, value in sorted(values.items()):
            yield chosen_fact(name), value, sorted({*self._held[name].values.values()})
        known = {name: (value, lines) for name, value, lines in stated}
        if self._stage in Stage.LOADING | Stage.DRAFT:
            yield from self._degrees(known)
        version, lines = known.get("engine.version", ("", []))
        if commit := _COMMIT.search(str(version)):
            yield "engine.commit", commit[1], lines

    def notes(self) -> Iterator[str]:
        return (f"{chosen_fact(name)} is left out: {reason}" for name, reason in self._absent().items())

    def _absent(self) -> dict[str, str]:
        """Each with its reason. Among them are the facts that a lost line may have added to or overridden."""
        if not self._gap:
            return self._why_absent
        (gap_at, reason), absent = self._gap, dict(self._why_absent)
        for row in self._engine.choices:
            for name in filter(self._held.__contains__, row.facts):
                is_overridable = row.keep is Keep.LAST and max(self._held[name].values.values()) <= gap_at
                if is_overridable or (row.keep is Keep.ALL and name.startswith("kernels_")):
                    absent.setdefault(name, reason)
        return absent

    def _degrees(self, known: Mapping[str, tuple[JsonValue, Sequence[int]]]) -> Iterator[Cited]:
        unread, listed_at = known.get(UNREAD_ARGUMENTS, (None, []))
        for argument, name in self._engine.degrees.items():
            is_lacking = isinstance(unread, list) and argument not in unread
            given, lines = known.get(f"requested.{argument}", (False if is_lacking else None, listed_at[:1]))
            if name not in self._held and (given is False or (type(given) is int and given > 0)):
                yield chosen_fact(name), given or 1, lines

    def _configure(self, settings: Iterable[str], line: Line) -> None:
        if self._stage is not Stage.DRAFT:
            self._stage = Stage.LOADING
        for setting in filter(self._engine.tells_a_setting.match, settings):
            self._match(self._engine.settings, line._replace(message=setting, whole=True), Authority.CONFIG)

    def _match(self, rows: Sequence[Choice], line: Line, authority: Authority | None = None) -> None:
        for row in rows:
            match = compiled(row.pattern).match(line.message)
            if match and self._stage in row.during and compiled(row.logger).search(line.logger):
                for name, text in (match.groupdict() | dict(row.implies)).items():
                    if not text or (not line.whole and name not in row.implies and line.message.endswith(text)):
                        self._why_absent[name] = f"line {line.number} bears on it, and is cut off or leaves it open"
                    else:
                        self._hold(name, _Held(authority or row.authority, row.keep, {}), text, line.number)

    def _hold(self, name: str, new: _Held, text: str, line: int) -> None:
        held = self._held.setdefault(name, new)
        if new.authority.value < held.authority.value or (new.authority is held.authority and text in held.values):
            return
        if new.authority is not held.authority or new.keep is Keep.LAST:
            held = self._held[name] = new
            self._why_absent.pop(name, None)
        if held.values and new.keep is Keep.ONLY:
            self._why_absent.setdefault(name, f"lines {min(held.values.values())} and {line} differ")
        elif not held.values or (new.keep is Keep.ALL and len(held.values) < limits.CITATIONS_PER_FACT):
            held.values[text] = line

    def _value(self, name: str) -> JsonValue:
        texts = sorted(self._held[name].values)
        if name in _COUNTS:
            return int(texts[0])
        if name in _SWITCHES:
            return texts[0] == "True"
        if name in ("tasks", "modalities"):
            words = re.findall(r"[\w&]+", " ".join(texts))
            return [*sorted({*words, "text"} if name == "modalities" else {*words})]
        if name == "checkpoint_gib":
            return float(texts[0])
        text = ", ".join(each.replace("', '", " > ") for each in texts)  # a list of kernels, in the order of trial
        return text.lower() if name in ("load_format", "speculative_method") else text


class Routes:
    """vLLM's list of them, which counts only if nothing can be missing from it."""

    def __init__(self) -> None:
        self._paths: set[str] = set()
        self._first = self._last = self._broken_at = 0

    def read(self, line: Line) -> None:
        if not self._first:
            self._first = line.number if line.message == "Available routes are:" else 0
        elif (route := _ROUTE.match(line.message)) and not line.folded and len(self._paths) < _MOST_ROUTES:
            self._paths.add(route[1])
            self._last = line.number
        elif "Route:" in line.message or (not line.level and _GAP.search(line.message)):
            self.mark_a_gap(line)

    def mark_a_gap(self, line: Line) -> None:
        if self._first:
            self._broken_at = self._broken_at or line.number

    def facts(self, *, was_ready: bool) -> Iterator[Cited]:
        if was_ready and self._paths and not self._broken_at:
            yield "engine.routes", [*sorted(self._paths)], range(self._first, self._last + 1)

    def notes(self) -> Iterator[str]:
        if self._broken_at:
            yield f"engine.routes is left out: their list is cut off or wrapped at line {self._broken_at}"
