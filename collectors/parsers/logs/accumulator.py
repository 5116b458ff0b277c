"""The facts that one start states, gathered line by line."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from collectors.parsers.logs import arguments
from collectors.parsers.logs.engine import (
    FACT_TYPES,
    INTEGER,
    TOKENS_BY_RANK,
    Authority,
    Cited,
    Keep,
    LogSyntax,
    Rule,
    SettingsLine,
    Total,
    compiled,
    loosely,
)
from collectors.parsers.logs.lines import Line
from collectors.parsers.logs.wrapped import Rest
from ledger import limits
from ledger.events.unread_arguments import UNREAD_ARGUMENTS

_ENUM_OR_MODULE = re.compile(r"^(?:torch|AttentionBackendEnum|_Backend)\.")
_WORD = re.compile(r"[\w./+-]{1,200}")


class _Value(NamedTuple):
    value: str | int | float | None
    lines: list[int]
    authority: Authority


class FactAccumulator:
    def __init__(self, engine: LogSyntax) -> None:
        self._engine = engine
        self._values: dict[str, _Value] = {}
        self._requested: dict[str, Cited] = {}
        self._arguments_at: int | None = None
        self._arguments_break_off = False
        self._unread: dict[str, int] = {}
        self._unseen: dict[str, dict[str, str]] = {}
        """For each listing, the settings that state a fact and have not come yet."""
        self._parts: dict[tuple[str, str], list[tuple[Decimal, int]]] = defaultdict(list)
        self._summed: set[tuple[str, str]] = set()
        self._why_absent: dict[str, str] = {}
        self._notes: dict[tuple[str, str], str] = {}
        self._tokens: dict[Rule, dict[int, int]] = defaultdict(dict)
        """Each figure with its first line. A cache that is sized twice is stated in other words the second time."""
        self._aside = False
        self._loads_another = False
        """A draft model, after the served one."""
        self.model_named_at = 0
        """The last line so far that names the model."""

    @property
    def only_a_banner(self) -> bool:
        return all(held.authority is Authority.BANNER for held in self._values.values())

    @property
    def is_past_loading(self) -> bool:
        return "kv_cache_tokens" in self._values and not self._loads_another

    def read(self, line: Line) -> bool:
        """Whether the line states anything."""
        enter, leave = self._engine.aside
        self._aside = bool(
            not compiled(leave).match(line.message) if self._aside else compiled(enter).match(line.message)
        )
        if self._aside:
            self._loads_another |= "kv_cache_tokens" in self._values
            return False
        found = [self._add(total, line) for total in self._engine.totals]
        if self._engine.may_state_a_fact.match(line.message):
            found += [self._apply(rule, line) for rule in self._engine.rules]
        found += [self._list(listing, line) for listing in self._engine.listings]
        for doubt in self._engine.doubts:
            if compiled(doubt.pattern).match(line.message):
                self._offer(doubt.fact, _Value(None, [], Authority.IN_DOUBT), Keep.FIRST)
                self._why_absent[doubt.fact] = f"{doubt.reason} (line {line.number})"
        return any(found)

    def facts(self) -> Iterator[Cited]:
        for name in FACT_TYPES:
            if (held := self._values.get(name)) and held.value is not None:
                yield f"engine.{name}", held.value, held.lines
        if len(tokens := min(self._tokens.values(), key=min, default={})) > 1:
            yield TOKENS_BY_RANK, [*sorted(tokens)], sorted(tokens.values())[: limits.CITATIONS_PER_FACT]
        yield from self._requested.values()
        if self._arguments_at and not self._arguments_break_off:
            lines = sorted({self._arguments_at, *self._unread.values()})
            yield UNREAD_ARGUMENTS, [*self._unread], lines[: limits.CITATIONS_PER_FACT]

    def notes(self) -> Iterator[str]:
        for name, reason in self._why_absent.items():
            if name not in self._values or self._values[name].value is None:
                yield f"engine.{name} is left out: {reason}"
        yield from self._notes.values()

    def _apply(self, rule: Rule, line: Line) -> bool:
        match = rule.pattern.match(line.message)
        if not match and not (rule.lead and compiled(rule.lead).match(line.message)):
            return False
        for name in rule.pattern.groupindex:
            if not match or (match.end(name) == len(line.message) and not line.whole):
                self._why_absent[name] = f"line {line.number} is cut off, wrapped or in an unknown form"
                if rule.keep is Keep.MOST:  # the lost figure may be the largest, and the next a draft model's
                    self._offer(name, _Value(None, [], Authority.LOST), Keep.FIRST)
            else:
                self._state(name, match[name], line, rule.keep, rule.authority)
                if name == "kv_cache_tokens" and rule.keep is Keep.LEAST:
                    self._tokens[rule].setdefault(int(match[name].replace(",", "")), line.number)
                if line.folded and rule.keep in (Keep.LEAST, Keep.MOST):
                    self._notes["folded", name] = (
                        f"engine.{name} is over the ranks shown: Ray folded others into line {line.number}, "
                        "which RAY_DEDUP_LOGS=0 prevents"
                    )
        return match is not None

    def _list(self, listing: SettingsLine, line: Line) -> bool:
        lead = compiled(listing.lead).match(line.message)
        if not lead:
            return False
        self._unseen[listing.lead] = unseen = dict(listing.facts)
        if listing.requested:
            self._arguments_at = self._arguments_at or line.number
        for name, printed in arguments.settings(line.message[lead.end() :]):
            if printed is None:
                self._break_off(listing, line, "the arguments from there on are left out")
            else:
                self._set(listing, name, printed, line)
            if not listing.requested and not unseen:
                break
        return True

    def read_rest(self, rest: Rest) -> bool:
        """Whether the line states anything."""
        listing = next(each for each in self._engine.listings if compiled(loosely(each.lead)).match(rest.lead))
        unseen = self._unseen.setdefault(listing.lead, dict(listing.facts))
        if rest.settings:
            self._break_off(listing, rest.line, "the arguments that a break runs through are left out")
        for name, printed in rest.settings:
            if printed is None:
                unseen.pop(name, None)
            else:
                self._set(listing, name, printed, rest.line)
        return bool(rest.settings)

    def _break_off(self, listing: SettingsLine, line: Line, consequence: str) -> None:
        broken = f"line {line.number} is cut off or wrapped"
        self._why_absent |= dict.fromkeys(self._unseen[listing.lead].values(), broken)
        if listing.requested:
            self._arguments_break_off = True
            self._notes["broken", listing.lead] = f"{broken}: {consequence}"

    def _set(self, listing: SettingsLine, name: str, printed: str, line: Line) -> None:
        if fact := self._unseen[listing.lead].pop(name, None):
            if printed == "None":
                self._why_absent.pop(fact, None)
            self._configure(fact, printed, line)
        if listing.requested and not arguments.is_credential(name):
            try:
                self._requested.setdefault(name, (f"requested.{name}", arguments.literal(printed), [line.number]))
            except ValueError:
                self._unread.setdefault(name, line.number)
                names = ", ".join(f"requested.{each}" for each in islice(self._unread, 20))
                self._notes["no literal", listing.lead] = (
                    f"left out, as line {line.number} gives no plain value for them: {names}"
                )

    def _configure(self, name: str, printed: str, line: Line) -> None:
        """A config line prints some strings with quotes and others without."""
        try:
            value = printed if _WORD.fullmatch(printed) else arguments.literal(printed)
        except ValueError:
            return
        if isinstance(value, str) and value not in ("None", "") and (name, value) != ("dtype", "auto"):
            self._state(name, value, line, Keep.FIRST, Authority.CONFIG)

    def _add(self, total: Total, line: Line) -> bool:
        key = total.fact, line.process
        if key in self._summed:
            return False
        if lead := compiled(total.lead).match(line.message):
            self._why_absent[total.fact] = (
                f"it is printed in parts, and those around line {line.number} are not all there"
            )
            terms = compiled(total.terms).match(line.message[lead.end() :])
            head_is_cut_off = not self._values
            if not terms or head_is_cut_off or len(self._parts[key]) == limits.CITATIONS_PER_FACT:
                self._summed.add(key)
            else:
                self._parts[key].append((sum(map(Decimal, terms.groups("0")), Decimal()), line.number))
        elif key in self._parts and compiled(total.end).match(line.message):
            sizes, lines = zip(*self._parts.pop(key), strict=True)
            self._summed.add(key)
            self._offer(
                total.fact, _Value(float(sum(sizes) / total.per_gib), list(lines), Authority.RUNNING), Keep.LEAST
            )
        return lead is not None

    def _state(self, name: str, printed: str, line: Line, keep: Keep, authority: Authority) -> None:
        value: str | int | float
        if FACT_TYPES[name] is float:
            value = float(printed)
        elif FACT_TYPES[name] is int and re.fullmatch(INTEGER, printed):
            value = int(printed.replace(",", ""))
        elif FACT_TYPES[name] is str and printed.isprintable() and "\ufffd" not in printed:
            value = printed if name == "model" else _ENUM_OR_MODULE.sub("", printed)
        else:
            self._why_absent[name] = f"its value on line {line.number} cannot be read"
            return
        if name == "model":
            self.model_named_at = line.number
        self._offer(name, _Value(value, [line.number], authority), keep)

    def _offer(self, name: str, new: _Value, keep: Keep) -> None:
        old = self._values.setdefault(name, new)
        if new.authority is not old.authority:
            replaces = new.authority.value > old.authority.value
        elif keep in (Keep.LEAST, Keep.MOST):
            assert isinstance(new.value, int | float) and isinstance(old.value, int | float)
            replaces = new.value < old.value if keep is Keep.LEAST else new.value > old.value
        else:
            replaces = keep is Keep.LAST and new.value != old.value
            if keep is Keep.FIRST and new.value != old.value:
                self._notes.setdefault(
                    ("other", name),
                    f"engine.{name} is the first one stated; line {new.lines[0]} states {new.value}, "
                    "as a draft model or another kind of layer may",
                )
        if replaces:
            self._values[name] = new
