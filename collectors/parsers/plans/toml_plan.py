"""A plan's TOML to its model, with errors that name the key."""

import io
import tomllib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import ValidationError

from collectors import text
from collectors.parsers.plans.spelling import tables, usual_spelling
from ledger.errors import InputError
from ledger.plan.plan import Plan

if TYPE_CHECKING:
    from collectors.parsers.plans.messages import Origin


class Typed(NamedTuple):
    """A plan, and what only its TOML shows."""

    plan: Plan
    version: int
    """Of the first bodies whose release can read this TOML."""
    origins: Mapping[str, "Origin"]
    literal: list[str]
    """The names that are plain text between braces."""
    defaults: Mapping[str, Any]
    """Also those that no candidate takes."""
    slurm: object
    """It says where a plan is run and not what is tested, so it is no part of the frozen plan."""


def parse(data: bytes) -> Plan:
    return read(data).plan


def read(data: bytes) -> Typed:
    origins: dict[str, Origin] = {}
    defaults: dict[str, Any] = {}
    try:
        document = tomllib.loads(toml := "".join(text.decode(io.BytesIO(data))))
        slurm = document.pop("slurm", None)
        if is_newer := _has_shorthand(document):
            from collectors.parsers.plans.shorthand import write_out

            origins, defaults = write_out(document, toml)
        literal = names if isinstance(names := document.pop("literal", []), list) else [names]
        plan = Plan.model_validate(usual_spelling(document))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except ValidationError as error:
        from collectors.parsers.plans.messages import as_typed, describe

        raise InputError(as_typed(describe(error), origins)) from None
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}") from None
    version = 2 if is_newer or slurm is not None else 1
    return Typed(plan, version, origins, [str(name).strip("{}") for name in literal], defaults, slurm)


def _has_shorthand(document: dict[str, Any]) -> bool:
    typed = (*tables(document, "candidates").values(), *tables(document, "probes").values())
    has_text = any(isinstance(table.get(key), str) for table in typed for key in ("command", "entrypoint", "oracle"))
    return has_text or "defaults" in document or "literal" in document or any("matrix" in table for table in typed)
