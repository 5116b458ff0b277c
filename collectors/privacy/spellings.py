"""Patterns for the ways in which programs write one text: escaped, URL-encoded, coloured, wrapped or in base64."""

import base64
import re
import unicodedata

WIDEST = 1024
"""No pattern matches more bytes than this for each byte of its text."""

_BACKSLASHES = 8  # JSON within JSON, four deep
_LETTER_ESCAPES = {"\t": "t", "\b": "b", "\f": "f"}
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"}
_OTHER_FORMS = {" ": ("+", "\n", "\r\n"), '"': ('""',), "'": ("''", r"'\''", "'\"'\"'")}
_IN_URLS = {"+": "-", "/": "_"}


def patterns(text: str, codec: str) -> list[re.Pattern[bytes]]:
    """For a file in this encoding. Each alternative begins with a literal, which lets `re` skip to where one may be."""
    spelling = _Spelling(codec)
    texts = sorted({text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)})
    plain = [spelling.interruption.join(map(spelling.of, each)) for each in texts]
    packed = [spelling.line_break.join(map(spelling.of_base64, each)) for each in _in_base64(text.encode())]
    return [re.compile(pattern) for pattern in (*plain, *packed)]


def _in_base64(data: bytes) -> list[str]:
    """At each of the three places in a group where it may begin, the characters that its neighbours have no part in."""
    return [
        base64.b64encode(bytes(before) + data).decode()[(before * 8 + 5) // 6 : (before + len(data)) * 8 // 6]
        for before in range(3)
    ]


def _either(*choices: bytes) -> bytes:
    return b"(?:%s)" % b"|".join(choices)


class _Spelling:
    def __init__(self, codec: str) -> None:
        self._codec = codec
        one = self._exactly("\\")
        self._backslashes = b"%s(?:%s){0,%d}" % (one, one, _BACKSLASHES - 1)
        breaks = (self._exactly("\n"), self._exactly("\r\n"), self._escaped("n"), self._escaped(r"r\n"))
        self.line_break = _either(*breaks) + b"?"
        escape = _either(self._exactly("\x1b"), *map(self._escaped, ("u001b", "x1b", "033")))
        digit = b"[0-9;]".join(each * b"\0" for each in (codec == "utf-16-be", codec == "utf-16-le"))
        colour = b"%s%s(?:%s){0,24}%s" % (escape, self._exactly("["), digit, self._exactly("m"))
        wrap = _either(*breaks) + b"(?:%s){0,40}" % self._exactly(" ")
        self.interruption = _either(colour, wrap) + b"{0,3}"

    def of(self, character: str) -> bytes:
        code, units, utf8 = ord(character), character.encode("utf-16-be").hex(" ", 2).split(), character.encode()
        forms = [
            self._exactly(character),
            b"".join(self._escaped(f"u{unit}") for unit in units),
            b"".join(self._percent(byte) for byte in utf8),
        ]
        if not (character.isascii() and character.isalnum()):
            forms += map(self._exactly, _OTHER_FORMS.get(character, ()))
            forms += map(self._escaped, (_LETTER_ESCAPES.get(character, character), f"x{code:02x}", f"U{code:08x}"))
            forms.append(b"".join(self._escaped(f"x{byte:02x}") for byte in utf8))
            entities = (_ENTITIES.get(character), f"&#{code};", f"&#{code:03};", f"&#x{code:x};", f"&#x{code:X};")
            forms += map(self._exactly, filter(None, entities))
        if self._codec == "utf-8" and not character.isascii() and (old := character.encode("cp1252", "ignore")):
            forms.append(re.escape(old))
        return _either(*dict.fromkeys(forms))

    def of_base64(self, character: str) -> bytes:
        if character not in _IN_URLS:
            return self._exactly(character)
        return _either(self._exactly(_IN_URLS[character]), self.of(character))

    def _exactly(self, text: str) -> bytes:
        return re.escape(text.encode(self._codec))

    def _escaped(self, text: str) -> bytes:
        return b"%s(?i:%s)" % (self._backslashes, self._exactly(text))

    def _percent(self, byte: int) -> bytes:
        """A URL within a URL has its percent signs encoded again."""
        return b"%s(?:%s){0,2}(?i:%s)" % (self._exactly("%"), self._exactly("25"), self._exactly(f"{byte:02x}"))
