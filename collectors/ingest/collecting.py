"""Recording a run from files that someone brings."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from collectors.ingest import intake, roles
from collectors.ingest.asserted_runs import add_asserted_run
from collectors.ingest.observation import Observation, observe, runs_holding
from collectors.parsers import formats
from ledger import limits
from ledger.actions.retraction import find_run
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError, nearest
from ledger.events.bodies.base import File
from ledger.events.bodies.files import ObjectStored
from ledger.events.bodies.runs import FactsObserved, without_details
from ledger.index.index import Index, open_index
from ledger.plan.sources import Scope
from ledger.state.history import History
from ledger.state.run import PlannedCandidate, Run
from ledger.wording import short
from ledger.write.commit import Commit
from ledger.write.incoming import Incoming
from ledger.write.writer import Writer


@dataclass(frozen=True)
class Collected:
    entry: PlannedCandidate
    run: str
    added: dict[str, list[Observation]] = field(default_factory=dict)
    """By run: earlier starts and results, and then the run that the files belong to. Empty if nothing was new."""
    retracted: bool = False
    copies: Sequence[File] = ()
    """New bytes that tell nothing new. They are stored, and belong to no run."""


def collect(
    writer: Writer,
    plans: History,
    label: str,
    files: Mapping[str, Path],
    scope: Scope,
    into: str | None = None,
    shared: bool = False,
    without_roles: Sequence[Path] = (),
) -> Collected:
    entry = plans.entry(label)
    plans.require_readable(entry.plan.name)
    with writer.incoming() as incoming, ExitStack() as locked:
        files, stored = _with_roles(incoming, entry, files, without_roles)
        scopes = _scopes(entry, files, scope)
        read = [_read(incoming, entry, role, files[role], stored.get(role), scopes[role]) for role in files]
        commit = locked.enter_context(writer.commit(incoming))  # only now, for a pipe may be slow
        index = locked.enter_context(open_index(writer.folder, writer.home))
        runs = index.history([entry.candidate.id]).runs_of(entry)
        target = _named_run(index, into, runs, label) if into else None
        apart, taken = list[Observation](), set[str]()
        for starts in read:
            holders = _earlier_holders(starts, runs, target)
            apart += [start for start, holder in zip(starts, holders, strict=False) if not holder]
            taken.update(holder.id for holder in holders if holder)
        latest = [starts[-1] for starts in read]

        target = target or _run_already_holding(latest, [run for run in runs if run.id not in taken])
        new = [observation for observation in latest if not (target and observation.is_in(target))]
        for observation in new:
            if target and observation.role in target.evidence:
                raise InputError(
                    f"run {short(target.id)} already has another {observation.role}: "
                    "leave out --run to record a new run"
                )
        if grown := [each for each in latest if each not in new and _has_grown(writer.folder, commit, each, runs)]:
            if into or (not new and latest != grown):
                apart += grown
            else:
                target, new = None, latest
        several = {starts[0].role for starts in read if len(starts) > 1}
        apart, new = (
            [_claim(index, each, files[each.role], shared, each.role in several) for each in part]
            for part in (apart, new)
        )

        added = {add_asserted_run(commit, entry, [start]): [start] for start in apart}
        if target is None:
            run = add_asserted_run(commit, entry, new)
        else:
            run = target.id
            for observation in new:
                commit.add(observation.body(run), entry.version)
        copies = _unstored(index, [each.file for each in latest], [each.file for each in (*apart, *new)])
        for file in copies:
            commit.add(ObjectStored(file=file))
        return Collected(entry, run, added | ({run: new} if new else {}), bool(target and target.retracted), copies)


def _with_roles(
    incoming: Incoming, entry: PlannedCandidate, named: Mapping[str, Path], others: Sequence[Path]
) -> tuple[dict[str, Path], dict[str, File]]:
    """Every file by its role, and those that had to be stored to tell it: a pipe can be read only once."""
    files, stored = dict(named), {}
    for path in others:
        format = intake.format_of(path)
        file = intake.take_in(incoming, path, format.most_bytes if format else limits.TEXT_BYTES)
        with incoming.open(file.object) as stream:
            role = roles.role_of(stream, path, entry.sources("asserted"), files)
        files[role], stored[role] = path, file
    return files, stored


def _scopes(entry: PlannedCandidate, files: Mapping[str, Path], scope: Scope) -> dict[str, Scope]:
    """For each role given, the part of the scope that its format takes."""
    sources, asked = entry.sources("asserted"), scope.stored()
    scopes = {}
    for role in files:
        if role not in sources:
            raise InputError(f"the plan '{entry.plan.name}' has no source '{role}'; {nearest(role, sources)}")
        options = formats.format_named(sources[role].format).options
        for key in sorted(asked.keys() & sources[role].stored().keys()):
            raise InputError(f"the plan sets sources.{role}.{key}, and an option cannot override it: amend the plan")
        scopes[role] = Scope.model_validate({key: value for key, value in asked.items() if key in options})
    if asked and all(part == Scope() for part in scopes.values()):
        raise InputError("--since, --until, --zone and --device choose rows of a gpu file, and none is given")
    return scopes


def _read(
    incoming: Incoming, entry: PlannedCandidate, role: str, path: Path, file: File | None, scope: Scope
) -> list[Observation]:
    format = formats.format_named(entry.sources("asserted")[role].format)
    file = file or intake.take_in(incoming, path, format.most_bytes)
    with incoming.open(file.object) as stream:
        return observe(entry, "asserted", role, file, scope, stream, intake.spoken(path))


def _named_run(index: Index, text: str, runs: Sequence[Run], label: str) -> Run:
    run = find_run(index, text)
    if all(other.id != run.id for other in runs):
        raise InputError(f"run {short(run.id)} is not a run of {label} as the plan now has it")
    if run.retracted:
        raise InputError(f"run {short(run.id)} is retracted: leave out --run to record a new run")
    if run.mode != "asserted":
        raise InputError(f"run {short(run.id)} was {run.mode}, and files brought later cannot join it")
    return run


def _earlier_holders(starts: Sequence[Observation], runs: Sequence[Run], target: Run | None) -> list[Run | None]:
    """The runs that a file's starts or results before the last already are. A named run is kept for the last."""
    role = starts[0].role
    if target and (held := target.evidence.get(role)) and any(start.is_read_in(held.body) for start in starts[:-1]):
        what = "start of that log" if role == "log" else "result of that file"
        raise InputError(f"run {short(target.id)} is an earlier {what}: leave the {role} out to add files to it")
    return runs_holding(starts, [run for run in runs if not target or run.id != target.id])[:-1]


def _run_already_holding(observations: Sequence[Observation], runs: Sequence[Run]) -> Run | None:
    """The run that has all these files, or that is this very start and has room for the rest of them."""
    given = {observation.role for observation in observations}
    standing = sorted((run for run in runs if not run.retracted), key=lambda run: _lacks_the_bytes(run, observations))
    retracted = [run for run in runs if run.retracted and run.evidence.keys() == given]
    for run in (*standing, *retracted):
        if all(observation.is_in(run) for observation in observations):
            return run
    for run in standing:
        held = {observation.role for observation in observations if observation.is_in(run)}
        if run.mode == "asserted" and "log" in held and held == given & run.evidence.keys():
            return run
    return None


def _lacks_the_bytes(run: Run, observations: Sequence[Observation]) -> int:
    return len({each.file.object for each in observations} - {*run.objects()})


def _has_grown(folder: LedgerFolder, commit: Commit, start: Observation, runs: Sequence[Run]) -> bool:
    """Whether the start is ready, and its log has more lines than the longest copy that a run has.

    It must then be in a run, where a later parser will read it, for the new lines may tell of a death in unknown words.
    """
    if not any(fact.name == "engine.outcome" and fact.value == "ready" for fact in start.reading.facts):
        return False
    holders = [run for run in runs if start.role in run.evidence and start.is_in(run)]
    if all(run.retracted for run in holders) or any(start.file.object in run.objects() for run in holders):
        return False
    longest = max((run.evidence[start.role].body.file.object for run in holders), key=lambda ref: ref.size)
    if folder.object_problem(longest):  # redacted, perhaps
        return start.file.object.size > longest.size
    with folder.open_object(longest) as old, commit.open(start.file.object) as new:
        return sum(1 for _ in new) > sum(1 for _ in old)


def _unstored(index: Index, given: Sequence[File], in_new_runs: Sequence[File]) -> list[File]:
    """What was redacted does not come back."""
    events = index.about(file.object.blake3 for file in given)
    known = {ref for event in events if event.body for ref in event.body.objects()}
    known |= {*index.state().erased_objects, *(file.object for file in in_new_runs)}
    return list({file.object: file for file in given if file.object not in known}.values())


def _claim(index: Index, observation: Observation, path: Path, shared: bool, is_one_of_several: bool) -> Observation:
    """Evidence belongs to one candidate. A log or telemetry file may well cover several, and is only marked."""
    other = _other_holder(index, observation)
    if other is None:
        return observation
    if not shared and observation.role not in ("log", "gpu"):
        if is_one_of_several:
            raise InputError(
                f"{path} is already evidence for {other}, with its result at line {observation.reading.first_line}: "
                "give each candidate a file with only its own results"
            )
        raise InputError(f"{path} is already evidence for {other}: give --shared if it truly is a result of both")
    return replace(observation, shared=True)


def _other_holder(index: Index, observation: Observation) -> str | None:
    topics = [observation.reading.fingerprint]
    if observation.role not in ("log", "gpu"):
        topics.append(observation.file.object.blake3)
    bodies = [event.body for event in index.about(topics) if isinstance(event.body, FactsObserved)]
    if abridged := without_details(observation.role, observation.reading.facts):
        # Two results with other rows may well have one summary, so only the summary itself is a copy.
        summaries = (event.body for event in index.about(abridged) if isinstance(event.body, FactsObserved))
        bodies += [body for body in summaries if body.fingerprint in abridged]
    others = [body for body in bodies if body.candidate != observation.entry.candidate.id]
    history = index.history(body.candidate for body in others)
    for body in others:
        if (run := history.runs.get(body.run)) and not run.retracted:
            holder = run.entry
            earlier = "an earlier recipe of " if holder.label == observation.entry.label else ""
            return f"{earlier}{holder.label} (run {short(run.id)})"
    return None
