"""A stand-in for a Service: each new connection goes to a random replica that accepts it.

It probes nothing, so the scheduler also meets replicas that are starting, stopping or paused.
"""

import asyncio
import contextlib
import random
import threading
from typing import Self

from extender.sandbox.process import free_port


class Service:
    def __init__(self, ports: list[int]) -> None:
        self._ports = ports
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._connect, "127.0.0.1", self._port)
        await asyncio.to_thread(self._stopping.wait)
        server.close()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.CancelledError):
            for port in random.sample(self._ports, len(self._ports)):
                with contextlib.suppress(OSError):
                    back, forth = await asyncio.open_connection("127.0.0.1", port)
                    await asyncio.gather(_copy(reader, forth), _copy(back, writer))
                    return


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
