"""A recipe as a live run starts it, with what its user must know and fill in. A script and a Compose file spell it."""

import hashlib
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from ledger.errors import InputError, prefixed
from ledger.events.facts import MASK
from ledger.events.locator import COMMIT, Locator, declared_revision
from ledger.plan import shell
from ledger.plan.command_line import PLACEHOLDER, possible_servers, server_options
from ledger.plan.containers import LOOPBACK, VOLUME_NAME, Port, parse_port
from ledger.plan.engines import engine_named
from ledger.plan.plan import Candidate
from ledger.plan.server_address import port_in
from ledger.plan.wrappers import OFFICIAL_IMAGE, wrapper_at
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from projections.exports import stand_ins
from projections.exports.variables import Credentials, optional, script_at, unused
from projections.judge.run_view import RunView
from projections.judge.verdicts import Assessment
from projections.pins import pins_for

_SEAL = b"# Written by `evidence export`, which replaces this file only while it is unedited: "


@dataclass(frozen=True)
class Launch:
    candidate: Candidate
    """With any stand-in for a command or an image, and the image pinned."""
    entrypoint: list[str]
    command: list[str]
    environment: dict[str, str]
    port: int
    """On the host, by default."""
    inner_port: str
    published: list[str]
    """As `docker run --publish` takes them, with the server's own first."""
    folder: str | None
    """Where it works in its container, if that is not up to the image."""
    masked_files: list[str]
    """Those that the ledger gives back with a mask for which no variable stands."""
    notes: list[str]
    warnings: list[str]

    @property
    def volumes(self) -> list[tuple[str, str]]:
        """The source and the rest of each. A source is a volume's name, or starts with `/`, `./` or `~`."""
        parts = (volume.partition(":") for volume in self.candidate.volumes)
        return [(source if is_named(source) else local(source), rest) for source, _, rest in parts]


def is_named(source: str) -> bool:
    return bool(VOLUME_NAME.fullmatch(source))


def local(path: str) -> str:
    return path if path.startswith(("/", "./", "~")) else f"./{path}"


def launch_of(
    history: History, judged: Assessment, *, contained: bool, variable: str = "PORT", taken: Collection[int] = ()
) -> Launch:
    """`variable` overrides its port, which is none of those `taken`."""
    with prefixed(f"cannot export {judged.entry.label}: "):
        return _launch(history, judged, contained, variable, taken)


def _launch(history: History, judged: Assessment, contained: bool, variable: str, taken: Collection[int]) -> Launch:
    entry, candidate = judged.entry, judged.entry.candidate
    views = [identity.view for identity in judged.identities if identity.passed]
    warnings = []
    if judged.verdict != "qualified":
        warnings.append(f"It is {judged.verdict}, not qualified: see `evidence gates {entry.label}`.")
    if candidate.image:
        candidate = _pinned(history, entry, views, warnings)
    elif not candidate.command:
        candidate = stand_ins.with_command(candidate, views, warnings)
    elif candidate.api_key_env == "VLLM_API_KEY":  # it was inherited, and without it the server would be open to all
        candidate = candidate.model_copy(update={"env": {"VLLM_API_KEY": MASK} | candidate.env})
    if contained and not candidate.image:
        candidate = stand_ins.in_official_image(candidate, views, warnings)
    _check(candidate)

    own = _own_port(candidate)
    port = next(each for each in range(own, own + len(taken) + 1) if each not in taken)
    variable = unused(variable, candidate.env)
    words, is_direct = _with_port(candidate, own), _is_direct(candidate)
    is_movable = any("{port}" in word for word in words)
    is_published = bool(candidate.image) and candidate.network != "host"
    if port != own and not (is_movable or is_published):
        raise InputError(f"another service has port {own} on the host's network; export them one by one")
    outer = optional(variable, port)
    values = {"model": candidate.model, "revision": candidate.revision or "", "port": outer}
    words = [PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in words]
    is_overridden = is_direct and "--config" in words
    credentials = Credentials(_environment(candidate))
    words = credentials.in_words([*words, *(stand_ins.config_credentials(candidate) if is_overridden else ())])
    inner = outer if is_movable else str(own)

    notes = [f"{entry.label}: {judged.verdict}. Its id is {entry.candidate.id}.", *_not_fixed(entry, views)]
    if credentials.names:
        notes.append(f"Set these to its credentials: {', '.join(credentials.names)}.")
    if is_movable or is_published:
        notes.append(f"Its port is {port}, unless you set {variable}.")
    notes += _files(history, entry, candidate)
    masked = [
        _on_the_host(candidate, path)
        for path, file in sorted(entry.revision.body.files.get(entry.name, {}).items())
        if file.masked_lines and not (is_overridden and candidate.files[path].options is not None)
    ]
    warnings += [f"The ledger's copy of {path} lacks its credentials: write them in, or use yours." for path in masked]
    published = _published(candidate, own, f"{outer}:{inner}") if is_published else []
    split = len(candidate.entrypoint)
    return Launch(
        candidate=candidate,
        entrypoint=words[:split],
        command=words[split:],
        environment=credentials.environment,
        port=port,
        inner_port=inner,
        published=published,
        folder=stand_ins.FOLDER_IN_IMAGE if contained and candidate.files and not entry.candidate.image else None,
        masked_files=masked,
        notes=notes,
        warnings=warnings,
    )


def _check(candidate: Candidate) -> None:
    given = candidate.stored()
    if "\0" in "".join([candidate.model, candidate.revision or "", *candidate.whole_command, *candidate.env.values()]):
        raise InputError("it holds a NUL character, which no argument can; take that out of the plan")
    for key in ("image", "volumes", "env_file", "devices", "security_opt"):
        if MASK in str(given.get(key)):
            raise InputError(f"its `{key}` holds a credential; move that to `env`")
    if path := next((each for each in (*candidate.volumes, *candidate.env_file) if re.match("~[^/:]", each)), None):
        raise InputError(f"{path} starts at another user's home; write its whole path in the plan")


def _pinned(history: History, entry: PlannedCandidate, views: Sequence[RunView], warnings: list[str]) -> Candidate:
    """An image that was never pushed has only its id, by which nobody can pull it."""
    candidate, digest = entry.candidate, stand_ins.seen(views, "server.image_digest")
    image, pin = candidate.image or "", pins_for(history, entry).image
    if "@" in image:
        return candidate
    if digest and pin and (pin.body.sha256 or pin.body.image_id not in (None, pin.body.revision)):
        is_own = (named := Locator.image(image)) and named.name == pin.body.name
        return candidate.model_copy(update={"image": f"{image if is_own else pin.body.name}@{pin.body.revision}"})
    why = f"The image that ran is {digest}, which no registry is known to have" if digest else "No run shows its digest"
    warnings.append(f"{image} is not pinned, and may be another image by now. {why}.")
    return candidate


def _not_fixed(entry: PlannedCandidate, views: Sequence[RunView]) -> Iterator[str]:
    if not entry.candidate.image and (version := stand_ins.seen(views, "engine.version")):
        yield f"It ran on {engine_named(entry.candidate.engine).title} {version}."
    served = stand_ins.seen(views, "engine.revision") or ""
    if COMMIT.fullmatch(served) and not served.startswith(declared_revision(entry.candidate) or "main"):
        yield f"The plan does not fix the model's commit. The one that ran is {served}."


def _own_port(candidate: Candidate) -> int:
    variables = candidate.env
    for words in shell.programs(candidate.whole_command):
        variables = shell.assigned(words, variables)
    given = port_in(candidate) or shell.expanded(str(server_options(candidate).own.get("port")), variables)
    usual = engine_named(candidate.engine).port or 8000
    return candidate.port or (int(given) if re.fullmatch("[0-9]{1,5}", given) else usual)


def _is_direct(candidate: Candidate) -> bool:
    """Whether a word added to its command goes to the engine."""
    words = candidate.whole_command
    is_wrapped = script_at(words) is not None or wrapper_at(words) is not None or "docker" in words
    return bool(candidate.command) and not is_wrapped and possible_servers(candidate)[0].is_engine


def _with_port(candidate: Candidate, own: int) -> list[str]:
    """The whole command, with `{port}` wherever the server's port is known to be given."""
    words = candidate.whole_command
    if any("{port}" in word for word in words):
        return words
    moved = [
        word.replace(str(own), "{port}") if f"--port={own}" in (word, f"{before}={word}") else word
        for before, word in zip(["", *words], words, strict=False)
    ]
    is_usual = not candidate.image or OFFICIAL_IMAGE.fullmatch(candidate.image)
    if moved == words and is_usual and _is_direct(candidate) and server_options(candidate).complete:
        return [*words, "--port", "{port}"]
    return moved


def _environment(candidate: Candidate) -> dict[str, str]:
    environment = dict(sorted(candidate.env.items())) | {"PYTHONUNBUFFERED": "1"}
    if not candidate.image and candidate.gpus not in ("all", []):
        devices = ",".join(map(str, candidate.gpus))
        environment |= {"CUDA_VISIBLE_DEVICES": devices, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    return environment


def _published(candidate: Candidate, own: int, ports: str) -> list[str]:
    """As in a live run, a port without an address is published to this machine only."""
    others = dict.fromkeys(map(parse_port, candidate.ports))
    to_all, to_us = (Port(address, own, own) for address in ("0.0.0.0", LOOPBACK))
    address = optional("PUBLISH_ON", "0.0.0.0" if to_all in others else LOOPBACK)
    spelled = (each._replace(ip=f"[{each.ip}]") if ":" in each.ip else each for each in others)
    return [f"{address}:{ports}", *(str(each).removesuffix("/tcp") for each in spelled if each not in (to_all, to_us))]


def _files(history: History, entry: PlannedCandidate, candidate: Candidate) -> Iterator[str]:
    stored = entry.revision.body.files.get(entry.name, {})
    unfrozen = [] if candidate.image else [path for flag, path in pairwise(candidate.command) if flag == "--config"]
    if paths := sorted({*candidate.files, *candidate.env_file, *unfrozen}):
        yield "It reads these files:"
    for path in paths:
        place = _on_the_host(candidate, path)
        if path in stored and stored[path].object not in history.state.erased_objects:
            target = "~/" + shlex.quote(place[2:]) if place.startswith("~/") else shlex.quote(place)
            yield f"  evidence cat {str(stored[path].object)[:23]} > {target}"
        else:
            yield f"  {place}: bring your own, since the ledger has no copy"
    sources = [source for volume in candidate.volumes if not is_named(source := volume.partition(":")[0])]
    programs = [] if candidate.image else shell.programs(candidate.command)
    named = [words[0] for words in programs if "/" in words[0] and "=" not in words[0]]
    words = [candidate.model, *(word.rpartition("=")[2] for each in programs for word in each)]
    named += [word for word in words if word.startswith(("./", "../")) and not candidate.image]
    places = (*(_on_the_host(candidate, path) for path in paths), *sources, *named)
    if relative := [path for path in dict.fromkeys(places) if not path.startswith(("/", "~"))]:
        yield f"These paths start at the plan's folder, so use this from there, or from a copy: {', '.join(relative)}"


def _on_the_host(candidate: Candidate, path: str) -> str:
    mounts = sorted((volume.split(":")[:2] for volume in candidate.volumes), key=lambda mount: -len(mount[1]))
    for source, target in mounts:
        if path not in candidate.env_file and PurePosixPath(path).is_relative_to(target) and not is_named(source):
            return str(source / PurePosixPath(path).relative_to(target))
    return path


def sealed(launches: Iterable[Launch], body: str, first_line: str = "") -> str:
    """The body under its comments, and over a digest by which an export tells that nobody has edited it."""
    lines = [line for each in launches for line in (*each.notes, *(f"WARNING: {w}" for w in each.warnings), "")]
    printable = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line.replace(MASK, "...")) for line in lines)
    text = first_line + "".join(f"# {line}\n" if line else "\n" for line in printable) + body + "\n"
    return text + _seal_of(text.encode()).decode()


def is_sealed(data: bytes) -> bool:
    text, found, rest = data.rpartition(_SEAL)
    return found + rest == _seal_of(text)


def _seal_of(text: bytes) -> bytes:
    return _SEAL + hashlib.sha256(text).hexdigest()[:16].encode() + b"\n"
