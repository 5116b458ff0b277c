"""A probe's cases, from the plan and from its JSON Lines file, with their images."""

import base64
import io
import re
from collections.abc import Callable
from functools import cache

from pydantic import JsonValue, ValidationError

from collectors import text
from collectors.live.probes import checks
from collectors.parsers.results import json_values
from ledger import strict_json
from ledger.errors import InputError, nearest, prefixed
from ledger.plan.probes import Case, Chat, ToolCall

Read = Callable[[str], bytes]

_IMAGE_TYPES = {
    "png": re.compile(rb"\x89PNG"),
    "jpeg": re.compile(rb"\xff\xd8\xff"),
    "gif": re.compile(rb"GIF8"),
    "webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


def load(probe: Chat, read: Read) -> list[Case]:
    """Every case, checked. Raises InputError, starting with the key."""
    read = cache(read)
    for index, case in enumerate(probe.cases):
        with prefixed(f"cases[{index}]."):
            _validate(case, probe, read)
    cases = list(probe.cases)
    if probe.cases_file is not None:
        cases += _from_file(probe.cases_file, read, lambda value: _validate(_case(value), probe, read))
    if not cases:
        raise InputError("cases: there is none; list some, or name a cases_file")
    return cases


def prompts(name: str, read: Read, kind: str = "load") -> list[Case]:
    """For a load or a drift probe, which check no answer. Raises InputError, starting with the key."""

    def case(value: object) -> Case:
        known = Case.model_fields.keys() - {"images", "tools"}
        for key in sorted(value.keys() - known) if isinstance(value, dict) else ():
            raise InputError(f"{json_values.brief(key)}: a {kind} probe sends only `prompt` and `system`")
        return _case(value)

    return _from_file(name, read, case)


def messages(case: Case, read: Read) -> list[JsonValue]:
    content: JsonValue = case.prompt
    if case.images:
        content = [*(_image_part(read(name), name) for name in case.images), {"type": "text", "text": case.prompt}]
    system: list[JsonValue] = [] if case.system is None else [{"role": "system", "content": case.system}]
    return [*system, {"role": "user", "content": content}]


def _from_file(name: str, read: Read, case: Callable[[object], Case]) -> list[Case]:
    cases = []
    with prefixed("cases_file: "):
        for number, line in text.lines(io.BytesIO(read(name))):
            if row := line.lstrip("\ufeff").strip():
                if row in ("[", "{"):
                    raise InputError(f"line {number}: a case is a JSON object, with one on each line")
                value = json_values.load(row, "put each on a line of its own", number)
                with prefixed(f"line {number}: "):
                    cases.append(case(value))
        if not cases:
            raise InputError(f"{name} holds no case")
    return cases


def _case(value: object) -> Case:
    if not isinstance(value, dict):
        raise InputError("a case is a JSON object, with one on each line")
    try:
        written = strict_json.dumps(value)
    except ValueError:
        raise InputError("it has a NaN, an infinity or text that is not Unicode") from None
    if "\N{REPLACEMENT CHARACTER}".encode() in written:
        raise InputError("it has bytes that are not UTF-8; save the file as UTF-8")
    try:
        return Case.model_validate(value)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            known = (Case if len(fault["loc"]) == 1 else ToolCall).model_fields
            raise InputError(f"unknown key {json_values.brief(key)}; {nearest(key, known)}") from None
        raise InputError(f"{key}: {fault['msg'].lower()}") from None


def _validate(case: Case, probe: Chat, read: Read) -> Case:
    tools = case.tools or probe.request.get("tools")
    if not any(checks.named_by(case, tools)):
        known = "equals, contains, pattern, valid_json, tool_call or valid_tool_calls"
        raise InputError(f"prompt: nothing checks its answer; add {known}")
    checks.validate(case, tools)
    with prefixed("images: "):
        for name in case.images:
            _image_type(read(name), name)
    return case


def _image_type(data: bytes, name: str) -> str:
    for kind, signature in _IMAGE_TYPES.items():
        if signature.match(data):
            return kind
    raise InputError(f"{name} is not a PNG, JPEG, GIF or WebP image")


def _image_part(data: bytes, name: str) -> JsonValue:
    url = f"data:image/{_image_type(data, name)};base64,{base64.b64encode(data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
