"""What a candidate's command says to its server: options under one name and with a typed value.

A script may run other programs beside the server, and their options are not the server's. The options of a frozen
`--config` file count as the command's.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import dropwhile, pairwise
from typing import Literal, NamedTuple

from pydantic import JsonValue

from ledger import strict_json
from ledger.plan import shell
from ledger.plan.engines import ENGINES, VLLM, Engine, engine_named
from ledger.plan.plan import Candidate

Options = dict[str, JsonValue]

# vLLM takes any unambiguous start of a flag, and itself suggests `--kv-cache-memory`.
_SHORTENED = (
    *("kv_cache_memory_bytes", "kv_cache_dtype", "gpu_memory_utilization", "max_model_len", "block_size"),
    *("tensor_parallel_size", "pipeline_parallel_size", "cpu_offload_gb", "enable_prefix_caching"),
    *("speculative_config", "mamba_ssm_cache_dtype", "num_gpu_blocks_override", "hf_overrides"),
)
_FLAG = re.compile(r"--?([A-Za-z][\w.+-]*)(?:=(.*))?", re.DOTALL)
_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,18})?)([kmgt])|([0-9]{1,18})([KMGT])")
_DEEPEST_KEY = 4
PLACEHOLDER = re.compile(r"\{(model|revision|port)\}")
NAMES_VLLM = re.compile(r"(?:^|/)vllm$|^vllm\.entrypoints\.")
# Other ways to start vLLM's engine than its servers: another module, an offline tool, its image.
_RUNS_VLLM = re.compile(
    r"\bvllm(?:\.entrypoints\.\S++(?! bench)| run-batch| bench (?:throughput|latency)|/vllm-openai)"
)

# It is sought in the joined words, so that it is also found in an argument such as that of `ssh HOST "..."`.
PORT = re.compile(r"""(?<!\S)--port[= ]["']?([0-9]+)\b""")
API_KEY = ("--api-key", "--api_key")
_NO_SETTING = frozenset((*API_KEY, "--hf-token", "--host", "--port"))

# Programs that start no server, even where they name one.
_CHORES = (
    *(".", ":", "[", "[[", "cd", "echo", "exit", "export", "for", "printf", "set", "source", "test", "trap", "true"),
    *("ulimit", "umask", "unset", "wait", "cat", "chmod", "cmake", "cp", "curl", "git", "grep", "kill", "killall"),
    *("ln", "ls", "make", "mkdir", "mv", "pgrep", "pip", "pip3", "pkill", "rm", "sleep", "tail", "tee", "which"),
    *("egrep", "logger", "ps", "nvidia-smi", "module", "conda activate", "micromamba activate", "uv pip"),
    *("docker kill", "docker login", "docker logs", "docker pull", "docker rm", "docker stop"),
)
_ONLY_ASKS = frozenset(("-h", "--help", "--version", "--list-devices"))


class Stated(NamedTuple):
    value: JsonValue
    key: Literal["settings", "command"]


class Server(NamedTuple):
    words: list[str]
    start: int
    """The words before this place are a launcher's, such as `uv run` or `numactl -N 0`."""
    is_engine: bool = True


class ServerOptions(NamedTuple):
    own: Options
    doubtful: Options
    """Those of a script in which any of several programs may be the server."""
    complete: bool
    """Whether `own` is seen to be all that the engine is given, with none that a shell or an unfrozen file adds."""
    final: Options
    """Those of `own` that nothing which a shell fills in comes after, and so none can be overridden."""
    is_engine: bool
    """As against a wrapper, which may keep an option for itself."""


def stated(settings: Options, command: Options, aliases: Mapping[str, str] = VLLM.aliases) -> dict[str, Stated]:
    """Where both give an option, the command outweighs the settings, because it is what runs."""
    return {
        **{name: Stated(value, "settings") for name, value in spread_all(settings, aliases).items()},
        **{name: Stated(value, "command") for name, value in spread_all(command, aliases).items()},
    }


def server_options(candidate: Candidate) -> ServerOptions:
    """`config` is among them only where the file that it names was not frozen."""
    aliases, possible = aliases_for(candidate.engine), possible_servers(candidate)
    if len(possible) == 1:
        is_given = "--config" in possible[0].words  # and not named inside a wrapper, whose other options outweigh it
        return _options_of(possible[0], candidate.config if is_given else None, aliases)
    doubtful = {key: each for server in possible for key, each in options_in(server.words, aliases).items()}
    return ServerOptions({}, doubtful, False, {}, False)


def possible_servers(candidate: Candidate) -> list[Server]:
    """One, unless any of several programs may be it. One that is not recognised, such as a wrapper, may be a server."""
    if servers := likeliest_servers(candidate):
        return servers[:1]
    programs = shell.programs(candidate.whole_command)
    possible = [words for words in programs if len(programs) == 1 or not is_chore(words)]
    possible = [words for words in possible if _RUNS_VLLM.search(" ".join(words))] or possible
    if len(possible) > 1:
        return [Server(words, 0, is_engine=False) for words in possible]
    words = possible[0] if possible else []
    named = next((at for at, word in enumerate(words) if NAMES_VLLM.search(word)), None)
    starts_engine = named is not None or bool(candidate.image and not candidate.entrypoint)
    start = (named or 0) if starts_engine or "serve" not in words else words.index("serve")  # after any launcher's
    return [Server(words, start, starts_engine)]


def left_to_the_shell(candidate: Candidate) -> Iterator[str]:
    """The server's words that may turn into any option. Not so its model, nor a value that `settings` gives."""
    aliases = aliases_for(candidate.engine)
    told = {"model", *spread_all(candidate.settings, aliases)}
    for server in possible_servers(candidate):
        words = server.words[server.start :]
        for at in _filled_in(words):
            word, before = words[at], words[at - 1] if at else ""
            flag = _FLAG.fullmatch(word) or _FLAG.fullmatch(before if "=" not in before else "")
            is_told = _usual_name(flag[1], aliases) in told if flag else before == "serve"
            if not is_told and candidate.env.get(word.strip("${}")) != "":
                yield word


def aliases_for(engine: str) -> dict[str, str]:
    """Every engine's. Where two use one name for different options, it has this engine's meaning."""
    tables = [each.aliases for each in (*reversed(ENGINES.values()), engine_named(engine))]
    return {alias: name for table in tables for alias, name in table.items()}


def size(text: str) -> int | None:
    """As vLLM reads a suffix: 32k is 32,000 and 32K is 32,768."""
    if not (found := _SIZE.fullmatch(text.strip())):
        return None
    if found[2]:
        return int(float(found[1]) * 1000 ** ("kmgt".index(found[2]) + 1))
    return int(found[3]) << 10 * ("KMGT".index(found[4]) + 1)


def _options_of(server: Server, config: Options | None, aliases: Mapping[str, str]) -> ServerOptions:
    words, start, is_engine = server
    after_filled = max(_filled_in(words), default=-1) + 1
    last = words[max(start, after_filled) :]
    if not is_engine:  # the -q of `srun -q debug ./serve.sh` is not vLLM's
        last = [word for word in last if not re.fullmatch(r"-\w", word)]
    own, final = options_in(words[start:], aliases), options_in(last, aliases)
    if config is not None:
        kept = spread_all(_not_overridden(config, words[start:], aliases), aliases)
        own, final = kept | own, final if after_filled else kept | final
        own.pop("config", None)
        final.pop("config", None)
    return ServerOptions(own, {}, is_engine and not after_filled and "config" not in own, final, is_engine)


def _not_overridden(config: Options, words: Sequence[str], aliases: Mapping[str, str]) -> Options:
    """The command outweighs the file, and one key of a JSON value replaces the file's whole value."""
    given = {_usual_name(name.partition(".")[0], aliases) for name, _ in _flags(words)}
    if any(word == "serve" and not following.startswith("-") for word, following in pairwise(words[:3])):
        given |= {"model", "model_path"}
    return {name: value for name, value in config.items() if _usual_name(name, aliases) not in given}


def servers_in(programs: Sequence[list[str]], engine: Engine) -> list[Server]:
    return [
        Server(words, at)
        for words in (*programs, *shell.substituted(programs))
        if not is_chore(words) and (at := _start_of_server(words, engine)) is not None
    ]


def likeliest_servers(candidate: Candidate) -> list[Server]:
    """In the script's order. Of several, those that have the plan's port or else its model."""
    servers = servers_in(shell.programs(candidate.whole_command), engine_named(candidate.engine))

    def likelihood(server: Server) -> tuple[bool, ...]:
        words = server.words
        ports = PORT.findall(" ".join(words))
        has_port = any("{port}" in word for word in words) or str(candidate.port) in ports
        has_model = any(word.rpartition("=")[2] in ("{model}", candidate.model) for word in words)
        return "--headless" not in words, has_port, has_model

    highest = max(map(likelihood, servers), default=None)
    return [server for server in servers if likelihood(server) == highest]


def _start_of_server(words: list[str], engine: Engine) -> int | None:
    """Neither `brew install llama-server` nor `vllm serve --help` starts one."""
    if words[-1:] == [engine.program] and not all(map(shell.BEFORE_A_PROGRAM.fullmatch, words[:-1])):
        words = words[:-1]
    for at, word in enumerate(words):
        for first, *rest in map(str.split, engine.servers):
            if f"/{word}".endswith(f"/{first}") and "=" not in word and words[at + 1 : at + 1 + len(rest)] == rest:
                return None if _ONLY_ASKS.intersection(words[at:]) else at
    return None


def _filled_in(words: Sequence[str]) -> Iterator[int]:
    """The places of the words that a shell fills in. An address or a credential is taken to add no option."""
    for at, (flag, word) in enumerate(pairwise(["", *words])):
        if ("$" in word or "`" in word) and _NO_SETTING.isdisjoint((flag, word.partition("=")[0])):
            yield at


def is_chore(words: Sequence[str]) -> bool:
    if not (rest := list(dropwhile(shell.BEFORE_A_PROGRAM.fullmatch, words))):
        return True
    program = rest[0].rpartition("/")[2]
    return program in _CHORES or " ".join([program, *rest[1:2]]) in _CHORES


def options_in(words: Sequence[str], aliases: Mapping[str, str] = VLLM.aliases) -> Options:
    return {key: each for name, value in _flags(words) for key, each in spread(name, value, aliases)}


def _flags(words: Sequence[str]) -> Iterator[tuple[str, JsonValue]]:
    for each, following in zip(words, [*words[1:], None], strict=False):
        if not (found := _FLAG.fullmatch(each)):
            continue
        if found[2] is not None:
            yield found[1], found[2]
        elif found[1].startswith(("no-", "no_")):
            yield found[1][3:], False
        else:
            yield found[1], True if following is None or _FLAG.fullmatch(following) else following


def spread_all(options: Options, aliases: Mapping[str, str]) -> Options:
    return {key: each for name, value in options.items() for key, each in spread(name, value, aliases)}


def spread(
    spelling: str, value: JsonValue, aliases: Mapping[str, str] = VLLM.aliases
) -> Iterator[tuple[str, JsonValue]]:
    """One name for each spelling of an argument, and one entry for each key of a JSON value."""
    name = _usual_name(spelling, aliases)
    if isinstance(value, str):
        value = typed(value)
    if isinstance(value, dict) and name.count(".") < _DEEPEST_KEY:
        for key, each in value.items():
            yield from spread(f"{name}.{key}", each, aliases)
    else:
        yield name, value[0] if isinstance(value, list) and len(value) == 1 else value


def _usual_name(spelling: str, aliases: Mapping[str, str]) -> str:
    head, dot, rest = spelling.lstrip("-").replace("-", "_").partition(".")
    longer = [name for name in _SHORTENED if len(head) >= 8 and name.startswith(head)]
    return aliases.get(head, longer[0] if len(longer) == 1 else head) + dot + rest


def typed(text: str) -> JsonValue:
    for read in (strict_json.loads, int, float):
        with suppress(ValueError):
            value: JsonValue = read(text)
            return value
    return size(text) or text
