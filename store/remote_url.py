"""From a URL to the remote that it names."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from store.remote import URL_FORMS, FolderRemote, Remote, RemoteError


def open_remote(url: str) -> Remote:
    """Nothing is read or written yet. A URL that is refused is not repeated, since it may hold a password."""
    match = re.match(r"([A-Za-z][A-Za-z0-9+.-]*)://", url)
    if not url.strip():
        raise RemoteError(f"the URL is empty: {URL_FORMS}")
    if not match:
        if re.match(r"(?i:s3|file):|[^/@]+@[^/:]+:", url):
            raise RemoteError(f"that is no remote: {URL_FORMS}")
        return FolderRemote(Path(os.path.expanduser(url)))  # noqa: PTH111
    if match[1].lower() == "s3":
        from store.bucket import Bucket

        return Bucket(url[match.end() :])
    if re.fullmatch(r"(?i:file://(localhost)?)/[^?#]*", url):
        from urllib.request import url2pathname

        return FolderRemote(Path(url2pathname(urlsplit(url).path)))
    raise RemoteError(f"that {match[1]}:// URL is no remote: {URL_FORMS}")
