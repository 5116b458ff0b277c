"""`evidence pull`."""

import click

from cli.options import Exit, json_option, ledger_option
from cli.views import sync_view
from cli.views.terminal import warn
from evidence_ledger.base.handle import Handle
from evidence_ledger.share import sync
from ledger.sync.pull import UntrustedError


@click.command()
@click.argument("url")
@click.option("--trust", metavar="KEY", multiple=True, help="Take nothing unless this is the owner's verifier key.")
@ledger_option
@json_option
def pull(url: str, trust: tuple[str, ...], ledger: Handle, as_json: bool) -> Exit:
    """Fetch what is new from a folder or from s3://BUCKET/PREFIX, and take it in once it verifies.

    Where there is no ledger, it makes a copy. Exits 1 if a log has forked or the remote does not verify.

    \b
    Example:
      evidence pull s3://audits/serving --trust "$OWNER_KEY"
    """
    try:
        output = sync.pull(ledger, url, trust)
    except UntrustedError as error:
        warn(error, label="error")
        return Exit.FAILED
    sync_view.show(output, "Pulled {} from {}", as_json)
    return Exit.of(output.outcome)
