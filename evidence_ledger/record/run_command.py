"""From a server's command to a verdict: a ledger, a plan, a run, and what to try next."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from evidence_ledger.base.handle import Handle
from evidence_ledger.record import init, new
from evidence_ledger.record.drafts import command
from evidence_ledger.record.drafts.draft import Draft
from evidence_ledger.record.drafts.servers import Folders
from evidence_ledger.record.live import launches
from evidence_ledger.record.live.choice import choose
from evidence_ledger.record.live.starts import Request
from evidence_ledger.record.run import Ran
from ledger.errors import InputError
from ledger.model import NAME_PATTERN
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.wording import short
from projections.judge import verdicts
from projections.judge.run_view import RunView

_FOR_A_FAILURE = {
    "kv_capacity": "the KV cache is too small: lower --max-model-len, give the cache more memory, or make it fp8",
    "device_fraction": "too little memory was free: stop what else uses it, or lower --gpu-memory-utilization",
    "out_of_memory": "it ran out of memory: lower --gpu-memory-utilization or --max-num-seqs, or use more GPUs",
}


def planned(ledger: Handle, words: Sequence[str], name: str | None) -> new.Placed:
    """Nothing is written."""
    if name is not None and not re.fullmatch(NAME_PATTERN, name := name.removesuffix(".toml")):
        raise InputError("--name: a name is up to 100 letters, digits, `.`, `_` and `-`, and starts with no sign")
    draft = Draft()
    command.add(draft, words, Folders(Path(), Path()))
    return new.place(ledger, draft, Path(f"{name}.toml") if name else None, "--name", keeps_edited=True)


def prepare(ledger: Handle, placed: new.Placed, request: Request) -> None:
    """What can be seen to fail is refused before the ledger or the plan is made."""
    launches.preflight(placed.loaded, choose(None, placed.loaded, request).names)
    if not ledger.exists():
        made = init.init(ledger).path
        key = f", signed with {ledger.home.key_path}: back that up" if ledger.home.key_path.exists() else ""
        ledger.notify(f"made the ledger {made}{key}", "note")
    placed.write()
    if placed.text is not None:
        ledger.notify(f"wrote the plan {placed.loaded.path}", "note")
    for note in placed.notes:
        ledger.notify(note.text, note.label)


def next_steps(ledger: Handle, placed: new.Placed, ran: Ran) -> Iterator[tuple[str, str]]:
    """Each is a command, and what it is for."""
    evidence, file = ledger.command, shlex.quote(str(placed.loaded.path))
    with ledger.index() as index:
        history = index.history()
    entry = history.entry(f"{ran.plan.name}/{placed.candidates[0]}")
    [(label, judged)] = ran.judged.output.candidates.items()
    gate = next(
        (name for state in ("failed", "missing") for name, each in judged.gates.items() if each.state == state), None
    )
    if judged.verdict == "qualified":
        yield f"{evidence} run {file}", "after you have put your own SLO and checks into that plan"
        if other := _another_setup(ledger, history, entry):
            yield f"{evidence} compare {other} {label}", "sets this beside your other setup"
        else:
            yield f"{evidence} run -- ...", "with other flags, for a second setup to compare"
        yield f"{evidence} report --out report.html", "a page in which every value opens its evidence"
        return
    if gate:
        yield f"{evidence} explain {label} {gate}", "shows the lines behind that gate"
    standing = [view for view in _views(ledger, entry) if not view.run.retracted]
    failed = [view for view in standing if view.value("engine.outcome") == "failed"]
    if (
        failed
        and failed[-1] is standing[-1]
        and (advice := _FOR_A_FAILURE.get(str(failed[-1].value("engine.failure"))))
    ):
        yield f"{evidence} run -- ...", advice
    elif gate in ("boundary", "answers", "load") and not failed and standing[-1].value("answers.errors"):
        yield f"{evidence} run -- ... --runner pooling", "if this model gives embeddings or scores, and no text"
    cut_short = [run.id for run in judged.runs if run.status != "completed" and not run.retracted]
    for run in [*cut_short, *(view.run.id for view in failed)][:3]:
        yield (
            f"{evidence} retract {short(run)} --reason TEXT",
            "if the setup was not at fault: until then that run counts",
        )


def _another_setup(ledger: Handle, history: History, entry: PlannedCandidate) -> str | None:
    """The last of the same model that ever got ready."""
    for name, each in reversed(history.entries().items()):
        is_alike = each.candidate.model == entry.candidate.model and each.candidate.id != entry.candidate.id
        if is_alike and any(view.value("engine.outcome") == "ready" for view in _views(ledger, each)):
            return name
    return None


def _views(ledger: Handle, entry: PlannedCandidate) -> Sequence[RunView]:
    with ledger.index() as index:
        return verdicts.assess(index.history([entry.candidate.id]), entry).views
