"""How far long work has got, for whoever wants to show it."""

from collections.abc import Callable
from typing import Literal

Unit = Literal["bytes", "events"]

listeners: list[Callable[[Unit, int], None]] = []
"""Any thread may call them."""


def advance(unit: Unit, amount: int) -> None:
    for listener in listeners:
        listener(unit, amount)
