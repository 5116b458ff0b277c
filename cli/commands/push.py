"""`evidence push`."""

import click

from cli.options import Exit, json_option, ledger_option
from cli.views import sync_view
from evidence_ledger.base.handle import Handle
from evidence_ledger.share import sync


@click.command()
@click.argument("url")
@ledger_option
@json_option
def push(url: str, ledger: Handle, as_json: bool) -> Exit:
    """Send what is new to a folder or to s3://BUCKET/PREFIX, and erase there what was redacted.

    S3 is set up by the usual AWS_* variables. Exits 1 if a log has forked or either copy does not verify.

    \b
    Example:
      evidence push s3://audits/serving
    """
    output = sync.push(ledger, url)
    sync_view.show(output, "Pushed {} to {}", as_json)
    return Exit.of(output.outcome)
