"""Changes to a ledger that need no parser and no verdict."""
