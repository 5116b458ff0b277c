"""Replacing credentials in a text or a stream, and nothing else."""

import codecs
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import BinaryIO
from urllib.parse import quote

from collectors.privacy.credentials.assignments import NAME_CUES, find_assignments
from collectors.privacy.credentials.shapes import SHAPE_CUES, find_shapes
from collectors.privacy.credentials.vocabulary import Span, is_placeholder
from collectors.privacy.cues import Cues, Scanner
from ledger import limits
from ledger.errors import LimitError
from ledger.events.facts import MASK

# Not text.ESCAPE, which ends at any letter: after a cut-off escape it would take the first of a credential's name.
_COLOUR = re.compile(rb"\x1b\[[0-9;]{0,40}m")
_COLOURS: Cues = {
    re.compile(_COLOUR.pattern.decode()): [r"\x1b\[[0-9;]*m"],
    re.compile(r"\\\\{0,15}(?:u001[bB]|x1[bB]|033)\[[0-9;]{0,40}m"): [r"\\+(?:u001[bB]|x1[bB]|033)\["],
}
_UNMARKED_UTF16 = re.compile(r"\x00[^\x00]\x00[^\x00]\x00")
_NULS = re.compile(r"\x00+")
_SCANNER = Scanner({**_COLOURS, _UNMARKED_UTF16: [_UNMARKED_UTF16.pattern], **NAME_CUES, **SHAPE_CUES})
_WITHIN_A_LINE = re.compile(r"[^\r\n]+")
_MASKED = re.compile(re.escape(MASK))
_SHORT = 8  # a shorter value turns up by chance inside other words and numbers
_LOOKAHEAD = 4 * 65_536  # how far past its name's line a value is looked for: the bytes of 65,536 characters

# collectors.text replaces bad bytes and drops the mark. These codecs give every byte back.
_CODECS = (
    (codecs.BOM_UTF16_LE, "utf-16-le", "surrogatepass"),
    (codecs.BOM_UTF16_BE, "utf-16-be", "surrogatepass"),
    (codecs.BOM_UTF8, "utf-8", "surrogateescape"),
    (b"", "utf-8", "surrogateescape"),
)
_Utf8Decoder = codecs.getincrementaldecoder("utf-8")


def mask_text(text: str, known: Iterable[str] = ()) -> str:
    """The text with its credentials masked. `known` are secret values to mask wherever they stand."""
    return _replace(text, find_credentials(text, _literals(known)))


def mask_stream(stream: BinaryIO, masked_lines: list[int], known: Iterable[str] = ()) -> Iterator[bytes]:
    """The bytes to store, in pieces. Appends the number of each line that it changed to `masked_lines`."""
    literals = _literals(known)
    blocks = iter(partial(stream.read, limits.MIB), b"")
    head = b""
    while len(head) < len(codecs.BOM_UTF8) and (block := next(blocks, b"")):
        head += block
    mark, encoding, errors = next(codec for codec in _CODECS if head.startswith(codec[0]))
    yield mark
    pieces = chain([head[len(mark) :]], blocks)
    if encoding == "utf-8":
        yield from _mask_utf8(pieces, errors, masked_lines, literals)
        return
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    recoded = (decoder.decode(piece).encode("utf-8", errors) for piece in pieces)
    for piece in _mask_utf8(recoded, errors, masked_lines, literals):
        yield piece.decode("utf-8", errors).encode(encoding, errors)
    yield decoder.getstate()[0]  # a last character that was cut off


def _mask_utf8(
    pieces: Iterable[bytes], errors: str, masked_lines: list[int], literals: list[re.Pattern[str]]
) -> Iterator[bytes]:
    ahead: list[Span] = []
    for window, cut, number in _windows(pieces, errors):
        spans = ahead
        if literals or _SCANNER.may_match(_COLOUR.sub(b"", window) if b"\x1b" in window else window):
            spans = _merge([*ahead, *find_credentials(_Utf8Decoder(errors).decode(window), literals)])
        if not spans:
            yield window[:cut]
            continue
        decoder = _Utf8Decoder(errors)
        final = decoder.decode(window[:cut])
        ahead = [Span(start - len(final), end - len(final), mask) for start, end, mask in spans if start >= len(final)]
        spans = spans[: len(spans) - len(ahead)]
        masked_lines.extend(dict.fromkeys(_line_numbers(final, spans, number)))
        yield _replace(final, spans).encode("utf-8", errors) + decoder.getstate()[0]  # a character may be cut off


def find_credentials(text: str, literals: Sequence[re.Pattern[str]] = ()) -> list[Span]:
    """Where the credentials stand: in order, apart from each other, and each within one line."""
    plain = text
    layers = []
    for colour in _COLOURS:
        layers.append((colour, plain))
        plain = colour.sub("", plain)
    narrow = plain.encode("ascii", "replace")  # str.lower can change a text's length
    find, lowered = _SCANNER.finder(narrow), narrow.lower().decode()
    spans = [*find_assignments(plain, lowered, find), *find_shapes(plain, lowered, find)]
    spans += _find_literals(plain, literals)
    for colour, coloured in reversed(layers):
        spans = _with_colours(spans, colour, coloured)
    if "\0" in text and _UNMARKED_UTF16.search(text):
        spans += _in_unmarked_utf16(text, literals)
    return _merge(
        Span(*line.span(), mask)
        for start, end, mask in spans
        for line in _WITHIN_A_LINE.finditer(text, start, end)
        if line[0] != MASK
    )


def _in_unmarked_utf16(text: str, literals: Sequence[re.Pattern[str]]) -> list[Span]:
    """PowerShell appends it to a UTF-8 file, and log parsers read it by dropping the NULs. Its masks get NULs too."""
    spans = _with_colours(find_credentials(text.replace("\0", ""), literals), _NULS, text)
    return [Span(start, end, "\0".join(mask)) for start, end, mask in spans if text.startswith("\0", start + 1)]


def _literals(known: Iterable[str]) -> list[re.Pattern[str]]:
    """A pattern for each way in which a known value is printed. A short number could be any measurement."""
    values = {line.strip() for value in known for line in value.split("\n")}
    patterns = []
    for value in sorted(values):
        if is_placeholder(value) or (len(value) < _SHORT and (value.isdigit() or not re.search(r"\w", value))):
            continue
        escaped = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
        nested = {json.dumps(form)[1:-1] for form in escaped}
        for form in map(re.escape, {value, quote(value, safe="", errors="replace"), *escaped, *nested}):
            whole_word = rf"(?:(?<![\w\\]{form})|(?<=\\[nrt]{form}))(?!\w)" if len(value) < _SHORT else ""
            patterns.append(re.compile(form + whole_word))
    return patterns


def _find_literals(text: str, literals: Iterable[re.Pattern[str]]) -> Iterator[Span]:
    for pattern in literals:
        for match in pattern.finditer(text):
            start, end = match.span()
            if not _MASKED.search(text, max(0, end - len(MASK)), start + len(MASK)):
                yield Span(start, end)


def _with_colours(spans: list[Span], colour: re.Pattern[str], coloured: str) -> list[Span]:
    """Spans found with the colour codes taken out, as they stand with the codes in."""
    if not spans:
        return spans
    codes = [match.span() for match in colour.finditer(coloured)]
    removed = [0, *accumulate(end - start for start, end in codes)]
    places = [start - before for (start, _), before in zip(codes, removed, strict=False)]
    return [
        Span(start + removed[bisect_right(places, start)], end + removed[bisect_left(places, end)], mask)
        for start, end, mask in spans
    ]


def _merge(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, -len(span.mask))):
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def _replace(text: str, spans: list[Span]) -> str:
    pieces, position = [], 0
    for start, end, mask in spans:
        pieces += [text[position:start], mask]
        position = end
    return "".join([*pieces, text[position:]])


def _line_numbers(text: str, spans: list[Span], number: int) -> Iterator[int]:
    position = 0
    for span in spans:
        number += text.count("\n", position, span.start)
        position = span.start
        yield number


def _windows(pieces: Iterable[bytes], errors: str) -> Iterator[tuple[bytes, int, int]]:
    """Overlapping runs of whole lines, each with its cut and the number of its first line.

    A window is final up to its cut, and the next one begins there.
    """
    number, opening = 1, b""
    held: list[bytes] = []
    fresh = 0  # of the bytes held, how many were in no window yet
    line, length = _Utf8Decoder(errors), 0  # the characters of the line that has not ended
    for piece in pieces:
        opening = opening or piece.lstrip()[:1]
        longest = limits.JSON_BYTES if opening in (b"{", b"[") else limits.LINE_CHARACTERS  # JSON may be all one line
        end = piece.rfind(b"\n") + 1
        length += len(line.decode(piece[: piece.index(b"\n")] if end else piece, final=end > 0))
        if length > longest:
            number += sum(each.count(b"\n") for each in held)
            raise LimitError(f"line {number} is longer than the limit of {longest:,} characters")
        if end:
            length = len(line.decode(piece[end:]))
        fresh += len(piece)
        if not end or fresh <= 4 * _LOOKAHEAD:
            held.append(piece)
            continue
        window = b"".join([*held, memoryview(piece)[:end]])
        cut = window.rfind(b"\n", 0, -_LOOKAHEAD) + 1
        held, fresh = [window[cut:], piece[end:]], 0
        if cut:
            yield window, cut, number
            number += window.count(b"\n", 0, cut)
    window = b"".join(held)
    held.clear()
    yield window, len(window), number
