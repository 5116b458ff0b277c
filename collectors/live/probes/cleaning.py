"""The end of a program's error output, without what would give away a credential or a machine."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from collectors.live.probes.target import Target
from collectors.privacy.credentials import mask_text

TAIL_CHARACTERS = 1000

_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_FILE_TYPE = r"(?:c|cc|cpp|csv|cu|go|h|html|java|js|jsonl?|lock|log|md|py|rs|sh|so|toml|ts|txt|xml|ya?ml)(?![\w-]|\.\w)"
_NOT_CODE = r"(?!\.\w|\()(?<!Error)(?<!Exception)(?<!Warning)"
_NOT_A_MARK = r"(?!(?<=\[)(?:address|host|masked|path|url|uuid)\])"
_IN_PATH = r"""[^\s"'<>()=,]"""
_NOT_A_RATIO = r"(?![\d.]++/[\d.]++(?![\w/])|[\d.?]*+(?:(?:it|[KMG]i?B|tokens)/s|s/it)(?![\w/]))"

# In this order. Each pattern starts only where a word does, or is of bounded length, which keeps the time linear.
_PRIVATE = [
    (re.compile(pattern), mark)
    for pattern, mark in (
        (r"""(?<![\w+.-])[\w+.-]++:(?://|\\/\\/)[^\s"'<>]*+""", "[url]"),
        (r"""(["'])(?:/|~/|[A-Za-z]:\\)[^"'\n]*+\1""", r"\1[path]\1"),
        (rf"""(?<!{_IN_PATH}){_NOT_A_RATIO}(?:(?![/\\]){_IN_PATH})*+[/\\][^\s"'<>(),]++""", "[path]"),
        (r"(?i)(?:(?:GPU|MIG)-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[uuid]"),
        (r"(?i)(?<!\w)[0-9a-f]{2}(?::[0-9a-f]{2}){5}(?!\w)", "[address]"),
        (r"(?<!\d)\d{1,3}(?:\.\d{1,3}){3}(?!\d)(?::\d{1,5})?", "[address]"),
        (r"(?<![\w.+-])[\w.+-]++@[\w.-]++", "[host]"),
        (r"""(?i)(\bhost(?:name)?(?:["']?[=:] ?["']?| ["'])|\bresolve host(?:name)? )\w[\w.-]*+""", r"\1[host]"),
        (r"(?<![\w.-])(?!(?:on|the|to) )\w[\w.-]*+(?= port \d)", "[host]"),
        (rf"(?<![\w.-])(?:[\w-]++\.(?=\w))++(?!{_FILE_TYPE})[A-Za-z][\w-]++{_NOT_CODE}", "[host]"),
        (r"(?<![\w.:-])[A-Za-z][\w-]*+:\d{2,5}(?!\w|[.:]\d)", "[host]"),
    )
]
_PERHAPS_IPV6 = re.compile(r"(?i)(?<![0-9a-z])(?:[0-9a-f]{0,4}:){2,8}[0-9a-f]{0,4}(?!\w)(?:%\w{1,16})?")


def clean_tail(text: str, target: Target, secrets: Iterable[str] = ()) -> str:
    """Cleaned first and cut afterwards, since half of a credential is no longer recognised."""
    text = _UNPRINTABLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    text = mask_text(text, [*target.credentials, *secrets])
    for folder in (str(target.plan_folder.absolute()), str(Path("~").expanduser())):
        if " " in folder:  # no pattern can tell where such a path ends
            text = text.replace(folder, "/folder")
    text = _PERHAPS_IPV6.sub(_without_address, text)
    for pattern, mark in _PRIVATE:
        text = pattern.sub(mark, text)
    for host in filter(None, (urlsplit(target.url).hostname, socket.gethostname().partition(".")[0])):
        text = re.sub(rf"(?i)(?<![a-z0-9]){_NOT_A_MARK}{re.escape(host)}(?![a-z0-9])", "[host]", text)
    return text.strip()[-TAIL_CHARACTERS:]


def _without_address(match: re.Match[str]) -> str:
    """A time of day has the same shape, and an address may have a port or a colon after it."""
    for text in (match[0], match[0].rpartition(":")[0]):
        try:
            ipaddress.IPv6Address(text)
        except ValueError:
            continue
        return "[address]"
    return match[0]
