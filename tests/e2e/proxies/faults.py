"""A proxy that fails, delays or silences chosen requests.

    with FaultProxy(plane) as proxy:
        Extender(plane, kubeconfig=proxy.kubeconfig()).start()
        third = proxy.block(method="DELETE", path="/pods/", nth=3)
        ...
        third.wait()  # two pods are deleted, and the third request has not been forwarded
        third.clear()

Requests are chosen by `method`, `path` (a regular expression, searched for), `watch` (True or
False), `body` (text that it contains) and `when` (a function of the `Call`). A fault skips the
first `nth - 1` of them and then strikes `times` times; `times=None` means until it is cleared.
Of several faults that would strike one request, the oldest does.
"""

import asyncio
import concurrent.futures
import re

from tests.e2e.harness.waiting import eventually
from tests.e2e.proxies.base import Proxy, hang_up, json_response, status_object


def matcher(method=None, path="", watch=None, body="", when=None):
    return lambda call: bool(
        method in (None, call.method)
        and watch in (None, call.watch)
        and re.search(path, call.path)
        and body.encode() in call.body
        and (when is None or when(call))
    )


class Fault:
    """As a context manager, it is cleared on the way out."""

    def __init__(self, action, nth, times, match):
        self.action = action
        self.matches = matcher(**match)
        self.struck = []  # the calls that it has taken effect on
        self.cleared = concurrent.futures.Future()
        self._to_skip = nth - 1
        self._left = float("inf") if times is None else times

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clear()

    def wait(self, count=1):
        """Waits until it has struck `count` times. Returns the last of those calls."""
        __tracebackhide__ = True
        eventually(lambda: len(self.struck) >= count, f"a fault to strike {count} time(s)")
        return self.struck[count - 1]

    def clear(self):
        """It strikes no more, and requests that it blocked go on."""
        if not self.cleared.done():
            self.cleared.set_result(None)

    def takes(self, call):
        if self.cleared.done() or not self._left or not self.matches(call):
            return False
        if self._to_skip:
            self._to_skip -= 1
            return False
        self._left -= 1
        return True


class FaultProxy(Proxy):
    def __init__(self, plane, *upstreams):
        super().__init__(plane, *upstreams)
        self._faults = []
        self._muted = set()

    def requests(self, **match):
        """The logged calls that match, oldest first."""
        return list(filter(matcher(**match), list(self.calls)))

    def clear(self):
        for fault in self._faults:
            fault.clear()

    def fail(self, status, *, retry_after=None, message="injected fault", nth=1, times=1, **match):
        """Answers with this status, and forwards nothing."""
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}

        async def answer(fault, call, request):
            fault.struck.append(call)
            return json_response(status_object(status, message), status, headers)

        return self._add(answer, nth, times, match)

    def lose_request(self, *, nth=1, times=1, **match):
        """Hangs up, and forwards nothing."""

        async def lose(fault, call, request):
            fault.struck.append(call)
            return hang_up(request)

        return self._add(lose, nth, times, match)

    def lose_reply(self, *, nth=1, times=1, **match):
        """Lets the server act, and then hangs up. Not for watches."""

        async def lose(fault, call, request):
            await self.relay(call, request)
            fault.struck.append(call)
            return hang_up(request)

        return self._add(lose, nth, times, match)

    def block(self, *, reply=False, nth=1, times=1, **match):
        """Holds the request, or with `reply` the server's answer, until the fault is cleared.

        A held request is never forwarded if its client hangs up or dies first.
        """

        async def hold(fault, call, request):
            response = await self.relay(call, request) if reply else None
            fault.struck.append(call)
            await asyncio.shield(asyncio.wrap_future(fault.cleared))
            return response if reply else await self.relay(call, request)

        return self._add(hold, nth, times, match)

    def silence(self, **match):
        """Open watches, and new ones until it is cleared, say nothing more and never end."""

        async def mute(fault, call, request):
            self._muted.add(id(call))
            fault.struck.append(call)
            return await self.relay(call, request)

        async def begin():
            self._muted.update(id(call) for call in self.requests(watch=True, **match))
            return self._add(mute, 1, None, match | {"watch": True})

        return self.run(begin())

    def expire(self, **match):
        """Ends open JSON watches with the in-stream 410 that makes a client list again.

        It waits for a matching watch to be open.
        """
        event = {"type": "ERROR", "object": status_object(410, "too old resource version")}
        eventually(lambda: self.run(self.end_watches(matcher(**match), event)), "an open watch")

    def cut(self, **match):
        """Drops the connections of open watches."""
        self.run(self.end_watches(matcher(**match)))

    def muted(self, call):
        return id(call) in self._muted  # the log keeps every call alive, so no id is reused

    async def handle(self, call, request):
        for fault in list(self._faults):
            if fault.takes(call):
                return await fault.action(fault, call, request)
        return await self.relay(call, request)

    def _add(self, action, nth, times, match):
        self._faults.append(fault := Fault(action, nth, times, match))
        return fault
