"""The JSON documents that a ledger gives, each with its trace."""
