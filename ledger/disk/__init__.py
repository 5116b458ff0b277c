"""A ledger's files, and the user's own folder of keys."""
