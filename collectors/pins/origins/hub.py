"""A model's revision on the Hugging Face hub, or one file of it. Weights are never fetched."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING, Any

from collectors.pins import model_files
from collectors.pins.errors import Unreachable
from collectors.pins.found import Found, branch_or_tag, sha256, timestamp
from collectors.pins.model_files import stated
from collectors.pins.origins import fetching
from collectors.pins.origins.hub_access import HubAccess
from collectors.pins.origins.timeouts import Timeouts
from ledger import limits
from ledger.events.bodies.pins import ModelClaims, ModelFile, SourcePinned
from ledger.events.locator import COMMIT, Locator

if TYPE_CHECKING:
    from huggingface_hub import HfApi, ModelInfo, RepoFile

SMALL_FILES = 200
SMALL_BYTES = 256 * limits.MIB
API_REQUESTS = 100
_SHA256 = re.compile(r"[0-9a-f]{64}")


class _Hub(HubAccess):
    @contextmanager
    def api(self, revision: str) -> Iterator["HfApi"]:
        """The hub's own client over our transport: left alone, it waits without limit, and hands its token to
        whichever host a page links to."""
        from huggingface_hub import HfApi, set_client_factory
        from huggingface_hub.errors import HfHubHTTPError
        from huggingface_hub.utils._http import default_client_factory

        # httpx, or the fork that it uses
        http = import_module(HfHubHTTPError.__bases__[0].__module__.partition(".")[0])
        allowed = iter(range(API_REQUESTS))

        def answer(request: Any) -> Any:
            if request.url.path.endswith("/api/agent-harnesses"):  # its telemetry
                return http.Response(404)
            if next(allowed, None) is None:
                raise Unreachable(f"{self.url.host} lists the files in more than {API_REQUESTS} pages")
            got = self.get(str(request.url), f"model {self.model} at '{revision}'")
            return http.Response(200, headers={"link": got.headers.get("link", "")}, content=got.data)

        set_client_factory(lambda: http.Client(transport=http.MockTransport(answer), trust_env=False))
        try:
            yield HfApi(self.endpoint, token=False)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise Unreachable(
                f"{self.url.host} does not answer as a hub does: check HF_ENDPOINT, and any proxy"
            ) from None
        finally:
            set_client_factory(default_client_factory)

    def info(self, revision: str) -> tuple["ModelInfo", str]:
        with self.api(revision) as api:
            info = api.model_info(self.model, revision=revision)
            if not info.sha or not COMMIT.fullmatch(info.sha):
                raise ValueError(info.sha)
        if COMMIT.fullmatch(revision.lower()) and info.sha != revision.lower():
            raise Unreachable(f"{self.url.host} answered for commit {info.sha[:12]}, which was not asked for")
        return info, info.sha

    def tree(self, commit: str) -> list["RepoFile"]:
        from huggingface_hub import RepoFile

        with self.api(commit) as api:
            entries = api.list_repo_tree(self.model, recursive=True, revision=commit)
            files = list(islice((each for each in entries if isinstance(each, RepoFile)), model_files.MOST_FILES + 1))
            if not files or not all(ModelFile(path=each.path, size=each.size).path.isprintable() for each in files):
                raise ValueError("no list of files")
        model_files.require_few(len(files))
        return sorted(files, key=lambda each: each.path)


def read(locator: Locator, timeouts: Timeouts, known: Sequence[SourcePinned] = ()) -> Found:
    """Where one of `known` is the answer, nothing more is fetched."""
    hub, revision = _Hub(locator.name, timeouts), locator.asked or "main"
    info, commit = hub.info(revision)
    pinned = [pin for pin in known if pin.source == "hub" and locator.finds(pin)]
    if pinned and pinned[-1].revision == commit:
        return Found(pinned[-1])
    tree = hub.tree(commit)
    fetched = _small_files(hub, commit, tree)
    files = [
        ModelFile(
            path=each.path,
            size=len(fetched[each.path]) if each.path in fetched else each.size,
            sha256=sha256(fetched[each.path]) if each.path in fetched else None,
            claimed_sha256=each.lfs.sha256 if each.lfs and _SHA256.fullmatch(str(each.lfs.sha256)) else None,
        )
        for each in tree
    ]
    wrong = [each.path for each in tree if each.path in fetched and not _is_blob(fetched[each.path], each.blob_id)]
    bare = sum(not (file.sha256 or file.claimed_sha256) for file in files)
    config = fetched.get(model_files.CONFIG)
    return Found.of(
        model_files.listing(files),
        config=config,
        quant_config=config and fetched.get(model_files.QUANT_CONFIG),
        notes=[f"files with a size and no digest, being past the limits or withheld: {bare:,}"] if bare else [],
        source="hub",
        name=locator.name,
        locator=f"{hub.endpoint}/{locator.name}/tree/{commit}",
        asked=branch_or_tag(revision, commit),
        revision=commit,
        mutability="immutable",
        assertor=stated(info.author, str) or locator.name.partition("/")[0],
        media_type="text/plain",
        files=files,
        claims=ModelClaims(**_hub_claims(info), **model_files.config_claims(config)),
        discrepancies=[f"{path}: the hub served other bytes than it lists" for path in wrong],
    )


def read_file(locator: Locator, timeouts: Timeouts) -> Found:
    hub = _Hub(locator.name.partition("/")[2], timeouts)
    _, commit = hub.info(locator.asked or "main")
    return Found.hosted_file(hub.file(commit, locator.path or ""), locator, hub.endpoint, commit)


def _small_files(hub: _Hub, commit: str, tree: Sequence["RepoFile"]) -> dict[str, bytes]:
    """The hub states a SHA-256 only for what it keeps in LFS. The rest are fetched, config.json and the least first."""
    plain = sorted((each for each in tree if not each.lfs), key=lambda f: (f.path != model_files.CONFIG, f.size))
    paths, room = [], SMALL_BYTES
    for each in plain[:SMALL_FILES]:
        if each.size <= min(room, fetching.FILE_BYTES):
            paths.append(each.path)
            room -= each.size
    with ThreadPoolExecutor(8) as pool:
        return dict(zip(paths, pool.map(lambda path: hub.file(commit, path), paths), strict=True))


def _is_blob(data: bytes, blob_id: str) -> bool:
    blob = b"blob %d\0%s" % (len(data), data)
    return blob_id in (hashlib.sha1(blob, usedforsecurity=False).hexdigest(), sha256(blob))


def _hub_claims(info: "ModelInfo") -> dict[str, Any]:
    card: Any = info.card_data or {}
    licence, bases = stated(card.get("license"), str), card.get("base_model")
    return {
        "license": (licence == "other" and stated(card.get("license_name"), str)) or licence,
        "parameters": stated(info.safetensors.total, int) if info.safetensors else None,
        "task": stated(info.pipeline_tag, str),
        "base_models": [base for base in (bases if isinstance(bases, list) else [bases])[:32] if stated([base], str)],
        "created_at": timestamp(info.created_at) if info.created_at else None,
        "committed_at": timestamp(info.last_modified) if info.last_modified else None,
        "gated": bool(info.gated),
    }
