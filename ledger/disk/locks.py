"""Locks on files, for the packages that reach the store only through the ledger."""

from store.locks import Claim, is_locked

__all__ = ["Claim", "is_locked"]
