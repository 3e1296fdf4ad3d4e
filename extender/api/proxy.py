"""The proxy that kubectl would use for a server.

Python's own rules differ from Go's: they know no CIDR ranges, and send loopback to the proxy.
"""

import ipaddress
import os
import re
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit


def proxy_for(server: str, configured: str | None) -> str | None:
    """`configured` is a kubeconfig's `proxy-url`, which always holds. Raises `ValueError`."""
    address = urlsplit(server)
    name, proxy = "proxy-url", configured
    if not proxy:
        name = f"{address.scheme.upper()}_PROXY"
        proxy = _variable(name)
        if not proxy or _is_exempt(address):
            return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if urlsplit(proxy).scheme not in ("http", "https"):
        raise ValueError(f"{name} must be an http:// or https:// address")
    return proxy


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_exempt(server: SplitResult) -> bool:
    host, port = server.hostname or "", server.port or (443 if server.scheme == "https" else 80)
    entries = ["127.0.0.0/8", "::1", *_variable("NO_PROXY").lower().split(",")]
    return host == "localhost" or any(_covers(each.strip(), host, port) for each in entries)


def _covers(entry: str, host: str, port: int) -> bool:
    """example.com covers itself and its subdomains; .example.com and *.example.com only those."""
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):(\d{1,5})", entry):
        return int(with_port[2]) == port and _covers(with_port[1].strip("[]"), host, port)
    if entry in ("", "*"):
        return entry == "*"
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        with suppress(ValueError):
            return address in ipaddress.ip_network(entry, strict=False)
        return False
    return host == entry or host.endswith("." + entry.removeprefix("*").removeprefix("."))
