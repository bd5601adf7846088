"""A secret for one run: a TLS key that lives in memory, and that both ends of a link must hold.

Dask's `Security.temporary` writes its key to a file for every TLS context that it makes, and takes
its ciphers and versions from the user's settings.
"""

import contextlib
import datetime
import os
import ssl
from collections.abc import Iterator
from typing import Any

from distributed import Security


def new_secret() -> str:
    """A private key and its self-signed certificate, as PEM."""
    from cryptography import x509  # Workers are given the secret, and so start without this.
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "dharm")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        # The key ends with the run, so no date need end it, whatever the clock does.
        not_valid_before=datetime.datetime(1970, 1, 1),
        not_valid_after=datetime.datetime(9999, 1, 1),
    ).sign(key, hashes.SHA256())
    pem, layout = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, layout, serialization.NoEncryption())
    return (certificate.public_bytes(pem) + private).decode()


class LocalSecurity(Security):
    """Dask's security settings for a cluster on loopback, whose members hold one `new_secret`."""

    def __init__(self, secret: str) -> None:
        super().__init__(require_encryption=True)
        self._calling = _context(secret, ssl.PROTOCOL_TLS_CLIENT)
        self._listening = _context(secret, ssl.PROTOCOL_TLS_SERVER)

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return {"ssl_context": self._calling, "require_encryption": True, "on_loopback": True}

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return {"ssl_context": self._listening, "require_encryption": True}


def _context(secret: str, side: Any) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=secret)
    with _piped(secret) as certificate, _piped(secret) as key:
        context.load_cert_chain(certificate, key)
    return context


@contextlib.contextmanager
def _piped(text: str) -> Iterator[str]:
    """A path from which a short text can be read once. `ssl` takes keys only by path."""
    reading, writing = os.pipe()
    with os.fdopen(reading):
        with os.fdopen(writing, "w") as pipe:
            pipe.write(text)
        yield f"/dev/fd/{reading}"
