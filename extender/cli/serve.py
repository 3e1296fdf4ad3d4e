"""`gangsat serve`: answer kube-scheduler's extender calls."""

import ipaddress
import socket
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from extender.cli.policy import DECIDING, SERVING, with_policy
from extender.objects.policy import Policy

if TYPE_CHECKING:
    from extender.service.replica import Replica
    from extender.tls.contexts import Certificates


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def _flag(text: str, **options: Any) -> Any:
    return typer.Option(help=text, **options)


def _seconds(text: str, least: float) -> Any:
    return typer.Option(help=text, min=least, max=1e9, metavar="SECONDS")


@with_policy(DECIDING | SERVING)
def serve(
    kubeconfig: Annotated[
        str | None, _flag("The kubeconfig. Default: in-cluster, else the usual file.")
    ] = None,
    context: Annotated[str | None, _flag("The kubeconfig context.")] = None,
    snapshot: Annotated[str | None, _flag("Serve this saved cluster instead.")] = None,
    host: Annotated[str, _flag("The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _flag("The webhooks' port.", min=1, max=65535)] = 8888,
    probe_port: Annotated[
        int | None, _flag("Also serve probes and metrics here, without TLS.", min=1, max=65535)
    ] = None,
    probe_host: Annotated[str | None, _flag("The probes' address. Default: --host.")] = None,
    discovery_interval: Annotated[float, _seconds("How often to look for new APIs.", 0.1)] = 30,
    leader_elect: Annotated[bool, _flag("Decide only while holding the Lease.")] = True,
    lease_namespace: Annotated[
        str | None, _flag("The Lease's namespace. Default: gangsat's own.")
    ] = None,
    lease_name: Annotated[str, _flag("The Lease's name. Each pool needs its own.")] = "gangsat",
    lease_duration: Annotated[
        float, _seconds("How long a leader is silent before it is replaced.", 1)
    ] = 15,
    beside_lease: Annotated[
        str | None, _flag("NAMESPACE/NAME: lead only while the scheduler in this pod does.")
    ] = None,
    advertise_url: Annotated[str | None, _flag("Where other replicas reach this one.")] = None,
    tls_cert: Annotated[Path | None, _flag("The serving certificate.")] = None,
    tls_key: Annotated[Path | None, _flag("That certificate's key.")] = None,
    tls_client_ca: Annotated[Path | None, _flag("Require a client certificate of this CA.")] = None,
    allow_plain_http: Annotated[
        bool, typer.Option("--allow-plain-http", help="Listen beyond loopback without mutual TLS.")
    ] = False,
    log_level: Annotated[LogLevel, _flag("Logs are JSON, on standard error.")] = LogLevel.INFO,
    *,
    policy: Policy,
) -> None:
    """Answer kube-scheduler's extender calls."""
    import uvloop

    from extender.api.client import Client, ConfigError
    from extender.service import telemetry
    from extender.service.live import Election, LiveReplica
    from extender.webhooks import server

    telemetry.configure_logs(log_level)
    if not (_is_loopback(host) or tls_client_ca or allow_plain_http):
        _fail(
            f"--host {host} is beyond loopback, where anyone could bind pods through gangsat: give "
            "--tls-cert, --tls-key and --tls-client-ca, or accept that with --allow-plain-http"
        )
    if policy.schedulers is None and not (policy.dry_run or snapshot):
        policy = replace(policy, schedulers=Policy().schedulers)
    certificates = _certificates(tls_cert, tls_key, tls_client_ca)
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    url = advertise_url or f"{'https' if certificates else 'http'}://{address}"
    election = Election(
        lease_namespace,
        lease_name,
        f"{socket.gethostname()}_{address}",
        "" if beside_lease and not advertise_url else url.rstrip("/"),
        lease_duration,
        beside_lease,
    )
    try:
        listeners = server.Listeners(
            server.listen(host, port),
            server.listen(probe_host or host, probe_port) if probe_port else None,
            certificates,
        )
    except OSError as error:
        _fail(f"cannot listen: {error}")

    async def run() -> None:
        try:
            replica = (
                _saved(snapshot, policy)
                if snapshot
                else LiveReplica(
                    await Client.connect(kubeconfig, context),
                    policy,
                    lease_name,
                    discovery_interval,
                    election if leader_elect and not policy.dry_run else None,
                )
            )
        except (ConfigError, ValueError) as error:
            _fail(str(error))
        await server.serve(replica, listeners)

    uvloop.run(run())


def _saved(snapshot: str, policy: Policy) -> "Replica":
    from extender.cluster.intake import cluster_of
    from extender.files import load_documents
    from extender.files.documents import read_documents
    from extender.service.saved import SavedReplica
    from extender.views.snapshot import taken_at

    documents = list(read_documents([snapshot]))
    taken_at(documents)  # refuses a format from a later release
    return SavedReplica(cluster_of(load_documents(documents)), policy)


def _certificates(cert: Path | None, key: Path | None, ca: Path | None) -> "Certificates | None":
    from extender.tls.contexts import CertificateError, Certificates

    if not (cert or key or ca):
        return None
    if not (cert and key):
        _fail("TLS needs both --tls-cert and --tls-key")
    try:
        return Certificates(cert, key, ca)
    except CertificateError as error:
        _fail(str(error))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _fail(message: str) -> NoReturn:
    typer.echo(f"gangsat: {message}", err=True)
    raise typer.Exit(2)
