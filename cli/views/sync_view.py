"""What a push or a pull moved."""

from dataclasses import asdict

from cli.options import Exit
from cli.views.terminal import print_json, say, warn
from ledger.sync.outcome import SyncResult
from ledger.wording import count


def show_sync(outcome: SyncResult, url: str, sentence: str, as_json: bool) -> Exit:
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
