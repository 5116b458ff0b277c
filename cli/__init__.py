"""Options, printing and exit codes. No rule lives here."""
