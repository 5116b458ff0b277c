"""The `capsule` table of a candidate: what its capsule says where no run or pin tells. It is no part of the recipe."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from ledger.model import Model

Short = Annotated[str, Field(min_length=1, max_length=200)]


def _in_utc(value: object) -> str:
    """TOML's date or time, or the same in quotes. A day stands for its first second."""
    advice = "give a day such as 2025-01-31, or a time with its zone such as 2025-01-31T09:00:00Z"
    try:
        text = str(value)
        moment = (
            datetime.fromisoformat(text) if ":" in text else datetime.combine(date.fromisoformat(text), time(), UTC)
        )
        if moment.tzinfo:
            return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"
    except (ValueError, OverflowError):
        raise ValueError(advice) from None
    raise ValueError(advice)


class Parallelism(Model):
    tensor: PositiveInt | None = None
    pipeline: PositiveInt | None = None
    data: PositiveInt | None = None
    expert: PositiveInt | None = None


class Capsule(Model):
    publisher: Short | None = None
    name: Short | None = None
    version: Short | None = None
    released_at: Annotated[str, BeforeValidator(_in_utc)] | None = None
    architecture: Short | None = None
    modalities: list[Literal["text", "image", "audio", "video", "embedding", "other"]] = []

    engine_version: Short | None = None
    engine_revision: Short | None = None
    dtype: Short | None = None
    weight_quantization: Short | None = None
    kv_cache_dtype: Short | None = None
    load_format: Short | None = None
    context_tokens: PositiveInt | None = None
    parallelism: Parallelism = Parallelism()
    attention_backend: Short | None = None
    speculative_decoding: Short | None = None
    rope_overrides: Short | None = None
    seed: int | None = None
    deterministic_algorithms: bool = False

    accelerator: Short | None = None
    accelerator_count: PositiveInt | None = None
    driver: Short | None = None
    compute_stack: Short | None = None
    interconnect: Short | None = None
    topology: Short | None = None
