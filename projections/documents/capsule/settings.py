"""The settings that a profile's `resolved` has no key for, such as the memory fraction and the batch limits.

The format's one open list is `backend.observations`, so they go there, and past its 32 items into sentences.
"""

import re
from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from ledger.schemas.kingdom.parts import MOST_TEXTS
from ledger.schemas.kingdom.walk import REASONING
from ledger.schemas.kingdom.words import squash
from ledger.state.run import Observed
from projections.documents.capsule.choices import ARGUMENTS
from projections.documents.capsule.evidence_list import EvidenceList
from projections.documents.capsule.field_resolver import FieldResolver, SourcedValue
from projections.documents.capsule.setup import Setup
from projections.documents.capsule.wording import identifier, line, listed, timestamp
from projections.documents.recipe import is_setting, recipe_settings
from projections.judge.identity.declared import Argument, arguments_in, lists_everything
from projections.judge.run_view import RunView
from projections.judge.trace import Traced, constant
from projections.privacy import WITHHELD, setting_text

# By an option's name, the facts that show the value in effect. These are told whether or not anyone set them.
_IN_EFFECT = {
    **{name: (f"server.{name}",) for name in ("gpu_memory_utilization", "kv_cache_memory_bytes")},
    **{name: (f"server.{name}",) for name in ("num_gpu_blocks_override", "kv_offloading_size")},
    "cpu_offload_gb": (),
    "offloaded_gib": ("engine.offloaded_gib",),
    "max_num_seqs": (),
    "max_num_batched_tokens": ("engine.max_num_batched_tokens",),
    "block_size": ("server.block_size", "engine.attention_block_tokens"),
    "enable_prefix_caching": ("engine.prefix_caching", "server.prefix_caching"),
    "enable_chunked_prefill": ("engine.chunked_prefill",),
    "enforce_eager": ("engine.eager",),
    **{f"{step}_context_parallel_size": (f"engine.{step}_context_parallel",) for step in ("decode", "prefill")},
    **{name: (f"engine.{name}",) for name in ("cudagraph_mode", "kv_cache_layout", "trust_remote_code")},
    **{name: (f"engine.{name}",) for name in ("tasks", "checkpoint_gib", "gpu_model", "gpu_memory_gib")},
    "modalities_at_least": ("engine.modalities",),
    # SGLang's names for the memory fraction and the batch limits
    **dict.fromkeys(("mem_fraction_static", "max_total_tokens", "page_size", "schedule_policy"), ()),
    **dict.fromkeys(("max_running_requests", "chunked_prefill_size", "max_prefill_tokens"), ()),
    **dict.fromkeys(("disable_radix_cache", "disable_cuda_graph"), ()),
}
_TOLD_IN_PART = ("speculative_decoding", "rope_overrides")
_TOLD_ELSEWHERE = {"seed", "engine_version"} | {
    name for field, names in ARGUMENTS.items() if field not in _TOLD_IN_PART for name in names
}
_POSES_AS_A_DIGEST = re.compile(r"digest|sha256|^(?:model|weights)hash$")
_PLAIN_NAME = re.compile(r"[a-z][a-z0-9_.]*")


def settings(setup: Setup, sheet: FieldResolver, evidence: EvidenceList) -> tuple[list[Traced], list[Traced]]:
    """The observations, and sentences with any that there is no room for. The first is the candidate's id."""
    known = {"recipe": SourcedValue(setup.candidate.id, [setup.plan])}
    for name, choices in _choices(setup):
        if any(choices):
            known[name if name not in known else f"setting.{name}"] = sheet.fill(name, None, *choices, otherwise="")
    observations: dict[str, Traced] = {}
    further = {}
    for name, value in known.items():
        key = identifier(name, observations)
        is_refused = not key or squash(key) in REASONING or _POSES_AS_A_DIGEST.search(squash(key))
        if len(observations) < MOST_TEXTS and not is_refused:
            observations[key] = _observation(setup, key, value, evidence)
        else:
            further[f"{name} {line(value.value)}"] = value
    return list(observations.values()), list(listed("Further settings", further))


def _choices(setup: Setup) -> Iterator[tuple[str, list[SourcedValue | None]]]:
    """What someone set comes first."""
    declared = recipe_settings(setup.candidate)
    logs = [(view, arguments_in(view)) for view in setup.witnesses]
    given = sorted({name for _, arguments in logs for name in _given(arguments)})
    for name in dict.fromkeys((*declared, *given, *_IN_EFFECT)):
        if name not in _TOLD_ELSEWHERE:
            observed = (_observed(setup, fact) for fact in _IN_EFFECT.get(name, ()))
            yield name, [*observed, _requested(name, logs, declared.get(name)), setup.declared(declared.get(name))]


def _given(arguments: Mapping[str, Argument]) -> Iterator[str]:
    """SGLang and older vLLM list their defaults too, and so does a config object, which has keys that are not set."""
    objects = {name.partition(".")[0] for name, each in arguments.items() if each.value is None}
    for name in () if lists_everything(arguments) else arguments:
        if is_setting(name) and name.partition(".")[0] not in objects and _PLAIN_NAME.fullmatch(name):
            yield name


def _observed(setup: Setup, fact: str) -> SourcedValue | None:
    """A log may state a switch only where it is off, so a whole log that is silent on it speaks against the others."""
    known = setup.observed(fact, _in_effect)
    logs = [seen for seen in setup.facts(fact) if seen.evidence.body.role == "log" and isinstance(seen.value, bool)]
    silent = [
        ready
        for view in (setup.witnesses if logs else ())
        if not view.fact(fact) and (ready := view.run.observed("log", "engine.outcome"))
        if ready.value == "ready" and ready.evidence.body.parser == logs[0].evidence.body.parser
    ]
    return SourcedValue(None, facts=[*logs, *silent], basis="disputed") if silent else known


def _in_effect(value: JsonValue) -> str | None:
    """`Setup.observed` has screened it."""
    items = value if isinstance(value, list) else [value]
    return (
        None if value is None else ",".join(each if isinstance(each, str) else setting_text("", each) for each in items)
    )


def _requested(name: str, logs: list[tuple[RunView, dict[str, Argument]]], declared: str | None) -> SourcedValue | None:
    found = [each for _, arguments in logs if (each := arguments.get(name)) and each.value is not None]
    heads = [name.partition(".")[0]]
    without = [
        listing
        for view, arguments in logs
        if (name not in arguments or arguments[name].value is None) and (listing := view.listing(heads))
    ]
    texts = {_logged_text(name, each, declared) for each in found}
    if not found or (texts == {WITHHELD} and declared):
        return None
    facts = [*(each.observed for each in found), *without]
    is_agreed = len(texts) == 1 and not without
    return SourcedValue(texts.pop() if is_agreed else None, facts=facts, basis="requested" if is_agreed else "disputed")


def _logged_text(name: str, argument: Argument, declared: str | None) -> str:
    """In a log, `team/model` may be a relative path."""
    text = setting_text(name, argument.value)
    return text if "/" not in text or text == declared else WITHHELD


def _observation(setup: Setup, name: str, known: SourcedValue, evidence: EvidenceList) -> Traced:
    files = [seen.evidence for seen in known.facts if isinstance(seen, Observed)]
    newest = max(files, key=lambda each: (each.event.time, each.event.log, each.event.number), default=None)
    event = newest.event if newest else setup.plan
    observation = {
        "name": name,
        "value": line(known.value),
        "semantics": constant("opaque-provider-observation"),
        "observed_at": Traced(timestamp(event), [event]),
        "evidence_refs": [evidence.file(newest) if newest else evidence.plan(setup.entry.revision)],
    }
    return Traced(observation, known.events, known.facts)
