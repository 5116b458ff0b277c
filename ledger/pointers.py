"""JSON pointers (RFC 6901), by which citations and traces name a value."""

from collections.abc import Iterable


def escaped(key: object) -> str:
    return str(key).replace("~", "~0").replace("/", "~1")


def unescaped(step: str) -> str:
    return step.replace("~1", "/").replace("~0", "~")


def pointer_to(parent: str, key: str | int) -> str:
    return f"{parent}/{escaped(key)}"


def pointer_of(keys: Iterable[str | int]) -> str:
    return "".join(f"/{escaped(key)}" for key in keys)


def keys_of(pointer: str) -> list[str]:
    return [unescaped(step) for step in pointer.split("/")[1:]]
