"""Pinning what a candidate names: its model, its image and the locators in its `pins`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from collectors.live.servers.address import Address
from collectors.pins import hub_cache, locators
from collectors.pins.errors import Absent, Unreachable
from collectors.pins.found import Found
from collectors.pins.locators import Request
from collectors.pins.origins import engine_images, folders
from collectors.pins.origins.engine_images import Held
from collectors.pins.origins.timeouts import BRIEF, USUAL, Timeouts
from collectors.pins.recording import PinResult, oldest_first, record
from ledger.disk.os_errors import storage_error
from ledger.errors import InputError, LedgerError
from ledger.events.bodies.pins import PINS, SourcePinned
from ledger.events.locator import COMMIT, Locator, declared_revision
from ledger.index.index import open_index
from ledger.plan.command_line import server_options
from ledger.plan.containers import parse_volume
from ledger.plan.plan import Candidate
from ledger.wording import first_few
from ledger.write.writer import Writer

Read = tuple[Request, Found]
Step = tuple[str, Callable[[], Read | None]]

_NAMES_SHOWN = 3


def pin_plans(writer: Writer, base: Path, platform: str | None = None, labels: Sequence[str] = ()) -> list[PinResult]:
    """What these candidates name, or those of every plan. A relative path starts at `base`."""
    with open_index(writer.folder, writer.home) as index:
        entries = index.history().select(labels)
    if not entries:
        raise InputError("the ledger has no plan to take locators from: give one, or run `evidence plan FILE`")
    sources = [_Sources(entry.candidate, base, USUAL, None, platform) for entry in entries.values()]
    return _take(writer, dict(step for each in sources for step in each.steps(None)).items(), restamp=False)


def pin_for_run(writer: Writer, candidate: Candidate, plan_folder: Path, image_digest: str | None) -> list[str]:
    """Notes on what could not be pinned, or is not what it should be. No source's trouble stops a run."""
    with open_index(writer.folder, writer.home) as index:
        known = [pin.body for pin in oldest_first(index.history([PINS]).pins(candidate.id))]
    steps = _Sources(candidate, plan_folder, BRIEF, known, None).steps(image_digest)
    notes = []
    for outcome in _take(writer, steps, restamp=True):
        notes += [f"{outcome.locator} is not pinned: {outcome.reason}"] if outcome.reason else []
        notes += [f"{outcome.locator}: {line}" for line in (*outcome.discrepancies, *outcome.notes)]
    return notes


def offline_warnings(candidates: Mapping[str, Candidate], plan_folder: Path) -> Iterator[str]:
    """Where a server that is to be started offline asks for another revision than those in its cache."""
    alike: dict[str, list[str]] = {}
    for name, candidate in candidates.items():
        with suppress(LedgerError, OSError):
            if warning := _Sources(candidate, plan_folder, BRIEF, (), None).offline_warning():
                alike.setdefault(warning, []).append(name)
    return (f"{first_few(names, _NAMES_SHOWN)} may fail to start: {warning}" for warning, names in alike.items())


def _not_cached(cache: Path | None, locator: Locator) -> str:
    if not (commits := hub_cache.commits(cache, locator) if cache else []):
        return "HF_HUB_OFFLINE is set, and the cache has no snapshot of it"
    return (
        f"HF_HUB_OFFLINE is set, and the cache has {locator.name} only at {first_few(commits, _NAMES_SHOWN)}, "
        f"which it does not know as {locator.asked or 'main'}; to use a cached commit, give it as --revision"
    )


def _take(writer: Writer, steps: Iterable[Step], restamp: bool) -> list[PinResult]:
    outcomes = []
    for label, step in steps:
        try:
            read = step()
        except (LedgerError, OSError) as error:
            reason = storage_error(error) if isinstance(error, OSError) else error
            outcomes.append(PinResult(label, "unreachable", reason=str(reason)))
            continue
        try:
            outcomes += [replace(outcome, locator=label) for outcome in record(writer, [read], restamp)] if read else []
        except InputError as error:
            outcomes.append(PinResult(label, "unreachable", reason=str(error)))
    return outcomes


def _unconfirmed(locator: Locator, digest: str, held: Held, error: LedgerError) -> Found:
    doubt = "" if held.is_surely_pushed else ", which is all there is for an image built here. If it was pulled"
    note = f"it is pinned on the Docker engine's word alone{doubt}: {error}"
    return replace(engine_images.found(locator, digest, held), notes=[note])


@dataclass(frozen=True)
class _Sources:
    candidate: Candidate
    base: Path
    timeouts: Timeouts
    known: Sequence[SourcePinned] | None
    """For a run, the pins so far. None has everything read afresh."""
    platform: str | None

    def steps(self, image_digest: str | None) -> Iterator[Step]:
        candidate = self.candidate
        yield locators.shown("@".join(filter(None, [candidate.model, declared_revision(candidate)]))), self._model
        if candidate.image:
            yield locators.shown(candidate.image), partial(self._image, candidate.image, image_digest)
        for text in candidate.pins:
            yield locators.shown(text), partial(self._listed, text)

    @property
    def _environment(self) -> Mapping[str, str]:
        """The server's."""
        return self.candidate.env if self.candidate.image else {**os.environ, **self.candidate.env}

    @property
    def _is_offline(self) -> bool:
        is_run = self.known is not None
        return hub_cache.is_offline(os.environ) or (is_run and hub_cache.is_offline(self._environment))

    def _here(self, path: str) -> Path | None:
        """Where a path of the server's lies on this machine, if it does."""
        if self.candidate.url and not Address(urlsplit(self.candidate.url).hostname or "", 0).is_loopback():
            return None
        if not self.candidate.image:
            return locators.path_in(self.base, path)
        volumes = (parse_volume(text, self.base) for text in self.candidate.volumes)
        for source, target, _ in sorted(volumes, key=lambda volume: -len(volume.target)):
            if PurePosixPath(path).is_relative_to(target):
                return source / PurePosixPath(path).relative_to(target) if isinstance(source, Path) else None
        return None

    @property
    def _cache(self) -> Path | None:
        return self._here(hub_cache.place(self._environment, "/root" if self.candidate.image else "~"))

    @property
    def _on_the_hub(self) -> Locator | None:
        named = Locator.remote(self.candidate.model)
        if not named or named.source != "hub" or self.candidate.model.endswith(".gguf"):
            return None
        return Locator.model(named.name, declared_revision(self.candidate) or named.asked)

    def offline_warning(self) -> str | None:
        """A cache with nothing of the model gives none, as the server may well keep its models elsewhere."""
        if self.candidate.url or not hub_cache.is_offline(self._environment):
            return None
        locator, cache, options = self._on_the_hub, self._cache, server_options(self.candidate)
        if locator and options.is_engine and options.complete and "revision" not in options.own:
            locator = Locator.model(locator.name, None)  # the plan's key alone does not reach the server
        if locator and cache and hub_cache.commits(cache, locator) and not hub_cache.find(cache, locator):
            return _not_cached(cache, locator)
        return None

    def _model(self) -> Read | None:
        model, known = self.candidate.model, self.known or ()
        if (folder := self._here(model)) and folder.is_dir():
            found = folders.read(folder, model, self.base, known=known)
            return Request(Locator("local", model), model), self._marked(found)
        if not (locator := self._on_the_hub):
            raise Unreachable("it is neither a hub model nor a folder on this machine; pin its folder where it lies")
        request, cache = Request(locator, model, self.base), self._cache
        snapshot = hub_cache.find(cache, request.locator) if cache else None

        pinned = [pin for pin in known if pin.source == "hub" and request.locator.finds(pin)]
        commit = snapshot.name if snapshot else request.locator.asked or ""
        is_pinned = pinned and COMMIT.fullmatch(commit) and pinned[-1].revision == commit
        if self._is_offline and snapshot:
            return request, folders.read(snapshot, str(snapshot), self.base, request.locator.asked, known)
        if is_pinned:
            return None
        if self._is_offline:
            raise Unreachable(_not_cached(cache, locator))
        try:
            return request, locators.read(request, self.timeouts, known)
        except LedgerError as error:
            if not snapshot or self.known is None:
                raise
            found = folders.read(snapshot, str(snapshot), self.base, request.locator.asked, known)
            return request, replace(found, notes=[f"only its snapshot is pinned: {error}"])

    def _image(self, image: str, digest: str | None) -> Read | None:
        if not (locator := Locator.image(image)):
            raise InputError("it is no image's name")
        if digest and any(pin.in_run and pin.revision == digest for pin in self.known or ()):
            return None
        request, held = Request(locator, image, self.base, self.platform), None
        with suppress(Unreachable):
            held = engine_images.held(image)
        if held and digest not in (None, held.id, *(each.asked for each in held.pushed)):
            held = None  # its tag has moved since the container started
        if self.known is None:
            return request, self._before_a_run(request, held)
        if not (digest := digest or (held.digest_in(locator.name) if held else None)):
            raise Unreachable("the Docker engine does not have it; `evidence pin` asks its registry")
        return request, self._marked(self._held(locator, digest, held))

    def _before_a_run(self, request: Request, held: Held | None) -> Found:
        """What its registry has under that name, unless the engine has an image that never came from there."""
        if not held:
            return locators.read(request, self.timeouts)
        locator, digest = request.locator, held.digest_in(request.locator.name)
        if not held.pushed:
            return engine_images.found(locator, digest, held)
        is_from_there = held.is_surely_pushed and any(each.name == locator.name for each in held.pushed)
        try:
            named = locators.read(request, self.timeouts)
        except (Absent, Unreachable) as error:
            if is_from_there:
                raise
            return _unconfirmed(locator, digest, held, error)
        if is_from_there or named.body.revision == digest:
            return named
        here = self._held(locator, digest, held)
        return here if here.body.assertor == engine_images.ASSERTOR else named

    def _marked(self, found: Found) -> Found:
        return replace(found, body=found.body.model_copy(update={"in_run": self.known is not None}))

    def _held(self, locator: Locator, digest: str, held: Held | None) -> Found:
        """By its digest, since the registry's tag may have moved on from what was pulled."""
        reported = engine_images.found(locator, digest, held)
        pushed = [each for each in held.pushed if each.asked == digest] if held else []
        if not held or not pushed or self._is_offline:
            return reported
        home = min(pushed, key=lambda each: each.name != locator.name)
        try:
            found = locators.read(Request(home, home.name, self.base, held.platform), self.timeouts)
        except LedgerError as error:
            return _unconfirmed(locator, digest, held, error)
        asked = reported.body.asked if home.name == locator.name else None
        return replace(found, body=found.body.model_copy(update={"asked": asked}))

    def _listed(self, text: str) -> Read | None:
        request = locators.request_for(text, self.base, self.platform)
        if request.locator.source != "local":
            if any(map(request.locator.finds, self.known or ())):
                return None
            if self.known is not None and self._is_offline:
                raise Unreachable("HF_HUB_OFFLINE is set, so the run asked no server; `evidence pin` does")
        return request, locators.read(request, self.timeouts, self.known or ())
