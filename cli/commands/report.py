"""`evidence report`."""

from pathlib import Path

import click

from cli.options import PATH, json_option, ledger_option
from cli.views.terminal import print_json, say
from evidence_ledger.base.handle import Handle
from evidence_ledger.publish import report as operation


@click.command()
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@click.option("--out", type=PATH, required=True, metavar="FILE", help="The HTML file.")
@ledger_option
@json_option
def report(candidates: tuple[str, ...], out: Path, ledger: Handle, as_json: bool) -> None:
    """Write one HTML page, from verified events, in which every value opens its evidence.

    The page needs no server and makes no request. The same ledger gives the same bytes.

    \b
    Examples:
      evidence report --out report.html
      evidence report fp8-128k --ledger bundle.zip --out report.html
    """
    output = operation.report(ledger, candidates, out)
    if as_json:
        print_json(output)
    else:
        say(f"Wrote {output.file}")
