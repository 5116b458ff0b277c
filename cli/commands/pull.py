"""`evidence pull`."""

from pathlib import Path

import click

from cli.options import Exit, json_option, ledger_option
from cli.views.sync_view import show_sync
from cli.views.terminal import warn
from ledger.actions.keys import parse_key
from ledger.disk.folder import FOLDER_NAME, locate
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.sync import pull as pulling
from store.remote_url import open_remote


@click.command()
@click.argument("url")
@click.option("--trust", metavar="KEY", multiple=True, help="Take nothing unless this is the owner's verifier key.")
@ledger_option
@json_option
def pull(url: str, trust: tuple[str, ...], ledger: Path | None, as_json: bool) -> Exit:
    """Fetch what is new from a folder or from s3://BUCKET/PREFIX, and take it in once it verifies.

    Where there is no ledger, it makes a copy. Exits 1 if a log has forked or the remote does not verify.

    \b
    Example:
      evidence pull s3://audits/serving --trust "$OWNER_KEY"
    """
    keys, remote = [parse_key(text) for text in trust], open_remote(url)
    try:
        path = locate(ledger)
    except InputError:
        path = Path(FOLDER_NAME)
    try:
        outcome = pulling.pull(path.absolute(), remote, Home(), keys)
    except pulling.UntrustedError as error:
        warn(error, label="error")
        return Exit.FAILED
    return show_sync(outcome, remote.url, "Pulled {} from {}", as_json)
