"""The base of every model that is stored in an event, and the digest of a value."""

import hashlib
from dataclasses import dataclass
from functools import cache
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
        keys, values = _keys_of(type(self)), vars(self)
        used = (name for name in self.model_fields_set if values[name] != keys[name][0])
        return max((max(keys[name][1], _lowest_in(values[name])) for name in used), default=1)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """It never changes, and pydantic would copy it each time that it serves as a default."""
        return self


@cache
def _keys_of(model: type[Model]) -> dict[str, tuple[object, int]]:
    """Each one's default, and the version that added it."""
    return {
        name: (field.default, max((mark.version for mark in field.metadata if isinstance(mark, Since)), default=1))
        for name, field in model.model_fields.items()
    }


def _lowest_in(value: object) -> int:
    if isinstance(value, (list, dict)):
        return max(map(_lowest_in, value.values() if isinstance(value, dict) else value), default=1)
    return value.lowest_version() if isinstance(value, Model) else 1


def digest_of(value: JsonValue) -> str:
    """Hex SHA-256 of a value's RFC 8785 form."""
    return hashlib.sha256(rfc8785.dumps(value)).hexdigest()
