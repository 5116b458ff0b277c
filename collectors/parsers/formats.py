"""The formats that a source may have. A new one is one module with a `FORMAT`, and one line here."""

from collections import UserDict
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO

from collectors import text
from collectors.parsers.base import Format, ParseResult
from collectors.parsers.logs import other_engines
from ledger.errors import InputError, nearest
from ledger.events.excerpts import Layout
from ledger.plan.sources import Source

# A file is recognised as the first of these that claims it, so the particular come before the general.
_BROUGHT = {
    "sglang-bench": "results.load_tools.sglang_bench",  # which has most of vLLM's keys
    "vllm-bench": "results.load_tools.vllm_bench",
    "guidellm": "results.load_tools.guidellm",
    "aiperf": "results.load_tools.aiperf",
    "inference-perf": "results.load_tools.inference_perf",
    "lm-eval": "results.lm_eval",
    "prometheus": "results.prometheus",
    "sglang": "logs.sglang",
    "llama.cpp": "logs.llamacpp",
    "vllm": "logs.vllm",
    "nvidia-smi": "telemetry.nvidia_smi",
    "dcgm": "telemetry.dcgm",
    "rocm-smi": "telemetry.rocm_smi",
    "jsonl": "results.json_lines",
    "json": "results.json_document",
}
# What only a live run writes. No plan can name these for a file that is brought.
_LIVE = {
    "server-record": "records.server_record",
    "host-samples": "telemetry.host_series",
    "probe": "records.probe_record",
    "load": "records.load_record",
    "drift": "records.drift_record",
}


class _Formats(UserDict[str, Any]):
    """A parser is loaded only where there is such a file, so an auditor has less to trust."""

    def __getitem__(self, name: str) -> Format:
        found: Format | str = self.data[name]
        return import_module(f"{__package__}.{found}").FORMAT if isinstance(found, str) else found


FORMATS: Mapping[str, Format] = _Formats(_BROUGHT)
ALL_FORMATS: Mapping[str, Format] = _Formats(_BROUGHT | _LIVE)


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
    from collectors.parsers.telemetry import forms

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
