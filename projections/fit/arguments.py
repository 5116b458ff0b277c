"""The arguments that a candidate gives vLLM, from its `settings`, its `command` and, failing those, a log."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from pydantic import JsonValue

from ledger.events.bodies.forecasts import Status
from ledger.plan import shell
from ledger.plan.command_line import left_to_the_shell, possible_servers, server_options, spread, stated, typed
from ledger.plan.comparison import is_number
from ledger.plan.plan import Candidate
from ledger.plan.wrappers import unwrapped
from ledger.state.run import Observed
from ledger.wording import short
from projections.fit.intervals import GIB, Interval, Source, UnresolvedError, sources_of

_LARGEST = 2**50
RESERVES_FOR_GRAPHS = "VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS"
_VARIABLES = (
    *("VLLM_MLA_DISABLE", "VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE", "VLLM_KV_CACHE_LAYOUT"),
    RESERVES_FOR_GRAPHS,
)
"""Of the environment. They count as arguments, under these names."""
_OPTIMIZATION_LEVEL = re.compile("O([0-9]?)")


class Given(NamedTuple):
    value: JsonValue
    status: Status
    origin: str
    sources: tuple[Source, ...] = ()


@dataclass(frozen=True)
class Arguments:
    given: Mapping[str, Given] = field(default_factory=dict)
    complete: bool = True
    """Whether an argument that is not here is known to be left at vLLM's default."""

    def value(self, name: str) -> JsonValue:
        return self.given[name].value if name in self.given else None

    def origin(self, name: str) -> str:
        return self.given[name].origin if name in self.given else "vLLM's default"

    def as_known_as(self, name: str, value: float = 0) -> Interval:
        """A figure that follows from this argument, or from its absence, and is as well known."""
        if given := self.given.get(name):
            return Interval.exactly(value, given.status, given.sources)
        return Interval.exactly(value, "confirmed" if self.complete else "assumed")

    def number(self, name: str, least: float = 0, most: float = _LARGEST) -> Interval | None:
        if (value := self.value(name)) is None:
            return None
        if not is_number(value) or not least <= value <= most:
            raise UnresolvedError(f"{flag(name)} is not a number from {least:,} to {most:,}")
        return self.as_known_as(name, value)

    def count(self, name: str, least: int = 1, most: int = _LARGEST) -> Interval | None:
        if (number := self.number(name, least, most)) and number.low % 1:
            raise UnresolvedError(f"{flag(name)} is not a whole number")
        return number

    def under(self, name: str) -> dict[str, JsonValue]:
        """An argument with the keys of its JSON value. What is switched off is as good as absent."""
        return {key: each.value for key, each in self.given.items() if each.value and key.partition(".")[0] == name}


def flag(name: str) -> str:
    return name if name in _VARIABLES else "--" + name.replace("_", "-")


def variables_of(candidate: Candidate) -> dict[str, str]:
    """Those of `env`, and those that the command exports or puts before its server, as `docker run -e` does too."""
    server = possible_servers(candidate)[0].words
    earlier = takewhile(lambda words: words != server, shell.programs(candidate.whole_command))
    words = [*(word for words in earlier if words[:1] == ["export"] for word in words), *server]
    found = (shell.ASSIGNMENT.fullmatch(word.removeprefix("--env=")) for word in words)
    return candidate.env | {each[1]: each[2] for each in found if each}


def declared(candidate: Candidate) -> Arguments:
    command, variables = server_options(candidate), variables_of(candidate)
    given = {}
    for name, (value, key) in stated(candidate.settings, command.own | _in_its_wrapper(candidate)).items():
        if level := _OPTIMIZATION_LEVEL.fullmatch(name):
            given["optimization_level"] = Given(int(level[1]) if level[1] else value, "confirmed", f"the plan's {key}")
        else:
            given[name] = Given(value, "confirmed", f"the plan's {key}")
    for name in _VARIABLES:
        if name in variables:
            given[name] = Given(typed(variables[name]), "confirmed", "the plan's env")
    if (space := variables.get("VLLM_CPU_KVCACHE_SPACE", "")).isdecimal() and len(space) < 7:
        given["kv_cache_memory_bytes"] = Given(int(space) * GIB, "confirmed", "VLLM_CPU_KVCACHE_SPACE in the plan")
    if "max_model_len" not in given and (expected := candidate.expect.get("engine.max_model_len")):
        given["max_model_len"] = Given(expected, "confirmed", "the plan's expect")
    return Arguments(given, command.complete)


def _in_its_wrapper(candidate: Candidate) -> dict[str, JsonValue]:
    """What a script or ssh hands the server. `env` or `settings` may say what a shell variable there stands for."""
    settings, inner = stated(candidate.settings, {}), server_options(unwrapped(candidate)).own
    return {name: value for name, value in inner.items() if not ("$" in str(value) and name in settings)}


def hidden_arguments(candidate: Candidate) -> str | None:
    """Why the server may be given more than the plan shows, and how to show it."""
    inner = unwrapped(candidate)
    if any(left_to_the_shell(inner)):
        return "a shell fills in some of the server's arguments: give its variables in the candidate's env"
    if inner.whole_command and not server_options(inner).is_engine and not candidate.settings:
        return "the plan does not show vLLM's own command line: give its arguments in the candidate's settings"
    return None


def as_started(plan: Arguments, requested: Sequence[Observed], run: str) -> Arguments:
    """A start's own arguments. Its log lists all that are not at their default."""
    logged = {
        key: Given(value, "measured", f"the log of run {short(run)}", sources_of(observed))
        for observed in requested
        for key, value in spread(observed.fact.name.removeprefix("requested."), observed.value)
        if key in plan.given or not plan.complete
    }
    return Arguments({**plan.given, **logged}, complete=plan.complete or bool(requested))


def filled_in(plan: Arguments, start: Arguments, of_start: Arguments, run: str) -> Arguments:
    """Where a plan has no command, what it says of neither candidate is taken to be the same in both."""
    if plan.complete:
        return plan
    told = {name.partition(".")[0] for name in (*plan.given, *of_start.given)}
    inherited = {
        name: Given(given.value, "assumed", f"as in run {short(run)}", given.sources)
        for name, given in start.given.items()
        if name.partition(".")[0] not in told and name != "kv_cache_memory_bytes"
    }
    return Arguments({**inherited, **plan.given}, complete=False)
