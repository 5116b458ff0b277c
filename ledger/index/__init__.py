"""A disposable SQLite index of the verified logs."""
