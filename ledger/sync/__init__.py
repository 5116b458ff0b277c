"""Push and pull: merging a ledger with a copy of it in a folder or a bucket."""
