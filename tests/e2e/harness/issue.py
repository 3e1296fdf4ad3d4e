"""Certificates for tests."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import trustme


@dataclass(frozen=True)
class Pair:
    cert: bytes
    key: bytes

    def write(self, folder, stem):
        cert, key = folder / f"{stem}.crt", folder / f"{stem}.key"
        cert.write_bytes(self.cert)
        key.write_bytes(self.key)
        return cert, key


def authority(name=None):
    made = trustme.CA(organization_name=name)
    return Pair(made.cert_pem.bytes(), made.private_key_pem.bytes())


def server(ca, hosts, days=365):
    ends = datetime.now(UTC) + timedelta(days=days, seconds=-1)
    made = trustme.CA.from_pem(ca.cert, ca.key).issue_cert(*hosts, not_after=ends)
    return Pair(made.cert_chain_pems[0].bytes(), made.private_key_pem.bytes())


def client(ca, days=365):
    return server(ca, ["kube-scheduler"], days)
