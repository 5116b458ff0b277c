"""Host names, addresses, paths and UUIDs, by pattern: listed for a person to look over, or replaced by marks.

A list must be short enough to read, so it takes only what is surely one. Replacing takes whatever may be one.
No pattern finds them all, which is why documents go by the allow-lists of projections/privacy.py instead.
"""

import ipaddress
import re
from collections.abc import Iterable
from typing import BinaryIO

from collectors import text
from collectors.privacy.cues import Scanner

_HOST_KEY = r"host(?:name)?"
_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_DRIVE = r"[A-Za-z]:\\"
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_DEVICE = r"(?:GPU|MIG)-"

_MOST = 1000
_PATTERNS = {
    "host names": r"(?:://(?:[^/\s@]{1,200}@)?"
    rf"|\b(?i:{_HOST_KEY}|node(?:_name)?)['\"]?\s?[=:]\s?['\"]?)([A-Za-z][\w.-]{{1,252}})"
    r"|(?<![\w.-])((?:[\w-]{1,63}\.){1,8}(?:internal|local|lan|corp|localdomain))(?![\w(]|\.\w)",
    "addresses": rf"(?<![\w.])({_IPV4})(?!\w|\.\w)"
    r"|(?<![\w:])((?:[0-9a-fA-F]{1,4}:){7}[0-9a-fA-F]{1,4}|(?:[0-9a-f]{1,4}:){1,6}(?::[0-9a-f]{1,4}){1,6})(?![\w:])",
    "home paths": r"(?<![\w.])(/(?:home|Users)/[^/\s'\"\\]{1,64}|/root(?=/)"
    rf"|{_DRIVE}\\?Users\\{{1,2}}[^\\\s'\"]{{1,64}})",
    "device UUIDs": rf"\b({_DEVICE}{_UUID})",
}
_COMPILED = {kind: re.compile(pattern) for kind, pattern in _PATTERNS.items()}
# Where a pattern takes any script's letters, digits or spaces, its cue takes the "?" that stands for those.
_CUES = {
    "host names": (
        "://",
        r"""(?i)(?:ho[s?]t(?:name)?|node(?:_name)?)['"]?[\s\x1c-\x1f?]?[=:]""",
        r"[\w?.-]+\.(?:internal|local|lan|corp)",
    ),
    "addresses": (r"(?:[\d?]{1,3}\.){3}[\d?]", "(?:[0-9a-fA-F]{1,4}:){7}", "(?:[0-9a-f]{1,4}:){1,6}:"),
    "home paths": ("/home/", "/Users/", "/root/", rf"{_DRIVE}\\?Users"),
    "device UUIDs": (_DEVICE,),
}
_SCANNER = Scanner({pattern: _CUES[kind] for kind, pattern in _COMPILED.items()})
_OF_EVERY_MACHINE = re.compile(r"localhost|None|127\.[0-9.]+|0\.0\.0\.0")
_PUBLIC_SITES = ("docs.vllm.ai", "docs.sglang.ai", "docs.nvidia.com", "github.com", "huggingface.co", "pytorch.org")
"""Engines name these in their own advice."""
_OVERLAP = 1024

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
        (rf"""(["'])(?:/|~/|{_DRIVE})[^"'\n]*+\1""", r"\1[path]\1"),
        (rf"""(?<!{_IN_PATH}){_NOT_A_RATIO}(?:(?![/\\]){_IN_PATH})*+[/\\][^\s"'<>(),]++""", "[path]"),
        (rf"(?i)(?:{_DEVICE})?{_UUID}", "[uuid]"),
        (r"(?i)(?<!\w)[0-9a-f]{2}(?::[0-9a-f]{2}){5}(?!\w)", "[address]"),
        (rf"(?<!\d){_IPV4}(?!\d)(?::\d{{1,5}})?", "[address]"),
        (r"(?<![\w.+-])[\w.+-]++@[\w.-]++", "[host]"),
        (rf"""(?i)(\b{_HOST_KEY}(?:["']?[=:] ?["']?| ["'])|\bresolve {_HOST_KEY} )\w[\w.-]*+""", r"\1[host]"),
        (r"(?<![\w.-])(?!(?:on|the|to) )\w[\w.-]*+(?= port \d)", "[host]"),
        (rf"(?<![\w.-])(?:[\w-]++\.(?=\w))++(?!{_FILE_TYPE})[A-Za-z][\w-]++{_NOT_CODE}", "[host]"),
        (r"(?<![\w.:-])[A-Za-z][\w-]*+:\d{2,5}(?!\w|[.:]\d)", "[host]"),
    )
]
_PERHAPS_IPV6 = re.compile(r"(?i)(?<![0-9a-z])(?:[0-9a-f]{0,4}:){2,8}[0-9a-f]{0,4}(?!\w)(?:%\w{1,16})?")


def identifiers(streams: Iterable[BinaryIO]) -> dict[str, list[str]]:
    found: dict[str, set[str]] = {kind: set() for kind in _PATTERNS}
    for stream in streams:
        rest = ""
        for piece in text.decode(stream):
            whole, newline, rest = (rest + piece).rpartition("\n")
            if not newline:  # a very long line is searched in parts that overlap
                whole, rest = rest, rest[-_OVERLAP:]
            _search(whole, found)
        _search(rest, found)
    return {kind: sorted(values) for kind, values in found.items()}


def _search(content: str, found: dict[str, set[str]]) -> None:
    find = _SCANNER.finder(content.encode("ascii", "replace"))
    for kind, pattern in _COMPILED.items():
        listed = found[kind]
        if len(listed) == _MOST:
            continue
        for value in dict.fromkeys(match[match.lastindex or 0] for match in find(pattern, content)):
            if len(listed) < _MOST and not _OF_EVERY_MACHINE.fullmatch(value) and value not in _PUBLIC_SITES:
                listed.add(value)


def without_identifiers(content: str, hosts: Iterable[str]) -> str:
    """`hosts` are names to replace wherever they stand."""
    content = _PERHAPS_IPV6.sub(_without_address, content)
    for pattern, mark in _PRIVATE:
        content = pattern.sub(mark, content)
    for host in hosts:
        content = re.sub(rf"(?i)(?<![a-z0-9]){_NOT_A_MARK}{re.escape(host)}(?![a-z0-9])", "[host]", content)
    return content


def _without_address(match: re.Match[str]) -> str:
    """A time of day has the same shape, and an address may have a port or a colon after it."""
    for address in (match[0], match[0].rpartition(":")[0]):
        try:
            ipaddress.IPv6Address(address)
        except ValueError:
            continue
        return "[address]"
    return match[0]
