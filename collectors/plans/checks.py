"""Whether a new plan can work: what is refused, and what is only warned of."""

from collections.abc import Iterator
from itertools import combinations

from collectors.ingest.plan_file import PlanFile
from collectors.live.probes import registry
from collectors.live.servers import choice
from collectors.parsers import formats
from collectors.pins.locators import check_locator
from collectors.plans import baselines, requirements, sample_sizes
from collectors.plans.contradictions import contradictions
from ledger.errors import InputError, nearest
from ledger.plan.command_line import possible_servers, server_options
from ledger.plan.plan import Candidate, Plan
from ledger.plan.probes import Harness, Task

RESERVED = ("engine", "requested", "log", "gpu", "host", "server", "fit", "identity")


def check(plan: Plan) -> None:
    """Raises InputError, starting with the key."""
    for problem in (*_name_problems(plan), *_source_problems(plan), *_candidate_problems(plan), *_probe_problems(plan)):
        raise InputError(problem)
    patterns = sorted({pattern for candidate in plan.candidates.values() for pattern in producible(plan, candidate)})
    for problem in (*baselines.problems(plan), *requirements.problems(plan, patterns)):
        raise InputError(problem)
    for name, candidate in plan.candidates.items():
        for fact in candidate.expect:
            if wrong := requirements.fact_problem(fact, list(producible(plan, candidate))):
                raise InputError(f"candidates.{name}.expect: {wrong}")


def producible(plan: Plan, candidate: Candidate) -> Iterator[str]:
    """The names of the facts that a run of this candidate could have. `*` stands for any text."""
    live = plan.live_sources_for(candidate) if candidate.is_live else {}
    for role, source in (live | plan.sources_for(candidate)).items():
        format = formats.format_named(source.format)
        names = registry.facts_of(plan.probes[role]) if role in plan.probes else (*source.facts, *format.facts)
        yield from (formats.named_for(role, format, name) for name in names)


def warnings(loaded: PlanFile) -> Iterator[str]:
    plan = loaded.plan
    if loaded.unfilled:
        yield loaded.unfilled
    yield from sample_sizes.warnings(plan, loaded.inputs)
    yield from baselines.warnings(plan)
    if "engine.outcome" not in plan.binding_facts:
        yield "no required gate requires engine.outcome == 'ready', so a server that crashed could be qualified"
    for name, probe in plan.probes.items():
        if isinstance(probe, Task) and name not in map(plan.role_of, plan.binding_facts):
            yield f"no required gate reads the task {name}, so a candidate could be qualified while its row fails"
    for name, candidate in plan.candidates.items():
        command = server_options(candidate)
        words = [word for server in possible_servers(candidate) for word in server.words]
        if command.is_engine and "config" in command.own and any(word.startswith("--config=") for word in words):
            yield f"{name}: the engine does not read the file in --config=FILE; write it as two arguments"
    for (first, one), (second, other) in combinations(plan.candidates.items(), 2):
        if one.id == other.id and not (plan.drift_probes and (one.baseline or other.baseline)):
            yield f"{first} and {second} are one recipe, so they share their runs: give what differs in `settings`"


def _name_problems(plan: Plan) -> Iterator[str]:
    for table, names in (("sources", plan.sources.keys() - {"log", "gpu"}), ("probes", plan.probes.keys())):
        for name in sorted(names):
            if name.partition(".")[0] in RESERVED:
                yield f"{table}.{name}: that name is taken by built-in facts; choose another"
    for name in sorted(plan.sources.keys() & plan.probes.keys()):
        yield f"probes.{name}: a source has the same name; choose another"
    folders: dict[str, str] = {}
    for name in plan.candidates:
        if (other := folders.setdefault(name.lower(), name)) != name:
            yield f"candidates.{name}: it differs from {other} only in letter case, which some file systems ignore"


def _source_problems(plan: Plan) -> Iterator[str]:
    for role, source in plan.sources.items():
        if source.format not in formats.FORMATS:
            yield f"sources.{role}.format: unknown format '{source.format}'; {nearest(source.format, formats.FORMATS)}"
            continue
        format = formats.FORMATS[source.format]
        if format.role != (role if role in ("log", "gpu") else None):
            serves = f"serves only the role '{format.role}'" if format.role else f"cannot serve the role '{role}'"
            yield f"sources.{role}.format: '{format.name}' {serves}"
        try:
            formats.check_options(source)
        except InputError as error:
            yield f"sources.{role}.{error}"


def _candidate_problems(plan: Plan) -> Iterator[str]:
    engines = [name for name, format in formats.FORMATS.items() if format.role == "log"]
    for name, candidate in plan.candidates.items():
        if candidate.engine not in engines:
            yield f"candidates.{name}.engine: unknown engine '{candidate.engine}'; {nearest(candidate.engine, engines)}"
        if (log := plan.sources.get("log")) and log.format != candidate.engine:
            yield f"sources.log.format: it is '{log.format}', and the engine of {name} is '{candidate.engine}'"
        if candidate.rollback and candidate.rollback not in (others := plan.candidates.keys() - {name}):
            yield f"candidates.{name}.rollback: it must name another candidate; {nearest(candidate.rollback, others)}"
        yield from (f"candidates.{name}.{problem}" for problem in contradictions(candidate))
        try:
            choice.check(candidate)
        except InputError as error:
            yield f"candidates.{name}.{error}"
        try:
            for locator in candidate.pins:
                check_locator(locator)
        except InputError as error:
            yield f"candidates.{name}.pins: {error}"


def _probe_problems(plan: Plan) -> Iterator[str]:
    if plan.probes and not any(candidate.is_live for candidate in plan.candidates.values()):
        yield "probes: they need a server, and no candidate has a `command`, an `image` or a `url`"
    cold = [name for name, probe in plan.probes.items() if isinstance(probe, Task) and probe.cold]
    for name in cold[1:]:
        yield f"probes.{name}.cold: only one task can be the first after the launch, and {cold[0]} is; set cold = 0"
    results = plan.sources.keys() - {"log", "gpu"}
    for name, probe in plan.probes.items():
        if isinstance(probe, Harness) and probe.source not in results:
            yield f"probes.{name}.source: it must name one of the plan's sources; {nearest(probe.source, results)}"
        elif isinstance(probe, Harness) and plan.harness_of(probe.source) != name:
            yield f"probes.{name}.source: {plan.harness_of(probe.source)} already writes {probe.source}"
