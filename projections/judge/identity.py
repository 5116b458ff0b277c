"""The built-in gate: is this run a run of this candidate?"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

from pydantic import JsonValue

from ledger.plan.command_line import Options, server_options
from ledger.plan.comparison import is_number, same
from ledger.plan.engines import engine_named
from ledger.plan.hub_names import hub_identity, served_from_cache
from ledger.state.run import Observed
from projections.judge import first_rules
from projections.judge.reason_codes import Code, Reason
from projections.judge.rules import Correction
from projections.judge.run_view import Check, RunView

SAME_IN_EVERY_RUN = ("engine.version", "gpu.model", "server.image_digest")
CROSS_CHECKED_FACTS = ("engine.version", "engine.max_model_len", "engine.kv_cache_tokens")

_IN_EFFECT = {
    "max_model_len": ("engine.max_model_len", int),
    "tensor_parallel_size": ("engine.tensor_parallel", int),
    "kv_cache_dtype": ("engine.kv_cache_dtype", str),
    "gpu_memory_utilization": ("server.gpu_memory_utilization", float),
}
# vLLM lists only the arguments that differ from its defaults. These have been the same in every version.
_DEFAULTS: dict[str, JsonValue] = {
    "cpu_offload_gb": 0,
    "data_parallel_size": 1,
    "pipeline_parallel_size": 1,
    "speculative_config": None,
}
_WORDS_AS_GIVEN = ("dtype", "kv_cache_dtype", "quantization")
_NOT_THE_RECIPE = ("port",)
_COMMIT = re.compile(r"[0-9a-f]{4,40}")
_NAMES_A_MODEL = re.compile(r"\.(model|model_id|model_name|model_tag|model_path|served_model_name)$")


@dataclass(frozen=True)
class Identity:
    view: RunView
    checks: list[Check]
    model_known: bool
    obstacle: Reason | None
    """Why it does not pass although nothing may be contradicted."""

    @property
    def contradicted(self) -> bool:
        return any(check.holds is False for check in self.checks)

    @property
    def recognised(self) -> bool:
        """Whether it is the candidate as far as can be seen. The gates after `identity` are then tried."""
        return self.model_known and not self.contradicted

    @property
    def passed(self) -> bool:
        return not self.contradicted and self.obstacle is None


def identify(view: RunView) -> Identity:
    models = _models(view)
    declared = view.entry.candidate.model
    named = [_model_check(declared, model) for model in models] or [_model_check(declared, None)]
    expected = [_check(view, fact, value) for fact, value in view.entry.candidate.expect.items()]
    checks = [*named, *_revision_checks(view, models), *_recipe_checks(view), *expected, *_server_checks(view)]
    known = any(check.holds and _NAMES_A_MODEL.search(check.fact) for check in (*named, *expected)) and bool(models)
    if not models:
        obstacle: Reason | None = Reason(Code.MODEL_NOT_SHOWN)
    elif not known:
        obstacle = Reason(Code.MODEL_IS_LOCAL_PATH)
    elif view.run.mode != "asserted" and not view.fact("server.unchanged") and not _never_served(view):
        obstacle = Reason(Code.SERVER_NOT_SEEN_AGAIN)
    else:
        obstacle = view.flaw(check.fact for check in checks)
    return Identity(view, checks, known, obstacle)


def _models(view: RunView) -> list[Observed]:
    """The log's and the server's, unless the server gives only the alias that its log says it was to go by."""
    models, alias = view.stated("engine.model"), view.fact("requested.served_model_name")
    return models[:1] if alias and models[1:] and _same_setting(alias.value, models[1].value) else models


def _never_served(view: RunView) -> bool:
    ready = view.fact("server.ready")
    return ready is not None and ready.value is False


def _server_checks(view: RunView) -> Iterator[Check]:
    """A live run's server must be the one that was started, stay the same, and agree with its own log."""
    for fact in ("server.owns_port", "server.unchanged"):
        if view.fact(fact):
            yield _check(view, fact, True)
    for fact in CROSS_CHECKED_FACTS:
        if len(stated := view.stated(fact)) == 2:
            yield Check(fact, "==", None, _same_told(*stated), stated[0], fact, stated[1])


def _same_told(first: Observed, second: Observed) -> bool:
    """One of the two may leave out the local part of a version, such as `+cpu`."""
    one, other = (str(observed.value).partition("+") for observed in (first, second))
    return one[0] == other[0] and (one[2] == other[2] or not one[2] or not other[2])


def disagreements(views: Sequence[RunView]) -> Iterator[tuple[Observed, Observed]]:
    """Pairs of facts that show two runs not to be of one setup."""
    attached = [view for view in views if view.run.mode == "attached"]  # an address is no recipe
    for name, among in (*((name, views) for name in SAME_IN_EVERY_RUN), ("engine.max_model_len", attached)):
        seen = [observed for view in among if (observed := view.fact(name))]
        distinct = {str(observed.value): observed for observed in seen}.values()
        yield from islice((pair for pair in combinations(distinct, 2) if not _same_told(*pair)), 1)


def _check(
    view: RunView, fact: str, declared: JsonValue, agree: Callable[[JsonValue, JsonValue], bool | None] = same
) -> Check:
    observed = view.fact(fact)
    return Check(fact, "==", declared, agree(observed.value, declared) if observed else None, observed)


def _model_check(declared: str, observed: Observed | None) -> Check:
    holds = None
    if observed:
        (wanted, _), (served, _) = hub_identity(declared), hub_identity(observed.value)
        if wanted and served:
            holds = wanted.casefold() == served.casefold()  # the hub takes a name in any letter case
            if holds and (file := _within_snapshot(declared)):  # such as one of a repository's quantisations
                holds = file == _within_snapshot(str(observed.value))
        elif not wanted:
            holds = declared.rstrip("/") == str(observed.value).rstrip("/")
    return Check("engine.model", "==", declared, holds, observed)


def _within_snapshot(model: str) -> str:
    cached = served_from_cache(model)
    return cached.within if cached else ""


def _revision_checks(view: RunView, models: Sequence[Observed]) -> list[Check]:
    """One for each place where the run names a revision. With none, the revision stands as not confirmed."""
    declared = view.entry.candidate.revision or hub_identity(view.entry.candidate.model)[1]
    if not declared:
        return []
    checks = [_check(view, fact, declared, _same_revision) for fact in ("engine.revision", "requested.revision")]
    for model in models:
        if cached := hub_identity(model.value)[1]:
            checks.append(Check("engine.revision", "==", declared, _same_revision(cached, declared), model))
    return [check for check in checks if check.holds is not None] or checks[:1]


def _same_revision(observed: JsonValue, declared: JsonValue) -> bool | None:
    seen, wanted = str(observed).lower(), str(declared).lower()
    if observed is None or (_COMMIT.fullmatch(seen) and not _COMMIT.fullmatch(wanted)):
        return None  # a branch or a tag may have named any commit
    if _COMMIT.fullmatch(seen):
        return seen.startswith(wanted) or wanted.startswith(seen)
    return observed == declared


def _recipe_checks(view: RunView) -> Iterator[Check]:
    candidate = view.entry.candidate
    for name, value in candidate.settings.items():
        yield _setting_check(view, name, value)
    # A launch ran that very command.
    if view.run.mode == "asserted" and engine_named(candidate.engine).has_vllm_arguments:
        yield from (check for check in _command_checks(view) if check.holds is False)
    hardware = candidate.hardware
    if hardware.gpu:
        yield _check(view, "gpu.model", hardware.gpu, lambda seen, wanted: _product(seen) == _product(wanted))
    if hardware.gpu_count:
        yield _check(view, "gpu.count", hardware.gpu_count)
    if hardware.driver:
        yield _check(view, "gpu.driver", hardware.driver)


def _command_checks(view: RunView) -> Iterator[Check]:
    """Of the options whose spelling in a command and in a log is known to be the same."""
    options, is_engine = _checked_options(view)
    for name, value in options.items():
        is_plain = isinstance(value, int | float) or (name in _WORDS_AS_GIVEN and isinstance(value, str))
        if is_plain and "." not in name and name not in _NOT_THE_RECIPE:
            check = _setting_check(view, name, value)
            may_be_absent = not is_engine and name == "data_parallel_size"  # a wrapper can start separate servers
            if _is_of_one_type(check.left.value, value) if check.left else not may_be_absent:
                yield check


def _checked_options(view: RunView) -> tuple[Options, bool]:
    if not view.rules.has(Correction.SERVERS_OWN_OPTIONS):
        return first_rules.checked_options(view.entry.candidate), True
    command = server_options(view.entry.candidate)
    return command.final, command.is_engine


def _is_of_one_type(one: JsonValue, other: JsonValue) -> bool:
    return type(one) is type(other) or (is_number(one) and is_number(other))


def _setting_check(view: RunView, name: str, declared: JsonValue) -> Check:
    """Against what was requested. Failing that, against what took effect, or the default that then applied."""
    check = _check(view, f"requested.{name}", declared, _same_setting)
    if check.left or not engine_named(view.entry.candidate.engine).has_vllm_arguments:
        return check
    if name in _IN_EFFECT and declared not in ("auto", -1) and type(declared) is _IN_EFFECT[name][1]:
        effective = _check(view, _IN_EFFECT[name][0], declared)
        if effective.left:
            return effective
    if name in _DEFAULTS and (listing := view.listing([name])):
        return Check(check.fact, "==", declared, same(_DEFAULTS[name], declared), None, listing=listing)
    if name == "quantization" and str(declared).lower() != "none" and _is_unquantised(view):
        return Check(check.fact, "==", declared, False, None, listing=view.listing([name]))
    return check


def _is_unquantised(view: RunView) -> bool:
    """None was asked for, and the engine's config names none between the two settings that stand around it."""
    before, between, after = (
        view.run.observed("log", f"engine.{name}") for name in ("tensor_parallel", "quantization", "kv_cache_dtype")
    )
    return bool(view.listing(["quantization"]) and before and after and not between)


def _same_setting(observed: JsonValue, declared: JsonValue) -> bool:
    """An option that takes several values is logged as a list, even where it was given one."""
    return same(observed, declared) or same(observed, [declared])


def _product(name: JsonValue) -> list[str]:
    return [word for word in re.findall(r"[a-z0-9]+", str(name).lower()) if word not in ("nvidia", "geforce")]
