"""The paths that a candidate gives its server to read, and where they lie on this machine.

Any word may be one. A word is passed over where its option's name shows that the file is written, or holds a key.
"""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import dropwhile, pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pydantic import JsonValue

from collectors.privacy.credentials import is_secret_name, secret_variables
from ledger.errors import InputError
from ledger.plan import shell
from ledger.plan.command_line import is_chore, possible_servers, typed
from ledger.plan.containers import Volume, parse_volume
from ledger.plan.engines import engine_named
from ledger.plan.plan import Candidate
from ledger.plan.wrappers import starts_a_server, wrapper_at

_WRITTEN = re.compile(
    r"(?:^|_)(?:o|out|output|outfile|log|logfile|pid|pidfile|save|dump|trace|report|results?|stats)(?:_|$)"
)
_SETS_UP = re.compile(r"config|conf$|cfg|template")
_KEY_OPTION = re.compile(r"(?:^|_)(?:ssl|tls|keys?|keyfile|certs?|certfile|identity|token|secrets?|password)(?:_|$)")
_READS_OPERANDS = (".", "source", "cat")
_WRITES_LAST_OPERAND = ("cp", "ln", "mv", "tee", "touch")
_ON_ANOTHER_MACHINE = re.compile(r"(?:.*/)?(?:ssh|kubectl|oc|(?:docker|podman) exec)")
_STARTS_A_CONTAINER = re.compile(r"(?:.*/)?(?:docker|podman|nerdctl) run")
_COMPOSES = re.compile(r"(?:.*/)?(?:docker|podman)[ -]compose")
_OWN_FOLDER = re.compile(r"""\$\(dirname "?\$(?:0|\{0\}|\{BASH_SOURCE(?:\[0\])?\})"?\)""")


class NamedPath(NamedTuple):
    path: str
    """As the recipe keeps it: as it was written, from the folder in which the command starts."""
    local: Path | None
    """None where it does not lead to this machine."""
    place: "Place"
    """Where the paths in the file lead from."""
    is_config: bool = False
    is_env_file: bool = False
    is_wrapper: bool = False
    """The shell script that the command runs in place of the engine."""


@dataclass(frozen=True)
class Place:
    """Where a program runs."""

    folder: Path | None
    """The plan's, if it is known."""
    variables: Mapping[str, str] = field(default_factory=dict)
    working: str = "."
    mounts: Sequence[Volume] | None = None
    """None outside a container, and empty on another machine."""

    def named(self, word: str) -> NamedPath:
        text = shell.expanded(word, {"HOME": "~", "PWD": ".", **self.variables})
        path = posixpath.normpath(text if text.startswith("~") else posixpath.join(self.working, text))
        return NamedPath(path, self._local(path), self)

    def _local(self, path: str) -> Path | None:
        if self.mounts is None:
            local = (self.folder or Path()) / os.path.expanduser(path)  # noqa: PTH111 (Path's raises for ~unknown)
            return local if local.is_absolute() else None
        mounts = sorted(self.mounts, key=lambda mount: -len(mount.target))
        if path.startswith("/"):
            holder = next((mount for mount in mounts if PurePosixPath(path).is_relative_to(mount.target)), None)
            if holder and isinstance(holder.source, Path):
                return holder.source / PurePosixPath(path).relative_to(holder.target)
            return None
        # Only the image knows its working directory, so the path must lead to a file through just one mount.
        sources = [(mount.source, mount.target) for mount in mounts if isinstance(mount.source, Path)]
        choices = {source if target.endswith(f"/{path}") else source / path for source, target in sources}
        found = [each for each in choices if os.path.isfile(each)]  # noqa: PTH113 (Path's raises for a long name)
        return found[0] if len(found) == 1 else None

    def inside(self, volumes: Sequence[str], working: str = ".") -> "Place":
        mounts = []
        for text in volumes:
            with suppress(InputError):
                source, colon, rest = text.partition(":")
                if (local := self.named(source).local) and (source[:1] in "~.$" or "/" in source):
                    mounts.append(parse_volume(f"{local}{colon}{rest}", local))
                else:  # one of the engine's own volumes, which still hides what is mounted above it
                    mounts.append(parse_volume(f"volume{colon}{rest}", Path()))
        return replace(self, working=working, mounts=mounts)


def paths_of(candidate: Candidate, folder: Path | None) -> Iterator[NamedPath]:
    """Its server's `--config` comes before any other mention of that file."""
    if not (candidate.command or candidate.image):
        return
    host = Place(folder, candidate.env)
    place = host.inside(candidate.volumes) if candidate.image else host
    servers = possible_servers(candidate)

    def filled(words: Sequence[str]) -> list[str]:
        return [word.replace("{model}", candidate.model) for word in words]

    server = filled(servers[0].words) if len(servers) == 1 else []
    at = None if servers[0].is_engine else wrapper_at(server)
    reads_config = engine_named(candidate.engine).reads_config
    command = filled(candidate.whole_command)
    named = _in_command(
        command, place, lambda words: reads_config and words == server, server[at] if at is not None else None
    )
    yield from sorted(named, key=lambda each: not each.is_config)
    keys = secret_variables(command)
    yield from in_options({name: value for name, value in candidate.env.items() if name not in keys}, place)
    yield from (host.named(path)._replace(is_env_file=True) for path in candidate.env_file)
    yield from _mounted_files(place)


def in_script(script: str, named: NamedPath, reads_config: bool) -> list[NamedPath]:
    """`reads_config` where it starts the candidate's server, and that reads a `--config`."""
    own_folder = posixpath.relpath(posixpath.dirname(named.path) or ".", named.place.working)
    if named.path.startswith(("/", "~")):
        own_folder = posixpath.dirname(named.path)
    command = ["sh", "-c", _OWN_FOLDER.sub(lambda _: own_folder, script) + "\n"]
    found = _in_command(command, named.place, lambda words: reads_config and starts_a_server(words))
    return sorted(found, key=lambda each: not each.is_config)


def in_options(options: Mapping[str, JsonValue], place: Place) -> Iterator[NamedPath]:
    for name, value in options.items():
        yield from map(place.named, _texts(name, value))


def _in_command(
    command: Sequence[str], place: Place, is_server: Callable[[list[str]], bool], wrapper: str | None = None
) -> Iterator[NamedPath]:
    """What the script itself writes is made anew at each start, from the files and words that are frozen."""
    redirections, keys = shell.redirections(command), secret_variables(command)
    written = {target for sign, target in redirections if ">" in sign}
    for words in shell.programs(command):
        place = replace(place, variables=shell.assigned(words, place.variables))
        program, *operands = list(dropwhile(shell.BEFORE_A_PROGRAM.fullmatch, words)) or [""]
        if program in ("cd", "pushd") and operands:
            place = replace(place, working=place.named(operands[-1]).path)
            continue
        if program in _WRITES_LAST_OPERAND:
            written.update(operands[-1:])
        public = [word for word in words if word.partition("=")[0] not in keys]
        if is_chore(words) and program not in (*_READS_OPERANDS, "cp", "ln"):
            public = [word for word in public if shell.ASSIGNMENT.fullmatch(word)]
        outputs = {place.named(each).path for each in written}
        for named in _in_program(public, place, is_server(words)):
            if named.path not in outputs:
                yield named._replace(is_wrapper=bool(wrapper) and named.path == named.place.named(wrapper or "").path)
            elif named.is_config:
                yield named._replace(local=None)
    yield from (place.named(target) for sign, target in redirections if sign == "<" and target not in written)


def _in_program(words: Sequence[str], outer: Place, is_server: bool) -> Iterator[NamedPath]:
    pairs = [_option_and_value(before, word) for before, word in pairwise(["", *words])]
    launchers = [*words, *map(" ".join, pairwise(words))]
    place = outer
    if any(map(_ON_ANOTHER_MACHINE.fullmatch, launchers)):
        place = replace(outer, mounts=[])
    elif any(map(_STARTS_A_CONTAINER.fullmatch, launchers)):
        volumes = [_as_volume(value) for name, value in pairs if name in ("-v", "--volume", "--mount")]
        place = outer.inside(volumes, next((value for name, value in pairs if name in ("-w", "--workdir")), "."))
        yield from _mounted_files(place)
    elif any(map(_COMPOSES.fullmatch, launchers)) and not any(name in ("-f", "--file") for name, _ in pairs):
        usual = map(place.named, ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml", ".env"))
        yield from (each for each in usual if each.local and each.local.is_file())
    for word, (name, value) in zip(words, pairs, strict=True):
        if is_server and name == "--config" and word == value and value:  # the engines pass over `--config=FILE`
            yield place.named(value)._replace(is_config=True)
        elif name not in ("-v", "--volume", "--mount") or place is outer:
            for text in _texts(name, value):
                yield outer.named(text)._replace(is_env_file=True) if name == "--env-file" else place.named(text)
                for inner in shell.substituted([[text]]):
                    yield from _in_program(inner[1:], outer, is_server=False)


def _option_and_value(before: str, word: str) -> tuple[str, str]:
    if found := re.fullmatch(r"([\w.-]+)=(.*)", word, re.DOTALL):
        return found[1], found[2]
    if word.startswith("-"):
        return word, ""
    return before if before.startswith("-") and "=" not in before else "", word


def _texts(option: str, value: JsonValue) -> Iterator[str]:
    """Those in an option's value that may be the path of an input."""
    name = re.sub(r"[-.]", "_", option.lower())
    is_written = _WRITTEN.search(name) and not _SETS_UP.search(name) and not str(value).endswith((".py", ".sh"))
    if is_written or is_secret_name(option) or _KEY_OPTION.search(name):
        return
    if isinstance(value, str) and value.startswith(("{", "[")):
        value = typed(value)
    if isinstance(value, dict):
        yield from (text for key, each in value.items() for text in _texts(key, each))
    elif isinstance(value, list):
        yield from (text for each in value for text in _texts(option, each))
    elif isinstance(value, str) and value and value.isprintable() and "://" not in value:
        yield value


def _as_volume(text: str) -> str:
    """`--mount type=bind,source=A,target=B` is `A:B`."""
    parts = dict(part.partition("=")[::2] for part in text.split(","))
    source, target = parts.get("source") or parts.get("src"), parts.get("target") or parts.get("dst")
    return f"{source}:{target or parts.get('destination')}" if source else text


def _mounted_files(place: Place) -> Iterator[NamedPath]:
    """A file that is mounted by itself, such as a patched module, changes what runs although no word names it."""
    for source, target, _ in place.mounts or ():
        if isinstance(source, Path) and source.parent != Path("/etc"):
            yield NamedPath(posixpath.normpath(target), source, place)
