"""One look at a server that no run is watching, in the form in which a run would have recorded it."""

from contextlib import closing
from typing import NamedTuple

import httpx
from pydantic import JsonValue

from collectors.live.runs.snapshot import UrlReader
from collectors.live.servers.url import parse_url
from collectors.parsers.records.server_record import ServedModel, ServerRecord, Snapshot
from collectors.privacy.credentials import mask_text
from ledger.errors import InputError
from ledger.plan.hub_names import hub_identity

_MODELS = "/v1/models"


class KeyRefusedError(InputError):
    """The caller knows where the key came from."""


class Inspection(NamedTuple):
    record: ServerRecord
    doubts: list[str]
    """Why it cannot be called the same, whatever it shows."""
    notes: list[str]


def inspect(url: str, api_key: str | None, model: str) -> Inspection:
    """Of the models that it lists, `model` is put first, since facts are read from the first."""
    base, _ = parse_url(url)
    try:
        with closing(UrlReader(base, api_key)) as reader:
            reader.is_healthy()
            _require_an_answer(base, reader.answers["/health"])
            told = reader.snapshot()
    except httpx.InvalidURL:
        raise InputError("url: it must look like http://HOST:PORT or https://HOST/PATH") from None
    listing, health = reader.answers[_MODELS], reader.answers["/health"]
    _require_an_answer(base, listing)
    if listing in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        raise KeyRefusedError(f"{base}{_MODELS} answers {listing}")
    if isinstance(listing, int) and httpx.codes.is_redirect(listing):
        raise InputError(f"{base}{_MODELS} answers {listing}, and no redirect is followed: give the server's own URL")

    doubts = []
    if not isinstance(health, int) or httpx.codes.is_server_error(health):
        doubts.append("the server's /health says that it is not well")
    if len({each.root for each in told.models if each.root}) > 1:
        doubts.append("the URL serves several models, so it is a gateway: give the URL of the server behind it")
    shown = {_MODELS: told.models, "/version": told.version, "/metrics": told.cache_config}
    silent = [f"{path} ({_status(reader.answers[path])})" for path, value in shown.items() if not value]

    def is_another(card: ServedModel) -> bool:
        name = card.root or card.id
        return (hub_identity(name)[0] or name).casefold() != model.casefold()

    ordered = told.model_copy(update={"models": sorted(told.models, key=is_another)})
    seen = Snapshot.model_validate(_masked(ordered.model_dump(), [api_key] if api_key else []))
    notes = [f"nothing of the setup shows at {', '.join(silent)}"] if silent else []
    return Inspection(ServerRecord(startup="ready", before=seen), doubts, notes)


def _require_an_answer(base: str, answer: int | httpx.HTTPError) -> None:
    """Only a failure to connect is quoted: the text of any other may repeat what was sent."""
    if isinstance(answer, httpx.HTTPError):
        cause = answer if isinstance(answer, httpx.ConnectError) else type(answer).__name__
        raise InputError(f"no server answers at {base} ({cause}): check the URL, and that the server is up")


def _status(answer: int | httpx.HTTPError) -> str:
    return f"status {answer}" if isinstance(answer, int) else "no answer"


def _masked(value: JsonValue, known: list[str]) -> JsonValue:
    match value:
        case str():
            return mask_text(value, known)
        case list():
            return [_masked(each, known) for each in value]
        case dict():
            return {key: _masked(each, known) for key, each in value.items()}
    return value
