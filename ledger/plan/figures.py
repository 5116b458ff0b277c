"""What a selector's words say of its figure, and the facts that a result's parser adds for the judge."""

import re

from ledger.patterns import LazyPattern
from ledger.plan.sources import Selector

LOST = ".lost_requests"
"""After a figure's name: the requests around it that failed or left no figure, if there are any."""
AT_LEAST, AT_MOST = ".at_least", ".at_most"
"""After a count's or a sum's name: how far it could move if the items that lack a key had it."""
UNBOUNDED = "inf"
"""As `AT_MOST` of a sum."""
WITHOUT_DETAILS = "digests_without_details"
"""The fingerprints that the result would have with its rows taken out, or as a printed table."""
TOKENS_SHORT = "output_tokens_short"
"""The tokens that a benchmark's answers lack of a length that was fixed, or that was claimed."""
MADE_AT = "last_time"
"""The date that a result bears. A log and GPU samples give their last time under the same name."""
PASS_RATES = ("pass_rate", "pass_rate_low", "pass_rate_high")
"""Of a probe: the share that passed, and its two bounds."""
DRIFT_COUNTS = ("planned", "passed", "failed")
"""Of a drift probe: its prompts. Its other facts compare the run with a reference, and only such a run has them."""
REFERENCE = "reference"
"""Of a drift probe: the SHA-256 of the record that it was compared with."""
REFUSED = "refused"
"""Of a drift probe that gives no figure because the two cannot be compared: why, in one word."""
CHATS_DIFFERING = "chats_differing"
"""Of a drift probe: the fixed chats for which the two servers count other prompt tokens."""

_TIME = LazyPattern(
    r"[mnu]?s|sec(ond)?s?|millis(econds)?|ttfts?|tpots?|itls?|e2el?|latenc(y|ies)|times?|duration|elapsed|wait"
    r"|throughput|goodput|tput|speed|[qrt]ps"
)
_PERCENTILE = LazyPattern(r"(?<![a-z])p[_(]?[5-9]\d", re.I)
_FAILURE = LazyPattern(r"fail(ed|s|ures?)?|err(s|ors?|ored)?|timeouts?|timed|lost|missing|unanswered|dropped|aborted")
_SUCCESS = LazyPattern(r"ok|success(es|ful)?|succeed(ed)?|completed|passed|answered|finished|availability")
_STATUS = LazyPattern(r"status(es)?|codes?")
_SHARE = LazyPattern(r"rate|ratio|share|frac(tion)?|pct|percent(age)?")
_PLAIN = LazyPattern(
    r"n|nb|num(ber)?|of|is|was|has|out|all|overall|totals?|counts?|cnt|values?|avg|req(uest)?s?|responses?|calls?"
    r"|queries|prompts|http|api|client|server|load|bench(mark)?|run|summary|stat(istic)?s|metrics|results?|outcomes?"
    r"|reliability|distribution|items|rows|records|data|entries|samples|details"
)
_WORD = LazyPattern(r"e2el?|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CHOICE = LazyPattern(r"\[\s*([-\d?][^\]]*)\]")
_KEY = LazyPattern(r"""\[\s*\?[^\]]*\]|"([^"]*)"|'([^']*)'|\.([^.\[]+)""")


def is_speed(name: str, selector: Selector | None = None) -> bool:
    """A latency or a throughput, as against a count or a share of the requests that have one."""
    if _has(_FAILURE, name) or (names_successes(name) and names_share(name) and not names_time(name)):
        return False
    path = selector.path if selector else ""
    if selector and selector.take == "count":
        return names_time(path) and bool(re.search("[<>]", path))
    return names_time(name, path) or any(map(_PERCENTILE.search, (name, path)))


def is_share(name: str, selector: Selector) -> bool:
    """Of a fact about outcomes: it is a part of the requests, such as a percentage, and not a number of them."""
    keys = _keys(selector.path)
    return selector.take != "count" and names_share(name, *keys[-1:], *filter(tells_outcomes, keys))


def is_short_of_all(key: str, value: float) -> bool:
    """Whether this is the share of requests that succeeded, out of 1 or of 100, and some did not."""
    said = words(key)
    if not (said & {"ok", "success", "availability"}) or subjects(key) or names_failures(key):
        return False
    is_percent = value > 1 or not said.isdisjoint(("pct", "percent", "percentage"))
    return (names_share(key) or "availability" in said) and value < (100 if is_percent else 1)


def names_time(*texts: str) -> bool:
    return _has(_TIME, *texts)


def names_share(*texts: str) -> bool:
    return _has(_SHARE, *texts)


def names_failures(*texts: str) -> bool:
    return _has(_FAILURE, *texts)


def names_successes(*texts: str) -> bool:
    return _has(_SUCCESS, *texts)


def tells_outcomes(*texts: str) -> bool:
    """Whether a name or a path is about how requests ended."""
    return _has(_FAILURE, *texts) or _has(_SUCCESS, *texts) or _has(_STATUS, *texts)


def subjects(*keys: str) -> set[str]:
    """The words that make a key about something narrower than requests and their outcomes, such as `quiz`."""
    general = (_FAILURE, _SUCCESS, _STATUS, _SHARE, _PLAIN)
    return {word for word in words(*keys) if not any(kind.fullmatch(word) for kind in general)}


def subjects_of(selector: Selector) -> set[str]:
    return subjects(*_keys(selector.path))


def choose_alike(one: Selector, other: Selector) -> bool:
    """False where they choose different items by number or by kind, such as two levels of a sweep."""
    first, second = (
        [
            "".join(each.split())
            for each in _CHOICE.findall(selector.path)
            if not tells_outcomes(each) and not is_speed(each)
        ]
        for selector in (one, other)
    )
    return all(a == b for a, b in zip(first, second, strict=False))


def words(*texts: str) -> set[str]:
    return {word.lower() for text in texts for word in _WORD.findall(text)}


def _keys(path: str) -> list[str]:
    """Those of its filters are left out."""
    return [key for found in _KEY.findall(path) for key in found if key]


def _has(kind: LazyPattern, *texts: str) -> bool:
    return any(map(kind.fullmatch, words(*texts)))
