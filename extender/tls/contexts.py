"""TLS contexts that follow their files as the certificates are rotated."""

import ssl
from pathlib import Path

import structlog
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

log = structlog.get_logger()


class CertificateError(ValueError):
    """A certificate file is missing or wrong. The message names it."""


class _Switch(ssl.SSLContext):
    """Hands each new connection to the current context.

    A context cannot forget an authority or its own sessions, so a reload needs a new one, while
    servers and connection pools keep the object that they were given.
    """

    current: ssl.SSLContext
    expected_name: str | None = None  # replaces the host name that a client dialled

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: ssl.SSLSession | None = None,
    ) -> ssl.SSLObject:
        return self.current.wrap_bio(incoming, outgoing, server_side, self.expected_name)


class Certificates:
    """One certificate, used both to serve and to call another replica.

    `server` requires a client certificate when `client_ca` is given: one that this authority
    issued, or this very certificate. `peer` is for calling the leader by its pod IP, which no
    certificate names. It checks instead that the other side's certificate carries this one's
    first DNS name (or first IP address), and is this very one or comes from `client_ca` or from an
    authority in the `cert` file.
    """

    def __init__(self, cert: str | Path, key: str | Path, client_ca: str | Path | None) -> None:
        self._cert = Path(cert)
        self._key = Path(key)
        self._client_ca = Path(client_ca) if client_ca else None
        self._server = _Switch(ssl.PROTOCOL_TLS_SERVER)
        self._peer = _Switch(ssl.PROTOCOL_TLS_CLIENT)
        self.server: ssl.SSLContext = self._server
        self.peer: ssl.SSLContext = self._peer
        self._complaint = ""
        self._loaded = self._contents()
        self._load(self._loaded)

    def reload(self) -> bool:
        """Whether changed files were taken up. Unusable ones leave the old contexts in force."""
        try:
            contents = self._contents()
            if contents == self._loaded:
                return False
            self._load(contents)
        except CertificateError as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                log.warning("keeping the old certificate", error=self._complaint)
            return False
        self._loaded, self._complaint = contents, ""
        log.info("certificate reloaded", file=str(self._cert))
        return True

    def _contents(self) -> tuple[bytes, ...]:
        try:
            paths = (self._cert, self._key, self._client_ca)
            return tuple(path.read_bytes() if path else b"" for path in paths)
        except OSError as error:
            raise CertificateError(f"cannot read {error.filename}: {error.strerror}") from error

    def _load(self, contents: tuple[bytes, ...]) -> None:
        chain = _parse(contents[0], self._cert)
        authorities = _parse(contents[2], self._client_ca) if self._client_ca else []
        server = self._context(ssl.PROTOCOL_TLS_SERVER, [*authorities, chain[0]])
        if authorities:
            server.verify_mode = ssl.CERT_REQUIRED
        peer = self._context(ssl.PROTOCOL_TLS_CLIENT, [*authorities, *chain])
        name = _own_name(chain[0], self._cert)
        self._server.current = server
        self._peer.current, self._peer.expected_name = peer, name

    def _context(self, protocol: int, trusted: list[x509.Certificate]) -> ssl.SSLContext:
        context = ssl.SSLContext(protocol)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # trust need not end at a root
        try:
            context.load_cert_chain(self._cert, self._key, password=lambda: b"")
        except OSError as error:
            raise CertificateError(
                f"{self._key} is not the unencrypted PEM key of {self._cert}: {error}"
            ) from error
        context.load_verify_locations(
            cadata=b"".join(c.public_bytes(Encoding.DER) for c in trusted)
        )
        return context


def _parse(pem: bytes, path: Path) -> list[x509.Certificate]:
    if pem.count(b"-----BEGIN") != pem.count(b"-----END"):
        raise CertificateError(f"{path} ends in the middle of a certificate")
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError as error:
        raise CertificateError(f"{path} holds no valid PEM certificate") from error


def _own_name(certificate: x509.Certificate, path: Path) -> str:
    for extension in certificate.extensions:
        if isinstance(names := extension.value, x509.SubjectAlternativeName):
            for name in names.get_values_for_type(x509.DNSName):
                return name.replace("*", "gangsat")
            for address in names.get_values_for_type(x509.IPAddress):
                return str(address)
    raise CertificateError(
        f"{path} has no DNS name or IP address in subjectAltName, so the scheduler would refuse it"
    )
