"""Candidates side by side: their recipes, gates and latest results."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from pydantic import JsonValue

from ledger.plan.command_line import typed
from ledger.plan.comparison import is_number
from ledger.plan.plan import RECIPE_KEYS, Candidate
from ledger.rounding import among
from ledger.wording import short
from projections.judge.side_by_side import usual_facts
from projections.judge.verdicts import Assessment
from projections.report import screening
from projections.report.candidates import CandidateSection
from projections.report.chains import Chains, Value, shown
from projections.report.runs import facts_of

# The other keys may name paths, hosts or devices, so their words are screened.
_PUBLIC = ("engine", "model", "revision", "settings", "hardware", "shm_size", "memory_limit")
_OPTION = re.compile(r"--?[A-Za-z]")
_IMAGE_WITH_A_TAG = re.compile(r"(?:[\w.:-]+/)+(?:vllm|sglang|llama)[\w.-]*[:@][\w.:-]+")
_PLACEHOLDERS = ("{model}", "{port}", "{revision}")

Cell = tuple[Value, JsonValue]
"""What is shown, and what is compared: two withheld values may still differ."""


class Line(NamedTuple):
    name: str
    cells: list[tuple[Value, int] | None]
    """Equal values have the same number."""


class Compared(NamedTuple):
    parts: Mapping[str, Sequence[Line]]
    leading: Set[str]
    """The facts that are shown unasked, besides the engine's own. A run with a load probe has hundreds."""
    first_pair: tuple[int, int]
    """The first candidate's baseline and that candidate, or else the first two."""


def compared(sections: Sequence[CandidateSection], chains: Chains) -> Compared:
    assessments = [each.assessment for each in sections]
    states: list[dict[str, Cell]] = [
        {name: (Value(gate.state, "state", gate.chain), gate.state) for name, gate in each.gates.items()}
        for each in sections
    ]
    parts = {
        "Recipe": lines([recipe(each, chains) for each in assessments]),
        "Gates": lines(states),
        "Results of the latest run": lines([results(each, chains) for each in assessments]),
    }
    gated = {fact for each in assessments for gate in each.entry.plan.gates.values() for fact in gate.facts}
    labels, baseline = [each.entry.label for each in assessments], assessments[0].baseline if assessments else None
    return Compared(
        parts,
        gated.union(*(usual_facts(each, each) for each in assessments)),
        (labels.index(baseline.entry.label), 0) if baseline and baseline.entry.label in labels else (0, 1),
    )


def lines(columns: Sequence[Mapping[str, Cell]]) -> list[Line]:
    found = []
    for name in dict.fromkeys(name for column in columns for name in column):
        numbers: dict[str, int] = {}
        cells = _told_apart(name, [column.get(name) for column in columns])
        found.append(Line(name, [c and (c[0], numbers.setdefault(_spelling(c[1]), len(numbers))) for c in cells]))
    return found


def _told_apart(name: str, cells: Sequence[Cell | None]) -> Iterator[Cell | None]:
    """Figures get the digits by which they differ from the next higher and lower."""
    figures = [cell[1] if cell and is_number(cell[1]) else None for cell in cells]
    for cell, figure, text in zip(cells, figures, among(figures, name), strict=True):
        yield (cell[0]._replace(text=text), figure) if cell and figure is not None else cell


def recipe(assessment: Assessment, chains: Chains) -> dict[str, Cell]:
    cells: dict[str, Cell] = {}
    for key, part, value in _parts(assessment.entry.candidate):
        name, text = f"{key} {part}".strip(), shown(value)
        if key not in _PUBLIC:
            name = f"{key} {chains.screen.name(part)}".strip()
            text = " ".join(_word(key, str(word), chains) for word in (value if isinstance(value, list) else [value]))
            text = screening.GAP if text and screening.is_private(part) else text
        while name in cells:
            name += " (again)"
        cells[name] = chains.declared(name, text or "given", assessment.entry.revision.event), [part, value]
    return cells


def results(assessment: Assessment, chains: Chains) -> dict[str, Cell]:
    """Of one run, the latest that counts, so that no column mixes runs."""
    counted = [view for view in assessment.views if not view.run.retracted]
    stated = ((view, seen) for view in counted[-1:] for seen in facts_of(view))
    return {
        seen.fact.name: (chains.fact(held), held.value)
        for view, seen in stated
        for held in [view.fact(seen.fact.name) or seen]
    }


def _word(key: str, word: str, chains: Chains) -> str:
    if key == "image" or (key == "command" and _IMAGE_WITH_A_TAG.fullmatch(word)):
        return screening.image(word)
    if word in _PLACEHOLDERS:
        return word
    if isinstance(value := typed(word), dict):
        return chains.screen.value(value, depth=3)
    return chains.screen.name(word)


def _spelling(value: JsonValue) -> str:
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, sort_keys=True)


def _parts(candidate: Candidate) -> Iterator[tuple[str, str, JsonValue]]:
    stored = {"engine": candidate.engine, **candidate.stored()}
    for key in filter(stored.__contains__, RECIPE_KEYS):
        if key == "command":
            yield from ((key, option, words) for option, words in _options(candidate.command))
        elif key == "files":
            for path, file in candidate.files.items():
                name = path.rpartition("/")[2]
                yield from ((key, option, value) for option, value in (file.options or {}).items())
                yield from [(key, name, short(file.sha256))] if file.sha256 else []
        elif isinstance(stored[key], dict):
            yield from ((key, part, value) for part, value in stored[key].items())
        else:
            yield key, "", stored[key]


def _options(command: Sequence[str]) -> Iterator[tuple[str, JsonValue]]:
    """Each option with its values, after the words that lead the command."""
    words = ["", *(part for word in command for part in (word.split("=", 1) if _OPTION.match(word) else [word]))]
    starts = [0, *(at for at, word in enumerate(words) if _OPTION.match(word)), len(words)]
    for first, after in pairwise(starts):
        yield words[first], [*words[first + 1 : after]]
