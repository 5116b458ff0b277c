"""`evidence pin --check`: read each source again, and say how it differs from its pin. Nothing is written."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from collectors.pins import hub_cache, locators, manifests, model_files
from collectors.pins.errors import Absent, Unreachable
from collectors.pins.found import Found, branch_or_tag
from collectors.pins.locators import Request
from collectors.pins.origins import engine_images, folders
from collectors.pins.recording import Pin, PinResult, hub_pin_at, oldest_first, thing
from ledger.errors import InputError
from ledger.events.bodies.pins import SourcePinned
from ledger.events.locator import Locator
from ledger.state.history import History

LISTED_CHANGES = 10


def check(history: History, requests: Sequence[Request], base: Path) -> list[PinResult]:
    """With no request, the latest pin of everything."""
    writers = oldest_first(history.pins())  # a submitted job's pin is checked only where no writer has made one
    pinned = {thing(pin.body) for pin in writers}
    pins = [*(pin for pin in oldest_first(history.of(SourcePinned)) if thing(pin.body) not in pinned), *writers]
    if requests:
        return [outcome for request in requests for outcome in _check_request(request, pins)]
    if not pins:
        raise InputError("the ledger has no pin to check: make one with `evidence pin LOCATOR`")
    paths = list(_paths_in_plans(history, base))
    return [_outcome(pin.body.label, pin, partial(_read_again, pin.body, paths), pins) for pin in _latest(pins)]


def _latest(pins: Sequence[Pin]) -> list[Pin]:
    """The last pin of each thing. Two local sources of one name are one thing only if their paths meet."""
    latest: dict[tuple[object, ...], list[Pin]] = {}
    for pin in pins:
        key, paths = (*thing(pin.body), pin.body.asked or pin.body.revision), set(pin.body.spellings)
        latest[key] = [*(old for old in latest.get(key, []) if paths and paths.isdisjoint(old.body.spellings)), pin]
    return [pin for each in latest.values() for pin in each]


def _check_request(request: Request, pins: Sequence[Pin]) -> list[PinResult]:
    locator = request.locator
    answers = [pin for pin in pins if locator.finds(pin.body)]
    if request.platform and locator.source == "image":
        answers = [pin for pin in answers if pin.body.platform == manifests.platform_named(request.platform)]
    read: Callable[[], Found] = partial(locators.read, request)
    if locator.source == "local" and not answers:  # on another machine, or moved: it is known by its name
        try:
            found = read()
        except (InputError, Unreachable) as error:
            raise InputError(f"cannot check {request.shown}: {error}") from None
        place = (*thing(found.body), found.body.asked or found.body.revision)
        answers = [pin for pin in pins if (*thing(pin.body), pin.body.asked or pin.body.revision) == place]
        read = lambda: found  # noqa: E731
    if not answers:
        raise InputError(f"{request.shown} has no pin to check: leave out --check to make one")
    if locator.source in ("local", "web"):
        return [_outcome(request.shown, answers[-1], read, pins)]
    if not hub_cache.is_offline(os.environ):  # a snapshot stands in for a hub's pin only where there is none
        answers = [pin for pin in answers if pin.body.source == locator.source] or answers
    return [
        _outcome(request.shown, pin, partial(_read_again, _as_asked(pin.body, locator), []), pins)
        for pin in _latest(answers)
    ]


def _as_asked(body: SourcePinned, locator: Locator) -> SourcePinned:
    """Asked about by its commit or digest, a pin is not held to where its branch or tag has gone."""
    is_exact = branch_or_tag(locator.asked or "", body.revision or "") in (None, body.revision)
    return body.model_copy(update={"asked": None}) if is_exact else body


def _paths_in_plans(history: History, base: Path) -> Iterator[Request]:
    for entry in history.entries().values():
        for text in (entry.candidate.model, *entry.candidate.pins):
            with suppress(InputError):
                if (request := locators.request_for(text, base)).locator.source == "local":
                    yield request


def _read_again(body: SourcePinned, paths: Sequence[Request]) -> Found:
    locator = Locator(body.source, body.name, body.asked or body.revision, body.path, body.lines)
    if body.spellings:
        if request := next((each for each in paths if each.locator.finds(body) and each.path.exists()), None):
            return locators.read(request)
        if body.source == "folder" and body.revision and (snapshot := hub_cache.cached(locator)):
            return folders.read(snapshot, str(snapshot), snapshot, body.asked)
        raise Unreachable("its path is not kept: give it again, as in `evidence pin --check PATH`")
    if body.assertor == engine_images.ASSERTOR:
        name = f"{body.name}:{body.asked}" if body.asked else body.image_id or f"{body.name}@{body.revision}"
        if not (held := engine_images.held(name)):
            raise Unreachable("it was pinned from a Docker engine, and this one does not have it")
        is_same = body.revision in (held.id, *(each.asked for each in held.pushed))
        return engine_images.found(locator, str(body.revision) if is_same else held.digest_in(body.name), held)
    if body.source == "hub" and hub_cache.is_offline(os.environ):
        raise Unreachable("HF_HUB_OFFLINE is set, so the hub was not asked")
    return locators.read(Request(locator, body.name, platform=body.platform))


def _outcome(label: str, pin: Pin, read: Callable[[], Found], pins: Sequence[Pin]) -> PinResult:
    try:
        found = read()
    except (Unreachable, OSError) as error:
        return PinResult(label, "unreachable", pin, str(error))
    except InputError as error:  # it could be pinned once, so it has changed
        return PinResult(label, "drifted", pin, f"it is gone: {error}" if isinstance(error, Absent) else str(error))
    hub = hub_pin_at(found.downloaded_at, found.body, pins)
    wrong = model_files.discrepancies(found.body.files, hub.body.files) if hub else found.body.discrepancies
    changes = "; ".join(_changes(pin.body, found.body))
    return PinResult(label, "drifted" if changes else "holds", pin, changes or None, wrong)


def _changes(then: SourcePinned, now: SourcePinned) -> Iterator[str]:
    if then.revision != now.revision:
        yield f"{then.asked or 'it'} named {then.revision} and now names {now.revision}"
        if then.sha256 and then.sha256 == now.sha256:
            yield "the bytes are the same"
    if then.sha256 == now.sha256:
        return
    before, after = ({each.path: each.sha256 or each.claimed_sha256 for each in body.files} for body in (then, now))
    files = [
        f"{path} {'is new' if path not in before else 'is gone' if path not in after else 'has changed'}"
        for path in sorted(before | after)
        if before.get(path, "") != after.get(path, "")
    ]
    yield from files[:LISTED_CHANGES] or [f"its SHA-256 was {then.sha256} and is now {now.sha256}"]
    if files[LISTED_CHANGES:]:
        yield f"and {len(files) - LISTED_CHANGES:,} more files"
