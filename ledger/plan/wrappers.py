"""The engine's own command line, where a candidate starts it through a script file, ssh or `docker run`."""

import re
from collections.abc import Mapping, Sequence
from itertools import dropwhile, takewhile

from ledger.patterns import LazyPattern
from ledger.plan import shell
from ledger.plan.command_line import possible_servers, servers_in
from ledger.plan.engines import ENGINES, engine_named
from ledger.plan.plan import Candidate

OFFICIAL_IMAGE = LazyPattern(r"(?:[\w.:-]+/)*vllm/vllm-openai(?:-\w+)?(?::(?P<tag>[\w.-]+))?(?:@\S+)?")
_UNCONDITIONAL = LazyPattern(r"^(?:export |readonly )?([A-Za-z_]\w*)=", re.MULTILINE)
_CHANGES_ARGUMENTS = LazyPattern(r"\b(?:shift|function|set +--)(?!\w)|\w *\(\) *\{")
_MOST_WORDS = 1000
_LONGEST_VALUE = 4096


def server_in(script: str) -> list[str] | None:
    """The words of a shell script's only server, with the variables that can have one value alone filled in.

    They go into a candidate's id, and `verify --deep` derives them again: what a script gives here must not change.
    """
    programs = list(shell.split(script))
    servers = list(filter(starts_a_server, programs))
    if len(servers) != 1 or len(servers[0]) > _MOST_WORDS:
        return None
    used = {name for words in programs for word in words for name in shell.variables_in(word)}
    steady = {name for name in used.intersection(_UNCONDITIONAL.findall(script)) if _times_set(name, script) == 1}
    known: dict[str, str] = {}
    for words in takewhile(lambda words: words is not servers[0], programs):
        if words[0] in (".", "source") and not words[-1].endswith("/activate"):
            known.clear()
        for name, _, value in (word.partition("=") for word in words):
            if name in steady and not re.search(r"[$`]|^\(", value := shell.filled(value, known)[:_LONGEST_VALUE]):
                known[name] = value
    # What the script sets in other ways, and arguments that it rearranges, are not the plan's to fill in.
    unknown = {name: "$?" for word in servers[0] for name in shell.variables_in(word) if _times_set(name, script)}
    words = _with_variables(servers[0], unknown | known)
    return [re.sub(r"\$\{?[0-9@*]\}?", "$?", word) for word in words] if _CHANGES_ARGUMENTS.search(script) else words


def starts_a_server(words: list[str]) -> bool:
    servers = (server.words for engine in ENGINES.values() for server in servers_in([words], engine))
    return words in servers or _after_image(words) is not None


def unwrapped(candidate: Candidate) -> Candidate:
    """The same candidate with the server alone for its command, as far as the plan and its frozen files show it."""
    server, *others = possible_servers(candidate)
    if others or not server.words:
        return candidate
    is_script = shell.programs(candidate.whole_command) != [candidate.whole_command]
    words = _with_variables(server.words, candidate.env) if is_script else server.words
    if not server.is_engine:
        words = _inside(words, candidate)
    words = _after_image(words) or words
    return candidate if words == server.words else candidate.with_command(words)


def wrapper_at(words: Sequence[str]) -> int | None:
    """The place of the shell script that these words run, after any launcher such as `srun -c 16` or `bash`."""
    found = (at for at, word in enumerate(words) if word.endswith(shell.SCRIPT_ENDINGS))
    return next((at for at in found if not re.search("[=:]", words[at])), None)


def _inside(words: list[str], candidate: Candidate) -> list[str]:
    handed_on = servers_in(list(shell.split(words[-1])), engine_named(candidate.engine))
    if len(handed_on) == 1:
        return handed_on[0].words
    if (at := wrapper_at(words)) is None:
        return words
    if inner := next((file.server for file in candidate.files.values() if file.server), None):
        is_handed_all = not any(shell.ASSIGNMENT.fullmatch(word) or word in ("docker", "ssh") for word in words[:at])
        return shell.with_arguments(words[at:], _with_variables(inner, candidate.env if is_handed_all else {}))
    return words[at:]


def _after_image(words: Sequence[str]) -> list[str] | None:
    """vLLM's image starts its server with the words that follow."""
    rest = list(dropwhile(lambda word: not OFFICIAL_IMAGE.fullmatch(word), words))
    is_run = "run" in words[: len(words) - len(rest)] and not any(word.startswith("--entrypoint") for word in words)
    return [rest[0], "vllm", "serve", *rest[1:]] if rest and is_run and "serve" not in rest else None


def _with_variables(words: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    """A variable that holds several options is split, as a shell splits it."""
    filled = ((word, shell.filled(word, variables)) for word in words)
    return [part for word, now in filled for part in (now.split() if word[:1] + now[:1] == "$-" else [now])]


def _times_set(name: str, script: str) -> int:
    return len(re.findall(rf"(?<![\w$-]){name}(?:\+?=|:=| +in\b)|\bread\b.*\b{name}\b", script))
