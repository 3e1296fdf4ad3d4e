"""The keys and tokens of one control plane, made afresh and shared by its API servers."""

import secrets
import ssl
from pathlib import Path

import trustme

# Users in `system:masters` may do anything. `tenant` may do only what a RoleBinding grants it.
_GROUPS = dict.fromkeys(("admin", "scheduler", "extender"), "system:masters") | {
    "tenant": "tenants"
}


class Keys:
    def __init__(self, folder: Path) -> None:
        self.tokens = {user: secrets.token_hex(16) for user in _GROUPS}
        rows = "".join(f"{self.tokens[user]},{user},{user},{_GROUPS[user]}\n" for user in _GROUPS)
        self.token_file = write_private(folder / "tokens.csv", rows.encode())
        authority = trustme.CA()
        serving = authority.issue_cert("localhost", "127.0.0.1")
        self.key = write_private(folder / "serving.key", serving.private_key_pem.bytes())
        # It ends in the authority, so it is also what clients trust.
        chain = serving.cert_chain_pems[0].bytes() + authority.cert_pem.bytes()
        self.certificate = write_private(folder / "serving.crt", chain)
        signing = trustme.CA().private_key_pem.bytes()
        self.signing_key = write_private(folder / "service-accounts.key", signing)
        self.tls = ssl.create_default_context(cafile=self.certificate)


def write_private(path: Path, content: bytes) -> Path:
    path.touch(mode=0o600)
    path.write_bytes(content)
    return path
