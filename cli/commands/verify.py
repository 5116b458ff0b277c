"""`evidence verify`."""

from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, table
from evidence_ledger.base.handle import Handle
from evidence_ledger.publish import verify as operation

_DETAILS_SHOWN = 20
_WORDS = {"no": "NO", "not_asked": "not asked"}


@click.command()
@click.argument("path", type=PATH, required=False)
@click.option("--trust", metavar="KEY", multiple=True, help="The owner's verifier key, as `evidence init` prints it.")
@click.option(
    "--pin", type=PATH, metavar="FILE", help="A checkpoint file: what you saw last. Made or advanced on success."
)
@click.option(
    "--extends",
    type=PATH,
    metavar="OTHER",
    multiple=True,
    help="An earlier copy, bundle or checkpoint file, of which nothing may be lost. It must exist, and is not written.",
)
@click.option("--tsa-root", type=PATH, metavar="FILE", help="Check timestamps against this root certificate.")
@click.option("--deep", is_flag=True, help="Also derive every fact again from its bytes.")
@ledger_option
@json_option
def verify(
    path: Path | None,
    trust: tuple[str, ...],
    pin: Path | None,
    extends: tuple[Path, ...],
    tsa_root: Path | None,
    deep: bool,
    ledger: Handle,
    as_json: bool,
) -> Exit:
    """Check a ledger, a bundle or a proof offline, or a report or an attestation against its ledger.

    Exits 0 if every answer is yes, 1 if any is no, and 3 if one is inconclusive, as without a key to trust.

    \b
    Examples:
      evidence verify --trust "$OWNER_KEY" --pin seen.pin --deep
      evidence verify --trust "$OWNER_KEY" --extends ../base
      evidence verify report.html --ledger campaign.zip --trust "$OWNER_KEY"
    """
    output = operation.verify(ledger, trust, pin, deep, path=path, extends=extends, tsa_root=tsa_root)
    if as_json:
        print_json(output)
    else:
        table([row for question, answer in output.answers.items() for row in _rows(question, answer)])
        for note in output.notes:
            say(f"note: {note}")
    return Exit.of(output.outcome)


def _rows(question: str, answer: operation.Answer) -> list[tuple[str, str, str]]:
    first, *rest = answer.details
    if rest[_DETAILS_SHOWN:]:
        rest = [*rest[:_DETAILS_SHOWN], f"and {len(rest) - _DETAILS_SHOWN:,} more, which --json lists"]
    return [(question, _WORDS.get(answer.answer, answer.answer), first), *(("", "", detail) for detail in rest)]
