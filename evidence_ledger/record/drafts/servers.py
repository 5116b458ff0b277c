"""A candidate for a server that is to be started: its engine, its model and its port."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from collectors.live.servers.launch_command import own_port
from collectors.plans import named_files
from evidence_ledger.record.drafts import checks, credentials
from evidence_ledger.record.drafts.draft import Draft, Table, as_name
from ledger.errors import InputError
from ledger.plan import shell
from ledger.plan.command_line import NAMES_VLLM, Options, possible_servers, server_options, servers_in
from ledger.plan.engines import ENGINES
from ledger.plan.plan import Candidate
from ledger.plan.wrappers import OFFICIAL_IMAGE, unwrapped

_NAMES_THE_MODEL = ("--model", "--model-path", "-m", "-hf", "--hf-repo")
_FIRST_KEYS = ("engine", "model", "image", "entrypoint", "command")
_OTHER_ENGINES = {
    "Ollama": "ollama",
    "TensorRT-LLM": "trtllm-serve|tensorrt-llm/release",
    "TGI": "text-generation-(?:launcher|inference)",
    "LMDeploy": "lmdeploy",
}


class Folders(NamedTuple):
    source: Path
    """Where the user's relative paths start."""
    plan: Path

    def rebased(self, path: str) -> str:
        """A plan's paths start at its own folder."""
        if path.startswith("~") or Path(path).is_absolute() or self.source.resolve() == self.plan.resolve():
            return path
        relative = os.path.relpath(self.source.resolve() / path, self.plan.resolve())
        return relative if relative.startswith(".") else f"./{relative}"


class Found(NamedTuple):
    engine: str
    inner: Candidate
    """With the server alone for its command, where a script or a wrapper was seen through."""
    is_known: bool


def find(table: Table, folder: Path) -> Found:
    """A program that is not recognised is taken for vLLM."""
    found = []
    for name, engine in ENGINES.items():
        try:
            candidate = Candidate.model_validate({**table, "engine": name, "model": "-"})
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{fault['loc'][0]}: {fault['msg'].lower()}") from None
        files = named_files.read(candidate, folder.absolute()).files
        inner = unwrapped(candidate.with_files({path: file.frozen for path, file in files.items()}))
        found.append(Found(name, inner, bool(servers_in(shell.programs(inner.whole_command), engine))))
    image = "" if table.get("entrypoint") else table.get("image", "")
    by_image = found[0]._replace(is_known=bool(OFFICIAL_IMAGE.fullmatch(image)))
    if re.search(r"llama\.cpp:server", image):
        by_image = found[-1]._replace(is_known=True)
    return next((each for each in found if each.is_known), by_image)


def add_all(draft: Draft, tables: Mapping[str, Table], folders: Folders) -> None:
    """Each table has a candidate's keys but `model`, with the command as the user has it."""
    options = {name: _add(draft, name, dict(table), folders) for name, table in tables.items()}
    if not all(map(checks.only_pools, options.values())):
        for name in [name for name, each in options.items() if checks.only_pools(each)]:
            draft.left_out.append(
                f"{name}, a pooling model, which cannot share the others' checks; give it its own plan"
            )
            del options[name], draft.candidates[name]
    checks.add_live(draft, list(options.values()))
    model = next(iter(draft.candidates.values()))["model"]
    draft.name = as_name(Path(model).name.removesuffix(".gguf").lower(), "server")


def _add(draft: Draft, name: str, table: Table, folders: Folders) -> Options:
    if not table.get("image"):
        table["command"] = _rebased(table["command"], folders)
    engine, inner, is_known = find(table, folders.plan)
    if not is_known:
        _refuse_another_engine(table)
        draft.notes.append(
            f"{name or 'the server'} is not recognised, and is taken for vLLM; if it is not, set `engine`"
        )
    model = _model(inner, is_known)
    table |= {"engine": engine, "model": model}
    credentials.take_out(table, draft)
    words = table.get("command", [])
    is_direct = is_known and _ends_in_the_server(table, inner)
    if is_direct and table.get("image"):
        words = _without_port(words)
        table.pop("port", None)
    if is_direct and not any(word.partition("=")[0] == "--port" for word in (*table.get("entrypoint", []), *words)):
        words = [*words, "--port", "{port}"]
    elif not is_direct and (port := own_port(inner)) and "{port}" not in words:
        table["port"] = int(port)
    table["command"] = [
        word.removesuffix(model) + "{model}" if at and re.fullmatch(rf"(--[\w-]+=)?{re.escape(model)}", word) else word
        for at, word in enumerate(words, bool(table.get("image")))
    ]
    kept = {key: value for key, value in table.items() if value and (key, value) != ("engine", "vllm")}
    draft.candidates[name] = {key: kept[key] for key in (*_FIRST_KEYS, *kept) if key in kept}
    return server_options(inner).own


def _refuse_another_engine(table: Table) -> None:
    words = [*filter(None, [table.get("image")]), *table.get("entrypoint", []), *table.get("command", [])]
    for word in takewhile(lambda each: not each.startswith("-"), words[:2]):
        for engine, pattern in _OTHER_ENGINES.items():
            if re.fullmatch(rf"(?:.*/)?(?:{pattern})(?:[:@].*)?", word):
                raise InputError(f"that starts {engine}, and only vLLM, SGLang and llama.cpp can be qualified")


def _ends_in_the_server(table: Table, inner: Candidate) -> bool:
    """Whether a word that is added to the command reaches the engine, and our port is the one that it listens on."""
    words = [*table.get("entrypoint", []), *table.get("command", [])]
    is_elsewhere = any(re.fullmatch(r"(?:.*/)?(?:ssh|kubectl|docker|podman)", word) for word in words)
    is_inside = bool(inner.files) and any(file.server for file in inner.files.values())
    return shell.programs(words) == [words] and not is_elsewhere and not is_inside


def _without_port(words: Sequence[str]) -> list[str]:
    """A container's server has the same port inside and outside, and the user's may be taken here."""
    pairs = pairwise(["", *words])
    return [word for before, word in pairs if before != "--port" and word.partition("=")[0] != "--port"]


def _model(inner: Candidate, is_known: bool) -> str:
    server = possible_servers(inner)[0]
    words = server.words[server.start :]
    if not is_known and words[1:] and NAMES_VLLM.search(words[0]):
        raise InputError("that command starts no server: give the `vllm serve` line")
    flags = _NAMES_THE_MODEL if inner.engine == "llama.cpp" else _NAMES_THE_MODEL[:2]
    split = [part for word in words for part in (word.split("=", 1) if word.startswith("-") else [word])]
    named = [word for flag, word in pairwise(split) if flag.replace("_", "-") in flags]
    configured = [str(value) for value in map((inner.config or {}).get, ("model", "model_path")) if value]
    if inner.engine == "llama.cpp":
        configured += filter(None, map(inner.env.get, ("LLAMA_ARG_MODEL", "LLAMA_ARG_HF_REPO")))
    first, later = [], []
    if "serve" in split[:2] or (OFFICIAL_IMAGE.fullmatch(inner.image or "") and not inner.entrypoint):
        rest = split[split.index("serve") + 1 :] if "serve" in split[:2] else split
        first = [word for word in rest[:1] if not word.startswith("-")]
        later = [word for before, word in pairwise(rest) if not (before.startswith("-") or word.startswith("-"))]
    model = next(iter([*first, *reversed(named), *configured, *(later if len(later) == 1 else ())]), "")
    if not model or re.search(r"[$`]|\{\w+\}", model):
        raise InputError(
            "cannot tell which model the command serves: write its name right after `serve`, or after --model"
        )
    return model


def _rebased(words: Sequence[str], folders: Folders) -> list[str]:
    def rebased(before: str, word: str) -> str:
        flag, equals, path = word.partition("=") if word.startswith("-") else ("", "", word)
        is_path = re.search(r"[./]", path) or (flag or before) in ("serve", *_NAMES_THE_MODEL[:2])
        is_there = is_path and (before or "/" in path) and os.path.lexists(folders.source / path)
        return flag + equals + folders.rebased(path) if is_there and path else word

    return [rebased(before, word) for before, word in pairwise(["", *words])]
