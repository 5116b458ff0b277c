"""A report or an attestation as someone received it: what it says of itself, none of which is checked here."""

import codecs
import html
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from ledger import limits, strict_json
from ledger.errors import InputError
from ledger.events.bodies.base import Head
from ledger.schemas import dsse
from projections.documents import attestation, editions

EARLIER = "an earlier release"

_IS_REPORT = re.compile(r': evidence report</title>|<meta name="generator" content="evidence-ledger |id="chain-title"')
_GENERATOR = re.compile(r'<meta name="generator" content="evidence-ledger ([^"]{1,40})">')
_BUNDLE = re.compile(r'<code id="bundle">([0-9a-f]{64})</code>')
_HEAD = re.compile(
    r"<tr><td><code>(log-[0-9a-f]{32})</code></td>(?:<td>[^<]*</td>){1,2}"
    r"<td>([1-9][0-9,]{0,23})</td><td><code>([0-9a-f]{64})</code>"
)
_VERDICT = re.compile(r'<article class="verdict (\w+)">\s*<div>\s*<h3><a href="#of-[0-9]+">([^<]+)</a>')


@dataclass(frozen=True)
class Received:
    heads: Mapping[str, Head]
    verdicts: Mapping[str, str]
    """By the name under which it shows each candidate."""
    made_by: str | None
    """The release that made it, if that is not this one."""


@dataclass(frozen=True)
class Report(Received):
    text: str
    bundle: str | None
    """The id of the event that signs the bundle which it was made from."""


@dataclass(frozen=True)
class Attestation(Received):
    envelope: dsse.Envelope
    statement: dict[str, Any]


@dataclass(frozen=True)
class Unreadable:
    """It is one of the two, and too damaged to say what it claims."""

    what: Literal["report", "attestation"]
    cause: str


def normalised(text: str) -> str:
    """Without what mail, git and editors change, and no reader sees."""
    return re.sub("\r\n?", "\n", text).rstrip("\n")


def read(path: Path) -> Report | Attestation | Unreadable:
    """Raises InputError for a file that is neither."""
    if path.stat().st_size > limits.JSON_BYTES:
        raise InputError(
            f"{path} is no bundle, and past the limit of {limits.JSON_BYTES // limits.MIB} MiB for a report"
        )
    raw = path.read_bytes()
    encoding = "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    text = normalised(raw.decode(encoding, errors="replace"))
    if text.lstrip().startswith("{") and '"payloadType"' in text:
        return _attestation(text)
    if not _IS_REPORT.search(text):
        raise InputError(
            f"{path} is not a ledger's folder, nor a bundle's zip file, a proof, a report or an attestation"
        )
    try:
        raw.decode(encoding)
    except UnicodeError:
        return Unreadable("report", "it is no longer UTF-8, as if an editor had saved it, or it is cut off")
    return _report(text)


def _report(text: str) -> Report | Unreadable:
    heads = {origin: Head(size=int(size.replace(",", "")), root=root) for origin, size, root in _HEAD.findall(text)}
    if "<!-- saved from url=" in text[:200] or text.startswith("<!DOCTYPE html>"):
        return Unreadable(
            "report", "a browser has saved it anew, which rewrites a page: ask for the file as it was made"
        )
    if "</html>" not in text:
        return Unreadable("report", "it is cut off")
    if not heads:
        return Unreadable("report", "its table of checkpoints has been changed or taken out")
    generator, bundle = _GENERATOR.search(text), _BUNDLE.search(text)
    release = f"release {generator[1]}" if generator else EARLIER
    made_by = None if generator and generator[1] == version("evidence-ledger") else release
    verdicts = {html.unescape(label): verdict for verdict, label in _VERDICT.findall(text)}
    return Report(heads, verdicts, made_by, text, bundle[1] if bundle else None)


def _attestation(text: str) -> Attestation | Unreadable:
    try:
        envelope = dsse.Envelope.model_validate(strict_json.loads(text))
        statement: Any = strict_json.loads(dsse.decoded(envelope.payload).decode())
        if envelope.payloadType != attestation.PAYLOAD_TYPE:
            raise ValueError("it is not in-toto's")
        evidence = statement["predicate"]["evidenceLedger"]
        heads = TypeAdapter(dict[str, Head]).validate_python(evidence["logs"])
        verdicts = {str(statement["subject"][0]["name"]): str(evidence["candidate"]["verdict"])}
    except (ValueError, LookupError, TypeError):
        return Unreadable("attestation", "it is cut off, has been edited, or is none that `evidence attest` wrote")
    made_by = {"this": None, "earlier": EARLIER, "newer": "a newer release"}
    return Attestation(
        heads, verdicts, made_by[editions.written_by(json.dumps(evidence).encode())], envelope, statement
    )
