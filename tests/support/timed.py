"""The server whose timings are known, and plans that put load on it."""

import json
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

from tests.support.shared_data import REPOSITORY

SERVER = [sys.executable, "-S", "-m", "tests.support.services.timed_server"]


@contextmanager
def timed_server(*options):
    """Its URL, on a free port of the loopback interface."""
    with subprocess.Popen(
        [*SERVER, "--port", "0", *map(str, options)], stdout=subprocess.PIPE, cwd=REPOSITORY
    ) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline().split()[-1])}"
        finally:
            process.kill()


def truth_of(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/truth", timeout=30) as response:
        return json.load(response)
