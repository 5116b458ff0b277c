"""Stamping a workspace's ledger, and checking it as an auditor does."""

from ledger.disk.folder import LedgerFolder
from ledger.verify import stamps
from ledger.verify.full_scan import full_scan


def stamp(workspace, authority):
    return workspace.run("stamp", "--tsa", authority.url, "--json").json


def checked(workspace, roots, ledger=None):
    """The answer's word, and its lines as one text."""
    folder = LedgerFolder(workspace.folder / (ledger or workspace.ledger))
    word, lines = stamps.check(folder, full_scan(folder), workspace.folder / roots)
    return word, "\n".join(lines)
