"""Reading a config's keys so that each can be cited."""

import re
from collections.abc import Mapping
from typing import Self

from pydantic import JsonValue

from ledger.events.facts import Citation
from projections.fit.intervals import Source, UnresolvedError
from projections.fit.model.families import Family

LARGEST = 2**31


class Section:
    """An object of the config, under a family's names and defaults. It remembers which of its keys were read."""

    def __init__(self, values: Mapping[str, JsonValue], pointer: str, family: Family | None = None) -> None:
        self.values, self.pointer, self.family = values, pointer, family or Family()
        self._read: dict[str, None] = {}

    def get(self, key: str) -> JsonValue:
        name = self._name(key)
        if name not in self.values:
            return self.family.defaults.get(key)
        if self.values[name] is not None:
            self._read[name] = None
        return self.values[name]

    def optional(self, key: str) -> int | None:
        return self.count(key) if self.get(key) else None

    def count(self, key: str, least: int = 1, most: int = LARGEST) -> int:
        value = self.get(key)
        if type(value) is not int or not least <= value < most:
            raise self.lacks(key, "positive whole number" if least else "whole number")
        return value

    def items(self, key: str) -> list[JsonValue]:
        if not isinstance(value := self.get(key), list):
            raise self.lacks(key, "list")
        return value

    def within(self, value: JsonValue, path: str) -> Self:
        if not isinstance(value, dict):
            raise self.lacks(path, "object")
        return type(self)(value, f"{self.pointer}/{path}")

    def lacks(self, key: str, wanted: str) -> UnresolvedError:
        return UnresolvedError(f"the config has no {wanted} at {self.pointer}/{self._name(key)}")

    def unread(self) -> list[str]:
        """The keys that are set, and that nothing has asked for."""
        return [key for key, value in self.values.items() if value and key not in self._read]

    def sources(self) -> tuple[Source, ...]:
        return tuple((None, Citation(pointer=f"{self.pointer}/{key}")) for key in self._read)

    def _name(self, key: str) -> str:
        return self.family.keys.get(key, key)


def word(value: JsonValue) -> str:
    """A name from a config or a command, fit to be repeated in a published message."""
    return f"'{value}'" if isinstance(value, str) and re.fullmatch(r"[\w-]{1,60}", value) else "that is given"
