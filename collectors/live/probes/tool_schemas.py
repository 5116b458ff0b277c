"""Whether tool calls fit their tools' JSON schemas. No schema is ever fetched."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from collectors.live.probes.attempt import AttemptError
from collectors.parsers.results.json_values import brief
from ledger.errors import InputError

_SECONDS = 2


def validate(tools: object) -> None:
    """Raises InputError, starting with the key."""
    named = list(_schemas(tools))
    for name, schema in named:
        if [each for each, _ in named].count(name) > 1:
            raise InputError(f"tools: two are named {brief(name)}")
        if fault := _fault(json.dumps(schema)):
            raise InputError(f"tools: the parameters of {brief(name)} {fault}")


def fit(tools: object, calls: Sequence[tuple[str, object]]) -> bool:
    """In a process of its own, since nothing else can stop a schema's patterns and references. Raises AttemptError."""
    schemas = dict(_schemas(tools))
    if not calls or not all(name in schemas and isinstance(arguments, dict) for name, arguments in calls):
        return False
    pairs = json.dumps([[schemas[name], arguments] for name, arguments in calls])
    command = [sys.executable, "-P", str(Path(__file__).with_name("tool_schemas_child.py")), str(_SECONDS)]
    done = subprocess.run(command, input=pairs, capture_output=True, text=True, check=False)
    if done.returncode == -signal.SIGALRM:
        raise AttemptError("timeout", f"the tool's schema took over {_SECONDS} s on the call")
    if done.returncode:
        raise AttemptError("client", "the tool's schema could not be applied to the call; it may refer to itself")
    return done.stdout.strip() == "True"


def _schemas(tools: object) -> Iterator[tuple[str, object]]:
    for tool in tools if isinstance(tools, list) else [None]:
        match tool:
            case {"function": {"name": str(name)} as function}:
                yield name, function.get("parameters", {})
            case _:
                raise InputError('tools: each must be { type = "function", function = { name, parameters } }')


@lru_cache(maxsize=1024)
def _fault(text: str) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError  # type: ignore[import-untyped]
    from jsonschema.validators import validator_for  # type: ignore[import-untyped]
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    def look_up(resource: Resource[Any], resolver: Any) -> None:
        resolver = resolver.in_subresource(resource)
        for key in ("$ref", "$dynamicRef"):
            if isinstance(resource.contents, dict) and key in resource.contents:
                resolver.lookup(resource.contents[key])
        for inner in resource.subresources():
            look_up(inner, resolver)

    schema = json.loads(text)
    if not isinstance(schema, dict):
        return "must be a table"
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
        root = Resource.from_contents(schema, DRAFT202012)
        look_up(root, Registry[Any]().resolver_with_root(root))
    except SchemaError as error:
        return f"are no JSON schema: at {brief(error.json_path)}, {error.message[:200]}"
    except Unresolvable as error:
        return f"refer to {brief(error.ref)}, which is not in them, and nothing is fetched; put it under $defs"
    except (RecursionError, OverflowError, ValueError, TypeError, AttributeError):
        return "are no JSON schema that can be read"
    return None
