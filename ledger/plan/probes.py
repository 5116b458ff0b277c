"""What a plan asks of a live server: the `[probes.NAME]` tables."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from ledger import limits
from ledger.model import Model, Name, Since

Command = Annotated[list[str], Field(min_length=1)]


class ToolCall(Model):
    name: str
    arguments: dict[str, JsonValue] = {}


class Case(Model):
    """One request of a chat probe. It passes when every check that it names holds."""

    prompt: str
    system: str | None = None
    images: list[str] = []
    tools: list[dict[str, JsonValue]] = []
    equals: str | None = None
    contains: str | None = None
    pattern: str | None = None
    valid_json: bool = False
    tool_call: ToolCall | None = None
    valid_tool_calls: Annotated[bool, Since(2)] = False


class _Probe(Model):
    timeout_s: PositiveFloat = 600


class _Asking(_Probe):
    keep_text: bool = False
    request: dict[str, JsonValue] = {}


class Chat(_Asking):
    kind: Literal["chat"]
    cases: list[Case] = []
    cases_file: str | None = None
    repeat: PositiveInt = 1
    max_tokens: PositiveInt = 1024
    stream: Annotated[bool, Since(2)] = True
    api: Annotated[Literal["chat", "completions"], Since(2)] = "chat"

    @property
    def is_sampled(self) -> bool:
        """Whether the request leaves the server free to answer a case otherwise each time."""
        asked = self.request.get
        return asked("temperature") != 0 and asked("top_k") != 1 and asked("seed") is None


class Needle(_Asking):
    kind: Literal["needle"]
    depths: Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=1)] = [0.1, 0.5, 0.9]
    context_tokens: PositiveInt | None = None
    repeat: PositiveInt = 1
    output_reserve: PositiveInt = 4096
    margin: NonNegativeInt = 1024


class Boundary(_Probe):
    kind: Literal["boundary"]
    context_tokens: PositiveInt | None = None


class Task(_Probe):
    kind: Literal["task"]
    command: Command
    oracle: Command
    cold: Annotated[int, Field(ge=0, le=1)] = 1
    warm: NonNegativeInt = 2


class Harness(_Probe):
    kind: Literal["command"]
    command: Command
    output: str
    source: Name


def _must_be(words: str) -> WrapValidator:
    """For a key with several shapes, of which pydantic would describe only the first."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"it must be {words}") from None

    return WrapValidator(validate)


_Streams = Annotated[int, Field(ge=1, le=limits.LOAD_STREAMS)]
_Rate = Annotated[float, Field(ge=0.001, le=limits.LOAD_RATE)]
_Levels = Field(min_length=1, max_length=limits.LOAD_LEVELS)
_Ends = Field(min_length=2, max_length=2)
_LEVELS = f"up to {limits.LOAD_LEVELS} levels such as [1, 4, 16], or {{ search = [1, 64] }}; each a"


class ConcurrencySearch(Model):
    search: Annotated[list[_Streams], _Ends]


class RateSearch(Model):
    search: Annotated[list[_Rate], _Ends]


class Slo(Model):
    ttft_ms: PositiveFloat | None = None
    tpot_ms: PositiveFloat | None = None
    e2e_ms: PositiveFloat | None = None
    share: Annotated[float, Field(gt=0, le=0.99999), _must_be("a share such as 0.95, and at most 0.99999")] = 0.95

    @property
    def limits_ms(self) -> dict[str, float]:
        return self.model_dump(exclude={"share"}, exclude_none=True)

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits_ms:
            raise ValueError("it needs a limit: ttft_ms, tpot_ms or e2e_ms")
        return self


class Load(_Probe):
    kind: Annotated[Literal["load"], Since(2)]
    concurrency: Annotated[
        Annotated[list[_Streams], _Levels] | ConcurrencySearch | None,
        _must_be(f"{_LEVELS} whole number from 1 to {limits.LOAD_STREAMS:,}"),
    ] = None
    rate: Annotated[
        Annotated[list[_Rate], _Levels] | RateSearch | None,
        _must_be(f"{_LEVELS} number of requests a second from 0.001 to {limits.LOAD_RATE:,}"),
    ] = None
    requests: Annotated[int, Field(ge=1, le=limits.LOAD_REQUESTS)] = 200
    warmup: Annotated[int, Field(ge=0, le=limits.LOAD_REQUESTS)] = 0
    input_tokens: Annotated[int, Field(ge=1, le=limits.CONTEXT_TOKENS)] | None = None
    cases_file: str | None = None
    output_tokens: Annotated[int, Field(ge=1, le=limits.CONTEXT_TOKENS)] = 128
    shared_prefix: Annotated[NonNegativeInt | Literal["system"], _must_be('a number of tokens, or "system"')] = 0
    api: Literal["completions", "chat"] | None = None
    request: dict[str, JsonValue] = {}
    slo: Slo | None = None
    max_duration_s: PositiveFloat = 3600

    @property
    def axis(self) -> Literal["concurrency", "rate"]:
        return "concurrency" if self.concurrency else "rate"

    @property
    def is_search(self) -> bool:
        return not isinstance(self.concurrency or self.rate, list)

    @property
    def levels(self) -> list[float]:
        """From the lowest to the highest. Of a search, its two ends."""
        given = self.concurrency or self.rate or []
        return sorted(set(given if isinstance(given, list) else given.search))

    @property
    def is_chat(self) -> bool:
        return self.api == "chat" if self.api else self.cases_file is not None

    @property
    def shared_tokens(self) -> int:
        return self.shared_prefix if isinstance(self.shared_prefix, int) else 0

    def terms(self) -> dict[str, Any]:
        """What the head of its record repeats. That holds no text of the user's."""
        return {key: value for key, value in self.stored().items() if key not in ("request", "cases_file")}

    @model_validator(mode="after")
    def _has_levels(self) -> Self:
        if (self.concurrency is None) == (self.rate is None):
            raise ValueError("it needs either concurrency or rate, as in concurrency = [1, 4, 16], and not both")
        if self.is_search and not self.slo:
            raise ValueError("a search needs an slo, such as slo = { ttft_ms = 500, tpot_ms = 40 }")
        return self


class Drift(_Probe):
    kind: Annotated[Literal["drift"], Since(2)]
    prompts: Annotated[int, Field(ge=1, le=limits.DRIFT_PROMPTS)] = 100
    tokens: PositiveInt = 200
    cases_file: str | None = None
    keep_text: bool = False

    def terms(self) -> dict[str, Any]:
        """What the head of its record repeats. That holds no text of the user's."""
        return {key: value for key, value in self.stored().items() if key != "cases_file"}

    @model_validator(mode="after")
    def _is_within_the_limit(self) -> Self:
        if self.prompts * self.tokens > limits.DRIFT_POSITIONS:
            raise ValueError(f"prompts times tokens may be {limits.DRIFT_POSITIONS:,} at most; lower one of them")
        return self


Probe = Annotated[Chat | Needle | Boundary | Task | Harness | Load | Drift, Field(discriminator="kind")]
