"""The "Serving Benchmark Result" tables in a console's output, each as the object that vLLM would have saved."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from collectors.text import ESCAPE
from ledger.errors import InputError

_LABELS = {
    "successful requests": "completed",
    "failed requests": "failed",
    "benchmark duration (s)": "duration",
    "total input tokens": "total_input_tokens",
    "total generated tokens": "total_output_tokens",
    "request throughput (req/s)": "request_throughput",
    "request goodput (req/s)": "request_goodput",
    "output token throughput (tok/s)": "output_throughput",
    "total token throughput (tok/s)": "total_token_throughput",
    "peak output token throughput (tok/s)": "max_output_tokens_per_s",
    "peak concurrent requests": "max_concurrent_requests",
    "acceptance rate (%)": "spec_decode_acceptance_rate",
    "acceptance length": "spec_decode_acceptance_length",
    "request rate configured (rps)": "request_rate",
    "traffic request rate": "request_rate",
    "burstiness factor": "burstiness",
    "maximum request concurrency": "max_concurrency",
    # SGLang's own, with a misspelling that it printed for months.
    "max request concurrency": "max_concurrency",
    "max reqeuest concurrency": "max_concurrency",
    "backend": "backend",
    "total generated tokens (retokenized)": "total_output_tokens_retokenized",
    "accept length": "accept_length",
}
_LATENCIES = {
    **{name: name for name in ("ttft", "tpot", "itl", "e2el")},
    "e2e latency": "e2e_latency",
    "client queue time": "client_queue_time",
    "e2el incl. client queue": "e2el_including_client_queue",
}
_ANNOUNCED = ("request_rate", "burstiness", "max_concurrency")
_ARGUMENTS = {
    **{"model": "model_id", "tokenizer": "tokenizer_id"},
    **{name: name for name in ("backend", "num_prompts", "dataset_name", "random_output_len", "random_range_ratio")},
}

_TITLE = re.compile(r"(?<!=)={3,80}+ ?([A-Za-z][A-Za-z -]{3,60}?) ?={3}")
_OURS = "serving benchmark result"
_RULE = re.compile(r"={20}")
_ROW = re.compile(
    rf"(?<![A-Za-z_-])(?:(?P<label>{'|'.join(map(re.escape, _LABELS))})"
    rf"|(?P<statistic>mean|median|p[0-9.]{{1,9}}) (?P<latency>{'|'.join(map(re.escape, _LATENCIES))}) \(ms\))"
    r':\s*+(?P<value>not set|[^\s\\"<|]*+)(?P<more>\s[0-9]{3}(?![0-9%]))?',
    re.IGNORECASE | re.ASCII,
)
_WORD_BEFORE = re.compile(r"[A-Za-z-]+ \Z")
_NAMESPACE = re.compile(r"\b(?:Namespace|TrafficArgs)\(")
_ARGUMENT = re.compile(rf"[(\s]({'|'.join(_ARGUMENTS)})=(?:'([^'\\]{{1,1000}})'|([0-9.]{{1,15}}))[,)]")
_NUMBER = re.compile(r"[0-9]{1,15}(?:\.([0-9]{1,20}))?")
_WHOLE = re.compile(r"(?:\.[0-9]{2}|\s|={20})\Z")
_GAVE_UP = re.compile(r"Error: (?:Initial test run|Warmup) failed")
_TRACEBACK = "Traceback (most recent call last)"
_UNDER_WAY = re.compile(r"Starting (?:initial|warmup|main benchmark)")


@dataclass
class Table:
    first_line: int = 0
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    rounding: dict[str, float] = field(default_factory=dict)
    own_keys: set[str] = field(default_factory=set)
    """Those of its rows, as against what the tool announced before it."""
    lead: str = ""
    """The word that a logger put before its first line."""
    has_heading: bool = False
    has_died: bool = False
    """The benchmark ended without a table, and this has only what it announced."""
    is_open: bool = False
    """The text ends before its closing rule."""

    @property
    def is_sglangs(self) -> bool:
        return not self.own_keys.isdisjoint(("backend", "total_output_tokens_retokenized"))

    def set(self, key: str, text: str, line: int) -> None:
        self.values[key], self.lines[key] = _value(text), line
        if number := _NUMBER.fullmatch(text):
            self.rounding[key] = 10 ** -len(number[1] or "") / 2

    def add_row(self, key: str, text: str, line: int) -> None:
        if key in self.own_keys and self.values[key] != _value(text):
            raise InputError(
                f"line {line} gives {key} again in the table from line {self.first_line}; "
                "if two benchmarks wrote at once, give each its own file"
            )
        if key != "request_rate" or key not in self.values:  # the announcement has more digits
            self.set(key, text, line)
            self.own_keys.add(key)


def tables(lines: Iterable[tuple[int, str]]) -> list[Table]:
    """A table that has lost its heading is one too, for it might be the one that failed."""
    found = [
        each for each in _scan(_segments(lines)) if each.has_heading or "duration" in each.own_keys or not each.own_keys
    ]
    for table in found:
        # The versions that count failures name the rate unless it is unlimited.
        if {"failed", "duration"} <= table.own_keys and "request_rate" not in table.values:
            table.set("request_rate", "inf", table.first_line)
    return found


def _scan(segments: Iterable[tuple[int, str]]) -> Iterator[Table]:
    """SGLang prints its arguments twice, and a benchmark that lives may print the tracebacks of its requests."""
    table, is_foreign, has_begun, has_raised = Table(), False, False, False
    for number, text in segments:
        title, row = _TITLE.search(text) if "===" in text else None, _ROW.search(text) if ":" in text else None
        key, lead = (_key(row), _lead(text, row)) if row else ("", "")
        is_heading = bool(title and title[1].lower() == _OURS)
        has_arguments = "num_prompts=" in text and bool(_NAMESPACE.search(text))
        is_announcement = "duration" in table.own_keys and key == "request_rate"
        gave_up = bool(_GAVE_UP.search(text))
        if table.first_line and (is_heading or has_arguments or is_announcement or gave_up or _RULE.search(text)):
            yield table
            table = Table()
        if gave_up or (has_arguments and table.lines and (has_begun or has_raised)):
            yield replace(table, first_line=min(table.lines.values(), default=number), has_died=True)
            table = Table()
        has_begun = bool(table.lines and (has_begun or _UNDER_WAY.search(text)))
        has_raised = bool(table.lines and (has_raised or _TRACEBACK in text))
        if title and is_heading:
            table.first_line, table.lead, table.has_heading, is_foreign = number, _lead(text, title), True, False
        elif title or _RULE.search(text):
            is_foreign = bool(title and "result" in title[1].lower())
        elif has_arguments:
            table = Table()
            for name, quoted, digits in _ARGUMENT.findall(text):
                table.values[_ARGUMENTS[name]], table.lines[_ARGUMENTS[name]] = quoted or _value(digits), number
        elif row:
            if key == "completed" and not table.first_line and not is_foreign:
                table.first_line, table.lead = number, lead
            if not table.first_line and key in _ANNOUNCED and not is_foreign:
                table.set(key, row["value"], number)
            elif table.first_line and lead in ("", table.lead):  # any other word is part of another label
                table.add_row(key, row["value"] + (row["more"] or ""), number)
    if table.first_line:
        yield replace(table, is_open=True)
    elif table.lines:
        yield replace(table, first_line=min(table.lines.values()), has_died=has_raised, is_open=not has_raised)


def _segments(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """A progress bar writes over its line. The last line is passed over where its number may be cut short."""
    for number, line in lines:
        *parts, last = ESCAPE.sub("", line).replace("\N{NO-BREAK SPACE}", " ").split("\r")
        yield from ((number, part) for part in (*parts, last if _WHOLE.search(last) else "") if part)


def _key(row: re.Match[str]) -> str:
    if row["label"]:
        return _LABELS[row["label"].lower()]
    return f"{row['statistic'].lower()}_{_LATENCIES[row['latency'].lower()]}_ms"


def _lead(text: str, found: re.Match[str]) -> str:
    word = _WORD_BEFORE.search(text[max(0, found.start() - 40) : found.start()])
    return word[0] if word else ""


def _value(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    return None if text in ("None", "not set") else text
