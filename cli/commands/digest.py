"""`evidence digest`."""

from pathlib import Path

import click

from cli.options import PATH, json_option
from cli.views.terminal import print_json, say, warn
from ledger.errors import InputError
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
    try:
        document = kingdom.parse(kingdom.read(file))
        value = kingdom.digest(document)
    except InputError as error:
        raise InputError(f"cannot digest {file}: {error}") from None
    kind = kingdom.kind_of(document)
    problems = kingdom.check(document) if kind else []
    if as_json:
        print_json({"digest": value, "kind": kind, "problems": [problem._asdict() for problem in problems]})
    else:
        say(value)
        for problem in problems:
            warn(f"not a valid {kind}: {problem}")
