"""`evidence run`."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import click
from pydantic import JsonValue

from cli.commands.gates import show_gates
from cli.options import PATH, Exit, json_option, ledger_option
from cli.views.progress import Progress
from cli.views.terminal import print_json, say, table, warn
from collectors.ingest.plan_file import PlanFile
from collectors.live.interruption import Interrupted, Interruption
from collectors.live.probes import registry
from collectors.live.runs import environment, schedule
from collectors.live.runs.conducting import Campaign, conduct
from collectors.live.servers.choice import server_for
from collectors.live.servers.server import Server
from collectors.pins.planned import pin_for_run
from collectors.plans import checks, freezing, reading
from collectors.privacy.credentials import mask_text
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.errors import InputError, nearest
from ledger.index.index import open_index
from ledger.plan.plan import Plan
from ledger.state.run import PlannedCandidate
from ledger.write.writer import Writer
from projections.judge import verdicts
from projections.judge.gates import settled


@click.command()
@click.argument("plan", type=PATH)
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Print what would be started, and write nothing.")
@click.option("--pruned", "pruned_too", is_flag=True, help="Run candidates that were pruned too.")
@ledger_option
@json_option
def run(
    plan: Path, candidates: tuple[str, ...], dry_run: bool, pruned_too: bool, ledger: Path | None, as_json: bool
) -> Exit:
    """Freeze a plan, then launch, sample, probe and stop each candidate in turn.

    It ends by printing the gates, and exits as `gates` does.

    \b
    Examples:
      evidence run plan.toml --dry-run
      evidence run plan.toml fp8-128k
    """
    loaded = reading.load(plan)
    names = _chosen(loaded.plan, candidates)
    if dry_run:
        _describe(loaded, names, as_json)
        return Exit.HOLDS
    writer = Writer(LedgerFolder.find(ledger), Home())
    skipped = set() if pruned_too else _pruned(writer, loaded.plan, names)
    for name in sorted(skipped):
        warn(f"{name} is pruned, and is not run without --pruned", label="note")
    due = [name for name in names if name not in skipped]
    for name, probe in loaded.as_written.probes.items() if due else ():
        registry.require_programs(name, probe)
    for name in due:  # what can be seen to fail is refused before anything is written
        with _about(name):
            _server(loaded, name).prepare()
    freezing.freeze(writer, loaded)
    for warning in checks.warnings(loaded.plan):
        warn(warning)

    campaign = Campaign(writer, loaded, Interruption(), lambda entry, run: _settled(writer, entry, run))
    all_ran = _run_each(campaign, due)
    code = show_gates(writer.folder, [f"{loaded.plan.name}/{name}" for name in names], as_json)
    return Exit.INCONCLUSIVE if code == Exit.HOLDS and not all_ran else code


def _chosen(plan: Plan, labels: Sequence[str]) -> list[str]:
    names = [label.removeprefix(f"{plan.name}/") for label in labels]
    for name in names:
        if name not in plan.candidates:
            raise InputError(f"unknown candidate '{name}'; {nearest(name, plan.candidates)}")
    live = [name for name, candidate in plan.candidates.items() if candidate.is_live]
    return list(dict.fromkeys(names or live or plan.candidates))


def _pruned(writer: Writer, plan: Plan, names: Sequence[str]) -> set[str]:
    with open_index(writer.folder, writer.home) as index:
        history = index.history(plan.candidate_ids)
    entries = (entry for entry in history.entries().values() if entry.plan.name == plan.name)
    ids = {entry.candidate.id for entry in entries if verdicts.assess(history, entry).is_pruned}
    return {name for name in names if plan.candidates[name].id in ids}


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot run {name}: {error}") from None


def _server(loaded: PlanFile, name: str) -> Server:
    candidate = loaded.as_written.candidates[name]
    environment.api_key(candidate)
    return server_for(candidate, loaded.path.absolute().parent)


def _settled(writer: Writer, entry: PlannedCandidate, run: str) -> schedule.Settled:
    with open_index(writer.folder, writer.home) as index:
        return settled(entry, index.history([entry.candidate.id]).runs[run])


def _run_each(campaign: Campaign, names: Sequence[str]) -> bool:
    """Returns whether each candidate had its run, to the end."""
    with open_index(campaign.writer.folder, campaign.writer.home) as index:
        entries = [PlannedCandidate(index.history().plans[campaign.loaded.plan.name][-1], name) for name in names]
    completed = 0
    with campaign.interruption.caught():
        for entry in entries:
            if campaign.interruption.requested:
                break
            progress, server = Progress(entry.name), _server(campaign.loaded, entry.name)
            try:
                image_digest = server.prepare()
            except InputError as error:  # as when its port was taken while another candidate ran
                warn(f"cannot run {entry.name}: {error}", label="error")
                continue
            with progress.shown():
                conducted = conduct(campaign, entry, server, image_digest, progress)
            for note in (*conducted.notes, *_pin(campaign, entry, image_digest)):
                warn(f"{entry.name}: {note}", label="note")
            completed += conducted.status == "completed"
    return completed == len(entries)


def _pin(campaign: Campaign, entry: PlannedCandidate, image_digest: str | None) -> list[str]:
    """Only once the server has stopped, so that hashing a model disturbs no measurement."""
    with suppress(Interrupted), campaign.interruption.allowed():
        return pin_for_run(campaign.writer, entry.candidate, campaign.loaded.path.absolute().parent, image_digest)
    return []


def _describe(loaded: PlanFile, names: Sequence[str], as_json: bool) -> None:
    described = {}
    for name in names:
        with _about(name):
            server, plan = _server(loaded, name), loaded.as_written
            told = json.dumps({"mode": server.mode, **server.describe(), "probes": schedule.in_order(plan)})
            described[name] = json.loads(mask_text(told, environment.secrets(plan, plan.candidates[name])))
    if as_json:
        print_json({"candidates": described})
        return
    for name, parts in described.items():
        say(name, bold=True)
        table([(key, _in_words(value)) for key, value in parts.items() if value], indent=2)


def _in_words(value: JsonValue) -> str:
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    return shlex.join(map(str, value)) if isinstance(value, list) else str(value)
