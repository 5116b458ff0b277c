"""Whether a reply is what a chat case asks for."""

from collections.abc import Callable, Iterator

from pydantic import JsonValue

from collectors.live.probes import tool_schemas
from collectors.live.probes.attempt import AttemptError
from collectors.live.probes.reply import Reply
from ledger import strict_json
from ledger.errors import InputError
from ledger.plan.probes import Case, ToolCall

_PATTERN_SECONDS = 2
_NOT_JSON = object()


def validate(case: Case, tools: object) -> None:
    """Raises InputError, starting with the key, for a check that no answer could fail or none could pass."""
    if case.contains is not None and not case.contains.strip():
        raise InputError("contains: it is blank, so nearly any answer would pass; give the text to look for")
    if case.pattern == "":
        raise InputError("pattern: it is empty, so any answer would pass; give a regular expression")
    if case.pattern:
        import regex

        try:
            regex.compile(case.pattern)
        except (regex.error, ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"pattern: not a regular expression ({error})") from None
    for key in ("tool_call", "valid_tool_calls"):
        if getattr(case, key) and not tools:
            raise InputError(f"{key}: the model is offered no tool; add tools to the case or to request")
    if case.valid_tool_calls:
        tool_schemas.validate(tools)


def named_by(case: Case, tools: object) -> Iterator[tuple[str, Callable[[Reply], bool]]]:
    if (equals := case.equals) is not None:
        yield "equals", lambda reply: reply.text.strip() == equals.strip()
    if (contains := case.contains) is not None:
        yield "contains", lambda reply: contains in reply.text
    if (pattern := case.pattern) is not None:
        yield "pattern", lambda reply: _is_found(pattern, reply.text.strip())
    if case.valid_json:
        yield "valid_json", lambda reply: _json(reply.text) is not _NOT_JSON
    if (call := case.tool_call) is not None:
        yield "tool_call", lambda reply: any(_is_call(call, *made) for made in reply.calls)
    if case.valid_tool_calls:
        yield "valid_tool_calls", lambda reply: tool_schemas.fit(tools, [(n, _json(text)) for n, text in reply.calls])


def judge(case: Case, tools: object, reply: Reply) -> None:
    if broken := [name for name, holds in named_by(case, tools) if not holds(reply)]:
        raise AttemptError("wrong_answer", f"the answer fails {' and '.join(broken)}")


def _is_found(pattern: str, text: str) -> bool:
    """The pattern is the user's and the text is the server's, and `re` could not be stopped."""
    import regex

    try:
        return regex.search(pattern, text, timeout=_PATTERN_SECONDS) is not None
    except TimeoutError:
        raise AttemptError("timeout", f"the pattern took over {_PATTERN_SECONDS} s on the answer") from None


def _json(text: str) -> object:
    try:
        return strict_json.loads(text)
    except ValueError:
        return _NOT_JSON


def _is_call(wanted: ToolCall, name: str, arguments: str) -> bool:
    given = _json(arguments or "{}")
    if name != wanted.name or not isinstance(given, dict):
        return False
    return all(key in given and _same(value, given[key]) for key, value in wanted.arguments.items())


def _same(wanted: JsonValue, given: object) -> bool:
    """As `==`, except that true is not 1."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        return wanted.keys() == given.keys() and all(_same(wanted[key], given[key]) for key in wanted)
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(map(_same, wanted, given))
    return wanted == given and isinstance(wanted, bool) == isinstance(given, bool)
