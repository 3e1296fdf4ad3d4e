"""One look at a live cluster. It only lists, so read rights are enough."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import TypeVar

import structlog

from extender.api.client import ApiError, Client
from extender.api.config import ConfigError, load
from extender.api.listing import list_all
from extender.objects.kind import Json, Kind
from extender.translate.errors import BadInput
from extender.translate.kinds import PUBLISHED
from extender.views.kubeconfig import kubeconfigs

T = TypeVar("T")


class Forbidden(BadInput):
    """The user may not list one of the kinds."""


@dataclass(frozen=True, slots=True)
class _Within(Kind):
    namespace: str = ""

    def path(self, version: str) -> str:
        prefix = Kind.path(self, version).removesuffix(self.plural)
        return f"{prefix}namespaces/{self.namespace}/{self.plural}"


class Live:
    """Whatever goes wrong with the settings or the server raises `BadInput`."""

    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        # The client's log lines would land in the result; its failures are raised anyway.
        structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
        if not kubeconfig and len(usual := kubeconfigs()) == 1:
            kubeconfig = str(usual[0])  # as for kubectl, it comes before a pod's service account
        try:
            self._config = load(kubeconfig, context)
        except ConfigError as error:
            raise BadInput("", str(error)) from None
        self.server = self._config.server
        self.namespace = self._config.namespace

    def objects(self, kinds: Sequence[Kind], namespace: str | None = None) -> list[Json]:
        """`namespace` must be a valid name. It limits the kinds that have one."""
        if namespace:
            kinds = [
                _Within(**asdict(k), namespace=namespace) if k.namespaced else k for k in kinds
            ]
        return self.ask(partial(list_all, kinds=kinds))

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        client = Client(self._config, await self._config.credentials(False))
        try:
            yield client
        finally:
            await client.close()

    def ask(self, question: Callable[[Client], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with self.client() as client:
                return await question(client)

        try:
            return asyncio.run(connected())
        except ConfigError as error:
            raise BadInput("", str(error)) from None
        except ApiError as error:
            failure = Forbidden if error.reply.status == 403 else BadInput
            raise failure("", str(error), self.server) from None

    def published(self, namespace: str | None = None) -> list[Json]:
        """gangsat's events about victims and its LeaderState, as far as the user may list them."""
        found = []
        for kind in PUBLISHED:
            with suppress(Forbidden):
                found += self.objects([kind], namespace)
        return found
