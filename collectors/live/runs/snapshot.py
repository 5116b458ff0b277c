"""Who is answering at a server's address: asked before the probes, and again after them."""

import json
import time
from contextlib import suppress
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from collectors.live.probes.client import tls
from collectors.live.servers.server import Server
from collectors.parsers.records.server_record import ServedModel, Snapshot
from ledger import limits

_SECONDS = 10
_MOST_BYTES = 16 * limits.MIB
_CACHE_CONFIG, _START_TIME = "vllm:cache_config_info", "process_start_time_seconds"


class UrlReader:
    """It sends only GET requests, and follows no redirect."""

    def __init__(self, url: str, api_key: str | None) -> None:
        self.api_key = api_key
        self.answers: dict[str, int | httpx.HTTPError] = {}
        """By path, the last status, or why there was none."""
        headers = {b"authorization": f"Bearer {api_key}".encode()} if api_key else {}
        self._client = httpx.Client(base_url=url, headers=headers, timeout=_SECONDS, trust_env=False, verify=tls())

    def close(self) -> None:
        self._client.close()

    def is_healthy(self) -> bool:
        return self._get("/health") is not None

    def snapshot(self) -> Snapshot:
        """What a server does not tell is left out."""
        version, listed = self._json("/version").get("version"), self._json("/v1/models").get("data")
        cache_config, start_time = self._cache_and_start()
        return Snapshot(
            healthy=self.is_healthy(),
            version=version if isinstance(version, str) else None,
            models=[model for card in listed if (model := _model(card))] if isinstance(listed, list) else [],
            cache_config=cache_config,
            start_time=start_time,
        )

    def metrics(self, *names: str) -> list[Sample]:
        """The series in /metrics whose names start so."""
        lines = (self._get("/metrics") or "").split("\n")
        wanted = [line for line in lines if line.startswith(names) and len(line) < 16_384]
        with suppress(ValueError):
            families = (family for line in wanted[:1024] for family in text_string_to_metric_families(line))
            return [sample for family in families for sample in family.samples]
        return []

    def _get(self, path: str) -> str | None:
        """The body of an answer with status 200 that ends in good time."""
        deadline, body = time.monotonic() + _SECONDS, bytearray()
        try:
            with self._client.stream("GET", path, headers={"connection": "close"}) as response:
                self.answers[path] = response.status_code
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _MOST_BYTES or time.monotonic() > deadline:
                        return None
        except httpx.HTTPError as error:
            self.answers[path] = error
            return None
        return body.decode(errors="replace") if response.status_code == httpx.codes.OK else None

    def _json(self, path: str) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            value = json.loads(self._get(path) or "{}")
            json.dumps(value, ensure_ascii=False).encode()  # a lone surrogate could not be recorded
            return value if isinstance(value, dict) else {}
        return {}

    def _cache_and_start(self) -> tuple[list[dict[str, str]], str | None]:
        samples = self.metrics(_CACHE_CONFIG, _START_TIME)
        configs = [dict(sorted(sample.labels.items())) for sample in samples if sample.name == _CACHE_CONFIG]
        return sorted(configs, key=str), next((str(s.value) for s in samples if s.name == _START_TIME), None)


class ServerInfoClient(UrlReader):
    def __init__(self, server: Server, api_key: str | None) -> None:
        super().__init__(server.url, api_key)
        self._server = server

    def snapshot(self) -> Snapshot:
        told = super().snapshot()
        return told.model_copy(update={"instance": self._server.instance(), "owns_port": self._server.owns_port()})


def _model(card: object) -> ServedModel | None:
    """An adapter names its base model as its parent, and may come and go while the server stays the same."""
    if not isinstance(card, dict) or not isinstance(name := card.get("id"), str) or card.get("parent"):
        return None
    root, length = card.get("root"), card.get("max_model_len")
    return ServedModel(
        id=name, root=root if isinstance(root, str) else None, max_model_len=length if type(length) is int else None
    )
