"""What a push or a pull moved."""

from cli.views.terminal import print_json, say, warn
from evidence_ledger.share.sync import SyncOutput
from ledger.wording import count


def show(output: SyncOutput, sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(output)
        return
    moved = f"{count(sum(output.events.values()), 'event')} and {count(output.objects, 'object')}"
    erased = f", and erased {count(output.erased, 'redacted item')}" if output.erased else ""
    say(sentence.format(moved if output.events or output.objects else "nothing new", output.remote) + erased + ".")
    for label, logs in (("fork", output.forks), ("held back", output.held_back)):
        for origin, why in logs.items():
            warn(f"logs/{origin}: {why}", label=label)
    for note in output.notes:
        warn(note, label="note")
