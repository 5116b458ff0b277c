"""The longest context that vLLM accepts for a model, and the one that it takes when given none."""

from pydantic import JsonValue

from ledger.plan.comparison import is_number
from projections.fit.intervals import UNKNOWN, Interval
from projections.fit.model.section import LARGEST, Section

_LENGTHS = (
    *("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "max_target_positions"),
    *("max_sequence_length", "max_seq_length", "seq_len"),
)
_UNSCALED_ROPE = ("default", "su", "longrope", "llama3")


def contexts_of(text: Section) -> tuple[Interval, Interval]:
    allowed = text.optional("model_max_length")
    positions = allowed or min(filter(None, map(text.optional, _LENGTHS)), default=None)
    if positions is None:
        return UNKNOWN, UNKNOWN
    ropes, limits = _ropes(text), [positions]
    for rope in ropes:
        limits = _scaled(positions, rope) or limits
    default = Interval(min(limits), max(limits), "assumed")  # a tokenizer's config can lower it
    if any(_type_of(rope) in ("longrope", "su") for rope in ropes):
        default = Interval.exactly(text.optional("original_max_position_embeddings") or positions, "assumed")
    return Interval(max(min(limits), allowed or 0), max(*limits, allowed or 0), "confirmed"), default


def _ropes(text: Section) -> list[dict[str, JsonValue]]:
    """One for each kind of layer, where they differ. Gemma 3's length has its scaling in it already."""
    rope = text.get("rope_parameters") or text.get("rope_scaling")
    if not isinstance(rope, dict) or "gemma3" in str(text.get("model_type")):
        return []
    return [each for each in rope.values() if isinstance(each, dict)] or [rope]


def _type_of(rope: dict[str, JsonValue]) -> JsonValue:
    return rope.get("rope_type") or rope.get("type")


def _scaled(positions: int, rope: dict[str, JsonValue]) -> list[int] | None:
    factor, original = rope.get("factor"), rope.get("original_max_position_embeddings")
    if _type_of(rope) in _UNSCALED_ROPE or not (is_number(factor) and 1 <= factor < 2**20):
        return None
    if _type_of(rope) == "yarn" and is_number(original) and 0 < original < LARGEST:
        return [positions, int(original * factor)]  # releases differ on whether YaRN's factor is already in the figure
    if "yarn" in str(_type_of(rope)) or _type_of(rope) == "deepseek_llama_scaling":
        return [positions, int(positions * factor)]
    return [int(positions * factor)]
