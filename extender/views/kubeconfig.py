"""Whether the user has a cluster configured, found without loading the API client."""

import os
from pathlib import Path


def kubeconfigs() -> list[Path]:
    """The files that kubectl would read."""
    usual = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = (Path(part).expanduser() for part in usual.split(os.pathsep) if part)
    return [path for path in paths if path.is_file()]
