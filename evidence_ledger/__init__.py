"""The public Python interface, which docs/python.md describes. Only these names are public.

The folders of this package hold the operations behind the commands, grouped as `evidence --help` groups them. An
operation prints nothing: it takes a Handle and returns the model of its command's `--json`, or something that holds it.
"""

from typing import TYPE_CHECKING

from ledger.errors import LedgerError

if TYPE_CHECKING:
    from evidence_ledger.interface import Event, Ledger
else:

    def __getattr__(name: str) -> object:
        """Every command loads this package, and none needs the interface."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from evidence_ledger import interface

        return getattr(interface, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = ["Event", "Ledger", "LedgerError"]
