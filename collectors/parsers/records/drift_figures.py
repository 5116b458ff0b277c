"""How far two servers' scores of the same tokens lie apart. In integers and decimals, so every machine agrees."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal, localcontext
from functools import cache
from math import prod

from collectors.parsers.records.drift_lines import UNITS, Decoded, Position, Scored, numbers_in, positions_in
from ledger.statistics import RISK, nearest_rank

NAMES = (
    *("positions", "top1_agreement", "top1_agreement_low", "logprob_delta.mean", "logprob_delta.p99"),
    *("perplexity_ratio", "kl_lower_bound", "decode_agreement"),
)

_WORKING = Context(prec=20, rounding=ROUND_HALF_EVEN)
_SHOWN = Context(prec=9, rounding=ROUND_HALF_EVEN)
_SHOWN_LOW = Context(prec=6, rounding=ROUND_FLOOR)
_ROUNDING = Decimal("0.0001")
"""More than the rounding of losses can add to a sum of probabilities."""


def figures(prompts: Sequence[Scored]) -> tuple[dict[str, int | float], int]:
    """By name; and how many positions disagree only because one side has a tie."""
    changes: list[int] = []
    shares: list[Decimal] = []
    agreeing = ties = decoding = 0
    with localcontext(_WORKING):
        divergence = Decimal(0)
        for each in prompts:
            assert each.reference and each.decoded
            theirs, ours = positions_in(each.reference), positions_in(each.own)
            answer, same = numbers_in(each.answer), 0
            for token, their, our in zip(answer, theirs, ours, strict=True):
                changes.append(our.loss - their.loss)
                divergence += _divergence(their.top | {token: their.loss}, our.top | {token: our.loss})
                if (one := their.best) == (other := our.best):
                    same += 1
                elif one & other:
                    ties += 1
            agreeing += same
            shares.append(Decimal(same) / len(ours))
            at = each.decoded.at
            has_ended_early = at + 1 < len(answer) and each.decoded.token == answer[at]
            decoding += not has_ended_early and _is_near(each.decoded, theirs[at])
        count, sizes = len(changes), sorted(map(abs, changes))
        values = (
            count,
            agreeing / count,
            float(_SHOWN_LOW.plus(_mean_at_least(shares))),
            sum(sizes) / (count * UNITS),
            sizes[nearest_rank(99, count)] / UNITS,
            float(_SHOWN.exp(Decimal(sum(changes)) / (count * UNITS))),
            float(_SHOWN_LOW.plus(divergence / count)),
            decoding / len(prompts),
        )
    return dict(zip(NAMES, values, strict=True)), ties


def _is_near(decoded: Decoded, reference: Position) -> bool:
    """vLLM's own rule: each side's token is among the other's likeliest."""
    return decoded.token in reference.top and reference.best <= set(numbers_in(decoded.top))


def _mean_at_least(shares: Sequence[Decimal]) -> Decimal:
    """The product of n independent shares has a mean of at most m^n, and Markov's inequality bounds m from that."""
    product = prod(shares, start=Decimal(RISK.numerator) / RISK.denominator)
    return (product.ln() / len(shares)).exp()


def _divergence(theirs: dict[int, int], ours: dict[int, int]) -> Decimal:
    """Over the tokens that both list, and all others as one. Each p ln(p/q) - p + q is at least 0."""
    total, p_rest, q_rest = Decimal(0), Decimal(1), Decimal(1)
    for token, loss in theirs.items():
        if token in ours:
            p, q = _probability(loss), _probability(ours[token])
            total += max(p * (ours[token] - loss) / UNITS - p + q, Decimal(0))
            p_rest, q_rest = p_rest - p, q_rest - q
    p, q = max(p_rest, Decimal(0)), max(q_rest, Decimal(0))
    if abs(p - q) > 2 * _ROUNDING:
        towards = _ROUNDING.copy_sign(q - p)
        p, q = p + towards, q - towards
        total += p * (p / q).ln() - p + q
    return total


def _probability(loss: int) -> Decimal:
    """From two factors, of which there are few."""
    return _exp(loss - loss % 500) * _exp(loss % 500)


@cache
def _exp(loss: int) -> Decimal:
    return _WORKING.exp(_WORKING.divide(-loss, UNITS))
