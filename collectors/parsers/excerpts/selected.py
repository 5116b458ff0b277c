"""Of a fact that the plan selects: the items that its path counted, left out or took its extreme from."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, BinaryIO

from jsonpath_rfc9535 import filter_expressions as filters
from jsonpath_rfc9535.segments import JSONPathSegment
from jsonpath_rfc9535.selectors import FilterSelector, IndexSelector, NameSelector

from collectors.parsers.excerpts.choosing import exhibit_of, leading
from collectors.parsers.results import json_lines, json_values
from collectors.parsers.results.aggregations import AbsentError, Location, Match, take
from collectors.parsers.results.findings import Cite, cite_pointers
from collectors.parsers.results.paths import Nodes, Trail, items_under, operands
from collectors.parsers.results.scrape import Scrape
from ledger.errors import InputError
from ledger.events.excerpts import CITATIONS_SHOWN
from ledger.events.exhibits import Exhibit, Item, Question
from ledger.plan import figures
from ledger.plan.comparison import same

_OUTCOME_WORDS = ("pass", "correct", "result", "outcome", "verdict", "score", "finish", "valid", "match", "grade")
_LAST_KEY = re.compile(r"\['([^']*)'\](?!\[)")
_FUNCTION = re.compile(r"\w+\(")


def of_selected(stream: BinaryIO, question: Question) -> Exhibit | None:
    assert question.selector
    how = question.selector.take
    for root, cite in _roots(stream, question) if how != "one" else ():
        with suppress(AbsentError):
            trail = Trail.follow(question.selector.path, root)
            matches = trail.matches()
            if same(take(how, matches).value if matches else 0, question.fact.value):
                return _Selection(trail, cite).exhibit(how, question.is_too_low)
    return None


def _roots(stream: BinaryIO, question: Question) -> Iterator[tuple[Any, Cite]]:
    """What the path may have been applied to. A load tool's file has one result, one on each line, or requests."""
    line = question.fact.citations[0].line
    if question.reading.parser.name == "prometheus":
        scrape = Scrape.read(stream)
        yield scrape.metrics, scrape.cite
    elif line is None:
        yield json_values.read(stream), cite_pointers
    else:
        with suppress(InputError):
            rows = json_lines.read_rows(stream)[0]
            yield [*rows.values()], partial(json_lines.cite_rows, [*rows])
            if line in rows:
                yield rows[line], lambda places: json_lines.cite_rows([line], [(0, *each) for each in places])


@dataclass(frozen=True)
class _Selection:
    trail: Trail
    cite: Cite

    def exhibit(self, how: str, is_too_low: bool | None) -> Exhibit | None:
        matches = self.trail.matches()
        if how == "count":
            return self._count(matches, is_too_low)
        if how == "all":
            false = [match for match in matches if match.value is False]
            return self._of(f"false in {len(false):,} of {len(matches):,}", self._records(false)) if false else None
        if how in ("sum", "mean"):
            ends = sorted(matches, key=lambda match: match.value, reverse=not is_too_low)
            ends = ends if is_too_low else [match for match in ends if match.value] or ends
            summary = f"the {how} of {len(matches):,}, from the {'lowest' if is_too_low else 'highest'}"
            return self._of(summary, self._records(ends))
        which = {"min": "lowest", "max": "highest"}.get(how, how)
        summary = f"the {which} of {len(matches):,}"
        another_might_help = (how, is_too_low) in (("max", True), ("min", False))
        is_demanding = self._outcomes or any(map(_is_a_limit, self._conditions))
        if not another_might_help or not is_demanding or not (missed := self._missed(matches)):
            return Exhibit(summary) if matches[1:] else None
        summary += f" counted{self._among}; below it are those that were not"
        return self._of(summary, [*take(how, matches).grounds, *missed])

    def _count(self, matches: Sequence[Match], is_too_low: bool | None) -> Exhibit:
        counted, missed = self._records(matches), self._missed(matches)
        if not missed and is_too_low:
            return Exhibit(f"{len(matches):,} counted, and there are no more{self._among}", [])
        of = f" of {len(counted) + len(missed):,}" if len(counted) == len(matches) else ""
        summary = f"{len(matches):,}{of} counted{self._among}"
        if is_too_low:
            return self._of(f"{summary}; these were not", missed)
        return self._of(summary, counted)

    def _of(self, summary: str, places: Sequence[Location]) -> Exhibit:
        values = ((place, json_values.at(self.trail.root, *place)) for place in places[:CITATIONS_SHOWN])
        items = [Item(self.cite([place])[0], leading(value, self._keys)) for place, value in values]
        return exhibit_of(summary, items, len(places))

    @cached_property
    def _choice(self) -> tuple[JSONPathSegment | None, Nodes]:
        """The last step that may give several items, with all that it had to choose from."""
        for segment, before, after in reversed([*self.trail.steps()]):
            if not isinstance(segment.selectors[0], NameSelector | IndexSelector):
                return segment, items_under(segment, before) if _tests(segment) else after
        return None, self.trail.stages[-1]

    @cached_property
    def _conditions(self) -> list[filters.Expression]:
        segment, _ = self._choice
        tests = _tests(segment) if segment else []
        return [*_conjuncts(tests[0])] if len(tests) == 1 else []

    @cached_property
    def _outcomes(self) -> list[filters.Expression]:
        """The conditions that tell how an item went, by the surest sign that any of them has."""
        by_sign = ([*filter(sign, self._conditions)] for sign in (_reads_an_outcome, _may_tell_an_outcome))
        return next(filter(None, by_sign), [])

    @cached_property
    def _subject(self) -> list[filters.Expression]:
        """Of `@.test=='tools' && @.passed==true`, the part that says which items are meant, and not how they went."""
        outcomes = {*map(str, self._outcomes)}
        return [part for part in self._conditions if outcomes and str(part) not in outcomes]

    @property
    def _among(self) -> str:
        return f" where {' && '.join(map(str, self._subject))}" if self._subject else ""

    @cached_property
    def _keys(self) -> list[str]:
        """Those that the path reads, the value's own before the filter's."""
        segments = self.trail.query.segments
        compared = (query.query.segments for each in segments for test in _tests(each) for query, _ in operands(test))
        steps = (*reversed(segments), *(step for each in compared for step in each))
        return [each.name for step in steps for each in step.selectors if isinstance(each, NameSelector)]

    def _records(self, matches: Sequence[Match]) -> list[Location]:
        """The item that each of these values lies in."""
        items = {node.location for node in self._choice[1]}
        around = ((match.location[:n] for n in range(len(match.location), -1, -1)) for match in matches)
        return [*dict.fromkeys(next(place for place in each if place in items or not place) for each in around)]

    def _missed(self, matches: Sequence[Match]) -> list[Location]:
        """Those that miss the fewest conditions come first, and among them those that meet the earlier ones."""
        segment, items = self._choice
        counted = set(self._records(matches))

        def misses(item: Any, parts: Sequence[filters.Expression]) -> list[bool]:
            assert segment
            context = filters.FilterContext(env=segment.env, current=item, root=self.trail.root)
            return [not filters.FilterExpression(part.token, part).evaluate(context) for part in parts]

        # `..` walks through every value, and most of them are of another kind than those that it counts.
        kin = {place[:-1] for place in counted} if str(segment).startswith("..") else None
        others = (node for node in items if node.location not in counted and (not kin or node.location[:-1] in kin))
        meant = (node for node in others if not any(misses(node.value, self._subject)))
        missed = {node.location: misses(node.value, self._conditions) for node in meant}
        return sorted(missed, key=lambda place: (sum(missed[place]), missed[place]))


def _tests(segment: JSONPathSegment) -> list[filters.Expression]:
    return [selector.expression for selector in segment.selectors if isinstance(selector, FilterSelector)]


def _conjuncts(test: filters.Expression) -> Iterator[filters.Expression]:
    match test:
        case filters.FilterExpression(expression=inner):
            yield from _conjuncts(inner)
        case filters.LogicalExpression(left=left, operator="&&", right=right):
            yield from (*_conjuncts(left), *_conjuncts(right))
        case _:
            yield test


def _reads_an_outcome(test: filters.Expression) -> bool:
    return _tells_outcomes(*_LAST_KEY.findall(str(test)))


def _may_tell_an_outcome(test: filters.Expression) -> bool:
    """As `@.state=='failed'` and `@.good==true` do."""
    sides = (test.left, test.right) if isinstance(test, filters.ComparisonExpression) else ()
    is_truth = any(isinstance(side, filters.BooleanLiteral | filters.NullLiteral) for side in sides)
    return is_truth or _tells_outcomes(_FUNCTION.sub("(", str(test)))


def _tells_outcomes(*texts: str) -> bool:
    return figures.tells_outcomes(*texts) or not figures.words(*texts).isdisjoint(_OUTCOME_WORDS)


def _is_a_limit(test: filters.Expression) -> bool:
    return isinstance(test, filters.ComparisonExpression) and test.operator not in ("==", "!=")
