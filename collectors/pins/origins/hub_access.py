"""Every request to the Hugging Face hub: its address, its token, and what each of its refusals means."""

import os
import re
from urllib.parse import quote

from collectors.pins import hub_cache
from collectors.pins.errors import Unreachable
from collectors.pins.origins import fetching
from collectors.pins.origins.fetching import Response
from collectors.pins.origins.timeouts import Timeouts
from ledger.errors import InputError
from ledger.events.locator import HUB_HOST

_TOKEN_VARIABLES = ("HF_OIDC_RESOURCE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")
# The first that matches "STATUS X-Error-Code X-Error-Message". The hub's own words only choose among ours.
_DISABLED = (r"403 .*resource is disabled", "the hub has disabled {model}, and no token opens it")
_WITHOUT_A_TOKEN = (
    _DISABLED,
    (r"40[13] GatedRepo", "{model} is gated, and no token was sent: ask for access at {page}, and {login}"),
)
_WITH_A_TOKEN = (
    _DISABLED,
    (r"401", "{host} does not accept {token}, which is mistyped, expired or revoked: replace it"),
    (r"403 .*fine-grained", "{model} is gated, and {token} may not read gated models: allow that in its settings"),
    (r"403 .*awaiting a review", "{model} is gated, and access is not granted yet: wait for its authors' review"),
    (r"403 GatedRepo", "{model} is gated, and access was not granted to the account of {token}: ask at {page}"),
    (r"403", "{host} has not granted access to {model} for {token} (HTTP 403): check its rights, or ask at {page}"),
)


class HubAccess:
    def __init__(self, model: str, timeouts: Timeouts, allows_http: bool = False) -> None:
        """`allows_http` lets HF_ENDPOINT be a mirror without TLS, for an answer that is pinned as nobody's word."""
        from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

        if hub_cache.is_offline(os.environ):
            raise Unreachable("HF_HUB_OFFLINE is set, so the hub was not asked: unset it, or download the model first")
        try:
            self.url = fetching.address(os.environ.get("HF_ENDPOINT") or f"https://{HUB_HOST}", allows_http)
        except InputError as error:
            raise Unreachable(f"HF_ENDPOINT cannot be used: {error}") from None
        try:
            validate_repo_id(model)
        except ValueError:
            raise InputError(f"'{model}' is no name of a hub model: give it as ORG/MODEL") from None
        self.model, self._timeouts = model, timeouts
        self.endpoint = str(self.url.copy_with(userinfo=b"")).rstrip("/")
        is_withheld = os.environ.get("HF_HUB_DISABLE_IMPLICIT_TOKEN", "").upper() in hub_cache.TRUE
        variable = next(filter(os.environ.get, _TOKEN_VARIABLES), None)
        self._token_name = f"the token from {variable or '`hf auth login`'}"
        self._token = None if is_withheld else self._find_token()
        self._login = "unset HF_HUB_DISABLE_IMPLICIT_TOKEN" if is_withheld else "set HF_TOKEN"
        if self._token:
            self._login = f"check that {self._token_name} may read it"

    def get(self, text: str, what: str, most_bytes: int = fetching.FILE_BYTES) -> Response:
        url = fetching.onward(self.url, text)
        authorization = f"Bearer {self._token}" if self._token and fetching.same_origin(url, self.url) else None
        answer = fetching.get(url, self._timeouts, authorization, most_bytes=most_bytes)
        if not fetching.same_origin(answer.url, self.url):
            return answer.required(what, "ask whether a firewall blocks that host, to which the hub sent us")
        said = f"{answer.status} {answer.headers.get('x-error-code')} {answer.headers.get('x-error-message', '')[:500]}"
        for sign, words in _WITH_A_TOKEN if self._token else _WITHOUT_A_TOKEN:
            if re.match(sign, said):
                names = {"model": self.model, "host": answer.host, "token": self._token_name, "login": self._login}
                raise Unreachable(words.format(page=f"{self.endpoint}/{self.model}", **names))
        return answer.required(what, self._login)

    def file(self, revision: str, path: str, most_bytes: int = fetching.FILE_BYTES) -> bytes:
        url = f"{self.endpoint}/{self.model}/resolve/{quote(revision, safe='')}/{quote(path)}"
        return self.get(url, f"file {path} in {self.model} at '{revision}'", most_bytes).file(path)

    def _find_token(self) -> str | None:
        from huggingface_hub import get_token

        try:
            return get_token()
        except Exception as error:  # it may ask a server for one, through whichever HTTP library it has this year
            raise Unreachable(f"cannot get {self._token_name} ({type(error).__name__}): mend or remove it") from None
