"""What the tests of servers wait for, and the small server that they start."""

import socket
import sys
import time
from contextlib import suppress
from urllib.parse import urlsplit

import psutil

LISTEN = """
import socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[-1])), reuse_port=True)
print("listening")
while True:
    server.accept()[0].close()
"""
LISTENER = [sys.executable, "-c", LISTEN, "{port}"]


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def port_of(server):
    return urlsplit(server.url).port


def answers(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def runs(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
