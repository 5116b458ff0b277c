"""The built-in gate: is this run a run of this candidate?"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from ledger.comparison import same
from ledger.history import Observed
from projections.evidence import Check, RunView

SAME_IN_EVERY_RUN = ("engine.version", "gpu.model")

_HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(/[\w.-]+)?")
_CACHE_PATH = re.compile(r"[/\\]models--([\w.-]+)[/\\]snapshots[/\\]([0-9a-f]{40})(?:[/\\]|$)")
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_NAMES_A_MODEL = re.compile(r"\.(model|model_id|model_name|model_tag|model_path|served_model_name)$")


@dataclass(frozen=True)
class Identity:
    view: RunView
    checks: list[Check]
    obstacle: str | None
    """Why it does not pass although nothing may be contradicted."""

    @property
    def contradicted(self) -> bool:
        return any(check.holds is False for check in self.checks)

    @property
    def passed(self) -> bool:
        return not self.contradicted and self.obstacle is None


def hub_identity(model: JsonValue) -> tuple[str | None, str | None]:
    """The model and revision that a name or a Hugging Face cache path stands for. Any other path names neither."""
    if not isinstance(model, str):
        return None, None
    if cached := _CACHE_PATH.search(f"/{model}"):
        return cached[1].replace("--", "/", 1), cached[2]
    return (model if _HUB_NAME.fullmatch(model) and not model.endswith(".gguf") else None), None


def identify(view: RunView) -> Identity:
    model = view.fact("engine.model")
    named = _model_check(view.entry.candidate.model, model)
    expected = [_check(view, fact, value) for fact, value in view.entry.candidate.expect.items()]
    checks = [named, *_revision_checks(view, model), *_recipe_checks(view), *expected]
    if model is None:
        obstacle: str | None = "it does not show which model was served"
    elif not named.holds and not any(check.holds and _NAMES_A_MODEL.search(check.fact) for check in expected):
        obstacle = 'its model is a local path; identify it in the plan with expect = { "engine.model" = PATH }'
    else:
        obstacle = view.flaw(check.fact for check in checks)
    return Identity(view, checks, obstacle)


def disagreements(views: Sequence[RunView]) -> Iterator[tuple[Observed, Observed]]:
    """Pairs of facts that show two runs not to be of one setup."""
    for name in SAME_IN_EVERY_RUN:
        seen = [observed for view in views if (observed := view.fact(name))]
        if other := next((observed for observed in seen if not same(observed.value, seen[0].value)), None):
            yield seen[0], other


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
        elif not wanted:
            holds = declared.rstrip("/") == str(observed.value).rstrip("/")
    return Check("engine.model", "==", declared, holds, observed)


def _revision_checks(view: RunView, model: Observed | None) -> list[Check]:
    """One for each place where the run names a revision. With none, the revision stands as not confirmed."""
    declared = view.entry.candidate.revision or hub_identity(view.entry.candidate.model)[1]
    if not declared:
        return []
    checks = [_check(view, fact, declared, _same_revision) for fact in ("engine.revision", "requested.revision")]
    if model and (cached := hub_identity(model.value)[1]):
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
        yield _check(view, f"requested.{name}", value, _same_setting)
    hardware = candidate.hardware
    if hardware.gpu:
        yield _check(view, "gpu.model", hardware.gpu, lambda seen, wanted: _product(seen) == _product(wanted))
    if hardware.gpu_count:
        yield _check(view, "gpu.count", hardware.gpu_count)
    if hardware.driver:
        yield _check(view, "gpu.driver", hardware.driver)


def _same_setting(observed: JsonValue, declared: JsonValue) -> bool:
    """An option that takes several values is logged as a list, even where it was given one."""
    return same(observed, declared) or same(observed, [declared])


def _product(name: JsonValue) -> list[str]:
    return [word for word in re.findall(r"[a-z0-9]+", str(name).lower()) if word not in ("nvidia", "geforce")]
