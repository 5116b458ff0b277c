"""A program's error output or a server's message, without what would give away a credential or a machine."""

import json
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from collectors.live.probes.target import Target
from collectors.privacy.credentials import mask_text
from collectors.privacy.identifiers import without_identifiers
from collectors.text import ESCAPE

TAIL_CHARACTERS = 1000
_MESSAGE_CHARACTERS = 300

_UNPRINTABLE = re.compile(rf"{ESCAPE.pattern}|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def clean_tail(text: str, target: Target, secrets: Iterable[str] = ()) -> str:
    """Cleaned first and cut afterwards, since half of a credential is no longer recognised."""
    return _cleaned(text, target, secrets)[-TAIL_CHARACTERS:]


def clean_message(said: str, target: Target) -> str:
    """How a server's error begins, on one line. It is read as JSON first, whose escapes could hide a credential."""
    with suppress(ValueError, RecursionError):
        match body := json.loads(said):
            case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
                said = text
            case _:
                said = json.dumps(body, ensure_ascii=False)
    line = " ".join(_cleaned(said, target, ()).split()).encode(errors="replace").decode()
    return line if len(line) <= _MESSAGE_CHARACTERS else f"{line[:_MESSAGE_CHARACTERS]}..."


def _cleaned(text: str, target: Target, secrets: Iterable[str]) -> str:
    text = _UNPRINTABLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    text = mask_text(text, [*target.credentials, *secrets])
    for folder in (str(target.plan_folder.absolute()), str(Path("~").expanduser())):
        if " " in folder:  # no pattern can tell where such a path ends
            text = text.replace(folder, "/folder")
    hosts = filter(None, (urlsplit(target.url).hostname, socket.gethostname().partition(".")[0]))
    return without_identifiers(text, hosts).strip()
