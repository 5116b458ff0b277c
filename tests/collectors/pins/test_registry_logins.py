"""Identity tokens, which `az acr login` saves, against a token service that takes them as Azure's does."""

import base64
import json
import os

import httpx
import pytest

from collectors.pins.origins.registry_logins import Login
from collectors.pins.origins.timeouts import BRIEF
from tests.collectors.pins.sites import guard, in_ledger, pinned

pytestmark = pytest.mark.service
IDENTITY, GRANTED = "an-identity+token/=&", "granted-token"
NOBODY = base64.b64encode(b"00000000-0000-0000-0000-000000000000:").decode()


@pytest.fixture
def image(site, registry):
    registry.push_image("acme/azure", "v1")
    guard(site, registry, f'Bearer realm="{site.url}/oauth2/token",service="tests"', f"Bearer {GRANTED}")
    site.pages["/oauth2/token"] = token_service
    return f"{site.host}/acme/azure:v1"


def token_service(request):
    wanted = {"grant_type": "refresh_token", "refresh_token": IDENTITY, "service": "tests"}
    wanted["scope"] = "repository:acme/azure:pull"
    if request.command == "POST" and wanted.items() <= request.form.items() and request.form.get("client_id"):
        return json.dumps({"access_token": GRANTED}).encode()
    return 401, {}, b""


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def write(config, helper_says=None):
        (tmp_path / "config.json").write_text(json.dumps(config))
        if helper_says:
            (helper := tmp_path / "docker-credential-tests").write_text(f"#!/bin/sh\ncat >&2\necho '{helper_says}'\n")
            helper.chmod(0o700)
            monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return write


def saved(host, token=IDENTITY):
    return {"auths": {host: {"auth": NOBODY, "identitytoken": token}}}


@pytest.mark.parametrize("kept_in", ["auths", "credsStore", "credHelpers"])
def test_an_identity_token_is_exchanged_and_never_kept(workspace, site, image, configure, kept_in):
    helpers = {"credsStore": {"credsStore": "tests"}, "credHelpers": {"credHelpers": {site.host: "tests"}}}
    configure(helpers.get(kept_in) or saved(site.host), json.dumps({"Username": "<token>", "Secret": IDENTITY}))
    result = workspace.run("pin", image)
    assert site.credentials == {f"Bearer {GRANTED}"} and not any("identity" in path for path, _ in site.asked)
    assert not any(in_ledger(workspace, secret) or secret in result.out + result.err for secret in (IDENTITY, GRANTED))


def test_an_expired_token_is_told_from_none(workspace, site, image, configure):
    assert "expired" not in pinned(workspace, image, code=3)["reason"]
    configure(saved(site.host, "hunter2"))
    reason = pinned(workspace, image, code=3)["reason"]
    assert "may have expired" in reason and "hunter2" not in reason


def test_another_registrys_token_is_not_sent(workspace, site, image, configure):
    configure(saved("127.0.0.1:1"))
    pinned(workspace, image, code=3)
    assert site.posted == []


@pytest.mark.parametrize("status", [None, 302, 307, 308])
def test_the_token_reaches_no_other_host(workspace, site, elsewhere, registry, image, configure, status):
    configure(saved(site.host))
    elsewhere.otherwise = token_service
    if status:
        site.pages["/oauth2/token"] = (status, {"Location": f"{elsewhere.url}/token"}, b"")
    else:
        guard(site, registry, f'Bearer realm="{elsewhere.url}/token"', "never")
    reason = pinned(workspace, image, code=3)["reason"]
    assert (len(elsewhere.asked), elsewhere.posted, elsewhere.credentials) == (1, [], set())
    assert "identity" not in elsewhere.asked[0][0] and (status or "no login is sent to 127.0.0.2" in reason)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("helper_says", [None, "hunter2", "{}", "[]"])
def test_a_broken_helper_is_named_and_stops_no_public_image(workspace, site, image, configure, helper_says):
    configure({"credsStore": "tests"}, helper_says)
    reason = pinned(workspace, image, code=3)["reason"]
    assert "credential helper" in reason and "hunter2" not in reason
    site.pages["/oauth2/token"] = json.dumps({"token": GRANTED}).encode()
    workspace.run("pin", image)


@pytest.mark.parametrize("page", [b"<html>", b"[]", b"{}", b'{"token": 1}', b'{"token": "two\\nlines"}'])
def test_a_token_service_that_gives_no_token(workspace, site, image, page):
    site.pages["/oauth2/token"] = page
    assert "gave no token" in pinned(workspace, image, code=3)["reason"]


def test_azures_users_are_told_azures_command():
    login = Login("acme.azurecr.io", httpx.URL("https://acme.azurecr.io/v2/"), BRIEF)
    assert login.advice == "run `az acr login --name acme`"
