"""RFC 3161 requests and replies, and the roots that they are checked against."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID
from rfc3161_client import (
    HashAlgorithm,
    PKIStatus,
    TimeStampRequest,
    TimestampRequestBuilder,
    TimeStampResponse,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

_SHA256 = x509.ObjectIdentifier("2.16.840.1.101.3.4.2.1")
_WAY_TO_CERTIFICATES = ((0x30, 0), (0x30, 1), (0xA0, 0), (0x30, 0), (0xA0, 0))
"""By tag and place: TimeStampResp, its token, that token's content, SignedData, and its certificates."""
_MALFORMED = (
    ValueError,
    KeyError,
    TypeError,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)


def request_for(data: bytes) -> TimeStampRequest:
    """It has a nonce, and asks for the authority's certificate."""
    return TimestampRequestBuilder().data(data).hash_algorithm(HashAlgorithm.SHA256).build()


def roots_in(content: bytes) -> list[x509.Certificate]:
    """PEM with any number of certificates, or DER with one. Raises ValueError."""
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        content = content.decode("utf-16").encode()
    try:
        if b"-----BEGIN" not in content:
            return [x509.load_der_x509_certificate(content)]
        return list(dict.fromkeys(x509.load_pem_x509_certificates(content)))
    except x509.InvalidVersion as error:
        raise ValueError(str(error)) from None


@dataclass(frozen=True)
class Token:
    """A granted timestamp. Until `check` has passed, nothing says who made it."""

    reply: bytes
    response: TimeStampResponse
    at: str
    """In UTC, to the second."""
    accuracy_s: int
    authority: str
    """The subject of the certificate that it names as its signer's."""
    issuers: frozenset[x509.Name]

    @classmethod
    def over(cls, data: bytes, reply: bytes) -> "Token":
        """Raises ValueError, in words that follow "the reply"."""
        try:
            response = decode_timestamp_response(_with_certificates_sorted(reply))
            if response.status != PKIStatus.GRANTED:
                why = " ".join(response.status_string)[:200] or f"status {response.status}"
                raise VerificationError(f"grants no timestamp: {why}")
            info, signed = response.tst_info, response.signed_data
            imprint = info.message_imprint
            if (imprint.hash_algorithm, imprint.message) != (_SHA256, hashlib.sha256(data).digest()):
                raise VerificationError("is a timestamp of other bytes")
            certificates = [x509.load_der_x509_certificate(each) for each in signed.certificates]
            signers = [(each.issuer, each.serial_number) for each in signed.signer_infos]
            named = [each for each in certificates if signers == [(each.issuer, each.serial_number)]]
            if len(named) != 1:
                raise VerificationError("lacks its signer's certificate, so no root could check it")
            if not _is_for_timestamps(named[0]):
                raise VerificationError("is signed with a certificate that lacks the critical purpose timeStamping")
            return cls(
                reply,
                response,
                at=info.gen_time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z"),
                accuracy_s=(info.accuracy and info.accuracy.seconds) or 0,
                authority=named[0].subject.rfc4514_string(),
                issuers=frozenset(each.issuer for each in certificates),
            )
        except VerificationError as error:
            raise ValueError(str(error)) from None
        except _MALFORMED:
            raise ValueError("is not an RFC 3161 timestamp") from None

    def names_any_of(self, roots: Sequence[x509.Certificate]) -> bool:
        return any(root.subject in self.issuers for root in roots)

    def holds_under(self, roots: Sequence[x509.Certificate]) -> bool:
        """The certificates count as of the stamped time, so a token outlives them. Nobody is asked about revocation."""
        named = [root for root in roots if root.subject in self.issuers]
        others = [root for root in roots if root not in named]
        return any(map(self._holds_under, [roots, *([root, *others] for root in named if len(named) > 1)]))

    def _holds_under(self, roots: Sequence[x509.Certificate]) -> bool:
        """Of several roots with one name, the library tries only the first."""
        try:
            verifier = VerifierBuilder(roots=list(roots)).build()
            return verifier.verify(self.response, self.response.tst_info.message_imprint.message)
        except (VerificationError, *_MALFORMED):
            return False


def _is_for_timestamps(certificate: x509.Certificate) -> bool:
    return any(
        each.critical and each.value == x509.ExtendedKeyUsage([ExtendedKeyUsageOID.TIME_STAMPING])
        for each in certificate.extensions
    )


def _with_certificates_sorted(reply: bytes) -> bytes:
    """The library takes a set only in DER's order, and OpenSSL sends a chain from the signer up. It is not signed."""
    contents = slice(0, len(reply))
    for tag, nth in _WAY_TO_CERTIFICATES:
        found = [inner for whole, inner in _members(reply, contents) if reply[whole.start] == tag]
        if len(found) <= nth:
            return reply
        contents = found[nth]
    ordered = sorted(reply[whole] for whole, _ in _members(reply, contents))
    return b"".join([reply[: contents.start], *ordered, reply[contents.stop :]])


def _members(der: bytes, within: slice) -> Iterator[tuple[slice, slice]]:
    """Where each lies, and where its contents do."""
    at = within.start
    while at < within.stop:
        length, start = int.from_bytes(der[at + 1 : at + 2]), at + 2
        if length > 0x7F:
            start += length - 0x80
            length = int.from_bytes(der[at + 2 : start])
        if start + length > within.stop:
            raise ValueError("it is cut off")
        yield slice(at, start + length), slice(start, start + length)
        at = start + length
