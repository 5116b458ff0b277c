"""A log with arguments that the candidate's command lacks, or that fits another candidate of the plan better."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ledger.events.unread_arguments import unread_arguments
from ledger.plan.engines import engine_named
from ledger.plan.values import is_same
from ledger.state.run import PlannedCandidate
from projections.judge.identity import models, server
from projections.judge.identity.declared import NOT_THE_SETUP, Argument, arguments_in, declared_by, lists_everything
from projections.judge.identity.defaults import CHOSEN, DEFAULTS, FIXED, is_default
from projections.judge.identity.findings import Findings
from projections.judge.identity.options import AS_GIVEN_IN_SGLANG, are_other_kernels, option_check
from projections.judge.identity.siblings import not_ruled_out
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import Check, RunView

_RELEASE = re.compile(r"v?(\d+\.\d+\.\d+)(?!\d|.*(?:dev|rc))")
"""Some releases' images state the version of a development build."""
_SET_BY_OTHERS = {
    "structured_outputs_config": ("reasoning_parser",),
    "compilation_config": ("O", "optimization_level"),
    "nnodes": ("n",),
    "tokenizer_revision": ("revision",),
}


class _Fit(NamedTuple):
    shown: set[str]
    """The declared options that the run was seen to have, and would not have had by default."""
    lacking: set[str]
    """Those that it was not given, or has with another value that the engine may have adjusted."""


def of_another_setup(view: RunView) -> Findings:
    if view.run.mode == "launched":
        return Findings()
    arguments = arguments_in(view)
    found = _beyond_the_command(view, arguments)
    differing = tuple(fact for fact in _against_the_rest(view) if fact not in view.entry.candidate.expect)
    found.doubt = found.doubt or _better_sibling(view, arguments)
    found.doubt = found.doubt or (Reason(Code.MAY_BE_ANOTHER_COMMAND, differing) if differing else None)
    return found


def _against_the_rest(view: RunView) -> Iterator[str]:
    """Facts that the image's tag, the environment or llama.cpp's default make unlikely."""
    candidate, declared = view.entry.candidate, declared_by(view.entry.candidate)
    version, backend, cache = (
        view.fact(f"engine.{name}") for name in ("version", "attention_backend", "kv_cache_dtype")
    )
    tagged, logged = _RELEASE.match(declared.image_tag or ""), _RELEASE.match(str(version and version.value))
    if version and tagged and logged and tagged[1] != logged[1]:
        yield version.fact.name
    asked = candidate.env.get("VLLM_ATTENTION_BACKEND")
    if (
        backend
        and "attention_backend" not in declared.names
        and are_other_kernels("attention_backend", backend.value, asked)
    ):
        yield backend.fact.name
    keeps_default = declared.is_whole and not {"kv_cache_dtype", "ctv", "cache_type_v"} & declared.names
    is_quantised = cache and str(cache.value).startswith(("q", "iq"))
    if cache and is_quantised and keeps_default and not any(name.startswith("LLAMA_ARG") for name in candidate.env):
        yield cache.fact.name


def _beyond_the_command(view: RunView, arguments: Mapping[str, Argument]) -> Findings:
    """An argument that is known to need a flag of its own contradicts the command. Any other raises a doubt."""
    if not declared_by(view.entry.candidate).is_whole:
        return Findings()
    extra = {name: arguments[name] for name in _given(view, arguments) if not _is_accounted_for(view, name)}
    certain = {each.observed.fact.name: each.observed for name, each in extra.items() if _is_certain(view, name)}
    because = Reason(Code.NOT_IN_THE_COMMAND)
    checks = [Check(fact, "==", None, False, observed, because=because) for fact, observed in certain.items()]
    unread = [name for name in _unread(view, arguments) if name in DEFAULTS and not _is_accounted_for(view, name)]
    doubtful = dict.fromkeys(
        (*(each.observed.fact.name for each in extra.values()), *map("requested.{}".format, unread))
    )
    return Findings(checks, Reason(Code.MAY_BE_ANOTHER_COMMAND, tuple(doubtful)) if doubtful else None)


def _is_certain(view: RunView, name: str) -> bool:
    head = name.partition(".")[0]
    declares_a_part = any(each.partition(".")[0] == head for each in declared_by(view.entry.candidate).names)
    return head in DEFAULTS and not declares_a_part


def _given(view: RunView, arguments: Mapping[str, Argument]) -> Iterator[str]:
    """The arguments that someone gave. Where a log lists them all, those that are known not to be defaults."""
    is_vllm, lists_all = engine_named(view.entry.candidate.engine).has_vllm_arguments, lists_everything(arguments)
    objects = {name.partition(".")[0] for name, each in arguments.items() if "." in name and each.value is None}
    for name, each in arguments.items():
        head = name.partition(".")[0]
        if not is_vllm:
            was_given = name in AS_GIVEN_IN_SGLANG and not is_same(name, each.value, AS_GIVEN_IN_SGLANG[name])
        elif lists_all:
            is_steady = head in FIXED or name in ("max_model_len", "quantization", "dtype", "kv_cache_dtype")
            was_given = is_steady and each.value is not None and not is_default(name, each.value)
        else:
            was_given = True
        if was_given:
            yield head if head in objects and head in arguments else name


def _unread(view: RunView, arguments: Mapping[str, Argument]) -> list[str]:
    log = view.run.evidence.get("log")
    return sorted(unread_arguments(log.body) or ()) if log and not lists_everything(arguments) else []


def _is_accounted_for(view: RunView, name: str) -> bool:
    """By the command, under any start of its flag, by `settings` or by `expect`."""
    candidate, head = view.entry.candidate, name.partition(".")[0]
    if NOT_THE_SETUP.fullmatch(head) or f"requested.{head}" in candidate.expect:
        return True
    names, observed = declared_by(candidate).names, view.fact(f"requested.{head}")
    # A config object lists every one of its keys.
    is_whole_value = not (observed and isinstance(observed.value, dict)) or None in observed.value.values()
    heads = {each.partition(".")[0] for each in names if is_whole_value or "." not in each}
    starts = (each for each in heads if len(each) > 3 and each not in DEFAULTS)
    is_implied = not heads.isdisjoint(_SET_BY_OTHERS.get(head, ()))
    return name in names or head in heads or is_implied or any(map(head.startswith, starts))


def _better_sibling(view: RunView, arguments: Mapping[str, Argument]) -> Reason | None:
    own = _fit(view, arguments)
    candidate, plan = view.entry.candidate, view.entry.plan
    for name in not_ruled_out(plan, arguments) if own else ():
        other = plan.candidates[name]
        if other.id == candidate.id or other.engine != candidate.engine:
            continue
        as_sibling = replace(view, entry=PlannedCandidate(view.entry.revision, name))
        if other.model != candidate.model and not all(check.holds for check in models.checks(as_sibling)):
            continue
        theirs = _fit(as_sibling, arguments)
        if not (own and theirs and theirs.shown >= own.shown and theirs.lacking <= own.lacking):
            continue
        telling = {f"requested.{each}" for each in (theirs.shown - own.shown) | (own.lacking - theirs.lacking)}
        telling -= {fact for fact in telling if ".".join(fact.split(".")[:2]) in candidate.expect}
        if not telling:
            continue
        contradictions = [*models.revision_checks(as_sibling), *server.version_checks(as_sibling)]
        contradictions += _beyond_the_command(as_sibling, arguments).checks
        if not any(check.holds is False for check in contradictions):
            return Reason(Code.FITS_A_SIBLING, tuple(sorted(telling)), found=name)
    return None


def _fit(view: RunView, arguments: Mapping[str, Argument]) -> _Fit | None:
    """None where the run contradicts one of the candidate's options."""
    fit, is_vllm = _Fit(set(), set()), engine_named(view.entry.candidate.engine).has_vllm_arguments
    unread = _unread(view, arguments)
    for option in declared_by(view.entry.candidate).options:
        check = option_check(view, option, arguments)
        if check.holds is False:
            return None
        for name, value in option.parts.items():
            head = name.partition(".")[0]
            is_absent = not check.left and is_vllm and view.listing([head]) is not None
            if is_default(name, value) or NOT_THE_SETUP.fullmatch(head):
                continue
            if head in unread:
                fit.shown.add(head)
            elif check.holds and check.left and (name in arguments or not view.listing([head])):
                fit.shown.add(name)
            elif check.holds is None and (name in arguments or (is_absent and _would_be_listed(head, option.origin))):
                fit.lacking.add(name)
    return fit


def _would_be_listed(name: str, origin: str) -> bool:
    """A setting may also be a label, or stand for a variable of the environment."""
    if origin == "settings":
        return name in CHOSEN and name != "attention_backend"
    return origin == "command" or name in DEFAULTS
