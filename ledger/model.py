"""The base of every model that is stored in an event, and the digest of a value."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Self

import rfc8785
from pydantic import BaseModel, ConfigDict, JsonValue, StringConstraints

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"

Name = Annotated[str, StringConstraints(pattern=f"^{NAME_PATTERN}$")]
Digest = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


@dataclass(frozen=True)
class Since:
    """Marks a key that a later version of the bodies added: `seed: Annotated[int, Since(2)] = 0`."""

    version: int


class Model(BaseModel):
    """Closed and strict: a key we do not know might change a verdict, so it is never passed over."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    def stored(self) -> dict[str, Any]:
        """The JSON form. Defaults are left out, so that a new optional key changes no digest."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def changed(self, **values: object) -> Self:
        """`model_copy` and `dict` would keep what was cached, such as a candidate's id."""
        return self.model_validate({key: getattr(self, key) for key in type(self).model_fields} | values)

    def lowest_version(self) -> int:
        """Of the bodies that can hold it. Extend this in a model where an old key takes a new kind of value."""
        versions = [1]
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if value != field.default:
                versions += [mark.version for mark in field.metadata if isinstance(mark, Since)]
                versions += [model.lowest_version() for model in _models_in(value)]
        return max(versions)


def _models_in(value: object) -> Iterator[Model]:
    if isinstance(value, Model):
        yield value
    elif isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _models_in(member)


def digest_of(value: JsonValue) -> str:
    """Hex SHA-256 of a value's RFC 8785 form."""
    return hashlib.sha256(rfc8785.dumps(value)).hexdigest()
