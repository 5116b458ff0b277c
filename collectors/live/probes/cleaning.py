"""The end of a program's error output, without what would give away a credential or a machine."""

import re
import socket
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from collectors.live.probes.target import Target
from collectors.privacy.credentials import mask_text
from collectors.privacy.identifiers import without_identifiers
from collectors.text import ESCAPE

TAIL_CHARACTERS = 1000

_UNPRINTABLE = re.compile(rf"{ESCAPE.pattern}|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def clean_tail(text: str, target: Target, secrets: Iterable[str] = ()) -> str:
    """Cleaned first and cut afterwards, since half of a credential is no longer recognised."""
    text = _UNPRINTABLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    text = mask_text(text, [*target.credentials, *secrets])
    for folder in (str(target.plan_folder.absolute()), str(Path("~").expanduser())):
        if " " in folder:  # no pattern can tell where such a path ends
            text = text.replace(folder, "/folder")
    hosts = filter(None, (urlsplit(target.url).hostname, socket.gethostname().partition(".")[0]))
    return without_identifiers(text, hosts).strip()[-TAIL_CHARACTERS:]
