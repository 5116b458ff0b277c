"""What this machine can see of live runs: those in progress, and servers that an earlier one left behind."""

from evidence_ledger.base.handle import Handle


def warn_of_orphans(ledger: Handle) -> None:
    """The code that looks for servers is loaded only where the home holds the record of a launch."""
    if any(ledger.home.path.glob("running/*")):
        from collectors.live.servers.orphans import orphans

        for orphan in orphans(ledger.home.path):
            ledger.notify(orphan)


def running(ledger: Handle) -> set[str]:
    """The ids of the runs, in any ledger, that a living `evidence run` with this home is making."""
    if not any(ledger.home.path.glob("running/*")):
        return set()
    from collectors.live.servers.orphans import live_runs

    return live_runs(ledger.home.path)
