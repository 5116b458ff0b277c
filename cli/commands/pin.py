"""`evidence pin`."""

import click

from cli.options import Exit, json_option, ledger_option
from cli.views.terminal import print_json, table, warn
from evidence_ledger.base.handle import Handle
from evidence_ledger.record import pin as operation
from ledger.events.bodies.pins import SourcePinned
from ledger.wording import count


@click.command()
@click.argument("texts", metavar="[LOCATOR|CANDIDATE]...", nargs=-1)
@click.option("--check", is_flag=True, help="Compare the sources with their pins, and write nothing.")
@click.option("--platform", metavar="OS/ARCH", help="An image's platform. Default: Linux on this architecture.")
@ledger_option
@json_option
def pin(texts: tuple[str, ...], check: bool, platform: str | None, ledger: Handle, as_json: bool) -> Exit:
    """Record exactly what a file in git, a hub model, an image, a web page or a model's folder is now.

    Of a candidate, or with no argument of each, it pins the model, the image and what its `pins` list; with --check
    and no locator, it checks every pin.
    Exits 1 on drift or where digests disagree, and 3 where a source cannot be reached.

    \b
    Examples:
      evidence pin Qwen/Qwen3-8B@main vllm/vllm-openai:v0.11.0 ./models/tuned
      evidence pin 'https://github.com/ORG/REPO/blob/main/bench.py#L10-L20' ./bench.py@v1.2
      evidence pin --check
    """
    output = operation.pin(ledger, texts, platform, check)
    if as_json:
        print_json(output)
    else:
        table([(each.state, each.locator, each.reason or _described(each.pin)) for each in output.pins])
        for each in output.pins:
            for label, lines in (("note", each.notes), ("discrepancy", each.discrepancies)):
                for line in lines:
                    warn(f"{each.locator}: {line}", label)
    return Exit.of(output.outcome)


def _described(body: SourcePinned | None) -> str:
    if not body:
        return ""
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
