"""Checking a ledger, a bundle or a proof from its bytes alone."""
