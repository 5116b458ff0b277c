"""Writing a first plan from a command, or from files that are there already."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from collectors.ingest.plan_file import PlanFile
from collectors.live.runs.environment import REFERENCE
from collectors.plans import reading
from collectors.privacy.credentials import mask_text
from evidence_ledger.base import destinations
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.notes import Note
from evidence_ledger.base.output import Output
from evidence_ledger.record.drafts import command, sources
from evidence_ledger.record.drafts.draft import Draft, as_name, is_ours, is_unedited, numbered, text_of
from evidence_ledger.record.drafts.servers import Folders
from ledger import limits
from ledger.actions.outputs import write_file
from ledger.errors import InputError, LedgerError, prefixed
from ledger.plan.plan import Plan

_SHORTEST_SECRET = 8  # a shorter key, such as "test", may be a word of the plan by chance


class NewOutput(Output):
    """`evidence new --json`. `next` has the command lines that lead from the plan to a verdict."""

    file: str
    plan: str
    candidates: list[str]
    left_out: list[str]
    next: list[str]


@dataclass(frozen=True)
class Placed:
    """A plan, and the file that it has or is to have. Nothing is written yet."""

    loaded: PlanFile
    candidates: list[str]
    """Those that were asked for."""
    text: str | None
    """None where the file has them already, and stays as it is."""
    notes: Sequence[Note]

    def write(self) -> None:
        if self.text is not None:
            write_file(self.loaded.path, self.text.encode())


@dataclass(frozen=True)
class Written:
    output: NewOutput
    placed: Placed


def new(ledger: Handle, words: Sequence[str], source: Path | None, out: Path | None) -> Written:
    if bool(words) == bool(source):
        raise InputError("give a server's command, as in `evidence new -- vllm serve MODEL`, or else --from PATH")
    if out:
        destinations.check_plan(ledger, out)
    draft, folder = Draft(), out.parent if out else Path()
    if source:
        with prefixed(f"{source}: "):
            sources.add(draft, source, folder)
    else:
        command.add(draft, words, Folders(Path(), folder))
    placed = place(ledger, draft, out, "--out", keeps_edited=False)
    placed.write()
    loaded = placed.loaded
    output = NewOutput(
        file=str(loaded.path),
        plan=loaded.plan.name,
        candidates=placed.candidates,
        left_out=[mask_text(each) for each in draft.left_out],
        next=list(_next(ledger, draft, loaded)),
    )
    return Written(output, placed)


def place(ledger: Handle, draft: Draft, named: Path | None, option: str, keeps_edited: bool) -> Placed:
    """In the `named` file, or else in the first that is free. With `keeps_edited`, one that has the recipe will do."""
    frozen, passed = _frozen(ledger), list[str]()
    for file in [named] if named else (Path(f"{name}.toml") for name in numbered(draft.name)):
        text = text_of(draft, as_name(file.stem, "plan"))
        loaded, old = _checked(draft, file, text), _text_in(file)
        names, notes = list(loaded.plan.candidates), [*_notes(draft, loaded.plan)]
        earlier = frozen.get(loaded.plan.name.lower())
        if old is not None and old.replace("\r\n", "\n") == text:
            return Placed(loaded, names, None, notes)
        if old and keeps_edited and (kept := _with_recipe(file, old, loaded.plan, draft)):
            return Placed(*kept, None, [*notes, Note(f"{file} has this command already, and is run as it is", "note")])
        if old is not None and not (named and is_unedited(old)):
            passed.append(f"{file} holds another plan" if is_unedited(old) else f"{file} was written or edited by you")
        elif old is None and earlier and earlier.stored() != loaded.plan.stored():
            passed.append(f"the ledger has another plan named {earlier.name}")
        else:
            notes += [Note(f"{each}, so this one is {file}", "note") for each in passed[:1]]
            notes += [Note(f"{file} was unedited, and is replaced", "note")] if old else []
            return Placed(loaded, names, text, notes)
    raise InputError(f"{passed[0]}, and that stays as it is: give {option} another name")


def _checked(draft: Draft, file: Path, text: str) -> PlanFile:
    for name, value in draft.credentials.items():
        if len(value) >= _SHORTEST_SECRET and value in text:
            raise InputError(f"the value of the credential {name} stands elsewhere too, and would be left in the plan")
    if mask_text(text) != text:
        raise InputError("a credential would be left in the plan, outside `env` and the options that take one")
    return reading.load(file, text.encode(), {**os.environ, **draft.credentials})


def _text_in(file: Path) -> str | None:
    if not os.path.lexists(file):
        return None
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        return stream.read(limits.PLAN_BYTES).decode(errors="replace")


def _with_recipe(file: Path, old: str, wanted: Plan, draft: Draft) -> tuple[PlanFile, list[str]] | None:
    """A mistake in a plan that began as ours is told, since its edits are meant for this run."""
    with suppress(*[] if is_ours(old) else [InputError]):
        loaded = reading.load(file, variables={**os.environ, **draft.credentials})
        if names := [name for name, each in loaded.plan.candidates.items() if each.id in wanted.candidate_ids]:
            return loaded, names[:1]
    return None


def _frozen(ledger: Handle) -> dict[str, Plan]:
    """By name in lower case. A new plan with one of these names would amend it."""
    with suppress(LedgerError), ledger.index() as index:
        return {name.lower(): revisions[-1].body.plan for name, revisions in index.history().plans.items()}
    return {}


def _notes(draft: Draft, plan: Plan) -> Iterator[Note]:
    yield from (Note(f"left out: {mask_text(each)}") for each in draft.left_out)
    yield from (Note(each, "note") for each in draft.notes)
    values = (value for table in draft.candidates.values() for value in table.get("env", {}).values())
    referred = {found[1] for value in values if (found := REFERENCE.fullmatch(value))}
    if unset := sorted(name for name in referred if name in draft.credentials or name not in os.environ):
        yield Note(f"the plan holds no credential, so set {' and '.join(unset)} when you run it by its file", "note")


def _next(ledger: Handle, draft: Draft, loaded: PlanFile) -> Iterator[str]:
    evidence, plan = ledger.command, loaded.plan.name
    if not ledger.exists():
        yield f"{evidence} init"
    file = shlex.quote(f"./{loaded.path}" if str(loaded.path).startswith("-") else str(loaded.path))
    if not draft.collect:
        yield f"{evidence} run {file}"
        return
    yield f"{evidence} plan {file}"
    has_others = bool(_frozen(ledger).keys() - {plan.lower()})
    for pipe, candidate, arguments in draft.collect:
        line = shlex.join(["collect", f"{plan}/{candidate}" if has_others else candidate, *arguments])
        yield f"{pipe} | {evidence} {line}" if pipe else f"{evidence} {line}"
    yield f"{evidence} gates {plan}/" if has_others else f"{evidence} gates"
