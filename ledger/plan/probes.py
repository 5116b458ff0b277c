"""What a plan asks of a live server: the `[probes.NAME]` tables."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, PositiveInt

from ledger.model import Model, Name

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


Probe = Annotated[Chat | Needle | Boundary | Task | Harness, Field(discriminator="kind")]
