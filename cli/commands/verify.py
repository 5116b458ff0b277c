"""`evidence verify`."""

from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, table
from ledger.actions.keys import parse_key
from ledger.disk.folder import locate
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.tlog import checkpoint_file
from ledger.verify import proofs, verification

_DETAILS_SHOWN = 20
_EXITS = {"yes": Exit.HOLDS, "no": Exit.FAILED, "inconclusive": Exit.INCONCLUSIVE}
_WORDS = {"no": "NO", "not_asked": "not asked"}


@click.command()
@click.argument("path", type=PATH, required=False)
@click.option("--trust", metavar="KEY", multiple=True, help="The owner's verifier key, as `evidence init` prints it.")
@click.option("--pin", type=PATH, metavar="FILE", help="The checkpoints last seen. Made or advanced on success.")
@click.option("--deep", is_flag=True, help="Also derive every fact again from its bytes.")
@ledger_option
@json_option
def verify(
    path: Path | None, trust: tuple[str, ...], pin: Path | None, deep: bool, ledger: Path | None, as_json: bool
) -> Exit:
    """Check a ledger, a bundle or a proof offline, writing nothing into it.

    Exits 0 if every answer is yes, 1 if any is no, and 3 if one is inconclusive, as without a key to trust.

    \b
    Example:
      evidence verify --trust "$OWNER_KEY" --pin seen.pin --deep
    """
    keys, pinned = [parse_key(text) for text in trust], checkpoint_file.read_pins(pin) if pin else None
    place = locate(path or ledger)
    if not proofs.is_proof(place):
        found = verification.verify(place, Home(), keys, pinned, _deep_check() if deep else None)
    elif pin or deep:
        raise InputError(f"{place} is the proof of one event, and --pin and --deep need a ledger or a bundle")
    else:
        found = proofs.verify_proof(place, Home(), keys)
    if pin and found.result == "yes":
        checkpoint_file.write_pins(pin, found.checkpoints)
    if as_json:
        answers = {question: {"answer": a.word, "details": a.details} for question, a in found.answers.items()}
        logs = {
            checkpoint.origin: {"size": checkpoint.size, "root": checkpoint.root.hex()}
            for checkpoint in found.checkpoints
        }
        owner = str(found.owner) if found.owner else None
        print_json({"result": found.result, **answers, "owner": owner, "logs": logs, "notes": found.notes})
    else:
        table([row for question, answer in found.answers.items() for row in _rows(question, answer)])
        for note in found.notes:
            say(f"note: {note}")
    return _EXITS[found.result]


def _deep_check() -> verification.DeepCheck:
    from cli import fit_ledger
    from collectors.deep_check.checks import rederive

    return lambda folder, history: rederive(folder, history, fit_ledger.check_support)


def _rows(question: str, answer: verification.Answer) -> list[tuple[str, str, str]]:
    first, *rest = answer.details
    if rest[_DETAILS_SHOWN:]:
        rest = [*rest[:_DETAILS_SHOWN], f"and {len(rest) - _DETAILS_SHOWN:,} more, which --json lists"]
    return [(question, _WORDS.get(answer.word, answer.word), first), *(("", "", detail) for detail in rest)]
