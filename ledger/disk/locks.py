"""Locks on files, for the packages that reach the store only through the ledger."""

from store.durable import Lock, is_locked

__all__ = ["Lock", "is_locked"]
