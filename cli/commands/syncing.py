"""push and pull."""

from dataclasses import asdict
from pathlib import Path

import click

from cli.options import Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, warn
from ledger.actions.keys import parse_key
from ledger.disk.folder import FOLDER_NAME, LedgerFolder, locate
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.sync import pull as pulling
from ledger.sync import push as pushing
from ledger.sync.outcome import SyncResult
from ledger.wording import count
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
    return _tell(pushing.push(LedgerFolder.find(ledger), remote), remote.url, "Pushed {} to {}", as_json)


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
    return _tell(outcome, remote.url, "Pulled {} from {}", as_json)


def _tell(outcome: SyncResult, url: str, sentence: str, as_json: bool) -> Exit:
    if as_json:
        print_json({"remote": url, **asdict(outcome)})
    else:
        moved = f"{count(sum(outcome.events.values()), 'event')} and {count(outcome.objects, 'object')}"
        erased = f", and erased {count(outcome.erased, 'redacted item')}" if outcome.erased else ""
        say(sentence.format(moved if outcome.events or outcome.objects else "nothing new", url) + erased + ".")
        for label, logs in (("fork", outcome.forks), ("held back", outcome.held_back)):
            for origin, why in logs.items():
                warn(f"logs/{origin}: {why}", label=label)
        for note in outcome.notes:
            warn(note, label="note")
    return Exit.HOLDS if outcome.holds else Exit.FAILED
