"""What takes the place of a command or an image that a plan does not give."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pydantic import JsonValue

from ledger.errors import InputError
from ledger.events.facts import MASK
from ledger.events.unread_arguments import unread_arguments
from ledger.model import digest_of
from ledger.plan.command_line import possible_servers, spread
from ledger.plan.engines import VLLM, engine_named
from ledger.plan.hub_names import hub_identity
from ledger.plan.plan import Candidate
from ledger.wording import first_few
from projections.exports.variables import script_at
from projections.judge.identity.defaults import is_default
from projections.judge.run_view import RunView

FOLDER_IN_IMAGE = "/recipe"

_SERVER_MODULE = "vllm.entrypoints.openai.api_server"
_CPU_IMAGE, _FIRST_CPU_IMAGE = "vllm/vllm-openai-cpu", (0, 19)
_NO_OPTION = ("model", "model_tag", "port", "config", "subparser")  # a config file's options are listed themselves
_TAKE_A_JSON_LIST = ("allowed_origins", "allowed_methods", "allowed_headers")
_RELEASE = re.compile(r"v?(\d+\.\d+\.\d+(?:\.post\d+)?)(\+cpu|\+cu\d+)?")
_PATH = re.compile(r"(?:[\w.-]+=)?((?:/|\.\.?/|~/).*)", re.DOTALL)
_NOT_NVIDIA = re.compile(r"AMD|Instinct|Radeon|\bMI\d|Intel|Gaudi", re.IGNORECASE)


def seen(views: Sequence[RunView], fact: str) -> str | None:
    """What the runs agree on."""
    values = {str(value) for view in views if (value := view.value(fact)) is not None}
    return values.pop() if len(values) == 1 else None


def with_command(candidate: Candidate, views: Sequence[RunView], notes: list[str]) -> Candidate:
    """Only vLLM's log tells the arguments that were given from those that the engine worked out."""
    if not engine_named(candidate.engine).has_vllm_arguments:
        raise InputError(f"it has no `command`, and one can be built only for {VLLM.title}; add it to the plan")
    declared = {next(spread(name, None))[0]: value for name, value in candidate.settings.items()}
    logged = _logged(views, {name.partition(".")[0] for name in declared})
    options = {
        name: value
        for name, value in declared.items()
        if name.partition(".")[0] not in (logged or {})
        and not (value is False and (logged is not None or is_default(name, value) or name.startswith("disable_")))
    }
    options |= logged or {}
    if candidate.revision:
        options["revision"] = candidate.revision
    notes.append(
        "The plan has no command. This one is built from its settings "
        + (
            "alone, since no run that passed identity lists the arguments."
            if logged is None
            else "and the arguments in its log."
        )
        + " The server's environment, and any key that it had, are not known."
    )
    flags = [word for name in sorted(options) if name not in _NO_OPTION for word in _flag(name, options[name])]
    key = {"VLLM_API_KEY": MASK} if candidate.api_key_env and "api_key" not in options else {}
    command = ["vllm", "serve", "{model}", "--port", "{port}", *flags]
    return candidate.model_copy(update={"command": command, "env": key | candidate.env})


def _logged(views: Sequence[RunView], declared: set[str]) -> dict[str, JsonValue] | None:
    lists = {}
    for log in (view.run.evidence["log"].body for view in views if "log" in view.run.evidence):
        if (unread := unread_arguments(log)) is None or any(log.file.object in view.run.erased for view in views):
            continue
        given = {name[10:]: fact.value for name, fact in log.by_name.items() if name.startswith("requested.")}
        if given.get("uvicorn_log_level") == "info":  # a default
            raise InputError("its log is of an old vLLM, which lists the defaults too; add `command` to the plan")
        if lost := sorted(unread - declared):
            raise InputError(f"its log gives no plain value for {first_few(lost, 5)}; add `command` to the plan")
        given = {name: value for name, value in given.items() if name not in _NO_OPTION}
        lists[digest_of({name: value for name, value in given.items() if name != "host"})] = given
    if len(lists) > 1:
        raise InputError("its runs were started with different arguments; add `command` to the plan")
    return next(iter(lists.values()), None)


def _flag(name: str, value: JsonValue) -> Iterator[str]:
    head, dot, rest = name.partition(".")
    flag = head.replace("_", "-") + dot + rest
    if isinstance(value, bool) and not dot:
        yield f"--{flag}" if value else f"--no-{flag}"
    elif isinstance(value, list) and name == "middleware":
        yield from (word for each in value for word in _flag(name, each))
    elif isinstance(value, str) and value.startswith("-"):
        yield f"--{flag}={value}"
    elif value not in (None, []):
        values = value if isinstance(value, list) and not dot and name not in _TAKE_A_JSON_LIST else [value]
        yield f"--{flag}"
        yield from (each if isinstance(each, str) else json.dumps(each, sort_keys=True) for each in values)


def config_credentials(candidate: Candidate) -> list[str]:
    """The masked options of its `--config` file as flags, which outweigh the file."""
    masked = {name: value for name, value in sorted((candidate.config or {}).items()) if MASK in json.dumps(value)}
    given = {word.partition("=")[0].replace("_", "-") for word in candidate.whole_command}
    flags = ([*_flag(name, value)] for name, value in masked.items())
    return [word for words in flags if words[0] not in given for word in words]


def _refusal(reason: str) -> InputError:
    return InputError(f"it has no `image`, and {reason}; use --format command, or add an image to the plan")


def _official_image(candidate: Candidate, views: Sequence[RunView]) -> str:
    version = seen(views, "engine.version") or candidate.engine_version
    if not (release := _RELEASE.fullmatch(version or "")):
        unknown = "no run that passed identity shows vLLM's version"
        raise _refusal(f"vLLM {version} is no release with an image" if version else unknown)
    gpu = candidate.hardware.gpu or seen(views, "gpu.model") or seen(views, "engine.gpu_model") or ""
    device = "cpu" if release[2] == "+cpu" else seen(views, "engine.device") or (gpu and "cuda")
    if device == "cuda" and not _NOT_NVIDIA.search(gpu):
        return f"vllm/vllm-openai:v{release[1]}"
    if device != "cpu":
        raise _refusal("nothing shows that it ran on an NVIDIA GPU or a CPU")
    if tuple(map(int, release[1].split(".")[:2])) < _FIRST_CPU_IMAGE:
        raise _refusal(f"no image of vLLM {version} for a CPU is known")
    return f"{_CPU_IMAGE}:v{release[1]}"


def in_official_image(candidate: Candidate, views: Sequence[RunView], notes: list[str]) -> Candidate:
    server, *others = possible_servers(candidate)
    words = server.words[server.start :]
    is_module = words[:1] == [_SERVER_MODULE]
    is_vllm = engine_named(candidate.engine) is VLLM and server.is_engine and (is_module or words[1:2] == ["serve"])
    if others or not is_vllm or script_at(candidate.command) is not None:
        raise _refusal("vLLM's own can only stand in for a plain `vllm serve`")
    image = _official_image(candidate, views)
    paths = [
        found[1]
        for before, word in zip(["", *words], words, strict=False)
        if (found := _PATH.fullmatch(word)) and before and "root-path" not in before + word
    ]
    if hub_identity(candidate.model) != (candidate.model, None):
        paths.insert(0, candidate.model)
    if unseen := [path for path in paths if path not in candidate.files]:
        raise _refusal(f"a container would not see {unseen[0]}")

    notes.append(f"This container is not what was tested: the server ran outside it, and {image} stands in.")
    local = [name for name, value in candidate.env.items() if _PATH.match(value) and value not in candidate.files]
    launcher = [] if server.words[: server.start][1:] == ["-m"] else server.words[: server.start]
    if left_out := [*launcher, *local]:
        notes.append(f"Left out, as they belong to the machine that ran it: {' '.join(left_out).replace(MASK, '...')}")
    mounts = [f"{PurePosixPath(path)}:{PurePosixPath(FOLDER_IN_IMAGE, path)}:ro" for path in sorted(candidate.files)]
    container = {
        "image": image,
        "entrypoint": ["python3", "-m", _SERVER_MODULE] if is_module else ["vllm", "serve"],
        "command": [*_without_host(words[1 if is_module else 2 :]), "--host", "0.0.0.0"],
        "env": {name: value for name, value in candidate.env.items() if name not in local},
        "gpus": [] if image.startswith(_CPU_IMAGE) else candidate.gpus or "all",
        "ipc": "host",
        "volumes": [
            "~/.cache/huggingface:/root/.cache/huggingface",
            *(mount if mount.startswith("/") else f"./{mount}" for mount in mounts),
        ],
    }
    return candidate.model_copy(update=container)


def _without_host(words: Sequence[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if "--host" not in (before, word.partition("=")[0])]
