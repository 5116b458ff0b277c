"""The files that a candidate names, as they are now against as they were frozen."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from collectors.ingest.plan_file import FilesRead, PlanFile
from collectors.plans import named_files
from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.events.bodies.plans import PlanFrozen
from ledger.model import digest_of
from ledger.plan.plan import Candidate, Plan
from ledger.state.run import PlannedCandidate


def counterpart(plan: Plan, candidate: Candidate, name: str) -> str | None:
    """The name of the same recipe in that plan, whatever its files hold."""
    wanted = candidate.with_files({}).id
    names = chain([name] if name in plan.candidates else [], plan.candidates)
    return next((each for each in names if plan.candidates[each].with_files({}).id == wanted), None)


def changed(frozen: Candidate, now: FilesRead) -> list[str]:
    """A file that is not on this machine is not known to have changed."""
    return [
        path
        for path, file in frozen.files.items()
        if path in now.unfit or (path in now.files and now.files[path].frozen != file)
    ]


def require_as_frozen(loaded: PlanFile, name: str, frozen: Plan, is_due: bool) -> None:
    """Only `evidence plan` takes an edited file into a recipe, so that no run starts a new candidate unasked."""
    candidate = loaded.plan.candidates[name]
    if not (former := counterpart(frozen, candidate, name)) or not (before := frozen.candidates[former]).files:
        return
    now = named_files.read(candidate, loaded.folder)
    for path in changed(before, now):
        raise InputError(
            f"{path} has changed since the plan was frozen; undo the change, "
            f"or make it a new candidate with `evidence plan {loaded.path}`"
        )
    for path in sorted(before.files.keys() - now.files.keys()) if is_due else ():
        raise InputError(
            f"{path} was frozen with the plan, and is not here; put it back, or take it out of the command"
        )


def require_to_be(loaded: PlanFile, entry: PlannedCandidate) -> None:
    """Just before a start: what would be started must be the recipe that its run is recorded for."""
    candidate, frozen = loaded.plan.candidates[entry.name], entry.candidate
    if candidate.with_files({}).id != frozen.with_files({}).id:
        raise InputError(f"the ledger has another recipe for it than {loaded.path} has")
    require_as_frozen(loaded, entry.name, entry.plan, is_due=True)
    # A program that only a cluster's nodes have was never frozen, and nor was what it names.
    program = Path(*candidate.command[:1])
    is_the_nodes = not candidate.image and program.is_absolute() and str(program) not in frozen.files
    new = named_files.read(candidate, loaded.folder).files.keys() - frozen.files.keys()
    for path in sorted(path for path in new if not (is_the_nodes and str(program) in new and Path(path).is_absolute())):
        raise InputError(
            f"{path} was not there when the plan was frozen; remove it, "
            f"or make it a new candidate with `evidence plan {loaded.path}`"
        )


def require_unchanged(entry: PlannedCandidate, ledger: LedgerFolder, home: Home) -> None:
    """For files that someone brings, perhaps on a machine that has none of the recipe's."""
    if not entry.candidate.files:
        return
    plan_file = next(filter(Path.is_file, _places_of(entry.revision.body, ledger, home)), None)
    try:
        now = named_files.read(entry.candidate, plan_file.parent if plan_file else None)
        paths = changed(entry.candidate, now)
    except InputError:  # it could be read when it was frozen
        paths = [path for path, file in entry.candidate.files.items() if file.options is not None] or [
            *entry.candidate.files
        ]
    for path in paths:
        raise InputError(
            f"cannot collect for {entry.name}: {path} has changed since the plan was frozen. If the server started "
            f"after the change, make it a new candidate with `evidence plan {plan_file or 'FILE'}`; if before, undo it"
        )


def remember(loaded: PlanFile, ledger: LedgerFolder, home: Home) -> None:
    """A ledger holds no path of this machine, so the home notes where the plan's file lies."""
    if any(each.files for each in loaded.files.values()):
        note = _note(loaded.plan.name, ledger, home)
        with suppress(OSError):
            note.parent.mkdir(exist_ok=True)
            note.write_bytes(bytes(loaded.path.absolute()))


def _places_of(plan: PlanFrozen, ledger: LedgerFolder, home: Home) -> Iterator[Path]:
    with suppress(OSError):
        yield Path(_note(plan.plan.name, ledger, home).read_text(errors="surrogateescape"))
    yield Path.cwd() / plan.file.name
    yield ledger.path.absolute().parent / plan.file.name


def _note(plan: str, ledger: LedgerFolder, home: Home) -> Path:
    return home.path / "plans" / digest_of([ledger.path.resolve().as_uri(), plan])
