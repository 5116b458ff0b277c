"""Where a server listens, and whether anything does."""

import errno
import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address

from ledger.errors import InputError
from ledger.plan.containers import LOOPBACK

CONNECT_TIMEOUT_S = 5


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @property
    def url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"

    def resolved(self) -> set[str]:
        try:
            return {str(entry[4][0]) for entry in socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)}
        except (OSError, UnicodeError):
            return set()

    def is_loopback(self) -> bool:
        """Told from the spelling alone, so that no name server is asked."""
        with suppress(ValueError):
            return ip_address(self.host).is_loopback or ip_address(self.host).is_unspecified
        return self.host == "localhost"

    def connect(self) -> None:
        socket.create_connection((self.host, self.port), CONNECT_TIMEOUT_S).close()

    def require_free(self) -> None:
        """Binding as a server does passes over the closed connections that the last run left on this port."""
        taken = f"port {self.port} is already in use: stop what listens there, or give the candidate another port"
        try:
            socket.create_server((self.host, self.port), family=_family(self.host)).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise InputError(taken) from None
            if error.errno != errno.EACCES:  # the server may be allowed a low port that we are not
                reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
                raise InputError(f"command: nothing here can listen at {self.url}: {reason}") from None
        # A port can answer with no socket bound to it, as when the firewall forwards it to a container.
        with suppress(OSError):
            self.connect()
            raise InputError(taken)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as holder:
        return int(holder.getsockname()[1])


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
