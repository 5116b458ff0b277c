"""The facts found in one JSON value, by a preset or by the plan's selectors, and why others are absent."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import rfc8785

from collectors.parsers.base import ParseResult
from collectors.parsers.results import abridged, json_values
from collectors.parsers.results.aggregations import AbsentError, Aggregate, Location, take
from ledger import limits
from ledger.errors import InputError
from ledger.events.facts import Citation, Fact
from ledger.plan import figures
from ledger.plan.sources import Selector, Source
from ledger.pointers import pointer_of

if TYPE_CHECKING:
    from collectors.parsers.results.paths import Trail

VALUE_BYTES = 4096
VALUE_NESTING = 10
POINTER_CHARACTERS = 500
REMARKS = 200
# Each of these says "nothing went wrong", which an item without the key does not show.
_ALL_CLEAR = (("all", True), ("count", 0), ("sum", 0), ("max", 0))

Cite = Callable[[Sequence[Location]], list[Citation]]


def check_selectors(source: Source) -> None:
    from collectors.parsers.results.paths import compile_path

    for name, selector in source.facts.items():
        try:
            compile_path(selector.path)
        except InputError as error:
            raise InputError(f"facts.{name}.path: {error}") from None


def cite_pointers(locations: Sequence[Location]) -> list[Citation]:
    if len(locations) > limits.CITATIONS_PER_FACT:
        locations = [common_ancestor(locations)]
    return [Citation(pointer=place) for place in dict.fromkeys(map(storable_pointer, locations))]


def common_ancestor(locations: Sequence[Location]) -> Location:
    shared = 0
    for steps in zip(*locations, strict=False):
        if len(set(steps)) > 1:
            break
        shared += 1
    return locations[0][:shared]


def storable_pointer(location: Location) -> str:
    """A key that is huge or not Unicode is cited through the object that holds it."""
    while len(place := pointer_of(location)) > POINTER_CHARACTERS or place.encode(errors="replace").decode() != place:
        location = location[:-1]
    return place


class Findings:
    def __init__(self, root: Any, cite: Cite = cite_pointers) -> None:
        self.root = root
        self._cite = cite
        self._facts: dict[str, Fact] = {}
        self._absent: dict[str, str] = {}
        self._withheld: dict[Location, str] = {}
        self.grounds: list[Location] = []
        """All that facts were read or chosen from."""
        self.notes: list[str] = []
        self.discrepancies: list[str] = []

    def withhold(self, locations: Iterable[Location], reason: str) -> None:
        """From here on no fact may rest on these values, whichever path leads to them."""
        self._withheld |= dict.fromkeys(locations, reason)

    def dispute(self, locations: Iterable[Location], discrepancy: str) -> None:
        self.discrepancies.append(discrepancy)
        self.withhold(locations, "the file contradicts itself about it")

    def add(self, name: str, value: Any, *grounds: Location) -> None:
        try:
            self._check_grounds(grounds)
            _check_value(value)
        except AbsentError as reason:
            self.omit(name, str(reason))
        else:
            self._absent.pop(name, None)
            self.grounds += grounds
            self._facts[name] = Fact(name=name, value=value, citations=self._cite(grounds))

    def omit(self, name: str, reason: str) -> None:
        self._facts.pop(name, None)
        self._absent[name] = reason

    def select(self, selectors: Mapping[str, Selector], seek_failures: bool = False) -> None:
        """A selector replaces an earlier fact of its name, even where it finds nothing.

        `seek_failures` is for a format that has no count of failed requests of its own.
        """
        for name, selector in sorted(selectors.items()):
            try:
                taken = self._take(name, selector, seek_failures)
            except AbsentError as reason:
                self.omit(name, str(reason))
            else:
                for suffix, each in taken.items():
                    known = len(self.grounds)
                    if not suffix or name + suffix not in selectors:
                        self.add(name + suffix, each.value, *each.grounds)
                    if suffix == figures.LOST or (suffix and each.value == figures.UNBOUNDED):
                        del self.grounds[known:]  # the figure was not read from these

    def add_digests_without_details(self, nested: bool = False, also: Aggregate | None = None) -> None:
        """`nested` is for a format that may keep its rows at any depth. `also` has those of its other forms."""
        found = [each for each in (abridged.digests(self.root, self.grounds, nested), also) if each and each.value]
        if found:
            digests = [digest for each in found for digest in each.value]
            self.add(figures.WITHOUT_DETAILS, digests, *found[0].grounds)

    def reading(self, fingerprint: str | None = None) -> ParseResult:
        absences = [f"{name} is absent: {reason}" for name, reason in self._absent.items()]
        if not self._facts and not absences:
            absences = ["no fact was selected; name some under [sources.ROLE.facts] in the plan"]
        return ParseResult(
            facts=list(self._facts.values()),
            fingerprint=fingerprint or json_values.fingerprint(self.root),
            notes=_abridged(self.notes) + _abridged(absences),
            discrepancies=_abridged(self.discrepancies),
        )

    def _take(self, name: str, selector: Selector, seek_failures: bool) -> dict[str, Aggregate]:
        """The fact, and what is to be said beside it, by the ending of their names."""
        from collectors.parsers.results.lost_requests import lost_requests, rows_left_out
        from collectors.parsers.results.paths import Trail

        trail = Trail.follow(selector.path, self.root)
        matches = trail.matches()
        self._check_grounds(match.location for match in matches)
        self.grounds += (match.location for match in matches)
        if matches:
            taken = take(selector.take, matches)
        elif selector.take == "count":
            taken = Aggregate(0, trail.searched_in_vain())
        else:
            raise AbsentError(trail.why_no_match())
        if selector.take == "count" and trail.query.singular_query() and isinstance(matches[0].value, list):
            raise AbsentError("the path matches one array; end it with [*] to count the array's items")
        is_all_clear = (selector.take, taken.value) in _ALL_CLEAR
        if gap := trail.gap():
            if is_all_clear:
                raise AbsentError(f"{gap}; to judge only the others, choose them with a filter")
            self.notes.append(f"{name} covers only some items: {gap}")
        found = {"": taken}
        if is_all_clear or selector.take == "count":
            found |= _range_of(taken, trail, is_all_clear)
        is_speed = figures.is_speed(name, selector)
        is_tally = selector.take == "sum" or (selector.take == "max" and figures.names_failures(name, selector.path))
        if is_tally and not is_speed:
            found |= _open_end(trail)
        elif seek_failures and (is_speed or selector.take not in ("one", "count", "all")):
            lost = lost_requests(trail) if is_speed else rows_left_out(trail)
            found |= {figures.LOST: lost} if lost else {}
        return found

    def _check_grounds(self, grounds: Iterable[Location]) -> None:
        for location in grounds if self._withheld else ():
            for length in range(len(location) + 1):
                if reason := self._withheld.get(location[:length]):
                    raise AbsentError(reason)


def _range_of(count: Aggregate, trail: "Trail", is_all_clear: bool) -> dict[str, Aggregate]:
    from collectors.parsers.results.undecided import undecided

    chosen, rejected = undecided(trail)
    if is_all_clear and rejected:
        first = json_values.brief(pointer_of(rejected[0]))
        raise AbsentError(
            f"the filter cannot decide {len(rejected)} of the items, such as {first}, as a compared key is absent "
            "or null; to judge only the others, test for the key first, as in [?@.ok && @.ok==false]"
        )
    ends = {
        figures.AT_LEAST: Aggregate(max(0, count.value - len(chosen)), chosen),
        figures.AT_MOST: Aggregate(count.value + len(rejected), rejected),
    }
    return {} if is_all_clear else {suffix: end for suffix, end in ends.items() if end.grounds}


def _open_end(trail: "Trail") -> dict[str, Aggregate]:
    """An item that does not say could add any amount."""
    from collectors.parsers.results.undecided import undecided

    unknown = [*trail.without_the_key(), *undecided(trail).rejected]
    return {figures.AT_MOST: Aggregate(figures.UNBOUNDED, unknown)} if unknown else {}


def _check_value(value: Any) -> None:
    try:
        stored = rfc8785.dumps(value)
    except ValueError:
        raise AbsentError(
            "the value has a NaN, an infinity, an integer past 2^53 or text that is not Unicode"
        ) from None
    if len(stored) > VALUE_BYTES or json_values.depth(value) > VALUE_NESTING:
        raise AbsentError(f"the value has over {VALUE_BYTES:,} bytes or {VALUE_NESTING} levels; select a part of it")
    if "\N{REPLACEMENT CHARACTER}".encode() in stored:
        raise AbsentError("the value has bytes that are not UTF-8; save the file as UTF-8")


def _abridged(remarks: list[str]) -> list[str]:
    return remarks if len(remarks) <= REMARKS else [*remarks[:REMARKS], f"and {len(remarks) - REMARKS:,} more"]
