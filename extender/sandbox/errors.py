"""What can go wrong in a sandbox."""


class SandboxError(Exception):
    """A piece did not start or answer. The message is meant for the user."""


class NoBinaries(SandboxError):
    """Kubernetes and etcd were neither found nor installed."""


class RequestFailed(SandboxError):
    """The API server refused a request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
