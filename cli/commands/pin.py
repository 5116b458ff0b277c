"""`evidence pin`."""

from pathlib import Path
from typing import Any

import click

from cli.options import Exit, json_option, ledger_option
from cli.views.terminal import print_json, table, warn
from collectors.pins import drift, locators, manifests, planned, recording
from collectors.pins.recording import PinResult
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.pins import PINS
from ledger.index.index import open_index
from ledger.wording import count
from ledger.write.writer import Writer


@click.command()
@click.argument("texts", metavar="[LOCATOR]...", nargs=-1)
@click.option("--check", is_flag=True, help="Compare the sources with their pins, and write nothing.")
@click.option("--platform", metavar="OS/ARCH", help="An image's platform. Default: Linux on this architecture.")
@ledger_option
@json_option
def pin(texts: tuple[str, ...], check: bool, platform: str | None, ledger: Path | None, as_json: bool) -> Exit:
    """Record exactly what a file in git, a hub model, an image, a web page or a model's folder is now.

    With no locator, pins each candidate's model, its image and what its `pins` list; with --check and no locator,
    checks every pin. Exits 1 on drift or where digests disagree, and 3 where a source cannot be reached.

    \b
    Examples:
      evidence pin Qwen/Qwen3-8B@main vllm/vllm-openai:v0.11.0 ./models/tuned
      evidence pin 'https://github.com/ORG/REPO/blob/main/bench.py#L10-L20' ./bench.py@v1.2
      evidence pin --check
    """
    folder, here = LedgerFolder.find(ledger), Path.cwd()
    platform = manifests.platform_named(platform) if platform is not None else None
    requests = [locators.request_for(text, here, platform) for text in dict.fromkeys(texts)]
    if check:
        with open_index(folder, Home()) as index:
            history = index.history([PINS])
        outcomes = drift.check(history, requests, here)
    else:
        writer = Writer(folder, Home())
        outcomes = recording.pin(writer, requests) if requests else planned.pin_plans(writer, here, platform)

    if as_json:
        print_json({"changed": any(each.state == "pinned" for each in outcomes), "pins": list(map(_json, outcomes))})
    else:
        table([(each.state, each.locator, each.reason or _described(each)) for each in outcomes])
        for each in outcomes:
            for label, lines in (("note", each.notes), ("discrepancy", each.discrepancies)):
                for line in lines:
                    warn(f"{each.locator}: {line}", label)
    if any(each.state == "drifted" or each.discrepancies for each in outcomes):
        return Exit.FAILED
    return Exit.INCONCLUSIVE if any(each.state == "unreachable" for each in outcomes) else Exit.HOLDS


def _described(outcome: PinResult) -> str:
    if not outcome.pin:
        return ""
    body = outcome.pin.body
    size = sum(file.size for file in body.files) if body.files else body.size
    parts = [
        body.revision or f"sha256:{body.sha256}",
        body.platform,
        count(len(body.files), "file") if body.files else None,
        count(size, "byte") if size is not None and body.source != "image" else None,
        "mutable" if body.mutability == "mutable" else None,
        "compared with the hub" if body.compared_with else None,
    ]
    return ", ".join(filter(None, parts))


def _json(outcome: PinResult) -> dict[str, Any]:
    event, body = outcome.pin or (None, None)
    return {
        "locator": outcome.locator,
        "state": outcome.state,
        "event": event,
        "object": str(body.file.object) if body and body.file else None,
        "pin": body.stored() if body else None,
        "reason": outcome.reason,
        "discrepancies": list(outcome.discrepancies),
        "notes": list(outcome.notes),
    }
