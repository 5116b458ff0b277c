"""Meeting a registry's challenge with what `docker login` saved, which goes to that registry's own hosts alone."""

import json
import re
import warnings
from contextlib import suppress

import httpx

from collectors.pins.errors import Unreachable
from collectors.pins.origins import fetching
from collectors.pins.origins.pages import basic
from collectors.pins.origins.timeouts import Timeouts
from ledger import limits
from ledger.events.locator import DOCKER_HUB

# The registries whose own token service is on another host. Any other such host is asked without a login.
TOKEN_HOSTS = {DOCKER_HUB: "auth.docker.io", "registry.gitlab.com": "gitlab.com"}
_PARAMETER = re.compile(r'\b(realm|service)="([^"]{0,2000})"')
_TOKEN = re.compile(r"[!-~]+")


class Login:
    def __init__(self, registry: str, url: httpx.URL, timeouts: Timeouts) -> None:
        self._registry, self._url, self._timeouts = registry, url, timeouts
        self._again = f"`docker login {registry}`"
        if url.host.endswith(".azurecr.io"):
            self._again = f"`az acr login --name {url.host.partition('.')[0]}`"
        self.advice = f"run {self._again}"
        """How to get access, given what has been tried."""

    def meet(self, challenge: str, repository: str) -> str | None:
        """An Authorization header for the registry."""
        if not challenge.lower().startswith("bearer"):
            return _password(self._saved())
        stated = dict(_PARAMETER.findall(challenge))
        realm = fetching.onward(self._url, stated.pop("realm", "")).copy_with(userinfo=b"")
        asked, saved = {**stated, "scope": f"repository:{repository}:pull"}, {}
        if realm.host in (self._url.host, TOKEN_HOSTS.get(self._registry)):
            saved = self._saved()
        else:
            self.advice = f"pull it with Docker: no login is sent to {realm.host}, which is not the registry's own host"
        if token := saved.get("identitytoken"):  # OAuth's refresh token, which is taken only in a form
            form = {**asked, "grant_type": "refresh_token", "refresh_token": token, "client_id": fetching.CLIENT}
            answer = fetching.get(realm, self._timeouts, most_bytes=limits.MIB, form=form)
        else:
            url = realm.copy_merge_params(asked)
            answer = fetching.get(url, self._timeouts, _password(saved), most_bytes=limits.MIB)
        if answer.status != 200:
            return None
        with suppress(ValueError, AttributeError, TypeError, RecursionError):
            granted = json.loads(answer.data)
            if _TOKEN.fullmatch(token := granted.get("token") or granted.get("access_token")):
                return f"Bearer {token}"
        raise Unreachable(f"{realm.host} gave no token for {self._registry}: {fetching.PROXY_ADVICE}")

    def _saved(self) -> dict[str, str]:
        """From Docker's configuration or its credential helper. A public image needs neither to work."""
        from docker import auth, errors

        try:
            with warnings.catch_warnings(action="ignore"):  # of a helper that is not installed
                entry = auth.load_config().resolve_authconfig(self._registry) or {}
        except (errors.DockerException, ValueError, LookupError, AttributeError, TypeError, OSError):
            self.advice = "mend Docker's config.json or the credential helper that it names, which could not be read"
            return {}
        saved = {key.lower(): value for key, value in entry.items() if isinstance(value, str)}
        if saved.get("identitytoken") or _password(saved):
            self.advice = f"run {self._again} again, as the saved login may have expired or lack access"
        return saved


def _password(saved: dict[str, str]) -> str | None:
    return basic(saved["username"], saved["password"]) if saved.get("username") and saved.get("password") else None
