"""The model that a result names. It may go by the server's alias, or by the same model's path on another machine."""

import re
from collections.abc import Iterator

from pydantic import JsonValue

from ledger.plan.benchmarks import BENCHMARKS, VLLM_BENCH
from ledger.plan.hub_names import hub_identity, served_from_cache
from ledger.state.run import Observed
from projections.judge.identity import models
from projections.judge.identity.declared import declared_by
from projections.judge.identity.findings import Findings
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import Check, RunView

_ALIASES = ("requested.served_model_name", "requested.model", "requested.model_tag", "server.served_model_name")
# In these a person may have written the name. In the others it is what a program sent to the server, or loaded.
_FREE_FORMATS = ("json", "jsonl")


def models_named(view: RunView) -> Findings:
    found, candidate = Findings(), view.entry.candidate
    for role, source in view.entry.plan.sources.items():
        if role == "gpu" or not (named := view.fact(f"{role}.model")) or not (names := _names_in(named.value)):
            continue
        if named.fact.name not in candidate.expect:
            is_free = source.format in _FREE_FORMATS
            results = {name: _is_the_candidates(view, name, is_free) for name in names}
            if source.format in BENCHMARKS:
                results = {name: _by_the_tokenizer(view, role, name, result) for name, result in results.items()}
            unknown = [name for name, result in results.items() if result is None]
            holds = False if False in results.values() else None if unknown else True
            found.checks.append(Check(named.fact.name, "==", candidate.model, holds, named))
            if not all(is_free and _is_short_for_it(view, name) for name in unknown):
                found.doubtful_roles[role] = Reason(Code.MAY_BE_ANOTHER_MODEL, (named.fact.name,), role)
        found.checks += _revision_checks(view, named, source.format == "lm-eval")
    return found


def _is_the_candidates(view: RunView, name: str, is_free: bool) -> bool | None:
    own = set(_own_names(view))
    if _parts(name) in map(_parts, own):
        return True
    others = _other_models(view)
    if _parts(name) in map(_parts, others):
        return False
    if any(_may_be_one(name, each) for each in own):
        return None if any(_may_be_one(name, each) for each in others) else True
    wanted, named = hub_identity(view.entry.candidate.model)[0], hub_identity(name)[0]
    is_another = wanted and named and "/" in named and _parts(named)[-1] not in {_parts(each)[-1] for each in own}
    return False if is_another and not is_free and _shows_every_name(view) else None


def _by_the_tokenizer(view: RunView, role: str, name: str, result: bool | None) -> bool | None:
    """Against a server with an alias, a benchmark names a repository only for its tokenizer, which models share."""
    model, tokenizer = view.entry.candidate.model, view.fact(f"{role}.tokenizer")
    alias = view.fact("requested.served_model_name")
    if result is False:
        if view.entry.plan.sources[role].format != VLLM_BENCH:  # the others name what was asked for or loaded
            return False
        is_its_base = hub_identity(name)[0] and _parts(model)[-1].startswith(_parts(name)[-1])
        return (
            None
            if is_its_base and alias and not any(_may_be_one(each, model) for each in _names_in(alias.value))
            else False
        )
    is_a_siblings = tokenizer and _parts(str(tokenizer.value)) in map(_parts, _other_models(view))
    return None if is_a_siblings and not _may_be_one(name, model) else result


def _own_names(view: RunView) -> Iterator[str]:
    candidate = view.entry.candidate
    facts = (*view.stated("engine.model"), *filter(None, map(view.fact, _ALIASES)))
    expected = (value for fact, value in candidate.expect.items() if models.is_a_name(fact))
    served = (candidate.settings.get("served_model_name"), *declared_by(candidate).served_names)
    planned = (candidate.model, *served, *expected)
    for value in (*planned, *(observed.value for observed in facts)):
        yield from _names_in(value)


def _names_in(value: JsonValue) -> list[str]:
    """A server can go by several names, and the rows of a file can name several models."""
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str) and each.strip()]


def _other_models(view: RunView) -> set[str]:
    return {each.model for each in view.entry.plan.candidates.values()} - {view.entry.candidate.model}


def _shows_every_name(view: RunView) -> bool:
    """A LoRA adapter is served under a name of its own, and llama.cpp answers to any."""
    return bool(view.listing(["served_model_name"])) and not any(
        (observed := view.fact(f"requested.{name}")) and observed.value for name in ("enable_lora", "lora_paths")
    )


def _parts(name: str) -> tuple[str, ...]:
    """A path in the hub's cache stands for its model, and for the file within it."""
    if cached := served_from_cache(name):
        name = f"{cached.model}/{cached.within}"
    parts = re.split(r"[/\\]+", name.strip().casefold().removesuffix(".gguf"))
    return tuple(part for part in parts if part not in ("", ".")) or ("",)


def _may_be_one(one: str, other: str) -> bool:
    """As /models/Qwen3-8B and Qwen/Qwen3-8B may, or a proxy's openai/Qwen/Qwen3-8B. Two owners' repositories not."""
    shorter, longer = sorted((_parts(one), _parts(other)), key=len)
    is_name_and_path = sum(hub_identity(each)[0] is None for each in (one, other)) == 1
    return longer[-len(shorter) :] == shorter or (is_name_and_path and shorter[-1] == longer[-1])


def _is_short_for_it(view: RunView, label: str) -> bool:
    """As `smollm2-135m` is for SmolLM2-135M-Instruct. It is not taken for confirmation."""

    def letters(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    def fits(model: str) -> bool:
        return bool(letters(label)) and letters(label) in letters("".join(_parts(model)[-2:]))

    is_whole = "/" in (hub_identity(label)[0] or "")
    fits_it_alone = fits(view.entry.candidate.model) and not any(map(fits, _other_models(view)))
    return label == view.entry.name or (fits_it_alone and not is_whole)


def _revision_checks(view: RunView, named: Observed, states_one: bool) -> Iterator[Check]:
    """Against the plan's commit, or else the log's."""
    candidate, logged = view.entry.candidate, view.fact("engine.revision")
    paths = (candidate.model, *(each.value for each in view.stated("engine.model")))
    known = (
        models.planned_revision(view),
        logged.value if logged else None,
        *(hub_identity(path)[1] for path in paths),
    )
    commit = next((each for each in known if isinstance(each, str) and models.COMMIT.fullmatch(each)), None)
    fact = f"{named.evidence.body.role}.revision"
    stated = view.fact(fact) if states_one else None
    for observed, revision in ((named, hub_identity(named.value)[1]), (stated, stated.value if stated else None)):
        is_commit = isinstance(revision, str) and models.COMMIT.fullmatch(revision)
        if commit and is_commit and fact not in candidate.expect and not models.same_revision(revision, commit):
            yield Check(fact, "==", commit, False, observed)
