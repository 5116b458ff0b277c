"""A file at a commit on GitHub."""

import os
from dataclasses import replace
from urllib.parse import quote

from collectors.pins.errors import Absent, Unreachable
from collectors.pins.found import Found
from collectors.pins.origins import fetching
from collectors.pins.origins.timeouts import Timeouts
from ledger.events.locator import COMMIT, GITHUB_HOST, Locator

API = "https://api.github.com"
RAW = "https://raw.githubusercontent.com"
SLASHES_IN_A_BRANCH = 3
_LOGIN = "set GITHUB_TOKEN"


def read(locator: Locator, timeouts: Timeouts) -> Found:
    repository = locator.name.partition("/")[2]
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    authorization = f"Bearer {token}" if token else None
    asked, commit, path = _resolve(repository, f"{locator.asked}/{locator.path}", timeouts, authorization)
    answer = fetching.get(fetching.address(f"{RAW}/{repository}/{commit}/{quote(path)}"), timeouts, authorization)
    data = answer.required(f"file {path} at {commit[:12]}", _LOGIN).file(path)
    return Found.hosted_file(data, replace(locator, asked=asked, path=path), f"https://{GITHUB_HOST}", commit)


def _resolve(repository: str, rest: str, timeouts: Timeouts, authorization: str | None) -> tuple[str, str, str]:
    """The branch or tag, its commit and the file's path. The branch is the shortest start of `rest` that is one."""
    parts = rest.split("/")
    for end in range(1, min(len(parts), SLASHES_IN_A_BRANCH + 2)):
        asked, path = "/".join(parts[:end]), "/".join(parts[end:])
        if COMMIT.fullmatch(asked.lower()):
            return asked, asked.lower(), path
        url = fetching.address(f"{API}/repos/{repository}/commits/{quote(asked)}")
        answer = fetching.get(url, timeouts, authorization, "application/vnd.github.sha")
        if answer.status not in (404, 422):
            commit = answer.required(asked, _LOGIN).data.decode(errors="replace").strip()
            if not COMMIT.fullmatch(commit):
                raise Unreachable(f"{answer.host} did not answer with a commit: {fetching.PROXY_ADVICE}")
            return asked, commit, path
    raise Absent(f"GitHub has no '{parts[0]}' in {repository}: check the spelling, and if it is private, {_LOGIN}")
