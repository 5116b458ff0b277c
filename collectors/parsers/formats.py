"""The formats that a source may have. A new one is one module, and one line here."""

from functools import partial
from typing import BinaryIO

from collectors import text
from collectors.parsers.base import Format, ParseResult
from collectors.parsers.logs import llamacpp, other_engines, sglang, vllm
from collectors.parsers.records import lazy_formats, server_record
from collectors.parsers.results import json_document, json_lines, lm_eval, prometheus
from collectors.parsers.results.load_tools import aiperf, guidellm, inference_perf, sglang_bench, vllm_bench
from collectors.parsers.telemetry import dcgm, forms, host_series, nvidia_smi, rocm_smi
from ledger.errors import InputError, nearest
from ledger.events.excerpts import Layout
from ledger.plan.sources import Source

# A file is recognised as the first of these that claims it, so the particular come before the general.
FORMATS = {
    format.name: format
    for format in (
        sglang_bench.FORMAT,  # which has most of vLLM's keys
        vllm_bench.FORMAT,
        guidellm.FORMAT,
        aiperf.FORMAT,
        inference_perf.FORMAT,
        lm_eval.FORMAT,
        prometheus.FORMAT,
        sglang.FORMAT,
        llamacpp.FORMAT,
        vllm.FORMAT,
        nvidia_smi.FORMAT,
        dcgm.FORMAT,
        rocm_smi.FORMAT,
        json_lines.FORMAT,
        json_document.FORMAT,
    )
}


# What only a live run writes. No plan can name these for a file that is brought.
_LIVE = {format.name: format for format in (server_record.FORMAT, host_series.FORMAT, *lazy_formats.FORMATS)}
ALL_FORMATS = FORMATS | _LIVE


def format_named(name: str) -> Format:
    if name not in ALL_FORMATS:
        raise InputError(f"unknown format '{name}'; {nearest(name, FORMATS)}")
    return ALL_FORMATS[name]


def layout_of(name: str) -> Layout | None:
    """None for a format of a later release."""
    if not (format := ALL_FORMATS.get(name)):
        return None
    return "log" if format.role == "log" else format.layout


def named_for(role: str, format: Format, fact: str) -> str:
    """A fact's full name. A format that serves one role has that role in its names already."""
    if format.role is None:
        return f"{role}.{fact}"
    return fact if role == format.role else role + fact.removeprefix(format.role)


def recognise(stream: BinaryIO) -> Format | None:
    stream.seek(0)
    head = next(text.decode(stream), "")
    found = next((format for format in FORMATS.values() if format.recognises(head)), None)
    may_be_a_log = found and (found.role == "gpu" or found.is_generic)  # with a table in it, or in JSON lines
    return None if may_be_a_log and other_engines.named_in(head) else found


def as_brought(stream: BinaryIO, source: Source, name: str) -> Source:
    """The source in the format that reads this file. Only a GPU file can be in another than the plan's."""
    if format_named(source.format).role != "gpu":
        return source
    try:
        return source.model_copy(update={"format": forms.reader_for(stream, source).format})
    except InputError as error:
        raise InputError(f"cannot read {name}: {error}") from None


def that_read(source: Source, parser: str) -> Format | None:
    """The format behind facts of this source that name this parser. None for a format of a later release."""
    planned, named = ALL_FORMATS.get(source.format), ALL_FORMATS.get(parser)
    return named if planned and planned.role == "gpu" and (not named or named.role == "gpu") else planned


def not_recognised(stream: BinaryIO, name: str, advice: str) -> str:
    """What to say of a file that no format claims."""
    stream.seek(0)
    if not (head := next(text.decode(stream), "")).strip():
        return f"{name} is empty"
    if engine := other_engines.named_in(head):
        return f"{name} is a log of {engine}, which is not read: only vLLM, SGLang and llama.cpp are"
    return f"cannot tell what {name} is: {advice}"


def check_options(source: Source) -> None:
    """Raises InputError, starting with the key."""
    format = format_named(source.format)
    for key in sorted(source.stored().keys() - format.options - {"format"}):
        raise InputError(f"{key}: the format '{format.name}' does not take it")
    format.check(source)


def read(stream: BinaryIO, source: Source, role: str | None, name: str) -> list[ParseResult]:
    """What a file says, with the role in front of names that need it. `name` is the file's, for messages."""
    format = format_named(source.format)
    stream.seek(0)
    try:
        readings = format.parse(stream, source)
    except InputError as error:
        other = recognise(stream)
        hint = f" (it looks like {other.name})" if other and other is not format and not other.is_generic else ""
        raise InputError(f"cannot read {name} as {format.name}: {error}{hint}") from None
    return [reading.renamed(partial(named_for, role, format)) for reading in readings] if role else readings
