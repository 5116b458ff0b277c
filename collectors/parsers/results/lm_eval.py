"""The results file of lm-evaluation-harness, 0.3 and later."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from collectors.parsers.base import Format, ParseResult
from collectors.parsers.results import dates, json_values
from collectors.parsers.results.aggregations import Location, Match, agrees, is_finite
from collectors.parsers.results.findings import Findings, check_selectors
from collectors.parsers.results.json_values import brief
from ledger import limits
from ledger.errors import InputError
from ledger.plan.figures import MADE_AT
from ledger.plan.sources import Source

TASK_FACTS = 2000

# The order in which the harness itself looks for a model's name among its arguments.
_MODEL_ARGUMENTS = ("peft", "delta", "pretrained", "model", "path", "engine")
_TEXTS: dict[str, Location] = {"revision": ("config", "model_sha"), "harness_version": ("lm_eval_version",)}
_RESULTS = re.compile(r'"results"\s*+:\s*+\{')
_COMPANION = re.compile(r'"(?:versions|n-shot|group_subtasks|lm_eval_version)"\s*+:|_stderr,[^"]{1,100}+"\s*+:')


def parse(stream: BinaryIO, source: Source) -> list[ParseResult]:
    root = json_values.read(stream, 'a samples file is read with the format "jsonl"')
    if not isinstance(json_values.at(root, "results"), dict):
        raise InputError('this is not a result of lm-evaluation-harness: it has no "results"; use the format "json"')
    findings = Findings(root)
    _add_model(root, findings)
    for name, location in _TEXTS.items():
        if (value := json_values.at(root, *location)) and isinstance(value, str):
            findings.add(name, value, location)
        elif name == "revision" and (given := next(_arguments(root, ["revision"]), None)):
            findings.add(name, *given)
        else:
            findings.omit(name, f"the file has no {location[-1]}")
    dates.add_latest(findings, [Match(("date",), root.get("date"))])
    # Groups come first, so that a limit on facts costs only their subtasks.
    tasks = sorted(_members(root, "results"), key=lambda task: (task not in _members(root, "groups"), task))
    for task in tasks:
        _audit(root, task, findings)
    _add_tasks(root, tasks, findings)
    findings.select(source.facts)
    if root.get("samples"):
        findings.add_digests_without_details()
    return [findings.reading()]


def recognises(head: str) -> bool:
    return head.lstrip().startswith("{") and bool(_RESULTS.search(head) and _COMPANION.search(head))


def _add_model(root: Any, findings: Findings) -> None:
    """`config.model` is the harness's back end, such as "hf", and never the model."""
    for value, location in ((json_values.at(root, "model_name"), ("model_name",)), *_arguments(root, _MODEL_ARGUMENTS)):
        if value and isinstance(value, str):
            findings.add("model", value, location)
            return
    findings.omit("model", "neither model_name nor config.model_args names it")


def _arguments(root: Any, keys: Sequence[str]) -> Iterator[tuple[str, Location]]:
    place = ("config", "model_args")
    is_text = isinstance(arguments := json_values.at(root, *place), str)
    if is_text:
        pairs = (each.partition("=") for each in arguments.split(","))
        arguments = {key.strip(): value.strip() for key, _, value in pairs}
    for key in keys:
        if (value := json_values.at(arguments, key)) and isinstance(value, str):
            yield value, place if is_text else (*place, key)


def _add_tasks(root: Any, tasks: list[str], findings: Findings) -> None:
    figures = [figure for task in tasks for figure in _figures(root, task)]
    uses = Counter(name for name, _ in figures)
    for name, location in figures[:TASK_FACTS]:
        if uses[name] > 1:
            findings.omit(name, "several figures would have this name; select one under facts")
        elif is_finite(value := json_values.at(root, *location)):
            findings.add(name, value, location)
        else:
            findings.omit(name, "the file gives no number for it")
    if len(figures) > TASK_FACTS:
        findings.notes.append(f"only {TASK_FACTS:,} of {len(figures):,} figures are facts; select others under facts")
    if not figures:
        findings.notes.append("the file has no task with a score")
    if limit := json_values.at(root, "config", "limit"):
        findings.notes.append(f"the harness ran with --limit {brief(limit)}, so scores may cover part of each task")


def _figures(root: Any, task: str) -> Iterator[tuple[str, Location]]:
    for key, value in sorted(_members(root, "results", task).items()):
        metric, comma, chosen_by = key.partition(",")
        if comma or not isinstance(value, str | dict | list):
            yield _name(task, metric, *([] if chosen_by in ("", "none") else [chosen_by])), ("results", task, key)
    for name, location in (
        ("samples", ("n-samples", task, "effective")),
        ("samples_available", ("n-samples", task, "original")),
        ("shots", ("n-shot", task)),
    ):
        if json_values.at(root, *location) is not None and name not in _members(root, "results", task):
            yield _name(task, name), location


def _audit(root: Any, task: str, findings: Findings) -> None:
    """A group's score is written twice, and a file saved from Python can hold the rows behind a mean."""
    metrics = json_values.at(root, "configs", task, "metric_list")
    means = [
        json_values.at(each, "metric") for each in _items(metrics) if json_values.at(each, "aggregation") == "mean"
    ]
    rows = _items(json_values.at(root, "samples", task))
    for key, stated in _members(root, "results", task).items():
        metric, _, chosen_by = key.partition(",")
        others = {"groups": json_values.at(root, "groups", task, key)}
        values = (
            [json_values.at(row, metric) for row in rows if json_values.at(row, "filter") == chosen_by]
            if metric in means
            else []
        )
        if values and all(isinstance(value, int | float) and abs(value) < 2**53 for value in values):
            others["samples"] = math.fsum(values) / len(values)
        for where, other in others.items():
            if _is_score(stated) and _is_score(other) and not agrees(stated, other):
                findings.dispute(
                    [("results", task, key), ("groups", task, key)],
                    f"{brief(key)} of {brief(task)} is {stated}, but the {where} give {other:.10g}",
                )


def _is_score(value: object) -> bool:
    return is_finite(value) and abs(value) < 2**53


def _name(*parts: str) -> str:
    return ".".join(re.sub(r"[^A-Za-z0-9._-]+", "_", part).strip("._-")[:80] or "x" for part in parts)


def _members(root: Any, *location: str) -> dict[str, Any]:
    return value if isinstance(value := json_values.at(root, *location), dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


FORMAT = Format(
    "lm-eval",
    3,
    parse,
    recognises,
    ("model", *_TEXTS, MADE_AT, "*.*"),
    options=frozenset({"facts"}),
    most_bytes=limits.JSON_BYTES,
    check=check_selectors,
)
