"""The warning, before any operation, of servers that an earlier run left behind."""

from evidence_ledger.base.handle import Handle


def warn_of_orphans(ledger: Handle) -> None:
    """The code that looks for servers is loaded only where the home holds the record of a launch."""
    if any(ledger.home.path.glob("running/*")):
        from collectors.live.servers.orphans import orphans

        for orphan in orphans(ledger.home.path):
            ledger.notify(orphan)
