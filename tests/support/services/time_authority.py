"""An RFC 3161 authority on the loopback, whose every reply is made by the real `openssl ts -reply`."""

import shutil
import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ledger.tlog.timestamp import request_for

PEM = serialization.Encoding.PEM
CONFIG = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = {digests}
ess_cert_id_alg = sha256
{more}
"""


def openssl(*arguments, **options):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    return subprocess.run(["openssl", *map(str, arguments)], capture_output=True, timeout=60, **options)


def certify(name, key, issuer, issuers_key, extension):
    subject, now = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.now(UTC)
    return (
        x509.CertificateBuilder(
            issuer.subject if issuer else subject,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + timedelta(days=1),
        )
        .add_extension(extension, critical=True)
        .sign(issuers_key, hashes.SHA256())
    )


class Authority:
    """A root, an intermediate and a signer, as public authorities have. `root` is the file for an auditor."""

    def __init__(self, folder, name="Test"):
        folder.mkdir()
        self.folder, self.root, self.url = folder, folder / "root.pem", None
        self.requests = []
        self.answer = lambda handler, query: handler.send(self.reply(query))
        root_key, self.issuers_key, self.key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
        is_ca = x509.BasicConstraints(True, None)
        root = certify(f"{name} Root", root_key, None, root_key, is_ca)
        self.issuer = certify(f"{name} CA", self.issuers_key, root, root_key, is_ca)
        purpose = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING])
        signer = certify(f"{name} TSA", self.key, self.issuer, self.issuers_key, purpose)
        for file, certificate in (("root.pem", root), ("chain.pem", self.issuer), ("signer.pem", signer)):
            (folder / file).write_bytes(certificate.public_bytes(PEM))
        private = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (folder / "signer.key").write_bytes(private)
        self.configure()

    def configure(self, digests="sha256", more=""):
        (self.folder / "tsa.cnf").write_text(CONFIG.format(digests=digests, more=more))

    def reply(self, query):
        (self.folder / "query").write_bytes(query)
        files = ("-queryfile", "query", "-signer", "signer.pem", "-inkey", "signer.key", "-chain", "chain.pem")
        return openssl("ts", "-reply", "-config", "tsa.cnf", *files, cwd=self.folder, check=True).stdout

    def reply_to(self, data):
        return self.reply(request_for(data).as_bytes())

    @contextmanager
    def serving(self):
        openssl("version")
        authority = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                authority.requests.append(self)
                authority.answer(self, self.rfile.read(int(self.headers["Content-Length"])))

            def send(self, data, status=200, **headers):
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}/tsr"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()


@pytest.fixture
def authority(tmp_path):
    with Authority(tmp_path / "authority").serving() as serving:
        yield serving
