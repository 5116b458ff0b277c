"""Fills a record's fields from the best that is known, and keeps account of how each is known and which are not."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ledger.events.event import Event
from projections.documents.capsule.wording import listed
from projections.judge.trace import Traced

Basis = Literal["observed", "requested", "declared", "pinned", "default", "unknown", "disputed"]

_IN_WORDS: dict[Basis, str] = {
    "observed": "Observed",
    "requested": "From the arguments that the engine logged, and not confirmed as effective",
    "declared": "Declared in the plan, and not observed",
    "pinned": "Taken from a pin, and not observed in a run",
    "default": "The engine's default, since nothing in sight asks for another; not observed",
    "unknown": "Neither observed nor declared",
    "disputed": "Not the same in every run, so not given as observed",
}


@dataclass(frozen=True)
class SourcedValue(Traced):
    """A value and how it is known. One that runs dispute has no value."""

    basis: Basis = "declared"

    def saying(self, value: Any) -> "SourcedValue":
        return self if self.basis == "disputed" else replace(self, value=value)


def combined(value: Any, *parts: SourcedValue | None, basis: Basis = "observed") -> SourcedValue:
    """A value that rests on several. It is disputed if any of them is."""
    known = [part for part in parts if part]
    events, facts = [e for part in known for e in part.events], [seen for part in known for seen in part.facts]
    if any(part.basis == "disputed" for part in known):
        return SourcedValue(None, events, facts, "disputed")
    return SourcedValue(value, events, facts, basis)


@dataclass
class FieldResolver:
    plan: Event
    table: str
    """The candidate's table in the plan."""
    lacking: list[str] = field(default_factory=list)
    """Why the record cannot be written."""
    filled: dict[Basis, dict[str, SourcedValue]] = field(default_factory=lambda: defaultdict(dict))
    _keys: list[str] = field(default_factory=list)

    def fill(self, name: str, key: str | None, *choices: SourcedValue | None, otherwise: Any = None) -> SourcedValue:
        """The first choice that there is. `otherwise` says "not known", where the format has room for that.

        `key` is the one in the plan that would give it, if there is one.
        Once runs dispute a field, only the plan's own word can stand in: a default would hide the dispute.
        """
        dispute = None
        for choice in filter(None, choices):
            if choice.basis == "disputed":
                dispute = self.filled["disputed"].setdefault(name, choice)
            elif not dispute or choice.basis == "declared":
                self.filled[choice.basis][name] = choice
                return choice
        if otherwise is None:
            why = "the runs differ in it" if dispute else "no run that counts and no pin gives it"
            self.lacking.append(f"it needs {name}, and {why}: set {self.table}.{key}")
            return SourcedValue(None, basis="unknown")
        if dispute:
            return replace(dispute, value="differs between runs" if isinstance(otherwise, str) else otherwise)
        self.filled["unknown"][name] = unknown = SourcedValue(otherwise, [self.plan], basis="unknown")
        if key:
            self.wants(key)
        return unknown

    def wants(self, key: str) -> None:
        self._keys.append(key)

    def account(self) -> list[Traced]:
        """A sentence for each basis, naming its fields."""
        return [text for basis, words in _IN_WORDS.items() for text in listed(words, self.filled.get(basis, {}))]

    def gaps(self) -> list[str]:
        keys = ", ".join(dict.fromkeys(self._keys))
        return [f"some values are unknown, and these keys of {self.table} would give them: {keys}"] if keys else []
