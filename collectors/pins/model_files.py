"""What a hub's model and a folder have in common: the list of files, config.json's claims, and their comparison."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ledger import limits
from ledger.errors import LimitError
from ledger.events.bodies.pins import ModelFile

CONFIG, QUANT_CONFIG = "config.json", "hf_quant_config.json"
CONFIG_BYTES = 8 * limits.MIB
MOST_FILES = 2500
LISTED_DISCREPANCIES = 50
TOO_MANY = f"it has more files than the limit of {MOST_FILES:,}"

# Each claim, its type, and the keys that may state it.
CONFIG_CLAIMS: dict[str, tuple[type, tuple[str, ...]]] = {
    "architecture": (str, ("architectures",)),
    "model_type": (str, ("model_type",)),
    "dtype": (str, ("dtype", "torch_dtype")),
    "quantization": (str, ("quant_method",)),
    "context_tokens": (int, ("max_position_embeddings", "n_positions")),
    "experts": (int, ("num_experts", "num_local_experts", "n_routed_experts")),
}


def require_few(count: int) -> None:
    if count > MOST_FILES:
        raise LimitError(TOO_MANY)


def listing(files: Sequence[ModelFile]) -> bytes:
    """What `sha256sum -c` reads. A hub's claim stands in for a file that was not fetched."""
    digests = ((file.sha256 or file.claimed_sha256, file.path) for file in files)
    return "".join(f"{digest}  {path}\n" for digest, path in digests if digest).encode()


def stated(value: object, kind: type) -> Any:
    """A publisher's value, if it is a plausible one of this type. Of several, none can stand for the others."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if kind is int:
        return value if type(value) is int and 0 < value < 2**53 else None
    return value if isinstance(value, str) and 0 < len(value) <= 200 and value.isprintable() else None


def config_claims(data: bytes | None) -> dict[str, Any]:
    try:
        config = json.loads(data or b"")
    except (ValueError, RecursionError):
        return {}
    if not isinstance(config, dict):
        return {}
    # A model with several modalities describes its language model one level down.
    tables = [each for each in (config, *map(config.get, ("text_config", "quantization_config"))) if type(each) is dict]
    claims = {
        claim: next(filter(None, (stated(table.get(key), kind) for table in tables for key in keys)), None)
        for claim, (kind, keys) in CONFIG_CLAIMS.items()
    }
    return {claim: value for claim, value in claims.items() if value}


def discrepancies(local: Sequence[ModelFile], hub: Sequence[ModelFile] | None) -> list[str]:
    """Where a folder is not what the hub published. To lack a file is none: most downloads take only some."""
    found = list(_discrepancies(local, None if hub is None else {file.path: file for file in hub}))
    more = len(found) - LISTED_DISCREPANCIES
    return found[:LISTED_DISCREPANCIES] + ([f"and {more:,} more files"] if more > 0 else [])


def _discrepancies(local: Sequence[ModelFile], hub: Mapping[str, ModelFile] | None) -> Iterator[str]:
    for file in local:
        theirs = hub.get(file.path) if hub else None
        if hub is not None and not theirs:
            yield f"{file.path}: the hub's revision has no such file"
        elif theirs and theirs.size != file.size:
            yield f"{file.path}: it has {file.size:,} bytes, and the hub's has {theirs.size:,}"
        elif theirs and (theirs.sha256 or theirs.claimed_sha256) not in (None, file.sha256):
            yield f"{file.path}: its SHA-256 is not the hub's"
        elif file.claimed_sha256 not in (None, file.sha256):
            yield f"{file.path}: its SHA-256 is not the one that the cache filed it under"
