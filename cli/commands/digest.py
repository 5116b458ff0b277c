"""`evidence digest`."""

from pathlib import Path

import click

from cli.options import PATH, json_option
from cli.views.terminal import print_json, say, warn
from evidence_ledger.plumbing import digest as operation
from ledger.schemas import kingdom


@click.command()
@click.argument("file", type=PATH)
@json_option
def digest(file: Path, as_json: bool) -> None:
    """Print the digest of a JSON document's KINGDOM canonical form. Needs no ledger.

    Spacing and the order of keys do not change it. A KINGDOM record that breaks a rule gets a warning too.

    \b
    Example:
      evidence digest out/campaign/candidate/profile.json
    """
    output = operation.digest(file)
    if as_json:
        print_json(output)
    else:
        say(output.digest)
        for problem in output.problems:
            warn(f"not a valid {output.kind}: {kingdom.Problem(problem.pointer, problem.message)}")
