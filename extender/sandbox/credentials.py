"""The keys and tokens of one control plane, made afresh and shared by its API servers."""

import datetime
import ipaddress
import secrets
import ssl
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

# Users in `system:masters` may do anything. `tenant` may do only what a RoleBinding grants it.
_GROUPS = {
    "admin": "system:masters",
    "scheduler": "system:masters",
    "extender": "system:masters",
    "tenant": "tenants",
}


class Keys:
    def __init__(self, folder: Path) -> None:
        self.tokens = {user: secrets.token_hex(16) for user in _GROUPS}
        rows = "".join(f"{self.tokens[user]},{user},{user},{_GROUPS[user]}\n" for user in _GROUPS)
        self.token_file = write_private(folder / "tokens.csv", rows.encode())

        key = ec.generate_private_key(ec.SECP256R1())
        self.key = write_private(folder / "serving.key", _pem(key))
        # Self-signed for loopback, so it is also what clients trust.
        self.certificate = write_private(folder / "serving.crt", _certificate(key))
        self.signing_key = write_private(
            folder / "service-accounts.key", _pem(ec.generate_private_key(ec.SECP256R1()))
        )
        self.tls = ssl.create_default_context(cafile=self.certificate)


def write_private(path: Path, content: bytes) -> Path:
    path.touch(mode=0o600)
    path.write_bytes(content)
    return path


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def _certificate(key: ec.EllipticCurvePrivateKey) -> bytes:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "gangsat-sandbox")])
    hosts = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    now = datetime.datetime.now(datetime.UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
