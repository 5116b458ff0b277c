"""Options and exit codes that commands share."""

from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from evidence_ledger.base.handle import Handle
    from evidence_ledger.base.output import Outcome

LEDGER_HELP = "The ledger, or a bundle. Default: $EVIDENCE_LEDGER, else the nearest evidence/ upward."
PATH = click.Path(path_type=Path, readable=False)


class Exit(IntEnum):
    HOLDS = 0
    FAILED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    BUG = 70
    UNCERTAIN = 74
    INTERRUPTED = 130
    CLOSED_PIPE = 141

    @classmethod
    def of(cls, outcome: "Outcome") -> "Exit":
        return cls[outcome.upper()]


def _handle(context: click.Context, parameter: click.Parameter, value: Path | None) -> "Handle":
    """`--ledger` may stand before the command or after it."""
    from cli.views.terminal import warn
    from evidence_ledger.base.handle import Handle

    return Handle(value or context.find_object(Path), warn)


ledger_option = click.option("--ledger", type=PATH, metavar="DIR", callback=_handle, help=LEDGER_HELP)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
out_option = click.option("--out", type=PATH, metavar="FILE", help="Default: standard output.")
plan_option = click.option(
    "--plan", type=PATH, metavar="FILE", help="The candidates are this file's. Exit 2 unless the ledger has that plan."
)


def labels_of(ledger: "Handle", plan: Path | None, candidates: tuple[str, ...]) -> tuple[str, ...]:
    if not plan:
        return candidates
    from evidence_ledger.record.as_frozen import labels_in

    return tuple(labels_in(ledger, plan, candidates))


def _devices(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[int | str]:
    names = [name.strip() for value in values for name in value.split(",")]
    return [int(name) if name.isdecimal() and len(name) < 10 else name for name in names]


def scope_options(command: Any) -> Any:
    """Which rows of a telemetry file belong to the run."""
    for option in (
        click.option(
            "--device", "devices", multiple=True, callback=_devices, help="Read only this GPU. May be repeated."
        ),
        click.option("--zone", help="The time zone of the file's clock, such as Europe/Paris."),
        click.option("--until", metavar="TIME", help="Read no GPU sample after this time."),
        click.option("--since", metavar="TIME", help="Read no GPU sample before this time."),
    ):
        command = option(command)
    return command
