"""`evidence push`."""

from pathlib import Path

import click

from cli.options import Exit, json_option, ledger_option
from cli.views.sync_view import show_sync
from ledger.disk.folder import LedgerFolder
from ledger.sync import push as pushing
from store.remote_url import open_remote


@click.command()
@click.argument("url")
@ledger_option
@json_option
def push(url: str, ledger: Path | None, as_json: bool) -> Exit:
    """Send what is new to a folder or to s3://BUCKET/PREFIX, and erase there what was redacted.

    S3 is set up by the usual AWS_* variables. Exits 1 if a log has forked or either copy does not verify.

    \b
    Example:
      evidence push s3://audits/serving
    """
    remote = open_remote(url)
    return show_sync(pushing.push(LedgerFolder.find(ledger), remote), remote.url, "Pushed {} to {}", as_json)
